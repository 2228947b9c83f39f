"""The kernels that must run here, going by the processor and never by what tokentrie chose."""

import os
import platform
from pathlib import Path

from numpy._core._multiarray_umath import __cpu_features__

from tokentrie.kernels.processor import features


def _instruction_set():
    def has(flags):
        return all(__cpu_features__.get(flag) for flag in flags.split())

    if platform.machine().lower() in ("aarch64", "arm64"):
        if not has("ASIMDDP"):
            return "neon"
        return "i8mm" if "i8mm" in features() else "dotprod"  # which numpy does not know
    if not has("AVX2 FMA3 F16C"):
        return "portable"
    if has("AVX512F AVX512BW AVX512VL AVX512DQ AVX512VNNI"):
        return "avx512"
    listing = Path("/proc/cpuinfo")  # numpy does not know AVX-VNNI, and only Linux lists it
    flags = set(listing.read_text().split()) if listing.exists() else features()
    return "avxvnni" if flags & {"avx_vnni", "avxvnni"} else "avx2"


_NAME = os.environ.get("TOKENTRIE_ISA") or _instruction_set()
HAS_MATMUL = HAS_ATTENTION = _NAME != "portable"
EXACT = HAS_MATMUL and HAS_ATTENTION
"""Only our kernels give the same logits in batches of every size."""


def kernels(matmul="all", attention="all"):
    """`stats.kernels` for a model of whose nodes ours cover "all", "some" or "none".

    None is for a model that has no such nodes.
    """
    kinds = [("matmul", matmul, HAS_MATMUL), ("attention", attention, HAS_ATTENTION)]
    ours = [f"{kind}-{_NAME}" for kind, share, has in kinds if has and share in ("all", "some")]
    left = [f"{kind}-stock" for kind, share, has in kinds if share and not (has and share == "all")]
    return (*ours, *left) if ours else ()

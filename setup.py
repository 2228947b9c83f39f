"""Builds the Cython modules against the limited API, and each kernel once per instruction set."""

import os
import sys
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

MSVC = sys.platform == "win32"
CHECKED = os.environ.get("TOKENTRIE_CHECKED") == "1"  # bounds checks on, for sanitizer runs

AVX2 = ["-mavx2", "-mfma", "-mf16c"]
AVX512 = [*AVX2, "-mavx512f", "-mavx512bw", "-mavx512vl", "-mavx512dq", "-mavx512vnni"]
FLAGS = {
    "portable": [],
    "neon": [],
    "avx2": ["/arch:AVX2"] if MSVC else AVX2,
    "avxvnni": ["/arch:AVX2"] if MSVC else [*AVX2, "-mavxvnni"],
    "avx512": ["/arch:AVX512"] if MSVC else AVX512,
}
KERNELS = {  # the source of each for each instruction set
    "logits": dict.fromkeys(FLAGS, "logits"),
    "attention": dict.fromkeys(FLAGS.keys() - {"portable"}, "attention"),
    "matmul": {"avx2": "matmul_avx2", "avxvnni": "matmul_vnni", "avx512": "matmul_vnni"},
}


def instruction_sets():
    target = sysconfig.get_platform()  # follows _PYTHON_HOST_PLATFORM in a cross build
    if "x86_64" in target or "amd64" in target:
        return ["portable", "avx2", "avxvnni", "avx512"]
    if ("aarch64" in target or "arm64" in target) and not MSVC:  # NEON here needs GCC's builtins
        return ["portable", "neon"]
    return ["portable"]


def extension(name, source, instruction_set=None):
    directives = {
        "language_level": 3,
        "boundscheck": CHECKED,
        "initializedcheck": CHECKED,
        "wraparound": False,
        "cdivision": True,
        "auto_pickle": False,
    }
    folder = f"build/cython/{instruction_set or 'common'}{'-checked' if CHECKED else ''}"
    (module,) = cythonize(
        Extension(name, [source]), build_dir=folder, compiler_directives=directives, quiet=True
    )
    # Set only now: cythonize would carry one variant's settings over to the next of that source.
    module.py_limited_api = True
    module.define_macros = [("Py_LIMITED_API", "0x030B0000")]
    module.include_dirs = ["tokentrie/kernels", "tokentrie/eliza/include"]
    # Contraction would let the compiler round differently at different batch sizes.
    flags = ["-ffp-contract=off", "-fno-strict-aliasing"]
    flags += ["-O1", "-g1"] if CHECKED else ["-O3", "-g0"]
    module.extra_compile_args = ["/O2"] if MSVC else flags
    if instruction_set:
        module.define_macros.append((f"TT_{instruction_set.upper()}", "1"))
        module.extra_compile_args += FLAGS[instruction_set]
        module.depends = [path.as_posix() for path in Path("tokentrie/kernels").glob("*.h")]
    return module


def extensions():
    for source in sorted(Path("tokentrie").rglob("_*.pyx")):
        yield extension(".".join(source.with_suffix("").parts), source.as_posix())
    for kernel, sources in KERNELS.items():
        for name in instruction_sets():
            if name in sources:
                source = f"tokentrie/kernels/{sources[name]}.pyx"
                yield extension(f"tokentrie.kernels._{kernel}_{name}", source, name)


setup(
    ext_modules=list(extensions()),
    options={"bdist_wheel": {"py_limited_api": "cp311"}, "build_ext": {"parallel": os.cpu_count()}},
)

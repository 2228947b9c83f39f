"""Decides which of our kernels may run: those that fit this llama.cpp and match it."""

from __future__ import annotations

import ctypes
import dataclasses
import itertools
import logging
import struct
from collections.abc import Callable
from pathlib import Path
from typing import Final

import numpy as np

from tokentrie.cache import DiskCache, content_key, file_identity
from tokentrie.kernels import _graph
from tokentrie.kernels._copies import Copies
from tokentrie.kernels.dispatch import chosen_instruction_set, kernel_address
from tokentrie.runtime import backends, ggml
from tokentrie.runtime.library import llama

TESTED_VERSIONS: Final = ("0.3.38",)
_OBJECT_HEADER: Final = 32  # what ggml_tensor_overhead adds to a tensor's size
_logger = logging.getLogger("tokentrie.kernels")


@dataclasses.dataclass(frozen=True)
class KernelChoice:
    instruction_set: str = "portable"
    ops: tuple[int, ...] = ()
    matmul: bool = False
    attention: bool = False
    reason: str = ""
    """Why a kernel is off, and the remedy if there is one."""

    def without(self, kernel: str, fault: str) -> KernelChoice:
        _logger.info("using stock kernels for %s: %s", kernel, fault)
        return dataclasses.replace(
            self,
            matmul=self.matmul and kernel != "matmul",
            attention=self.attention and kernel != "attention",
            reason="; ".join(filter(None, [self.reason, f"{kernel}: {fault}"])),
        )

    def hook(
        self, threads: int, vocabulary_size: int = 0, copies: Copies | None = None
    ) -> _graph.Hook | None:
        if not (self.matmul or self.attention):
            return None
        return _graph.Hook(
            self.ops,
            ggml.address("ggml_backend_buffer_is_host"),
            kernel_address("matmul", self.instruction_set) if self.matmul else 0,
            kernel_address("attention", self.instruction_set) if self.attention else 0,
            threads,
            vocabulary_size,
            copies,
        )


def engine_identity() -> bytes:
    """Changes with anything that could change a kernel's results or speed."""
    files = [*ggml.library_files(), *sorted(Path(_graph.__file__).parent.glob("_*.*[od]"))]
    blas = str(len(backends.accelerators()))
    return content_key(chosen_instruction_set(), blas, *map(file_identity, files))


def choose_kernels(cache: DiskCache) -> KernelChoice:
    if llama.__version__ not in TESTED_VERSIONS:
        return KernelChoice(reason=f"llama-cpp-python {llama.__version__} has not been tested")
    name = chosen_instruction_set()
    key = content_key("kernels", engine_identity())
    ops, faults = cache.remember(key, lambda: _examine(name))
    choice = KernelChoice(name, tuple(ops), matmul=True, attention=True)
    for kernel, fault in faults.items():
        choice = choice.without(kernel, fault)
    return choice


def op_numbers() -> tuple[int, ...] | None:
    """Those that `Hook` takes; None unless nodes are laid out as we assume."""
    layout = _graph.LAYOUT
    if ggml.call("ggml_tensor_overhead") != layout["size"] + _OBJECT_HEADER:
        return None

    def read(tensor: int, field: str, form: str) -> tuple[int, ...]:
        return struct.unpack(form, ctypes.string_at(tensor + layout[field], struct.calcsize(form)))

    with ggml.Workspace(1 << 20) as space:
        weights, inputs = (space.tensor(np.zeros((rows, 64), np.float32)) for rows in (5, 3))
        product = space.matmul(weights, inputs)
        cache = np.zeros((2, 1, 64), np.float16)
        cells = np.zeros(2, np.int32)
        attention = space.attention(cache.astype(np.float32), cache, cache, cache[:, 0, :2], cells)
        custom = ggml.call("ggml_custom_4d", space.context, 0, 1, 1, 1, 1, None, 0, 11, 12, 13)
        view = ggml.call("ggml_permute", space.context, weights, 0, 2, 1, 3)
        lookup = ggml.call("ggml_get_rows", space.context, weights, space.tensor(cells, ggml.I32))
        norm = ggml.call("ggml_rms_norm", space.context, inputs, 0.25)
        gained = ggml.call("ggml_mul", space.context, norm, inputs)
        nodes = (gained, norm, product, lookup, attention, custom)
        space.run(product)  # which flags it as one to compute
        if (
            read(product, "ne", "4q") != (5, 3, 1, 1)
            or read(product, "nb", "2N") != (4, 20)
            or read(product, "src", "3P") != (weights, inputs, 0)
            or read(product, "flags", "i") + read(view, "view_src", "P") != (16, weights)
            or read(product, "data", "P") != (ggml.call("ggml_get_data", product),)
            or product + layout["name"] != ggml.call("ggml_get_name", product)
            or [bool(source) for source in read(attention, "src", "7P")] != [1, 1, 1, 1, 0, 1, 0]
            or read(attention, "op_params", "3f") != (0.125, 0, 0)
            or read(norm, "op_params", "f") != (0.25,)
            or read(custom, "op_params", "PiP") != (11, 12, 13)
            or [ggml.call("ggml_op_desc", node) for node in nodes]
            != [b"MUL", b"RMS_NORM", b"MUL_MAT", b"GET_ROWS", b"FLASH_ATTN_EXT", b"CUSTOM"]
        ):
            return None
        ops = tuple(read(node, "op", "i")[0] for node in nodes)
        return ops if all(low < high for low, high in itertools.pairwise((0, *ops))) else None


def _examine(name: str) -> tuple[tuple[int, ...], dict[str, str]]:
    """The op numbers, and what is wrong with each kernel that must not run."""
    try:
        ops = op_numbers()
    except AttributeError:
        ops = None
    faults = {}
    for kernel, cases in (("matmul", _matmul_cases), ("attention", _attention_cases)):
        if ops is None:
            faults[kernel] = "this llama.cpp lays out its graphs differently"
        elif not kernel_address(kernel, name):
            faults[kernel] = f"there is no kernel for {name}"
        elif fault := _self_test(KernelChoice(name, ops, kernel == "matmul", True), cases):
            faults[kernel] = fault
    return ops or (), faults


def _self_test(choice: KernelChoice, cases: Callable[[ggml.Workspace], list[int]]) -> str:
    with ggml.Workspace() as space:
        for node in cases(space):
            stock, hook = space.run(node), choice.hook(threads=1)
            assert hook is not None
            hook.offer(node)
            ours = space.run(node)
            if not hook.ran:
                return "it does not recognize this llama.cpp's nodes"
            # The two round their activations differently, which accounts for about 1%.
            if not np.linalg.norm(ours - stock) <= 0.03 * np.linalg.norm(stock):
                return "it disagrees with stock llama.cpp"
    return ""


def _matmul_cases(space: ggml.Workspace) -> list[int]:
    random = np.random.default_rng(0)
    values = random.standard_normal((165, 768), np.float32)
    matrices = [space.tensor(values, kind) for kind in _graph.WEIGHT_TYPES]
    batches = [space.tensor(random.standard_normal((n, 768), np.float32)) for n in (1, 13)]
    return [space.matmul(matrix, batch) for matrix in matrices for batch in batches]


def _attention_cases(space: ggml.Workspace) -> list[int]:
    random = np.random.default_rng(0)
    nodes = []
    for size, tokens in ((64, 1), (64, 13), (96, 5), (128, 8), (256, 3)):
        keys, values = random.standard_normal((2, 256, 2, size), np.float32).astype(np.float16)
        mask = np.where(random.random((tokens, 256)) < 0.8, 0, -np.inf).astype(np.float16)
        queries = random.standard_normal((tokens, 6, size), np.float32)
        cells = random.permutation(256).astype(np.int32)
        nodes.append(space.attention(queries, keys, values, mask, cells))
    return nodes

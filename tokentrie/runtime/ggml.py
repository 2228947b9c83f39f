"""The few public ggml functions that llama-cpp-python does not bind, and small graphs."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Iterable
from ctypes import c_bool, c_char_p, c_float, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any, Final, Self

import numpy as np
from numpy.typing import NDArray

from tokentrie.runtime.library import llama

F32: Final = 0
F16: Final = 1
Q8_0: Final = 8
I32: Final = 26


class _GraphParams(ctypes.Structure):
    _fields_ = (("size", c_size_t), ("buffer", c_void_p), ("no_alloc", c_bool))


class FileParams(ctypes.Structure):
    _fields_ = (("no_alloc", c_bool), ("context", c_void_p))


_SIGNATURES: Final[dict[str, tuple[Any, ...]]] = {  # result, then arguments
    "ggml_backend_dev_count": (c_size_t,),
    "ggml_backend_dev_get": (c_void_p, c_size_t),
    "ggml_backend_dev_by_type": (c_void_p, c_int),
    "ggml_backend_dev_type": (c_int, c_void_p),
    "ggml_backend_dev_init": (c_void_p, c_void_p, c_char_p),
    "ggml_backend_dev_buffer_type": (c_void_p, c_void_p),
    "ggml_backend_dev_backend_reg": (c_void_p, c_void_p),
    "ggml_backend_dev_supports_op": (c_bool, c_void_p, c_void_p),
    "ggml_backend_dev_supports_buft": (c_bool, c_void_p, c_void_p),
    "ggml_backend_reg_get_proc_address": (c_void_p, c_void_p, c_char_p),
    "ggml_backend_buft_alloc_buffer": (c_void_p, c_void_p, c_size_t),
    "ggml_backend_buft_get_alloc_size": (c_size_t, c_void_p, c_void_p),
    "ggml_backend_buffer_get_base": (c_void_p, c_void_p),
    "ggml_backend_buffer_get_type": (c_void_p, c_void_p),
    "ggml_backend_buffer_free": (None, c_void_p),
    "ggml_backend_tensor_alloc": (c_int, c_void_p, c_void_p, c_void_p),
    "ggml_backend_tensor_set": (None, c_void_p, c_void_p, c_size_t, c_size_t),
    "ggml_backend_graph_compute": (c_int, c_void_p, c_void_p),
    "ggml_backend_cpu_set_threadpool": (None, c_void_p, c_void_p),
    "ggml_backend_free": (None, c_void_p),
    "ggml_threadpool_new": (c_void_p, c_void_p),
    "ggml_threadpool_free": (None, c_void_p),
    "llama_attach_threadpool": (None, c_void_p, c_void_p, c_void_p),
    "ggml_is_quantized": (c_bool, c_int),
    "ggml_row_size": (c_size_t, c_int, c_int64),
    "ggml_get_type_traits": (c_void_p, c_int),
    "ggml_commit": (c_char_p,),
    "ggml_init": (c_void_p, _GraphParams),
    "ggml_free": (None, c_void_p),
    "ggml_new_tensor": (c_void_p, c_void_p, c_int, c_int, c_void_p),
    "ggml_get_data": (c_void_p, c_void_p),
    "ggml_get_name": (c_void_p, c_void_p),
    "ggml_nbytes": (c_size_t, c_void_p),
    "ggml_op_desc": (c_char_p, c_void_p),
    "ggml_tensor_overhead": (c_size_t,),
    "ggml_quantize_chunk": (c_size_t, c_int, c_void_p, c_void_p, *[c_int64] * 3, c_void_p),
    "ggml_permute": (c_void_p, c_void_p, c_void_p, *[c_int] * 4),
    "ggml_get_rows": (c_void_p, *[c_void_p] * 3),
    "ggml_rms_norm": (c_void_p, c_void_p, c_void_p, c_float),
    "ggml_mul": (c_void_p, *[c_void_p] * 3),
    "ggml_mul_mat": (c_void_p, *[c_void_p] * 3),
    "ggml_flash_attn_ext_rows": (c_void_p, *[c_void_p] * 6, *[c_float] * 3),
    "ggml_custom_4d": (
        *(c_void_p, c_void_p, c_int, *[c_int64] * 4),
        *(c_void_p, c_int, c_void_p, c_int, c_void_p),
    ),
    "ggml_new_graph": (c_void_p, c_void_p),
    "ggml_build_forward_expand": (None, c_void_p, c_void_p),
    "ggml_graph_compute_with_ctx": (c_int, c_void_p, c_void_p, c_int),
    "omp_pause_resource_all": (c_int, c_int),
    "gguf_init_from_file": (c_void_p, c_char_p, FileParams),
    "gguf_free": (None, c_void_p),
    "gguf_get_n_kv": (c_int64, c_void_p),
    "gguf_get_key": (c_char_p, c_void_p, c_int64),
    "gguf_get_kv_type": (c_int, c_void_p, c_int64),
    "gguf_get_val_str": (c_char_p, c_void_p, c_int64),
    "gguf_get_val_data": (c_void_p, c_void_p, c_int64),
    "gguf_get_arr_str": (c_char_p, c_void_p, c_int64, c_size_t),
    "gguf_get_arr_type": (c_int, c_void_p, c_int64),
    "gguf_get_arr_n": (c_size_t, c_void_p, c_int64),
    "gguf_get_arr_data": (c_void_p, c_void_p, c_int64),
    "gguf_get_data_offset": (c_size_t, c_void_p),
    "gguf_get_tensor_offset": (c_size_t, c_void_p, c_int64),
    "gguf_get_n_tensors": (c_int64, c_void_p),
    "gguf_get_tensor_name": (c_char_p, c_void_p, c_int64),
    "gguf_get_tensor_type": (c_int, c_void_p, c_int64),
    "gguf_get_tensor_ne": (ctypes.POINTER(c_int64), c_void_p, c_int64),
    "gguf_get_tensor_size": (c_size_t, c_void_p, c_int64),
}


def library_files() -> list[Path]:
    return sorted(Path(llama.llama_cpp._base_path).glob("*ggml*"))


@functools.cache
def _symbol(name: str) -> Any:
    """Raises AttributeError if this llama.cpp lacks it."""
    if hasattr(llama.llama_cpp._lib, name):
        return llama.llama_cpp._lib[name]
    for path in library_files():  # Windows does not search a library's dependencies
        if path.suffix == ".dll" and hasattr(library := ctypes.CDLL(str(path)), name):
            return library[name]
    raise AttributeError(name)


def address(name: str) -> int:
    return ctypes.cast(_symbol(name), c_void_p).value or 0


def function(name: str) -> Any:
    symbol = _symbol(name)
    symbol.restype, *symbol.argtypes = _SIGNATURES[name]
    return symbol


def call(name: str, *arguments: object) -> Any:
    return function(name)(*arguments)


def set_pointer(tensor: int, offset: int, target: int | None) -> None:
    c_void_p.from_address(tensor + offset).value = target


class Workspace:
    """A ggml context for building and running nodes outside any model. Tensors are addresses."""

    def __init__(self, size: int = 64 << 20, *, holds_data: bool = True) -> None:
        self.context: int = call("ggml_init", _GraphParams(size, None, not holds_data))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        call("ggml_free", self.context)

    def empty(self, kind: int, *shape: int) -> int:
        """The shape is in ggml's order, with the width first."""
        sizes = (c_int64 * len(shape))(*shape)
        return int(call("ggml_new_tensor", self.context, kind, len(shape), sizes))

    def tensor(self, values: NDArray[Any], kind: int = F32) -> int:
        """`values` are float32 for the quantized types, and already of the type for the others."""
        tensor = self.empty(kind, *reversed(values.shape))
        source, data = np.ascontiguousarray(values), call("ggml_get_data", tensor)
        if kind in (F32, F16, I32):
            ctypes.memmove(data, source.ctypes.data, source.nbytes)
        else:
            call("ggml_quantize_chunk", kind, source.ctypes.data, data, 0, *values.shape, None)
        return tensor

    def matmul(self, weights: int, inputs: int) -> int:
        return int(call("ggml_mul_mat", self.context, weights, inputs))

    def attention(
        self,
        queries: NDArray[np.float32],
        keys: NDArray[np.float16],
        values: NDArray[np.float16],
        mask: NDArray[np.float16],
        cells: NDArray[np.int32] | None,
        *,
        soft_cap: float = 0,
    ) -> int:
        """Laid out as in llama.cpp: [parts,] tokens or cells, heads, size."""
        by_head = [
            call("ggml_permute", self.context, self.tensor(array, kind), 0, 2, 1, 3)
            for array, kind in ((queries, F32), (keys, F16), (values, F16))
        ]
        rows = None if cells is None else self.tensor(cells, I32)
        operands = (*by_head, self.tensor(mask, F16), rows, queries.shape[-1] ** -0.5, 0, soft_cap)
        return int(call("ggml_flash_attn_ext_rows", self.context, *operands))

    def graph(self, nodes: Iterable[int]) -> int:
        graph: int = call("ggml_new_graph", self.context)
        for node in nodes:
            call("ggml_build_forward_expand", graph, node)
        return graph

    def run(self, node: int, threads: int = 1) -> NDArray[np.float32]:
        """The node's result, flattened. What it does not write is NaN, not an earlier result."""
        ctypes.memset(call("ggml_get_data", node), 0xFF, call("ggml_nbytes", node))
        call("ggml_graph_compute_with_ctx", self.context, self.graph([node]), threads)
        return np.frombuffer(self.data(node), np.float32)

    @staticmethod
    def data(tensor: int) -> bytes:
        return ctypes.string_at(call("ggml_get_data", tensor), call("ggml_nbytes", tensor))

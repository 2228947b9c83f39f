"""Calls the matmul and attention kernels directly. The structs mirror kernels/tasks.pxd."""

import ctypes
from ctypes import c_float, c_int, c_size_t, c_ssize_t, c_void_p

import numpy as np

from tokentrie.kernels.dispatch import instruction_sets, kernel_address


def _fields(kind, names):
    return [(name, kind) for name in names.split()]


class Matmul(ctypes.Structure):
    _fields_ = (
        ("weight_type", c_int),
        *_fields(c_void_p, "weights inputs outputs"),
        *_fields(c_ssize_t, "rows width tokens row_bytes input_stride"),
        ("quantized", c_void_p),
        ("wanted", c_void_p),
        ("wanted_count", c_ssize_t),
        ("upcoming", c_void_p),
        ("upcoming_bytes", c_ssize_t),
        ("leftovers", c_void_p),
    )


class Attention(ctypes.Structure):
    _fields_ = (
        *_fields(c_void_p, "queries keys values mask cells outputs"),
        *_fields(c_ssize_t, "tokens heads kv_heads size columns"),
        *_fields(c_ssize_t, "query_token_stride query_head_stride mask_stride"),
        *_fields(c_ssize_t, "key_cell_stride key_head_stride value_cell_stride value_head_stride"),
        ("scale", c_float),
    )


SIZE = ctypes.CFUNCTYPE(c_size_t, c_void_p)
RUN = ctypes.CFUNCTYPE(None, c_void_p, c_int, c_int, c_void_p)


class MatmulKernel(ctypes.Structure):
    _fields_ = (
        *_fields(SIZE, "quantized_bytes scratch_bytes"),
        ("quantize", ctypes.CFUNCTYPE(None, c_void_p, c_int, c_int)),
        ("run", RUN),
        ("repack", ctypes.CFUNCTYPE(None, c_void_p, c_ssize_t, c_ssize_t, c_void_p)),
        ("read_row", ctypes.CFUNCTYPE(None, c_void_p, c_ssize_t, c_void_p)),
    )


class AttentionKernel(ctypes.Structure):
    _fields_ = (("scratch_bytes", SIZE), ("run", RUN))


def variants(kernel):
    return [name for name in instruction_sets() if kernel_address(kernel, name)]


def _run(table, task, threads, running=None):
    """Runs the threads' shares in turn, each with dirty scratch."""
    size = table.scratch_bytes(ctypes.byref(task))
    for thread in range(running or threads):
        scratch = np.full(size + 128, 0xFF, np.uint8)
        start = -scratch.ctypes.data % 64
        table.run(ctypes.byref(task), thread, threads, scratch.ctypes.data + start)
        assert (scratch[start + size :] == 0xFF).all()


def matmul_table(instruction_set):
    return MatmulKernel.from_address(kernel_address("matmul", instruction_set))


def matmul(instruction_set, weight_type, packed, inputs, threads=1, wanted=None, leftovers=None):
    """`packed` is [rows][row bytes]. Outputs that the kernel skips are NaN.

    With `leftovers`, which are [threads][16], only the first thread runs.
    """
    outputs = np.full((len(inputs), len(packed)), np.nan, np.float32)
    task = Matmul(weight_type, packed.ctypes.data, inputs.ctypes.data, outputs.ctypes.data)
    task.rows, task.row_bytes = packed.shape
    task.tokens, task.width = inputs.shape
    task.input_stride = inputs.strides[0]
    if wanted is not None:
        task.wanted, task.wanted_count = wanted.ctypes.data, len(wanted)
    table = matmul_table(instruction_set)
    quantized = np.full(table.quantized_bytes(ctypes.byref(task)), 0xFF, np.uint8)
    running = threads if leftovers is None else 1
    leftovers = np.zeros((threads, 16), np.int64) if leftovers is None else leftovers
    task.quantized, task.leftovers = quantized.ctypes.data, leftovers.ctypes.data
    for thread in range(threads):
        table.quantize(ctypes.byref(task), thread, threads)
    _run(table, task, threads, running)
    return outputs


def attention(instruction_set, queries, keys, values, mask, cells=None, threads=1):
    """Queries, keys and values are [tokens or cells][heads][size]."""
    outputs = np.full(queries.shape, np.nan, np.float32)
    arrays = (queries, keys, values, mask, cells, outputs)
    task = Attention(*(None if array is None else array.ctypes.data for array in arrays))
    task.tokens, task.heads, task.size = queries.shape
    task.kv_heads, task.columns, task.mask_stride = keys.shape[1], mask.shape[1], mask.strides[0]
    task.query_token_stride, task.query_head_stride, _ = queries.strides
    task.key_cell_stride, task.key_head_stride, _ = keys.strides
    task.value_cell_stride, task.value_head_stride, _ = values.strides
    task.scale = task.size**-0.5
    _run(AttentionKernel.from_address(kernel_address("attention", instruction_set)), task, threads)
    return outputs

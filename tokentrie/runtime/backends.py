"""What a llama.cpp build computes on besides its plain CPU backend."""

from __future__ import annotations

import contextlib
import ctypes
import itertools
from collections.abc import Callable, Iterator
from ctypes import c_int, c_void_p

from tokentrie.runtime import _accelerators, ggml

_CPU, _ACCELERATOR = 0, 3  # enum ggml_backend_dev_type


def cpu() -> int:
    return int(ggml.call("ggml_backend_dev_by_type", _CPU))


def accelerators() -> list[int]:
    """BLAS libraries, such as Apple's. llama.cpp gives them matmuls even of a model on the CPU."""
    count = ggml.call("ggml_backend_dev_count")
    devices = (ggml.call("ggml_backend_dev_get", index) for index in range(count))
    return [each for each in devices if ggml.call("ggml_backend_dev_type", each) == _ACCELERATOR]


@contextlib.contextmanager
def without_accelerators() -> Iterator[None]:
    """For the contexts that this thread makes."""
    _accelerators.hide(accelerators())
    try:
        yield
    finally:
        _accelerators.show()


def _procedure(device: int, name: str) -> int:
    registry = ggml.call("ggml_backend_dev_backend_reg", device)
    return int(ggml.call("ggml_backend_reg_get_proc_address", registry, name.encode()) or 0)


def repacking_buffer_types() -> list[int]:
    """Those that llama.cpp tries for each matrix before the plain one, in its order."""
    getter = ctypes.CFUNCTYPE(ctypes.POINTER(c_void_p), c_void_p)
    types = getter(_procedure(cpu(), "ggml_backend_dev_get_extra_bufts"))(cpu())
    return list(itertools.takewhile(bool, types))


def thread_setter(device: int) -> Callable[[int, int], object]:
    """Takes one of the device's backends and a number of threads."""
    address = _procedure(device, "ggml_backend_set_n_threads")
    return ctypes.CFUNCTYPE(None, c_void_p, c_int)(address) if address else lambda *_: None

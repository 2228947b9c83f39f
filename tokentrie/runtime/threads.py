"""The threads that llama.cpp computes on: OpenMP's, or else a pool of ggml's."""

from __future__ import annotations

import contextlib
import ctypes
import os
from ctypes import c_bool, c_int, c_uint32
from typing import Final

from tokentrie.runtime import ggml
from tokentrie.runtime.library import llama

HAS_OPENMP: Final = b"OPENMP = 1" in llama.llama_print_system_info()
_OMP_PAUSE_SOFT: Final = 1
_LOCK_BYTES: Final = 64  # struct ggml_threadpool starts with a mutex, which is no larger


class _PoolParams(ctypes.Structure):
    _fields_ = (
        ("cpumask", c_bool * 512),
        ("n_threads", c_int),
        ("prio", c_int),
        ("poll", c_uint32),
        ("strict_cpu", c_bool),
        ("paused", c_bool),
    )


class ThreadPool:
    """Without OpenMP and without a pool, ggml starts new threads for every pass.

    These sleep between passes. If they polled, those that the governor has given up would still
    hold their cores.
    """

    def __init__(self, most: int) -> None:
        self._most = most
        self._pointer: int | None = None
        self._process = os.getpid()

    def pointer(self) -> int | None:
        """Starts the threads if need be. None where no pool is needed."""
        self._leave_behind_if_forked()
        if not self._pointer and self._most > 1 and not HAS_OPENMP:
            params = _PoolParams(n_threads=self._most, poll=0)
            with contextlib.suppress(AttributeError):  # the CPU backend may be a plug-in
                self._pointer = ggml.call("ggml_threadpool_new", ctypes.byref(params))
        return self._pointer

    def lend(self, context: int | None, threads: int) -> None:
        """For the next pass of a llama.cpp context, which must be freed before this is closed."""
        llama.llama_set_n_threads(context, threads, threads)
        if pointer := self.pointer():
            ggml.call("llama_attach_threadpool", context, pointer, None)

    def close(self) -> None:
        self._leave_behind_if_forked()
        pointer, self._pointer = self._pointer, None
        if pointer:
            ggml.call("ggml_threadpool_free", pointer)

    def _leave_behind_if_forked(self) -> None:
        """A child lacks the threads, and one of them may have held the pool's lock.

        ggml takes that lock once more when it changes pools, so it is opened here.
        """
        if self._process != os.getpid():
            if self._pointer:
                ctypes.memset(self._pointer, 0, _LOCK_BYTES)
            self._pointer, self._process = None, os.getpid()


def end_openmp_workers() -> None:
    """Ends those that OpenMP keeps for the calling thread, if llama.cpp uses OpenMP.

    With workers for two threads libgomp counts more of them than cores, and from then on sleeps at
    every barrier. And a forked child would wait for ever on workers that it does not have.
    """
    with contextlib.suppress(AttributeError):
        ggml.call("omp_pause_resource_all", _OMP_PAUSE_SOFT)

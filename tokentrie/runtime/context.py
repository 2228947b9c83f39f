"""A llama.cpp context: batches in, logits out, and the cache in between."""

from __future__ import annotations

import ctypes
import time
from collections.abc import Callable, Sequence
from typing import Any, Final, NamedTuple

import numpy as np

from tokentrie._mask import TokenSet
from tokentrie.errors import ModelError
from tokentrie.kernels import _graph
from tokentrie.runtime import _interrupt, ggml
from tokentrie.runtime.device import ThreadGovernor
from tokentrie.runtime.library import llama, take_errors
from tokentrie.runtime.model import Model
from tokentrie.runtime.threads import ThreadPool, end_openmp_workers

MAX_ROWS: Final = 40
"""The most rows of logits that one pass gives, and the number of sequences."""

EVERY_SEQUENCE: Final = -1

_MOST_ROLLBACK, _MOST_STATES = 15, 9
_BLAS_BATCH: Final = 32  # the fewest tokens that llama.cpp hands to a BLAS library


class Run(NamedTuple):
    """Consecutive tokens of a batch."""

    tokens: Sequence[int]
    position: int
    sequences: Sequence[int]
    wanted: TokenSet | None
    """The logits that will be read after the last token; others may be left uncomputed."""


def _states(model: Model) -> tuple[int, int]:
    """Sequences and rollback for a recurrent model. Each step of either is a whole state to hold.

    Together they take at most a quarter of the weights' size. A pass also writes those of rollback.
    """
    affordable = max(1, llama.llama_model_size(model.pointer) // 4 // model.state_bytes)
    rollback = min(affordable // 2, _MOST_ROLLBACK)
    return min(affordable // (rollback + 1), _MOST_STATES), rollback


class Context:
    """Holds no llama.cpp context, and so no cache, until the first `resize`."""

    def __init__(self, model: Model, governor: ThreadGovernor) -> None:
        self.model, self.governor = model, governor
        self.cells = 0
        self._has_workers = False
        self.batch_size = 512 if model.on_gpu else 128
        self.sequences, self.rollback = (MAX_ROWS, 0) if model.rolls_back else _states(model)
        """A recurrent state can go back within a pass of no more than `rollback` + 1 tokens."""
        self._pool = ThreadPool(governor.most)
        self._pointer: int | None = None
        self._memory = None
        self._hook = model.kernels.hook(governor.most, model.vocabulary_size, model.copies)
        self._interrupt = _interrupt.Interrupt(ggml.address("ggml_time_us"))
        self._batch = llama.llama_batch(
            token=(llama.llama_token * self.batch_size)(),
            pos=(llama.llama_pos * self.batch_size)(),
            n_seq_id=(ctypes.c_int32 * self.batch_size)(),
            seq_id=(members := (ctypes.POINTER(llama.llama_seq_id) * self.batch_size)()),
            logits=(ctypes.c_int8 * self.batch_size)(),
        )
        self._members = ctypes.cast(members, ctypes.POINTER(ctypes.c_void_p))

    @property
    def kernels(self) -> tuple[str, ...]:
        """What has run this model's nodes so far."""
        ran, left = (self._hook.ran, self._hook.left) if self._hook else ((), ())
        ours = [f"{kind}-{self.model.kernels.instruction_set}" for kind in ran]
        return (*ours, *(f"{kind}-stock" for kind in left)) if ours else ()

    def resize(self, cells: int) -> None:
        """Starts again with an empty cache of at least this many cells."""
        self.close()
        params = llama.llama_context_default_params()
        params.n_ctx = cells
        params.n_batch = params.n_ubatch = self.batch_size
        params.n_seq_max, params.n_outputs_max = self.sequences, MAX_ROWS
        params.n_rs_seq = self.rollback
        params.n_threads = params.n_threads_batch = self.governor.threads
        params.kv_unified = params.swa_full = params.no_perf = True
        params.abort_callback = llama.ggml_abort_callback(_interrupt.CALLBACK)
        params.abort_callback_data = self._interrupt.address
        if self._hook:
            params.cb_eval = llama.ggml_backend_sched_eval_callback(_graph.CALLBACK)
            params.cb_eval_user_data = self._hook.address
        self._pointer = self.model.open_context(params)
        self._memory = llama.llama_get_memory(self._pointer)
        if not self._memory:
            self.close()
            raise ModelError(f"{self.model.path} is not a model that generates text")
        self.cells, self.rollback = cells, llama.llama_n_rs_seq(self._pointer)  # 0 if it cannot

    def evaluate(
        self, runs: Sequence[Run], check: Callable[[], None] | None = None
    ) -> list[memoryview]:
        """One pass. Returns a row for each run that wants one, valid until the next call.

        `check` is called during a long pass, and aborts it by raising.
        """
        batch, count = self._batch, 0
        tokens, positions, sizes, outputs = batch.token, batch.pos, batch.n_seq_id, batch.logits
        wanted = [run.wanted for run in runs if run.wanted is not None]
        assert sum(len(run.tokens) for run in runs) <= self.batch_size
        assert len(wanted) <= MAX_ROWS
        members = [(llama.llama_seq_id * len(run.sequences))(*run.sequences) for run in runs]
        for run, sequences in zip(runs, members, strict=True):
            address, size = ctypes.addressof(sequences), len(sequences)
            for position, token in enumerate(run.tokens, run.position):
                tokens[count], positions[count], outputs[count] = token, position, 0
                self._members[count], sizes[count] = address, size
                count += 1
            outputs[count - 1] = run.wanted is not None
        batch.n_tokens = count
        if self._hook:
            self._hook.begin_pass(wanted)
        self._decode(check)
        if not wanted:
            return []
        width = self.model.vocabulary_size
        start = ctypes.addressof(llama.llama_get_logits(self._pointer).contents)
        rows = memoryview((ctypes.c_float * (width * len(wanted))).from_address(start))
        floats: memoryview[Any] = rows.cast("B").cast("f")
        return [floats[row * width : (row + 1) * width] for row in range(len(wanted))]

    def threads_for_reader(self) -> int:
        """How many a short pass may use now, in another context on the same thread."""
        threads = self.governor.free_now(self.governor.most if self._has_workers else 1)
        self._has_workers |= threads > 1
        return threads

    def _decode(self, check: Callable[[], None] | None) -> None:
        threads = self.governor.threads
        self._has_workers |= threads > 1
        self._pool.lend(self._pointer, threads)
        with self.model.file.reading():
            self._interrupt.arm(check)
            wall, busy = time.perf_counter(), time.process_time()
            status = llama.llama_decode(self._pointer, self._batch)
            self._interrupt.disarm()
        if status:
            raise ModelError(f"llama_decode failed with status {status}: {take_errors()}")
        # Work done elsewhere leaves our threads idle, which would look like a busy machine.
        on_blas = self.model.uses_blas and self._batch.n_tokens >= _BLAS_BATCH
        if not (self.model.on_gpu or on_blas):
            self.governor.record(time.perf_counter() - wall, time.process_time() - busy)

    def rest(self) -> None:
        if self._has_workers:
            self._has_workers = False
            end_openmp_workers()

    def clear(self) -> None:
        if self._memory:
            llama.llama_memory_clear(self._memory, False)

    def remove(self, sequence: int, start: int = 0) -> None:
        """Drops a sequence's tokens from `start` on."""
        if not llama.llama_memory_seq_rm(self._memory, sequence, start, -1):
            raise ModelError("llama.cpp cannot take tokens back from this model's cache")

    def share(self, source: int, target: int, start: int = 0, stop: int = -1) -> None:
        llama.llama_memory_seq_cp(self._memory, source, target, start, stop)

    def remembers(self, sequence: int, length: int) -> bool:
        """Whether a longer sequence can be resumed after its first `length` tokens."""
        if not self.model.rolls_back or not self.model.window:
            return self.model.rolls_back
        oldest = llama.llama_memory_seq_pos_min(self._memory, sequence)
        return bool(0 <= oldest <= max(0, length - self.model.window + 1))

    def save(self, sequence: int) -> memoryview:
        """Of one sequence, or of `EVERY_SEQUENCE` with the cells that they share."""
        size = llama.llama_state_seq_get_size(self._pointer, sequence)
        state = np.empty(size, np.uint8)  # in huge pages, which take far fewer faults to fill
        data = state.ctypes.data_as(ctypes.POINTER(ctypes.c_uint8))
        return state.data[: llama.llama_state_seq_get_data(self._pointer, data, size, sequence)]

    def load(self, sequence: int, state: memoryview) -> bool:
        data = np.frombuffer(state, np.uint8).ctypes.data_as(ctypes.POINTER(ctypes.c_uint8))
        return bool(llama.llama_state_seq_set_data(self._pointer, data, len(state), sequence))

    def close(self) -> None:
        pointer, self._pointer, self._memory, self.cells = self._pointer, None, None, 0
        if pointer:
            llama.llama_free(pointer)
        self._pool.close()

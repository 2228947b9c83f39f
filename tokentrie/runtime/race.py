"""Times our kernels against what stock llama.cpp would run for the same model, on this device.

A kernel gets one verdict for all batch sizes: mixing kernels would let drafts change results.
"""

from __future__ import annotations

import contextlib
import dataclasses
import logging
import math
import os
import sys
import time
from collections.abc import Callable, Sequence
from typing import Final, NamedTuple

from tokentrie.cache import DiskCache, MemoryCache, content_key
from tokentrie.kernels._cpuid import IS_ARM
from tokentrie.runtime.device import spare_cores
from tokentrie.runtime.kernel_choice import KernelChoice, engine_identity
from tokentrie.runtime.samples import Matrices, Pairs, Pass, Samples

# The passes of a constrained request, by their tokens. Stock runs four tokens at a time and the
# rest singly, and BLAS takes 32 or more.
_REQUEST: Final = {1: 4, 10: 4, 35: 1}
_NOISE: Final = 1.1
_CLEAR: Final = 1.25  # a margin that neither noise nor the number of threads accounts for
_MOST_ROUNDS: Final = 7
_PATIENCE: Final = 1.0  # seconds after which a close race gets no more rounds
_WINDOW: Final = 0.04  # seconds of passes that tell whether threads had their cores

_logger = logging.getLogger("tokentrie.kernels")


class Verdict(NamedTuple):
    lost: bool
    sure: bool


class _BusyError(Exception):
    pass


_verdicts: Final[MemoryCache[Verdict]] = MemoryCache()


def keep_winners(
    choice: KernelChoice, shapes: Sequence[Matrices], threads: int, cache: DiskCache
) -> KernelChoice:
    """`TOKENTRIE_RACE=0` keeps them all."""
    for kernel in ("matmul", "attention") if shapes else ():
        entered = getattr(choice, kernel) and os.environ.get("TOKENTRIE_RACE") != "0"
        if entered and _loses(choice, kernel, shapes, threads, cache):
            fault = "stock llama.cpp is faster (`tokentrie cache clear` has that measured again)"
            choice = choice.without(kernel, fault)
    return choice


def _loses(
    choice: KernelChoice, kernel: str, shapes: Sequence[Matrices], threads: int, cache: DiskCache
) -> bool:
    """A verdict that a busy machine left in doubt holds only for this process."""
    key = content_key("race", engine_identity(), repr((kernel, shapes, threads)))

    def verdict() -> Verdict:
        return _verdicts.get_or_build(key, lambda: race(choice, kernel, shapes, threads))

    def surely_lost() -> bool:
        if not verdict().sure:
            raise _BusyError
        return verdict().lost

    with contextlib.suppress(_BusyError):
        return cache.remember(key, surely_lost)
    return verdict().lost


def race(choice: KernelChoice, kernel: str, shapes: Sequence[Matrices], threads: int) -> Verdict:
    with Samples(choice, threads) as samples:
        if kernel == "attention":  # a small part of a one-token pass
            return judge(samples.attention(_REQUEST), threads, free_text=False)
        pairs = samples.matmul(shapes, _REQUEST)
        return judge(pairs, threads, free_text=IS_ARM) if pairs else Verdict(False, True)


def judge(pairs: Pairs, threads: int, *, free_text: bool) -> Verdict:
    """With `free_text`, ours must also keep up on passes of one token.

    The x86 kernels are known to be fast, so only a clear loss on an idle machine turns one off.
    The ARM ones have never been timed, so they must win.
    """
    alone = _ratio(pairs, _own_seconds, free_text)
    if alone <= (1 / _CLEAR if IS_ARM else _NOISE):
        return Verdict(lost=False, sure=True)
    if threads <= spare_cores(1):  # all threads may wait on memory, which evens the two out
        with contextlib.suppress(_BusyError):
            together = _ratio(pairs, _Stopwatch(threads), free_text)
            return Verdict(together > (1 if IS_ARM else _NOISE), sure=True)
    return Verdict(IS_ARM and alone > 1, sure=False)


def _own_seconds(sample: Pass) -> float:
    """On one thread, counting only the time for which it had a core."""
    # BLAS may compute on other threads, and Windows counts a thread's time in steps of 16 ms.
    clock = time.perf_counter if sample.on_blas or sys.platform == "win32" else time.thread_time
    start = clock()
    sample.run(1)
    return clock() - start


@dataclasses.dataclass
class _Stopwatch:
    """Gives up if threads wait for cores, since it would then time only the system's scheduler."""

    threads: int
    wall: float = 0
    busy: float = 0

    def __call__(self, sample: Pass) -> float:
        wall, busy = time.perf_counter(), time.process_time()
        sample.run(self.threads)
        wall, busy = time.perf_counter() - wall, time.process_time() - busy
        if not sample.on_blas:  # which leaves our threads idle
            self.wall, self.busy = self.wall + wall, self.busy + busy
        if self.wall > _WINDOW and self.busy < 0.8 * self.threads * self.wall:
            raise _BusyError
        return wall


def _ratio(pairs: Pairs, seconds: Callable[[Pass], float], free_text: bool) -> float:
    """Our time over stock's. They take turns, and a pass counts at its best: noise adds time."""
    stock, ours = (dict.fromkeys(pairs, math.inf) for _ in range(2))
    deadline = time.perf_counter() + _PATIENCE
    for rounds in range(1, _MOST_ROUNDS + 1):
        for size, pair in pairs.items():
            for best, sample in zip((stock, ours), pair, strict=True):
                best[size] = min(best[size], seconds(sample))
        theirs, mine = (sum(_REQUEST[n] * best[n] for n in best) for best in (stock, ours))
        ratio = max(mine / theirs, ours[1] / stock[1] / _NOISE if free_text else 0)
        settled = not 1 / _CLEAR < ratio < _CLEAR or time.perf_counter() > deadline
        if settled and rounds >= (3 if ratio > 1 else 2):  # a loss costs more than time
            break
    _logger.info("seconds by tokens: stock %s, ours %s", stock, ours)
    return ratio

"""What a pass of each size costs on this device, measured once for each model."""

from __future__ import annotations

import bisect
import itertools
import time
from collections.abc import Sequence
from typing import Final

from tokentrie._mask import TokenSet
from tokentrie.runtime.context import Context, Run

_SIZES: Final = (1, 2, 4, 8, 16, 32)
_PATIENCE: Final = 1.0  # seconds; a slow device measures each size once, and fewer sizes
_TABLE: Final = 256


def measure_passes(context: Context) -> list[float]:
    """Seconds for passes of 1, 2, 4... tokens. Leaves the context empty."""
    wanted = TokenSet(range(context.model.vocabulary_size), context.model.vocabulary_size)
    best: dict[int, float] = {}
    context.evaluate([Run([0], 0, [0], wanted)])  # reads the weights from disk
    deadline = time.perf_counter() + _PATIENCE
    for size in _SIZES * 3:
        context.clear()
        start = time.perf_counter()
        if start > deadline and len(best) >= 4:
            break
        context.evaluate([Run([0] * size, 0, [0], wanted)])
        best[size] = min(best.get(size, float("inf")), time.perf_counter() - start)
    context.clear()
    return list(best.values())


class PassCosts:
    """In units of a one-token pass."""

    def __init__(self, seconds: Sequence[float]) -> None:
        # Noise only adds time, so no size can truly cost more than a larger one.
        floor = list(itertools.accumulate(reversed(seconds), min))[::-1]
        sizes = _SIZES[: len(floor)]

        def at(size: int) -> float:
            upper = min(max(bisect.bisect_left(sizes, size), 1), len(sizes) - 1)
            slope = (floor[upper] - floor[upper - 1]) / (sizes[upper] - sizes[upper - 1])
            return (floor[upper - 1] + slope * (size - sizes[upper - 1])) / floor[0]

        self._table = [at(size) for size in range(_TABLE)]

    def extra(self, size: int, more: int) -> float:
        """What `more` tokens add to a pass of `size`."""
        size = min(size, _TABLE // 2)
        return self._table[min(size + more, _TABLE - 1)] - self._table[size]

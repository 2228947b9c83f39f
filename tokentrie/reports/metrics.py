"""The counts of right and wrong answers, and the figures that follow from them."""

from __future__ import annotations

import collections
import itertools
import math
import statistics
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Final, NamedTuple, TypeAlias

from tokentrie.checks import check_number
from tokentrie.errors import InputError, Problem

Label: TypeAlias = str | None
"""None stands for no value: a null, a key left out, an empty list or no call."""

_Z: Final = 1.96  # of a 95% interval
_BINS: Final = 10


class Score(NamedTuple):
    """How many values of a field or label were right, expected and given. Nulls do not count."""

    right: int
    expected: int
    given: int

    @property
    def precision(self) -> float:
        return self.right / (self.given or 1)

    @property
    def recall(self) -> float:
        return self.right / (self.expected or 1)

    @property
    def f1(self) -> float:
        return 2 * self.right / (self.expected + self.given or 1)


class Confusion(NamedTuple):
    field: str
    expected: Label
    given: Label
    count: int  # type: ignore[assignment]


class Mistake(NamedTuple):
    """Values are plain JSON. `error` says why there is no answer, if there is none."""

    index: int  # type: ignore[assignment]
    text: str
    expected: Any
    value: Any
    probability: float | None
    error: str = ""


class Cut(NamedTuple):
    """The share of answers with at least this probability, and the share of those that is right."""

    threshold: float
    coverage: float
    accuracy: float


@dataclass(frozen=True, repr=False)
class Metrics:
    """The figures of a `Report`, which describes these fields."""

    outcomes: tuple[tuple[float | None, bool], ...]
    scores: Mapping[str, Score]
    matrix: tuple[Confusion, ...]
    is_cross_validated: bool = False
    mistakes: tuple[Mistake, ...] = ()
    problems: tuple[Problem, ...] = ()
    seconds: tuple[float, ...] = field(default=(), compare=False)
    counter_examples: Mapping[str, tuple[int, int]] = field(default_factory=dict)

    @property
    def count(self) -> int:
        """The number of answers."""
        return len(self.outcomes)

    @property
    def accuracy(self) -> float:
        """The share of answers that are wholly right. It is NaN if there are none."""
        return sum(right for _, right in self.outcomes) / (self.count or math.nan)

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% interval for the accuracy on further texts of the same kind."""
        share, count = self.accuracy if self.count else 0, self.count
        middle = count * share + _Z**2 / 2
        spread = _Z * math.sqrt(count * share * (1 - share) + _Z**2 / 4)
        low, high = ((middle + side * spread) / (count + _Z**2) for side in (-1, 1))
        return max(low, 0), min(high, 1)

    @property
    def fields(self) -> dict[str, Score]:
        """A score for each field, or for each label if the answers are bare labels."""
        if len(self.scores) == 1 and (name := next(iter(self.scores))) in ("", "[]"):
            return self.labels(name) or dict(self.scores)
        return dict(self.scores)

    def labels(self, field: str = "") -> dict[str, Score]:
        """Returns a score for each label of a `field`. A field of free values has none."""
        if field not in self.scores:
            raise InputError(f"there is no field {field!r:.80}; see `scores` for the names")
        right, expected, given = (collections.Counter[Label]() for _ in range(3))
        for cell in self.matrix:
            if cell.field == field:
                right[cell.given] += cell.count * (cell.expected == cell.given)
                expected[cell.expected] += cell.count
                given[cell.given] += cell.count
        names = sorted(name for name in {*expected, *given} if name is not None)
        return {name: Score(right[name], expected[name], given[name]) for name in names}

    @property
    def confusions(self) -> list[Confusion]:
        """The cells of `matrix` in which one label was mistaken for another, commonest first."""
        wrong = (cell for cell in self.matrix if cell.expected != cell.given)
        return sorted(wrong, key=lambda cell: -cell.count)

    @property
    def _rated(self) -> list[tuple[float, bool]]:
        return [(chance, right) for chance, right in self.outcomes if chance is not None]

    @property
    def curve(self) -> list[Cut]:
        """What `at` gives for each probability that occurred, the highest first."""
        cuts, kept, right = [], 0, 0
        for chance, group in itertools.groupby(sorted(self._rated)[::-1], lambda each: each[0]):
            for _, is_right in group:
                kept, right = kept + 1, right + is_right
            cuts.append(Cut(chance, kept / self.count, right / kept))
        return cuts

    def at(self, threshold: float) -> Cut:
        """Tells what comes of keeping only answers with a probability of at least `threshold`.

        The result's `coverage` is the share that is kept, and `accuracy` is that of those kept.
        """
        check_number("threshold", threshold, 0, 1)
        kept = [right for chance, right in self._rated if chance >= threshold]
        return Cut(threshold, len(kept) / (self.count or 1), sum(kept) / (len(kept) or 1))

    def threshold_for(self, accuracy: float) -> Cut | None:
        """Returns the point of `curve` that keeps the most answers at this `accuracy`, or None."""
        check_number("accuracy", accuracy, 0, 1)
        return next((cut for cut in reversed(self.curve) if cut.accuracy >= accuracy), None)

    @property
    def calibration_error(self) -> float | None:
        """The mean gap between probability and accuracy, over ten bins of equal width."""
        gaps, rated = [0.0] * _BINS, self._rated
        for chance, right in rated:
            gaps[min(int(chance * _BINS), _BINS - 1)] += chance - right
        return sum(map(abs, gaps)) / len(rated) if rated else None

    @property
    def mean_seconds(self) -> float | None:
        """The mean time of a request, or None. It includes the first, which is often slow."""
        return statistics.fmean(self.seconds) if self.seconds else None

    @property
    def median_seconds(self) -> float | None:
        """The median time of a request, or None if none was timed."""
        return statistics.median(self.seconds) if self.seconds else None

    @property
    def p95_seconds(self) -> float | None:
        """The time that 95% of the requests stayed within, or None if none was timed."""
        rank = math.ceil(0.95 * len(self.seconds))
        return sorted(self.seconds)[rank - 1] if rank else None

"""Picks a field's value among the spans of a document, or none: a conditional logit.

A span's score is linear in its traits, and in the words of some windows around its two ends.
Having no value scores zero.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tokentrie.interrupts import checkpoint
from tokentrie.kernels.dense import product
from tokentrie.tasks.documents.page import BUCKETS, SHAPES, Core, Flags, Page, Spans, Template
from tokentrie.tasks.encoder.words import Floats, Stretch
from tokentrie.tasks.heads._scores import add_spellings
from tokentrie.tasks.heads._windows import pool
from tokentrie.tasks.heads.fitting import Integers, Linear, half_precision, minimize
from tokentrie.tasks.settings import RANKER

_GAINS: Final = np.array(
    [1.5, 1, 1, 1, 0.7, 0.5, 0.5, 0.5, 0.5, 0.5, 1, 0.3, 1.5, 1, 1, 0.5, 0.5, 0.5, 0.5, 0.3, 1.5],
    np.float32,
)
"""Of the windows at a span's start, those at its end, and the span itself. Near ones count most."""
_WINDOWS: Final = len(_GAINS)
_ROOM: Final = 32  # the most traits of a group, and the most values of a trait
_TRAITS: Final = 3 * _ROOM**2 + SHAPES
_FLAWS: Final = slice(2 * _ROOM**2, 2 * _ROOM**2 + 5)
_TEMPERATURES: Final = np.geomspace(0.7, 3, 6)
_OFFSETS: Final = np.arange(-3.0, 7)


class Group(NamedTuple):
    """The words at which spans open, those at which they close, or the spans."""

    windows: NDArray[np.int32]
    gains: Floats
    traits: NDArray[np.int32]


class Features(NamedTuple):
    words: slice
    """Those that the windows reach."""
    spellings: list[bytes]
    groups: list[Group]
    ends: list[Integers]
    """Each span's rows in the first two groups."""


def features(page: Page, spans: Spans, familiarity: Integers, anchor: Stretch | None) -> Features:
    found, ends, groups, taken = [], [], [], 0
    for side, windows in enumerate((page.openings, page.closings)):
        words, of_spans = np.unique(spans[side] - side, return_inverse=True)
        found.append((windows[words], np.hstack([page.traits[words], familiarity[words]])))
        ends.append(of_spans)
    low = min(own[own[..., 0] < own[..., 1]].min() for own, _ in found)
    high = max(own.max() for own, _ in found)
    found.append((np.column_stack(spans)[:, None], page.span_traits(spans, anchor)))
    for number, (windows, traits) in enumerate(found):
        sizes = np.maximum(windows[..., 1] - windows[..., 0], 1, dtype=np.float32)
        gains = _GAINS[taken : (taken := taken + sizes.shape[1])] / np.sqrt(sizes)
        traits += _ROOM * (number * _ROOM + np.arange(traits.shape[1]))
        places = (windows.clip(low) - low).astype(np.int32, "C")
        groups.append(Group(places, np.ascontiguousarray(gains), traits.astype(np.int32, "C")))
    return Features(slice(low, high), page.spellings[low:high], groups, ends)


def _parts(weights: Floats) -> tuple[Floats, Floats, Floats]:
    """Views: for the traits, the hashed features and the states."""
    rest = weights[_TRAITS:].reshape(-1, _WINDOWS)
    return weights[:_TRAITS], rest[:BUCKETS, None], rest[BUCKETS:]


def _scores(weights: Floats, seen: Features, sums: Floats) -> Floats:
    """`sums` holds what the words' states add to each window, and is changed."""
    traits, spellings, _ = _parts(weights)
    add_spellings(sums[:, None], seen.spellings, spellings)
    rows = [np.empty(len(group.gains), np.float32) for group in seen.groups]
    pool(sums, traits, seen.groups, rows)
    found: Floats = rows[0][seen.ends[0]] + rows[1][seen.ends[1]] + rows[2]
    return found


@dataclass(frozen=True, slots=True)
class Ranker(Linear):
    template: Template

    @classmethod
    def restored(cls, linear: Linear, usual_words: bytes, core: Sequence[int]) -> Ranker:
        """From the parts that a task file holds."""
        return cls(linear.weights, linear.bias, Template(usual_words, Core(*core)))

    def scores(self, seen: Features, states: Floats) -> Floats:
        """The log odds of each span against no value. `states` are those of `seen.words`."""
        return _scores(self.weights, seen, product(states, _parts(self.weights)[2]) + self.bias)


class Contests(NamedTuple):
    """A document's spans, in runs. Of each run one is to be picked, or none if none is right."""

    seen: Features
    states: Floats
    sizes: Integers
    is_right: Flags
    is_apart: Flags
    """Whether a span would still be there, had the document lacked the value."""
    weight: float
    lacking: float
    """The weight of its spans that are apart, as a document without the value."""
    fold: int


class _Loss:
    def __init__(self, parts: Sequence[Contests]) -> None:
        def joined(name: str) -> Any:
            return np.concatenate([getattr(each, name) for each in parts])

        def slices(sizes: list[int]) -> list[slice]:
            return [slice(stop - n, stop) for n, stop in zip(sizes, np.cumsum(sizes), strict=True)]

        self._seen, self._states = [each.seen for each in parts], joined("states")
        self._words = slices([len(each.states) for each in parts])
        self._spans = slices([len(each.is_right) for each in parts])
        self._sizes, self._is_apart = joined("sizes"), joined("is_apart").astype(np.float32)
        self._starts = np.cumsum(self._sizes) - self._sizes
        self._right = np.flatnonzero(joined("is_right"))
        self._owners = self._starts.searchsorted(self._right, "right") - 1
        self._is_empty = np.bincount(self._owners, minlength=len(self._sizes)) == 0
        weights = [(each.weight, each.lacking) for each in parts]
        self._weights, self._may_lack = np.repeat(weights, [len(p.sizes) for p in parts], 0).T
        self._may_lack *= ~self._is_empty | (self._weights == 0)

    def scores(self, weights: Floats) -> Floats:
        sums, parts = self._states @ _parts(weights)[2], zip(self._seen, self._words, strict=True)
        return np.concatenate([_scores(weights, seen, sums[words]) for seen, words in parts])

    def of(self, found: Floats, lacking: float = 0, margin: float = 0) -> tuple[float, Floats]:
        """The loss and its slopes. Examples also count without their values, by `lacking`."""
        found[self._right] -= margin
        odds = np.exp(found.clip(-50, 50, out=found), out=found)
        apart, weights, others = odds * self._is_apart, self._weights, lacking * self._may_lack
        whole, rest = (1 + np.add.reduceat(each, self._starts) for each in (odds, apart))
        right = np.bincount(self._owners, odds[self._right], len(whole)) + self._is_empty
        slopes = (weights / whole).astype(np.float32).repeat(self._sizes) * odds
        slopes += (others / rest).astype(np.float32).repeat(self._sizes) * apart
        slopes[self._right] -= (weights / right)[self._owners] * odds[self._right]
        return float(weights @ np.log(whole / right) + others @ np.log(rest)), slopes

    def add_gradient(self, gradient: Floats, slopes: Floats) -> None:
        traits, spellings, states = _parts(gradient)
        sums = np.empty((len(self._states), _WINDOWS), np.float32)
        for seen, words, spans in zip(self._seen, self._words, self._spans, strict=True):
            rows = [np.bincount(each, slopes[spans]).astype(np.float32) for each in seen.ends]
            pool(sums[words], traits, seen.groups, [*rows, slopes[spans]], True)
            add_spellings(sums[words, None], seen.spellings, spellings, None, True)
        states += self._states.T @ sums


def _fit(parts: Sequence[Contests], width: int) -> Floats:
    start = np.zeros(_TRAITS + (BUCKETS + width) * _WINDOWS, np.float32)
    start[_FLAWS] = -RANKER.flaw * np.arange(5)
    if not parts:
        return start
    loss = _Loss(parts)

    def objective(weights: Floats) -> tuple[float, Floats]:
        value, slopes = loss.of(loss.scores(weights), RANKER.lacking, RANKER.margin)
        away = weights - start
        loss.add_gradient(gradient := np.float32(RANKER.penalty) * away, slopes)
        return value + RANKER.penalty / 2 * float(away @ away), gradient

    return minimize(objective, start, RANKER.steps, RANKER.least_gain)


def principal_directions(states: Floats) -> tuple[Floats, Floats]:
    """The states' centre, and a basis of the few directions that a ranker learns from."""
    centre = states.mean(0)
    rest = states - centre
    variances, directions = np.linalg.eigh(rest.T @ rest / len(rest))
    scale = RANKER.meaning / np.sqrt(variances[-RANKER.directions :].sum() + 1e-3)
    return centre, (directions[:, -RANKER.directions :] * scale).astype(np.float32)


def fit_ranker(
    parts: Sequence[Contests], held: int, centre: Floats, basis: Floats, template: Template
) -> list[Linear]:
    """For each of the first `held` folds a head that has not seen it, then one for new texts.

    The states have been centred, and are in the basis.
    """
    scales = np.array([*itertools.product(_TEMPERATURES, _OFFSETS)], np.float32)
    away = np.log(scales[:, 0] / RANKER.scaling[0]), scales[:, 1] - RANKER.scaling[1]
    fitted, losses = [], np.dot(RANKER.scaling_penalties, np.square(away))
    for fold in [*range(held), None]:
        checkpoint()
        fitted.append(_fit([each for each in parts if each.fold != fold], basis.shape[1]))
        if tested := [each for each in parts if each.fold == fold and each.weight]:
            found = (loss := _Loss(tested)).scores(fitted[-1])
            losses += [
                loss.of(found / heat + offset, RANKER.lacking_odds)[0] for heat, offset in scales
            ]
    heads, (temperature, offset) = list[Linear](), scales[losses.argmin()]
    for weights in fitted:
        weights /= temperature
        weights[_FLAWS] += offset  # which every span has one of
        widened = basis @ _parts(weights)[2]
        flat = np.concatenate([weights[: _TRAITS + BUCKETS * _WINDOWS], widened.ravel()])
        heads.append(Ranker(half_precision(flat), -centre @ widened, template))
    return heads

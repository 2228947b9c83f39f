"""Marks spans of several kinds in a text: a conditional random field over the words' features."""

import math
from collections.abc import Callable, Container, Mapping, Sequence
from typing import Final, NamedTuple, TypeAlias

import numpy as np

from tokentrie.interrupts import checkpoint
from tokentrie.kernels.dense import product
from tokentrie.tasks.encoder.words import Floats
from tokentrie.tasks.heads._scores import add_spellings, pool
from tokentrie.tasks.heads._spans import chances, likeliest
from tokentrie.tasks.heads.fitting import Linear, half_precision
from tokentrie.tasks.heads.word_features import CLOSES, INSIDE, OPENS, TaggerLayout, WordRows
from tokentrie.tasks.settings import TaggerSettings

_TEMPERATURES: Final = np.geomspace(0.7, 4, 8, dtype=np.float32)
_LARGEST_SCORE: Final = np.float32(30)  # so that products of exponentials stay in range


Marking: TypeAlias = list[tuple[int, int, int]]
"""The start, stop and kind of each span."""


Whole: TypeAlias = tuple[int, int, Sequence[tuple[int, int]]]
"""A span, which stands for any that touches the stretches that follow."""


class Tagging(NamedTuple):
    """The likeliest marking, and its chance among the best few."""

    marks: Marking
    chance: float
    by_kind: Sequence[float]
    """The chance of those markings that have the same spans of a kind."""


class Passage(NamedTuple):
    rows: WordRows
    lowered: list[bytes]
    """The spellings of its words in lower case."""
    marks: Marking
    fold: int
    clause: int
    """The same for the passages that a long one was cut into."""


def marked(marking: Marking, first: int) -> set[int]:
    """The words in its spans, for a stretch that begins at the word `first`."""
    return {first + at for start, stop, _ in marking for at in range(start, stop)}


def _bounded(scores: Floats) -> Floats:
    return np.minimum(np.maximum(scores, -_LARGEST_SCORE, out=scores), _LARGEST_SCORE, out=scores)


def _scores(head: Linear, rows: WordRows, layout: TaggerLayout) -> Floats:
    """Words by (opens, inside, closes) by kinds."""
    width = rows.states.shape[1]
    sums = product(rows.states, head.weights[:width])
    sums = np.add(sums, head.bias, out=sums).reshape(len(sums), len(layout.taps), -1)
    add_spellings(sums, rows.spellings, head.weights[width:].reshape(-1, *sums.shape[1:]))
    return _bounded(pool(sums, layout.taps))


def tag(
    head: Linear,
    rows: WordRows,
    layout: TaggerLayout,
    needs: Mapping[int, float],
    repeatable: Container[int],
    judges: Mapping[int, Callable[[int, int, int], float]],
    wholes: Mapping[int, Sequence[Whole]],
) -> Tagging:
    """A marking loses what a span's judge says of it, and the need of each kind that it lacks."""
    pairs = head.weights[rows.states.shape[1] + layout.bucket_count :]
    scores = _scores(head, rows, layout)
    return Tagging(*likeliest(scores, pairs, needs, repeatable, judges, wholes, layout.crowding))


def _targets(passage: Passage, kinds: Sequence[int]) -> Floats:
    targets = np.zeros((len(passage.rows.spellings) - 2, 3, len(kinds)), np.float32)
    for start, stop, kind in passage.marks:
        at = kinds.index(kind)
        targets[start, OPENS, at] = targets[start:stop, INSIDE, at] = 1
        targets[stop - 1, CLOSES, at] = 1
    return targets


def _errors(scores: Floats, targets: Floats, settings: TaggerSettings) -> Floats:
    """Minus the gradient of the loss. The last kind of `scores` is added to each of the others."""
    scores = scores[..., :-1] + scores[..., -1:] + settings.margin * (1 - 2 * targets)
    errors = targets - chances(_bounded(scores))[1]
    return np.concatenate([errors, errors.sum(2, keepdims=True) * settings.sharing], 2)


def _descend(passages: list[Passage], width: int, kinds: int, settings: TaggerSettings) -> Floats:
    """Stochastic gradient descent, to [features, taps, kinds].

    A step scores only a passage's own kinds, those that it last got wrong and a few at random.
    """
    taps, random = settings.layout.taps, np.random.default_rng(settings.seed)
    # One more kind holds the weights that all share.
    dense = np.zeros((kinds + 1, len(taps), width), np.float32)
    sparse = np.zeros((settings.layout.bucket_count, len(taps), kinds + 1), np.float32)
    own = np.zeros((len(passages), kinds + 1), bool)
    for row, passage in zip(own, passages, strict=True):
        row[[kinds, *(kind for _, _, kind in passage.marks)]] = True
    wrong = np.zeros_like(own)
    passes = math.ceil(settings.passes / (len(passages) or 1) ** (1 / 3))
    rates = iter(np.linspace(settings.rate, 0, passes * len(passages), False).tolist())
    for _ in range(passes):
        tried = own | wrong | (random.random(own.shape) * kinds < settings.sampled_kinds)
        for at, rate in zip(random.permutation(len(passages)).tolist(), rates, strict=False):
            checkpoint()
            (chosen,), (states, spellings) = tried[at].nonzero(), passages[at].rows
            if random.random() < settings.lower_case:
                spellings = passages[at].lowered
            sums = product(dense[chosen].reshape(-1, width), states.T.copy())
            sums = sums.reshape(len(chosen), len(taps), -1).T.copy()
            add_spellings(sums, spellings, sparse, chosen)
            targets = _targets(passages[at], chosen[:-1].tolist())
            errors = _errors(pool(sums, taps), targets, settings)
            wrong[at, chosen] = moves = np.abs(errors).max((0, 1), initial=0) > settings.tolerance
            if moves.any():
                steps, moved = pool(errors.compress(moves, 2) * rate, taps, True), chosen[moves]
                add_spellings(steps * settings.spelling**2, spellings, sparse, moved, True)
                change = product(steps.T.copy().reshape(-1, len(states)), states)
                dense[moved] += change.reshape(len(moved), len(taps), width)
    both: Floats = np.concatenate([dense.T, sparse])
    return both[..., :-1] + both[..., -1:]


def _pairs(passages: list[Passage], kinds: int, settings: TaggerSettings) -> Floats:
    """The pointwise mutual information of two kinds, with one added to each count."""
    clauses: dict[int, Floats] = {}
    for passage in passages:
        row = clauses.setdefault(passage.clause, np.zeros(kinds, np.float32))
        row[[kind for _, _, kind in passage.marks]] = 1
    present = np.reshape([*clauses.values()], (-1, kinds)).astype(np.float32)
    by_chance = np.outer(present.sum(0), present.sum(0)) / (len(present) or 1)
    pairs = np.zeros((kinds, len(settings.layout.taps), kinds), np.float32)
    pairs[:, 0] = np.log((product(present.T.copy(), present) + 1) / (by_chance + 1))
    return pairs


def _fit(passages: list[Passage], width: int, kinds: int, settings: TaggerSettings) -> Floats:
    parts = _descend(passages, width, kinds, settings), _pairs(passages, kinds, settings)
    return np.concatenate(parts).reshape(-1, parts[0][0].size)


def fit_tagger(
    passages: list[Passage], kinds: int, held: int, settings: TaggerSettings
) -> list[Linear]:
    """For each of the first `held` folds a head that has not seen it, then their mean.

    It changes the passages' states.
    """
    layout, states = settings.layout, [passage.rows.states for passage in passages]
    count, width = sum(map(len, states)), states[0].shape[1]
    centre = np.sum([each.sum(0) for each in states], 0) / count
    variance = np.zeros_like(centre)
    for each in states:
        each -= centre
        variance += (each * each).sum(0) / count
    scale = 1 / (np.sqrt(variance) + 0.3 * np.sqrt(variance).mean() + 1e-4)
    scale /= np.sqrt(variance @ scale**2 + 1e-3)
    for each in states:
        each *= scale
    bias = np.zeros((len(layout.taps), kinds), np.float32)
    bias[layout.taps.index((0, 0, OPENS, 1))] = settings.opening_bias
    losses = np.log(_TEMPERATURES / 1.5) ** 2  # the preference where held-out words say little
    fitted = []
    for fold in range(max(held, 2)):  # so that every passage is in the mean
        fitted.append(_fit([p for p in passages if p.fold != fold], width, kinds, settings))
        for passage in (each for each in passages if each.fold == fold):
            checkpoint()
            scores = _scores(Linear(fitted[-1], bias.ravel()), passage.rows, layout)
            right = (scores * _targets(passage, range(kinds))).sum()
            losses += [chances(scores / each)[0] - right / each for each in _TEMPERATURES]
    temperature, heads = _TEMPERATURES[losses.argmin()], []
    for weights in [*fitted[:held], sum(fitted) / (sum(each.any() for each in fitted) or 1)]:
        weights = weights / temperature
        weights[:width] *= scale[:, None]
        weights = half_precision(weights)
        heads.append(Linear(weights, bias.ravel() / temperature - centre @ weights[:width]))
    return heads

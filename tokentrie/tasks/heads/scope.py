"""A classifier is sure of some label for any text. This tells the texts unlike any example.

A text's likeness is its cosine with the nearest centre of examples, in meaning plus in spelling.
Doubt sets in below the likeness of held-out examples, and towards that of unknown subjects. For
those stand the same examples with their own label left out, or with their letters shuffled.
"""

from __future__ import annotations

import collections
import math
import random
import statistics
from collections.abc import Mapping, Sequence
from typing import Final, NamedTuple, TypeAlias

import numpy as np

from tokentrie.interrupts import checkpoint
from tokentrie.tasks.encoder.utterance import Layer, Utterance
from tokentrie.tasks.encoder.words import Floats, unit
from tokentrie.tasks.heads._views import score, spelling_row
from tokentrie.tasks.heads.calibration import PlattScaling, sigmoid
from tokentrie.tasks.heads.datasets import Sample
from tokentrie.tasks.heads.fitting import NO_FOLD, Integers, Linear, inverse_frequency
from tokentrie.tasks.settings import SCOPE, TRAINING

Ranking: TypeAlias = list[tuple[str | None, float]]

_NAMED_MARGINS: Final = {False: -0.3, True: -0.05}
"""Where only names are known, even odds lie this far above shuffled letters, by `has_none`."""
_NAMED_SLOPE: Final = 15.0


class Topic(NamedTuple):
    """Two views of a text: its mean state, as one row of length 1, and its words."""

    meaning: Floats
    words: list[str]

    @classmethod
    def of(cls, text: Utterance, layer: Layer) -> Topic:
        return cls(text.pool(layer, text.whole)[:1], text.words)


class Verdict(NamedTuple):
    """The one source of a probability, for requests, rankings and held-out answers."""

    in_scope: float
    probability: float
    """That the answer is right, apart from what a model writes."""
    declines: bool
    """Whether the answer is None, whatever the heads made of the text."""


class ScopeDetector(NamedTuple):
    groups: Linear
    """For each group of examples, the log odds that a text near it is of their kind."""
    answers_none: bool
    views: int = len(Topic._fields)

    def __call__(self, topic: Topic) -> float:
        odds = score(self.groups.weights, self.groups.bias, topic[: self.views], False)
        return sigmoid(odds.item(odds.argmax()))

    def verdict(
        self, in_scope: float, chance: float, correction: PlattScaling, *, is_none: bool
    ) -> Verdict:
        """`chance` is the heads' own for their answer, and `is_none` whether that is None."""
        if not self.answers_none:
            return Verdict(in_scope, in_scope * correction(chance), False)
        odds = in_scope * chance**SCOPE.wavering
        in_scope = odds and odds / (odds + (1 - in_scope))
        right = in_scope * correction(chance)
        none = 1 - in_scope + right * is_none
        return Verdict(in_scope, max(right, none), none >= right)

    def ranking(
        self,
        in_scope: float,
        chances: Mapping[str | None, float],
        correction: PlattScaling,
        choices: Sequence[str | None],
    ) -> Ranking:
        """`chances` are those of a classifier."""
        best = max(chances, key=chances.__getitem__)
        in_scope, most, declines = self.verdict(
            in_scope, chances[best], correction, is_none=best is None
        )
        right, rest = correction(chances[best]), sum(chances[c] for c in chances if c != best)
        shares = {c: in_scope * (1 - right) * chances.get(c, 0) / (rest or 1) for c in choices}
        shares[best] = in_scope * right
        shares[None] = shares.get(None, 0) + 1 - in_scope
        return ranked(None if declines else best, most, {c: shares[c] for c in choices})


def ranked(answer: str | None, probability: float, shares: Mapping[str | None, float]) -> Ranking:
    """The answer, and then the other choices, none of which may pass it."""
    others = sorted((c for c in shares if c != answer), key=lambda choice: -shares[choice])
    return [(answer, probability), *((c, min(shares[c], probability)) for c in others)]


def shuffled(examples: Sequence[Utterance]) -> list[Utterance]:
    """Texts about nothing, in the examples' own script."""
    sample = random.Random(TRAINING.seed).sample
    texts = [each.string[: SCOPE.shuffled_letters] for each in examples[: SCOPE.shuffled_texts]]
    return [Utterance("".join(sample(text, len(text)))) for text in texts]


def discount_none(heads: Sequence[Linear], label: int, samples: Sequence[Sample]) -> None:
    """Examples of None that outnumber a usual label's would take the texts at its edges."""
    counts = collections.Counter(sample.value for sample in samples)
    excess = math.log(max(counts[None] / statistics.median_high(counts.values()), 1))
    for head in heads:
        head.bias[label] -= SCOPE.none_discount * min(excess, 1)


def admitting(detector: ScopeDetector, samples: Sequence[Sample], layer: Layer) -> ScopeDetector:
    """For each text that it doubts, it gains a copy of the nearest group, turned towards it."""
    for sample in (each for each in samples if each.value not in (None, [])):
        topic, groups = Topic.of(sample.text, layer), detector.groups
        odds = score(groups.weights, groups.bias, topic, False)
        if (lack := SCOPE.usual_odds - odds.max()) > SCOPE.usual_odds / 2:
            column, (meaning,) = groups.weights[:, odds.argmax()].copy(), topic.meaning
            near = min(meaning @ unit(column[: len(meaning)]), 0.9)
            column[: len(meaning)] += (turn := lack / (1 - near)) * meaning
            bias = np.append(groups.bias, np.float32(groups.bias[odds.argmax()] - turn * near))
            groups = Linear(np.column_stack([groups.weights, column]), bias).rounded()
            detector = ScopeDetector(groups, detector.answers_none)
    return detector


def _centres(topics: Sequence[Topic], labels: Integers, votes: Integers) -> tuple[Floats, Integers]:
    """Spherical k-means within each label. Returns a column for each group, and its label."""
    rows, counts = np.concatenate([each.meaning for each in topics]), np.bincount(labels)
    turns = np.empty_like(labels)  # each row's place among those of its label
    turns[labels.argsort(kind="stable")] = np.concatenate([*map(np.arange, counts)])
    seeds = np.flatnonzero(turns < np.maximum(counts // SCOPE.group_size, 1)[labels])
    seeds = seeds[turns[seeds].argsort(kind="stable")[: SCOPE.most_groups]]
    centres, owners = rows[seeds], labels[seeds]
    for _ in range(SCOPE.steps):
        checkpoint()
        nearest = (rows @ centres.T + np.float32(2) * (labels[:, None] == owners)).argmax(1)
        # Neither a centre nor a run of letters may stand for one example alone.
        sizes = np.bincount(nearest, votes)
        kept = np.flatnonzero(sizes >= min(2, sizes.max()))
        groups = [np.flatnonzero(nearest == group) for group in kept]
        centres, owners = unit(np.stack([rows[each].sum(0) for each in groups])), owners[kept]
    sums = []
    for group in groups:
        spelled = np.stack([spelling_row(topics[at].words) for at in group.tolist()])
        sums.append(np.sqrt(spelled.sum(0)) * (votes[group] @ (spelled > 0) >= 2))
    runs = np.stack(sums)
    spellings = SCOPE.spelling * rows.var(0).sum() * unit(runs * inverse_frequency(runs))
    return np.hstack([centres, spellings]).T.copy(), owners


def _boundary(own: Sequence[float], floor: float, rival: float | None) -> tuple[float, float]:
    """The likeness of even odds, and the log odds that a unit of it is worth."""
    low, usual = np.quantile(own, [SCOPE.low_share, 0.5]).tolist()
    middle = floor + SCOPE.above_noise * (usual - floor)
    if rival is not None:
        middle = max(middle, rival + SCOPE.above_rivals * (usual - rival))
    middle = min(middle, low - SCOPE.below_low * (usual - low), usual - SCOPE.least_gap)
    return middle, SCOPE.usual_odds / (usual - middle)


def fit_scope_detector(
    samples: Sequence[Sample],
    noise: Sequence[Utterance],
    layer: Layer,
    held: int,
    has_none: bool,
    covered: float,
) -> tuple[ScopeDetector, dict[int, float]]:
    """Also gives the chance of each example in the first `held` folds, as if it were new.

    A sample's value is the number of its label, or None if it is out of scope. `covered` is how
    far held-out examples speak for all labels, of which some may be known only by name.
    """
    topics, folds = [Topic.of(s.text, layer) for s in samples], np.array([s.fold for s in samples])
    labels = np.array([sample.value or 0 for sample in samples])
    votes = 1 + (folds == NO_FOLD)  # a label's name is no one's words
    is_known = np.array([sample.value is not None for sample in samples])
    is_known |= NO_FOLD not in folds and len({*folds[is_known]}) < 2  # too few to hold any out

    def fit(unseen: int) -> tuple[Linear, Integers]:
        seen = np.flatnonzero(is_known & (folds != unseen))
        centres, owners = _centres([topics[at] for at in seen], labels[seen], votes[seen])
        return Linear(centres, np.zeros_like(centres[0])), owners

    def likeness(groups: Linear, topic: Topic) -> Floats:
        return score(groups.weights, groups.bias, topic, False)

    found, own, rivals = {}, list[float](), []
    for fold in range(TRAINING.folds):
        if (fold >= held and own) or not held:
            break
        groups, owners = fit(fold)
        for at in np.flatnonzero(folds == fold).tolist():
            each = likeness(groups, topics[at])
            found[samples[at].example] = best = float(each.max())
            if is_known[at]:
                own.append(best)
                rivals.append(each.max(where=owners != labels[at], initial=-1))
    groups, _ = fit(TRAINING.folds)
    floor = float(np.median([likeness(groups, Topic.of(text, layer)).max() for text in noise]))
    middle, slope = floor + _NAMED_MARGINS[has_none], _NAMED_SLOPE
    if own:
        # Without None, a text near the labels' subject is better answered than doubted.
        measured = _boundary(own, floor, float(np.median(rivals)) if has_none else None)
        share = covered if covered == 1 else covered * len(own) / (len(own) + SCOPE.group_size)
        middle += share * (measured[0] - middle)
        slope += share * (measured[1] - slope)
    detector = ScopeDetector(
        Linear(groups.weights * slope, groups.bias - slope * middle).rounded(), has_none
    )
    return detector, {at: sigmoid(slope * (each - middle)) for at, each in found.items()}

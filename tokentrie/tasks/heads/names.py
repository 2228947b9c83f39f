"""With few examples or none, a label is known by what its name means.

Each label's mean starts at its name and moves towards its examples. A discriminant of those means
is added to the usual classifier, which alone would cling to a few examples, and would hardly ever
give a label that has none.
"""

from __future__ import annotations

import collections
import math
from collections.abc import Mapping, Sequence
from typing import Final

import numpy as np

from tokentrie.tasks.encoder.utterance import Layer, Utterance
from tokentrie.tasks.encoder.words import Floats, unit
from tokentrie.tasks.heads._views import spelling_row
from tokentrie.tasks.heads.classifier import Classifier, fit_mixture, sums_by_group
from tokentrie.tasks.heads.datasets import ClassifierData, Sample
from tokentrie.tasks.heads.fitting import (
    NO_FOLD,
    Integers,
    Linear,
    half_precision,
    inverse_frequency,
)
from tokentrie.tasks.settings import CLASSIFIER, NAMES, TRAINING

_ANY_LANGUAGE: Final = ("{}", "{}?")
_ENGLISH: Final = (
    *("I have a question about {}", "this is about {}", "tell me {}", "I feel {}"),
    *("what is my {}", "why {}?", "i need {}", "can you help me with {}"),
)


def _counts(dataset: ClassifierData) -> collections.Counter[int]:
    return collections.Counter(s.value[0] for s in dataset.samples if s.fold != NO_FOLD)


def framed_names(dataset: ClassifierData, language: str) -> dict[int, list[Utterance]]:
    """Each label's name in a few sentences. There are none if the examples are enough."""
    names = {each.value[0]: each.text for each in dataset.samples if each.fold == NO_FOLD}
    counts, enough = _counts(dataset), max(NAMES.few * dataset.labels, NAMES.few_in_all)
    if counts.total() >= enough and all(counts[label] > 1 for label in names):
        return {}
    frames = _ANY_LANGUAGE + _ENGLISH * (language == "en")
    return {
        label: [name.like(frame.format(name.string)) for frame in frames]
        for label, name in names.items()
    }


def covered(dataset: ClassifierData) -> float:
    """From 0 to 1, how far what holds for held-out examples holds for all labels."""
    return (len(_counts(dataset)) / dataset.labels) ** 2


def _clarity(rows: Floats, labels: Integers, likeness: Floats) -> float:
    """How texts vary between labels, beside within them: much for subjects, little for moods.

    While few labels have two examples, the examples' `likeness` to their names tells it.
    """
    share = 1.2 * ((float(likeness.clip(0).sum()) + 0.4) / (len(likeness) + 1)) ** 2
    counts = np.bincount(labels)
    if (repeats := len(rows) - np.count_nonzero(counts)) and counts.max() < len(rows):
        sums = sums_by_group(rows, labels, len(counts))
        within, whole = np.vdot(sums, sums), sums.sum(0) @ sums.sum(0)
        same = (within - len(rows)) / (counts @ counts - len(rows))
        other = (whole - within) / (len(rows) ** 2 - counts @ counts)
        share += repeats / (repeats + 5) * (float((same - other) / (1.001 - other)) - share)
    return float(max(share, 0.01) / max(1 - share, 0.1))


def _discriminant(
    meanings: Floats, named: Integers, rows: Floats, labels: Integers, count: int
) -> tuple[Linear, float]:
    """A head, and how far the examples can be relied on. `meanings` are of the labels `named`."""
    names, worth = np.zeros((count, rows.shape[1]), np.float32), np.zeros(count, np.float32)
    names[named], own = meanings, np.isin(labels, named)
    clarity = _clarity(rows, labels, (rows * names[labels]).sum(1)[own])
    worth[named], reliance = NAMES.worth / math.sqrt(clarity), min(clarity / NAMES.clear, 1)
    worth /= max(reliance, len(rows) / (len(rows) + NAMES.settled[2])) ** 2
    # How the examples differ from their names holds for the labels without examples too.
    shift = (rows - names[labels])[own].sum(0) / (int(own.sum()) + NAMES.settled[0] / reliance)
    counts = np.bincount(labels, minlength=count).astype(np.float32)
    sums = worth[:, None] * (names + shift) + sums_by_group(rows, labels, count)
    means = sums / np.maximum(worth + counts, 1e-3)[:, None]
    rest, covariance = rows - means[labels], np.eye(rows.shape[1], dtype=np.float32)
    covariance += reliance * NAMES.whitening / (len(rest) + NAMES.settled[1]) * rest.T @ rest
    means -= (centre := NAMES.centring * (names[named].mean(0) + shift))
    weights = np.linalg.solve(covariance, means.T)
    weights /= np.sqrt(np.einsum("ij,ji->i", means, weights) + 1e-6)
    bias = -centre @ weights - NAMES.handicap * counts / (counts + worth.max())
    bias[worth + counts == 0] = -2  # nothing is known of such a label
    return Linear(weights, bias), reliance


def _wording(head: Linear, pools: Floats, framed: Mapping[int, Sequence[Utterance]]) -> Linear:
    """Shaped like `head`. It finds the names' own words, by spelling and by extreme states."""
    weights, bias, named = np.zeros_like(head.weights), np.zeros_like(head.bias), [*framed]
    spelled = np.stack([spelling_row(each[0].words) for each in framed.values()])
    rarity = inverse_frequency(spelled)
    weights[: spelled.shape[1], named] = NAMES.spelling * unit(spelled * rarity**2).T
    extremes = pools[:, 1:]
    own = NAMES.extremes * unit(extremes - extremes.mean(0)).reshape(len(named), -1).T
    weights[-len(own) :, named], bias[named] = own, -extremes.mean(0).ravel() @ own
    return Linear(weights, bias)


def _are_codes(meanings: Floats, named: Integers, rows: Floats, labels: Integers) -> bool:
    """Whether the examples show that the names say nothing, as "class_7" does not."""
    scores = rows @ unit(meanings - meanings.mean(0)).T
    leads = (scores / (scores.std(1, keepdims=True) + 1e-6))[labels[:, None] == named]
    usual = min(0.4 * math.sqrt(len(named) - 1), 1)  # the lead of a name that says something
    return bool(usual * (leads - usual / 2).sum() < -NAMES.meaningful)


def _usual_rival(heads: Sequence[Linear], samples: Sequence[Sample], seen: Integers) -> float:
    """How far a held-out text's best wrong label lies above the middle one."""
    leads = []
    for sample in samples[: TRAINING.enough_held_out] if len(seen) > 1 else ():
        if sample.fold < len(heads) - 1 and isinstance(head := heads[sample.fold], Classifier):
            logs = head.log_chances(sample.text, sample.words)[seen]
            leads.append(logs[seen != sample.value[0]].max() - np.median(logs))
    return float(np.mean(leads or [0]))


def _among_seen(head: Linear, seen: Integers, rival: float) -> Linear:
    """The labels that it has no example of score nearly as a usual rival does."""
    weights, bias = np.zeros_like(head.weights), np.zeros_like(head.bias)
    if len(seen):
        bias[:] = NAMES.unseen * rival
        weights[:, seen] = head.weights[:, seen] - head.weights[:, seen].mean(1, keepdims=True)
        bias[seen] = head.bias[seen] - head.bias[seen].mean()
    return Linear(weights, bias)


def with_names(
    heads: Sequence[Linear],
    dataset: ClassifierData,
    framed: Mapping[int, Sequence[Utterance]],
    pooled: Sequence[Layer],
) -> list[Linear]:
    """`heads` are those of the folds, and then the one for new texts."""
    samples, count = [each for each in dataset.samples if each.fold != NO_FOLD], dataset.labels
    pools = np.array(
        [np.mean([t.pool(pooled[-1], t.whole) for t in each], 0) for each in framed.values()]
    )
    named, width, wording = np.array([*framed]), pools.shape[-1], _wording(heads[0], pools, framed)
    means = [each.text.pool(pooled[-1], each.words)[0] for each in samples]
    rows, share = np.array(means, np.float32).reshape(-1, width), covered(dataset)
    labels, folds = np.array([(s.value[0], s.fold) for s in samples], np.intp).reshape(-1, 2).T
    if share == 1 and _are_codes(pools[:, 0], named, rows, labels):
        return [*heads]
    rival = _usual_rival(heads, samples, np.unique(labels))
    pairs, tested, scores = [], list[int](), list[list[Floats]]()
    for fold, head in enumerate(heads):
        kept = (folds != fold) | (fold == len(heads) - 1)
        own, reliance = _discriminant(pools[:, 0], named, rows[kept], labels[kept], count)
        weights, is_seen = wording.weights.copy(), np.isin(np.arange(count), labels[kept])
        weights[-3 * width : -2 * width] = own.weights
        trust = NAMES.trust * reliance * len(samples) / (len(samples) + NAMES.half_trust * count)
        pair = (
            Linear(weights, own.bias + wording.bias),
            _among_seen(head, is_seen.nonzero()[0], rival),
        )
        gains = zip(pair, (NAMES.sharpness, trust * share), strict=True)
        pairs.append([Classifier(gain * e.weights, gain * e.bias, pooled) for e, gain in gains])
        for at in np.flatnonzero(~kept & is_seen[labels]).tolist():
            tested.append(at)
            scores.append([e.log_chances(samples[at].text, samples[at].words) for e in pairs[-1]])
    # A mixture ends with a prior and an offset, of which there are none here.
    stacked = np.pad(np.reshape(scores, (-1, 2, count)), ((0, 0), (0, 2), (0, 0))).swapaxes(0, 1)
    answers, mixed = (labels[tested, None] == np.arange(count)).astype(np.float32), list[Linear]()
    for fold, (by_name, by_example) in enumerate(pairs):
        mixture = np.array([1, 1, 0, 0], np.float32)
        if (others := folds[tested] != fold).any():
            mixture = fit_mixture(stacked[:, others], answers[others], mixture, True, CLASSIFIER)
        first, second = (mixture[:2] ** share).tolist()
        weights = first * by_name.weights + second * by_example.weights
        bias = first * by_name.bias + second * by_example.bias
        mixed.append(Classifier(half_precision(weights), bias, pooled))
    return mixed

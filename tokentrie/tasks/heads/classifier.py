"""Picks one label, or any number of them, for a stretch of text.

It has several views of the text: its spelling, and each pooled layer. Each view gets a linear
discriminant and a logistic regression, which make different mistakes when examples are few.
Held-out folds say how far to trust each. All are linear, so they add up to one matrix.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from tokentrie.interrupts import checkpoint
from tokentrie.tasks.encoder.utterance import Layer, Utterance
from tokentrie.tasks.encoder.words import Floats, Stretch
from tokentrie.tasks.heads._views import score, spelling_row
from tokentrie.tasks.heads.fitting import (
    NO_FOLD,
    Integers,
    Linear,
    cross_entropy,
    half_precision,
    inverse_frequency,
    log_chances,
    minimize,
    row_basis,
)
from tokentrie.tasks.settings import ClassifierSettings

View: TypeAlias = Floats | list[str]
"""A layer's three pools, or the words whose spelling counts."""


def views(
    text: Utterance, pooled: Sequence[Layer], words: Stretch, quoted: Collection[int] | None
) -> Iterator[View]:
    """Names and titles vary far more than the words that decide a label, and would drown them.

    So where words may be `quoted`, each view is given again without those.
    """
    for skipped in [()] if quoted is None else [(), quoted]:
        kept = text.words[slice(*words)]
        yield (
            [word for at, word in enumerate(kept, words[0]) if at not in skipped]
            if skipped
            else kept
        )
        for layer in pooled:
            yield text.pool(layer, words, skipped)


@dataclass(frozen=True, slots=True)
class Classifier(Linear):
    pooled: Sequence[Layer]

    def log_chances(
        self,
        text: Utterance,
        words: Stretch,
        quoted: Collection[int] | None = None,
        *,
        exclusive: bool = True,
    ) -> Floats:
        scores = score(self.weights, self.bias, views(text, self.pooled, words, quoted), exclusive)
        return scores if exclusive else log_chances(scores, exclusive=False)


class Targets(NamedTuple):
    """Each label that a row has, as a pair of the two arrays, in the order of the rows."""

    rows: Integers
    labels: Integers
    shape: tuple[int, int]

    def of(self, chosen: Integers) -> "Targets":
        """For some of the rows, in order."""
        kept = np.isin(self.rows, chosen)
        shape = len(chosen), self.shape[1]
        return Targets(chosen.searchsorted(self.rows[kept]), self.labels[kept], shape)

    def counts(self) -> Floats:
        return np.bincount(self.labels, minlength=self.shape[1]).astype(np.float32)

    def dense(self) -> Floats:
        targets = np.zeros(self.shape, np.float32)
        targets[self.rows, self.labels] = 1
        return targets


def matrices_of(samples: Iterable[Iterable[View]], count: int) -> list[tuple[Floats, bool]]:
    """For each view its rows, and whether they are of spelling."""
    matrices: list[tuple[Floats, bool]] = []
    for index, sample in enumerate(samples):
        checkpoint()
        for at, view in enumerate(sample):
            row = spelling_row(view) if isinstance(view, list) else view.ravel()
            if not index:
                matrices.append((np.empty((count, len(row)), np.float32), isinstance(view, list)))
            matrices[at][0][index] = row
    return matrices


def standardize(rows: Floats, is_spelling: bool, shares: Sequence[float]) -> tuple[Floats, Floats]:
    """Centres and scales in place, to a length of about 1. Returns the centre and the scale."""
    rarity = inverse_frequency(rows, np.float64)
    rows -= (centre := rows.mean(0))
    parts = np.array([[1]] if is_spelling else [[share / sum(shares)] for share in shares])
    variance = np.einsum("ij,ij->j", rows, rows).reshape(len(parts), -1) / len(rows)
    spread = np.sqrt(variance)
    scale = rarity if is_spelling else 1 / (spread + 0.3 * spread.mean(1, keepdims=True) + 1e-4)
    scale = scale * np.sqrt(parts / ((variance * scale**2).sum(1, keepdims=True) + 1e-3))
    rows *= (factors := scale.astype(np.float32).ravel())
    return centre, factors


def sums_by_group(rows: Floats, groups: Integers, count: int) -> Floats:
    sums = np.zeros((count, rows.shape[1]), np.float32)
    for row, group in zip(rows, groups.tolist(), strict=True):  # faster than np.add.at
        sums[group] += row
    return sums


def _discriminant(rows: Floats, targets: Targets, shrinkage: float) -> Floats:
    """The directions of the labels' means, with what varies within a label divided out."""
    means = sums_by_group(rows[targets.rows], targets.labels, targets.shape[1])
    means /= np.maximum(targets.counts(), 1)[:, None]
    shares = np.reciprocal(np.bincount(targets.rows)[targets.rows, None], dtype=np.float32)
    rest = rows - sums_by_group(means[targets.labels] * shares, targets.rows, len(rows))
    covariance = rest.T @ rest
    covariance /= np.trace(covariance) + 1  # examples that hardly vary say nothing of it
    covariance[np.diag_indices_from(covariance)] += shrinkage
    checkpoint()
    weights = np.linalg.solve(covariance, means.T)
    scaled: Floats = weights / np.sqrt(np.einsum("ij,ji->i", means, weights) + 1e-6)
    return scaled


def _regression(
    rows: Floats, targets: Floats, prior: Floats, exclusive: bool, penalty: float
) -> Floats:
    def objective(weights: Floats) -> tuple[float, Floats]:
        loss, slopes = cross_entropy(rows @ weights + prior, targets, exclusive=exclusive)
        size = float(np.vdot(weights, weights))
        return loss + penalty / 2 * size, rows.T @ slopes + penalty * weights

    return minimize(objective, np.zeros((rows.shape[1], targets.shape[1]), np.float32), 40)


def fit_mixture(
    scores: Floats, targets: Floats, start: Floats, exclusive: bool, settings: ClassifierSettings
) -> Floats:
    """The weight of each expert's held-out scores. None is certain, however well they did."""
    if exclusive and targets.shape[1] > (most := settings.rivals):
        ranks = np.tensordot(start, scores, 1) + 1e6 * targets
        rivals = np.argpartition(-ranks, most, 1)[:, :most]
        scores = np.take_along_axis(scores, rivals[None], 2)
        targets = np.take_along_axis(targets, rivals, 1)
    doubt, pull = 1 / (len(targets) + 2), settings.mixture_penalty
    others = 1 / targets.shape[1] if exclusive else targets.mean()
    targets = (1 - doubt) * targets + np.float32(doubt * others)

    def objective(logs: Floats) -> tuple[float, Floats]:
        weights = start * np.exp(logs.clip(-20, 10))
        weights[-2:] = start[-2:] + logs[-2:]  # the prior and the offset may have either sign
        loss, slopes = cross_entropy(np.tensordot(weights, scores, 1), targets, exclusive=exclusive)
        gradient = np.tensordot(scores, slopes, 2)
        gradient[:-2] *= weights[:-2]
        return loss + pull / 2 * float(logs @ logs), gradient + pull * logs

    logs = minimize(objective, np.zeros_like(start), gain=1e-5)
    return np.concatenate([start[:-2] * np.exp(logs[:-2]), start[-2:] + logs[-2:]])


def fit_classifier(
    samples: Iterable[Iterable[View]],
    targets: Targets,
    folds: Integers,
    held: int,
    settings: ClassifierSettings,
    *,
    exclusive: bool,
) -> list[Linear]:
    """For each of the first `held` folds a head that has not seen it, then one for new texts."""
    matrices, counts = matrices_of(samples, len(folds)), targets.counts() + 1
    prior = np.log(counts / (counts.sum() if exclusive else len(folds) + 3 - counts))
    seen = [np.flatnonzero(folds != fold) for fold in [*range(held), NO_FOLD - 1]]
    wanted = [*map(targets.of, seen)]
    # An example whose label no other fold has could only teach the mixture to trust nothing.
    elsewhere = np.stack([each.counts() > 0 for each in wanted])
    is_tested = (folds >= 0) & (folds < held)
    is_tested[targets.rows[~elsewhere[folds[targets.rows].clip(0, held), targets.labels]]] = False
    tested = np.flatnonzero(is_tested)
    methods = settings.trust[: 1 + (len(counts) <= settings.most_regression_labels)]
    experts: list[list[Floats]] = []  # by view and method, then by fold
    scores = np.empty((len(matrices) * len(methods) + 2, len(tested), len(counts)), np.float32)
    scores[-2], scores[-1], centres = prior, 1, []
    for matrix, is_spelling in matrices:
        centre, scale = standardize(matrix, is_spelling, settings.pool_shares)
        centres.append(centre)
        rows, widen = row_basis(matrix)
        for method in range(len(methods)):
            experts.append([])
            for fold, (chosen, labels) in enumerate(zip(seen, wanted, strict=True)):
                checkpoint()
                weights = (
                    _regression(rows[chosen], labels.dense(), prior, exclusive, settings.penalty)
                    if method
                    else _discriminant(rows[chosen], labels, settings.shrinkage)
                )
                own = folds[tested] == fold
                scores[len(experts) - 1, own] = rows[tested[own]] @ weights
                experts[-1].append(widen(weights) * scale[:, None])
    start = [share / len(matrices) for _ in matrices for share in methods]
    answers, heads = targets.of(tested).dense(), []
    for fold in range(held + 1):
        mixture = np.array([*start, settings.prior_trust, 0], np.float32)
        # A mixture that had seen its own fold would flatter the report.
        if (others := (folds[tested] != fold) | (held == 1)).any():
            mixture = fit_mixture(scores[:, others], answers[others], mixture, exclusive, settings)
        parts = [weight * each[fold] for weight, each in zip(mixture, experts, strict=False)]
        by_view = range(0, len(parts), len(methods))
        weights = np.concatenate([np.sum(parts[at : at + len(methods)], 0) for at in by_view])
        weights = half_precision(weights)
        bias = mixture[-2] * prior + mixture[-1] - np.concatenate(centres) @ weights
        if fold < held:  # or a label would be found just because the other folds lack it
            bias[~elsewhere[fold]] = -100
        heads.append(Linear(weights, bias))
    return heads

"""The least change to a classifier that has it get some examples right."""

from __future__ import annotations

from typing import Final

import numpy as np

from tokentrie.tasks.encoder.words import Floats
from tokentrie.tasks.heads.classifier import Classifier, matrices_of, standardize
from tokentrie.tasks.heads.datasets import ClassifierData
from tokentrie.tasks.heads.fitting import Linear, half_precision, log_chances, minimize, row_basis
from tokentrie.tasks.settings import CLASSIFIER

_SURE: Final = 0.92  # the chance that a taught example is to get
_ENOUGH: Final = 0.8
_WEIGHTS: Final = (10, 100, 1000)  # of a taught example, until it outweighs all that are like it
_PENALTY: Final = 0.02
_HOLD: Final = 0.05
_MOST_HELD: Final = 1000  # other examples, whose answers are to stay as they are


def corrected(head: Linear, dataset: ClassifierData, taught: int) -> Linear:
    """The first `taught` examples are to be right. The others hold their chances in place."""
    assert isinstance(head, Classifier)
    samples, exclusive = dataset.readable, dataset.exclusive
    own = [each for each in samples if 0 <= each.example < taught]
    if not own:
        return head
    samples = own + [each for each in samples if not 0 <= each.example < taught][:_MOST_HELD]
    matrices = matrices_of(dataset.views(samples, head.pooled), len(samples))
    scores = np.hstack([matrix for matrix, _ in matrices]) @ head.weights + head.bias
    answers = np.zeros((len(own), dataset.labels), np.float32)
    for row, sample in zip(answers, own, strict=True):
        row[sample.value] = 1

    def doubts(scores: Floats) -> Floats:
        """For each taught example, or each of its labels, the chance of being wrong."""
        gaps: Floats = abs(np.exp(log_chances(scores[: len(own)], exclusive=exclusive)) - answers)
        return gaps.max(1, keepdims=True) if exclusive else gaps

    if (before := doubts(scores)).max() < 1 - _ENOUGH:
        return head
    targets = np.exp(log_chances(scores, exclusive=exclusive))
    kept = (1 - _SURE) / np.maximum(before, 1 - _SURE)
    targets[: len(own)] = answers + kept * (targets[: len(own)] - answers)
    scalings = [standardize(*each, CLASSIFIER.pool_shares) for each in matrices]
    centre, scale = (np.concatenate(each) for each in zip(*scalings, strict=True))
    rows, widen = row_basis(np.hstack([matrix for matrix, _ in matrices]))
    weights, change = np.ones_like(rows[:, :1]), np.zeros((rows.shape[1], dataset.labels), "f")
    # Examples are far from any boundary, so their chances alone would let their scores drift.
    stiffness = _HOLD * rows[len(own) :].T @ rows[len(own) :]
    stiffness[np.diag_indices_from(stiffness)] += _PENALTY

    def objective(change: Floats) -> tuple[float, Floats]:
        logs = log_chances(moved := scores + rows @ change, exclusive=exclusive)
        losses = targets * logs if exclusive else logs - (1 - targets) * moved
        pull = stiffness @ change
        loss = np.vdot(pull, change) / 2 - (weights * losses).sum(dtype=np.float64)
        return float(loss), rows.T @ (weights * (np.exp(logs) - targets)) + pull

    for weight in _WEIGHTS:
        weights[: len(own)] = weight
        change = minimize(objective, change, gain=1e-4)
        if doubts(scores + rows @ change).max() < 1 - _ENOUGH:
            break
    changed = half_precision(head.weights + widen(change) * scale[:, None])
    return Classifier(changed, head.bias - centre @ (changed - head.weights), head.pooled)

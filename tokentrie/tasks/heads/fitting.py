"""What fitting any head takes: a minimizer, and folds to hold out."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Final, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from tokentrie.interrupts import checkpoint
from tokentrie.tasks.encoder.words import Floats
from tokentrie.tasks.settings import TRAINING

Objective: TypeAlias = Callable[[Floats], tuple[float, Floats]]
"""A loss and its gradient."""

Integers: TypeAlias = NDArray[np.intp]

NO_FOLD: Final = -1
"""The fold of what is never held out."""
TAUGHT: Final = 1 + TRAINING.folds
"""That of corrections, which are never held out either, but are examples like the others."""

_REMEMBERED_STEPS: Final = 6


@dataclass(frozen=True, slots=True)
class Linear:
    weights: Floats
    bias: Floats

    def rounded(self) -> "Linear":
        return Linear(half_precision(self.weights), self.bias)


def half_precision(weights: Floats) -> Floats:
    """Weights as a file holds them, so that saving a task changes none of its answers."""
    return weights.astype(np.float16).astype(np.float32, "C")


def minimize(objective: Objective, start: Floats, steps: int = 60, gain: float = 1e-3) -> Floats:
    """L-BFGS. It ends once two steps in a row lower the loss by less than the share `gain`."""
    point, (loss, gradient) = start, objective(start)
    history: list[tuple[Floats, Floats, float]] = []
    idle = 0
    for _ in range(steps):
        checkpoint()
        direction, shares = gradient.copy(), []
        for moved, turned, curve in reversed(history):
            shares.append(float(np.vdot(moved, direction)) / curve)
            direction -= shares[-1] * turned
        if history:
            direction *= history[-1][2] / float(np.vdot(history[-1][1], history[-1][1]))
        else:
            direction /= float(np.linalg.norm(gradient)) + 1e-12
        for (moved, turned, curve), share in zip(history, reversed(shares), strict=True):
            direction += (share - float(np.vdot(turned, direction)) / curve) * moved
        for _ in range(16):
            new_loss, new_gradient = objective(point - direction)
            if new_loss <= loss - 1e-4 * float(np.vdot(gradient, direction)):
                break
            direction *= 0.3
        else:
            break
        turned = new_gradient - gradient
        if (curve := -float(np.vdot(direction, turned))) > 1e-12:
            history = [*history[1 - _REMEMBERED_STEPS :], (-direction, turned, curve)]
        idle = idle + 1 if loss - new_loss <= gain * abs(new_loss) else 0
        point, loss, gradient = point - direction, new_loss, new_gradient
        if idle == 2:
            break
    return point


def row_basis(rows: Floats) -> tuple[Floats, Callable[[Floats], Floats]]:
    """Rows with the same products and no more columns than rows, and the way back for weights."""
    if len(rows) >= rows.shape[1]:
        return rows, lambda weights: weights
    root = np.linalg.cholesky((rows @ rows.T).astype(np.float64) + 1e-3 * np.eye(len(rows)))
    inverse = np.linalg.inv(root).astype(np.float32)
    return root.astype(np.float32), lambda weights: rows.T @ (inverse.T @ weights)


def inverse_frequency(rows: Floats, dtype: DTypeLike = np.float32) -> NDArray[Any]:
    """The smoothed inverse document frequency of each column."""
    ratios = (1 + len(rows)) / (1 + np.count_nonzero(rows, 0))
    return np.asarray(1 + np.log(ratios, dtype=dtype))


def log_chances(scores: Floats, *, exclusive: bool = True) -> Floats:
    """Of one label among all, or of each by itself."""
    if not exclusive:
        alone: Floats = -np.logaddexp(np.float32(0), -scores)
        return alone
    shifted: Floats = scores - scores.max(-1, keepdims=True)
    shifted -= np.log(np.exp(shifted).sum(-1, keepdims=True))
    return shifted


def cross_entropy(scores: Floats, targets: Floats, *, exclusive: bool) -> tuple[float, Floats]:
    """The loss, and its gradient in the scores."""
    logs = log_chances(scores, exclusive=exclusive)
    loss = -(targets * logs if exclusive else logs - (1 - targets) * scores).sum(dtype=np.float64)
    return float(loss), np.exp(logs) - targets

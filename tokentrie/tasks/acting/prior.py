"""An act detector that knows no task: a small network over each word, fitted to the corpus."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Final, NamedTuple

import numpy as np

from tokentrie.cache import DiskCache, content_key
from tokentrie.interrupts import checkpoint
from tokentrie.progress import Progress
from tokentrie.tasks.acting.acts import ACTS, kept_states
from tokentrie.tasks.acting.corpus import LANGUAGES, Labelled, lines_of, utterances
from tokentrie.tasks.encoder.origins import Device
from tokentrie.tasks.encoder.states import Reading
from tokentrie.tasks.encoder.utterance import Layer, Utterance
from tokentrie.tasks.encoder.words import Floats
from tokentrie.tasks.heads.fitting import Linear, log_chances
from tokentrie.tasks.settings import PRIOR

_BATCH: Final = 64


class Prior(NamedTuple):
    signs: Linear
    head: Linear
    """From the signs to the acts."""


def prior(
    reading: Reading, layer: Layer, language: str, device: Device, progress: Progress
) -> Prior:
    """Fitted once for each encoder, and cached under the states that it gives a probe text."""
    languages = ("en",) if language == "en" else LANGUAGES
    threads, disk = device.threads, DiskCache(device.cache_dir)
    reading = Reading(reading.readers, {layer[0]: [layer[1]]})
    reading.read([probe := Utterance(lines_of("en")[-1][1])], threads)
    key = content_key(probe.states[layer].tobytes(), *(str(lines_of(each)) for each in languages))
    if not (stored := disk.read("acts", key)):
        labelled = [each for tag in languages for each in utterances(tag)]
        texts = [*dict.fromkeys(each.text for each in labelled)]
        with progress(len(texts), "reading common utterances") as tick:
            reading.read_all(texts, threads, tick)
        signs, head = _fit(labelled, layer)
        stored = [each.data for each in (signs.weights, signs.bias, head.weights, head.bias)]
        disk.write("acts", key, stored)
    one, first, other, second = (np.frombuffer(each, np.float32).copy() for each in stored)
    return Prior(
        Linear(one.reshape(-1, len(first)), first), Linear(other.reshape(-1, len(second)), second)
    )


def _batches(texts: Sequence[Floats], acts: Sequence[int]) -> Iterator[tuple[Floats, Floats]]:
    """Texts of like length. Repeating a text's words fills it up and changes no maximum."""
    ties = np.random.default_rng(PRIOR.seed).random(len(texts))
    order = np.argsort(ties + np.array([*map(len, texts)])).tolist()
    for first in range(0, len(order), _BATCH):
        chosen = order[first : first + _BATCH]
        words = np.arange(len(texts[chosen[-1]]))
        states = np.stack([texts[at][words % len(texts[at])] for at in chosen])
        yield states, np.eye(len(ACTS), dtype=np.float32)[[acts[at] for at in chosen]]


def _gradients(
    weights: Sequence[Floats], batch: tuple[Floats, Floats], random: np.random.Generator
) -> list[Floats]:
    def dropout(share: float, *shape: int) -> Floats:
        return (random.random(shape, np.float32) > share).astype(np.float32) / np.float32(1 - share)

    (to_signs, sign_bias, to_acts, act_bias), (states, targets) = weights, batch
    count, words, width = states.shape
    rows = (states * dropout(PRIOR.state_dropout, count, 1, width)).reshape(-1, width)
    each = (rows @ to_signs).reshape(count, words, -1)
    strongest = each.argmax(1)[:, None]
    signs = np.take_along_axis(each, strongest, 1)[:, 0] + sign_bias
    gates = (signs > 0) * dropout(PRIOR.sign_dropout, *signs.shape)
    signs *= gates
    errors = (np.exp(log_chances(signs @ to_acts + act_bias)) - targets) / count
    back, spread = errors @ to_acts.T * gates, np.zeros_like(each)
    np.put_along_axis(spread, strongest, back[:, None], 1)
    return [rows.T @ spread.reshape(len(rows), -1), back.sum(0), signs.T @ errors, errors.sum(0)]


def _fit(labelled: Sequence[Labelled], layer: Layer) -> Prior:
    """Trains by Adam, with a learning rate that falls to zero."""
    texts = [kept_states(text, layer, words, quoted) for _, text, words, quoted in labelled]
    for each in labelled:
        each.text.forget_states()
    some = np.concatenate(texts[::8])
    centre, spread, width = some.mean(0), some.std(0) + 1e-6, some.shape[1]
    for states in texts:
        states -= centre
        states /= spread
    batches = [*_batches(texts, [each.act for each in labelled])]
    random, steps = np.random.default_rng(PRIOR.seed), PRIOR.passes * len(batches)
    shapes = (PRIOR.signs,), (PRIOR.signs, len(ACTS)), (len(ACTS),)
    weights = [random.standard_normal((width, PRIOR.signs), np.float32) / (2 * width**0.5)]
    weights += [np.zeros(shape, np.float32) for shape in shapes]
    means, squares = ([np.zeros_like(each) for each in weights] for _ in range(2))
    order = np.concatenate([random.permutation(len(batches)) for _ in range(PRIOR.passes)])
    for step, at in enumerate(order.tolist(), 1):
        checkpoint()
        rate, slopes = PRIOR.rate * (1 - step / steps), _gradients(weights, batches[at], random)
        for own, slope, mean, square in zip(weights, slopes, means, squares, strict=True):
            mean += 0.1 * (slope - mean)
            square += 0.01 * (slope * slope - square)
            own -= rate * mean / (np.sqrt(square / (1 - 0.99**step)) + 1e-6)
    signs = Linear(weights[0] / spread[:, None], weights[1]).rounded()
    return Prior(Linear(signs.weights, signs.bias - centre @ signs.weights), Linear(*weights[2:]))

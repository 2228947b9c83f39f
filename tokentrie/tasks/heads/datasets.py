"""What each head is to learn, and the fitting of it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from tokentrie.tasks.encoder.utterance import Layer, Layers, Utterance
from tokentrie.tasks.encoder.words import Stretch
from tokentrie.tasks.heads.classifier import Classifier, Targets, View, fit_classifier, views
from tokentrie.tasks.heads.fitting import Linear
from tokentrie.tasks.settings import CLASSIFIER


class Sample(NamedTuple):
    """Some words of an example, and the part of the answer that they stand for."""

    example: int
    fold: int
    text: Utterance
    words: Stretch
    value: Any

    def of(self, value: Any) -> Sample:
        return self._replace(value=value)


class SpanData(Protocol):
    """What a tagger or a ranker is to learn."""

    needs_words: bool

    @property
    def texts(self) -> list[Utterance]: ...

    def fit(self, layers: Layers, held: int) -> list[Linear]:
        """A head for each of the first `held` folds that has not seen it, then the final one."""


@dataclass
class ClassifierData:
    """Each sample's value is a list of the labels that it has."""

    samples: list[Sample]
    labels: int
    exclusive: bool = True
    beside: Callable[[Sample], set[int]] | None = None
    """The words that a tagger marks, if it is told them."""

    @property
    def needs_words(self) -> bool:
        return any(sample.words != sample.text.whole for sample in self.samples)

    @property
    def texts(self) -> list[Utterance]:
        return [sample.text for sample in self.samples]

    def _quoted(self, sample: Sample) -> set[int] | None:
        return self.beside(sample) if self.beside else None

    @property
    def readable(self) -> list[Sample]:
        """The samples, less those that need their words' states where these were not kept."""
        return [
            each
            for each in self.samples
            if each.text.states or (each.words == each.text.whole and not self._quoted(each))
        ]

    def views(self, samples: list[Sample], pooled: Sequence[Layer]) -> Iterator[Iterator[View]]:
        return (views(each.text, pooled, each.words, self._quoted(each)) for each in samples)

    def fit(self, pooled: list[Layer], held: int) -> list[Linear]:
        samples = self.readable
        pairs = [(row, label) for row, sample in enumerate(samples) for label in sample.value]
        rows, labels = np.array(pairs, np.intp).reshape(-1, 2).T
        heads = fit_classifier(
            self.views(samples, pooled),
            Targets(rows, labels, (len(samples), self.labels)),
            np.array([sample.fold for sample in samples]),
            held,
            CLASSIFIER,
            exclusive=self.exclusive,
        )
        return [Classifier(head.weights, head.bias, pooled) for head in heads]

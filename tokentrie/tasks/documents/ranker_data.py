"""What the rankers of a task are to learn: its examples, and a variant of each.

A variant has lines of other examples around it, most of whose words are masked, as a header and a
footer are unknown. Or its own words are masked, as those of a new layout are. It has no
states, which change with the text around a word, so layout and spelling must suffice by themselves.
"""

from __future__ import annotations

import collections
import functools
import itertools
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tokentrie.interrupts import checkpoint
from tokentrie.tasks.documents.page import (
    BUCKETS,
    MASKED,
    Core,
    Flags,
    Page,
    Spans,
    Template,
    page_of,
)
from tokentrie.tasks.documents.ranker import Contests, features, fit_ranker, principal_directions
from tokentrie.tasks.encoder.utterance import MAX_CHARACTERS, MAX_WORDS, Layers, Utterance
from tokentrie.tasks.encoder.words import Floats, Stretch
from tokentrie.tasks.heads.datasets import Sample
from tokentrie.tasks.heads.fitting import Integers, Linear
from tokentrie.tasks.settings import RANKER


class _Variant(NamedTuple):
    """A document to learn from: an example as it is, or a changed copy."""

    text: Utterance
    page: Page
    states: Floats
    familiarity: Integers
    shift: int = 0
    """The words before the example's own."""
    weight: float = 1
    lacking: float = 1


class _Piece(NamedTuple):
    text: Utterance
    words: Stretch
    masking: float = 0


def affordable(samples: Sequence[Sample]) -> Sequence[Sample]:
    """The first samples, as many as rankers learn from."""
    totals = itertools.accumulate(len(each.text.words) for each in samples)
    return samples[: max(sum(total <= RANKER.most_words for total in totals), RANKER.fewest_kept)]


def _frame(text: Utterance, lines: Mapping[int, list[_Piece]], draw: random.Random) -> list[_Piece]:
    """A few lines without values, and masked ones with decoys for about half of the fields."""
    frame = []
    for field, own in lines.items():
        frame += draw.choices(own, k=draw.randint(0, 3) * (field < 0))
        masked = draw.choices(own, k=draw.randint(1, 4) if field < 0 else draw.randint(0, 1))
        frame += [each._replace(masking=draw.choice(RANKER.frame_masking)) for each in masked]
    frame = [each for each in draw.sample(frame, len(frame)) if each.text is not text]
    totals = itertools.accumulate(stop - start for _, (start, stop), _ in frame)
    return frame[: 1 + sum(total < RANKER.frame_words for total in totals)]


class Documents:
    """The examples, as all rankers of a task share them."""

    def __init__(self, samples: Sequence[Sample]) -> None:
        self._samples = samples
        self.quoted: dict[Utterance, dict[int, int]] = collections.defaultdict(dict)
        """For each word of a value, the number of its field."""
        self.fields = 0
        self.variants: dict[Utterance, list[_Variant]] = {}

    def prepare(self, layers: Layers) -> None:
        """Makes the variants, once the texts have been read."""
        if self.variants:
            return
        read = affordable([each for each in self._samples if each.text.states and each.text.words])
        states = {each.text: each.text.word_states(layers, slice(None)) for each in read}
        step = sum(map(len, states.values())) // RANKER.sampled_states + 1
        self.centre, self.basis = principal_directions(
            np.concatenate([each[::step] for each in states.values()])
        )
        has = [np.bincount(page_of(each.text).buckets, minlength=BUCKETS) > 0 for each in read]
        counts = np.sum(has, 0) * (np.arange(BUCKETS) > MASKED)
        cores = [page_of(s.text).core(counts - own > 1) for s, own in zip(read, has, strict=True)]
        above, below, _ = (np.max(cores, 0) + RANKER.slack).tolist()
        core = Core(above, below, int(RANKER.least_core * np.median(cores, 0)[2]))
        self.template = Template((counts > 1).tobytes(), core)
        lines: dict[int, dict[int, list[_Piece]]] = collections.defaultdict(dict)
        for sample in read:
            for field, line in self._lines(sample.text):
                lines[sample.fold].setdefault(field, []).append(line)
        for (example, fold, text, _, _), own in zip(read, has, strict=True):
            checkpoint()
            is_usual, page = counts - own > 1, page_of(text)  # as if the example were new
            reduced = (states[text] - self.centre) @ self.basis
            self.variants[text] = [
                _Variant(text, page, reduced, page.familiarity(is_usual)),
                *self._framed_variant(text, lines[fold], is_usual, random.Random(example)),
            ]

    def _lines(self, text: Utterance) -> Iterator[tuple[int, _Piece]]:
        """Each line with the number of every field that it holds, or else with -1."""
        for first, last in itertools.pairwise(page_of(text).line_starts.tolist()):
            for start in range(first, last, RANKER.piece_words):
                words = start, min(start + RANKER.piece_words, last)
                fields = {self.quoted[text].get(at, -1) for at in range(*words)}
                yield from ((each, _Piece(text, words)) for each in fields - {-1} or {-1})

    def _framed_variant(
        self,
        text: Utterance,
        lines: Mapping[int, list[_Piece]],
        is_usual: Flags,
        draw: random.Random,
    ) -> Iterator[_Variant]:
        masking = RANKER.own_masking * (draw.random() < 0.5)
        lines = {} if masking and draw.random() < 0.5 else lines
        above, below = _frame(text, lines, draw), _frame(text, lines, draw)
        string, is_masked = "", list[bool]()
        for source, words, share in [*above, _Piece(text, text.whole, masking), *below]:
            string += source.quote(words) + draw.choice(("\n", "\n", "\n\n"))
            is_wordy, quoted = page_of(source).is_wordy, self.quoted[source]
            is_masked += [
                is_wordy[at] and at not in quoted and draw.random() < share for at in range(*words)
            ]
        fits = len(is_masked) <= MAX_WORDS and len(string) <= MAX_CHARACTERS
        if fits and len((whole := text.like(string)).words) == len(is_masked):
            page, shift = (
                page_of(whole, is_masked),
                sum(stop - start for _, (start, stop), _ in above),
            )
            states = np.zeros((len(is_masked), self.basis.shape[1]), np.float32)
            weights = RANKER.variant_weight, RANKER.variant_lacking
            yield _Variant(whole, page, states, page.familiarity(is_usual), shift, *weights)

    def without(self, text: Utterance, places: Sequence[Stretch]) -> Iterator[_Variant]:
        """The example less the lines of a value, whose neighbours then stand where it stood."""
        _, page, states, familiarity, *_ = self.variants[text][0]
        is_kept = ~np.isin(page.lines, [page.lines[at] for e in places for at in range(*e)])
        # Each word with the white space after it
        ends = itertools.pairwise([*(start for start, _ in text.places), len(text.string)])
        rest = text.like("".join(text.string[a:b] for a, b in itertools.compress(ends, is_kept)))
        if len(rest.words) == is_kept.sum() > 0:
            yield _Variant(
                rest, page_of(rest), states[is_kept], familiarity[is_kept], 0, 0, RANKER.cut_lacking
            )


@dataclass
class RankerData:
    """Each sample's value is the list of the places where the field's values stand."""

    documents: Documents
    samples: Sequence[Sample]
    choices: Callable[[Utterance, Stretch], Spans]
    takes_many: bool
    anchors: Mapping[tuple[int, Stretch], Stretch]
    """If the samples are rows of tables, the value that leads each."""
    takes_words: bool
    """Otherwise its values are numbers or dates, which look just like their neighbours."""
    needs_words = True

    def __post_init__(self) -> None:
        for _, _, text, _, places in self.samples:
            words = (at for each in places for at in range(*each))
            self.documents.quoted[text] |= dict.fromkeys(words, self.documents.fields)
        self.documents.fields += 1

    @functools.cached_property
    def texts(self) -> list[Utterance]:
        return [sample.text for sample in self.samples]

    def fit(self, layers: Layers, held: int) -> list[Linear]:
        (documents := self.documents).prepare(layers)
        parts = [
            part
            for sample in self.samples
            for variant in documents.variants.get(sample.text, [])[: 1 if self.anchors else None]
            for part in self._contests(sample, variant)
        ]
        if not (self.anchors or self.takes_many or self.takes_words):
            parts += [
                part
                for sample in self.samples[:: RANKER.cut_step]
                if sample.value and sample.text in documents.variants
                for variant in documents.without(sample.text, sample.value)
                for part in self._contests(sample.of([]), variant)
            ]
        return fit_ranker(parts, held, documents.centre, documents.basis, documents.template)

    def _contests(self, sample: Sample, variant: _Variant) -> Iterator[Contests]:
        checkpoint()
        text, page, states, familiarity, shift, weight, lacking = variant
        is_copy = text is not sample.text
        starts, stops = self.choices(text, text.whole if is_copy else sample.words)
        is_right, touched = np.zeros(len(starts), bool), np.full(len(starts), -1)
        for number, (start, stop) in enumerate(np.reshape(sample.value, (-1, 2)) + shift):
            touched[(starts < stop) & (start < stops) & ~is_right] = number
            is_right |= (starts == start) & (stops == stop)
        if not len(starts) or (sample.value and not is_right.any()):
            return
        # Among many values, each has a contest, and so has the rest of each line.
        runs = np.where(touched < 0, -1 - page.lines[starts], touched) * self.takes_many
        order, anchor = (
            runs.argsort(kind="stable"),
            self.anchors.get((sample.example, sample.words)),
        )
        seen = features(page, Spans(starts[order], stops[order]), familiarity, anchor)
        sizes, is_apart = np.unique(runs, return_counts=True)[1], touched[order] < 0
        own = states[seen.words]
        yield Contests(seen, own, sizes, is_right[order], is_apart, weight, lacking, sample.fold)

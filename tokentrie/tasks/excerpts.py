"""Heads that learned from short texts find values anywhere in a long one, and lose its point.

So a text far longer than any example is narrowed to the sentences that are like the examples.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Final, NamedTuple

import numpy as np

from tokentrie.tasks.encoder.states import Reading
from tokentrie.tasks.encoder.utterance import Utterance
from tokentrie.tasks.encoder.words import unit
from tokentrie.tasks.heads.scope import Topic
from tokentrie.tasks.learned import Learned

_STOPS: Final = frozenset(".!?\u3002\uff01\uff1f")
_FEWEST_WORDS: Final = 5  # fewer end at an abbreviation more often than at a sentence's end
_ALWAYS_WHOLE: Final = 48


class Excerpt(NamedTuple):
    text: Utterance
    in_scope: float
    """That of all the sentences together."""
    passes: int


def _sentences(text: Utterance, most_words: int) -> Iterator[Utterance]:
    first = 0
    for stop in range(1, len(text.words)):
        gap, word = (
            text.string[text.places[stop - 1][1] : text.places[stop][0]],
            text.words[stop - 1],
        )
        ends = "\n" in gap or (word in _STOPS and bool(gap or not word.isascii()))
        if (ends and stop - first >= _FEWEST_WORDS) or stop - first == most_words:
            yield text.part(text.places[first:stop])
            first = stop
    yield text.part(text.places[first:])


class TextScope:
    """Narrows a long text, and judges whether a text is of the examples' kind."""

    def __init__(self, learned: Learned, reading: Reading) -> None:
        self._detector, self._layer, self._reading = learned.scope, learned.pooled[-1], reading
        self._most_words = max(2 * learned.longest, _ALWAYS_WHOLE)

    def chance(self, text: Utterance) -> float:
        """That a text which has been read is in scope."""
        return self._detector(Topic.of(text, self._layer))

    def excerpt(self, text: Utterance, threads: int) -> Excerpt | None:
        """None for a text that is read whole."""
        if len(text.words) <= self._most_words:
            return None
        source, layer = self._layer
        skimming = self._reading._replace(layers={source: [layer]})

        def skim(group: list[Utterance], threads: int) -> tuple[int, list[Topic]]:
            passes, found = skimming.read(group, threads), []
            for part in group:
                found.append(Topic.of(part, self._layer))
                part.forget_states()
            return passes, found

        parts = list(_sentences(text, self._most_words))
        passes, groups = zip(*skimming.in_groups(parts, threads, skim), strict=True)
        topics = [each for group in groups for each in group]
        likeness = np.array([self._detector(topic) for topic in topics])
        kept = (parts[at] for at in np.flatnonzero(likeness >= likeness.max() / 2))
        places = [place for part in kept for place in part.places]
        meaning = unit(np.sum([topic.meaning for topic in topics], 0))
        return Excerpt(text.part(places), self._detector(Topic(meaning, text.words)), sum(passes))

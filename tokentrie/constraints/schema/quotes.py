"""The strings that `x-quote` allows: runs of whole words from one text.

A word is a run of digits, or of the letters of a script that has capitals. Any other character is
a word by itself, since a script such as Chinese or Thai does not show where its words end.
"""

from __future__ import annotations

import itertools
import math
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any, Final, TypeAlias

from tokentrie._vocabulary import Vocabulary
from tokentrie.constraints.escapes import with_escapes
from tokentrie.constraints.schema.shapes import Array, Object, Shape, String, Words, leaves, spell
from tokentrie.errors import InputError
from tokentrie.events import field_name
from tokentrie.interrupts import checkpoint
from tokentrie.json_scanner import JsonScanner, Path

Sources: TypeAlias = dict[str, tuple[int, int]]
_Lasts: TypeAlias = Callable[[int], Iterator[int]]
"""For a first word, those with which a quote within its limits may end."""

MAX_LIMITED_WORDS: Final = 100
"""In a quote with a length, pattern or format, spaces and marks included. Each run is tried."""

_NOTHING_TO_QUOTE: Final = (
    "the text has nothing that a required quote can hold; make that field optional or nullable"
)
_QUOTE: Final = ord('"')
_HOLDERS: Final = {str: Object, int: Array}
_RUNS: Final = {"Lu": "letters", "Ll": "letters", "Lt": "letters", "Nd": "digits"}


class NothingToQuoteError(InputError):
    def __init__(self, message: str = _NOTHING_TO_QUOTE) -> None:
        super().__init__(message)


def _starts(text: str) -> Iterator[int]:
    last = ""
    for at, character in enumerate(text):
        category = unicodedata.category(character)
        if category[0] == "M" and last not in ("", "space"):  # an accent stays with its letter
            continue
        kind = _RUNS.get(category, "other")
        if kind != last or kind == "other":
            yield at
        last = "space" if character.isspace() else kind


class Quotable:
    """What one user said."""

    def __init__(self, text: str, vocabulary: Vocabulary) -> None:
        self.text, self.vocabulary = text, vocabulary

    @cached_property
    def _edges(self) -> list[int]:
        return [*_starts(self.text), len(self.text)]

    @cached_property
    def _words(self) -> Words:
        words = [self.text[start:stop] for start, stop in itertools.pairwise(self._edges)]
        spelled = {word: with_escapes(spell(word)[1:-1], self.vocabulary) for word in {*words}}
        edges = {at for at, word in enumerate(words) if not word.isspace()}
        return Words([spelled[word] for word in words], [(edges, edges)] if edges else [])

    def narrowed(self, shape: String) -> String | None:
        """The quotes that are within a shape's limits."""
        words = self._words
        if shape.is_limited and words.runs:
            edges = words.runs[0][0]
            lasts = self._by_length(shape) if shape.has_only_lengths else _matched(shape, words)
            runs = (({first}, edges.intersection(lasts(first))) for first in edges)
            words = Words(words.spelled, [run for run in runs if run[1]])
        return replace(shape, words=words) if words.runs else None

    def _by_length(self, shape: String) -> _Lasts:
        def lasts(first: int) -> Iterator[int]:
            checkpoint()
            start, *stops = self._edges[first : first + MAX_LIMITED_WORDS + 1]
            longest = math.inf if shape.longest is None else shape.longest
            ends = enumerate(stops, first)
            return (at for at, stop in ends if shape.shortest <= stop - start <= longest)

        return lasts

    def sources(self, answer: str, shape: Shape, under: Path = ()) -> Sources:
        """A value that the text has several times takes the first place that is still free."""
        found: Sources = {}
        edges, places = {*self._edges}, dict[str, Iterator[int]]()
        for step, node, _ in JsonScanner().feed(answer, final=True):
            value = node.value if step == "end" and node.kind == "string" else ""
            if value and node.path is not None and _may_quote(shape, node.path):
                if value not in places:
                    places[value] = itertools.cycle(self._places(value, edges))
                if (start := next(places[value], None)) is not None:
                    found[field_name((*under, *node.path))] = start, start + len(value)
        return found

    def _places(self, value: str, edges: set[int]) -> Iterator[int]:
        start = -1
        while (start := self.text.find(value, start + 1)) >= 0:
            if start in edges and start + len(value) in edges:
                yield start


def _matched(shape: String, words: Words) -> _Lasts:
    from tokentrie.constraints.guidance import llg
    from tokentrie.constraints.guidance.text_grammar import text_grammar

    cursor = llg.byte_cursor(text_grammar(shape))
    opened = cursor.advance(llg.FIRST_STEP, [_QUOTE])

    def lasts(first: int) -> Iterator[int]:
        checkpoint()
        step = opened
        for at, word in enumerate(words.spelled[first : first + MAX_LIMITED_WORDS], first):
            if not (step := step and cursor.advance(step, list(word.encode()))):
                return
            if not word.isspace() and cursor.allows(step, _QUOTE):
                yield at

    return lasts


def _may_quote(root: Shape, path: Path) -> bool:
    shapes = leaves(root)
    for step in path:
        holders: list[Any] = [each for each in shapes if isinstance(each, _HOLDERS[type(step)])]
        inner = (each for holder in holders for each in holder.under(step))
        shapes = [*{leaf for each in inner for leaf in leaves(each)}]
    return any(isinstance(shape, String) and shape.is_quote for shape in shapes)

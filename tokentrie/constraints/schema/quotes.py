"""The strings that `x-quote` allows: runs of whole words from one text.

A word is a run of digits, or of the letters of a script that has capitals. Any other character is
a word by itself, since a script such as Chinese or Thai does not show where its words end.
"""

from __future__ import annotations

import itertools
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Final, TypeAlias

from tokentrie._vocabulary import Vocabulary
from tokentrie.constraints.escapes import with_escapes
from tokentrie.constraints.guidance import llg
from tokentrie.constraints.guidance.text_grammar import text_grammar
from tokentrie.constraints.schema.shapes import Array, Object, Shape, Text, Words, leaves, spell
from tokentrie.errors import InputError
from tokentrie.events import field_name
from tokentrie.interrupts import checkpoint
from tokentrie.json_scanner import JsonScanner, Path

Sources: TypeAlias = dict[str, tuple[int, int]]

MAX_LIMITED_WORDS: Final = 100
"""In a quote with a length, pattern or format, spaces and marks included. Each run is tried."""

_NOTHING_TO_QUOTE: Final = (
    "the text has nothing that a required quote can hold; make that field optional or nullable"
)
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

    def narrowed(self, shape: Text) -> Text | None:
        """The quotes that are within a shape's limits."""
        words = self._words
        if shape.is_limited and words.runs:
            words = Words(words.spelled, list(_runs_within(shape, words.spelled, words.runs[0][0])))
        return replace(shape, words=words) if words.runs else None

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


def _runs_within(
    shape: Text, words: Sequence[str], edges: set[int]
) -> Iterator[tuple[set[int], set[int]]]:
    cursor, quote = llg.byte_cursor(text_grammar(shape)), list(b'"')
    opened = cursor.advance(llg.FIRST_STEP, quote)
    for first in edges:
        checkpoint()
        step, lasts = opened, set()
        for at, word in enumerate(words[first : first + MAX_LIMITED_WORDS], first):
            if not (step := step and cursor.advance(step, list(word.encode()))):
                break
            if at in edges and cursor.advance(step, quote):
                lasts.add(at)
        if lasts:
            yield {first}, lasts


def _may_quote(root: Shape, path: Path) -> bool:
    shapes = leaves(root)
    for step in path:
        holders: list[Any] = [each for each in shapes if isinstance(each, _HOLDERS[type(step)])]
        inner = (each for holder in holders for each in holder.under(step))
        shapes = [*{leaf for each in inner for leaf in leaves(each)}]
    return any(isinstance(shape, Text) and shape.is_quote for shape in shapes)

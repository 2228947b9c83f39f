"""Tells whether a conversation has the words for a value."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cached_property
from typing import Final

from tokentrie import values
from tokentrie.evidence.names import Names, name_key
from tokentrie.evidence.words import words_of
from tokentrie.interrupts import checkpoint
from tokentrie.values.tokens import plain, read_digits

_LONGEST_READ: Final = 2000  # characters; in a longer text only digits count as numbers
_DIGITS: Final = re.compile(r"(?:(?<![\w)])-)?\d+(?:[.,]\d+)*")


class Mentions:
    """`value in mentions` goes by whole words, so "on" is not in "phone", nor 15 in "-15"."""

    def __init__(self, texts: Sequence[str], languages: values.Language) -> None:
        self._texts, self._languages = texts, languages

    def __contains__(self, value: object) -> bool:
        if not isinstance(value, str):
            return value in self.numbers
        words = words_of(value)
        if words and all(name_key(word) in self._keys or self._has_digits(word) for word in words):
            return True
        return bool(Names([value]).find(self._words, 0, len(self._words)))

    def _has_digits(self, word: str) -> bool:
        """Whether the texts have all its numbers, as "at five" has those of "05:00"."""
        if not re.fullmatch(r"\d{1,9}(?:[-:/]\d{1,9})*", word):
            return False
        parts = {*map(int, re.findall(r"\d+", word))}
        return (parts - {0} or parts) <= self.numbers

    @cached_property
    def _words(self) -> list[str]:
        return [word for text in self._texts for word in words_of(text)]

    @cached_property
    def _keys(self) -> set[str]:
        return {*map(name_key, {*self._words})}

    @cached_property
    def numbers(self) -> set[float]:
        found: set[float] = set()
        for text in self._texts:
            checkpoint()
            read = (
                values.find(text, "number", self._languages) if len(text) <= _LONGEST_READ else []
            )
            found.update(reading.value for each in read for reading in each.readings)
            signed = [range(each.start, each.stop) for each in read if each.value < 0]
            # Digits also stand in dates, codes and lists, where they are no number of their own.
            for run in _DIGITS.finditer(text):
                if not any(run.start() in span for span in signed):
                    pieces = {run[0], *run[0].split(",")}
                    found.update(plain(n) for each in pieces for n in read_digits(each).values())
        return found

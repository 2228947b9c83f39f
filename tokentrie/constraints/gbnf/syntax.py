"""Parses GBNF, the grammar notation of llama.cpp."""

from __future__ import annotations

import re
import sys
from dataclasses import dataclass
from string import punctuation
from typing import Final, TypeAlias

from tokentrie.errors import ConstraintError
from tokentrie.interrupts import checkpoint

MAX_GRAMMAR_LENGTH: Final = 1_000_000
MAX_GROUP_DEPTH: Final = 64
MAX_REPEATS: Final = 100_000

_MAX_STACKED_REPEATS: Final = 2
_SPACE: Final = re.compile(r"(?:[ \t\r\n]|#[^\r\n]*)*+")
_NAME: Final = re.compile(r"[A-Za-z0-9_-]++")
_HEAD: Final = re.compile(f"({_NAME.pattern}){_SPACE.pattern}::=")
_NAMED_TOKEN: Final = re.compile(r"(!?)(?:<\[([^]]*)\]>|(<[^>]*>))")
_IDS: Final = re.compile(r"\s*([0-9]{1,20})\s*(?:-\s*([0-9]{1,20})\s*)?")
_QUOTED: Final = re.compile(r'"((?:[^"\\]|\\.)*+)"', re.S)
_CLASS: Final = re.compile(r"\[(\^?)((?:[^\]\\]|\\.)*+)\]", re.S)
_CHARACTER: Final = r"\\x[0-9a-fA-F]{2}|\\u[0-9a-fA-F]{4}|\\U[0-9a-fA-F]{8}|\\.|."
_RANGE: Final = re.compile(f"({_CHARACTER})(?:-({_CHARACTER}))?", re.S)
_COUNTS: Final = re.compile(r"[*+?]|\{\s*([0-9]{1,20})\s*(?:(,)\s*([0-9]{1,20})?\s*)?\}")
_ESCAPES: Final = dict(
    zip("trnabfve0" + punctuation, "\t\r\n\a\b\f\v\x1b\0" + punctuation, strict=True)
)
_TOKEN: Final = re.compile(
    rf'#[^\r\n]*|{_QUOTED.pattern}|{_CLASS.pattern}|<[^>]*>|["\[].*|::=|[\w-]+|\S', re.S
)
_SURROGATES: Final = (0xD800, 0xDFFF)


@dataclass(slots=True)
class Characters:
    ranges: list[tuple[int, int]]
    """Sorted, apart, and without surrogates."""


@dataclass(frozen=True, slots=True)
class Tokens:
    """One token: any of those given by `ids` or by `text`, or if `negated` any other."""

    ids: tuple[range, ...]
    text: str
    negated: bool


@dataclass(slots=True)
class Repeat:
    item: Item
    fewest: int
    most: int | None


@dataclass(slots=True)
class Choice:
    options: list[list[Item]]


Item: TypeAlias = bytes | str | Characters | Tokens | Repeat | Choice
"""Bytes are literal text, and a string is the name of a rule."""


def parse_gbnf(source: str) -> dict[str, Choice]:
    if not isinstance(source, str):
        raise ConstraintError(f"grammar must be a string, not {type(source).__name__}")
    if len(source) > MAX_GRAMMAR_LENGTH:
        raise ConstraintError(f"the grammar is over {MAX_GRAMMAR_LENGTH} characters long")
    return _Parser(source.removeprefix("\ufeff")).rules()


def gbnf_tokens(source: str) -> list[re.Match[str]]:
    """Without comments. It refuses nothing, as the grammar may be meant for another engine."""
    return [token for token in _TOKEN.finditer(source) if token[0][0] != "#"]


def literal_text(token: str) -> str:
    """What a quoted token stands for. An unknown escape only loses its backslash."""
    return "".join(
        _character(each) or each[1:] for each in re.findall(_CHARACTER, token[1:-1], re.S)
    )


def _character(written: str) -> str | None:
    if len(written) > 2:
        return chr(code) if (code := int(written[2:], 16)) <= sys.maxunicode else None
    return _ESCAPES.get(written[1]) if written[1:] else written


def _complement(ranges: list[tuple[int, int]]) -> list[tuple[int, int]]:
    gaps, start = [], 0
    for first, last in [*sorted(ranges), (sys.maxunicode + 1, 0)]:
        if start < first:
            gaps.append((start, first - 1))
        start = max(start, last + 1)
    return gaps


class _Parser:
    def __init__(self, source: str) -> None:
        self._source, self._at = source, 0
        self._used: dict[str, None] = {}

    def _error(self, problem: str) -> ConstraintError:
        line = self._source.count("\n", 0, self._at) + 1
        ahead = self._source[self._at : self._at + 20]
        return ConstraintError(f"line {line} of the grammar, before {ahead!r}: {problem}")

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        found = pattern.match(self._source, self._at)
        self._at = found.end() if found else self._at
        return found

    def _skip(self, text: str) -> bool:
        found = self._source.startswith(text, self._at)
        self._at += len(text) if found else 0
        return found

    def rules(self) -> dict[str, Choice]:
        rules: dict[str, Choice] = {}
        while self._take(_SPACE) and self._at < len(self._source):
            if not (head := self._take(_HEAD)):
                wanted = "the end of the rule" if rules else "a rule's name, then ::="
                raise self._error(f"expected {wanted}")
            rules[head[1]] = self._choice(0)
            if self._skip("(="):  # XGrammar's hint of what follows a rule changes no grammar.
                self._group(0)
        for used in ("root", *self._used):
            if used not in rules:
                raise ConstraintError(f"the grammar has no rule named {used!r}")
        return rules

    def _choice(self, depth: int) -> Choice:
        options: list[list[Item]] = []
        while not options or self._skip("|"):
            self._take(_SPACE)
            options.append(self._sequence(depth))
        return Choice(options)

    def _sequence(self, depth: int) -> list[Item]:
        """It runs over any number of lines, up to the next rule."""
        items = []
        while (item := self._item(depth)) is not None:
            stacked = 0
            while self._take(_SPACE) and (counts := self._take(_COUNTS)):
                item, stacked = self._repeat(item, counts), stacked + 1
                if stacked > _MAX_STACKED_REPEATS:
                    raise self._error("repeats are nested too deeply")
            items.append(item)
        return items

    def _deeper(self, depth: int) -> int:
        if depth >= MAX_GROUP_DEPTH:
            raise self._error(f"groups are nested over {MAX_GROUP_DEPTH} deep")
        return depth + 1

    def _repeat(self, item: Item, counts: re.Match[str]) -> Repeat:
        if not counts[1]:
            return Repeat(item, int(counts[0] == "+"), 1 if counts[0] == "?" else None)
        fewest = int(counts[1])
        most = int(counts[3]) if counts[3] else None if counts[2] else fewest
        if not fewest <= (fewest if most is None else most) <= MAX_REPEATS:
            raise self._error(f"a repeat's counts must be in order and at most {MAX_REPEATS}")
        return Repeat(item, fewest, most)

    def _item(self, depth: int) -> Item | None:
        checkpoint()
        if found := self._take(_QUOTED):
            points = map(self._code_point, re.findall(_CHARACTER, found[1], re.S))
            try:
                return "".join(map(chr, points)).encode()
            except UnicodeEncodeError:
                raise self._error("a surrogate is not a character") from None
        if _HEAD.match(self._source, self._at) or self._source.startswith("(=", self._at):
            return None
        if found := self._take(_NAME):
            self._used[found[0]] = None
            return found[0]
        if found := self._take(_CLASS):
            ranges = [
                (self._code_point(first), self._code_point(last or first))
                for first, last in _RANGE.findall(found[2])
            ]
            ranges = [(first, last) for first, last in ranges if first <= last]
            excluded = ranges if found[1] else _complement(ranges)
            if not (ranges := _complement([*excluded, _SURROGATES])):
                raise self._error("the class holds no character")
            return Characters(ranges)
        if self._skip("."):
            return Characters(_complement([_SURROGATES]))
        if self._skip("("):
            return self._group(depth)
        if found := self._take(_NAMED_TOKEN):
            ids = () if found[3] else tuple(map(self._ids, found[2].split(",")))
            return Tokens(ids, found[3] or "", negated=bool(found[1]))
        return None

    def _group(self, depth: int) -> Choice:
        choice = self._choice(self._deeper(depth))
        if not self._skip(")"):
            raise self._error("expected )")
        return choice

    def _ids(self, written: str) -> range:
        found = _IDS.fullmatch(written)
        if not found or not (ids := range(int(found[1]), int(found[2] or found[1]) + 1)):
            raise self._error("expected token ids, as in <[7]> or <[7,10-12]>")
        return ids

    def _code_point(self, written: str) -> int:
        if character := _character(written):
            return ord(character)
        raise self._error(f"unknown escape {written}")

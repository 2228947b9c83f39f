"""Proposes tokens that go on copying: from the user's last message, or from any earlier text."""

from __future__ import annotations

import contextlib
import functools
import re
from collections.abc import Hashable
from typing import Final, NamedTuple, TypeAlias

from tokentrie._mask import TokenSet
from tokentrie._vocabulary import Vocabulary
from tokentrie.errors import ConstraintError

Proposals: TypeAlias = dict[int, list[Hashable]]
"""The cues for each token. Strings are general cues; tuples name a word or a field."""

TURN_BREAK: Final = b"\0"

_MOST_MATCHES: Final = 8
_MOST_WORDS: Final = 40
_FOCUS_CHARACTERS: Final = 2000
_CLOSERS: Final = (b'",', b'"}', b'"]', b'."', b",", b"}", b"]")
_NEXT_WORD: Final = re.compile(rb"\s?[^\s\0]{1,24}|\s+")
_WORD: Final = re.compile(rb"(?<![\w\x80-\xff.-])(?<![a-z]')[\w\x80-\xff-]+")
_THOUSANDS: Final = re.compile(rb"(?<=\d),(?=\d{3})")


class Spot(NamedTuple):
    """Where in an answer a decision falls."""

    tokens: tuple[int, ...]  # the last few
    text: bytes  # the last few bytes
    field: tuple[int, ...]  # the forced run that held the last key
    value: bytes = b""  # of that field, so far
    values: tuple[bytes, ...] = ()  # the last few before it
    copied_to: int = 0  # where in the focus the last of them that was copied ends


class _Word(NamedTuple):
    start: int
    text: bytes
    before: bytes
    shape: str
    cues: tuple[Hashable, ...]


def _shape(text: bytes) -> str:
    first = text[:1]
    return "9" if first.isdigit() else "A" if first.isupper() else "a" if first.isalpha() else "."


def _place(ahead: bytes) -> str:
    """What kind of boundary lies before this text."""
    if ahead[:1].isalnum():
        return "inside"
    return f"{'space' if ahead[:1] == b' ' else 'mark'} {_shape(ahead[1:])}" if ahead[1:] else "end"


def _ends(source: bytes | bytearray, needle: bytes) -> list[int]:
    """Where the latest occurrences end, except one that ends the source."""
    ends: list[int] = []
    stop = len(source) - 1
    while len(ends) < _MOST_MATCHES and (at := source.rfind(needle, 0, stop)) >= 0:
        ends.append(at + len(needle))
        stop = ends[-1] - 1
    return ends


class Speller:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self.piece = vocabulary.piece
        self.end = vocabulary.end_tokens[0] if vocabulary.end_tokens else -1
        spelled = ((closer, vocabulary.longest_token(closer)) for closer in _CLOSERS)
        self.closers = [
            (token, f"close with {text.decode()}")
            for text, token in spelled
            if token >= 0 and vocabulary.piece(token) == text
        ]

        @functools.lru_cache(4096)
        def first_token(word: bytes) -> int:
            token = vocabulary.longest_token(word)
            # The tokenizer is slow, and agrees where the token ends a word.
            size = len(vocabulary.piece(token)) if token >= 0 else 0
            if size and word[size : size + 1].isalpha() and word[size - 1 : size].isalpha():
                with contextlib.suppress(ConstraintError):
                    return vocabulary.tokenize(word)[0]
            return token

        self.first_token = first_token

    def token_at(self, source: bytes | bytearray, at: int) -> int:
        word = _NEXT_WORD.match(source, at)
        return self.first_token(bytes(word[0])) if word else self.end


class Echoes:
    """What followed the same text before: in past answers, in the prompt, or in this answer."""

    def __init__(self, source: bytearray, speller: Speller) -> None:
        self.source, self._speller = source, speller

    def propose(self, spot: Spot, proposals: Proposals) -> None:
        source, last = self.source, len(self._speller.piece(spot.tokens[-1])) or 1
        for length in (32, 16, 8, last):
            if length >= last and (ends := _ends(source, spot.text[-length:])):
                break
        else:
            return
        tokens = [self._speller.token_at(source, end) for end in ends]
        size = f"echo of {length if length > last else 'a token'}"
        for token in set(tokens):
            proposals[token] += (size, f"echoed {4 * tokens.count(token) // (len(tokens) + 1)}/4")
        if len(set(tokens)) > 1 and spot.values and length > last:
            self._propose_alike(spot, spot.text[-length:], proposals)

    def _propose_alike(self, spot: Spot, needle: bytes, proposals: Proposals) -> None:
        """Goes by the latest answer that had the same telling value in an earlier field."""
        source = self.source
        known = [(source.count(value), value) for value in spot.values if len(value) > 4]
        for _, value in sorted(pair for pair in known if pair[0] > 1)[:1]:
            stop = max(0, source.rfind(TURN_BREAK))
            at = source.find(needle, max(0, source.rfind(value, 0, stop)), stop)
            if at >= 0:
                proposals[self._speller.token_at(source, at + len(needle))].append("echo alike")


class Focus:
    """The user's last message, which the values of an answer are often copied from."""

    def __init__(self, text: str, speller: Speller) -> None:
        self._text = _THOUSANDS.sub(b"", f" {text[-_FOCUS_CHARACTERS:]}".encode())
        self._folded = self._text.lower() + TURN_BREAK
        self._speller = speller
        self._starts: dict[bool, dict[int, tuple[_Word, str]]] = {}

    def mentions(self, word: bytes) -> bool:
        return b" " + word in self._folded

    def end_of(self, value: bytes) -> int:
        at = self._folded.find(value.lower()) if value else -1
        return at + len(value) if at >= 0 else 0

    @functools.cached_property
    def keywords(self) -> list[bytes]:
        return [word.text.lower() for word in self._words if len(word.text) > 2][:8]

    @functools.cached_property
    def _words(self) -> list[_Word]:
        words, before, last_line = [], b"", self._text.rfind(b"\n")
        for match in list(_WORD.finditer(self._text))[-_MOST_WORDS:]:
            text, start = match[0], match.start()
            shape = f"word {_shape(text)} after {_shape(before)}"
            quoted = self._text[start - 1] in b"'\"$"
            line = "word quoted" if quoted else "word on last line" if start > last_line else "word"
            cues = (shape, line, ("word", text.lower()), ("word after", before.lower()))
            words.append(_Word(start, text[:23], before.lower(), shape, cues))
            before = text
        return words

    def propose(self, spot: Spot, allowed: TokenSet, proposals: Proposals) -> None:
        if spot.value:
            self._propose_closers(spot, self._propose_copies(spot, proposals), proposals)
        elif spot.text[-1:] in b'" [:,':
            self._propose_starts(spot, allowed, proposals)

    def _propose_starts(self, spot: Spot, allowed: TokenSet, proposals: Proposals) -> None:
        """A value may begin at any word, in the word's own case or with a capital."""
        spaced = spot.text[-1:] in b":,"
        if spaced not in self._starts:
            first_token, space = self._speller.first_token, b" " * spaced
            forms = [(word, word.text.capitalize(), "word capitalized") for word in self._words]
            forms += [(word, word.text, "word as it is") for word in self._words]
            self._starts[spaced] = {first_token(space + text): (w, cue) for w, text, cue in forms}
        legal = [
            (word, token, cue)
            for token, (word, cue) in self._starts[spaced].items()
            if token in allowed
        ]
        ahead = sorted({word.start for word, _, _ in legal if word.start >= spot.copied_to})[:3]
        used = b" ".join(spot.values).lower().split()
        for word, token, form in legal:
            order = f"word {ahead.index(word.start)} ahead" if word.start in ahead else "word afar"
            proposals[token] += (
                *word.cues,
                form,
                "word used" if word.text.lower() in used else order,
                f"{word.shape[:6]} {'short' if allowed.is_short else 'long'}",
                ("field after", spot.field, word.before),
                ("field shape", spot.field, word.shape, form),
            )

    def _propose_copies(self, spot: Spot, proposals: Proposals) -> bytes | None:
        """Returns what follows the value in the focus, if it is there."""
        value = spot.value.lstrip()
        word = value.split()[-1]
        for needle in (value, word + value[len(value.rstrip()) :]):
            ends = _ends(self._folded, needle.lower())
            if ends := [
                end for end in ends if not self._text[end - len(needle) - 1 :][:1].isalnum()
            ]:
                break
        else:
            return None
        # The first place after the last value is the likeliest.
        ends.sort(key=lambda end: (end <= spot.copied_to, end))
        kind = "whole" if needle == value else "partial"
        recased = not self._text.endswith(needle, 0, ends[0])
        for rank, end in enumerate(ends[:3]):
            if not (ahead := _NEXT_WORD.match(self._text, end)):
                continue
            cues = (
                f"{kind} copy {min(rank, 1)}",
                f"copy {_shape(word)} to {_place(ahead[0] + b'.')}",
            )
            proposals[self._speller.first_token(ahead[0])] += cues
            if recased and ahead[0][:1] == b" " and ahead[0][1:2].islower():
                token = self._speller.first_token(b" " + ahead[0][1:].capitalize())
                proposals[token] += (*cues, "copy capitalized")
        return self._text[ends[0] :][:16]

    def _propose_closers(self, spot: Spot, ahead: bytes | None, proposals: Proposals) -> None:
        cues: tuple[Hashable, ...] = ("close uncopied",)
        if ahead is not None:
            place = f"close {_shape(spot.value.split()[-1])} at {_place(ahead)}"
            cues = (place, ("close before", *ahead.lower().split()[:1]))
        length = ("close after", spot.field, spot.value.count(b" "))
        for token, closer in self._speller.closers:
            proposals[token] += (*cues, length, closer)

"""Predicts the model's next token from the prompt and from its earlier answers.

Several sources propose tokens, each with named cues. A log-linear model over those cues turns the
proposals into chances, and learns from every real decision, so sources that miss fade out.
"""

from __future__ import annotations

import functools
import math
import re
from collections import defaultdict
from collections.abc import Hashable
from typing import Final, NamedTuple

from tokentrie._mask import TokenSet
from tokentrie._vocabulary import Vocabulary
from tokentrie.decode.cue_weights import STARTING_WEIGHTS

Cues = dict[int, list[Hashable]]

_ORDERS: Final = (1, 2, 4)
_TAIL: Final = 48  # bytes of the answer that are matched against the prompt
_MOST_MATCHES: Final = 8
_MOST_WORDS: Final = 40
_MOST_OPTIONS: Final = 300
_MOST_ENTRIES: Final = 1 << 13
_RATE: Final = 0.25
_TURN_BREAK: Final = b"\0"
_CLOSERS: Final = (b'",', b'"}', b'"]', b",", b"}", b"]")
_OPENERS: Final = b'" [\0'
_NEXT_WORD: Final = re.compile(rb"\s?[^\s\0]{1,24}|\s+")
_WORD: Final = re.compile(rb"(?<![\w\x80-\xff.'-])[\w\x80-\xff-]+")


class Spot(NamedTuple):
    """Where in an answer a decision falls."""

    tokens: tuple[int, ...]  # the last few
    text: bytes  # the last few bytes
    value: bytes  # written since the last forced run or opening quote
    field: tuple[int, ...]  # that forced run


class Forecast(NamedTuple):
    cues: Cues
    chances: dict[int, float]


class _Word(NamedTuple):
    start: int
    bare: int
    spaced: int
    cues: tuple[Hashable, ...]
    before: bytes


class Experience:
    """What outlasts a request. It is bounded, and never written to disk."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self.weights: dict[Hashable, float] = dict(STARTING_WEIGHTS)
        self.followers: dict[tuple[int, ...], dict[int, int]] = {}
        spelled = ((closer, vocabulary.longest_token(closer)) for closer in _CLOSERS)
        self.closers = {t: text for text, t in spelled if t >= 0 and vocabulary.piece(t) == text}
        self.first_token = functools.lru_cache(4096)(functools.partial(_first_token, vocabulary))
        self.options = functools.lru_cache(256)(functools.partial(_options, vocabulary))

    def trim(self) -> None:
        """Forgets the oldest entries, except for the starting cues."""
        for key in (
            list(self.followers)[: -_MOST_ENTRIES // 2]
            if len(self.followers) > _MOST_ENTRIES
            else ()
        ):
            del self.followers[key]
        if len(self.weights) > _MOST_ENTRIES:
            for cue in list(self.weights)[len(STARTING_WEIGHTS) : -_MOST_ENTRIES // 2]:
                del self.weights[cue]


def _first_token(vocabulary: Vocabulary, word: bytes) -> int:
    return vocabulary.tokenize(word)[0] if vocabulary.longest_token(word) >= 0 else -1


def _options(vocabulary: Vocabulary, allowed: TokenSet) -> list[tuple[int, bytes]]:
    """Of a short set, the tokens that no other extends: models seldom spell in small pieces."""
    pieces = sorted((vocabulary.piece(token), token) for token in allowed)
    longer = [piece for piece, _ in pieces[1:]] + [b"\xff"]
    return [
        (token, piece.strip(b' "_').lower())
        for (piece, token), following in zip(pieces, longer, strict=True)
        if not piece or not following.startswith(piece)
    ]


def _shape(text: bytes) -> str:
    first = text[:1]
    return "9" if first.isdigit() else "A" if first.isupper() else "a" if first.isalpha() else "."


class Guesser:
    """For one request. `focus` is the text that the answer is most likely to copy from."""

    def __init__(self, experience: Experience, focus: str) -> None:
        self._experience, self._vocabulary = experience, experience.vocabulary
        self._focus = b" " + focus[-2000:].encode()
        self._folded = self._focus.lower()
        self._heard: dict[tuple[int, ...], int] = {}
        self._copied_to = 0
        experience.trim()

    def begin(self, tokens: list[int], run: tuple[int, ...]) -> None:
        piece = self._vocabulary.piece
        self._earlier = bytearray(
            b"".join([piece(token) or _TURN_BREAK for token in tokens[-4096:]])
        )
        self._answer_start = len(self._earlier)
        self._earlier += self._vocabulary.spell(run)
        self.spot = Spot((*tokens[-4:], *run)[-4:], bytes(self._earlier[-_TAIL:]), b"", run)

    def moved(self, spot: Spot, token: int, run: tuple[int, ...]) -> Spot:
        chosen, forced = self._vocabulary.piece(token), self._vocabulary.spell(run)
        value = (
            b""
            if len(run) > 1 or chosen[-1:] in b'"[,'
            else (spot.value + chosen + forced)[-_TAIL:]
        )
        text = (spot.text + chosen + forced)[-_TAIL:]
        return Spot(
            (*spot.tokens, token, *run)[-4:], text, value, run if len(run) > 1 else spot.field
        )

    def overhear(self, spot: Spot, token: int) -> None:
        self._heard[spot.field + spot.tokens[-2:]] = token

    def learn(self, forecast: Forecast | None, token: int, run: tuple[int, ...]) -> None:
        """Takes a real decision, and moves on past it."""
        experience, spot = self._experience, self.spot
        for order in _ORDERS:
            counts = experience.followers.setdefault(spot.tokens[-order:], {})
            counts[token] = counts.pop(token, 0) + 1
            if len(counts) > 6:
                del counts[next(iter(counts))]
        weights = experience.weights
        for proposed, chance in forecast.chances.items() if forecast else ():
            step = _RATE * ((proposed == token) - chance)
            if forecast and abs(step) > 0.005:
                for cue in forecast.cues[proposed]:
                    weights[cue] = weights.get(cue, 0.0) + (
                        step / 4 if cue in STARTING_WEIGHTS else step * 2
                    )
        if spot.value and (at := self._focus.find(spot.value.strip())) >= 0:
            self._copied_to = at + len(spot.value.strip())
        self._earlier += self._vocabulary.spell((token, *run))
        self.spot = self.moved(spot, token, run)

    def forecast(self, spot: Spot, allowed: TokenSet) -> Forecast:
        proposals: Cues = defaultdict(list)
        self._propose_followers(spot, proposals)
        self._propose_echoes(spot, proposals)
        following = self._propose_copies(spot, proposals)
        if spot.value:
            self._propose_closers(spot, following, proposals)
        elif spot.text[-1:] in _OPENERS or spot.text[-1:] in b":,":
            self._propose_words(spot, proposals)
        if len(allowed) <= _MOST_OPTIONS:
            options = self._experience.options(allowed)
            size = f"option of {min(len(options), 16).bit_length()}"
            for token, word in options:
                named = len(word) > 2 and word in self._folded
                if named or len(options) < 16 or token in proposals:
                    proposals[token] += (size, "option named") if named else (size,)
        cues = {token: found for token, found in proposals.items() if token in allowed}
        weight = self._experience.weights.get
        kind = "short set" if allowed.is_short else "long set"
        odds = {}
        for token, found in cues.items():
            found.append(kind)
            odds[token] = math.exp(min(30.0, sum([weight(cue, 0.0) for cue in found])))
        total = 1 + sum(odds.values())  # 1 stands for all the tokens that nothing proposed
        return Forecast(cues, {token: value / total for token, value in odds.items()})

    def _propose_followers(self, spot: Spot, proposals: Cues) -> None:
        for order in _ORDERS:
            if counts := self._experience.followers.get(spot.tokens[-order:]):
                total = sum(counts.values()) + 1
                for token, count in counts.items():
                    proposals[token].append(f"followed {order} tokens {int(4 * count / total)}/4")
        if (token := self._heard.get(spot.field + spot.tokens[-2:], -1)) >= 0:
            proposals[token].append("overheard")

    def _matches(self, source: bytes | bytearray, text: bytes, seed: int) -> list[tuple[int, int]]:
        """(length, end) of the latest places where `source` ends as `text` does."""
        needle, stop, found = text[-seed:], len(source) - 1, []
        while len(found) < _MOST_MATCHES and (at := source.rfind(needle, 0, stop)) >= 0:
            end, length = at + len(needle), len(needle)
            for longer in (4, 8, 16, 32):
                if longer > length and longer <= min(end, len(text)):
                    if not source.endswith(text[-longer:], 0, end):
                        break
                    length = longer
            found.append((length, end))
            stop = end - 1
        return found

    def _token_at(self, source: bytes | bytearray, at: int) -> int:
        word = _NEXT_WORD.match(source, at)
        if word:
            return self._experience.first_token(bytes(word[0]))
        return self._vocabulary.end_tokens[0] if self._vocabulary.end_tokens else -1

    def _propose_echoes(self, spot: Spot, proposals: Cues) -> None:
        """What followed the same text in examples, or earlier in this answer."""
        last = len(self._vocabulary.piece(spot.tokens[-1])) or 1
        found = self._matches(self._earlier, spot.text, 16) or self._matches(
            self._earlier, spot.text, 8
        )
        found = found or self._matches(self._earlier, spot.text, last)
        if not found:
            return
        longest = max(found)[0]
        tokens = [self._token_at(self._earlier, end) for length, end in found if length == longest]
        for token in set(tokens):
            share = int(4 * tokens.count(token) / (len(tokens) + 1))
            proposals[token] += (f"echo of {min(longest, 32).bit_length()}", f"echoed {share}/4")

    def _propose_copies(self, spot: Spot, proposals: Cues) -> bytes | None:
        """Goes on copying the value from the focus. Returns what follows it there."""
        value = spot.value.lstrip().lower()
        if not value:
            return None
        whole = self._matches(self._folded + b"\0", value, len(value))
        last = self._vocabulary.piece(spot.tokens[-1]).lower()
        found = whole or (
            self._matches(self._folded + b"\0", value, len(last)) if last.strip() else []
        )
        # A value that begins a word of the focus is likelier a copy of it than of a word's middle.
        found = [
            m for m in found if not whole or not self._focus[m[1] - len(value) - 1 :][:1].isalnum()
        ]
        for _, end in found[:3]:
            ahead = self._focus[end : end + 2]
            step = (
                "in a word"
                if ahead[:1].isalnum()
                else f"from {_shape(value if not whole else spot.value.split()[-1])} to {ahead[:1] == b' ':d}{_shape(ahead[1:])}"
            )
            source = "whole" if whole else "partial"
            if end < len(self._focus):
                proposals[self._token_at(self._focus, end)] += (
                    f"{source} copy of {min(len(found), 2)}",
                    f"copy {step}",
                )
        return self._focus[found[-1][1] :][:16] if found else None

    def _propose_closers(self, spot: Spot, following: bytes | None, proposals: Cues) -> None:
        cues: tuple[Hashable, ...] = ("close uncopied",)
        if following is not None:
            word = following.split()[0] if following.strip() else b""
            place = (
                "end"
                if len(following) < 2
                else "in a word"
                if following[:1].isalnum()
                else f"{following[:1] == b' ':d}{_shape(following[1:])}"
            )
            cues = (f"close at {place}", ("close before", word))
        length = ("close after", spot.field, spot.value.count(b" "))
        for token, text in self._experience.closers.items():
            proposals[token] += (*cues, length, f"close with {text.decode()}")

    @functools.cached_property
    def _words(self) -> list[_Word]:
        first_token, words, previous = self._experience.first_token, [], b""
        for match in list(_WORD.finditer(self._focus))[-_MOST_WORDS:]:
            word = match[0]
            cues = (
                f"word {_shape(word)} after {_shape(previous)}",
                ("word", word.lower()),
                ("word after", previous.lower()),
            )
            start = match.start()
            words.append(
                _Word(
                    start,
                    first_token(word[:24]),
                    first_token(b" " + word[:23]),
                    cues,
                    previous.lower(),
                )
            )
            previous = word
        return words

    def _propose_words(self, spot: Spot, proposals: Cues) -> None:
        """A value may begin at any word of the focus."""
        spaced = spot.text[-1:] in b":,"
        written = bytes(self._earlier[self._answer_start :][-400:]) + spot.text
        rank, seen = 0, set()
        for word in self._words:
            token = word.spaced if spaced else word.bare
            if token in seen or token < 0:
                continue
            seen.add(token)
            proposals[token] += (
                *word.cues,
                ("field after", spot.field, word.before),
                ("field shape", spot.field, word.cues[0]),
            )
            if self._focus[word.start : word.start + 4] in written:
                proposals[token].append("word used")
            elif word.start >= self._copied_to:
                proposals[token].append(f"word {min(rank, 3)} ahead")
                rank += 1

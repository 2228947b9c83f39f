"""Predicts the model's next token from the prompt and from its earlier answers.

Several sources propose tokens, each with named cues. A log-linear model over those cues turns the
proposals into chances, and learns from every real decision, so sources that miss fade out.
"""

from __future__ import annotations

import functools
import math
from collections import defaultdict
from collections.abc import Hashable
from typing import Final, NamedTuple

from tokentrie._mask import TokenSet
from tokentrie._vocabulary import Vocabulary
from tokentrie.decode.drafts.copying import TURN_BREAK, Echoes, Focus, Proposals, Speller, Spot
from tokentrie.decode.drafts.cue_weights import STARTING_WEIGHTS

_ORDERS: Final = (1, 2, 4)
_FOLLOWED: Final = [
    [f"followed {context} {share}/4" for share in range(4)] for context in (*_ORDERS, "field")
]
_TAIL: Final = 32  # bytes of the answer that are matched against earlier text
_MOST_OPTIONS: Final = 300
_FEW_OPTIONS: Final = 16
_MOST_FOLLOWERS: Final = 6
_MOST_ENTRIES: Final = 1 << 13
_PAST_BYTES: Final = 1 << 13
_GENERAL_RATE: Final = 0.05
_SPECIFIC_RATE: Final = 0.4  # for cues that name a word or a field, and so come seldom


class Forecast(NamedTuple):
    cues: Proposals
    chances: dict[int, float]


class Experience:
    """What outlasts a request. It is bounded, and never written to disk."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary, self.speller = vocabulary, Speller(vocabulary)
        self.weights: dict[Hashable, float] = {}
        self.weights.update(STARTING_WEIGHTS)
        self.followers: dict[tuple[int, ...], dict[int, int]] = {}
        self.past = bytearray()
        """The latest answers, end to end."""
        self.options = functools.lru_cache(256)(functools.partial(_options, vocabulary))

    def trim(self) -> None:
        del self.past[:-_PAST_BYTES]
        if len(self.followers) > _MOST_ENTRIES:
            for key in list(self.followers)[: -_MOST_ENTRIES // 2]:
                del self.followers[key]
        if len(self.weights) > _MOST_ENTRIES:
            for cue in list(self.weights)[len(STARTING_WEIGHTS) : -_MOST_ENTRIES // 2]:
                del self.weights[cue]


def _options(vocabulary: Vocabulary, allowed: TokenSet) -> list[tuple[int, bytes]]:
    """Of a short set, the tokens that no other extends: models seldom spell in small pieces."""
    pieces = sorted((vocabulary.piece(token), token) for token in allowed)
    longer = [piece for piece, _ in pieces[1:]] + [b"\xff"]
    return [
        (token, piece.strip(b' "_').lower())
        for (piece, token), following in zip(pieces, longer, strict=True)
        if not piece or not following.startswith(piece)
    ]


class Guesser:
    """For one request. `focus` is the text that the answer is most likely to copy from."""

    def __init__(self, experience: Experience, focus: str) -> None:
        self._experience, self._vocabulary = experience, experience.vocabulary
        self._focus = Focus(focus, experience.speller)
        self._heard: dict[tuple[int, ...], int] = {}

    def begin(self, tokens: list[int], run: tuple[int, ...]) -> None:
        """A passage starts after `tokens`, with this forced run."""
        experience, piece = self._experience, self._vocabulary.piece
        experience.trim()
        prompt = b"".join([piece(token) or TURN_BREAK for token in tokens[-4096:]])
        opening = self._vocabulary.spell(run)
        self._echoes = Echoes(experience.past + TURN_BREAK + prompt + opening, experience.speller)
        experience.past += TURN_BREAK + prompt[-8:] + opening
        self.spot = Spot((*tokens[-4:], *run)[-4:], (prompt[-_TAIL:] + opening)[-_TAIL:], run)

    def moved(self, spot: Spot, token: int, run: tuple[int, ...]) -> Spot:
        chosen = self._vocabulary.piece(token)
        added = chosen + self._vocabulary.spell(run) if run else chosen
        tokens, text = (*spot.tokens, token, *run)[-4:], (spot.text + added)[-_TAIL:]
        value = (spot.value + added)[-_TAIL:]
        if not (b'"' in added or chosen.strip() in (b"[", b",") or not value.strip()):
            return Spot(tokens, text, spot.field, value, spot.values, spot.copied_to)
        done = value.partition(b'"')[0].strip(b" ,[")
        values = (*spot.values[-5:], done) if done else spot.values
        field = run if b":" in added else spot.field
        return Spot(tokens, text, field, b"", values, self._focus.end_of(done) or spot.copied_to)

    def overhear(self, spot: Spot, token: int) -> None:
        self._heard[spot.field + spot.tokens[-2:]] = token

    def learn(self, forecast: Forecast | None, token: int, run: tuple[int, ...]) -> None:
        """Takes a real decision, and moves on past it."""
        experience, spot = self._experience, self.spot
        for key in self._contexts(spot):
            counts = experience.followers.setdefault(key, {})
            counts[token] = counts.pop(token, 0) + 1
            if len(counts) > _MOST_FOLLOWERS:
                del counts[next(iter(counts))]
        if forecast:
            self._correct(forecast, token)
        written = self._vocabulary.spell((token, *run))
        self._echoes.source += written
        experience.past += written
        self.spot = self.moved(spot, token, run)

    def _correct(self, forecast: Forecast, token: int) -> None:
        weights = self._experience.weights
        for proposed, chance in forecast.chances.items():
            if abs(error := (proposed == token) - chance) > 0.02:
                for cue in forecast.cues[proposed]:
                    rate = _GENERAL_RATE if type(cue) is str else _SPECIFIC_RATE
                    weights[cue] = weights.get(cue, 0.0) + rate * error

    @staticmethod
    def _contexts(spot: Spot) -> list[tuple[int, ...]]:
        return [*(spot.tokens[-order:] for order in _ORDERS), spot.field + spot.tokens[-2:]]

    def forecast(self, spot: Spot, allowed: TokenSet) -> Forecast:
        proposals: Proposals = defaultdict(list)
        for kind, key in enumerate(self._contexts(spot)):
            if counts := self._experience.followers.get(key):
                scale = 4 / (sum(counts.values()) + 1)
                for token, count in counts.items():
                    proposals[token].append(_FOLLOWED[kind][int(count * scale)])
        if (token := self._heard.get(spot.field + spot.tokens[-2:], -1)) >= 0:
            proposals[token].append("overheard")
        self._echoes.propose(spot, proposals)
        self._focus.propose(spot, allowed, proposals)
        if len(allowed) <= _MOST_OPTIONS:
            self._propose_options(allowed, proposals)
        weight, kind_of_set = self._experience.weights.get, "short" if allowed.is_short else "long"
        odds = {}
        for token, cues in proposals.items():
            if token in allowed:
                cues.append(kind_of_set)
                score = 0.0
                for cue in cues:
                    score += weight(cue, 0.0)
                odds[token] = math.exp(min(30.0, score))
        total = 1 + sum(odds.values())  # 1 stands for all the tokens that nothing proposed
        return Forecast(proposals, {token: value / total for token, value in odds.items()})

    def _propose_options(self, allowed: TokenSet, proposals: Proposals) -> None:
        options = self._experience.options(allowed)
        few = len(options) < _FEW_OPTIONS
        size = f"option of {1 << min(len(options), _FEW_OPTIONS).bit_length() - 1}"
        for token, word in options:
            named = len(word) > 2 and self._focus.mentions(word)
            if named or few or token in proposals:
                cues = proposals[token]
                cues += (size, "option named") if named else (size,)
                if word.isalpha():
                    cues += [(token, keyword) for keyword in self._focus.keywords]

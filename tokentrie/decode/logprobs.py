"""The log-probabilities of the tokens of an answer, for a request that asks for them."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable

import numpy as np

from tokentrie._mask import TokenSet
from tokentrie._vocabulary import Vocabulary
from tokentrie.events import Logprob


class TokenLog:
    """Tokens wait here until their text is passed on. That of a stop string or a call never is."""

    def __init__(self, vocabulary: Vocabulary, alternatives: int) -> None:
        self.released: list[Logprob] = []
        self._vocabulary, self._alternatives = vocabulary, alternatives
        self._waiting = deque[tuple[int, Logprob]]()  # with their starts in `_written`
        self._written, self._passed = bytearray(), 0

    def begin_passage(self) -> None:
        self._waiting.clear()
        self._passed = len(self._written)

    def add(self, entry: Logprob) -> None:
        if entry.data:
            self._waiting.append((len(self._written), entry))
            self._written += entry.data

    def forced(self, tokens: Iterable[int], hidden: int) -> None:
        """The first `hidden` bytes only spell the prompt again."""
        for token in tokens:
            self.add(entry := self._entry(token, 0.0, hidden))
            hidden -= len(self._vocabulary.piece(token)) - len(entry.data)

    def chosen(self, token: int, allowed: TokenSet, logits: memoryview, hidden: int) -> None:
        total = allowed.log_total(logits)
        top = tuple(
            self._entry(rival, logits[rival] - total, hidden)
            for rival in _likeliest(allowed, logits, self._alternatives)
        )
        self.add(self._entry(token, logits[token] - total, hidden)._replace(top=top))

    def release(self, text: str) -> tuple[Logprob, ...]:
        """The tokens that begin in the next piece of text. A prefill has none."""
        data, entries = text.encode(), []
        if (at := self._written.find(data, self._passed)) >= 0:
            self._passed = at + len(data)
        while self._waiting and self._waiting[0][0] < self._passed:
            start, entry = self._waiting.popleft()
            if start + len(entry.data) > at:
                entries.append(entry)
        self.released += entries
        return tuple(entries)

    def _entry(self, token: int, logprob: float, hidden: int) -> Logprob:
        return Logprob(self._vocabulary.piece(token)[hidden:], min(0.0, logprob))


def _likeliest(allowed: TokenSet, logits: memoryview, count: int) -> list[int]:
    if not count:
        return []
    mask = np.unpackbits(np.frombuffer(allowed.bitmask(), np.uint8), bitorder="little")
    tokens, row = np.flatnonzero(mask.view(bool)), np.frombuffer(logits, np.float32)
    if len(tokens) > count:
        tokens = tokens[np.argpartition(row[tokens], -count)[-count:]]
    return sorted(tokens.tolist(), key=lambda token: (-logits[token], token))

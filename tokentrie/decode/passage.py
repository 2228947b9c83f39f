"""One stretch of output (reasoning, prose or the answer) as it turns from tokens into text."""

from __future__ import annotations

import codecs
from collections.abc import Callable, Sequence
from typing import NamedTuple

from tokentrie._vocabulary import Vocabulary
from tokentrie.decode.probability import Odds


class Choice(NamedTuple):
    """A decision, by the characters that its token covers."""

    start: int
    stop: int
    log_chance: float | None
    """Among the legal tokens; None in free text."""


class Passage:
    """Passes on whole characters, and nothing that may still turn out to begin a stop string."""

    def __init__(
        self,
        budget: int,
        stops: Sequence[str] = (),
        on_text: Callable[[str], None] | None = None,
    ) -> None:
        self.budget = budget
        """Tokens left."""
        self.hidden = 0
        """Bytes to come that only spell again what healed tokens held."""
        self.stopped = False
        self.overrun = 0
        """Bytes written from the start of the stop string on."""
        self.choices: list[Choice] = []
        self.odds: Odds | None = None
        """Set it to learn how likely the passage is."""
        self.length = 0
        self.exits: Sequence[list[int]] = ()
        """Delimiters that an `Ending` may need."""
        self.stops, self.on_text = stops, on_text
        self._stops = [stop.encode() for stop in stops]
        self._held = b""
        self._decoder = codecs.getincrementaldecoder("utf-8")()
        self._parts: list[str] = []

    @property
    def text(self) -> str:
        return "".join(self._parts)

    def begin(self, opening: str) -> None:
        self._release(opening.encode())

    def add_tokens(self, tokens: Sequence[int], vocabulary: Vocabulary) -> None:
        self.add(vocabulary.spell(tokens))

    def add(self, data: bytes) -> None:
        data, self.hidden = data[self.hidden :], max(0, self.hidden - len(data))
        if self._stops:
            data = self._before_stops(self._held + data)
        self._release(data)

    def flush(self) -> None:
        held, self._held = self._held, b""
        self._release(held)

    def _before_stops(self, data: bytes) -> bytes:
        if found := [at for stop in self._stops if (at := data.find(stop)) >= 0]:
            self.stopped, self.overrun, self._held = True, len(data) - min(found), b""
            return data[: min(found)]
        earliest = max(0, len(data) - max(map(len, self._stops)))
        for safe in range(earliest, len(data) + 1):
            if any(stop.startswith(data[safe:]) for stop in self._stops):
                break
        self._held = data[safe:]
        return data[:safe]

    def _release(self, data: bytes) -> None:
        if text := self._decoder.decode(data):
            self._parts.append(text)
            self.length += len(text)
            if self.on_text:
                self.on_text(text)

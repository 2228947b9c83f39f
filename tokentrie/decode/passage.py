"""One stretch of output (reasoning, prose or the answer) as it turns from tokens into text."""

from __future__ import annotations

import codecs
from collections.abc import Callable, Sequence
from typing import NamedTuple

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
        call_mark: bytes = b"",
    ) -> None:
        self.is_call = False
        """It began with `call_mark`, so it is not passed on and stop strings do not apply."""
        self._call_mark, self._start = call_mark, b""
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
        self._stops = [stop.encode() for stop in stops]
        self._on_text = on_text
        self._held = b""
        self._decoder = codecs.getincrementaldecoder("utf-8")()
        self._parts: list[str] = []

    @property
    def text(self) -> str:
        return "".join(self._parts)

    def begin(self, opening: str) -> None:
        self._release(self._past_mark(opening.encode()))

    def add(self, data: bytes) -> None:
        data, self.hidden = data[self.hidden :], max(0, self.hidden - len(data))
        data = self._past_mark(data)
        if self._stops:
            data = self._before_stops(self._held + data)
        self._release(data)

    def drop_unfinished_mark(self) -> bool:
        """Whether all that was written is a start of `call_mark`: a call that had no room."""
        if self._start:
            self.is_call, self._on_text = True, None
        return bool(self._start)

    def flush(self) -> None:
        held, self._held, self._start = self._start + self._held, b"", b""
        self._release(held)

    def _past_mark(self, data: bytes) -> bytes:
        """Holds the start back until it shows whether this is a tool call."""
        if not self._call_mark:
            return data
        data, self._start = self._start + data, b""
        if data.startswith(self._call_mark):
            self.is_call, self._stops, self._on_text = True, [], None
        elif self._call_mark.startswith(data):
            self._start = data
            return b""
        self._call_mark = b""
        return data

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
            if self._on_text:
                self._on_text(text)

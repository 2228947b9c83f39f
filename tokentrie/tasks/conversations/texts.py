"""A conversation as text: its last message, or the user's turns since the last call together."""

from __future__ import annotations

import bisect
import itertools
from collections.abc import Sequence
from datetime import datetime
from typing import Final

from tokentrie import values
from tokentrie.messages import Turn, turns
from tokentrie.result import Source
from tokentrie.tasks.encoder.utterance import Utterance

MOST_TURNS: Final = 12
"""The earlier turns that are read, so that a turn's cost does not grow with the conversation."""
LONGEST_TURN: Final = 2000
"""In characters. A longer earlier turn is not read again."""


def recent_turns(prompt: object) -> list[Turn]:
    """The last turn, and those before it back to one that led to a call. The latest come first."""
    found: list[Turn] = []
    for turn in itertools.islice(turns(prompt), MOST_TURNS + 1):
        found.append(turn)
        if turn.calls and len(found) > 1:
            break
    return found


class Latest(Utterance):
    """The last message, which also knows the turns before it."""

    def __init__(
        self, recent: Sequence[Turn], language: values.Language, now: datetime | None
    ) -> None:
        super().__init__(recent[0].said, language, now)
        self.recent, self.earlier = recent, recent[1:]

    @property
    def is_alone(self) -> bool:
        return not (self.earlier or self.recent[0].calls)

    def exchange(self, most: int = MOST_TURNS) -> Exchange | None:
        """It and up to `most` earlier turns that led to no call. None if there is no such turn."""
        is_open = (
            not turn.calls and len(turn.said) <= LONGEST_TURN for turn in self.earlier[:most]
        )
        count = sum(itertools.takewhile(bool, is_open))
        return Exchange(self.recent[count::-1], self.language, self.now) if count else None


class Exchange(Utterance):
    """Turns that lead to one answer, a line each."""

    def __init__(
        self, own: Sequence[Turn], language: values.Language, now: datetime | None
    ) -> None:
        super().__init__("\n".join(turn.said for turn in own), language, now)
        self._messages = [turn.message for turn in own]
        self._starts = [0, *itertools.accumulate(len(turn.said) + 1 for turn in own)]
        firsts = (bisect.bisect_left(self.places, (start, 0)) for start in self._starts)
        self.turns = [*itertools.pairwise(firsts)]

    def source(self, source: Source) -> Source:
        """Turns a span of the joined text into a span of the message that it came from."""
        turn = bisect.bisect_right(self._starts, source[0]) - 1
        start, stop = (at - self._starts[turn] for at in source[:2])
        is_last = turn == len(self._messages) - 1
        return (start, stop) if is_last else (start, stop, self._messages[turn])

"""The passage of a request with tools: a reply or prose as text, and calls as JSON."""

from __future__ import annotations

import codecs
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from tokentrie._vocabulary import Vocabulary
from tokentrie.constraints.tools.calls import CallMatcher
from tokentrie.constraints.tools.definitions import Toolset
from tokentrie.constraints.tools.transducer import CALL_END, NAME_END
from tokentrie.decode.passage import Passage
from tokentrie.result import new_call_id


@dataclass(slots=True)
class WrittenCall:
    name: str
    arguments: str = ""
    is_whole: bool = False
    decisions: list[tuple[int, int, int]] = field(default_factory=list)
    """The start and stop in `arguments` of what each wrote, and its position among the tokens."""
    id: str = field(default_factory=new_call_id)


class ToolPassage(Passage):
    """Like `plain`, but holds tokens back for as long as they may begin a call."""

    def __init__(self, plain: Passage, toolset: Toolset, on_calls: Callable[[], None]) -> None:
        super().__init__(plain.budget, plain.stops, plain.on_text)
        self.calls: list[WrittenCall] = []
        self.on_calls: Callable[[], None] | None = on_calls
        """Told when `calls` may have grown."""
        self.prose_end = 0
        """The position of the decision to call, if prose came before it."""
        spelling = toolset.calls.spelling
        self.exits = spelling.exits
        self._start, self._after_prose = toolset.calls.start(), toolset.after_prose
        self._position: CallMatcher | None = self._start
        self._opening = spelling.vocabulary.spell(spelling.reply_opening)
        self._undecided, self._name, self._noted = b"", "", -1
        self._json = codecs.getincrementaldecoder("utf-8")()

    @property
    def is_call(self) -> bool:
        """Whether it holds a call, or a start of one."""
        return self._position not in (None, self._start)

    @property
    def is_whole(self) -> bool:
        return bool(self._position and self._position.may_end)

    @property
    def call_text(self) -> str:
        """For the error of an answer that was cut."""
        calls = (f"{call.name}({call.arguments}{')' * call.is_whole}" for call in self.calls)
        return "\n".join(calls) or self._undecided.decode(errors="replace")

    def begin(self, opening: str) -> None:
        if data := opening.encode():
            self._opening = b""
            if not self._follow(data, self._start.after_bytes(data), None):
                super().begin(opening)

    def add_tokens(self, tokens: Sequence[int], vocabulary: Vocabulary) -> None:
        latest = next(reversed(self.odds.outlooks), -1) if self.odds else -1
        decision, self._noted = latest if latest > self._noted else None, latest
        for token in tokens:
            data, position = vocabulary.piece(token), self._position
            if self.hidden:
                data, self.hidden = data[self.hidden :], max(0, self.hidden - len(data))
                if not data:
                    continue
                position = position and position.after_bytes(data)
            else:
                position = position and position.after(token)
            if not self._follow(data, position, decision):
                self._let_through(data)

    def flush(self) -> None:
        if not self.calls:
            self._opening = b""
            self._let_through(b"")
        super().flush()

    def _follow(self, data: bytes, position: CallMatcher | None, decision: int | None) -> bool:
        """Whether `data` belongs to a call, or still may."""
        if not position:
            self._position = self._start if self._after_prose else None
            return False
        if not self.is_call:
            super().flush()
            self.prose_end = decision if self.length and decision else 0
        self._position = position
        if not self.calls:
            self._undecided += data
        self._read(self._json.decode(position.written), decision)
        if self.calls and self.on_calls:
            self.on_calls()
        return True

    def _let_through(self, data: bytes) -> None:
        self._undecided += data
        if len(self._undecided) >= len(self._opening):
            data = self._undecided.removeprefix(self._opening)
            self._undecided = self._opening = b""
            self.add(data)

    def _read(self, text: str, decision: int | None) -> None:
        """`text` is the transducer's output."""
        while True:
            call = self.calls[-1] if self.calls and not self.calls[-1].is_whole else None
            part, end, text = text.partition((CALL_END if call else NAME_END).decode())
            if call:
                start, call.arguments = len(call.arguments), call.arguments + part
                call.is_whole = bool(end)
                if decision is not None:
                    call.decisions.append((start, len(call.arguments), decision))
            elif end:
                self.calls.append(WrittenCall(json.loads(self._name + part)))
                self._name = ""
            else:
                self._name += part
            if not text:
                return

"""Field events for a JSON answer that arrives in pieces."""

import json
from collections.abc import Iterator
from functools import partial
from typing import Any

from tokentrie.events import (
    CallDone,
    CallEvent,
    CallStart,
    CallText,
    FieldDone,
    FieldEvent,
    FieldStart,
    FieldText,
    Partial,
    Reasoning,
    Text,
    field_name,
)
from tokentrie.json_data import as_text
from tokentrie.json_scanner import JsonScanner, Mark, Node, skip_space
from tokentrie.result import Event, Result


class FieldTracker:
    """Reports every nested field and array item, and ends each push that adds to the value with a
    `Partial`. The document itself is not a field. Events stop where the text stops being JSON.
    """

    def __init__(self) -> None:
        self._scanner = JsonScanner()
        self._only_json, self._has_calls = True, False

    def follow(self, event: Text | Reasoning | CallEvent, has_fields: bool) -> list[Event]:
        self._has_calls |= isinstance(event, CallStart)
        return [event, *(self.push(event.text) if has_fields and isinstance(event, Text) else ())]

    def ending(self, result: Result) -> list[Event]:
        """The last events of a stream. A task's calls are not known before its result."""
        return [*self.finish(), *(() if self._has_calls else call_events(result)), result]

    def push(self, text: str) -> list[FieldEvent]:
        after = text if self._scanner.done else None
        events = self._events(self._scanner.feed(text))
        if self._scanner.done:
            after = self._scanner.unread if after is None else after
            self._only_json &= skip_space(after, 0) == len(after)
        return events

    def finish(self) -> list[FieldEvent]:
        """End the text, and with it a trailing number. Values that are cut off stay undone."""
        events = self._events(self._scanner.feed("", final=True))
        root = self._scanner.root
        # Prose can open with "3" or "true", so only the end shows that one was the document.
        if root and root.kind == "atom" and self._scanner.done and self._only_json:
            events.append(Partial(root.value))
        return events

    def _events(self, marks: list[Mark]) -> list[FieldEvent]:
        events: list[FieldEvent] = []
        grew = False
        for step, node, text in marks:
            grew = grew or step != "start" or node.kind != "atom"
            if not node.path:
                continue
            if step == "start":
                events.append(FieldStart(node.path))
            elif step == "text":
                events.append(FieldText(node.path, text))
            else:
                events.append(FieldDone(node.path, node.value))
        innermost = self._scanner.current or self._scanner.root
        if innermost and innermost.kind == "atom":
            innermost = innermost.parent
        if grew and innermost:
            events.append(Partial.deferred(partial(_document, innermost, len(innermost.parts))))
        return events


def call_events(result: Result) -> Iterator[CallEvent]:
    """Those that would have streamed its calls."""
    for index, call in enumerate(result.tool_calls):
        arguments = as_text(call.arguments, "the arguments")
        yield CallStart(index, call.id, call.name)
        yield CallText(index, arguments)
        yield CallDone(index, call.id, call.name, json.loads(arguments))


def _document(node: Node, count: int) -> Any:
    """The document as it stood when `node` was the innermost open value and had `count` parts."""
    value = node.assemble(node.parts[:count])
    while node.parent:
        value = node.parent.assemble([*node.parent.parts[: node.index], value])
        node = node.parent
    return value


def scalar_fields(text: str) -> list[tuple[str, Any, int, int]]:
    """Name, value, start and end of each string, number, boolean and null inside a document.

    `text[start:end]` is the value as written, quotes included.
    """
    return [
        (field_name(node.path), node.value, node.start, node.end)
        for step, node, _ in JsonScanner().feed(text, final=True)
        if step == "end" and node.path and node.end and node.kind in ("string", "atom")
    ]

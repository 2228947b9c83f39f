"""elizaOS's stream extractor: callbacks for the top-level fields of a JSON envelope."""

import dataclasses
import io
import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Final, Literal, Protocol, runtime_checkable

from tokentrie.constraints.payload import Record, expect, items
from tokentrie.constraints.skeleton.spans import Skeleton
from tokentrie.errors import InputError
from tokentrie.json_scanner import JsonScanner, Node

StreamEventType = Literal["chunk", "field_validated", "retry_start", "error", "complete"]

_BRACKET_OR_RUN: Final = re.compile(r"[{\[]|[^{\[]+")


def _milliseconds() -> int:
    return time.time_ns() // 1_000_000


@dataclass(frozen=True, slots=True)
class StreamEvent(Record):
    """What a `ResponseSkeletonStreamExtractor` passes to `on_event`.

    Attributes:
        event_type: "chunk", "retry_start", "error" or "complete".
        field, chunk: For "chunk", the field (None for prose) and its next piece of text.
        retry_count: For "retry_start", the number that `signal_retry` was given.
        error: For "error", the message.
        timestamp: Milliseconds since the epoch.
    """

    event_type: StreamEventType
    field: str | None = None
    chunk: str | None = None
    retry_count: int | None = None
    error: str | None = None
    timestamp: int = dataclasses.field(default_factory=_milliseconds, kw_only=True)


@runtime_checkable
class AbortSignal(Protocol):
    """A `threading.Event`, an `asyncio.Event` or the like."""

    def is_set(self) -> bool: ...


class _ThinkFilter:
    """Drops `<think>...</think>` from text whose tags may be split across chunks."""

    def __init__(self) -> None:
        self._thinking = False
        self._held = ""

    def push(self, chunk: str) -> str:
        text, position, visible = self._held + chunk, 0, []
        while True:
            tag = "</think>" if self._thinking else "<think>"
            end = text.find(tag, position)
            if end < 0:
                break
            if not self._thinking:
                visible.append(text[position:end])
            position, self._thinking = end + len(tag), not self._thinking
        end = text.rfind("<", position)
        if end < 0 or not tag.startswith(text[end:]):
            end = len(text)
        self._held = text[end:]
        return "".join(visible) + ("" if self._thinking else text[position:end])

    def flush(self) -> str:
        held, self._held = self._held, ""
        return "" if self._thinking else held


class ResponseSkeletonStreamExtractor:
    """Reads a streamed JSON object, and calls back as its top-level fields are written.

    Args:
        skeleton: Its spans' keys give the order of the fields.
        stream_fields: The names of the string fields whose text goes to `on_chunk`.
        on_chunk: Called with (delta, field, accumulated). Output that is prose has no field.
        on_field_start: Called with each field's name.
        on_field_done: Called with a field's name and its string, or else its JSON text.
        on_event: Called with each `StreamEvent`.
        abort_signal: A `threading.Event` that ends the stream with an error event.
        unordered: True accepts fields in any order. Otherwise a field is ignored if it comes after
            one that the skeleton puts later.

    >>> extractor = ResponseSkeletonStreamExtractor([Span.json()], ["reply"], print)
    >>> extractor.push('{"reply": "Hel')
    Hel reply Hel
    >>> extractor.push('lo"}')
    lo reply Hello
    """

    def __init__(
        self,
        skeleton: object,
        stream_fields: Sequence[str],
        on_chunk: Callable[[str, str | None, str], object] | None = None,
        *,
        on_field_start: Callable[[str], object] | None = None,
        on_field_done: Callable[[str, str], object] | None = None,
        on_event: Callable[[StreamEvent], object] | None = None,
        abort_signal: AbortSignal | None = None,
        unordered: bool = False,
    ) -> None:
        for callback in (on_chunk, on_field_start, on_field_done, on_event):
            if callback is not None and not callable(callback):
                raise InputError(f"a callback must be callable, not {type(callback).__name__}")
        if abort_signal is not None and not isinstance(abort_signal, AbortSignal):
            raise InputError("abort_signal must have an is_set method, as threading.Event has")
        spans = Skeleton.load(skeleton).spans
        self._ranks = {} if unordered else {span.key: rank for rank, span in enumerate(spans)}
        names = items(stream_fields, "streamFields")
        self._stream_fields = {expect(name, str, "a stream field") for name in names}
        self._on_chunk = on_chunk or _ignore
        self._on_field_start = on_field_start or _ignore
        self._on_field_done = on_field_done or _ignore
        self._on_event = on_event or _ignore
        self._abort_signal = abort_signal
        self.reset()

    def reset(self) -> None:
        """Forget the output so far."""
        self.done = False
        self._layout: Literal["unknown", "markup", "prose", "json"] = "unknown"
        self._leading_space: list[str] = []
        self._scanner = JsonScanner()
        self._document = io.StringIO(newline="")
        self._filter = _ThinkFilter()
        self._accumulated = ""
        self._field: str | None = None
        self._seen: set[str] = set()
        self._rank = -1

    def push(self, chunk: str) -> None:
        """Read the next `chunk` of output."""
        expect(chunk, str, "a chunk")
        if self._stopped():
            return
        if self._layout in ("unknown", "markup"):
            chunk = self._read_opening(chunk)
        if self._layout == "prose":
            self._send(self._filter.push(chunk))
        elif self._layout == "json":
            self._read_json(chunk)

    def flush(self) -> None:
        """End the output and send `complete`. A field that is cut off is never done."""
        if self._stopped():
            return
        if self._layout == "json":
            self._read_json("", final=True)
        if self._layout in ("prose", "json"):
            self._send(self._filter.flush())
        self._end(StreamEvent("complete"))

    def signal_retry(self, retry_count: int) -> None:
        """Send `retry_start` with this `retry_count`, and expect a new document."""
        if not self._aborted():
            self.reset()
            self._on_event(StreamEvent("retry_start", retry_count=retry_count))

    def signal_error(self, message: str) -> None:
        """Send `error` with this `message`, and ignore further output."""
        self._end(StreamEvent("error", error=message))

    def _end(self, event: StreamEvent) -> None:
        if not self.done:
            self.done = True
            self._on_event(event)

    def _aborted(self) -> bool:
        aborted = self._abort_signal is not None and self._abort_signal.is_set()
        if aborted:
            self.signal_error("Cancelled by user")
        return aborted

    def _stopped(self) -> bool:
        return self._aborted() or self.done

    def _read_opening(self, chunk: str) -> str:
        """Settle the layout on the first visible character; return the rest of the chunk."""
        for piece in _BRACKET_OR_RUN.finditer(chunk):
            visible = self._filter.push(piece[0])
            if visible.endswith(("{", "[")):
                self._layout = "json"
                return chunk[piece.start() :]
            if self._layout == "markup" or visible.lstrip().startswith("<"):
                self._layout = "markup"
            elif visible.strip():
                self._layout = "prose"
                self._send("".join(self._leading_space) + visible)
                return chunk[piece.end() :]
            else:
                self._leading_space.append(visible)
        return ""

    def _read_json(self, chunk: str, *, final: bool = False) -> None:
        self._document.seek(0, io.SEEK_END)
        self._document.write(chunk)
        for step, node, text in self._scanner.feed(chunk, final=final):
            if not node.path or len(node.path) > 1 or not isinstance(node.path[0], str):
                continue
            if self._stopped():
                return
            if step == "start":
                self._start_field(node.path[0])
            elif step == "text" and self._field in self._stream_fields:
                self._send(self._filter.push(text))
            elif step == "end" and self._field is not None:
                self._finish_field(self._field, node)

    def _start_field(self, name: str) -> None:
        rank = self._ranks.get(name, self._rank)
        if name in self._seen or rank < self._rank:
            return
        self._seen.add(name)
        self._field, self._rank = name, rank
        self._filter, self._accumulated = _ThinkFilter(), ""
        self._on_field_start(name)

    def _finish_field(self, name: str, node: Node) -> None:
        self._send(self._filter.flush())
        self._field = None
        if node.kind == "string":
            value = self._accumulated if name in self._stream_fields else node.value
        else:
            assert node.end
            self._document.seek(node.start)
            value = self._document.read(node.end - node.start)
        if not self._stopped():
            self._on_field_done(name, value)

    def _send(self, delta: str) -> None:
        if not delta or self._stopped():
            return
        # CPython grows a string in place, without a copy, only through its sole reference.
        accumulated, self._accumulated = self._accumulated, ""
        accumulated += delta
        self._accumulated = accumulated
        self._on_chunk(delta, self._field, accumulated)
        self._on_event(StreamEvent("chunk", self._field, delta))


def _ignore(*_: object) -> None:
    pass

"""`/v1/responses`, without stored state."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Final

from tokentrie.events import CallStart, CallText, Reasoning, Text
from tokentrie.options import Settings
from tokentrie.result import Result
from tokentrie.server import questions, replies
from tokentrie.server.fields import Fields
from tokentrie.server.replies import Delta, Json, new_id, server_event
from tokentrie.server.response_input import read_input

_DEFAULTS: Final = Settings()
_ECHOED: Final[Json] = {  # with their values where the request has none
    "instructions": None,
    "max_output_tokens": None,
    "metadata": {},
    "parallel_tool_calls": True,
    "reasoning": None,
    "temperature": _DEFAULTS.temperature,
    "text": {"format": {"type": "text"}},
    "tool_choice": "auto",
    "tools": [],
    "top_p": _DEFAULTS.top_p,
}
_KINDS: Final[dict[type, tuple[str, str]]] = {  # the start of an item's id, and its events' name
    Text: ("msg_", "output_text"),
    Reasoning: ("rs_", "reasoning_text"),
    CallStart: ("fc_", "function_call_arguments"),
}


@dataclass(slots=True)
class _Item:
    """An item of `output`, as far as it has been written."""

    first: Text | Reasoning | CallStart
    id: str
    status: str = "in_progress"
    text: str = ""
    logprobs: list[Json] = field(default_factory=list)

    def part(self) -> Json:
        if isinstance(self.first, Reasoning):
            return {"type": "reasoning_text", "text": self.text}
        part = {"type": "output_text", "text": self.text, "annotations": []}
        return {**part, "logprobs": self.logprobs}

    def to_json(self) -> Json:
        item, content = {"id": self.id, "status": self.status}, [self.part()]
        if self.status == "in_progress":  # its part has an event of its own
            content = []
        match self.first:
            case CallStart(_, call_id, name):
                call = {"call_id": call_id, "name": name, "arguments": self.text}
                return {**item, "type": "function_call", **call}
            case Reasoning():
                return {**item, "type": "reasoning", "summary": [], "content": content}
        return {**item, "type": "message", "role": "assistant", "content": content}


class Responses:
    def __init__(self, fields: Fields, model: str) -> None:
        self._head = {
            "id": new_id("resp_"),
            "object": "response",
            "created_at": int(time.time()),
            "model": model,
            "store": False,
            **{name: fields.left.get(name, default) for name, default in _ECHOED.items()},
        }
        self._items: list[_Item] = []
        self._sent = 0
        text, effort = fields.inside("text"), fields.inside("reasoning").take("effort", str)
        text.left["describe"] = fields.pop("describe")
        answer_format = questions.read_format(text, "format")
        text.refuse_the_rest()
        fields.inside("stream_options")  # it only tells whether to pad events
        wanted = "message.output_text.logprobs" in (fields.take("include", list) or ())
        self.question = questions.read_question(
            fields,
            [read_input(fields)],
            **answer_format,
            **questions.read_tools(fields),
            **questions.read_thinking(fields, effort),
            logprobs=questions.read_logprobs(fields, wanted=wanted),
            prefill="",
        )

    def whole(self, results: Sequence[Result]) -> Json:
        (result,) = results
        for event in replies.replayed(result):
            self.piece(0, event)
        self._close_last(result)
        return self._finished(result)

    def opening(self) -> bytes:
        response = self._snapshot("in_progress")
        return b"".join(self._event(name, response=response) for name in ("created", "in_progress"))

    def piece(self, index: int, event: Delta) -> bytes:
        if isinstance(event, CallStart):
            return self._open(event)
        goes_on = self._items and isinstance(self._items[-1].first, type(event))
        events = b"" if isinstance(event, CallText) or goes_on else self._open(event)
        item, more = self._items[-1], {}
        item.text += event.text
        if isinstance(event, Text):
            more["logprobs"] = [*map(replies.token_logprob, event.logprobs)]
            item.logprobs += more["logprobs"]
        return events + self._about_text("delta", delta=event.text, **more)

    def ending(self, results: Sequence[Result]) -> bytes:
        (result,) = results
        events, response = self._close_last(result), self._finished(result)
        return events + self._event(response["status"], response=response)

    def failure(self, body: Json) -> bytes:
        """The `openai` client raises only for an event that holds `error`."""
        error = {**body["error"], **body, "type": "error", "sequence_number": self._number()}
        cause = {"code": "server_error", "message": body["error"]["message"]}
        response = self._snapshot("failed") | {"error": cause}
        return server_event(error, "error") + self._event("failed", response=response)

    def _open(self, first: Text | Reasoning | CallStart) -> bytes:
        events = self._close("completed") if self._items else b""
        self._items.append(item := _Item(first, new_id(_KINDS[type(first)][0])))
        events += self._about_item("output_item.added", item=item.to_json())
        if not isinstance(first, CallStart):
            events += self._about_part("content_part.added", part=item.part())
        return events

    def _close(self, status: str) -> bytes:
        item = self._items[-1]
        item.status = status
        if isinstance(item.first, CallStart):
            events = self._about_text("done", name=item.first.name, arguments=item.text)
        else:
            more = {"logprobs": item.logprobs} if isinstance(item.first, Text) else {}
            events = self._about_text("done", text=item.text, **more)
            events += self._about_part("content_part.done", part=item.part())
        return events + self._about_item("output_item.done", item=item.to_json())

    def _close_last(self, result: Result) -> bytes:
        """An empty answer still has its message."""
        is_empty = all(isinstance(item.first, Reasoning) for item in self._items)
        return (self._open(Text("")) if is_empty else b"") + self._close(_status(result))

    def _finished(self, result: Result) -> Json:
        read, written = result.stats.prompt_tokens, replies.written_tokens(result)
        cached = replies.cached_tokens(result)
        response = self._snapshot(_status(result)) | replies.findings(result)
        if result.finish_reason == "length":
            response["incomplete_details"] = {"reason": "max_output_tokens"}
        response["usage"] = {
            "input_tokens": read,
            "input_tokens_details": {"cached_tokens": cached, "cache_write_tokens": 0},
            "output_tokens": written,
            "output_tokens_details": {"reasoning_tokens": result.stats.reasoning_tokens},
            "total_tokens": read + written,
        }
        return response

    def _snapshot(self, status: str) -> Json:
        output = [item.to_json() for item in self._items if item.status != "in_progress"]
        unknown = dict.fromkeys(("error", "incomplete_details", "usage"))
        return {**self._head, "status": status, "output": output, **unknown}

    def _about_text(self, step: str, **content: object) -> bytes:
        return self._about_part(f"{_KINDS[type(self._items[-1].first)][1]}.{step}", **content)

    def _about_part(self, kind: str, /, **content: object) -> bytes:
        item = self._items[-1]
        place = {} if isinstance(item.first, CallStart) else {"content_index": 0}
        return self._about_item(kind, item_id=item.id, **place, **content)

    def _about_item(self, kind: str, /, **content: object) -> bytes:
        return self._event(kind, output_index=len(self._items) - 1, **content)

    def _event(self, kind: str, /, **content: object) -> bytes:
        kind = f"response.{kind}"
        return server_event({"type": kind, "sequence_number": self._number(), **content}, kind)

    def _number(self) -> int:
        self._sent += 1
        return self._sent - 1


def _status(result: Result) -> str:
    return "incomplete" if result.finish_reason == "length" else "completed"

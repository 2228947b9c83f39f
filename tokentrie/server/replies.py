"""Results as OpenAI's completions and chunks."""

import json
import secrets
import time
from collections.abc import Iterable
from itertools import groupby, starmap
from typing import Any, TypeAlias

from tokentrie.events import CallStart, CallText, Reasoning, Text
from tokentrie.result import Result, Stats
from tokentrie.server.chat_request import ChatRequest

Delta: TypeAlias = Text | Reasoning | CallStart | CallText


def server_event(data: object) -> bytes:
    return f"data: {json.dumps(data)}\n\n".encode()


class Reply:
    def __init__(self, request: ChatRequest, model: str) -> None:
        self._started_calls = 0
        self._head = {
            "id": f"chatcmpl-{secrets.token_hex(12)}",
            "created": int(time.time()),
            "model": model,
        }
        self._repeated, self._include_usage = request.repeated, request.include_usage

    def whole(self, result: Result) -> dict[str, Any]:
        content = (result.prose + result.text)[self._repeated :]
        message: dict[str, Any] = {"role": "assistant", "content": content, "refusal": None}
        if result.reasoning:
            message["reasoning_content"] = result.reasoning
        if result.tool_calls:
            message |= {"content": content or None, "tool_calls": _tool_calls(result)}
        choice = _choice(result.finish_reason, message=message)
        usage = _usage(result.stats)
        return {**self._head, "object": "chat.completion", "choices": [choice], "usage": usage}

    def opening(self) -> bytes:
        return self._delta({"role": "assistant", "content": ""})

    def pieces(self, events: Iterable[Delta]) -> bytes:
        chunks = []
        for kind, group in groupby(events, type):
            run: list[Any] = list(group)
            if kind is CallStart:
                chunks += [self._call(e.index, _tool_call(e.id, e.name, "")) for e in run]
                self._started_calls += len(run)
                continue
            text = "".join(event.text for event in run)
            if kind is CallText:
                chunks.append(self._call(run[0].index, {"function": {"arguments": text}}))
                continue
            if kind is Text:
                text, self._repeated = text[self._repeated :], max(0, self._repeated - len(text))
            if text:
                chunks.append(
                    self._delta({"content" if kind is Text else "reasoning_content": text})
                )
        return b"".join(chunks)

    def ending(self, result: Result) -> bytes:
        unsent = list(enumerate(_tool_calls(result)))[self._started_calls :]  # a task streams none
        chunks = [*starmap(self._call, unsent), self._delta({}, result.finish_reason)]
        if self._include_usage:
            chunks.append(self._chunk([], _usage(result.stats)))
        return b"".join([*chunks, b"data: [DONE]\n\n"])

    def _call(self, index: int, part: dict[str, Any]) -> bytes:
        return self._delta({"tool_calls": [{"index": index, **part}]})

    def _delta(self, delta: dict[str, Any], finish_reason: str | None = None) -> bytes:
        return self._chunk([_choice(finish_reason, delta=delta)])

    def _chunk(self, choices: list[dict[str, Any]], usage: object = None) -> bytes:
        chunk = {**self._head, "object": "chat.completion.chunk", "choices": choices}
        return server_event({**chunk, "usage": usage} if self._include_usage else chunk)


def _choice(finish_reason: str | None, **content: object) -> dict[str, Any]:
    return {"index": 0, **content, "logprobs": None, "finish_reason": finish_reason}


def _tool_call(call_id: str, name: str, arguments: str) -> dict[str, Any]:
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}


def _tool_calls(result: Result) -> list[dict[str, Any]]:
    return [
        _tool_call(call.id, call.name, json.dumps(call.arguments, ensure_ascii=False))
        for call in result.tool_calls
    ]


def _usage(stats: Stats) -> dict[str, Any]:
    written = stats.forced_tokens + stats.sampled_tokens
    return {
        "prompt_tokens": stats.prompt_tokens,
        "completion_tokens": written,
        "total_tokens": stats.prompt_tokens + written,
        "prompt_tokens_details": {"cached_tokens": min(stats.reused_tokens, stats.prompt_tokens)},
    }

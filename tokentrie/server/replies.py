"""What the replies of the three routes share."""

from __future__ import annotations

import json
import secrets
import time
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, Final, Protocol, TypeAlias

from tokentrie.checks import check_number
from tokentrie.constraints.payload import present
from tokentrie.decode.fields import call_events
from tokentrie.errors import FieldError
from tokentrie.events import CallStart, CallText, Logprob, Reasoning, Text
from tokentrie.options import Prompt
from tokentrie.result import Result, ToolCall
from tokentrie.server.fields import Fields
from tokentrie.server.questions import Question

Delta: TypeAlias = Text | Reasoning | CallStart | CallText
Json: TypeAlias = dict[str, Any]

MAX_ANSWERS: Final = 128
_LEAST_LOGPROB: Final = -9999.0  # OpenAI's stand-in for minus infinity, which JSON lacks


class Exchange(Protocol):
    """One request, read in a route's protocol, and the writing of its reply."""

    question: Question

    def whole(self, results: Sequence[Result]) -> Json: ...

    def opening(self) -> bytes: ...

    def piece(self, index: int, event: Delta) -> bytes:
        """`index` tells which of the answers it belongs to."""

    def ending(self, results: Sequence[Result]) -> bytes: ...

    def failure(self, body: Json) -> bytes:
        """The end of a stream that has no valid answer."""


class Choices:
    """A reply that lists its answers as `choices`, as chat and plain completions do."""

    def __init__(self, prefix: str, kinds: tuple[str, str], model: str, fields: Fields) -> None:
        """`kinds` names a whole reply and a chunk."""
        self._head = {"id": new_id(prefix), "created": int(time.time()), "model": model}
        self._kind, self._chunk_kind = kinds
        self._streams_usage = bool(fields.inside("stream_options").take("include_usage", bool))
        check_number("n", count := fields.left.pop("n", 1), 1, MAX_ANSWERS, whole=True)
        self._per_prompt: int = count

    def _repeated(self, prompts: Sequence[Prompt]) -> list[Prompt]:
        """One for each answer."""
        if self._per_prompt * len(prompts) > MAX_ANSWERS:
            raise FieldError("prompt", f"asks, with n, for more than {MAX_ANSWERS} answers")
        return [prompt for prompt in prompts for _ in range(self._per_prompt)]

    @abstractmethod
    def _content(self, index: int, result: Result) -> Json:
        """The route's own fields of a whole choice."""

    @abstractmethod
    def _nothing(self) -> Json:
        """The same of a chunk that adds no text."""

    def whole(self, results: Sequence[Result]) -> Json:
        choices = [
            _choice(index, self._content(index, result), result)
            for index, result in enumerate(results)
        ]
        usage = _usage(results, self._per_prompt)
        return {**self._head, "object": self._kind, "choices": choices, "usage": usage}

    def ending(self, results: Sequence[Result]) -> bytes:
        chunks = [self.chunk(at, self._nothing(), result) for at, result in enumerate(results)]
        if self._streams_usage:
            chunks.append(self._event([], _usage(results, self._per_prompt)))
        return b"".join([*chunks, b"data: [DONE]\n\n"])

    def failure(self, body: Json) -> bytes:
        return server_event(body)

    def chunk(self, index: int, content: Json, result: Result | None = None) -> bytes:
        return self._event([_choice(index, content, result)])

    def _event(self, choices: list[Json], usage: Json | None = None) -> bytes:
        chunk = {**self._head, "object": self._chunk_kind, "choices": choices}
        return server_event({**chunk, "usage": usage} if self._streams_usage else chunk)


def _choice(index: int, content: Json, result: Result | None) -> Json:
    choice = {"index": index, "logprobs": None, "finish_reason": None, **content}
    return (
        choice | {"finish_reason": result.finish_reason, **findings(result)} if result else choice
    )


def _usage(results: Sequence[Result], per_prompt: int) -> Json:
    firsts = results[::per_prompt]  # a prompt counts once, however many answers it gets
    read = sum(result.stats.prompt_tokens for result in firsts)
    written = sum(map(written_tokens, results))
    reasoning = sum(result.stats.reasoning_tokens for result in results)
    return {
        "prompt_tokens": read,
        "completion_tokens": written,
        "total_tokens": read + written,
        "prompt_tokens_details": {"cached_tokens": sum(map(cached_tokens, firsts))},
        "completion_tokens_details": {"reasoning_tokens": reasoning},
    }


def written_tokens(result: Result) -> int:
    return result.stats.forced_tokens + result.stats.sampled_tokens


def cached_tokens(result: Result) -> int:
    return min(result.stats.reused_tokens, result.stats.prompt_tokens)


def findings(result: Result) -> Json:
    """What the SDK knows of an answer beyond OpenAI's protocol."""
    withheld = [
        {"name": c.name, "arguments": arguments_of(c), "reason": c.reason, "fields": [*c.fields]}
        for c in result.withheld_calls
    ]
    return present(
        probability=result.probability,
        confidence=result.confidence or None,
        sources=result.sources or None,
        withheld_calls=withheld or None,
    )


def token_logprob(entry: Logprob) -> Json:
    def alone(each: Logprob) -> Json:
        token, logprob = each.data.decode(errors="backslashreplace"), each.logprob
        return {"token": token, "bytes": list(each.data), "logprob": max(logprob, _LEAST_LOGPROB)}

    return {**alone(entry), "top_logprobs": [*map(alone, entry.top)]}


def replayed(result: Result) -> Iterator[Delta]:
    """The events that would have streamed it."""
    if result.reasoning:
        yield Reasoning(result.reasoning)
    if text := result.prose + result.text:
        yield Text(text, logprobs=result.logprobs)
    yield from (event for event in call_events(result) if isinstance(event, Delta))


def arguments_of(call: ToolCall) -> str:
    return json.dumps(call.arguments, ensure_ascii=False)


def new_id(prefix: str) -> str:
    return f"{prefix}{secrets.token_hex(12)}"


def server_event(data: Json, name: str = "") -> bytes:
    return ((name and f"event: {name}\n") + f"data: {json.dumps(data)}\n\n").encode()

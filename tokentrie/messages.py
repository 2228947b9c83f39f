"""Checks the caller's messages, and gives them one form: OpenAI's, with parsed arguments."""

from __future__ import annotations

import itertools
import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Final, NamedTuple, TypeAlias

from tokentrie.checks import check_text
from tokentrie.errors import InputError
from tokentrie.interrupts import checkpoint
from tokentrie.json_data import as_text
from tokentrie.result import ToolCall

Message: TypeAlias = dict[str, Any]
Said: TypeAlias = str | Sequence[Mapping[str, Any]]
"""A text, or a list of messages."""

_PARTS: Final = ("text", "image", "image_url", "audio", "input_audio", "file")


def checked_messages(prompt: object) -> list[Message]:
    if not isinstance(prompt, list | tuple) or not prompt:
        raise InputError("the prompt must be a string, or a list of messages or of token ids")
    return [_message(each, f"message {index}") for index, each in enumerate(prompt)]


class Turn(NamedTuple):
    """A message of the user, and what the assistant did about it."""

    message: int
    said: str
    reply: str = ""
    calls: tuple[tuple[int, Message], ...] = ()
    """Each with the number of its message, as a name and arguments."""


def turns(prompt: object) -> Iterator[Turn]:
    """From the last to the first. Messages are checked as they are reached."""
    if isinstance(prompt, str):
        yield Turn(0, check_text("the prompt", prompt))
        return
    if not isinstance(prompt, list | tuple):
        raise InputError(f"the text must be a string or a list of messages, not {prompt!r:.40}")
    reply, has_user = "", False
    calls: tuple[tuple[int, Message], ...] = ()
    for index in reversed(range(len(prompt))):
        match message := _message(prompt[index], f"message {index}"):
            case {"role": "user"}:
                yield Turn(index, message["content"], reply, calls)
                reply, calls, has_user = "", (), True
            case {"role": "assistant"}:
                made = ((index, call["function"]) for call in message.get("tool_calls", ()))
                reply, calls = reply or message["content"], (*made, *calls)
    if not has_user:
        raise InputError("a task or a quote needs a message from the user")


def last_said(prompt: object) -> str:
    return next(turns(prompt)).said


def _message(message: object, name: str) -> Message:
    checkpoint()
    if not isinstance(message, Mapping):
        raise InputError(f"{name} must be a dict with a role and content")
    role, content = check_text(f"the role of {name}", message.get("role")), message.get("content")
    if role == "tool" and "content" in message and not _is_text_or_parts(content):
        content = as_text(content, f"the content of {name}")
    elif isinstance(content, list | tuple):
        kinds = ("text", "refusal") if role == "assistant" else ("text",)
        if not all(isinstance(part, Mapping) and part.get("type") in kinds for part in content):
            raise InputError(f"{name} has a part that is not text")
        texts = [check_text(f"the {p['type']} of {name}", p.get(p["type"])) for p in content]
        content = "\n".join(itertools.dropwhile(lambda text: not text, texts))  # as llama-server
    fields = {key: value for key, value in message.items() if value is not None}
    if role == "assistant":
        for key in ("reasoning_content", "refusal"):
            check_text(f"the {key} of {name}", fields.get(key, ""))
        content = content or fields.pop("refusal", content)
    if calls := fields.pop("tool_calls", None):
        if not isinstance(calls, list | tuple):
            raise InputError(f"the tool_calls of {name} must be a list")
        fields["tool_calls"] = [_call(call, f"a tool call of {name}") for call in calls]
        content = content or ""
    if role == "tool":
        check_text(f"the tool_call_id of {name}", fields.get("tool_call_id", ""))
    role = "system" if role == "developer" else role
    return {**fields, "role": role, "content": check_text(f"the content of {name}", content)}


def _is_text_or_parts(content: object) -> bool:
    """Anything else is what a tool returned."""
    if isinstance(content, list | tuple):
        return any(isinstance(part, Mapping) and part.get("type") in _PARTS for part in content)
    return isinstance(content, str | bytes)


def _call(call: Any, what: str) -> Message:
    match call:
        case ToolCall(call_id, name, given):
            arguments: Any = given
        case {"function": {"name": name, "arguments": arguments}} | {
            "name": name,
            "arguments": arguments,
        }:
            call_id = call.get("id") or ""
        case _:
            raise InputError(f"{what} must be a ToolCall, or hold a function's name and arguments")
    if not isinstance(arguments, str):
        arguments = as_text(arguments, f"the arguments of {what}")
    try:
        arguments = json.loads(check_text(f"the arguments of {what}", arguments) or "{}") or {}
    except (ValueError, RecursionError) as error:
        raise InputError(f"the arguments of {what} are not JSON data: {error}") from None
    if not isinstance(arguments, dict):
        raise InputError(f"the arguments of {what} must be an object")
    function = {"name": check_text(f"the name of {what}", name), "arguments": arguments}
    call_id = check_text(f"the id of {what}", call_id)
    return {"id": call_id, "type": "function", "function": function}

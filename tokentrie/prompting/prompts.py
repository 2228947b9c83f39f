"""From what the caller passes as a prompt to the tokens that the model sees."""

from __future__ import annotations

import dataclasses
import enum
import itertools
import json
from collections.abc import Mapping, Sequence
from typing import Any, Final, NamedTuple

from tokentrie.checks import check_text
from tokentrie.constraints.constraint import Constraint
from tokentrie.decode.query import common_length
from tokentrie.errors import InputError, PromptTooLongError
from tokentrie.interrupts import checkpoint
from tokentrie.options import Settings
from tokentrie.prompting import wording
from tokentrie.prompting.chat import Chat
from tokentrie.result import ToolCall
from tokentrie.runtime.tokenizer import Tokenizer

Message = dict[str, Any]

_COUNTED_EXCESS: Final = 16_384
"""Tokens past the context that are still counted. Worked examples take far fewer."""


class Rendered(NamedTuple):
    tokens: list[int]
    focus: str
    """The last thing that the user said."""


class Prompts:
    def __init__(self, tokenizer: Tokenizer, limit: int) -> None:
        self._tokenizer, self._chat, self._limit = tokenizer, Chat(tokenizer), limit
        self._most = limit + _COUNTED_EXCESS

    def render(self, prompt: object, constraint: Constraint, settings: Settings) -> Rendered:
        if settings.raw:
            text = check_text("a raw prompt", prompt)
            if not (tokens := self._tokenizer.bos + self._tokenizer.encode(text, self._most)):
                raise InputError("a raw prompt cannot be empty")
            return Rendered(self._whole(tokens), text)
        if not isinstance(prompt, str):
            messages = self._conversation(prompt, constraint)
            return Rendered(self._tokens(messages, constraint, settings), messages[-1]["content"])
        messages = described(prompt, constraint)
        tokens = self._tokens(messages, constraint, settings)
        if len(messages) > 1 and len(tokens) > self._limit // 2:  # no room for worked examples
            tokens = self._tokens(messages[-1:], constraint, settings)
        return Rendered(tokens, prompt)

    def said(self, prompt: object, constraint: Constraint) -> str:
        """The last thing that the user said, which is all that a task reads."""
        if isinstance(prompt, str):
            return check_text("the prompt", prompt)
        self._conversation(prompt, constraint)  # for its checks
        assert isinstance(prompt, Sequence)
        if not (own := [message for message in prompt if message["role"] == "user"]):
            raise InputError("a task needs a message from the user")
        return str(self._conversation(own[-1:], constraint)[-1]["content"])

    def _tokens(
        self, messages: list[Message], constraint: Constraint, settings: Settings
    ) -> list[int]:
        """Tools come right after the system messages, so that later turns share their tokens."""
        system = list(itertools.takewhile(lambda each: each["role"] == "system", messages))
        toolset = constraint.tools
        tools = _turns(wording.of_tools(toolset, constraint.source)) if toolset else []
        turns = [*system, *tools, *messages[len(system) :]]
        return self._whole(self._chat.tokens(turns, settings.thinking, self._most))

    def _conversation(self, prompt: object, constraint: Constraint) -> list[Message]:
        if isinstance(prompt, list | tuple) and len(prompt) > self._limit:  # each takes a token
            raise PromptTooLongError(len(prompt), self._limit, at_least=True)
        return _messages(prompt, constraint)

    def _whole(self, tokens: list[int]) -> list[int]:
        """Refuses a prompt whose tokenizing may have stopped early."""
        if len(tokens) > self._most:
            raise PromptTooLongError(len(tokens), self._limit, at_least=True)
        return tokens

    def prefix(self, prompt: object, constraint: Constraint, settings: Settings) -> list[int]:
        """The tokens that every request shares which starts with these messages, or this text."""

        def followed_by(text: str) -> list[int]:
            if isinstance(prompt, str):
                return self.render(f"{prompt}{text}", constraint, settings).tokens
            messages = self._conversation(prompt, constraint)
            if messages[-1]["role"] != "user":
                messages.append({"role": "user", "content": text})
            return self.render(messages, constraint, settings).tokens[:-1]

        one, other = followed_by("0"), followed_by("1")
        return one[: common_length(one, other)]


def described(prompt: str, constraint: Constraint) -> list[Message]:
    """The messages that a string prompt stands for."""
    source = None if constraint.tools else constraint.source  # it is described with the tools
    return _turns(wording.of_source(source, check_text("the prompt", prompt)))


def _turns(texts: Sequence[str]) -> list[Message]:
    roles = itertools.cycle(("user", "assistant"))
    return [{"role": next(roles), "content": text} for text in texts]


def _messages(prompt: object, constraint: Constraint) -> list[Message]:
    if not isinstance(prompt, list | tuple) or not prompt:
        raise InputError("the prompt must be a string or a list of at least one message")
    may_call = constraint.tools is not None
    messages = [_message(each, f"message {index}", may_call) for index, each in enumerate(prompt)]
    turns: list[Message] = []
    for _, run in itertools.groupby(messages, lambda each: each["role"] in ("user", "tool")):
        group = list(run)
        # Tool results, and what the user adds to them, make one turn: roles must often alternate.
        if results := [each["content"] for each in group if each["role"] == "tool"]:
            said = [each["content"] for each in group if each["role"] == "user"]
            told = wording.of_results(results, may_call=may_call)
            group = _turns(["\n\n".join([told, *said])])
        turns += group
    return turns


def _message(message: object, name: str, may_call: bool) -> Message:
    checkpoint()
    if not isinstance(message, Mapping):
        raise InputError(f"{name} must be a dict with a role and content")
    role, content = check_text(f"the role of {name}", message.get("role")), message.get("content")
    if isinstance(content, list | tuple):
        if not all(isinstance(part, Mapping) and part.get("type") == "text" for part in content):
            raise InputError(f"{name} has a part that is not text")
        texts = [check_text(f"the text of {name}", part.get("text")) for part in content]
        content = "\n".join(itertools.dropwhile(lambda text: not text, texts))  # as llama-server
    fields = dict(message)
    if calls := fields.pop("tool_calls", None):
        if not isinstance(calls, list | tuple):
            raise InputError(f"the tool_calls of {name} must be a list")
        said = [check_text(f"the content of {name}", content)] if content else []
        made = [_call(call, f"a tool call of {name}", may_call) for call in calls]
        content = "\n".join(said + made)
    role = "system" if role == "developer" else role
    return {**fields, "role": role, "content": check_text(f"the content of {name}", content)}


def _call(call: object, what: str, may_call: bool) -> str:
    match call:
        case ToolCall(_, name, arguments) | {"function": {"name": name, "arguments": arguments}}:
            pass
        case _:
            raise InputError(f"{what} must be a ToolCall, or hold a function's name and arguments")
    if not isinstance(arguments, str):
        try:
            arguments = json.dumps(arguments, ensure_ascii=False, default=_as_json)
        except (TypeError, ValueError, RecursionError) as error:
            raise InputError(f"the arguments of {what} are not JSON data: {error}") from None
    check_text(f"the name of {what}", name)
    return wording.of_call(name, arguments or "{}", may_call=may_call)


def _as_json(value: Any) -> object:
    """Undoes the loading of a Python function's arguments, well enough for the model to read."""
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return value.model_dump(mode="json") if hasattr(value, "model_dump") else str(value)

"""From what the caller passes as a prompt to the tokens that the model sees."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from tokentrie.constraints.constraint import Constraint
from tokentrie.decode.query import common_length
from tokentrie.errors import InputError
from tokentrie.options import Settings, check_text
from tokentrie.runtime.chat import Chat
from tokentrie.runtime.tokenizer import Tokenizer

Message = dict[str, Any]


class Rendered(NamedTuple):
    tokens: list[int]
    focus: str
    """The last thing that the user said."""


class Prompts:
    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer, self._chat = tokenizer, Chat(tokenizer)

    def render(self, prompt: object, constraint: Constraint, settings: Settings) -> Rendered:
        if settings.raw:
            text = check_text("a raw prompt", prompt)
            if not (tokens := self._tokenizer.bos + self._tokenizer.encode(text)):
                raise InputError("a raw prompt cannot be empty")
            return Rendered(tokens, text)
        messages = _messages(prompt, constraint)
        focus = prompt if isinstance(prompt, str) else messages[-1]["content"]
        return Rendered(self._chat.tokens(messages, settings.thinking), focus)

    def prefix(self, prompt: object, constraint: Constraint, settings: Settings) -> list[int]:
        """The tokens that every request shares which starts with these messages, or this text."""

        def followed_by(text: str) -> list[int]:
            if isinstance(prompt, str):
                return self.render(f"{prompt}{text}", constraint, settings).tokens
            messages = _messages(prompt, constraint)
            if messages[-1]["role"] != "user":
                messages.append({"role": "user", "content": text})
            return self.render(messages, constraint, settings).tokens[:-1]

        one, other = followed_by("0"), followed_by("1")
        return one[: common_length(one, other)]


def _messages(prompt: object, constraint: Constraint) -> list[Message]:
    if isinstance(prompt, str):
        check_text("the prompt", prompt)
        description = constraint.describe()
        return [
            {"role": "user", "content": f"{description}\n\n{prompt}" if description else prompt}
        ]
    if not isinstance(prompt, list | tuple) or not prompt:
        raise InputError("the prompt must be a string or a list of at least one message")
    return [_message(message, f"message {index}") for index, message in enumerate(prompt)]


def _message(message: object, name: str) -> Message:
    if not isinstance(message, Mapping):
        raise InputError(f"{name} must be a dict with a role and content")
    role, content = check_text(f"the role of {name}", message.get("role")), message.get("content")
    if isinstance(content, list | tuple):
        if not all(isinstance(part, Mapping) and part.get("type") == "text" for part in content):
            raise InputError(f"{name} has a part that is not text")
        content = "".join(check_text(f"the text of {name}", part.get("text")) for part in content)
    if content is None and message.get("tool_calls"):
        content = ""
    role = "system" if role == "developer" else role
    return {**message, "role": role, "content": check_text(f"the content of {name}", content)}

"""`/v1/chat/completions`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Final

from tokentrie.errors import FieldError
from tokentrie.events import CallStart, CallText, Logprob, Reasoning, Text
from tokentrie.messages import checked_messages
from tokentrie.result import Result
from tokentrie.server import questions
from tokentrie.server.fields import Fields
from tokentrie.server.replies import Choices, Delta, Json, arguments_of, token_logprob

_ROLES: Final = ("system", "developer", "user", "assistant", "tool")


class Chat(Choices):
    def __init__(self, fields: Fields, model: str) -> None:
        super().__init__("chatcmpl-", ("chat.completion", "chat.completion.chunk"), model, fields)
        messages, prefill = _messages(fields)
        known = 0 if fields.take("echo", bool) else len(prefill)
        self.question = questions.read_question(
            fields,
            prompts := self._repeated([messages]),
            **questions.read_format(fields, "response_format"),
            **questions.read_tools(fields),
            **questions.read_thinking(fields, fields.take("reasoning_effort", str)),
            logprobs=questions.read_logprobs(fields, wanted=bool(fields.take("logprobs", bool))),
            prefill=prefill,
        )
        self._known = [known] * len(prompts)  # characters to come that the client already has

    def _content(self, index: int, result: Result) -> Json:
        content = (result.prose + result.text)[self._known[index] :]
        message: Json = {"role": "assistant", "content": content, "refusal": None}
        if result.reasoning:
            message["reasoning_content"] = result.reasoning
        if result.tool_calls:
            calls = [_call(call.id, call.name, arguments_of(call)) for call in result.tool_calls]
            message |= {"content": content or None, "tool_calls": calls}
        return {"message": message, **self._logprobs(result.logprobs)}

    def _nothing(self) -> Json:
        return {"delta": {}}

    def opening(self) -> bytes:
        first = {"delta": {"role": "assistant", "content": ""}}
        return b"".join(self.chunk(index, first) for index in range(len(self._known)))

    def piece(self, index: int, event: Delta) -> bytes:
        delta: Json
        match event:
            case Text(text):
                known = self._known[index]
                self._known[index] = max(0, known - len(text))
                content = {"delta": {"content": text[known:]}, **self._logprobs(event.logprobs)}
                return self.chunk(index, content) if text[known:] else b""
            case Reasoning(text):
                delta = {"reasoning_content": text}
            case CallStart(place, call_id, name):
                delta = {"tool_calls": [{"index": place, **_call(call_id, name, "")}]}
            case CallText(place, text):
                delta = {"tool_calls": [{"index": place, "function": {"arguments": text}}]}
        return self.chunk(index, {"delta": delta})

    def _logprobs(self, entries: Sequence[Logprob]) -> Json:
        if "logprobs" not in self.question.options:
            return {}
        return {"logprobs": {"content": [*map(token_logprob, entries)], "refusal": None}}


def _call(call_id: str, name: str, arguments: str) -> Json:
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}


def _messages(fields: Fields) -> tuple[list[dict[str, Any]], str]:
    """The conversation, and the text of a last message that is to be continued."""
    messages = fields.take("messages", list)
    if not messages:
        raise FieldError("messages", "must hold at least one message")
    for index, message in enumerate(messages):
        if not isinstance(message, dict) or message.get("role") not in _ROLES:
            raise FieldError(f"messages[{index}]", f"needs one of the roles {', '.join(_ROLES)}")
    continues = bool(fields.take("continue_final_message", bool))
    if fields.take("add_generation_prompt", bool) == continues:
        raise FieldError("add_generation_prompt", "must be the opposite of continue_final_message")
    if not continues:
        return messages, ""
    *earlier, last = messages
    if not earlier or last["role"] != "assistant" or last.get("tool_calls"):
        raise FieldError("continue_final_message", "needs a prompt, then an assistant's text")
    return earlier, checked_messages(messages)[-1]["content"]

"""The `input` of a Responses request, as chat messages."""

from typing import Final

from tokentrie.errors import FieldError
from tokentrie.server.fields import Fields, unsupported
from tokentrie.server.replies import Json

_STATELESS: Final = ", as the server stores nothing; set store to false and send whole items"
_ROLES: Final = ("system", "developer", "user", "assistant")
_TEXT_PARTS: Final = ("input_text", "output_text", "reasoning_text", "text")


def read_input(fields: Fields) -> list[Json]:
    for name in fields.left.keys() & {"previous_response_id", "conversation"}:
        raise unsupported(name, _STATELESS)
    instructions, items = fields.take("instructions", str), fields.pop("input")
    messages: list[Json] = [{"role": "system", "content": instructions}] if instructions else []
    if isinstance(items, str):
        return [*messages, {"role": "user", "content": items}]
    if not isinstance(items, list | None) or not (items or messages):
        raise FieldError("input", "must be a string, or a list with at least one item")
    for index, item in enumerate(items or ()):
        _add(messages, item, f"input[{index}]")
    return messages


def _add(messages: list[Json], item: object, name: str) -> None:
    """One turn of the assistant comes as several items: its reasoning, its text and each call."""
    match item:
        case {"type": "function_call", "name": function, "arguments": arguments, **rest}:
            call = {"id": rest.get("call_id"), "name": function, "arguments": arguments}
            _turn(messages).setdefault("tool_calls", []).append(call)
        case {"type": "function_call_output", "output": output, **rest}:
            content = _content(output, f"{name}.output")
            messages.append(
                {"role": "tool", "tool_call_id": rest.get("call_id"), "content": content}
            )
        case {"type": "reasoning", **rest}:
            if parts := _content(rest.get("content") or [], f"{name}.content"):
                _turn(messages)["reasoning_content"] = "\n".join(part["text"] for part in parts)
        case {"type": "item_reference"}:
            raise unsupported(name, _STATELESS)
        case {"role": "assistant", "content": content}:
            _turn(messages)["content"] += _content(content, f"{name}.content")
        case {"role": role, "content": content} if role in _ROLES:
            messages.append({"role": role, "content": _content(content, f"{name}.content")})
        case _:
            raise FieldError(
                name,
                "must be a message with a role and content, a function_call with a name and "
                "arguments, a function_call_output with an output, or reasoning",
            )


def _turn(messages: list[Json]) -> Json:
    if not messages or messages[-1]["role"] != "assistant":
        messages.append({"role": "assistant", "content": []})
    return messages[-1]


def _content(content: object, name: str) -> list[Json]:
    def text_of(part: object) -> str:
        match part:
            case {"type": kind, "text": str(text)} if kind in _TEXT_PARTS:
                return text
            case {"type": "refusal", "refusal": str(text)} | str(text):
                return text
        raise FieldError(
            name, "must be a string or a list of text parts; the model reads only text"
        )

    parts = content if isinstance(content, list) else [content]
    return [{"type": "text", "text": text_of(part)} for part in parts]

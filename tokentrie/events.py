"""What `SDK.stream` yields before its result."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from tokentrie.json_scanner import Path


def field_name(path: Path) -> str:
    """`("items", 0, "title")` as `items[0].title`."""
    steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)
    return "".join(steps).removeprefix(".")


class Logprob(NamedTuple):
    """A token of the answer and its log probability, for a request with `logprobs=`.

    Attributes:
        data: The token's bytes, which may be part of a character. The end token has none.
        logprob: The log of its probability among the tokens that the constraint allowed.
        top: The likeliest tokens in its place, best first.
    """

    data: bytes
    logprob: float
    top: tuple[Logprob, ...] = ()


@dataclass(frozen=True, slots=True)
class Text:
    """A stream's event for the next piece of the answer.

    Attributes:
        text: The piece as it was written, in whole characters.
        logprobs: A `Logprob` for each token that begins in it, if the request asks for them.
    """

    text: str
    logprobs: tuple[Logprob, ...] = field(default=(), repr=False, kw_only=True)


@dataclass(frozen=True, slots=True)
class Reasoning:
    """A stream's event with the next `text` of the model's thinking, which is not the answer."""

    text: str


@dataclass(frozen=True, slots=True)
class _AtField:
    path: Path

    @property
    def name(self) -> str:
        """The path in dotted form, such as `items[0].title`."""
        return field_name(self.path)


@dataclass(frozen=True, slots=True)
class FieldStart(_AtField):
    """A stream's event for the start of a field or an array item.

    Attributes:
        path: The keys and indices that lead to it.

    >>> FieldStart(("items", 0, "title")).name
    'items[0].title'
    """


@dataclass(frozen=True, slots=True)
class FieldText(_AtField):
    """A stream's event with the next `text` of the string at `path`. Escapes are decoded."""

    text: str


@dataclass(frozen=True, slots=True)
class FieldDone(_AtField):
    """A stream's event for the end of the field or item at `path`, with its `value` as JSON."""

    value: Any


@dataclass(frozen=True, slots=True)
class CallStart:
    """A stream's event for the start of a tool call.

    Attributes:
        index: The call's place in `Result.tool_calls`.
        id, name: As for a `ToolCall`.
    """

    index: int
    id: str
    name: str


@dataclass(frozen=True, slots=True)
class CallText:
    """A stream's event for the next piece of a call's arguments.

    Attributes:
        index: The call's place in `Result.tool_calls`.
        text: The piece as JSON text, whatever syntax the model writes.
    """

    index: int
    text: str


@dataclass(frozen=True, slots=True)
class CallDone:
    """A stream's event for the end of a tool call.

    Attributes:
        index, id, name: As in its `CallStart`.
        arguments: JSON data. The `ToolCall` in the result has them in their Python types.
    """

    index: int
    id: str
    name: str
    arguments: dict[str, Any]


CallEvent: TypeAlias = CallStart | CallText | CallDone


class _Deferrable:
    __slots__ = ("_build",)
    _build: Callable[[], Any]


@dataclass(frozen=True, slots=True)
class Partial(_Deferrable):
    """A stream's event whose `value` is the document so far, as JSON data.

    Later text never changes it. Complete lists and dicts inside it are shared with other events,
    so copy one before editing it.
    """

    value: Any

    @classmethod
    def deferred(cls, build: Callable[[], Any]) -> Partial:
        """Makes a partial that calls `build` only when its value is read."""
        partial = object.__new__(cls)
        object.__setattr__(partial, "_build", build)
        return partial

    def __getattr__(self, name: str) -> Any:
        # Python comes here for `value` only while its slot is empty.
        if name == "value":
            object.__setattr__(self, name, self._build())
        return object.__getattribute__(self, name)


FieldEvent: TypeAlias = FieldStart | FieldText | FieldDone | Partial

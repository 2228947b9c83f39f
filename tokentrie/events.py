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
    """A token, and the log of its probability among those that the constraint allowed."""

    data: bytes
    """It may be part of a character, and is empty for the token that ends an answer."""
    logprob: float
    top: tuple[Logprob, ...] = ()
    """The likeliest tokens in its place, best first."""


@dataclass(frozen=True, slots=True)
class Text:
    """The next piece of the answer, as written."""

    text: str
    logprobs: tuple[Logprob, ...] = field(default=(), repr=False, kw_only=True)
    """Of the tokens that begin in it, if the request asks for them."""


@dataclass(frozen=True, slots=True)
class Reasoning:
    """The next piece of the model's thinking, which is no part of the answer."""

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
    """A field or array item has begun."""


@dataclass(frozen=True, slots=True)
class FieldText(_AtField):
    """The next piece of a string, with its escapes decoded."""

    text: str


@dataclass(frozen=True, slots=True)
class FieldDone(_AtField):
    """A field or array item is complete."""

    value: Any


@dataclass(frozen=True, slots=True)
class CallStart:
    """A tool call has begun. `index` is its place in `Result.tool_calls`."""

    index: int
    id: str
    name: str


@dataclass(frozen=True, slots=True)
class CallText:
    """The next piece of a call's arguments, as JSON, whatever syntax the model writes."""

    index: int
    text: str


@dataclass(frozen=True, slots=True)
class CallDone:
    """A call is complete. Its arguments are plain JSON values; the result has them typed."""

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
    """The document so far, as plain JSON values. Later text never changes it.

    Complete lists and dicts inside it are shared with other events: copy one before editing it.
    """

    value: Any

    @classmethod
    def deferred(cls, build: Callable[[], Any]) -> Partial:
        """A partial that costs nothing until its value is read."""
        partial = object.__new__(cls)
        object.__setattr__(partial, "_build", build)
        return partial

    def __getattr__(self, name: str) -> Any:
        # Python comes here for `value` only while its slot is empty.
        if name == "value":
            object.__setattr__(self, name, self._build())
        return object.__getattribute__(self, name)


FieldEvent: TypeAlias = FieldStart | FieldText | FieldDone | Partial

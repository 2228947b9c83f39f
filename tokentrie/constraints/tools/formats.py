"""How a model writes tool calls. The matcher, the reader and the stream all derive from this."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Final, TypeAlias

Pair: TypeAlias = tuple[str, str]
"""What comes before something, and what comes after it."""

ID: Final = "\x01"
INDEX: Final = "\x02"
"""In the text around a call, these stand for its id and for its place among the calls, from 0."""

QUOTES: Final = "\"'"


@dataclass(frozen=True, slots=True)
class Nesting:
    """How the lists and objects inside an argument are written. The default is JSON."""

    comma: str = ", "
    colon: str = ": "
    quote: str = '"'
    """One of `QUOTES`, inside which backslashes escape, or a marker, inside which they do not."""
    bare_keys: bool = False
    constants: tuple[str, str, str] = ("true", "false", "null")


@dataclass(frozen=True, slots=True)
class Members:
    """Arguments that are not written as a JSON object.

    For `f(a="x", b=2)`, `first` is `(`, `text` is `="` and `"`, `other` is `=` and nothing, and
    `between` is `, `.
    """

    first: str
    text: Pair
    """Around a string, from the end of its key."""
    other: Pair
    """Around any other value."""
    between: str
    last: str = ""
    empty: str = ""
    """All that a call without arguments has."""
    nesting: Nesting = Nesting()


@dataclass(frozen=True, slots=True)
class CallFormat:
    """`opening`, a name, `middle`, the arguments, then `closing` or `separator` and a name."""

    opening: str
    middle: str
    closing: str
    separator: str | None = None
    """None if the model makes one call at a time."""
    members: Members | None = None
    """None if the arguments are a JSON object."""

    def name(self, name: str) -> str:
        return _json(name)[1:-1] if self.opening.endswith('"') else name

    def write(self, calls: Sequence[tuple[str, Mapping[str, Any]]]) -> str:
        """The text of an answer that makes these calls, each a name and its arguments."""
        text = ""
        for index, (name, arguments) in enumerate(calls):
            text += self.before(index) + self.name(name) + numbered(self.middle, index)
            text += _members(self.members, arguments) if self.members else _json(arguments)
        return text + numbered(self.closing, len(calls) - 1)

    def before(self, index: int) -> str:
        """The text from the end of the last call's arguments to the name of this call."""
        if not index:
            return numbered(self.opening, 0)
        # An id after the arguments is the last call's, and any other is this call's.
        separator = self.separator or f"{self.closing}\n{self.opening}"
        if ID in self.closing:
            separator = separator.replace(ID, call_id(index - 1))
        return numbered(separator, index)


def call_id(index: int) -> str:
    """Mistral's templates insist on nine letters and digits."""
    return f"call{index:05}"


def numbered(text: str, index: int) -> str:
    return text.replace(ID, call_id(index)).replace(INDEX, str(index))


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _members(members: Members, arguments: Mapping[str, Any]) -> str:
    def member(key: str, value: object) -> str:
        if not isinstance(value, str):
            return key + _nested(members.nesting, value).join(members.other)
        is_escaped = members.text[1] in tuple(QUOTES)
        return key + (_escaped(value, members.text[1]) if is_escaped else value).join(members.text)

    written = members.between.join(member(*each) for each in arguments.items())
    return members.first + written + members.last if arguments else members.empty


def _escaped(text: str, quote: str) -> str:
    body = _json(text)[1:-1]
    return body if quote == '"' else body.replace("'", "\\'")


def _nested(nesting: Nesting, value: object) -> str:
    if isinstance(value, str):
        body = _escaped(value, nesting.quote) if nesting.quote in QUOTES else value
        return nesting.quote + body + nesting.quote
    if isinstance(value, Mapping):
        items = (
            (key if nesting.bare_keys else _nested(nesting, key), _nested(nesting, item))
            for key, item in value.items()
        )
        return "{" + nesting.comma.join(map(nesting.colon.join, items)) + "}"
    if isinstance(value, list):
        return "[" + nesting.comma.join(_nested(nesting, item) for item in value) + "]"
    text = _json(value)
    return dict(zip(Nesting().constants, nesting.constants, strict=True)).get(text, text)


HERMES: Final = CallFormat(
    opening='<tool_call>\n{"name": "',
    middle='", "arguments": ',
    closing="}\n</tool_call>",
    separator='}\n</tool_call>\n<tool_call>\n{"name": "',
)
"""The convention that most models have seen, and the one that the generic prompt teaches."""

"""Response skeletons: fixed text with typed gaps for the model to fill."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Final, Literal, get_args

from tokentrie.constraints.payload import Record, expect, items, optional, parse, read
from tokentrie.errors import ConstraintError

SpanKind = Literal["literal", "enum", "number", "boolean", "free-string", "free-json"]

_KINDS: Final = get_args(SpanKind)
_QUOTE_OR_BACKSLASH: Final = re.compile(r'["\\]')
_quoted: Final = json.JSONEncoder(ensure_ascii=False).encode


@dataclass(frozen=True, slots=True)
class Span(Record):
    """One piece of a `Skeleton`: fixed text, or a typed gap. Make one with a class method.

    Enums and strings bring their own quotes, unless the text before them leaves a string open.

    Attributes:
        kind: "literal", "enum", "number", "boolean", "free-string" or "free-json".
        key: A name for the value. It is not written: a JSON key belongs in a literal.
        value: The text of a literal.
        enum_values: The values of an enum.
        rule: The name of the span's rule in an exported GBNF grammar.

    >>> Span.enum(["low", "high"], "priority").to_json()
    {'kind': 'enum', 'key': 'priority', 'enumValues': ['low', 'high']}
    """

    kind: SpanKind
    key: str | None = None
    value: str | None = None
    enum_values: Sequence[str] | None = None
    rule: str | None = None
    _WHAT = "a span"

    def __post_init__(self) -> None:
        if expect(self.kind, str, "a span's kind") not in _KINDS:
            raise ConstraintError(f"span kind {self.kind!r:.80} is none of {', '.join(_KINDS)}")
        optional(self.key, str, "a span's key")
        optional(self.value, str, "a span's value")
        optional(self.rule, str, "a span's rule")
        if self.enum_values is not None:
            object.__setattr__(self, "enum_values", items(self.enum_values, "enumValues"))
            for value in self.enum_values:
                expect(value, str, "an enum value")
        if self.kind == "enum" and not self.choices:
            raise ConstraintError(f"the enum span {self.key!r} has neither enumValues nor a value")

    @classmethod
    def literal(cls, text: str, key: str | None = None) -> Span:
        """Makes a span that is exactly `text`, optionally named `key`."""
        return cls("literal", key, text)

    @classmethod
    def enum(cls, values: Sequence[str], key: str | None = None) -> Span:
        """Makes a gap named `key` for one of the `values`, as a JSON string."""
        return cls("enum", key, enum_values=values)

    @classmethod
    def number(cls, key: str | None = None) -> Span:
        """Makes a gap named `key` for a JSON number."""
        return cls("number", key)

    @classmethod
    def boolean(cls, key: str | None = None) -> Span:
        """Makes a gap named `key` for `true` or `false`."""
        return cls("boolean", key)

    @classmethod
    def string(cls, key: str | None = None) -> Span:
        """Makes a gap named `key` for a JSON string."""
        return cls("free-string", key)

    @classmethod
    def json(cls, key: str | None = None) -> Span:
        """Makes a gap named `key` for any JSON value."""
        return cls("free-json", key)

    @property
    def choices(self) -> Sequence[str]:
        """An enum's values; `value` is the only one when none are listed."""
        return self.enum_values or (() if self.value is None else (self.value,))

    @property
    def is_free(self) -> bool:
        """Whether the model has anything to decide here."""
        return len(self.choices) > 1 if self.kind == "enum" else self.kind != "literal"

    def spellings(self, inside_string: bool) -> list[str]:
        """Returns the distinct texts of a literal, enum or boolean, and none for other kinds.

        With `inside_string`, an enum's values have no quotes.
        """
        if self.kind == "enum":
            return [spell(value, inside_string) for value in dict.fromkeys(self.choices)]
        return {"literal": [self.value or ""], "boolean": ["true", "false"]}.get(self.kind, [])


@dataclass(frozen=True, slots=True)
class Skeleton(Record):
    """The layout of an answer: fixed text with typed gaps for the model to fill.

    Attributes:
        spans: The `Span`s, in the order in which they are written.
        id: A label of your own. It is not used as a cache key.

    >>> skeleton = Skeleton([Span.literal('{"age": '), Span.number("age"), Span.literal("}")])
    >>> sdk.generate("Maria is 34 years old.", skeleton=skeleton).value
    {'age': 34}
    """

    spans: Sequence[Span]
    id: str | None = None

    def __post_init__(self) -> None:
        spans = tuple(map(Span.load, items(self.spans, "a skeleton's spans")))
        object.__setattr__(self, "spans", spans)
        optional(self.id, str, "a skeleton's id")

    @classmethod
    def load(cls, source: object) -> Skeleton:
        """Takes as `source` a skeleton, a list of spans, or elizaOS's JSON as a dict or as text."""
        source = parse(source, "the skeleton")
        if isinstance(source, Skeleton):
            return source
        if isinstance(source, list | tuple):
            return cls(source)
        return cls(*read(source, "the skeleton", "spans", "id"))

    def inside_string(self) -> list[bool]:
        """For each span, whether the literals before it leave a JSON string open.

        Enums and free strings are bare there, and bring their own quotes elsewhere.
        """
        flags = []
        inside = False
        escaped = -1  # the position of the character after a backslash, maybe in the next literal
        for span in self.spans:
            flags.append(inside)
            if span.kind != "literal":
                escaped = -1
                continue
            text = span.value or ""
            for mark in _QUOTE_OR_BACKSLASH.finditer(text):
                if mark.start() == escaped:
                    continue
                if mark[0] == '"':
                    inside = not inside
                elif inside:
                    escaped = mark.end()
            escaped -= len(text)
        return flags

    def is_open_document(self) -> bool:
        """Whether it has a free-json span, in a JSON text whose own keys are fixed and distinct."""
        if not any(span.kind == "free-json" for span in self.spans):
            return False

        def sample(span: Span, inside: bool) -> str:
            if not span.is_free:
                return span.spellings(inside)[0]
            if span.kind in ("enum", "free-string"):
                return spell("\0", inside)
            return '[""]' if span.kind == "free-json" else "null"

        def check_keys(members: list[tuple[str, object]]) -> None:
            if len({key for key, _ in members if "\0" not in key}) < len(members):
                raise ValueError

        try:
            text = "".join(map(sample, self.spans, self.inside_string()))
            json.loads(text, object_pairs_hook=check_keys)
        except (ValueError, RecursionError):
            return False
        return True

    def collapse(self) -> Skeleton:
        """Turn each enum of one value into a literal. Spans keep their positions."""
        spans = [
            Span.literal(span.spellings(inside)[0], span.key)
            if span.kind == "enum" and not span.is_free
            else span
            for span, inside in zip(self.spans, self.inside_string(), strict=True)
        ]
        return Skeleton(spans, self.id)


def spell(value: str, inside_string: bool) -> str:
    """`value` escaped for JSON, in quotes unless a string is already open."""
    text = _quoted(value)
    return text[1:-1] if inside_string else text

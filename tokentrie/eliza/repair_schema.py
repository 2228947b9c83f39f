"""The schema pass of repair: separators, known values and the closing brace of one object."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from tokentrie.constraints.payload import Record, expect, items, mapping, parse
from tokentrie.errors import ConstraintError
from tokentrie.json_scanner import JsonScanner, Node, skip_space

StructuredOutputRepairStatus = Literal["unchanged", "repaired", "ambiguous", "invalid"]


@dataclass(frozen=True, slots=True)
class StructuredOutputRepairResult(Record):
    """What `repair_structured_output` returns.

    Attributes:
        text: The text after repair.
        status: "unchanged", "repaired", "ambiguous" or "invalid". None of them promises that the
            text is complete or valid JSON.
        reason: Why repair stopped, such as "free-span-incomplete", or None.
    """

    text: str
    status: StructuredOutputRepairStatus
    reason: str | None = None


def compared(before: str, after: str, reason: str | None = None) -> StructuredOutputRepairResult:
    status: StructuredOutputRepairStatus = "unchanged" if after == before else "repaired"
    return StructuredOutputRepairResult(after, status, reason)


def required_members(schema: object) -> dict[str, str | None]:
    """Each required key, with its text as a member if the schema allows only one value."""
    if schema is None or isinstance(schema, bool):
        return {}
    keywords = mapping(parse(schema, "the schema"), "a schema")
    properties = mapping(keywords.get("properties", {}), "a schema's properties")
    required = items(keywords.get("required", ()), "a schema's required")
    keys = [expect(key, str, "a required key") for key in required]
    return {key: _known_member(key, properties.get(key)) for key in keys}


def _known_member(key: str, schema: object) -> str | None:
    if not isinstance(schema, Mapping):
        return None
    values = [schema["const"]] if "const" in schema else items(schema.get("enum", ()), "an enum")
    if len(values) != 1:
        return None
    try:
        text = json.dumps(
            {key: values[0]}, ensure_ascii=False, allow_nan=False, separators=(",", ":")
        )
    except (TypeError, ValueError, RecursionError) as error:
        raise ConstraintError(f"the only value of {key!r:.80} is not JSON: {error}") from None
    return expect(text, str, f"the only value of {key!r:.80}")[1:-1]


def repair_object(
    text: str, required: Mapping[str, str | None], *, keep_space: bool = False
) -> StructuredOutputRepairResult:
    """`keep_space` leaves whitespace after commas, for callers that can only append."""
    if not required:
        return compared(text, text)
    reader = _ObjectReader(text, keep_space)
    ending = reader.read()
    if ending not in ("open", "closed", "cut"):
        return StructuredOutputRepairResult(text, "invalid", ending)
    reason = None
    for key, member in required.items():
        if key in reader.keys:
            continue
        if member is None:
            reason = "missing-required-value-ambiguous"
            break
        if ending == "cut":
            return StructuredOutputRepairResult(text, "ambiguous")
        reader.add(member)
    closer = "}" if ending == "open" and reason is None else ""
    return compared(text, "".join(reader.output) + text[reader.position :] + closer, reason)


class _ObjectReader:
    """Copies an object's members to `output`, mending the separators between them."""

    def __init__(self, text: str, keep_space: bool) -> None:
        self.output: list[str] = []
        self.position = 0  # the text before it is in `output`
        self.keys: set[str] = set()
        self._text = text
        self._keep_space = keep_space
        self._after_value = False

    def read(self) -> str:
        """How the object ends, or the reason it is invalid.

        A member can be added at `position` if it is "open" or "closed", but not if it is "cut".
        """
        if self._next() != "{":
            return "not-object"
        self._copy(self.position + 1)
        while True:
            if self._after_value and not self._separator():
                return {"": "open", "}": "closed"}.get(self._next(), "bad-separator")
            if (character := self._next()) != '"':
                at_end = "cut" if self.keys else "open"
                return {"": at_end, "}": "closed"}.get(character, "bad-key")
            key = self._value()
            if key is None or not self._next():
                return "cut"
            if self._next() != ":":
                return "missing-colon"
            self._copy(self.position + 1)
            if self._value() is None:
                return "cut"
            self.keys.add(key.value)
            self._after_value = True

    def add(self, member: str) -> None:
        self.output.append("," + member if self._after_value else member)
        self._after_value = True

    def _copy(self, end: int) -> None:
        self.output.append(self._text[self.position : end])
        self.position = end

    def _next(self) -> str:
        """Copy whitespace, and look at the character after it."""
        self._copy(skip_space(self._text, self.position))
        return self._text[self.position : self.position + 1]

    def _value(self) -> Node | None:
        scanner = JsonScanner()
        self._copy(scanner.scan(self._text, self.position, final=True))
        return scanner.root if scanner.done else None

    def _separator(self) -> bool:
        text = self._text
        start = skip_space(text, self.position)
        mark = text[start : start + 1]
        key = skip_space(text, start + 1) if mark in (",", ";") else start
        before_key = text.startswith('"', key)
        if mark == ",":
            self._copy(start + 1)
        elif before_key:
            self.output.append(",")
        else:
            return False
        if before_key and not (self._keep_space and mark == ","):
            self.position = key
        self._after_value = False
        return True

"""Deterministic repair: add what a skeleton or schema leaves no choice about, and nothing else."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from os.path import commonprefix
from typing import Any

from tokentrie.constraints.payload import expect, mapping, read
from tokentrie.constraints.skeleton.spans import Skeleton
from tokentrie.eliza.repair_schema import (
    StructuredOutputRepairResult,
    StructuredOutputRepairStatus,
    compared,
    repair_object,
    required_members,
)
from tokentrie.eliza.repair_skeleton import AMBIGUOUS, SkeletonWalker


@dataclass(frozen=True, slots=True)
class StructuredOutputRepairOptions:
    """What repair knows about the text.

    Attributes:
        skeleton: The layout that the text should follow.
        json_schema: The schema of its top-level object.
        json_schemas_by_key: Schemas for the skeleton's `free-json` spans, by their keys.
    """

    skeleton: Skeleton | None = None
    json_schema: Mapping[str, Any] | None = None
    json_schemas_by_key: Mapping[str, Any] | None = None

    def __post_init__(self) -> None:
        if self.skeleton is not None:
            object.__setattr__(self, "skeleton", Skeleton.load(self.skeleton))
        # A malformed schema fails here, not at the end of a stream.
        required_members(self.json_schema)
        if self.json_schemas_by_key is not None:
            for schema in mapping(self.json_schemas_by_key, "jsonSchemasByKey").values():
                required_members(schema)

    @classmethod
    def load(cls, source: object = None, **overrides: Any) -> StructuredOutputRepairOptions:
        """Takes as `source` options or their JSON form. Fields set in `overrides` win over it."""
        names = ("skeleton", "json_schema", "json_schemas_by_key")
        if isinstance(source, cls):
            values = [getattr(source, name) for name in names]
        else:
            values = read({} if source is None else source, "the repair options", *names)
        given = {name: value for name, value in overrides.items() if value is not None}
        return cls(**dict(zip(names, values, strict=True)) | given)


def repair_structured_output(
    text: str,
    options: object = None,
    *,
    skeleton: object = None,
    json_schema: Mapping[str, Any] | None = None,
    json_schemas_by_key: Mapping[str, Any] | None = None,
) -> StructuredOutputRepairResult:
    """Adds to cut-off or sloppy JSON what a schema or a skeleton leaves no choice about.

    It never invents a value, closes an open string or edits inside one.

    Args:
        text: The output of a model that had no constraint, or was cut off.
        options: A `StructuredOutputRepairOptions`.
        skeleton, json_schema, json_schemas_by_key: Its fields, which win over it.

    >>> repair_structured_output('{"x":1 "y":true', json_schema={"required": ["x", "y"]}).text
    '{"x":1,"y":true}'
    """
    loaded = StructuredOutputRepairOptions.load(
        options, skeleton=skeleton, json_schema=json_schema, json_schemas_by_key=json_schemas_by_key
    )
    return _repair(expect(text, str, "the text to repair"), loaded, keep_space=False)


def _repair(
    text: str, options: StructuredOutputRepairOptions, *, keep_space: bool
) -> StructuredOutputRepairResult:
    mended = repair_object(text, required_members(options.json_schema), keep_space=keep_space)
    if options.skeleton is None:
        return mended
    schemas = options.json_schemas_by_key or {}
    result = _follow_skeleton(mended.text, options.skeleton, schemas)
    if result.status == "invalid" and mended.text != text:
        # The schema pass must not spoil text that fits the skeleton, as by closing it early.
        unmended = _follow_skeleton(text, options.skeleton, schemas)
        if unmended.status != "invalid":
            return unmended
    if result.status in ("ambiguous", "invalid"):
        return result
    return compared(text, result.text, result.reason)


def _follow_skeleton(
    text: str, skeleton: Skeleton, schemas: Mapping[str, Any]
) -> StructuredOutputRepairResult:
    walker = SkeletonWalker(skeleton)
    walker.feed(text, final=True)
    filling = ""
    if open_value := walker.open_value():
        key, start = open_value
        value = text[start:]
        filled = repair_object(value, required_members(schemas.get(key)), keep_space=True).text
        if filled.startswith(value):
            filling = filled[len(value) :]
            walker.feed(filling, final=True)
    addition, reason = walker.completion()
    if walker.mismatch or reason == AMBIGUOUS:
        status: StructuredOutputRepairStatus = "invalid" if walker.mismatch else "ambiguous"
        return StructuredOutputRepairResult(text, status, reason)
    return compared(text, text + filling + addition, reason)


class StructuredOutputRepairStream:
    """Repairs text as it arrives, only ever by appending. Push a prefill like any other chunk.

    Args:
        options, skeleton, json_schema, json_schemas_by_key: As for `repair_structured_output`.

    >>> stream = StructuredOutputRepairStream(skeleton=[Span.literal('{"n":'), Span.number()])
    >>> stream.push('{"'), stream.push('n":4')
    ('{"n":', '4')
    """

    def __init__(
        self,
        options: object = None,
        *,
        skeleton: object = None,
        json_schema: Mapping[str, Any] | None = None,
        json_schemas_by_key: Mapping[str, Any] | None = None,
    ) -> None:
        self._options = StructuredOutputRepairOptions.load(
            options,
            skeleton=skeleton,
            json_schema=json_schema,
            json_schemas_by_key=json_schemas_by_key,
        )
        self._walker = SkeletonWalker(self._options.skeleton or Skeleton(()))
        self._output: list[str] = []
        self._ahead = ""  # sent before the model wrote it
        self._caught_up = 0  # how much of that the model has written since

    def push(self, chunk: str) -> str:
        """The part of `chunk` not sent yet, then whatever the skeleton forces after it."""
        expect(chunk, str, "a chunk")
        expected = self._ahead[self._caught_up : self._caught_up + len(chunk)]
        repeated = len(commonprefix([chunk, expected]))  # noqa: RUF071 (text, not paths)
        self._caught_up += repeated
        if repeated == len(chunk):
            return ""
        text = self._send(chunk[repeated:])
        self._ahead, self._caught_up = self._send(self._walker.completion()[0]), 0
        return text + self._ahead

    def flush(self) -> str:
        """The last addition: what follows a trailing number, and what the schemas fill or close."""
        text = self.current_text()
        repaired = _repair(text, self._options, keep_space=True).text
        addition = self._send(repaired[len(text) :] if repaired.startswith(text) else "")
        self._ahead += addition
        return addition

    def current_text(self) -> str:
        """All output so far."""
        self._output = ["".join(self._output)]
        return self._output[0]

    def _send(self, text: str) -> str:
        self._output.append(text)
        self._walker.feed(text)
        return text

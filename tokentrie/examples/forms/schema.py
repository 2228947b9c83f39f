"""The form of a JSON Schema or a Python type, on which those of tools and skeletons build."""

from __future__ import annotations

import copy
import dataclasses
import itertools
import json
from collections.abc import Iterator
from typing import Any, Self, TypeAlias

from tokentrie.constraints._automaton import Automaton
from tokentrie.constraints.constraint import Constraint
from tokentrie.constraints.json_rules import new_program
from tokentrie.constraints.quoting import awaits_text, bound
from tokentrie.constraints.schema import shapes
from tokentrie.constraints.schema.language import Reading
from tokentrie.constraints.skeleton.lowering import lower_skeleton
from tokentrie.constraints.skeleton.spans import Skeleton, Span
from tokentrie.constraints.types.typed import typed_schema
from tokentrie.examples.forms.base import Compile, Form
from tokentrie.examples.validity import Gap, Shapes, has_gaps

Part: TypeAlias = str | Span
"""Text, or a gap."""


def json_parts(draft: Any) -> Iterator[Part]:
    if not has_gaps(draft):
        yield shapes.spell(draft)
    elif isinstance(draft, Gap):
        yield Span.string() if draft.is_string else Span.json()
    else:
        is_object = isinstance(draft, dict)
        for index, key in enumerate(draft):
            yield ", " if index else "[{"[is_object]
            if is_object:
                yield f"{shapes.spell(key)}: "
            yield from json_parts(draft[key] if is_object else key)
        yield "]}"[is_object]


class SchemaForm(Form):
    def __init__(self, source: Any, compile: Compile) -> None:
        super().__init__()
        self.constraint, self.shapes, self.source = self._open(source, compile)
        self._awaits_text = awaits_text(self.constraint)

    def _open(self, source: Any, compile: Compile) -> tuple[Constraint, Shapes, Any]:
        constraint = compile({"schema": source})
        assert isinstance(constraint.source, Reading)
        return constraint, shapes.leaves(constraint.source.shape), typed_schema(source).schema

    def for_text(self, text: str) -> Self:
        if not self._awaits_text:
            return self
        own = copy.copy(self)
        own.constraint = constraint = bound(self.constraint, text)
        own._awaits_text = False
        assert isinstance(constraint.source, Reading)
        assert constraint.quotable
        own.shapes = shapes.leaves(constraint.source.shape_for(constraint.quotable))
        return own

    def parts(self, draft: Any) -> Iterator[Part]:
        return json_parts(draft)

    def text(self, draft: Any) -> str:
        return "".join(map(str, self.parts(draft)))

    def accepts(self, text: str) -> bool:
        return self.constraint.accepts(text)

    def load(self, text: str) -> Any:
        return self.constraint.load(text)

    def plain(self, text: str) -> Any:
        return json.loads(text)

    def around(self, draft: Any) -> Constraint:
        from tokentrie.constraints.wrappers import Both  # most tasks leave no gaps

        if isinstance(draft, Gap):
            return self.constraint
        spans: list[Span] = []
        for is_text, run in itertools.groupby(self.parts(draft), lambda p: isinstance(p, str)):
            parts: list[Any] = list(run)
            spans += [Span.literal("".join(parts))] if is_text else parts
        program, vocabulary = new_program(), self.constraint.vocabulary
        gaps = Automaton(program, lower_skeleton(Skeleton(spans), program), vocabulary)
        language = Both(gaps, self.constraint.language, vocabulary)
        return dataclasses.replace(self.constraint, language=language)

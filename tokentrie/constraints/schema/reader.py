"""Checks a JSON Schema and reduces it to a shape: references followed, combinations multiplied.

A shape may leave out valid values, but holds no invalid one. So to prove that a schema does not
apply, a second, loose reading is made, which errs on the other side.
"""

from __future__ import annotations

import json
from collections.abc import Hashable, Sequence
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Any, Final

from tokentrie.constraints.schema.applicators import (
    Condition,
    Denial,
    Options,
    unevaluated,
    with_mark,
)
from tokentrie.constraints.schema.cases import MAX_CASES, union_of_cases
from tokentrie.constraints.schema.conjunction import Choice, Conjunction, is_read_loosely, refused
from tokentrie.constraints.schema.formats import is_enforced
from tokentrie.constraints.schema.keywords import refusal
from tokentrie.constraints.schema.kinds import NULL, PLAIN, merge
from tokentrie.constraints.schema.negation import loosened, violations
from tokentrie.constraints.schema.objects import is_left_out, listed_names
from tokentrie.constraints.schema.parts import (
    MAX_COUNT,
    Derived,
    Part,
    denied,
    identity,
)
from tokentrie.constraints.schema.quotes import NothingToQuoteError, Quotable
from tokentrie.constraints.schema.references import Document
from tokentrie.constraints.schema.relations import Relations, TooLargeError, are_tagged_apart
from tokentrie.constraints.schema.shapes import (
    ANYTHING,
    Constants,
    Described,
    Reference,
    Shape,
    bare,
    described_union,
    json_path,
    leaves,
    options_of,
)
from tokentrie.errors import ConstraintError

MAX_DEPTH: Final = 100
"""Schemas within schemas, those reached through references included."""

_ONLY_NULL: Final[Part] = (Derived(type="null"), ())


def read_schema(schema: object, quotable: Quotable | None = None) -> Shape:
    """Raises ConstraintError if the schema is malformed, unsupported or unsatisfiable."""
    document, relations = Document(schema), Relations(quotable)
    endless: set[Hashable] = set()
    try:
        while True:
            reader = _Reader(document, relations, endless)
            shape = reader.read([(schema, ())])
            if not (found := reader.endless_references()):
                break
            endless |= found  # Read again, knowing that no value satisfies these.
        if relations.least_values(shape) > MAX_COUNT:
            raise ConstraintError(f"the schema asks for answers of over {MAX_COUNT} values")
    except RecursionError:
        raise ConstraintError("the schema is nested too deeply") from None
    if shape is None and quotable:
        raise NothingToQuoteError
    if shape is None:
        raise reader.dead_end or ConstraintError("no value satisfies the schema")
    return shape


class _Reader:
    def __init__(
        self,
        document: Document,
        relations: Relations,
        endless: set[Hashable],
        *,
        is_loose: bool = False,
    ) -> None:
        self.dead_end: ConstraintError | None = None
        """Why the schema that was read last has no value, if that is known."""
        self._document, self._relations, self._is_loose = document, relations, is_loose
        self._known: dict[Hashable, Reference | None] = dict.fromkeys(endless)
        self._finished: dict[Reference, Hashable] = {}
        self._members: dict[Hashable, tuple[Shape | None, int]] = {}
        self._recursive = False
        self._depth = self._containers = self._open_cases = 0
        self._without_null: dict[Shape | None, Shape | None] = {}

    @cached_property
    def _loose(self) -> _Reader:
        return (
            self if self._is_loose else _Reader(self._document, Relations(), set(), is_loose=True)
        )

    def read(
        self, schemas: list[Part], parts: Sequence[Part] = (), choices: Sequence[Choice] = ()
    ) -> Shape | None:
        """The values that satisfy all `schemas`, and the `parts` and `choices` gathered before."""
        self._relations.spend(1 + (len(parts) + len(choices)) // 4)
        if len(schemas) == 1 and not (parts or choices):
            schema = schemas[0][0]  # Most schemas are a bare scalar type.
            if type(schema) is dict and len(schema) == 1:
                name = schema.get("type")
                if type(name) is str and name in PLAIN:
                    return PLAIN[name]
        whole = Conjunction(self._document, self._relations, parts, choices)
        if not whole.gather(schemas):
            return None
        self._depth += 1
        if self._depth - self._open_cases > MAX_DEPTH:
            raise ConstraintError(f"the schema is nested over {MAX_DEPTH} levels deep")
        shape = strict = self._split(whole) if whole.reference is None else self._share(whole)
        if any(schema.get("nullable") is True for schema in whole.met):
            null = Conjunction(self._document, self._relations, [*parts, _ONLY_NULL], choices)
            null.waives_nullable = True
            if null.gather(schemas) and self._split(null):
                shown = shape.shown if isinstance(shape, Described) else [shape]
                if NULL not in shown:
                    shape = described_union([shape, NULL])
        self._depth -= 1
        is_nullable = shape is not strict
        shape = shape and _with_annotations(shape, whole.met)
        if is_nullable:
            self._without_null[shape] = strict
        return shape

    def _read_member(self, schemas: list[Part]) -> Shape | None:
        """Cases have most members in common. Each copy is lowered, though, so each is paid for."""
        key = None
        if self._open_cases or self._is_loose:
            key = tuple(identity(part) for part in schemas if part[0] is not True)
        if key in self._members:
            shape, steps = self._members[key]
            self._relations.spend(1 if self._is_loose else steps)
            return shape
        before, earlier = self._relations.steps, self.dead_end
        self._containers += 1
        shape = self.read(schemas)
        self._containers -= 1
        if shape or self._open_cases:
            self.dead_end = earlier
        elif self.dead_end is earlier and type(schemas[0][0]) is dict:
            place = json_path(schemas[0][1])
            self.dead_end = ConstraintError(f"no value satisfies the schema at {place}")
        if key is not None:
            self._members[key] = shape, self._relations.steps - before
        return shape

    def _share(self, whole: Conjunction) -> Shape | None:
        key = whole.identity()
        if key in self._known:
            reference = self._known[key]
            self._recursive |= reference is not None and reference not in self._finished
            return reference
        reference = self._known[key] = Reference(whole.reference or ())
        reference.target = self._split(whole)
        reference.least_values = self._relations.least_values(reference.target)
        self._finished[reference] = key
        if reference.target is None:
            self._known[key] = None
        return self._known[key]

    def _split(self, whole: Conjunction) -> Shape | None:
        parts, choices = whole.parts, whole.ordered_choices()
        if self._is_loose:
            choices = [each for each in choices if is_read_loosely(each)]
        elif choices and not isinstance(choices[0], Options):
            if not (context := self._loose.read([], parts)):
                return None
            while choices and self._cannot_hold(context, choices[0]):
                if (
                    isinstance(first := choices.pop(0), Condition)
                    and first.otherwise[0] is not True
                ):
                    return self._cases(first, [with_mark(first.otherwise, parts)], parts, choices)
        if not choices:
            return self._merge(parts) if parts else ANYTHING
        first, *later = choices
        if isinstance(first, Denial):
            ways = violations(self._document, first.test, listed_names(parts), self._relations)
        elif isinstance(first, Condition):
            met = with_mark(first.test, parts) + with_mark(first.then, parts)
            ways = [met, [*with_mark(first.otherwise, parts), denied(first.test)]]
            if first.keyword != "if" and is_left_out(str(first.path[-1]), parts):
                del ways[0]  # A dependency does not bring in the key that it depends on.
        elif first.keyword == "contains":
            ways = [[option] for option in first.listed]
        else:
            return self._options(first, parts, later)
        return self._cases(first, ways, parts, later)

    def _cannot_hold(self, context: Shape, choice: Choice) -> bool:
        if isinstance(choice, Options):
            return False
        return self._loose._relations.excludes(context, self._loose._read_member([choice.test]))

    def _cases(
        self, choice: Choice, ways: list[list[Part]], parts: list[Part], later: list[Choice]
    ) -> Shape | None:
        self._open_cases += 1
        try:
            shape = union_of_cases([self.read(way, parts, later) for way in ways])
        except TooLargeError as error:
            raise refused(choice, f"with its cases multiplied out, {error}") from None
        self._open_cases -= 1
        if shape is None:
            self.dead_end = refused(choice, "no value that can be generated satisfies it")
        elif len(options_of(shape)) > MAX_CASES:
            raise refused(choice, f"with the keywords beside it, it has over {MAX_CASES} cases")
        return shape

    def _options(self, choice: Options, parts: list[Part], later: list[Choice]) -> Shape | None:
        """An option of `oneOf` is kept to the values that fail those which it overlaps."""
        branches = [with_mark(option, parts) for option in choice.listed]
        options = [self.read(branch, parts, later) for branch in branches]
        if choice.keyword == "anyOf" or self._is_loose:
            return described_union(options)
        # Where several options are `nullable`, null is meant to be valid.
        written = [bare(self._without_null.get(option, option)) for option in options]
        rivals = [self._loose.read([option], parts) for option in choice.listed]
        if are_tagged_apart(rivals):
            return described_union(options)
        for index, own in enumerate(written):
            overlapped = [
                denied(choice.listed[at])
                for at, rival in enumerate(rivals)
                if at != index and not self._loose._relations.excludes(own, rival)
            ]
            if overlapped:
                options[index] = self.read(branches[index] + overlapped, parts, later)
        if any(written) and not any(options):
            self.dead_end = refused(choice, "each value would satisfy two options; use anyOf")
        return described_union(options)

    def _merge(self, parts: list[Part]) -> Shape | None:
        if self._is_loose:
            parts = [(loosened(schema), path) for schema, path in parts]
        else:
            parts = [*parts, *unevaluated(self._document, parts)]
        return merge(parts, self._read_member, self._relations, nested=self._containers > 0)

    def endless_references(self) -> set[Hashable]:
        """The recursions that have no way out."""
        if not self._recursive:
            return set()
        leading = {reference: _leading(reference.target) for reference in self._finished}
        try:
            TopologicalSorter(leading).prepare()
        except CycleError as error:
            raise refusal("$ref", error.args[1][0].path, "it refers to itself") from None
        finite: set[Reference] = set()
        count = -1
        while count < len(finite):
            count = len(finite)
            for reference in self._finished:
                if reference not in finite and self._relations.is_finite(reference.target, finite):
                    finite.add(reference)
        return {key for reference, key in self._finished.items() if reference not in finite}


def _with_annotations(shape: Shape, schemas: list[dict[str, Any]]) -> Shape:
    texts = (" ".join(str(schema.get("description") or "").split()) for schema in schemas[::-1])
    descriptions = [text for text in dict.fromkeys(texts) if text]
    default = next((schema["default"] for schema in schemas if "default" in schema), None)
    # Shown the default of a free string, a small model copies it in place of the text's value.
    if isinstance(default, int | float) or (isinstance(default, str) and _is_listed(shape)):
        descriptions.append(f"default {json.dumps(default, ensure_ascii=False)}")
    names = [schema["format"] for schema in schemas if "format" in schema]
    formats = [name for name in names if not is_enforced(name)]
    # A `{}` that was written out is shown, as in `[any, ...]`; one that was left out is not.
    if descriptions or formats or (shape is ANYTHING and schemas):
        return Described(options_of(shape), [shape], descriptions, formats, shares_notes=True)
    return shape


def _is_listed(shape: Shape) -> bool:
    return all(isinstance(leaf, Constants) for leaf in leaves(shape))


def _leading(shape: Shape | None) -> list[Reference]:
    return (
        [option for option in options_of(shape) if isinstance(option, Reference)] if shape else []
    )

"""Checks a JSON Schema and reduces it to a shape: references followed, combinations multiplied."""

import re
from collections.abc import Hashable, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import permutations
from typing import Any, Final
from urllib.parse import unquote

from tokentrie.constraints.schema.formats import is_enforced
from tokentrie.constraints.schema.keywords import (
    APPLICATORS,
    KEYWORDS,
    TYPES,
    checked_keywords,
    refusal,
)
from tokentrie.constraints.schema.kinds import (
    BOOLEANS,
    MAX_COUNT,
    NULL,
    Part,
    read_array,
    read_number,
    read_object,
    read_text,
)
from tokentrie.constraints.schema.relations import Relations
from tokentrie.constraints.schema.shapes import (
    ANY_TEXT,
    ANYTHING,
    Array,
    Constants,
    Described,
    Number,
    Object,
    Path,
    Reference,
    Shape,
    bare,
    constants,
    described_union,
    json_path,
    options_of,
)
from tokentrie.errors import ConstraintError

MAX_DEPTH: Final = 100
"""Schemas within schemas, those reached through references included."""

_PLAIN: Final[dict[str, Shape]] = {
    "string": ANY_TEXT,
    "integer": Number(integer=True),
    "number": Number(integer=False),
    "boolean": BOOLEANS,
    "null": NULL,
}
_BEYOND_TYPE: Final = KEYWORDS - {"type"}
_BEYOND_VALUES: Final = _BEYOND_TYPE - APPLICATORS - {"enum", "const"}
_ONLY_NULL: Final[Part] = ({"type": "null"}, ())
_EARLY_DRAFT: Final = re.compile(r"draft-0[0-3]")


def read_schema(schema: object) -> Shape:
    """Raises ConstraintError if the schema is malformed, unsupported or unsatisfiable."""
    relations = Relations()
    endless: set[Hashable] = set()
    try:
        while True:
            reader = _Reader(schema, relations, endless)
            shape = reader.read([(schema, ())])
            if not (found := reader.endless_references()):
                break
            endless |= found  # Read again, knowing that no value satisfies these.
        if relations.least_values(shape) > MAX_COUNT:
            raise ConstraintError(f"the schema asks for answers of over {MAX_COUNT} values")
    except RecursionError:
        raise ConstraintError("the schema is nested too deeply") from None
    if shape is None:
        raise ConstraintError("no value satisfies the schema")
    return shape


class _Conjunction:
    """Everything that applies to one value."""

    __slots__ = ("choices", "met", "parts", "reference", "seen", "waives_nullable")

    def __init__(self, parts: Sequence[Part], choices: Sequence[Part]) -> None:
        self.parts = list(parts)
        self.choices = list(choices)  # The lists of options of each anyOf and oneOf.
        self.reference: Path | None = None
        self.seen: set[int] = set()
        self.met: list[dict[str, Any]] = []  # Those with only annotations too; the outermost first.
        self.waives_nullable = False


class _Reader:
    def __init__(self, root: Any, relations: Relations, endless: set[Hashable]) -> None:
        self._root = root
        self._relations = relations
        self._known: dict[Hashable, Reference | None] = dict.fromkeys(endless)
        self._finished: dict[Reference, Hashable] = {}
        self._recursive = False
        self._depth = 0
        self._containers = 0
        self._without_null: dict[Shape | None, Shape | None] = {}

    def read(
        self, schemas: list[Part], parts: Sequence[Part] = (), choices: Sequence[Part] = ()
    ) -> Shape | None:
        """The values that satisfy all `schemas`, and the `parts` and `choices` gathered before."""
        self._relations.spend(1 + len(parts) + len(choices))
        if len(schemas) == 1 and not (parts or choices):
            schema = schemas[0][0]  # Most schemas are a bare scalar type.
            if type(schema) is dict and len(schema) == 1:
                name = schema.get("type")
                if type(name) is str and name in _PLAIN:
                    return _PLAIN[name]
        whole = _Conjunction(parts, choices)
        if not all(self._gather(*part, whole) for part in schemas):
            return None
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise ConstraintError(f"the schema is nested over {MAX_DEPTH} levels deep")
        shape = strict = self._split(whole) if whole.reference is None else self._share(whole)
        if any(schema.get("nullable") is True for schema in whole.met):
            null = _Conjunction([*parts, _ONLY_NULL], choices)
            null.waives_nullable = True
            if all(self._gather(*part, null) for part in schemas) and self._split(null):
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
        self._containers += 1
        shape = self.read(schemas)
        self._containers -= 1
        return shape

    def _gather(self, schema: Any, path: Path, whole: _Conjunction) -> bool:
        if isinstance(schema, bool):
            return schema
        if not isinstance(schema, dict):
            raise ConstraintError(f"the schema at {json_path(path)} is not an object or a boolean")
        if whole.waives_nullable and schema.get("nullable") is True:
            return True
        whole.met.append(schema)
        keywords = checked_keywords(schema, path)
        if APPLICATORS.isdisjoint(keywords):
            if keywords:
                whole.parts.append((schema, path))
            return True
        if id(schema) in whole.seen:
            raise refusal("$ref", path, "it refers to itself")
        whole.seen.add(id(schema))
        # Keys are written in the order declared, also where some are declared in an allOf.
        own = "properties" if "properties" in schema else min(set(keywords) - APPLICATORS or [""])
        for keyword in keywords:
            inner: list[Part] = []
            if keyword == own:
                whole.parts.append((schema, path))
            elif keyword == "$ref":
                whole.reference, inner = path, [self._follow(schema[keyword], path)]
            elif keyword == "allOf":
                inner = [(each, (*path, keyword, at)) for at, each in enumerate(schema[keyword])]
            elif keyword == "extends":
                inner = self._bases(schema[keyword], path)
            elif keyword in APPLICATORS:
                whole.choices.append((schema[keyword], (*path, keyword)))
            self._relations.spend(len(inner))
            if not all(self._gather(*part, whole) for part in inner):
                return False
        whole.seen.remove(id(schema))
        return True

    def _bases(self, bases: object, path: Path) -> list[Part]:
        """Draft 3's `extends` is `allOf` by an older name."""
        if isinstance(bases, list | tuple):
            return [(base, (*path, "extends", index)) for index, base in enumerate(bases)]
        if not isinstance(bases, str):
            return [(bases, (*path, "extends"))]
        if bases.startswith("#"):
            return [self._follow(bases, path)]
        if not _EARLY_DRAFT.search(str(self._root.get("$schema"))):
            return []  # Later it is no keyword, and a bare name is no schema.
        raise refusal("extends", path, f"{bases!r:.80} is not a JSON pointer into this schema")

    def _follow(self, reference: str, path: Path) -> Part:
        address, _, pointer = reference.partition("#")
        target, start, node = self._root, 0, self._root
        for depth, step in enumerate(path, 1):  # A nested $id starts a document of its own.
            node = node[step]
            if isinstance(node, dict) and str(node.get("$id", "#"))[:1] not in "#/":
                target, start = (node, depth) if isinstance(node["$id"], str) else (target, start)
        own_address = str(target.get("$id", target.get("id", ""))).removesuffix("#")
        if address not in ("", own_address) or pointer[:1] not in ("", "/"):
            raise refusal("$ref", path, f"{reference!r} is not a JSON pointer into this schema")
        steps = list(path[:start])
        for escaped in unquote(pointer).split("/")[1:]:
            name = escaped.replace("~1", "/").replace("~0", "~")
            try:
                steps.append(int(name) if isinstance(target, list | tuple) else name)
                target = target[steps[-1]]
            except (LookupError, TypeError, ValueError):
                raise refusal("$ref", path, f"nothing is at {reference!r}") from None
        return target, tuple(steps)

    def _share(self, whole: _Conjunction) -> Shape | None:
        whole.parts = list({id(part[0]): part for part in whole.parts}.values())
        whole.choices = list({part[1]: part for part in whole.choices}.values())
        key = tuple(path for _, path in whole.parts), tuple(path for _, path in whole.choices)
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

    def _split(self, whole: _Conjunction) -> Shape | None:
        if not whole.choices:
            return self._merge(whole.parts) if whole.parts else ANYTHING
        (listed, path), *later = whole.choices
        options = [
            self.read([(option, (*path, index))], whole.parts, later)
            for index, option in enumerate(listed)
        ]
        shape = described_union(options)
        if path[-1] == "oneOf" and not self._exclusive(options):
            raise refusal("oneOf", path[:-1], "one value might satisfy two options; use anyOf")
        return shape

    def _exclusive(self, options: list[Shape | None]) -> bool:
        """Where several options are `nullable`, null is meant to be valid."""
        options = [bare(self._without_null.get(option, option)) for option in options]
        listed = [option.values for option in options if isinstance(option, Constants)]
        if len(listed) == sum(map(bool, options)):
            return sum(map(len, listed)) == len(set().union(*listed))
        return all(self._relations.excludes(*pair) for pair in permutations(options, 2))

    def _merge(self, parts: list[Part]) -> Shape | None:
        names: Sequence[str] = TYPES
        listed: Constants | None = None
        for schema, _ in parts:
            if "type" in schema:
                given = [schema["type"]] if isinstance(schema["type"], str) else schema["type"]
                given = [*given, "integer"] if "number" in given else given
                names = [name for name in dict.fromkeys(given) if name in names]
            for keyword in ("enum", "const"):
                if keyword in schema:
                    values = schema["enum"] if keyword == "enum" else [schema["const"]]
                    self._relations.spend(len(values) // 8)
                    if listed:
                        values = [each for each in values if self._relations.admits(listed, each)]
                    listed = constants(values)
        if listed and "string" in names and all(type(value) is str for value in listed.values):
            if all(_BEYOND_VALUES.isdisjoint(schema) for schema, _ in parts):
                return listed if listed.values else None
            names = ["string"]
        if "number" in names:
            names = [name for name in names if name != "integer"]
        options = [self._of_type(name, parts) for name in names]
        shape = described_union(options, shares_notes=True)
        if not any("type" in schema for schema, _ in parts):
            # Any type is valid, but the one that has keywords is the one that is meant.
            meant = [option for option in options if option and _is_constrained(option)]
            shape = shape and Described(options_of(shape), meant or [ANYTHING], shares_notes=True)
        if listed:
            valid = [each for each in listed.values.values() if self._relations.admits(shape, each)]
            return constants(valid) if valid else None
        return shape

    def _of_type(self, name: str, parts: list[Part]) -> Shape | None:
        if name == "object":
            return read_object(
                parts, self._read_member, self._relations, nested=self._containers > 0
            )
        if name == "array":
            return read_array(parts, self._read_member)
        if name == "string":
            return read_text(parts)
        if name in ("number", "integer"):
            return read_number(parts, integer=name == "integer")
        return _PLAIN[name]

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


def _is_constrained(shape: Shape) -> bool:
    match shape:
        case Object():
            return bool(shape.fields or shape.key) or shape.unlisted() != [(None, ANYTHING)]
        case Array():
            return bool(shape.prefix or shape.fewest or shape.most) or shape.rest is not ANYTHING
        case Number():
            return bool(shape.limits)
    return shape not in (ANY_TEXT, BOOLEANS, NULL)


def _with_annotations(shape: Shape, schemas: list[dict[str, Any]]) -> Shape:
    texts = (" ".join(str(schema.get("description") or "").split()) for schema in schemas[::-1])
    descriptions = [text for text in dict.fromkeys(texts) if text]
    names = [schema["format"] for schema in schemas if "format" in schema]
    formats = [name for name in names if not is_enforced(name)]
    # A `{}` that was written out is shown, as in `[any, ...]`; one that was left out is not.
    if descriptions or formats or (shape is ANYTHING and schemas):
        return Described(options_of(shape), [shape], descriptions, formats, shares_notes=True)
    return shape


def _leading(shape: Shape | None) -> list[Reference]:
    return (
        [option for option in options_of(shape) if isinstance(option, Reference)] if shape else []
    )

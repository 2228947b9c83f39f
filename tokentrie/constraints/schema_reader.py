"""Checks a JSON Schema and reduces it to a shape: references followed, combinations multiplied."""

from collections.abc import Hashable, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import permutations
from typing import Any, Final
from urllib.parse import unquote

from tokentrie.constraints.schema_keywords import (
    APPLICATORS,
    KEYWORDS,
    TYPES,
    checked_keywords,
    refusal,
)
from tokentrie.constraints.schema_types import (
    BOOLEANS,
    MAX_COUNT,
    NULL,
    Part,
    read_array,
    read_number,
    read_object,
    read_text,
)
from tokentrie.constraints.shape_relations import Relations
from tokentrie.constraints.shapes import (
    ANY_TEXT,
    ANYTHING,
    Constants,
    Number,
    Path,
    Reference,
    Shape,
    Union,
    constants,
    json_path,
    union,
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

    __slots__ = ("choices", "parts", "reference", "seen")

    def __init__(self, parts: Sequence[Part], choices: Sequence[Part]) -> None:
        self.parts = list(parts)
        self.choices = list(choices)  # The lists of options of each anyOf and oneOf.
        self.reference: Path | None = None
        self.seen: set[int] = set()


class _Reader:
    def __init__(self, root: Any, relations: Relations, endless: set[Hashable]) -> None:
        self._root = root
        self._relations = relations
        self._known: dict[Hashable, Reference | None] = dict.fromkeys(endless)
        self._finished: dict[Reference, Hashable] = {}
        self._recursive = False
        self._depth = 0
        self._draft_3 = isinstance(root, dict) and "draft-03" in str(root.get("$schema"))

    def read(
        self, schemas: list[Part], parts: Sequence[Part] = (), choices: Sequence[Part] = ()
    ) -> Shape | None:
        """The values that satisfy all `schemas`, and the `parts` and `choices` gathered before."""
        self._relations.spend(1 + len(parts) + len(choices))
        if len(schemas) == 1 and not (parts or choices or self._draft_3):
            schema = schemas[0][0]  # Most schemas are a bare scalar type.
            if type(schema) is dict and _BEYOND_TYPE.isdisjoint(schema):
                name = schema.get("type")
                if type(name) is str and name in _PLAIN:
                    return _PLAIN[name]
        whole = _Conjunction(parts, choices)
        for schema, path in schemas:
            if not self._gather(schema, path, whole):
                return None
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise ConstraintError(f"the schema is nested over {MAX_DEPTH} levels deep")
        shape = self._split(whole) if whole.reference is None else self._share(whole)
        self._depth -= 1
        return shape

    def _gather(self, schema: Any, path: Path, whole: _Conjunction) -> bool:
        if isinstance(schema, bool):
            return schema
        if not isinstance(schema, dict):
            raise ConstraintError(f"the schema at {json_path(path)} is not an object or a boolean")
        if self._draft_3 and "extends" in schema:
            raise refusal("extends", path)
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
            elif keyword in APPLICATORS:
                whole.choices.append((schema[keyword], (*path, keyword)))
            self._relations.spend(len(inner))
            if not all(self._gather(*part, whole) for part in inner):
                return False
        whole.seen.remove(id(schema))
        return True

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
        shape = union(options)
        if path[-1] == "oneOf" and not self._exclusive(options, shape):
            raise refusal("oneOf", path[:-1], "one value might satisfy two options; use anyOf")
        return shape

    def _exclusive(self, options: list[Shape | None], merged: Shape | None) -> bool:
        if isinstance(merged, Constants):
            counts = (len(option.values) for option in options if isinstance(option, Constants))
            return sum(counts) == len(merged.values)
        return all(self._relations.excludes(*pair) for pair in permutations(options, 2))

    def _merge(self, parts: list[Part]) -> Shape | None:
        names: Sequence[str] = TYPES
        listed: Constants | None = None
        for schema, _ in parts:
            if "type" in schema:
                given = [schema["type"]] if isinstance(schema["type"], str) else schema["type"]
                given = [*given, "integer"] if "number" in given else given
                names = [name for name in names if name in given]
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
        shape = options[0] if len(options) == 1 else union(options)
        if listed:
            valid = [each for each in listed.values.values() if self._relations.admits(shape, each)]
            return constants(valid) if valid else None
        return shape

    def _of_type(self, name: str, parts: list[Part]) -> Shape | None:
        if name == "object":
            return read_object(parts, self.read, self._relations)
        if name == "array":
            return read_array(parts, self.read)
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


def _leading(shape: Shape | None) -> list[Reference]:
    options = shape.options if isinstance(shape, Union) else [shape]
    return [option for option in options if isinstance(option, Reference)]

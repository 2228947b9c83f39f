"""The shape of a value under several schemas, none of which leaves a choice open."""

from collections.abc import Sequence
from typing import Any, Final

from tokentrie.constraints.schema.arrays import read_array
from tokentrie.constraints.schema.keywords import APPLICATORS, KEYWORDS, TYPES
from tokentrie.constraints.schema.objects import read_object
from tokentrie.constraints.schema.parts import (
    EXCLUDED,
    FRACTIONAL,
    UNLIKE,
    Derived,
    Part,
    Read,
    given,
)
from tokentrie.constraints.schema.relations import Relations
from tokentrie.constraints.schema.scalars import read_number, read_text
from tokentrie.constraints.schema.shapes import (
    ANY_TEXT,
    ANYTHING,
    Array,
    Constants,
    Described,
    Number,
    Object,
    Shape,
    constants,
    described_union,
    fingerprint,
    options_of,
)

NULL: Final = constants([None])
BOOLEANS: Final = constants([True, False])
PLAIN: Final[dict[str, Shape]] = {
    "string": ANY_TEXT,
    "integer": Number(integer=True),
    "number": Number(integer=False),
    "boolean": BOOLEANS,
    "null": NULL,
}

_BEYOND_VALUES: Final = KEYWORDS - APPLICATORS - {"type", "enum", "const"} | {UNLIKE, FRACTIONAL}


def merge(parts: list[Part], read: Read, relations: Relations, *, nested: bool) -> Shape | None:
    names: Sequence[str] = TYPES
    listed: Constants | None = None
    for schema, _ in parts:
        if "type" in schema:
            types = [schema["type"]] if isinstance(schema["type"], str) else schema["type"]
            types = [*types, "integer"] if "number" in types else types
            names = [name for name in dict.fromkeys(types) if name in names]
        for keyword in ("enum", "const"):
            if keyword in schema:
                values = schema["enum"] if keyword == "enum" else [schema["const"]]
                relations.spend(len(values) // 8)
                if listed:
                    values = [each for each in values if relations.admits(listed, each)]
                listed = constants(values)
    excluded = [value for values, _ in given(parts, EXCLUDED) for value in values]
    if listed and excluded:
        listed, excluded = _without(listed, excluded) or constants([]), []
    if listed and "string" in names and all(type(value) is str for value in listed.values):
        if all(_BEYOND_VALUES.isdisjoint(schema) for schema, _ in parts):
            return listed if listed.values else None
        names = ["string"]
    if "number" in names:
        names = [name for name in names if name != "integer"]
    relations.spend(len(excluded))

    def of_type(name: str) -> Shape | None:
        if name == "string":
            return read_text(parts, excluded, relations)
        if name in ("number", "integer"):
            return read_number(parts, excluded, integer=name == "integer")
        if name in ("boolean", "null"):
            return _without(BOOLEANS if name == "boolean" else NULL, excluded)
        kind = dict if name == "object" else list | tuple
        barred = [value for value in excluded if isinstance(value, kind)]
        filled = Derived(minItems=1, minProperties=1), parts[0][1]
        own = parts if all(barred) else [*parts, filled]
        if name == "object":
            shape = read_object(own, read, relations, nested=nested)
        else:
            shape = read_array(own, read, relations)
        return None if any(relations.admits(shape, value) for value in barred) else shape

    options = list(map(of_type, names))
    shape = described_union(options, shares_notes=True)
    if not any("type" in schema for schema, _ in parts):
        # Any type is valid, but the one that has keywords is the one that is meant.
        meant = [option for option in options if option and _is_constrained(option)]
        shape = shape and Described(options_of(shape), meant or [ANYTHING], shares_notes=True)
    if listed:
        valid = [each for each in listed.values.values() if relations.admits(shape, each)]
        return constants(valid) if valid else None
    return shape


def _without(listed: Constants, excluded: list[Any]) -> Constants | None:
    barred = set(map(fingerprint, excluded))
    if barred.isdisjoint(listed.values):
        return listed
    kept = {key: value for key, value in listed.values.items() if key not in barred}
    return Constants(kept) if kept else None


def _is_constrained(shape: Shape) -> bool:
    match shape:
        case Object():
            return bool(shape.fields or shape.key) or shape.unlisted() != [(None, ANYTHING)]
        case Array():
            return bool(shape.prefix or shape.fewest or shape.most) or shape.rest is not ANYTHING
        case Number():
            return bool(shape.limits)
    return shape not in (ANY_TEXT, BOOLEANS, NULL)

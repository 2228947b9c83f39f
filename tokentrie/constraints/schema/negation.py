"""The ways in which a value can fail a schema.

Each way is certain to fail it. Ways that cannot be written down are left out, so an answer under
`not` is always valid, but not every valid value can be an answer.
"""

from collections.abc import Collection, Iterator
from itertools import combinations
from typing import Any, Final

from tokentrie.constraints.schema.applicators import (
    Condition,
    always_applied,
    choices_of,
    item_keywords,
)
from tokentrie.constraints.schema.formats import FORMAT_SIGNS
from tokentrie.constraints.schema.keywords import APPLICATORS, BOUNDS, QUOTE, TYPES, checked
from tokentrie.constraints.schema.objects import member_parts
from tokentrie.constraints.schema.parts import (
    EXCLUDED,
    FRACTIONAL,
    MAX_COUNT,
    TAG,
    UNLIKE,
    Derived,
    Part,
    Placed,
    denied,
)
from tokentrie.constraints.schema.references import Document
from tokentrie.constraints.schema.relations import Relations
from tokentrie.constraints.schema.scalars import number_limits
from tokentrie.constraints.schema.shapes import Path

FULLY_DENIED: Final = frozenset({"type", "enum", "const", "minLength", "maxLength", *BOUNDS})
"""The keywords of which no way to fail is left out."""

_OPPOSITES: Final = {
    "minimum": "exclusiveMaximum",
    "maximum": "exclusiveMinimum",
    "exclusiveMinimum": "maximum",
    "exclusiveMaximum": "minimum",
}
_COUNTED: Final = {"Length": "string", "Items": "array", "Properties": "object"}
_READ_IN_PART: Final = frozenset(
    {"format", "uniqueItems", "minProperties", "maxProperties", "propertyNames", FRACTIONAL, TAG}
    | {"patternProperties", "unevaluatedProperties", "unevaluatedItems", QUOTE}
)
_MOST_PAIRED_OPTIONS: Final = 8


def loosened(schema: dict[Any, Any]) -> Derived:
    """Without the keywords under which a shape may leave out valid values."""
    kept = Derived({key: value for key, value in schema.items() if key not in _READ_IN_PART})
    if "patternProperties" in schema:
        kept.pop("additionalProperties", None)
    if EXCLUDED in kept:
        kept[EXCLUDED] = [v for v in kept[EXCLUDED] if not isinstance(v, dict | list | tuple)]
    return kept


def violations(
    document: Document, part: Part, names: Collection[str], relations: Relations
) -> list[list[Part]]:
    """Each is a list of schemas. `names` are the keys that the answer's own schemas speak of.

    No other key is brought in just to give it a wrong value, unless there are no names at all.
    """
    path = part[1]
    schema, keywords = checked(*part)
    strangers = [name for name in schema.get("required", ()) if names and name not in names]
    if strangers:  # An ordinary answer lacks this key anyway, so it is the only way needed.
        own = [Derived(type="object", properties={strangers[0]: False}), *_other_types(schema)]
        keywords = []
    else:
        own = [
            *_other_types(schema),
            *_out_of_range(schema),
            *_wrong_members(schema, path, names, relations),
            *_wrong_items(schema, path),
        ]
    ways = [[(each, path)] for each in own]
    for keyword in keywords:
        ways += _failing(document, schema, path, keyword) if keyword in APPLICATORS else ()
    not_null = [(Derived({EXCLUDED: [None]}), path)] if schema.get("nullable") is True else []
    return [way + not_null for way in ways]


def _other_types(schema: dict[str, Any]) -> Iterator[Derived]:
    names = schema.get("type", TYPES)
    names = {names} if isinstance(names, str) else set(names)
    if "integer" in names and "number" not in names:
        yield Derived({"type": "number", FRACTIONAL: True})
    if names & {"integer", "number"}:
        names |= {"integer", "number"}
    if others := [name for name in TYPES if name not in names]:
        yield Derived(type=others)


def _out_of_range(schema: dict[str, Any]) -> Iterator[Derived]:
    if "enum" in schema:
        yield Derived({EXCLUDED: schema["enum"]})
    if "const" in schema:
        yield Derived({EXCLUDED: [schema["const"]]})
    for keyword, limit in number_limits(schema):
        if keyword in _OPPOSITES:
            yield Derived({"type": "number", _OPPOSITES[keyword]: limit})
    for unit, kind in _COUNTED.items():
        if fewest := schema.get(f"min{unit}"):
            yield Derived({"type": kind, f"max{unit}": fewest - 1})
        if (most := schema.get(f"max{unit}", MAX_COUNT)) < MAX_COUNT:
            yield Derived({"type": kind, f"min{unit}": most + 1})
    for pattern in (schema.get("pattern"), FORMAT_SIGNS.get(schema.get("format", ""))):
        if pattern:
            yield Derived({"type": "string", UNLIKE: pattern})


def _wrong_members(
    schema: dict[str, Any], path: Path, names: Collection[str], relations: Relations
) -> Iterator[Derived]:
    required = schema.get("required", ())
    for name in dict.fromkeys([*required, *(names or schema.get("properties", ()))]):
        members = member_parts([(schema, path)], name, relations)
        wrong: list[object] = [
            Placed(*member, denied=True) for member in members if member[0] not in (True, {})
        ]
        for value in wrong or [False] * (name in required):
            present = [] if name in required else [name]
            yield Derived(type="object", properties={name: value}, required=present)


def _wrong_items(schema: dict[str, Any], path: Path) -> Iterator[Derived]:
    """Of the items that share one schema, it is the first that fails."""
    first, rest = item_keywords(schema)
    items = [(item, (*path, first, index)) for index, item in enumerate(schema.get(first, ()))]
    items += [(schema[rest], (*path, rest))] if rest in schema else []
    for index, item in enumerate(items):
        leading = [*[True] * index, Placed(*item, denied=True)]
        yield Derived(type="array", prefixItems=leading, minItems=index + 1)
    if "contains" in schema and schema.get("minContains", 1):
        wrong = Placed(schema["contains"], (*path, "contains"), denied=True)
        yield Derived(type="array", items=Derived(allOf=[wrong]))


def _failing(
    document: Document, schema: dict[str, Any], path: Path, keyword: str
) -> Iterator[list[Part]]:
    if keyword == "not":
        yield [(schema[keyword], (*path, keyword))]
    for part in always_applied(document, schema, path, keyword):
        yield [denied(part)]
    for choice in () if keyword == "contains" else choices_of(schema, path, keyword):
        if isinstance(choice, Condition):
            only_objects = [] if keyword == "if" else [(Derived(type="object"), path)]
            yield [choice.test, denied(choice.then), *only_objects]
            yield [denied(choice.test), denied(choice.otherwise)]
            continue
        yield list(map(denied, choice.listed))
        if keyword == "oneOf" and len(choice.listed) <= _MOST_PAIRED_OPTIONS:
            yield from map(list, combinations(choice.listed, 2))

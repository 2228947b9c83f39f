"""The shape of an array under several schemas that all apply to it."""

from typing import Any, Final

from tokentrie.constraints.schema.applicators import item_keywords
from tokentrie.constraints.schema.keywords import refusal
from tokentrie.constraints.schema.parts import Derived, Part, Read, count_range, refusal_among
from tokentrie.constraints.schema.relations import Relations
from tokentrie.constraints.schema.scalars import count_numbers
from tokentrie.constraints.schema.shapes import (
    Array,
    Constants,
    Number,
    Path,
    Shape,
    Text,
    leaves,
    resolved,
)

MAX_DISTINCT_CHOICES: Final = 10
"""Up to here `uniqueItems` has a state for each subset of the choices, which is fastest."""

_SCALARS: Final = Derived(type=["string", "number", "boolean", "null"])


def _positions(schema: dict[str, Any], path: Path) -> list[Part]:
    """The schema of each leading item, and last that of the rest."""
    first, rest = item_keywords(schema)
    if first == "items" and "prefixItems" in schema:
        raise refusal("items", path, "beside prefixItems its value must be a schema")
    leading = [(item, (*path, first, index)) for index, item in enumerate(schema.get(first, ()))]
    return [*leading, (schema.get(rest, True), (*path, rest))]


def _with_items(parts: list[Part], read: Read) -> Array:
    fewest, most = count_range(parts, "minItems", "maxItems")
    positions = [_positions(*part) for part in parts]
    items = [
        read([each[min(index, len(each) - 1)] for each in positions])
        for index in range(max(map(len, positions)))
    ]
    if None in items:
        most = items.index(None) if most is None else min(most, items.index(None))
    prefix = [item for item in items[:-1][:most] if item]
    rest = items[-1] if most is None or most > len(prefix) else None
    return Array(prefix, rest, fewest, most)


def read_array(parts: list[Part], read: Read, relations: Relations) -> Array | None:
    shape = _with_items(parts, read)
    if (shape.most is None or shape.most > 1) and any(each.get("uniqueItems") for each, _ in parts):
        shape = _as_set(shape, parts, read, relations)
    return shape if shape.most is None or shape.fewest <= shape.most else None


def _as_set(shape: Array, parts: list[Part], read: Read, relations: Relations) -> Array:
    choices = None if shape.prefix else resolved(shape.rest)
    if isinstance(choices, Constants) and len(choices.values) <= MAX_DISTINCT_CHOICES:
        shape.distinct = choices
        shape.most = min(shape.most or MAX_DISTINCT_CHOICES, len(choices.values))
        return shape
    # Only scalars can be kept from repeating. Failing those, one item cannot repeat.
    scalars = _with_items([*parts, (Derived(items=_SCALARS), parts[0][1])], read)
    if scalars.most is not None and scalars.most < max(2, shape.fewest):
        if shape.fewest > 1:
            reason = f"the items must be scalars, or from an enum of {MAX_DISTINCT_CHOICES} at most"
            raise refusal_among(parts, "uniqueItems", reason)
        return Array(shape.prefix[:1], None if shape.prefix else shape.rest, shape.fewest, 1)
    scalars.unique = True
    needed = [*scalars.prefix, scalars.rest][: scalars.fewest]
    for index, item in enumerate(needed):
        wanted = scalars.fewest if index == len(scalars.prefix) else index + 1
        if not _has_values(item, wanted, relations):
            raise refusal_among(parts, "uniqueItems", "there may be too few values for minItems")
    return scalars


def _has_values(item: Shape | None, wanted: int, relations: Relations) -> bool:
    options = leaves(item)
    listed = {value for each in options if isinstance(each, Constants) for value in each.values}
    return max(1, len(listed)) >= wanted or any(
        relations.has_texts(each, wanted)
        if isinstance(each, Text)
        else isinstance(each, Number) and count_numbers(each) >= wanted
        for each in options
    )

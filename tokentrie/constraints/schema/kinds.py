"""The shape of one JSON type under several schemas that all apply to the same value."""

from collections.abc import Callable, Collection
from typing import Any, Final, TypeAlias

from tokentrie.constraints.schema.formats import UNCONSTRAINED_FORMATS, is_enforced
from tokentrie.constraints.schema.keywords import BOUNDS, refusal
from tokentrie.constraints.schema.relations import Relations
from tokentrie.constraints.schema.shapes import (
    ANY_TEXT,
    ANYTHING,
    Array,
    Constants,
    Number,
    Object,
    Path,
    Reference,
    Shape,
    Text,
    Union,
    constants,
    leaves,
    reachable,
    resolved,
    spell,
    union,
)
from tokentrie.constraints.types.key_types import CONSTANT, KEY_TYPE

MAX_DISTINCT_CHOICES: Final = 10
"""Up to here `uniqueItems` has a state for each subset of the choices, which is fastest."""

MAX_COUNT: Final = 100_000
"""A larger least length or count is refused, and a larger greatest one is lowered to this."""

Part: TypeAlias = tuple[Any, Path]
"""A schema and where it is."""

Read: TypeAlias = Callable[[list[Part]], Shape | None]

NULL: Final = constants([None])
BOOLEANS: Final = constants([True, False])


def _given(parts: list[Part], keyword: str) -> list[Part]:
    return [(schema[keyword], (*path, keyword)) for schema, path in parts if keyword in schema]


def _refuse(parts: list[Part], keyword: str, reason: str) -> Exception:
    return refusal(keyword, next(path for schema, path in parts if keyword in schema), reason)


def _range(parts: list[Part], low: str, high: str) -> tuple[int, int | None]:
    fewest, most = 0, None
    for schema, path in parts:
        if low in schema:
            fewest = max(fewest, int(schema[low]))
            if fewest > MAX_COUNT:
                raise refusal(low, path, f"it is over {MAX_COUNT}")
        if high in schema:
            most = min(MAX_COUNT if most is None else most, int(schema[high]))
    return fewest, most


def read_number(parts: list[Part], *, integer: bool) -> Number | None:
    limits = []
    for schema, _ in parts:
        for keyword in (*BOUNDS, "multipleOf"):
            limit = schema.get(keyword, False)
            if limit is True:  # Draft 4 marks the plain bound as exclusive.
                limit = schema.get(keyword.removeprefix("exclusive").lower(), False)
            if limit is not False:
                limits.append((keyword, limit))
    lows = [limit for keyword, limit in limits if keyword.endswith("inimum")]
    highs = [limit for keyword, limit in limits if keyword.endswith("aximum")]
    if lows and highs and max(lows) > min(highs):
        return None
    return Number(integer, limits, parts[-1][1])


def read_text(parts: list[Part]) -> Text | None:
    shortest, longest = _range(parts, "minLength", "maxLength")
    patterns, formats = _given(parts, "pattern"), []
    for name, path in _given(parts, "format"):
        if is_enforced(name):
            formats.append(name)
        elif name not in UNCONSTRAINED_FORMATS:
            raise refusal("format", path[:-1], f"{name!r} is not a format that is checked")
    if longest is not None and shortest > longest:
        return None
    if not (shortest or patterns or formats) and longest is None:
        return ANY_TEXT
    path = patterns[0][1][:-1] if patterns else parts[-1][1]
    return Text(shortest, longest, [pattern for pattern, _ in patterns], formats, path)


def _positions(schema: dict[str, Any], path: Path) -> list[Part]:
    """The schema of each leading item, and last that of the rest."""
    first, rest = "prefixItems", "items"
    if isinstance(schema.get("items"), list | tuple):
        if first in schema:
            raise refusal("items", path, "beside prefixItems its value must be a schema")
        first, rest = "items", "additionalItems"
    leading = [(item, (*path, first, index)) for index, item in enumerate(schema.get(first, ()))]
    return [*leading, (schema.get(rest, True), (*path, rest))]


def read_array(parts: list[Part], read: Read) -> Array | None:
    fewest, most = _range(parts, "minItems", "maxItems")
    positions = [_positions(*part) for part in parts]
    items = [
        read([each[min(index, len(each) - 1)] for each in positions])
        for index in range(max(map(len, positions)))
    ]
    if None in items:
        most = items.index(None) if most is None else min(most, items.index(None))
    prefix = [item for item in items[:-1][:most] if item]
    rest = items[-1] if most is None or most > len(prefix) else None
    shape = Array(prefix, rest, fewest, most)
    if (most is None or most > 1) and any(schema.get("uniqueItems") for schema, _ in parts):
        choices = resolved(rest)
        if prefix:
            raise _refuse(parts, "uniqueItems", "the items must all have one schema")
        if isinstance(choices, Constants) and len(choices.values) <= MAX_DISTINCT_CHOICES:
            shape.distinct = choices
            shape.most = len(choices.values) if most is None else min(most, len(choices.values))
        else:
            shape.unique = True
            _check_set(shape, parts)
    return shape if shape.most is None or fewest <= shape.most else None


def _is_scalar(shape: Shape) -> bool:
    if isinstance(shape, Reference):
        return shape.target is not None  # One that is still being read leads to a container.
    if isinstance(shape, Constants):
        return shape.are_scalars()
    return isinstance(shape, Text | Number | Union)


def _check_set(shape: Array, parts: list[Part]) -> None:
    options = reachable(shape.rest) if shape.rest else set()
    if not all(map(_is_scalar, options)):
        reason = f"the items must be scalars, or from an enum of {MAX_DISTINCT_CHOICES} at most"
        raise _refuse(parts, "uniqueItems", reason)
    listed = {value for each in options if isinstance(each, Constants) for value in each.values}
    is_endless = ANY_TEXT in options or any(
        isinstance(each, Number) and not each.limits for each in options
    )
    if shape.fewest > max(1, len(listed)) and not is_endless:
        raise _refuse(parts, "uniqueItems", "there may be too few values to meet minItems")


def _member(parts: list[Part], name: str | None, matches: Callable[[str], bool]) -> list[Part]:
    """The schemas that apply under one key, given which patterns it matches."""
    found: list[Part] = []
    for schema, path in parts:
        before = len(found)
        if name is not None and name in schema.get("properties", ()):
            found.append((schema["properties"][name], (*path, "properties", name)))
        if "patternProperties" in schema:
            for pattern, member in schema["patternProperties"].items():
                if matches(pattern):
                    found.append((member, (*path, "patternProperties", pattern)))
        if len(found) == before and "additionalProperties" in schema:
            found.append((schema["additionalProperties"], (*path, "additionalProperties")))
    return found


def _read_key(shape: Object, naming: list[Part], read: Read) -> Shape | None:
    """Schemas made from typed dicts describe a key's value. Its name is then its spelling."""
    key = resolved(read([({"type": "string"}, shape.path), *naming]))
    if key is not None and shape.key_type != CONSTANT:
        return key
    key = union(leaves(read(naming)))
    if not isinstance(key, Constants) or not key.are_scalars():
        return key
    values: Collection[Any] = key.values.values()
    shape.key_values = {spell(value): value for value in values if not isinstance(value, str)}
    return constants([value if isinstance(value, str) else spell(value) for value in values])


def read_object(
    parts: list[Part], read: Read, relations: Relations, *, nested: bool
) -> Object | None:
    names: dict[str, object] = {}
    required: dict[str, None] = {}
    patterns: dict[str, object] = {}
    lists = False
    for schema, _ in parts:
        names.update(schema.get("properties", ()))
        required.update(dict.fromkeys(schema.get("required", ())))
        patterns.update(schema.get("patternProperties", ()))
        lists = lists or "properties" in schema or "patternProperties" in schema
    names.update(required)
    if nested and not names and not patterns:
        lists = False  # Inside a document, `properties: {}` is how clients ask for a free object.
    relations.spend(len(names) * (len(parts) + len(patterns)) // 4 + len(patterns) ** 2)
    others = _given(parts, "additionalProperties")
    path = parts[0][1]
    other = read(others) if others else ANYTHING
    shape = Object({}, required, other, listed_only=lists and not others, path=path)

    shape.key_type = next((str(name) for name, _ in _given(parts, KEY_TYPE)), "")
    key: Shape | None = ANY_TEXT
    if naming := _given(parts, "propertyNames"):
        key = _read_key(shape, naming, read)
        if key is None or isinstance(key, Constants):
            if key and (patterns or shape.unlisted()):
                shape.is_dict = not names and not patterns
                declared = sum(len(listed) for listed, _ in _given(parts, "properties"))
                names.update((str(name), None) for name in key.values)
                shape.any_order = len(names) > max(1, declared)
            shape.other, patterns = None, {}
        elif not isinstance(key, Text | Number) or (key is not ANY_TEXT and patterns):
            raise _refuse(parts, "propertyNames", "it must be one enum, string or number schema")
        elif key is not ANY_TEXT:
            shape.key = key

    def matches(pattern: str) -> bool:
        return relations.matches(Text(patterns=[pattern], path=path), name)

    for name in names:
        allowed = key is ANY_TEXT or relations.admits(key, name)
        member = shape.fields[name] = read(_member(parts, name, matches)) if allowed else None
        if member is None and name in required:
            return None
    for pattern in patterns:
        shape.patterned[pattern] = read(_member(parts, None, pattern.__eq__))
    if shape.key and names and shape.unlisted():
        raise _refuse(parts, "propertyNames", "it cannot be combined with listed properties")
    return _with_size(shape, parts)


def _with_size(shape: Object, parts: list[Part]) -> Object | None:
    fewest, most = _range(parts, "minProperties", "maxProperties")
    if not fewest and most is None:
        return shape
    listed, is_open = sum(map(bool, shape.fields.values())), bool(shape.unlisted())
    if most is not None and most < max(fewest, len(shape.required)):
        return None
    if fewest > max(1, len(shape.required)):
        raise _refuse(parts, "minProperties", "it must be at most 1, or be met by required keys")
    if most is not None and most < listed + is_open and (listed > len(shape.required)):
        raise _refuse(parts, "maxProperties", "it must leave room for every listed key")
    shape.may_be_empty, shape.most = not fewest, most
    if most == listed:
        shape.listed_only, shape.patterned = True, dict.fromkeys(shape.patterned)
    return shape if listed or is_open or not fewest else None

"""The keywords that apply other schemas to the same value: always, by choice, or on a condition."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, Final, NamedTuple

from tokentrie.constraints.schema.keywords import DEPENDENCIES, checked, refusal
from tokentrie.constraints.schema.parts import MAX_COUNT, Derived, Part, Placed
from tokentrie.constraints.schema.references import Document
from tokentrie.constraints.schema.shapes import Path

CONTAINED_WITHIN: Final = 8
"""An item that `contains` asks for is one of so many first items."""

_EARLY_DRAFT: Final = re.compile(r"draft-0[0-3]")
_NOT_ARRAYS: Final = ("object", "string", "number", "boolean", "null")


class Options(NamedTuple):
    keyword: str
    path: Path
    listed: list[Part]


class Denial(NamedTuple):
    keyword: str
    path: Path
    test: Part


class Condition(NamedTuple):
    keyword: str
    path: Path
    test: Part
    then: Part
    otherwise: Part


def _numbered(schemas: Sequence[Any], path: Path) -> list[Part]:
    return [(schema, (*path, index)) for index, schema in enumerate(schemas)]


def always_applied(
    document: Document, schema: dict[str, Any], path: Path, keyword: str
) -> list[Part]:
    value = schema[keyword]
    if keyword == "$ref":
        return [document.follow(value, path)]
    if keyword not in ("allOf", "extends"):  # Draft 3's `extends` is `allOf` by an older name.
        return []
    if isinstance(value, list | tuple):
        return _numbered(value, (*path, keyword))
    if not isinstance(value, str):
        return [(value, (*path, keyword))]
    if value.startswith("#"):
        return [document.follow(value, path)]
    if not _EARLY_DRAFT.search(str(document.root.get("$schema"))):
        return []  # Later it is no keyword, and a bare name is no schema.
    raise refusal(keyword, path, f"{value!r:.80} is not a JSON pointer into this schema")


def choices_of(schema: dict[str, Any], path: Path, keyword: str) -> Iterator[Options | Condition]:
    value, inner = schema[keyword], (*path, keyword)
    if keyword in ("anyOf", "oneOf"):
        yield Options(keyword, inner, _numbered(value, inner))
    elif keyword == "contains":
        yield Options(keyword, inner, [(each, inner) for each in _containing(schema, path)])
    elif keyword == "if" and ("then" in schema or "else" in schema):
        then, otherwise = ((schema.get(name, True), (*path, name)) for name in ("then", "else"))
        yield Condition(keyword, inner, (value, inner), then, otherwise)
    elif keyword in DEPENDENCIES:
        for name, needs in value.items():
            if isinstance(needs, str | list | tuple):
                needs = Derived(required=[needs] if isinstance(needs, str) else needs)
            at = (*inner, name)
            test = Derived(required=[name]), (*at, "given")
            yield Condition(keyword, at, test, (needs, at), (True, (*at, "not given")))


def _containing(schema: dict[str, Any], path: Path) -> Iterator[Derived]:
    item = schema["contains"], (*path, "contains")
    fewest = int(schema.get("minContains", 1))
    if fewest > MAX_COUNT:
        raise refusal("minContains", path, f"it is over {MAX_COUNT}")
    yield Derived(type=_NOT_ARRAYS)
    if fewest > schema.get("maxContains", fewest):
        return
    other = Derived(allOf=[Placed(*item, denied=True)]) if "maxContains" in schema else True
    for start in range(CONTAINED_WITHIN if fewest else 1):
        leading = [other] * start + [Placed(*item)] * fewest
        yield Derived(type="array", prefixItems=leading, minItems=len(leading), items=other)


def unevaluated(document: Document, parts: list[Part]) -> Iterator[Part]:
    """`unevaluatedProperties` and `unevaluatedItems` in older words, once all choices are made."""
    for schema, path in parts:
        for keyword in ("unevaluatedProperties", "unevaluatedItems"):
            if schema.get(keyword, True) is True:
                continue
            is_for_keys = keyword == "unevaluatedProperties"
            seen = _in_force(
                document, (schema, path), {at for _, at in parts}, is_object=is_for_keys
            )
            if any(keyword in each for at, each in seen.items() if at != path):
                continue  # That one leaves nothing over.
            rest = Derived(allOf=[Placed(schema[keyword], (*path, keyword))])
            rewrite = _other_keys if is_for_keys else _other_items
            yield rewrite(list(seen.values()), rest), (*path, keyword)


def _in_force(
    document: Document, start: Part, chosen: set[Path], *, is_object: bool
) -> dict[Path, dict[str, Any]]:
    """A schema and those that it applies to the same value."""
    branching = ["anyOf", "oneOf", "if", *["dependentSchemas"] * is_object]
    seen: dict[Path, dict[str, Any]] = {}
    pending = [start]
    for source, path in pending:
        if type(source) is not dict or path in seen:
            continue
        seen[path], keywords = checked(source, path)
        for keyword in keywords:
            pending += always_applied(document, seen[path], path, keyword)
            for choice in choices_of(seen[path], path, keyword) if keyword in branching else ():
                branches = choice.listed if isinstance(choice, Options) else choice[2:]
                pending += [branch for branch in branches if (*branch[1], "chosen") in chosen]
    return seen


def with_mark(branch: Part, parts: list[Part]) -> list[Part]:
    """A branch, and where `unevaluated` will ask, the mark that says that it was chosen."""
    asks = any("unevaluatedProperties" in each or "unevaluatedItems" in each for each, _ in parts)
    return [branch, (Derived(required=[]), (*branch[1], "chosen"))] if asks else [branch]


def _other_keys(schemas: list[dict[str, Any]], rest: Derived) -> Derived:
    if any("additionalProperties" in schema for schema in schemas):
        return Derived()
    listed = {
        keyword: {name: True for schema in schemas for name in schema.get(keyword, ())}
        for keyword in ("properties", "patternProperties")
    }
    return Derived(listed, additionalProperties=rest)


def _other_items(schemas: list[dict[str, Any]], rest: Derived) -> Derived:
    count = 0
    for schema in schemas:
        leading, others = item_keywords(schema)
        if others in schema:
            return Derived()
        count = max(count, len(schema.get(leading, ())))
    return Derived(prefixItems=[True] * count, items=rest)


def item_keywords(schema: dict[str, Any]) -> tuple[str, str]:
    """The keyword for an array's leading items, and that for the rest."""
    is_early = isinstance(schema.get("items"), list | tuple)
    return ("items", "additionalItems") if is_early else ("prefixItems", "items")

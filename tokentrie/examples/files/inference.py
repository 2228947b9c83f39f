"""Infers a constraint for examples that come without one, and describes it to the user."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, Final

from tokentrie.errors import InputError
from tokentrie.examples.files.heuristics import Pairs, are_labels, are_mostly, label_key
from tokentrie.examples.validity import MAX_DEPTH

_MOST_KEYS: Final = 256  # with more, they are data and not the names of fields
_TYPES: Final = {bool: "boolean", str: "string", dict: "object", list: "array", float: "number"}


def infer_constraint(examples: Pairs, closed: Sequence[str]) -> dict[str, Any]:
    """`closed` are the fields that hold labels, whatever they look like; "" is the whole answer."""
    values = [value for _, value in examples]
    if tools := infer_tools(examples):
        return {"tools": tools}
    if "" in closed and not any(isinstance(value, dict | list) for value in values):
        labels = sorted(set(values), key=str)
        are_strings = all(isinstance(label, str | None) for label in labels) and any(labels)
        return {"choices": labels} if are_strings else {"schema": {"enum": labels}}
    schema = _schema(examples, 0)
    for key in schema.get("properties", {}).keys() & closed:
        if all(isinstance(value[key], str | None) for value in values):
            schema["properties"][key] = {"enum": sorted({v[key] for v in values}, key=str)}
    return {"schema": schema}


def infer_tools(examples: Pairs) -> list[dict[str, Any]]:
    """The tools, if all answers are calls. An argument that every call has is required."""
    used: dict[str, list[tuple[str, Any]]] = {}
    for text, calls in examples:
        for call in calls if isinstance(calls, list) else [calls] if calls else []:
            match call:
                case {"name": str(name), "arguments": dict(arguments)}:
                    used.setdefault(name, []).append((text, arguments))
                case _:
                    return []
    return [
        {"name": name, "parameters": _schema(own, 0, is_call=True)} for name, own in used.items()
    ]


def _type(value: Any) -> str:
    is_whole = type(value) is int or (type(value) is float and value.is_integer())
    return "integer" if is_whole else _TYPES[type(value)]


def _schema(
    examples: Pairs, depth: int, *, is_field: bool = False, is_call: bool = False
) -> dict[str, Any]:
    """A field that is copied from the text may be null, since the next text may not have it."""
    if depth > MAX_DEPTH:
        raise InputError(f"an answer is nested more than {MAX_DEPTH} levels deep")
    filled = [(text, value) for text, value in examples if value is not None]
    has_null = len(filled) < len(examples)
    if not filled:
        return {"type": "null"} if has_null else {}
    if are_labels(filled):
        return {"enum": sorted({value for _, value in filled}) + [None] * has_null}
    types = {_type(value) for _, value in filled}
    if are_mostly([not isinstance(value, str) for _, value in filled]):
        types.discard("string")  # the constraint then names the rows with "#DIV/0!" or "4"
    types -= {"integer"} if "number" in types else set()
    is_nullable = has_null or (is_field and not types.isdisjoint({"string", "integer", "number"}))
    names = sorted(types) + ["null"] * is_nullable
    schema: dict[str, Any] = {"type": names if len(names) > 1 else names[0]}
    if objects := [(text, value) for text, value in filled if isinstance(value, dict)]:
        keys = list(dict.fromkeys(key for _, value in objects for key in value))
        if len(keys) <= _MOST_KEYS:
            members = {key: [(text, value.get(key)) for text, value in objects] for key in keys}
            if is_call:
                members = {k: [p for p in each if p[1] is not None] for k, each in members.items()}
                keys = [key for key in keys if len(members[key]) == len(objects)]
            fields = {
                k: _schema(own, depth + 1, is_field=not is_call) for k, own in members.items()
            }
            schema |= {"properties": fields, "required": keys}
    if "array" in types:
        items = [
            (text, item) for text, value in filled if isinstance(value, list) for item in value
        ]
        schema["items"] = _schema(items, depth + 1)
    return schema


def alike_labels(part: Any) -> Iterator[str]:
    """Notes on a constraint's labels that may be slips for one another, or several in one."""
    for key, each in part.items() if isinstance(part, dict) else enumerate(part):
        if key in ("choices", "enum") and isinstance(each, list):
            keyed = sorted((label_key(str(label)), repr(label)) for label in each)
            pairs = (pair for pair in itertools.pairwise(keyed) if pair[0][0] == pair[1][0])
            yield from (f"{one[1]} and {other[1]} are different labels" for one, other in pairs)
        elif isinstance(each, dict | list):
            yield from alike_labels(each)


def quoted_numbers(examples: Pairs) -> Iterator[str]:
    """Notes on fields whose numbers are strings, as in JSON that was made from CSV."""
    objects = [value for _, value in examples if isinstance(value, dict)]
    for key in [*dict.fromkeys(key for value in objects for key in value)][:_MOST_KEYS]:
        values = [value[key] for value in objects if value.get(key) is not None]
        if are_mostly([isinstance(v, str) and v.replace(".", "", 1).isdigit() for v in values]):
            yield f"{key!r} holds numbers that are read as text"


def describe(constraint: dict[str, Any]) -> str:
    ((kind, source),) = constraint.items()
    return _described(source) if kind == "schema" else f"{len(source)} {kind}"


def _described(schema: dict[str, Any]) -> str:
    if "enum" in schema:
        return f"one of {sum(each is not None for each in schema['enum'])}"
    if "properties" in schema:
        fields = (f"{key}: {_described(each)}" for key, each in schema["properties"].items())
        return f"{{{', '.join(fields)}}}"
    if "items" in schema:
        return f"[{_described(schema['items'])}]"
    names = schema.get("type", "anything")
    return names if isinstance(names, str) else " or ".join(n for n in names if n != "null")

"""Which JSON Schema keywords constrain an answer, and what their values must look like."""

import math
import re
from collections.abc import Callable, Iterable
from typing import Any, Final

from tokentrie.constraints.schema.shapes import Path, json_path, spell
from tokentrie.errors import ConstraintError, UnsupportedSchemaError

TYPES: Final = ("object", "array", "string", "number", "integer", "boolean", "null")
BOUNDS: Final = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum")
QUOTE: Final = "x-quote"
DEPENDENCIES: Final = ("dependencies", "dependentRequired", "dependentSchemas")
APPLICATORS: Final = frozenset(
    {"$ref", "allOf", "anyOf", "oneOf", "extends", "not", "if", "contains", *DEPENDENCIES}
)

_REFUSED: Final = frozenset(
    {"$dynamicRef", "$recursiveRef"}
    | {"disallow", "divisibleBy", "maxDecimal", "minimumCanEqual", "maximumCanEqual"}
)


def refusal(keyword: str, path: Path, reason: str = "") -> UnsupportedSchemaError:
    return UnsupportedSchemaError(keyword, json_path(path), reason)


def _is_json(value: object) -> bool:
    try:
        spell(value).encode()
    except (TypeError, ValueError):
        return False
    return True


def _is_text(value: object) -> bool:
    return isinstance(value, str) and (value.isascii() or _is_json(value))


def _are_texts(values: Iterable[Any]) -> bool:
    try:
        return _is_text("".join(values))
    except TypeError:
        return False


def _is_list(value: object) -> bool:
    return isinstance(value, (list, tuple))


def _is_number(value: Any) -> bool:
    return type(value) is int or (isinstance(value, float) and math.isfinite(value))


def _is_type(value: Any) -> bool:
    return value in TYPES or (_is_list(value) and all(name in TYPES for name in value))


def _are_dependencies(value: Any) -> bool:
    return (
        isinstance(value, dict)
        and _are_texts(value)
        and all(isinstance(each, dict | bool) or _are_texts(each) for each in value.values())
    )


_Check = tuple[Callable[[Any], bool], str]
_COUNT: Final[_Check] = (lambda v: _is_number(v) and v >= 0 and v % 1 == 0, "a whole number")
_SCHEMA: Final[_Check] = (lambda v: isinstance(v, (dict, bool)), "a schema")
_SCHEMAS: Final[_Check] = (_is_list, "a list of schemas")
_NAMED: Final[_Check] = (lambda v: isinstance(v, dict) and _are_texts(v), "a map of schemas")
_EXCLUSIVE: Final[_Check] = (lambda v: _is_number(v) or isinstance(v, bool), "a finite number")
_CHECKS: Final[dict[str, _Check]] = {
    "type": (_is_type, "one or more of " + ", ".join(TYPES)),
    "const": (_is_json, "a JSON value"),
    "enum": (lambda v: _is_list(v) and (_are_texts(v) or _is_json(v)), "a list of JSON values"),
    "required": (lambda v: _is_list(v) and _are_texts(v), "a list of names"),
    "items": (lambda v: isinstance(v, (dict, bool, list, tuple)), "a schema"),
    "extends": (lambda v: isinstance(v, (dict, list, tuple, str)), "one or more schemas"),
    **dict.fromkeys(("uniqueItems", QUOTE), (lambda v: isinstance(v, bool), "true or false")),
    "multipleOf": (lambda v: _is_number(v) and v > 0, "a positive number"),
    **dict.fromkeys(("minimum", "maximum"), (_is_number, "a finite number")),
    **dict.fromkeys(("exclusiveMinimum", "exclusiveMaximum"), _EXCLUSIVE),
    **dict.fromkeys(("$ref", "pattern", "format"), (_is_text, "a string")),
    **dict.fromkeys(("allOf", "anyOf", "oneOf", "prefixItems"), _SCHEMAS),
    **dict.fromkeys(("properties", "patternProperties"), _NAMED),
    **dict.fromkeys(("additionalProperties", "additionalItems", "propertyNames"), _SCHEMA),
    **dict.fromkeys(("minLength", "maxLength", "minItems", "maxItems"), _COUNT),
    **dict.fromkeys(("minProperties", "maxProperties", "minContains", "maxContains"), _COUNT),
    **dict.fromkeys(("not", "if", "then", "else", "contains"), _SCHEMA),
    **dict.fromkeys(("unevaluatedItems", "unevaluatedProperties"), _SCHEMA),
    **dict.fromkeys(DEPENDENCIES, (_are_dependencies, "a map of schemas or of lists of names")),
}

KEYWORDS: Final = frozenset(_CHECKS) | _REFUSED
"""Every other key is an annotation."""

_NO_FIELD_LISTS: Final = frozenset({"$ref", "allOf", "anyOf", "oneOf", "enum", "const"})
_MEMBER_KEYWORDS: Final = {
    "object": _NO_FIELD_LISTS | {"properties", "patternProperties", "extends"},
    "array": _NO_FIELD_LISTS | {"items", "prefixItems"},
}
_ABSENT: Final = object()
_MAY_HOLD_ANYTHING: Final = ("definitions", "default", "example", "examples")
_PROSE: Final = ("title", "description")
_OTHER_ANNOTATIONS: Final = ("id", "deprecated", "readOnly", "writeOnly", "nullable")
_TYPE_NAME: Final = re.compile(
    rf"(?i)(?:{'|'.join(TYPES)}|str|int|float|bool|list|dict|optional)(?:\[.*\]|\?| ?\|.*)?"
)
_WHERE_FIELDS_GO: Final = 'fields go in {"type": "object", "properties": {NAME: {"type": ...}}}'


def checked(schema: Any, path: Path) -> tuple[dict[str, Any], list[str]]:
    """One schema in standard form, and its constraining keywords in order."""
    if schema == []:
        return {}, []
    if not isinstance(schema, dict):
        raise ConstraintError(f"the schema at {json_path(path)} is not an object or a boolean")
    keywords = [keyword for keyword in schema if keyword in KEYWORDS]
    for keyword in keywords:
        if keyword in _REFUSED:
            raise refusal(keyword, path)
        is_valid, expected = _CHECKS[keyword]
        if not is_valid(schema[keyword]):
            if (standard := _standard(keyword, schema[keyword])) is _ABSENT:
                return checked({key: schema[key] for key in schema if key != keyword}, path)
            if not is_valid(standard):
                raise refusal(keyword, path, f"its value must be {expected}")
            return checked({**schema, keyword: standard}, path)
    if schema.get(QUOTE) and "string" not in schema.get("type", TYPES):
        raise refusal(QUOTE, path, "only a string can be a quote")
    if len(keywords) < len(schema):
        _refuse_misplaced(schema, path, has_keywords=bool(keywords))
    return _with_marked_keys(schema) if "properties" in schema else schema, keywords


def _standard(keyword: str, value: Any) -> object:
    """What is meant by the ways in which some languages and vendors write a keyword."""
    if value is None or (keyword == "required" and isinstance(value, bool)):
        return _ABSENT  # Go writes null for an empty list or map, and SDKs for an unset field.
    if value in ([], {}):
        return {} if value == [] else []  # PHP and Lua have one type for lists and maps.
    return value.lower() if keyword == "type" and isinstance(value, str) else value  # Gemini


def _with_marked_keys(schema: dict[str, Any]) -> dict[str, Any]:
    """Draft 3, and many a schema written by hand, has `"required": true` on the field itself."""
    fields = schema["properties"].items()
    marked = [name for name, each in fields if type(each) is dict and each.get("required") is True]
    return {**schema, "required": [*schema.get("required", ()), *marked]} if marked else schema


def looks_like_schema(value: object) -> bool:
    """Whether it is a schema that constrains something, a Python type or the name of a type."""
    if isinstance(value, dict):
        if "type" in value:
            return _is_type(value["type"]) or looks_like_schema(value["type"])
        return any(key in value for key in ("properties", "items", *_NO_FIELD_LISTS))
    if isinstance(value, list | tuple):
        return len(value) == 1 and looks_like_schema(value[0])
    return callable(value) or (isinstance(value, str) and bool(_TYPE_NAME.fullmatch(value)))


def _unknown_keys(schema: dict[str, Any]) -> list[str]:
    """Without the keys that are marked as extensions, and the annotations that hold any data."""
    return [
        key
        for key, value in schema.items()
        if key not in KEYWORDS
        and not isinstance(key, tuple)
        and key not in _MAY_HOLD_ANYTHING
        and not str(key).startswith(("$", "x-", "_"))
        and (key not in _PROSE or isinstance(value, dict) or callable(value))
    ]


def _refuse_misplaced(schema: dict[str, Any], path: Path, *, has_keywords: bool) -> None:
    """Real schemas carry many unknown keys, so only those that stand in for fields count."""
    kind = schema.get("type")
    members = _MEMBER_KEYWORDS.get(kind) if isinstance(kind, str) else None
    lacks_members = not has_keywords or (
        members is not None and all(schema.get(keyword, {}) == {} for keyword in members)
    )
    for key in _unknown_keys(schema):
        if key == "requires" and isinstance(schema[key], str | dict) and "properties" in path[-2:]:
            raise refusal(key, path)  # Draft 2's form of `dependencies`.
        is_missed = key in schema.get("required", ()) and key not in schema.get("properties", ())
        if (lacks_members or is_missed) and looks_like_schema(schema[key]):
            hint = (
                'the schema of the items goes in "items"' if kind == "array" else _WHERE_FIELDS_GO
            )
            raise refusal(str(key), path, f"it is not a keyword, and would be ignored; {hint}")


def refuse_lookalike(schema: object) -> None:
    """A bare map of fields, or a schema still in its wrapper, would silently allow any JSON."""
    if not isinstance(schema, dict) or not KEYWORDS.isdisjoint(schema):
        return
    for key in _unknown_keys(schema):
        if key not in _OTHER_ANNOTATIONS or looks_like_schema(schema[key]):
            raise ConstraintError(
                f"the schema constrains nothing, as {key!r:.80} is not a JSON Schema keyword; "
                f"{_WHERE_FIELDS_GO}, and a schema needs no wrapper"
            )

"""Which JSON Schema keywords constrain an answer, and what their values must look like."""

import math
from collections.abc import Callable, Iterable
from typing import Any, Final

from tokentrie.constraints.shapes import Path, json_path, spell
from tokentrie.errors import ConstraintError, UnsupportedSchemaError

TYPES: Final = ("object", "array", "string", "number", "integer", "boolean", "null")
BOUNDS: Final = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum")
APPLICATORS: Final = frozenset({"$ref", "allOf", "anyOf", "oneOf"})

_REFUSED: Final = frozenset(
    {"not", "if", "contains", "dependencies", "dependentRequired", "dependentSchemas"}
    | {"unevaluatedItems", "unevaluatedProperties", "$dynamicRef", "$recursiveRef"}
    | {"disallow", "divisibleBy"}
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
    "uniqueItems": (lambda v: isinstance(v, bool), "true or false"),
    "multipleOf": (lambda v: _is_number(v) and v > 0, "a positive number"),
    **dict.fromkeys(("minimum", "maximum"), (_is_number, "a finite number")),
    **dict.fromkeys(("exclusiveMinimum", "exclusiveMaximum"), _EXCLUSIVE),
    **dict.fromkeys(("$ref", "pattern", "format"), (_is_text, "a string")),
    **dict.fromkeys(("allOf", "anyOf", "oneOf", "prefixItems"), _SCHEMAS),
    **dict.fromkeys(("properties", "patternProperties"), _NAMED),
    **dict.fromkeys(("additionalProperties", "additionalItems", "propertyNames"), _SCHEMA),
    **dict.fromkeys(("minLength", "maxLength", "minItems", "maxItems"), _COUNT),
    **dict.fromkeys(("minProperties", "maxProperties"), _COUNT),
}

KEYWORDS: Final = frozenset(_CHECKS) | _REFUSED
"""Every other key is an annotation."""

_MAY_HOLD_ANYTHING: Final = ("$defs", "definitions", "default", "example", "title", "description")


def checked_keywords(schema: dict[str, Any], path: Path) -> list[str]:
    """The constraining keywords of one schema, in order. Refuses those that cannot be enforced."""
    keywords = [keyword for keyword in schema if keyword in KEYWORDS]
    for keyword in keywords:
        if keyword in _REFUSED:
            raise refusal(keyword, path)
        is_valid, expected = _CHECKS[keyword]
        if not is_valid(schema[keyword]):
            raise refusal(keyword, path, f"its value must be {expected}")
    return keywords


def refuse_lookalike(schema: object) -> None:
    """A bare map of fields, or a schema still in its wrapper, would silently allow any JSON."""
    if not isinstance(schema, dict) or not KEYWORDS.isdisjoint(schema):
        return
    for key, value in schema.items():
        is_schema = isinstance(value, dict) and not KEYWORDS.isdisjoint(value)
        if key not in _MAY_HOLD_ANYTHING and (is_schema or callable(value) or value in TYPES):
            raise ConstraintError(
                f"the schema constrains nothing, as {key!r:.80} is not a JSON Schema keyword; "
                'fields go in {"type": "object", "properties": {NAME: {"type": ...}}}, '
                "and a schema needs no wrapper"
            )

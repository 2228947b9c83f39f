"""Turns a Python type into a JSON Schema and a way to load answers as that type."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Final

from tokentrie.constraints.schema.keywords import refuse_lookalike
from tokentrie.constraints.types.standard_types import NotStandardError, describe
from tokentrie.errors import ConstraintError, MissingDependencyError, ValidationError

_KEPT_TYPES: Final = 256
_ANNOTATION_MODULES: Final = ("types", "typing", "typing_extensions")


@dataclass(frozen=True, slots=True)
class TypedSchema:
    schema: dict[str, Any]
    """Shared between requests: do not change it."""
    _parse: Callable[[str], object]

    def load(self, text: str) -> object:
        try:
            return self._parse(text)
        except Exception as error:  # Validators are the user's code, and may raise anything.
            raise ValidationError(f"the answer was rejected: {error}", text) from error


def typed_schema(schema: object) -> TypedSchema:
    """Takes a JSON Schema, or any type or annotation that describes JSON data."""
    if schema is False:
        raise ConstraintError("no value satisfies the schema")
    refuse_lookalike(schema)
    if schema is True or isinstance(schema, dict):
        return TypedSchema({} if schema is True else schema, json.loads)
    schema = type(None) if schema is None else schema
    if not isinstance(schema, type) and type(schema).__module__ not in _ANNOTATION_MODULES:
        raise ConstraintError(
            f"schema must be a JSON Schema dict or a type, not a {type(schema).__name__} object"
        )
    try:
        hash(schema)
    except TypeError:
        return _from_type.__wrapped__(schema, "")
    # Literals and unions that differ only in order are equal, but their outlines differ.
    return _from_type(schema, repr(schema))


@lru_cache(_KEPT_TYPES)
def _from_type(annotation: object, name: str) -> TypedSchema:
    try:
        schema, convert = describe(annotation)
    except NotStandardError:
        pass
    else:
        return TypedSchema(schema, lambda text: convert(json.loads(text)))
    try:
        from tokentrie.constraints.types.pydantic_types import adapt
    except ImportError as error:
        raise MissingDependencyError(
            f"{annotation!r} as a schema needs pydantic: pip install pydantic"
        ) from error
    return TypedSchema(*adapt(annotation))

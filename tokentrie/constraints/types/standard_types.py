"""Schemas for the simple types of the standard library, which need no pydantic."""

import dataclasses
import enum
import inspect
import math
import types
import typing
from collections.abc import Callable, Iterable
from typing import Annotated, Any, Final, Literal, NotRequired, Required, TypeAlias

from tokentrie.constraints.schema.keywords import QUOTE

Loadable: TypeAlias = tuple[dict[str, Any], Callable[[Any], object]]
"""A schema, and a function from the parsed JSON to the type."""

_SCALARS: Final[dict[object, str]] = {
    str: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    types.NoneType: "null",
}
_MAX_DEPTH: Final = 32


class NotStandardError(Exception):
    """The type is one for pydantic."""


class _Quoted:
    def __get_pydantic_json_schema__(self, schema: object, describe: Any) -> dict[str, Any]:
        return {**describe(schema), QUOTE: True}


Quote: TypeAlias = Annotated[str, _Quoted()]
"""A string that is copied from the user's text."""


def _same(value: object) -> object:
    return value


def describe(annotation: Any, outer: tuple[object, ...] = ()) -> Loadable:
    if annotation in outer or len(outer) > _MAX_DEPTH:
        raise NotStandardError
    outer = (*outer, annotation)
    kind, arguments = typing.get_origin(annotation) or annotation, typing.get_args(annotation)
    if kind is Any or kind is object:
        return {}, _same
    if annotation == Quote:
        return {"type": "string", QUOTE: True}, _same
    if kind is Literal:
        return _choice(arguments)
    if kind is typing.Union or kind is types.UnionType:
        return _union([describe(argument, outer) for argument in arguments], arguments)
    if not isinstance(kind, type) or hasattr(kind, "__pydantic_config__"):
        raise NotStandardError
    if kind in _SCALARS:
        return {"type": _SCALARS[kind]}, float if kind is float else _same
    if kind is list or (kind is tuple and arguments[1:] == (...,)):
        item, load = describe(arguments[0] if arguments else Any, outer)
        return {"type": "array", "items": item}, lambda values: kind(map(load, values))
    if kind is dict and arguments[:1] in ((), (str,)):
        item, load = describe(arguments[-1] if arguments else Any, outer)
        schema = {"type": "object", "additionalProperties": item}
        return schema, lambda values: {key: load(value) for key, value in values.items()}
    if issubclass(kind, enum.Enum) and not issubclass(kind, enum.Flag):
        schema, load = _choice(list(kind))
        return schema | legend(kind), load
    if not arguments and (dataclasses.is_dataclass(kind) or typing.is_typeddict(kind)):
        return _record(kind, outer)
    raise NotStandardError


def legend(members: Iterable[enum.Enum]) -> dict[str, str]:
    """Values such as those of `enum.auto()` mean nothing to a model without their names."""
    named = [f"{each.name} is {each.value}" for each in members if type(each.value) is int]
    return {"description": ", ".join(named)} if named else {}


def _choice(members: typing.Sequence[object]) -> Loadable:
    values = [member.value if isinstance(member, enum.Enum) else member for member in members]
    if not all(type(value) in _SCALARS for value in values):
        raise NotStandardError
    by_value = {(type(value), value): each for value, each in zip(values, members, strict=True)}
    return {"enum": values}, lambda value: by_value[type(value), value]


def _union(options: list[Loadable], arguments: tuple[object, ...]) -> Loadable:
    schema = {"anyOf": [option for option, _ in options]}
    loads = [
        load
        for (_, load), argument in zip(options, arguments, strict=True)
        if argument is not types.NoneType
    ]
    if len(loads) == 1:
        return schema, lambda value: None if value is None else loads[0](value)
    if all(load in (_same, float) for load in loads):
        return schema, _same
    raise NotStandardError  # Only validation can tell which option an answer is.


def _as_default(value: object) -> dict[str, object]:
    value = value.value if isinstance(value, enum.Enum) else value
    is_plain = type(value) in (str, int, bool) or (type(value) is float and math.isfinite(value))
    return {"default": value} if is_plain else {}


def _record(kind: Any, outer: tuple[object, ...]) -> Loadable:
    try:
        hints = typing.get_type_hints(kind, include_extras=True)
    except (NameError, TypeError):
        raise NotStandardError from None
    defaults: dict[str, dict[str, object]] = {}
    if typing.is_typeddict(kind):
        # `__required_keys__` misses the marks when annotations are strings.
        marks = {name: typing.get_origin(hint) for name, hint in hints.items()}
        required = [
            name
            for name, mark in marks.items()
            if mark is Required or (mark is not NotRequired and name in kind.__required_keys__)
        ]
        for name, mark in marks.items():
            if mark is Required or mark is NotRequired:
                hints[name] = typing.get_args(hints[name])[0]
    else:
        fields = dataclasses.fields(kind)
        parameters = inspect.signature(kind).parameters
        if hasattr(kind, "__pydantic_fields__") or not parameters.keys() <= hints.keys():
            raise NotStandardError
        if any(each.metadata or "pydantic" in type(each.default).__module__ for each in fields):
            raise NotStandardError
        hints = {name: hint for name, hint in hints.items() if name in parameters}
        required = [name for name in hints if parameters[name].default is inspect.Parameter.empty]
        defaults = {name: _as_default(parameters[name].default) for name in hints}
    members = {name: describe(hint, outer) for name, hint in hints.items()}
    schema = {
        "type": "object",
        "title": kind.__name__,
        "properties": {name: own | defaults.get(name, {}) for name, (own, _) in members.items()},
        "required": required,
    }
    if not members:
        schema["additionalProperties"] = False  # Or it would be taken for a free object.
    return schema, lambda values: kind(**{key: members[key][1](values[key]) for key in values})

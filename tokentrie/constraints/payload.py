"""Checked reading of the JSON objects that describe constraints."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import MISSING
from functools import cache
from typing import Any, ClassVar, Final, Self, TypeVar

from tokentrie.checks import check_text
from tokentrie.errors import ConstraintError
from tokentrie.interrupts import checkpoint

T = TypeVar("T")

MAX_CHOICES: Final = 200_000


def parse(source: object, what: str) -> object:
    """JSON text becomes its value; anything else is taken to be parsed already."""
    if not isinstance(source, str | bytes):
        return source
    try:
        return json.loads(source)
    except (ValueError, RecursionError) as error:
        raise ConstraintError(f"{what} is not valid JSON: {error}") from None


def as_json(content: object) -> str:
    try:
        return json.dumps(content)
    except RecursionError:
        raise ConstraintError("the constraint is nested too deeply") from None
    except (TypeError, ValueError) as error:
        raise ConstraintError(f"the constraint is not JSON data: {error}") from None


def expect(value: object, kind: type[T], what: str) -> T:
    """`value`, if it is of that kind. A bool is no int here, and text must be encodable."""
    checkpoint()  # every choice, span, leaf and tool passes here
    if isinstance(value, str) and not value.isascii():
        check_text(what, value, error=ConstraintError)
    if not isinstance(value, kind) or (kind is int and type(value) is bool):
        raise ConstraintError(f"{what} must be of type {kind.__name__}, not {type(value).__name__}")
    return value


def optional(value: object, kind: type[T], what: str) -> T | None:
    return None if value is None else expect(value, kind, what)


def items(value: object, what: str) -> tuple[Any, ...]:
    if not isinstance(value, list | tuple):
        raise ConstraintError(f"{what} must be a list, not {type(value).__name__}")
    return tuple(value)


def mapping(value: object, what: str) -> Mapping[str, Any]:
    if not isinstance(value, dict | Mapping):
        raise ConstraintError(f"{what} must be an object, not {type(value).__name__}")
    return value


def read(source: object, what: str, *names: str) -> list[Any]:
    """The named fields of an object, spelled in camelCase or snake_case; None where absent."""
    fields = mapping(parse(source, what), what)
    return [fields.get(_camel_case(name), fields.get(name)) for name in names]


def present(**fields: object) -> dict[str, Any]:
    """A JSON object without its unset fields."""
    return {name: value for name, value in fields.items() if value is not None}


@cache
def _camel_case(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(map(str.capitalize, rest))


class Record:
    """Base of the dataclasses whose JSON form is their fields."""

    __slots__ = ()
    __dataclass_fields__: ClassVar[dict[str, Any]]
    _WHAT = "the record"  # its name in errors

    @classmethod
    def load(cls, source: object) -> Self:
        """Takes as `source` an instance, or elizaOS's JSON form of one as a dict or as text."""
        if isinstance(source, cls):
            return source
        given = {}
        fields = cls.__dataclass_fields__
        for field, value in zip(fields.values(), read(source, cls._WHAT, *fields), strict=True):
            if value is not None or field.default is field.default_factory is MISSING:
                given[field.name] = value
        return cls(**given)

    def to_json(self) -> dict[str, Any]:
        """Returns elizaOS's JSON form, as a dict."""
        return json_fields(self, _camel_case)


def json_fields(record: Record, key: Callable[[str], str] = str) -> dict[str, Any]:
    """The fields that are set, by default in snake_case as request bodies have them."""

    def plain(value: object) -> object:
        if isinstance(value, tuple):
            return [json_fields(each, key) if isinstance(each, Record) else each for each in value]
        return value

    values = ((name, getattr(record, name)) for name in record.__dataclass_fields__)
    return {key(name): plain(value) for name, value in values if value is not None}


def described_choices(source: object) -> tuple[tuple[Any, ...], dict[str, str]]:
    """The labels of a list or a mapping, still unchecked, and the descriptions that some have."""
    if not isinstance(source, Mapping):
        return items(source, "choices"), {}
    texts = {key: optional(each, str, "each choice's description") for key, each in source.items()}
    return tuple(texts), {
        key: " ".join(each.split()) for key, each in texts.items() if each and key
    }


def checked_choices(source: object) -> tuple[str, ...]:
    """In order, without repeats."""
    choices: Sequence[str] = described_choices(source)[0]
    if not 0 < len(choices) <= MAX_CHOICES:
        raise ConstraintError(
            f"choices must hold from 1 to {MAX_CHOICES} strings, not {len(choices)}"
        )
    return tuple(dict.fromkeys(expect(choice, str, "each choice") for choice in choices))

"""The schemas that apply to one value: the user's own, and those derived from them."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, Final, TypeAlias

from tokentrie.constraints.schema.keywords import refusal
from tokentrie.constraints.schema.shapes import Path, Shape

MAX_COUNT: Final = 100_000
"""A larger least length or count is refused, and a larger greatest one is lowered to this."""

Part: TypeAlias = tuple[Any, Path]
"""A schema and where it is."""

Read: TypeAlias = Callable[[list[Part]], Shape | None]

# Keywords that only a derived schema has. No key of JSON is a tuple.
EXCLUDED: Final = ("values that are invalid",)
UNLIKE: Final = ("a pattern that must not match",)
FRACTIONAL: Final = ("whether a number must not be whole",)
TAG: Final = ("a key that is required if it is listed",)


class Derived(dict[Any, Any]):
    """A schema of our making. Its `properties` do not say which keys an answer may have."""


@dataclass(frozen=True, slots=True)
class Placed:
    """Stands for a schema, or for its opposite, and keeps the path at which the user wrote it."""

    schema: Any = field(repr=False)
    path: Path
    denied: bool = False


def denied(part: Part) -> Part:
    return Placed(*part, denied=True), part[1]


def identity(part: Part) -> Hashable:
    schema, path = part
    return path if type(schema) is dict else (path, repr(schema))


def given(parts: list[Part], keyword: Any) -> list[Part]:
    return [(schema[keyword], (*path, keyword)) for schema, path in parts if keyword in schema]


def refusal_among(parts: list[Part], keyword: str, reason: str) -> Exception:
    return refusal(keyword, next(path for schema, path in parts if keyword in schema), reason)


def count_range(parts: list[Part], low: str, high: str) -> tuple[int, int | None]:
    fewest, most = 0, None
    for schema, path in parts:
        if low in schema:
            fewest = max(fewest, int(schema[low]))
            if fewest > MAX_COUNT:
                raise refusal(low, path, f"it is over {MAX_COUNT}")
        if high in schema:
            most = min(MAX_COUNT if most is None else most, int(schema[high]))
    return fewest, most

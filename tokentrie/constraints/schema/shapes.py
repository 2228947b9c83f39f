"""A schema reduced to the few forms that both matchers are built from.

Wherever a shape is expected, None stands for the schema that no value satisfies.
"""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, Final, TypeAlias

Path: TypeAlias = tuple[str | int, ...]

NOT_WHOLE: Final = "not multipleOf"

_dump: Final = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode


@dataclass(slots=True, eq=False)
class Anything:
    """Any JSON value."""


@dataclass(slots=True, eq=False)
class Constants:
    values: dict[Hashable, object]
    """Each value under its `fingerprint`."""

    def are_scalars(self) -> bool:
        return {dict, list, tuple}.isdisjoint(map(type, self.values.values()))


@dataclass(slots=True, eq=False)
class Number:
    integer: bool
    limits: Sequence[tuple[str, float]] = ()
    """Bounds, `multipleOf` and `NOT_WHOLE`, each with its keyword."""
    path: Path = ()


@dataclass(slots=True, eq=False)
class Words:
    """The text that a quote is taken from."""

    spelled: Sequence[str]
    """Each word and space, as in a JSON string."""
    runs: Sequence[tuple[set[int], set[int]]]
    """The words with which a quote may start, and those with which it may then end."""

    def holds(self, quote: str) -> bool:
        def is_run(first: int, lasts: set[int]) -> bool:
            at, length = first, 0
            while at < len(self.spelled) and wanted.startswith(self.spelled[at], length):
                at, length = at + 1, length + len(self.spelled[at])
            return length == len(wanted) > 0 and at - 1 in lasts

        wanted = spell(quote)[1:-1]
        return any(is_run(first, lasts) for firsts, lasts in self.runs for first in firsts)


@dataclass(slots=True, eq=False)
class String:
    shortest: int = 0
    longest: int | None = None
    patterns: Sequence[str] = ()
    formats: Sequence[str] = ()
    path: Path = ()
    unlike: Sequence[str] = ()
    """Patterns that must not match."""
    excluded: Sequence[str] = ()
    is_quote: bool = False
    words: Words | None = None
    """Of a quote, once the user's text is known. Until then it may be any string."""

    @property
    def is_limited(self) -> bool:
        return bool(self.shortest) or self.longest is not None or not self.has_only_lengths

    @property
    def has_only_lengths(self) -> bool:
        return not (self.patterns or self.formats or self.unlike or self.excluded)


@dataclass(slots=True, eq=False)
class Array:
    prefix: list[Shape]
    rest: Shape | None
    fewest: int
    most: int | None
    distinct: Constants | None = None
    """The items to choose from, if they are so few that the automaton keeps them from repeating."""
    unique: bool = False
    """Whether the items are kept from repeating by `no_repeats`."""

    def under(self, index: int) -> list[Shape]:
        item = self.prefix[index] if index < len(self.prefix) else self.rest
        return [item] if item else []


@dataclass(slots=True, eq=False)
class Object:
    fields: dict[str, Shape | None]
    required: Collection[str]
    other: Shape | None
    """What is valid under a key that is not a field and matches none of `patterned`."""
    listed_only: bool
    """Whether such keys, valid or not, are left out of answers."""
    patterned: dict[str, Shape | None] = field(default_factory=dict)
    key: String | Number | None = None
    """What unlisted keys must be. A number is written in quotes."""
    may_be_empty: bool = True
    fewest_unlisted: int = 0
    most: int | None = None
    path: Path = ()
    any_order: bool = False
    """Whether members may come in any order. The object closes once it has the required ones."""
    is_dict: bool = False
    """Whether the fields are only the keys that a dict may have, all with one kind of value."""
    key_values: dict[str, Hashable] = field(default_factory=dict)
    """The numbers, booleans and null that some of the fields' names spell."""
    key_type: str = ""
    """One of `key_types`, if unlisted keys load as something other than their text."""

    @property
    def is_unordered(self) -> bool:
        """Under a count, unlisted keys could take the room of required ones, so they come last."""
        return self.any_order and (self.most is None or not self.unlisted())

    def under(self, key: str) -> list[Shape]:
        """The shapes of which a value written under `key` has one."""
        if key not in self.fields:
            return [value for _, value in self.unlisted()]
        return [value] if (value := self.fields[key]) else []

    def written_fields(self) -> list[tuple[str, Shape]]:
        return [(name, value) for name, value in self.fields.items() if value]

    def unlisted(self) -> list[tuple[str | None, Shape]]:
        """The members an answer may have after the fields: their keys' pattern, and value."""
        members = [*self.patterned.items(), (None, None if self.listed_only else self.other)]
        return [(pattern, value) for pattern, value in members if value]


@dataclass(slots=True, eq=False)
class Union:
    options: list[Shape]


@dataclass(slots=True, eq=False)
class Described(Union):
    """A union, often of one option, with what its outline needs and the matchers do not."""

    shown: Sequence[Shape]
    """The same options in the schema's order, before they were flattened and merged."""
    descriptions: Sequence[str] = ()
    formats: Sequence[str] = ()
    """Those that constrain nothing, such as `int32`."""
    shares_notes: bool = False
    """Whether the options are types of one schema, and so their limits are listed together."""


@dataclass(slots=True, eq=False)
class Reference:
    """A shape that is shared or recursive. It has no target while it is still being read."""

    path: Path
    target: Shape | None = None
    least_values: int = 1


Shape: TypeAlias = Anything | Constants | Number | String | Array | Object | Union | Reference

ANYTHING: Final = Anything()
ANY_TEXT: Final = String()
ANY_ARRAY: Final = Array([], ANYTHING, 0, None)
ANY_OBJECT: Final = Object({}, (), ANYTHING, listed_only=False)


def fingerprint(value: Any) -> Hashable:
    """Equal for the values that JSON Schema calls equal: 1 and 1.0, but not 1 and true."""
    if isinstance(value, bool):
        return (bool, value)
    if isinstance(value, list | tuple):
        return (list, *map(fingerprint, value))
    if isinstance(value, dict):
        return frozenset((key, fingerprint(item)) for key, item in value.items())
    scalar: Hashable = value
    return scalar


def constants(values: Sequence[object]) -> Constants:
    return Constants({item if type(item) is str else fingerprint(item): item for item in values})


def spell(value: object) -> str:
    """The one way in which an answer writes a constant or a key."""
    return _dump(value)


def union(options: Sequence[Shape | None]) -> Shape | None:
    flat: list[Shape] = []
    values: dict[Hashable, object] = {}
    for option in options:
        for shape in option.options if isinstance(option, Union) else [option]:
            if shape is ANYTHING:
                return shape
            if isinstance(shape, Constants):
                values |= shape.values
            elif shape:
                flat.append(shape)
    flat = list(dict.fromkeys(flat))
    if values:
        flat.append(Constants(values))
    return Union(flat) if len(flat) > 1 else next(iter(flat), None)


def options_of(shape: Shape) -> list[Shape]:
    return shape.options if isinstance(shape, Union) else [shape]


def described_union(options: Sequence[Shape | None], *, shares_notes: bool = False) -> Shape | None:
    shown = [option for option in options if option]
    if len(shown) < 2 or not (merged := union(shown)):
        return next(iter(shown), None)
    return Described(options_of(merged), shown, shares_notes=shares_notes)


def bare(shape: Shape | None) -> Shape | None:
    return shape.options[0] if isinstance(shape, Union) and len(shape.options) == 1 else shape


def resolved(shape: Shape | None) -> Shape | None:
    """What `shape` describes or refers to, if that is known yet."""
    shape = bare(shape)
    return bare(shape.target or shape) if isinstance(shape, Reference) else shape


def _walk(root: Shape | None, *, deep: bool) -> list[Shape]:
    """Through unions and references, in order, and if `deep` through containers too."""
    found: dict[Shape, None] = {}  # Unions may share options, which must not multiply.
    pending = [root]
    while pending:
        if (shape := pending.pop()) and shape not in found:
            found[shape] = None
            match shape:
                case Reference():
                    pending.append(shape.target)
                case Union():
                    pending += reversed(shape.options)
                case Array() if deep:
                    pending += [*shape.prefix, shape.rest]
                case Object() if deep:
                    pending += [*shape.fields.values(), *(value for _, value in shape.unlisted())]
    return list(found)


def leaves(shape: Shape | None) -> list[Shape]:
    """The options of a shape that has been read, with no union or reference among them."""
    return [each for each in _walk(shape, deep=False) if not isinstance(each, Reference | Union)]


def reachable(root: Shape) -> set[Shape]:
    """The shapes of all the values that an answer can hold."""
    return set(_walk(root, deep=True))


def json_path(path: Path) -> str:
    return "$" + "".join(
        f".{step}" if re.fullmatch(r"[A-Za-z_$][\w$]*", str(step)) else f"[{step!r}]"
        for step in path
    )

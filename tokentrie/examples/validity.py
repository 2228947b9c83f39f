"""Fits values to a constraint's shapes: the examples' answers, and drafts of new ones.

A place in an answer has a list of shapes, of which its value must have one.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Final, TypeAlias

from tokentrie.constraints.schema.relations import Relations, is_within
from tokentrie.constraints.schema.shapes import (
    ANYTHING,
    Anything,
    Array,
    Constants,
    Number,
    Object,
    Path,
    Shape,
    String,
    json_path,
    leaves,
    spell,
)
from tokentrie.errors import InputError
from tokentrie.interrupts import checkpoint

Shapes: TypeAlias = Sequence[Shape]

MAX_DEPTH: Final = 32
_FORMAT_HINTS: Final = {
    "date": 'write it like "2027-03-05"',
    "time": 'write it like "07:30:00Z", or make the field a plain string',
    "time-local": 'write it like "07:30:00", or make the field a plain string',
}


@dataclass(slots=True, eq=False)
class Gap:
    """A part of a draft that the heads did not fill."""

    is_string: bool = False

    @property
    def reason(self) -> str:
        """Why there is no answer, unless its field is generated."""
        return "missing"


def under(shapes: Shapes, step: str | int) -> list[Shape]:
    """The shapes of a member or an item."""
    found: list[Shape] = []
    for shape in shapes:
        if isinstance(shape, Anything):
            found.append(ANYTHING)
        elif isinstance(shape, Object) and isinstance(step, str):  # noqa: SIM114, for mypy
            found += shape.under(step)
        elif isinstance(shape, Array) and isinstance(step, int):
            found += shape.under(step)
    return list(dict.fromkeys(leaf for shape in found for leaf in leaves(shape)))


def constants_of(shapes: Shapes) -> list[Any]:
    return [v for shape in shapes if isinstance(shape, Constants) for v in shape.values.values()]


def tags_of(shape: Object) -> dict[str, Any]:
    """The required members that have only one value, as a call has its name."""
    members = {key: under([shape], key) for key in shape.required}
    values = {key: constants_of(each) for key, each in members.items() if len(each) == 1}
    return {key: each[0] for key, each in values.items() if len(each) == 1}


def in_order(keys: Iterable[str], shapes: Shapes) -> list[str]:
    """As an answer writes them: the listed keys, and then the others."""
    present = dict.fromkeys(keys)
    listed = (key for shape in shapes if isinstance(shape, Object) for key in shape.fields)
    return list(dict.fromkeys(key for key in (*listed, *present) if key in present))


def has_gaps(draft: Any) -> bool:
    if isinstance(draft, dict | list):
        return any(map(has_gaps, draft.values() if isinstance(draft, dict) else draft))
    return isinstance(draft, Gap)


def _hint(shapes: Shapes) -> str:
    """What a refused value should have been."""
    for name in (name for shape in shapes if isinstance(shape, String) for name in shape.formats):
        return f"; {_FORMAT_HINTS.get(name, f'it must have the format {name}')}"
    # A lone constant is usually a tag, for which the union's other objects allow other values.
    values = [spell(each) for each in constants_of(shapes)[:11]]
    if len(values) > 1 and all(isinstance(shape, Constants) for shape in shapes):
        return f"; it must be one of {', '.join(values[:10] + ['...'] * len(values[10:]))}"
    return ""


def _has_tags(shape: Shape, value: Any) -> bool:
    tags = tags_of(shape) if isinstance(shape, Object) and isinstance(value, dict) else {}
    return all(value.get(key) == tag for key, tag in tags.items())


class Validity(Relations):
    def spend(self, steps: int = 1) -> None:
        """Has no budget, since it checks any number of values, each in time bounded by its size."""
        checkpoint()

    def holder(self, shapes: Shapes, value: Any) -> Shape | None:
        """The first of the shapes that the value has."""
        return next((shape for shape in shapes if self.admits(shape, value)), None)

    def completed(self, value: Any, shapes: Shapes, path: Path = ()) -> Any:
        """An expected value as an answer would hold it. Raises InputError if none can."""
        if len(path) > MAX_DEPTH:
            raise InputError(f"it is nested more than {MAX_DEPTH} levels deep")
        faults = []
        for shape in shapes:
            try:
                fitted = self._fitted(value, shape, path)
            except InputError as fault:
                faults.append((_has_tags(shape, value), str(fault)))
                continue
            if self.admits(shape, fitted):
                return fitted
        shown = "left out" if value is None else f"{spell(value):.80}"
        here = f"{json_path(path) if path else 'the answer'} cannot be {shown}"
        if isinstance(value, str) and value[10:11] == "T" and self.holder(shapes, f"{value}Z"):
            here += ", as it has no zone; add one, or make the field a NaiveDatetime"
        elif value is not None:
            here += _hint(shapes)
        # Of several objects, the one that was meant has the value's tags, and fits the furthest.
        faults.sort(key=lambda fault: (not fault[0], -fault[1].split()[0].count(".")))
        raise InputError(faults[0][1] if faults else here)

    def _fitted(self, value: Any, shape: Shape, path: Path) -> Any:
        if isinstance(shape, Number) and shape.integer and isinstance(value, float):
            return int(value) if value.is_integer() else value
        if isinstance(shape, Array | Anything) and isinstance(value, list):
            items = enumerate(value)
            return [self.completed(item, under([shape], at), (*path, at)) for at, item in items]
        if not (isinstance(shape, Object | Anything) and isinstance(value, dict)):
            return value
        required, fitted = shape.required if isinstance(shape, Object) else (), {}
        for key, member in value.items():  # first, since a misspelt key also leaves a field out
            if member is not None and not under([shape], key):
                raise InputError(f"{json_path((*path, key))} is not a field")
        for key in in_order([*value, *required], [shape]):
            member, shapes = value.get(key), under([shape], key)
            if member is not None or key in required or self.holder(shapes, None):
                fitted[key] = self.completed(member, shapes, (*path, key))
        return fitted

    def mended(self, draft: Any, shapes: Shapes) -> Any:
        """The draft with gaps in the place of its smallest parts that are not valid."""
        if isinstance(draft, Gap) or (not has_gaps(draft) and self.holder(shapes, draft)):
            return draft
        for shape in shapes:
            if isinstance(draft, dict) and self.has_keys(shape, draft):
                keys = in_order([*draft, *getattr(shape, "required", ())], [shape])
                parts: Any = {
                    key: self.mended(draft.get(key, Gap()), under([shape], key)) for key in keys
                }
            elif isinstance(draft, list) and self._has_length(shape, len(draft)):
                parts = [self.mended(item, under([shape], at)) for at, item in enumerate(draft)]
            else:
                continue
            if has_gaps(parts):
                return parts
        return Gap()

    def has_keys(self, shape: Shape, draft: dict[str, Any]) -> bool:
        if not isinstance(shape, Object):
            return isinstance(shape, Anything)
        return (
            all(map(shape.under, draft))
            and len({*draft, *shape.required}) <= (shape.most or math.inf)
            and _has_tags(shape, draft)
        )

    @staticmethod
    def _has_length(shape: Shape, length: int) -> bool:
        if not isinstance(shape, Array):
            return isinstance(shape, Anything)
        return is_within(length, shape.fewest, shape.most)

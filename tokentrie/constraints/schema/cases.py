"""Unions that come of conditions and counts, whose options are variants of one schema."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Final

from tokentrie.constraints.schema.shapes import (
    Array,
    Described,
    Object,
    Shape,
    options_of,
    union,
)

MAX_CASES: Final = 512
"""The variants of one value."""

_MOST_SHOWN: Final = 3


def union_of_cases(cases: Sequence[Shape | None]) -> Shape | None:
    """An outline shows a few variants one by one, and more as one that covers them all."""
    present = [case for case in cases if case]
    if len(present) < 2 or not (merged := union(present)):
        return next(iter(present), None)
    options = options_of(merged)
    shown = list(dict.fromkeys(each for case in present for each in _shown(case)))
    for kind in (Object, Array):
        alike = [each for each in shown if isinstance(each, Object | Array) and type(each) is kind]
        if alike and sum(type(each) is kind for each in options) > _MOST_SHOWN:
            shown = [_covering(alike), *(each for each in shown if each not in alike)]
    return Described(options, shown)


def _shown(shape: Shape) -> Iterator[Shape]:
    if isinstance(shape, Described):
        for each in shape.shown:
            yield from _shown(each)
    else:
        yield shape


def _covering(shapes: Sequence[Object | Array]) -> Shape:
    objects = [each for each in shapes if isinstance(each, Object)]
    if not objects:
        return shapes[0]  # It has the item that `contains` asks for in first place.
    names = dict.fromkeys(name for each in objects for name in each.fields)
    fields = {name: _any_of([each.fields.get(name) for each in objects]) for name in names}
    required = [name for name in names if all(name in each.required for each in objects)]
    return dataclasses.replace(objects[0], fields=fields, required=required)


def _any_of(values: list[Shape | None]) -> Shape | None:
    distinct = [value for value in dict.fromkeys(values) if value]
    if len(distinct) < 2 or not (
        merged := union([each for value in distinct for each in _shown(value)])
    ):
        return next(iter(distinct), None)
    notes = next((each.descriptions for each in distinct if isinstance(each, Described)), ())
    return Described(options_of(merged), options_of(merged), notes)

"""The values in a prompted call, each with its schema and the model's probability of it."""

from __future__ import annotations

import bisect
import dataclasses
import math
from collections.abc import Iterator, Sequence
from typing import Any, Final, NamedTuple

from tokentrie.constraints.schema import shapes
from tokentrie.constraints.schema.keywords import BOUNDS
from tokentrie.constraints.schema.relations import Relations
from tokentrie.evidence.names import parted
from tokentrie.evidence.references import PERSON_FIELDS, PLACE_FIELDS
from tokentrie.evidence.words import words_of
from tokentrie.json_scanner import JsonScanner, Node

LEAST_LEGAL: Final = 0.1
"""If the legal tokens had less probability than this, the constraint overruled the model."""


class Step(NamedTuple):
    """One decision of the decoder, which wrote `arguments[start:stop]`."""

    start: int
    stop: int
    chance: float
    legal_share: float
    """The probability that the model gave to all the legal tokens together."""


class Argument(NamedTuple):
    """A string, number or boolean, at any depth of a call's arguments."""

    path: shapes.Path
    value: Any
    forms: list[shapes.Shape]
    """What the schema allows at this path."""
    is_required: bool
    chance: float
    """The model's probability of the value."""
    chance_with_key: float
    """The same, with the choice to write this key at all."""
    legal_share: float
    """The lowest of its steps."""

    @property
    def constants(self) -> list[Any]:
        return constants_of(self.forms)

    @property
    def is_text(self) -> bool:
        """Whether it is a free string, and not one of an enum."""
        return isinstance(self.value, str) and self.value not in self.constants

    @property
    def is_place(self) -> bool:
        return self.path[0] in PLACE_FIELDS

    @property
    def is_person(self) -> bool:
        key = str(self.path[0])
        return key == "to" or not PERSON_FIELDS.isdisjoint(words_of(parted(key)))

    @property
    def is_everywhere(self) -> bool:
        """Whether it says no more than leaving an optional place out."""
        is_all = str(self.value).lower() in ("", "all", "everywhere", "all rooms")
        return is_all and self.is_place and not self.is_required

    @property
    def was_overruled(self) -> bool:
        return self.legal_share < LEAST_LEGAL

    def has_in_range(self, number: float) -> bool:
        """Only bounds count, since the 0.5 of "half" may stand for the integer 50."""
        ranges = [
            dataclasses.replace(
                form, integer=False, limits=[each for each in form.limits if each[0] in BOUNDS]
            )
            for form in self.forms
            if isinstance(form, shapes.Number)
        ]
        if not ranges:
            return number in self.constants or not self.constants
        return any(Relations().admits(each, number) for each in ranges)


def constants_of(forms: Sequence[shapes.Shape]) -> list[Any]:
    enums = (each for each in forms if isinstance(each, shapes.Constants))
    return [value for each in enums for value in each.values.values()]


def forms_at(root: shapes.Shape, path: shapes.Path) -> tuple[list[shapes.Shape], bool]:
    """What the schema allows at a path, and whether every key on the way is required."""
    forms, is_required = shapes.leaves(root), True
    for key in path:
        inner: list[shapes.Shape] = []
        for form in forms:
            if isinstance(form, shapes.Object) and isinstance(key, str):
                inner += form.under(key)
                is_required &= key in form.required
            elif isinstance(form, shapes.Array) and isinstance(key, int):
                inner += form.under(key)
        forms = [leaf for each in inner for leaf in shapes.leaves(each)]
    return forms, is_required


def arguments_of(text: str, steps: Sequence[Step], root: shapes.Shape) -> Iterator[Argument]:
    """`text` is the call's arguments as JSON, and `root` their schema."""
    last_end = 0
    for event, node, _ in JsonScanner().feed(text, final=True):
        if event != "end" or not node.path:
            continue
        assert node.end
        key_start, last_end = last_end, node.end
        if isinstance(node.value, str | int | float):
            own = _without_formatting(steps, text, node)
            chance, legal_share = _chances(node, own, node.start)
            with_key, _ = _chances(node, own, key_start)
            forms, is_required = forms_at(root, node.path)
            yield Argument(node.path, node.value, forms, is_required, chance, with_key, legal_share)


def _without_formatting(steps: Sequence[Step], text: str, node: Node) -> Sequence[Step]:
    """A format that turns "17:00" into "17:00:00Z" overrules the model, but changes no meaning."""
    if not isinstance(node.value, str) or not node.value[:1].isdigit():
        return steps
    return [
        step
        for step in steps
        if step.legal_share >= LEAST_LEGAL
        or not text[step.start - 1].isdigit()
        or text[step.start : step.start + 1] not in tuple(":TZ+-")
    ]


def _chances(node: Node, steps: Sequence[Step], start: int) -> tuple[float, float]:
    """The probability of the text from `start` to a value's end, and its lowest legal share."""
    assert node.end
    quote = isinstance(node.value, str)
    start, stop = start + (quote and start == node.start), node.end - quote
    first = bisect.bisect_right(steps, start, key=lambda step: step.stop)
    near = steps[first : bisect.bisect_right(steps, stop, key=lambda step: step.start)]
    # The choice to end a value also picks what follows it, so it counts only if it was overruled.
    chance = math.prod(step.chance for step in near if step.start < stop)
    return chance, min((max(step.chance, step.legal_share) for step in near), default=1.0)

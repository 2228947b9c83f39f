"""Questions about shapes. Each is answered "yes" only with proof."""

from __future__ import annotations

import json
import operator
import re
from collections.abc import Callable, Hashable, Sequence
from fractions import Fraction
from typing import TYPE_CHECKING, Any, Final

from tokentrie.constraints.schema.shapes import (
    ANYTHING,
    NOT_WHOLE,
    Anything,
    Array,
    Constants,
    Number,
    Object,
    Reference,
    Shape,
    String,
    Union,
    fingerprint,
    json_path,
    resolved,
)
from tokentrie.errors import ConstraintError, UnsupportedSchemaError
from tokentrie.interrupts import checkpoint

if TYPE_CHECKING:
    from tokentrie.constraints.guidance.text_grammar import TextTest
    from tokentrie.constraints.schema.quotes import Quotable

MAX_STEPS: Final = 200_000
"""Subschemas visited and compared while one schema is read."""

_COMPARED_LEVELS: Final = 12
_KEPT_TESTS: Final = 512
_NUMERAL: Final = re.compile(r"-?(?:0|[1-9][0-9]{0,19})(?:\.[0-9]+)?")
_HOLDS: Final[dict[str, Callable[[float, float], bool]]] = {
    "minimum": operator.ge,
    "maximum": operator.le,
    "exclusiveMinimum": operator.gt,
    "exclusiveMaximum": operator.lt,
    NOT_WHOLE: lambda value, step: value % step != 0,
    "multipleOf": lambda value, step: Fraction(str(value)) % Fraction(str(step)) == 0,
}


class TooLargeError(ConstraintError):
    """The budget is spent."""


def is_within(count: int, fewest: int, most: int | None) -> bool:
    return fewest <= count and (most is None or count <= most)


class Relations:
    """Works within one budget, because unions and intersections multiply."""

    def __init__(self, quotable: Quotable | None = None) -> None:
        self.steps, self.quotable = 0, quotable
        self._tests: dict[Hashable, TextTest] = {}

    def spend(self, steps: int = 1) -> None:
        checkpoint()
        self.steps += steps
        if self.steps > MAX_STEPS:
            raise TooLargeError(f"the schema is too large: it takes over {MAX_STEPS} steps")

    def matches(self, shape: String, text: str) -> bool:
        if not is_within(len(text), shape.shortest, shape.longest):
            return False
        if text in shape.excluded or (shape.words and not shape.words.holds(text)):
            return False
        if not (shape.patterns or shape.formats or shape.unlike):
            return True
        return self._test(
            String(0, None, shape.patterns, shape.formats, shape.path, shape.unlike)
        ).passes(text)

    def has_texts(self, shape: String, count: int) -> bool:
        """Whether at least `count` strings are valid."""
        if shape.is_quote:  # A text may offer only one.
            return count < 2
        if shape.has_only_lengths:
            return shape.longest != 0 or count < 2
        self.spend(20 * (count - 1))
        return self._test(shape).has_texts(count)

    def _test(self, shape: String) -> TextTest:
        self.spend()
        lists = shape.patterns, shape.formats, shape.unlike, shape.excluded
        key = shape.shortest, shape.longest, *map(tuple, lists)
        if key not in self._tests:
            # A task for choices has no patterns, and starts sooner without their compiler.
            from tokentrie.constraints.guidance.text_grammar import TextTest

            self.spend(20)
            if len(self._tests) >= _KEPT_TESTS:
                self._tests.clear()
            self._tests[key] = TextTest(shape)
        return self._tests[key]

    def admits(self, shape: Shape | None, value: Any) -> bool:
        """Whether `value` is valid."""
        self.spend()
        match shape:
            case Constants():
                return fingerprint(value) in shape.values
            case String():
                return isinstance(value, str) and self.matches(shape, value)
            case Number() if isinstance(value, int | float) and not isinstance(value, bool):
                holds = all(_HOLDS[keyword](value, limit) for keyword, limit in shape.limits)
                return holds and not (shape.integer and value % 1)
            case Array() if isinstance(value, list | tuple):
                shapes = shape.prefix + [shape.rest] * len(value)
                is_set = shape.distinct or shape.unique
                repeats = is_set and len(set(map(fingerprint, value))) < len(value)
                fits = is_within(len(value), shape.fewest, shape.most)
                return fits and not repeats and all(map(self.admits, shapes, value))
            case Object() if isinstance(value, dict):
                return (
                    is_within(len(value), not shape.may_be_empty, shape.most)
                    and all(name in value for name in shape.required)
                    and len(value.keys() - shape.fields.keys()) >= shape.fewest_unlisted
                    and all(self._admits_member(shape, *member) for member in value.items())
                )
            case Union():
                return any(self.admits(option, value) for option in shape.options)
            case Reference():
                if shape.target is None:
                    reason = "a constant is checked against a recursion"
                    raise UnsupportedSchemaError("$ref", json_path(shape.path), reason)
                return self.admits(shape.target, value)
        return shape is ANYTHING

    def _admits_member(self, shape: Object, key: str, value: object) -> bool:
        if key in shape.fields:
            return self.admits(shape.fields[key], value)
        matching = [
            member
            for pattern, member in shape.patterned.items()
            if self.matches(String(patterns=[pattern], path=shape.path), key)
        ]
        if isinstance(shape.key, Number):
            named_well = bool(_NUMERAL.fullmatch(key)) and self.admits(shape.key, json.loads(key))
        else:
            named_well = shape.key is None or self.matches(shape.key, key)
        return named_well and all(self.admits(each, value) for each in matching or [shape.other])

    def excludes(self, written: Shape | None, other: Shape | None, level: int = 0) -> bool:
        """Whether no answer generated from `written` is valid as `other`."""
        self.spend()
        if written is None or other is None:
            return True
        if level > _COMPARED_LEVELS:
            return False
        level += 1
        match written, other:
            case Reference(), _:
                return self.excludes(written.target or ANYTHING, other, level)
            case _, Reference():
                return self.excludes(written, other.target or ANYTHING, level)
            case Union(), _:
                return all(self.excludes(option, other, level) for option in written.options)
            case _, Union():
                return all(self.excludes(written, option, level) for option in other.options)
            case (Anything(), _) | (_, Anything()):
                return False
            case Constants(), _:
                return not any(self.admits(other, value) for value in written.values.values())
            case _, Constants():
                return not any(self.admits(written, value) for value in other.values.values())
            case Object(), Object():
                return any(
                    self.excludes(_member(written, name, True), _member(other, name, False), level)
                    for name in (*written.required, *other.required)
                )
            case Array(), Array() if written.fewest or other.fewest:
                first, rival = (next(iter(each.prefix), each.rest) for each in (written, other))
                return self.excludes(first, rival, level)
        return type(written) is not type(other)

    def least_values(self, shape: Shape | None) -> int:
        """A bound on the values that one choice can commit an answer to."""
        match shape:
            case Reference():
                return shape.least_values
            case Union():
                return max(map(self.least_values, shape.options))
            case Array():
                repeated = max(1, shape.fewest - len(shape.prefix)) * self.least_values(shape.rest)
                return repeated + sum(map(self.least_values, shape.prefix))
            case Object():
                sizes = {name: self.least_values(value) for name, value in shape.fields.items()}
                others = map(self.least_values, [shape.other, *shape.patterned.values()])
                return max(sum(sizes[name] for name in shape.required), *sizes.values(), *others)
        return 1

    def is_finite(self, shape: Shape | None, finite: set[Reference]) -> bool:
        """Whether some answer ends, given the references for which that is known."""
        self.spend()
        match shape:
            case Reference():
                return shape in finite
            case Union():
                return any(self.is_finite(option, finite) for option in shape.options)
            case Array():
                needed = [*shape.prefix, shape.rest][: shape.fewest]
                return all(self.is_finite(item, finite) for item in needed)
            case Object() if shape.fewest_unlisted and not self.is_finite(shape.other, finite):
                return False
            case Object() if shape.required or shape.may_be_empty:
                return all(self.is_finite(shape.fields[name], finite) for name in shape.required)
            case Object():
                members = [*shape.fields.values(), *(value for _, value in shape.unlisted())]
                return any(self.is_finite(member, finite) for member in members)
        return shape is not None


def are_tagged_apart(shapes: Sequence[Shape | None]) -> bool:
    """Whether constants tell them apart, or those under one required key. It takes linear time."""
    found = [_tags(shape) for shape in shapes if shape]
    for name in found[0] if found else ():
        listed = [tags[name].values for tags in found if name in tags]
        if len(listed) == len(found) and sum(map(len, listed)) == len(set().union(*listed)):
            return True
    return False


def _tags(shape: Shape) -> dict[str | None, Constants]:
    whole = resolved(shape)
    values: dict[str | None, Shape | None] = {None: whole}
    if isinstance(whole, Object):
        values = {name: resolved(whole.fields[name]) for name in whole.required}
    return {name: value for name, value in values.items() if isinstance(value, Constants)}


def _member(shape: Object, name: str, written: bool) -> Shape | None:
    if name in shape.fields:
        return shape.fields[name]
    if shape.patterned:
        return ANYTHING
    return None if written and shape.listed_only else shape.other

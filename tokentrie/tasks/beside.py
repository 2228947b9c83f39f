"""A constraint that is given beside a task: today's names, fewer tools, or its Python types."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Callable, Hashable, Iterator, Mapping
from typing import Any, Final, Generic, TypeVar

from tokentrie.checks import check_text
from tokentrie.constraints.schema.shapes import (
    Array,
    Constants,
    Object,
    Shape,
    leaves,
    reachable,
    spell,
)
from tokentrie.errors import ConstraintError, InputError
from tokentrie.evidence.names import Aliases, letters
from tokentrie.examples.forms import Form, form_of
from tokentrie.examples.validity import Shapes, constants_of, tags_of, under
from tokentrie.tasks.plans.namelists import NameLists
from tokentrie.tasks.plans.renaming import Changes

T = TypeVar("T")

_USUAL: Final = {"tool_choice": "auto", "parallel_tool_calls": True}
_KEPT: Final = 32
_LIMITS: Final = {Array: ("fewest", "most", "unique"), Object: ("most", "fewest_unlisted")}


class _DifferenceError(Exception):
    def __init__(self, place: str, fault: str) -> None:
        super().__init__(f"{place.removeprefix('.') or 'the answer':.200} {fault}")


def _compared(given: Mapping[str, Any], keyword: str, learned: Form) -> tuple[Form, Changes]:
    """Today's form and names. `learned` is the task's own, which was given by this keyword."""
    if extra := given.keys() - {keyword, "aliases"}:
        raise InputError(f"{min(extra)} cannot be used with a task that was learned for {keyword}")
    form = form_of({keyword: given[keyword]}) if keyword in given else learned
    comparison = _Comparison()
    try:
        comparison.forms(learned, form, keyword)
    except _DifferenceError as error:
        message = f"{keyword}= differs from what the task was learned for: {error}"
        raise ConstraintError(message) from None
    shapes = [each for root in (*learned.shapes, *form.shapes) for each in reachable(root)]
    aliases = _checked_aliases(given.get("aliases", {}), shapes)
    return form, Changes(form, NameLists(comparison.enums, aliases))


def _checked_aliases(given: object, shapes: Shapes) -> Aliases:
    if not isinstance(given, Mapping):
        raise InputError('aliases must be a dict such as {"living_room": ["lounge"]}')
    names, aliases = {each for each in constants_of(shapes) if isinstance(each, str)}, {}
    for name, others in given.items():
        if name not in names:
            raise InputError(f"aliases names {name!r:.80}, which is no value of an enum")
        listed = others if isinstance(others, list | tuple | set | frozenset) else [others]
        aliases[name] = [check_text(f"an alias of {name!r:.80}", each) for each in listed]
        if not all(map(letters, aliases[name])):
            raise InputError(f"an alias of {name!r:.80} has no letters")
    return aliases


class _Comparison:
    """By shapes, so that descriptions, references and the order of keys make no difference."""

    def __init__(self) -> None:
        self.enums: dict[Constants, Constants] = {}
        self._seen: set[tuple[Shape, Shape]] = set()

    def forms(self, learned: Form, today: Form, keyword: str) -> None:
        if keyword == "skeleton" and today.saved != learned.saved:
            raise _DifferenceError("the skeleton", "has other spans")
        if added := [each for each in today.choices if each not in {*learned.choices}]:
            raise _DifferenceError(spell(added[0]), "is a new choice; learn the task again with it")
        if not today.makes_calls:
            return self._places(learned.shapes, today.shapes, "")
        own = {tags_of(c)["name"]: c for c in under(learned.shapes, 0) if isinstance(c, Object)}
        for call in (each for each in under(today.shapes, 0) if isinstance(each, Object)):
            if (name := tags_of(call)["name"]) not in own:
                raise _DifferenceError(name, "is a new tool; learn the task again with it")
            self._places(under([own[name]], "arguments"), under([call], "arguments"), name)
        return None

    def _places(self, learned: Shapes, today: Shapes, place: str) -> None:
        self._enums(learned, today, place)
        own, others = (
            [s for s in each if not isinstance(s, Constants)] for each in (learned, today)
        )
        unmatched = {each for each in own if not (len(own) > 1 and _tags(each))}  # as tools, may go
        for shape in others:
            alike = [each for each in own if type(each) is type(shape)]
            if len(alike) > 1:
                alike = [each for each in alike if _tags(each).items() <= _tags(shape).items()] or [
                    each for each in alike if _tags(each).items() & _tags(shape).items()
                ]
            unmatched.discard(self._match(alike, shape, place))
        if unmatched:
            raise _DifferenceError(place, "has another type")

    def _match(self, alike: Shapes, today: Shape, place: str) -> Shape:
        fault = _DifferenceError(place, "has another type")
        for each in alike:
            try:
                if (each, today) not in self._seen:
                    self._seen.add((each, today))  # which ends a recursion
                    self._shapes(each, today, place)
            except _DifferenceError as error:
                self._seen.discard((each, today))
                fault = error
            else:
                return each
        raise fault

    def _enums(self, learned: Shapes, today: Shapes, place: str) -> None:
        own, new = (
            {k: v for s in each if isinstance(s, Constants) for k, v in s.values.items()}
            for each in (learned, today)
        )
        if own.keys() == new.keys():
            return
        numbers = sum(type(each) in (int, float) for each in own.values())
        kinds = {type(None), *([int, float] if numbers > 1 else ())} | {str} & {*map(type, own)}
        for value in (new[key] for key in new if key not in own and type(new[key]) not in kinds):
            raise _DifferenceError(place, f"cannot gain the value {spell(value):.80}")
        self.enums |= {each: Constants(own) for each in today if isinstance(each, Constants)}

    def _shapes(self, learned: Shape, today: Shape, place: str) -> None:
        if _limits(learned) != _limits(today):
            raise _DifferenceError(place, "has other limits")
        if isinstance(learned, Array) and isinstance(today, Array):
            for at in range(max(len(learned.prefix), len(today.prefix)) + 1):
                self._places(under([learned], at), under([today], at), f"{place}[]")
        elif isinstance(learned, Object) and isinstance(today, Object):
            for key in {**learned.fields, **today.fields}:
                if (key in learned.fields) != (key in today.fields):
                    raise _DifferenceError(
                        f"{place}.{key}", "is new" if key in today.fields else "is gone"
                    )
                self._places(under([learned], key), own := under([today], key), f"{place}.{key}")
                # A strict schema requires an optional key, and lets it be null.
                is_needed = key in today.required and None not in constants_of(own)
                if is_needed and key not in learned.required:
                    raise _DifferenceError(f"{place}.{key}", "has become required")
            if not learned.fields and today.unlisted():
                rest = (
                    [s for _, v in each.unlisted() for s in leaves(v)] for each in (learned, today)
                )
                self._places(next(rest), next(rest), f"{place}.*")


def _tags(shape: Shape) -> dict[str, str]:
    tags = tags_of(shape) if isinstance(shape, Object) else {}
    return {key: spell(value) for key, value in tags.items()}


def _limits(shape: Shape) -> list[object]:
    names = _LIMITS.get(type(shape)) or [each.name for each in dataclasses.fields(shape)]
    found = (getattr(shape, name) for name in names if name != "path")
    return [{*each} if isinstance(each, list | tuple) else each for each in found]


def _frozen(given: object) -> object:
    """A copy that compares equal until the original changes. TypeError if there can be none."""
    if isinstance(given, dict):
        return {key: _frozen(each) for key, each in given.items()}
    if isinstance(given, list | tuple):
        return (list if isinstance(given, list) else tuple)(map(_frozen, given))
    if not isinstance(given, Hashable) or isinstance(given, Iterator):
        raise TypeError
    return given


class Variants(Generic[T]):
    """What was built for the latest constraints that were given beside a task.

    They are kept in a list, since long enums compare faster than they hash.
    """

    def __init__(self, keyword: str, learned: Form) -> None:
        self._keyword, self._learned = keyword, learned
        self._entries: list[tuple[object, T]] = []  # replaced whole, so threads need no lock

    def get(self, given: Mapping[str, Any], build: Callable[[Form, Changes], T]) -> T | None:
        """None if the options given have only their default values."""
        given = {k: each for k, each in given.items() if k not in _USUAL or each != _USUAL[k]}
        if not given:
            return None
        entries, found = self._entries, None
        with contextlib.suppress(ValueError, RecursionError):  # from an array, or a cycle
            found = next((each for each in entries if each[0] == given), None)
        if not found:
            built = build(*_compared(given, self._keyword, self._learned))
            try:
                found = _frozen(given), built
            except (TypeError, RecursionError):
                return built
        self._entries = [found, *(each for each in entries[:_KEPT] if each is not found)]
        return found[1]

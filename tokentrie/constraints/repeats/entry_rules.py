"""What the entries of an open container must obey. An entry is a key, or an item of a set."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from functools import cached_property
from typing import Any, Final

from tokentrie._vocabulary import Vocabulary
from tokentrie.constraints.matcher import Language
from tokentrie.constraints.schema.relations import are_tagged_apart
from tokentrie.constraints.schema.shapes import (
    ANY_ARRAY,
    ANY_OBJECT,
    ANYTHING,
    Anything,
    Array,
    Constants,
    Number,
    Object,
    Shape,
    String,
    Union,
    fingerprint,
    leaves,
    reachable,
    spell,
)
from tokentrie.constraints.types.key_types import has_typed_keys, loaded_key

_KEPT_RULES: Final = 4096


def may_run_out(shape: Shape) -> bool:
    """Whether a container can have so few entries left that a start leads only to repeats."""
    if isinstance(shape, Object):
        return shape.is_unordered or bool(shape.unlisted() and (shape.patterned or shape.key))
    return isinstance(shape, Array) and shape.unique


def may_repeat(shape: Shape) -> bool:
    """Whether an automaton alone could let an entry of this very value come twice."""
    is_open = isinstance(shape, Anything) or (isinstance(shape, Object) and bool(shape.unlisted()))
    return is_open or may_run_out(shape)


def needing_order(root: Shape) -> set[Shape]:
    """The shapes within which keys in any order would put valid answers out of reach.

    Of a union's options that no tag tells apart, an object would need the required keys of all.
    In a set, an item in another order would turn out to be a repeat only at its end.
    """
    held: list[Shape] = []
    for shape in reachable(root):
        if isinstance(shape, Array) and shape.unique:
            held.append(shape)
        for kind in (Object, Array) if isinstance(shape, Union) else ():
            rivals = [leaf for leaf in leaves(shape) if isinstance(leaf, kind)]
            held += rivals if len(rivals) > 1 and not are_tagged_apart(rivals) else ()
    return reachable(Union(held))


def _is_scalar(shape: Shape) -> bool:
    return (
        shape.are_scalars() if isinstance(shape, Constants) else isinstance(shape, String | Number)
    )


def _may_be(shape: Shape, value: object) -> bool:
    match shape:
        case Constants():
            return fingerprint(value) in shape.values
        case String():
            return isinstance(value, str)
        case Number():
            return type(value) in (int, float)
    return shape is ANYTHING


class Repeats:
    """What a shape needs, on any vocabulary, to be free of repeats."""

    def __init__(self, shape: Shape) -> None:
        self.shape, self.rulebook = shape, Rulebook()
        shapes = reachable(shape)
        self.are_possible = any(map(may_repeat, shapes))
        self.may_run_out = any(map(may_run_out, shapes))

    def prevented(self, language: Language, vocabulary: Vocabulary) -> Language:
        if not self.are_possible:
            return language
        from tokentrie.constraints.repeats.no_repeats import NoRepeats

        return NoRepeats(language, self, vocabulary)


class Rulebook:
    """The rules of one language, made as answers reach them."""

    def __init__(self) -> None:
        self._known: dict[Hashable, Rules] = {}

    def opening(self, shapes: Iterable[Shape], *, is_object: bool) -> Rules:
        """For a container that stands where one of `shapes` must."""
        kind, free = (Object, ANY_OBJECT) if is_object else (Array, ANY_ARRAY)
        options: list[Any] = []
        for leaf in (leaf for shape in shapes for leaf in leaves(shape)):
            if isinstance(leaf, kind):
                options.append(leaf)
            elif leaf is ANYTHING or (isinstance(leaf, Constants) and not leaf.are_scalars()):
                options.append(free)
        return self.rules(tuple(dict.fromkeys(options)), is_object=is_object)

    def rules(self, shapes: tuple[Object | Array, ...], *, is_object: bool) -> Rules:
        if (rules := self._known.get((shapes, is_object))) is None:
            if len(self._known) >= _KEPT_RULES:
                self._known.clear()
            rules = self._known[shapes, is_object] = Rules(shapes, is_object=is_object)
        return rules


class Rules:
    """`shapes` are the options of a union that may still apply. The strictest decides."""

    def __init__(self, shapes: tuple[Object | Array, ...], *, is_object: bool) -> None:
        self.shapes, self.is_object = shapes, is_object
        objects = [shape for shape in shapes if isinstance(shape, Object)]
        self._typed = next(filter(has_typed_keys, objects), None)
        self.has_spellings = not is_object or self._typed is not None
        """Whether different texts, escapes aside, can be the same entry."""
        self.may_run_out = any(map(may_run_out, shapes))
        self.has_entries = is_object or self.may_run_out
        sets = [shape for shape in shapes if isinstance(shape, Array) and shape.unique]
        items = [
            leaf for each in sets for item in (*each.prefix, each.rest) for leaf in leaves(item)
        ]
        self.compares_containers = not all(map(_is_scalar, items))
        self.required = [name for each in objects if each.is_unordered for name in each.required]

    def identity(self, value: object) -> Hashable:
        if self._typed and isinstance(value, str):
            return loaded_key(self._typed, value)
        return fingerprint(value)

    def under(self, place: Any) -> list[Shape]:
        """The shapes of the value at a key or an index."""
        return [inner for shape in self.shapes for inner in shape.under(place)]

    def having(self, place: Any) -> tuple[Object | Array, ...]:
        return tuple(shape for shape in self.shapes if shape.under(place))

    def having_value(self, place: Any, value: object) -> tuple[Object | Array, ...]:
        """The shapes that allow this scalar here, as far as its type or an enum tells."""
        return tuple(
            shape
            for shape in self.shapes
            if any(_may_be(leaf, value) for inner in shape.under(place) for leaf in leaves(inner))
        )

    @cached_property
    def choices(self) -> dict[bytes, Hashable] | None:
        """The spelling and identity of every possible entry, if they are listed."""
        values: list[object] = []
        for shape in self.shapes:
            if isinstance(shape, Object):
                if shape.unlisted():
                    return None
                values += [name for name, _ in shape.written_fields()]
                continue
            for leaf in (leaf for item in (*shape.prefix, shape.rest) for leaf in leaves(item)):
                if not isinstance(leaf, Constants) or not leaf.are_scalars():
                    return None
                values += leaf.values.values()
        return {spell(value).encode(): self.identity(value) for value in values}

"""Turns a schema into nodes of our own byte automaton."""

from functools import cache
from typing import Final

from tokentrie._program import END, Program
from tokentrie.constraints.json_rules import INTEGER, NUMBER, STRING, VALUE
from tokentrie.constraints.matcher import FREE_SPAN
from tokentrie.constraints.schema_reader import read_schema
from tokentrie.constraints.shapes import (
    ANY_TEXT,
    Anything,
    Array,
    Constants,
    Number,
    Object,
    Reference,
    Shape,
    Text,
    Union,
    spell,
    union,
)

MAX_UNROLLED_ITEMS: Final = 32
"""Each counted position has states of its own, so longer counts are left to llguidance."""


def lower_schema(schema: object, program: Program) -> int | None:
    """The rule for the schema's answers, or None if the automaton cannot enforce all of it.

    `program` must come from `new_program`. Raises ConstraintError if no matcher can enforce it.
    """
    entry, exact = lower_shape(read_schema(schema), program)
    return entry if exact else None


def lower_shape(shape: Shape, program: Program) -> tuple[int, bool]:
    """A rule that accepts every answer, and whether it accepts nothing else."""
    lowering = _Lowering(program)
    entry = lowering.node(shape, END)
    while lowering.pending:
        rule, target = lowering.pending.pop()
        program.define(rule, lowering.node(target, END))
    return entry, lowering.exact


class _Lowering:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._rules: dict[Shape, int] = {}
        self.pending: list[tuple[int, Shape]] = []
        self.exact = True

    def node(self, shape: Shape, then: int) -> int:
        program = self._program
        match shape:
            case Text():
                self.exact &= shape is ANY_TEXT
                return program.call(STRING, then, FREE_SPAN)
            case Number():
                self.exact &= not shape.limits
                return program.call(INTEGER if shape.integer else NUMBER, then)
            case Constants():
                texts = map(spell, shape.values.values())
                return program.either([program.text(text.encode(), then) for text in texts])
            case Object():
                return self._object(shape, then)
            case Union():
                return program.either([self.node(option, then) for option in shape.options])
            case Array():
                return self._array(shape, then)
            case Reference():
                assert shape.target
                return program.call(self._rule(shape.target), then)
            case Anything():
                return program.call(VALUE, then, FREE_SPAN)

    def _rule(self, shape: Shape) -> int:
        if shape not in self._rules:
            self._rules[shape] = self._program.placeholder()
            self.pending.append((self._rules[shape], shape))
        return self._rules[shape]

    def _object(self, shape: Object, then: int) -> int:
        program = self._program
        after = close = program.text(b"}", then)  # `after` follows a member.
        first: list[int] = []
        if value := union([value for _, value in shape.unlisted()]):
            plain = not (shape.fields or shape.patterned or shape.key) and shape.most is None
            self.exact &= plain
            after = program.placeholder()
            member = program.call(STRING, program.text(b": ", self.node(value, after)), FREE_SPAN)
            program.define(after, program.either([close, program.text(b", ", member)]))
            first = [member]
        if shape.may_be_empty:
            first.append(close)
        for name, value in reversed(shape.fields.items()):
            if value is None:
                continue
            member = program.text(spell(name).encode() + b": ", self.node(value, after))
            if name in shape.required:
                first, after = [member], program.text(b", ", member)
            else:
                first.append(member)
                after = program.either([program.text(b", ", member), after])
        return program.text(b"{", program.either(first))

    def _array(self, shape: Array, then: int) -> int:
        program = self._program
        close = program.text(b"]", then)
        if shape.distinct:
            return program.text(b"[", self._distinct(shape, shape.distinct, close))
        fewest, most, rest = shape.fewest, shape.most, shape.rest
        if rest and max(fewest, most or 0) > len(shape.prefix) + MAX_UNROLLED_ITEMS:
            self.exact, fewest, most = False, min(fewest, 1), None
        count = max(fewest, len(shape.prefix) + 1) if most is None else most
        node = close if most is not None else program.placeholder()
        for index in reversed(range(count)):
            if index < len(shape.prefix):
                item = self.node(shape.prefix[index], node)
            elif rest and count == len(shape.prefix) + 1:
                item = self.node(rest, node)
            elif rest:
                item = program.call(self._rule(rest), node)
            if most is None and index == count - 1:
                program.define(node, program.either([close, program.text(b", ", item)]))
            node = program.text(b", ", item) if index else item
            if index >= fewest:
                node = program.either([node, close])
        return program.text(b"[", node)

    def _distinct(self, shape: Array, choices: Constants, close: int) -> int:
        texts = [spell(value).encode() for value in choices.values.values()]

        @cache
        def after(used: frozenset[bytes]) -> int:
            comma = b", " if used else b""
            left = [text for text in texts if text not in used] if len(used) != shape.most else []
            nodes = [self._program.text(comma + text, after(used | {text})) for text in left]
            return self._program.either([*nodes, close] if len(used) >= shape.fewest else nodes)

        return after(frozenset())

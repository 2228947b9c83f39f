"""Writes a shape as a grammar for llguidance, with the layout that `schema.lowering` gives it.

llguidance reads terminals greedily and never backs up. That is harmless here only because each
terminal is exactly one JSON token.
"""

import json
import re
from functools import cache
from typing import Final

from tokentrie.constraints.guidance import llg
from tokentrie.constraints.guidance.number_grammar import number_grammar
from tokentrie.constraints.guidance.text_grammar import (
    key_grammar,
    main_keyword,
    repeats,
    text_grammar,
)
from tokentrie.constraints.schema.keywords import refusal
from tokentrie.constraints.schema.shapes import (
    ANY_ARRAY,
    ANY_OBJECT,
    ANY_TEXT,
    Anything,
    Array,
    Constants,
    Number,
    Object,
    Path,
    Reference,
    Shape,
    String,
    Union,
    constants,
    spell,
)
from tokentrie.errors import ConstraintError
from tokentrie.interrupts import checkpoint
from tokentrie.json_strings import UNCHECKED_BODY

MAX_RULES: Final = 20_000
MAX_RULE_DEPTH: Final = 600
"""About a level for each required key. llguidance needs some 2 KB of stack for each level."""

_RULE_NAME: Final = re.compile(rf'"{UNCHECKED_BODY}"|\b((?:r|shared)\d+)')
_JSON_TOKEN: Final = re.compile(rf'"{UNCHECKED_BODY}"|[,:] |[][{{}}]|[^],}}]+')
_ANY_VALUE: Final = Union(
    [ANY_TEXT, Number(integer=False), constants([True, False, None]), ANY_ARRAY, ANY_OBJECT]
)


def _tokens(value: object) -> str:
    checkpoint()
    return " ".join(map(json.dumps, _JSON_TOKEN.findall(spell(value))))


def _depth(bodies: dict[str, str]) -> int:
    """How deep llguidance recurses as it compiles these rules."""
    stack, seen, deepest = [iter(["start"])], {""}, 0
    while stack:
        name = next((name for name in stack[-1] if name not in seen), None)
        if name is None:
            stack.pop()
        else:
            seen.add(name)
            stack.append(iter(_RULE_NAME.findall(bodies[name])))
            deepest = max(deepest, len(stack))
    return deepest


def _try_alone(grammar: str, keyword: str, path: Path) -> None:
    try:
        llg.byte_cursor(grammar).bitmask(llg.FIRST_STEP)
    except ConstraintError as error:
        raise refusal(keyword, path, str(error)) from None


class SchemaGrammar:
    def __init__(self, shape: Shape) -> None:
        self._names: dict[str, str] = {}  # By body, so that equal parts are written once.
        self._suspects: dict[str, tuple[str, Path]] = {}
        self._rules: dict[Shape, str] = {}
        self._pending: list[Shape] = []
        bodies = {"start": self._symbol(shape)}
        while self._pending:
            shape = self._pending.pop()
            bodies[self._rules[shape]] = self._symbol(shape)
        bodies |= {name: body for body, name in self._names.items()}
        if len(bodies) > MAX_RULES or _depth(bodies) > MAX_RULE_DEPTH:
            raise ConstraintError("the schema has too many keys and items for llguidance")
        self.lark = "\n".join(f"{name}: {body}" for name, body in bodies.items())

    def blame_keyword(self) -> None:
        """Raises UnsupportedSchemaError for the first part that llguidance rejects alone."""
        for grammar, (keyword, path) in self._suspects.items():
            _try_alone(grammar, keyword, path)

    def _rule(self, *options: str) -> str:
        return self._names.setdefault(" | ".join(options), f"r{len(self._names)}")

    def _terminal(self, body: str) -> str:
        return self._names.setdefault(f"({body})", f"T{len(self._names)}")

    def _leaf(self, grammar: str, keyword: str, path: Path) -> str:
        if grammar not in self._suspects and " & " in grammar:
            _try_alone(grammar, keyword, path)  # An empty intersection would be a dead end.
        self._suspects.setdefault(grammar, (keyword, path))
        return self._rule(grammar) if llg.is_rule(grammar) else self._terminal(grammar)

    def _shared(self, shape: Shape) -> str:
        if shape not in self._rules:
            self._rules[shape] = f"shared{len(self._rules)}"
            self._pending.append(shape)
        return self._rules[shape]

    def _symbol(self, shape: Shape) -> str:
        checkpoint()
        match shape:
            case String():
                return self._leaf(text_grammar(shape), main_keyword(shape), shape.path)
            case Number():
                keyword = shape.limits[-1][0] if shape.limits else "type"
                return self._leaf(number_grammar(shape), keyword, shape.path)
            case Constants():
                spellings = list(map(_tokens, shape.values.values()))
                nested = [each for each in spellings if each[1] in "[{"]
                scalars = " | ".join(each for each in spellings if each[1] not in "[{")
                return self._rule(*nested, *([self._terminal(scalars)] if scalars else []))
            case Object():
                return self._object(shape)
            case Array():
                return self._rule(f'"[" {self._items(shape)} "]"')
            case Union():
                return self._rule(*map(self._symbol, shape.options))
            case Reference():
                assert shape.target
                return self._shared(shape.target)
            case Anything():
                return self._shared(_ANY_VALUE)

    def _unlisted_key(self, shape: Object, pattern: str | None) -> str:
        """A key that is no field, and matches `pattern` but none of the other patterns."""
        if isinstance(shape.key, Number):
            if llg.is_rule(number := number_grammar(shape.key)):
                raise refusal("multipleOf", shape.key.path, "it cannot apply to a key")
            return self._leaf(rf'"\"" ({number}) "\""', "propertyNames", shape.path)
        if not shape.fields and not shape.patterned:
            return self._symbol(shape.key or ANY_TEXT)
        try:
            grammar = key_grammar(shape.key or ANY_TEXT, pattern, shape.patterned, shape.fields)
        except ConstraintError as error:
            raise refusal("patternProperties", shape.path, str(error)) from None
        return self._leaf(grammar, "patternProperties", shape.path)

    def _object(self, shape: Object) -> str:
        fields = shape.written_fields()
        members = [
            f'{self._unlisted_key(shape, pattern)} ": " {self._symbol(value)}'
            for pattern, value in shape.unlisted()
        ]
        after = '"}"'  # What follows a member.
        first = [after] if shape.may_be_empty and not shape.required else []
        if shape.is_unordered:
            members += [
                f'{json.dumps(spell(name))} ": " {self._symbol(value)}' for name, value in fields
            ]
            fields = []
        if members:
            member = self._rule(*members)
            room = None if shape.most is None or shape.is_unordered else shape.most - len(fields)
            fewest = shape.fewest_unlisted
            first.append(f'{member} {_more(member, max(0, fewest - 1), room and room - 1)} "}}"')
            after = self._rule(f'{_more(member, fewest, room)} "}}"')
        for name, value in reversed(fields):
            member = self._rule(f'{json.dumps(spell(name))} ": " {self._symbol(value)} {after}')
            if name in shape.required:
                first, after = [member], f'", " {member}'
            else:
                first.append(member)
                after = self._rule(f'", " {member}', after)
        return self._rule(f'"{{" {self._rule(*first)}')

    def _items(self, shape: Array) -> str:
        if shape.distinct:
            return self._distinct(shape, shape.distinct)
        leading = list(map(self._symbol, shape.prefix))
        items = ""
        if shape.rest:
            rest = self._symbol(shape.rest)
            leading = leading or [rest]
            most = shape.most and shape.most - len(leading)
            items = _more(rest, max(0, shape.fewest - len(leading)), most)
        for index, item in reversed(list(enumerate(leading))):
            items = self._rule(f'", " {item} {items}' if index else f"{item} {items}")
            items += "?" if index >= shape.fewest else ""
        return items

    def _distinct(self, shape: Array, choices: Constants) -> str:
        spellings = list(map(_tokens, choices.values.values()))

        @cache
        def after(used: frozenset[str]) -> str:
            if len(used) == shape.most:
                return ""
            comma = '", " ' if used else ""
            left = [
                f"{comma}{each} {after(used | {each})}" for each in spellings if each not in used
            ]
            return self._rule(*left) + ("?" if len(used) >= shape.fewest else "")

        return after(frozenset())


def _more(item: str, fewest: int, most: int | None) -> str:
    return "" if most == 0 else f'(", " {item}){repeats(fewest, most)}'

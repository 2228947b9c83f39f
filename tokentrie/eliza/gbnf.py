"""Skeletons as GBNF, for engines other than ours. The rules mirror `constraints.json_rules`."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Final

from tokentrie.constraints import json_rules
from tokentrie.constraints.payload import Record, expect, items, present
from tokentrie.constraints.skeleton.spans import Skeleton, Span

_ESCAPES: Final = {code: f"\\x{code:02X}" for code in (*range(0x20), 0x7F)} | str.maketrans(
    {"\\": r"\\", '"': r"\"", "\n": r"\n", "\r": r"\r", "\t": r"\t"}
)
_NAME_STEMS: Final = {
    "enum": "enum",
    "free-string": "freestr",
    "number": "jsonnum",
    "boolean": "jsonbool",
}
_NUMBER: Final = (
    f'"-"? ("0" | [1-9] [0-9]{{0,{json_rules.MAX_INTEGER_DIGITS - 1}}})'
    f' ("." [0-9]{{1,{json_rules.MAX_FRACTION_DIGITS}}})?'
    f" ([eE] [-+]? [0-9]{{1,{json_rules.MAX_EXPONENT_DIGITS}}})?"
)
_STRING: Final = r'"\"" jsonchar* "\""'
_CHARACTER_RULES: Final = {
    "jsonchar": r'[^"\\\x00-\x1F] | "\\" (["\\/bfnrt] | "u" jsoncode)',
    "jsoncode": (
        "[0-9a-cA-CefEF] jsonhex{3} | [dD] [0-7] jsonhex{2}"
        r' | [dD] [89abAB] jsonhex{2} "\\u" [dD] [c-fC-F] jsonhex{2}'
    ),
    "jsonhex": "[0-9a-fA-F]",
}
_VALUE_RULES: Final = {
    "jsonvalue": 'jsonobject | jsonarray | jsonstring | jsonnumber | "true" | "false" | "null"',
    "jsonobject": '"{" jsonws? (jsonmember ("," jsonws? jsonmember)*)? "}"',
    "jsonmember": 'jsonstring jsonws? ":" jsonws? jsonvalue jsonws?',
    "jsonarray": '"[" jsonws? (jsonvalue jsonws? ("," jsonws? jsonvalue jsonws?)*)? "]"',
    "jsonstring": _STRING,
    "jsonnumber": _NUMBER,
    "jsonws": rf"[ \t\n\r]{{1,{json_rules.MAX_WHITESPACE}}}",
}
_RESERVED: Final = {"root", "start", *_CHARACTER_RULES, *_VALUE_RULES}  # `start` is llguidance's


@dataclass(frozen=True, slots=True)
class GbnfGrammar(Record):
    """A grammar to send to llama-server.

    Attributes:
        source: The GBNF text.
        lazy: True constrains nothing until the model writes one of the triggers.
        triggers: The texts that start a lazy grammar.
    """

    source: str
    lazy: bool = False
    triggers: Sequence[str] = ()
    _WHAT = "the grammar"

    def __post_init__(self) -> None:
        expect(self.source, str, "a grammar's source")
        expect(self.lazy, bool, "lazy")
        triggers = [expect(word, str, "a trigger") for word in items(self.triggers, "triggers")]
        object.__setattr__(self, "triggers", tuple(triggers))

    def to_json(self) -> dict[str, Any]:
        return present(source=self.source, lazy=self.lazy, triggers=list(self.triggers) or None)


class SkeletonRules:
    """A collapsed skeleton's root elements, one per span, and the rules that they name."""

    def __init__(self, collapsed: Skeleton) -> None:
        self._shared: dict[str, str] = {}
        self._own: dict[str, str] = {}
        pairs = zip(collapsed.spans, collapsed.inside_string(), strict=True)
        self.elements = [self._element(span, inside) for span, inside in pairs]

    def source(self, root: str) -> str:
        rules = {"root": root, **self._own, **self._shared}
        return "".join(f"{name} ::= {body}\n" for name, body in rules.items())

    def _element(self, span: Span, inside_string: bool) -> str:
        if span.kind == "literal":
            return literal(span.value or "")
        body = self._body(span, inside_string)
        if span.kind == "free-json" and not span.rule:
            return body
        # llguidance folds case and wants a letter first; llama.cpp allows only hyphens as marks.
        name = "-".join(re.findall("[a-z][a-z0-9]*", (span.rule or "").lower()))
        name = name or f"{_NAME_STEMS.get(span.kind, 'json')}{len(self._own)}"
        while name in _RESERVED or self._own.get(name, body) != body:
            name += f"-{len(self._own)}"
        self._own[name] = body
        return name

    def _body(self, span: Span, inside_string: bool) -> str:
        if texts := span.spellings(inside_string):
            return " | ".join(map(literal, texts))
        if span.kind == "number":
            return _NUMBER
        self._shared |= _CHARACTER_RULES
        if span.kind == "free-string":
            return "jsonchar*" if inside_string else _STRING
        self._shared |= _VALUE_RULES
        return "jsonvalue"


def compile_skeleton_to_gbnf(skeleton: object) -> GbnfGrammar | None:
    """Returns the grammar of a `skeleton`, or None if no span is free.

    The grammar is lazy if the skeleton opens with a literal.

    >>> print(compile_skeleton_to_gbnf([Span.literal("ok="), Span.boolean()]).source, end="")
    root ::= "ok=" jsonbool0
    jsonbool0 ::= "true" | "false"
    """
    collapsed = Skeleton.load(skeleton).collapse()
    if not any(span.is_free for span in collapsed.spans):
        return None
    rules = SkeletonRules(collapsed)
    first = collapsed.spans[0]
    triggers = [first.value] if first.kind == "literal" and first.value else []
    return GbnfGrammar(rules.source(" ".join(rules.elements)), bool(triggers), triggers)


def literal(text: str) -> str:
    return f'"{text.translate(_ESCAPES)}"'

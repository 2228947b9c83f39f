"""Builds the transducer for a `CallFormat`, back to front.

Wherever the syntax has a choice, its JSON is written before its text is read. The schema then rules
a choice out before the model can begin it.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Final

from tokentrie.constraints.matcher import Matcher
from tokentrie.constraints.tools.formats import (
    ID,
    INDEX,
    QUOTES,
    CallFormat,
    Members,
    Nesting,
    Pair,
    numbered,
)
from tokentrie.constraints.tools.transducer import (
    END,
    RETURN,
    Begin,
    Cut,
    Either,
    Finish,
    If,
    Later,
    Nest,
    Node,
    Read,
    Write,
)

_ESCAPED: Final = bytes(range(0x20)) + b'"\\'
_PUNCTUATION: Final = _ESCAPED + b"'<>=:,()[]{}"
_CONSTANTS: Final = {"true": "True", "false": "False", "null": "None"}


def _in_json(byte: int) -> bytes:
    return json.dumps(chr(byte))[1:-1].encode() if byte in _ESCAPED else bytes([byte])


def _any_of(symbols: Iterable[int]) -> bytes:
    return b"[%s]" % re.escape(bytes(sorted({each for each in symbols if each < 256})))


def _is_whole(arguments: Matcher) -> bool:
    return arguments.may_end


def _starts_other_value(arguments: Matcher) -> bool:
    return any(arguments.after_bytes(bytes([byte])) for byte in b"0123456789-[{tfn")


def _ends_a_value(arguments: Matcher) -> object:
    return arguments.after_bytes(b",") or arguments.after_bytes(b"}")


def _is_fixed_text(arguments: Matcher) -> bool:
    return not arguments.after_bytes(b"\x7f")


class Syntax:
    """`symbols` spells a text of the format, with its special tokens as one symbol each."""

    def __init__(self, form: CallFormat, symbols: Callable[[str], Sequence[int]]) -> None:
        self._form, self._symbols = form, symbols

    def calls(self, names: Sequence[str], *, several: bool) -> Node:
        form = self._form
        several &= form.separator is not None
        counts = any(slot in f"{form.separator}{form.middle}" for slot in (ID, INDEX))

        @cache
        def call(index: int) -> Node:
            endings = [self._text(numbered(form.closing, index), END)]
            if several:
                following = Later(lambda: call(index + counts))
                endings.append(self._text(form.before(index + 1), following))
            arguments = self._arguments(Finish(Either(endings)), [form.closing, form.separator])
            middle = self._symbols(numbered(form.middle, index))
            return Either(
                [
                    _literal([*form.name(name).encode(), *middle], Begin(name, arguments))
                    for name in names
                ]
            )

        return self._text(form.before(0), call(0))

    def _text(self, text: str, then: Node) -> Node:
        return _literal(self._symbols(text), then)

    def _as(self, json_text: bytes, text: str, then: Node) -> Node:
        return Write(json_text, self._text(text, then))

    def _arguments(self, then: Node, following: Sequence[str | None]) -> Node:
        if self._form.members:
            return self._members(self._form.members, then)
        starts = [symbol for text in following if text for symbol in self._symbols(text)[:1]]
        copy = Read({}, rb"\}" + _any_of([*starts, ord("}")]))  # tokens that run past the object
        loop = If(_is_whole, then, copy)
        copy.edges = {byte: (bytes([byte]), loop) for byte in range(256)}
        return loop

    def _members(self, members: Members, then: Node) -> Node:
        after = Either([self._as(b"}", members.last, then)])
        opening, closing = members.other
        ended = If(_ends_a_value, self._text(closing, Cut(after)) if closing else after)
        others = self._text(opening, Nest(self._other_value(members.nesting), ended))
        # A string comes last: without quotes, it also matches every other value.
        values = [If(_starts_other_value, others), *self._strings(members.text, after)]
        member = self._bare_key(Write(b'": ', Either(values)))
        after.options.append(self._as(b', "', members.between, member))
        return Either(
            [self._as(b"{}", members.empty, then), self._as(b'{"', members.first, member)]
        )

    def _bare_key(self, then: Node) -> Node:
        """A key that the schema does not spell out holds no punctuation, so that its end shows."""
        usual, rare = Read({}, _any_of(_PUNCTUATION)), Read({})
        loop = Either([then, usual, If(_is_fixed_text, rare)])
        for byte in range(256):
            (rare if byte in _PUNCTUATION else usual).edges[byte] = _in_json(byte), loop
        return loop

    def _strings(self, around: Pair, then: Node) -> list[Node]:
        opening, closing = around
        if closing not in tuple(QUOTES):
            return [self._as(b'"', opening, self._raw_string(closing, then))]
        # Models that write Python take the quote that suits the text.
        return [
            self._as(b'"', opening[:-1] + quote, _escaped_string(ord(quote), then))
            for quote in QUOTES
        ]

    def _raw_string(self, closing: str, then: Node) -> Node:
        symbols = self._symbols(closing)
        copy = Read({}, _any_of([*_ESCAPED, symbols[0], symbols[-1]]))
        loop = Either([Write(b'"', _literal(symbols, Cut(then))), copy])
        copy.edges = {byte: (_in_json(byte), loop) for byte in range(256)}
        return loop

    def _other_value(self, nesting: Nesting) -> Node:
        """Any value but a string, and then `RETURN`."""
        value, quotes = Either([]), (nesting.quote, nesting.quote)

        def container(brackets: str, item: Callable[[Node], Node]) -> Node:
            close = self._as(brackets[1].encode(), brackets[1], RETURN)
            after = Either([close])
            first = item(after)
            after.options.append(self._as(b", ", nesting.comma, first))
            return self._as(brackets[0].encode(), brackets[0], Either([close, first]))

        def member(then: Node) -> Node:
            rest = self._as(b": ", nesting.colon, Nest(value, then))
            if nesting.bare_keys:
                return Write(b'"', self._bare_key(Write(b'"', rest)))
            return Either(self._strings(quotes, rest))

        number = Read({})
        more = Either([RETURN, number])
        number.edges = {byte: (bytes([byte]), more) for byte in b"0123456789+-.eE"}
        others = [
            Read({byte: number.edges[byte] for byte in b"0123456789-"}),
            container("[]", lambda then: Nest(value, then)),
            container("{}", member),
            *(
                self._as(constant.encode(), spelling, RETURN)
                for constant, python in _CONSTANTS.items()
                for spelling in (constant, python)
            ),
        ]
        value.options = [*others, *self._strings(quotes, RETURN)]
        return Either(others)


def _literal(symbols: Sequence[int], then: Node) -> Node:
    for symbol in reversed(symbols):
        then = Read({symbol: (b"", then)})
    return then


def _escaped_string(quote: int, then: Node) -> Node:
    """With JSON's escapes, and Python's for an apostrophe."""
    copy, escaped = Read({}, _any_of(_ESCAPED + b"'")), Read({})
    loop = Either([Write(b'"', _literal([quote], then)), copy])
    loop.options += Write(b"\\", _literal(b"\\", escaped)), Write(b"'", _literal(b"\\'", loop))
    copy.edges = {byte: (_in_json(byte), loop) for byte in {*range(256)} - {quote, ord("\\")}}
    escaped.edges = {byte: (bytes([byte]), loop) for byte in b'"\\/bfnrtu'}
    return loop

"""A slow checker of skeleton prefixes, which shares no logic with the automaton.

Each reader takes a text and a start, and returns where its value may stop, with MORE among them if
the text ran out while the value could go on. Python's own decoders judge characters.
"""

import json
import re
from functools import cache

from tokentrie.constraints.skeleton.spans import Skeleton

MORE = -1
_NUMBER = re.compile(rb"-?(0|[1-9]\d{0,19})(\.\d{1,20})?([eE][+-]?\d\d?)?")
_GAP = re.compile(rb"[ \t\n\r]{0,16}")
_ASCII = re.compile(rb'[^"\\\x00-\x1f\x80-\xff]*')
_EXAMPLES = [rb"\ud800\udc00", rb"\u0000", *(c.encode() for c in "\x80\u0800\ud000\U00010000")]
_EXAMPLES.append("\U00100000".encode())


@cache
def _is_character(data):
    try:
        decoded = json.loads(f'"{data.decode()}"')
        return len(decoded) == 1 and bool(decoded.encode())
    except ValueError:
        return False


@cache
def _begins_character(data):
    return any(_is_character(data + example[len(data) :]) for example in _EXAMPLES)


def _one_of(options, text, start):
    stops = {start + len(option) for option in options if text.startswith(option, start)}
    rest = text[start:]
    return stops | {MORE for option in options if option != rest and option.startswith(rest)}


def _number(text, start):
    stops = range(start + 1, min(len(text), start + 46) + 1)
    found = {stop for stop in stops if _NUMBER.fullmatch(text, start, stop)}
    return found | {MORE for tail in (b"0", b".0", b"e0") if _NUMBER.fullmatch(text[start:] + tail)}


def _body(text, start):
    """Stops only where no character follows, since a quote always comes next."""
    while True:
        start = _ASCII.match(text, start).end()
        rest = text[start : start + 12]
        size = next((n for n in (2, 3, 4, 6, 12) if _is_character(rest[:n])), 0)
        if not size:
            return {start, MORE} if _begins_character(rest) else {start}
        start += len(rest[:size])


def _sequence(readers, text, start):
    stops, ran_out = {start}, set()
    for reader in readers:
        stops = {stop for at in stops for stop in reader(text, at)}
        ran_out |= stops & {MORE}
        stops -= {MORE}
        if not stops:
            break
    return stops | ran_out


def _literal(*options):
    return lambda text, start: _one_of(options, text, start)


def _string(text, start):
    return _sequence([_literal(b'"'), _body, _literal(b'"')], text, start)


def _gap(text, start):
    return {_GAP.match(text, start).end()}


def _container(item, closing, text, start):
    found = _sequence([_gap, _literal(closing)], text, start + 1)
    starts = {start + 1}
    while starts:
        ends = {stop for at in starts for stop in _sequence([_gap, *item, _gap], text, at)}
        found |= ends & {MORE}
        ends -= {MORE}
        found |= {stop for at in ends for stop in _one_of([closing], text, at)}
        starts = {at + 1 for at in ends if text.startswith(b",", at)}
    return found


def _value(text, start):
    match text[start : start + 1]:
        case b"[":
            return _container([_value], b"]", text, start)
        case b"{":
            return _container([_string, _gap, _literal(b":"), _gap, _value], b"}", text, start)
        case b'"':
            return _string(text, start)
    return _number(text, start) | _one_of([b"true", b"false", b"null"], text, start)


def _reader(span, inside_string):
    if span.kind == "literal":
        return _literal(span.value.encode())
    if span.kind == "enum":
        quoted = [json.dumps(value, ensure_ascii=False).encode() for value in span.enum_values]
        return _literal(*(text[1:-1] if inside_string else text for text in quoted))
    if span.kind == "free-string":
        return _body if inside_string else _string
    return {"number": _number, "boolean": _literal(b"true", b"false"), "free-json": _value}[
        span.kind
    ]


class Oracle:
    def __init__(self, spans):
        self._readers = list(map(_reader, spans, Skeleton(spans).inside_string()))

    def accepts(self, text):
        return len(text) in _sequence(self._readers, text, 0)

    def is_prefix(self, text):
        return bool(_sequence(self._readers, text, 0) & {MORE, len(text)})

    def allowed(self, text, vocabulary):
        reserved = {*vocabulary.end_tokens, *vocabulary.markers}
        is_legal = cache(lambda piece: self.is_prefix(text + piece))
        return {
            token
            for token in range(vocabulary.size)
            if token not in reserved
            and (piece := vocabulary.piece(token))
            and is_legal(piece[:1])
            and is_legal(piece)
        } | set(vocabulary.end_tokens if self.accepts(text) else ())

"""Grammars for one string or number, in llguidance's Lark syntax."""

import json
import math
from fractions import Fraction
from typing import Final

from tokentrie.constraints import llg
from tokentrie.constraints.formats import FORMAT_PATTERNS
from tokentrie.constraints.json_rules import (
    MAX_EXPONENT_DIGITS,
    MAX_FRACTION_DIGITS,
    MAX_INTEGER_DIGITS,
)
from tokentrie.constraints.patterns import terminal, whole_patterns
from tokentrie.constraints.schema_keywords import refusal
from tokentrie.constraints.shapes import Number, Text, spell
from tokentrie.errors import ConstraintError

MAX_BOUND: Final = 9 * 10**18
"""llguidance holds bounds in 64 bits, so a wider range is narrowed to this."""

_FINEST: Final = Fraction(1, 10**18)  # Bounds are rounded inwards to stay within the digit cap.
_UNESCAPED: Final = r'[^"\\\x00-\x1f]'
_CHARACTER: Final = (
    rf'{_UNESCAPED}|\\["\\\/bfnrt]|\\u(?:[0-9a-cA-CefEF][0-9a-fA-F]{{3}}|[dD][0-7][0-9a-fA-F]{{2}}'
    r"|[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2})"
)
_INTEGER: Final = f"-?(?:0|[1-9][0-9]{{0,{MAX_INTEGER_DIGITS - 1}}})"
_NUMBER: Final = (
    rf"{_INTEGER}(?:\.[0-9]{{1,{MAX_FRACTION_DIGITS}}})?"
    f"(?:[eE][+-]?[0-9]{{1,{MAX_EXPONENT_DIGITS}}})?"
)


def literal(text: str) -> str:
    return json.dumps(text)


def repeats(fewest: int, most: int | None) -> str:
    return f"{{{fewest},{'' if most is None else most}}}" if fewest or most is not None else "*"


def _delegated(schema: dict[str, object]) -> str:
    return "%json " + json.dumps({**schema, "x-guidance": {"whitespace_flexible": False}})


def unescaped_text(conditions: list[str], lengths: str = "*") -> str:
    """A string with no escapes: its spelling is its value, so conditions can be negated."""
    body = " & ".join([f"/{_UNESCAPED}{lengths}/", *conditions])
    return rf'"\"" ({body}) "\""'


def text_grammar(shape: Text) -> str:
    lengths = repeats(shape.shortest, shape.longest)
    if not shape.patterns and not shape.formats:
        return f'/"(?:{_CHARACTER}){lengths}"/'
    patterns = [*shape.patterns, *filter(None, map(FORMAT_PATTERNS.get, shape.formats))]
    formats = [name for name in shape.formats if name not in FORMAT_PATTERNS]
    try:
        parsed = [whole_patterns(pattern, search=True) for pattern in patterns]
        if any(len(conditions) > 1 for conditions in parsed):
            if formats:
                raise ConstraintError(f"a lookahead cannot be combined with {formats[0]!r}")
            return unescaped_text([terminal(each, search=True) for each in patterns], lengths)
    except ConstraintError as error:
        raise refusal("pattern", shape.path, str(error)) from None
    rules: list[object] = [{"pattern": f"^{conditions[0][1]}$"} for conditions in parsed]
    rules += [{"format": name} for name in formats]
    if shape.longest is not None:
        rules.append({"maxLength": shape.longest})
    return _delegated({"type": "string", "minLength": shape.shortest, "allOf": rules})


def text_matches(shape: Text, text: str) -> bool:
    """Asks llguidance, whose time is linear whatever the pattern."""
    grammar = text_grammar(shape)
    try:
        return llg.accepts(leaf_lark(grammar), spell(text))
    except ConstraintError as error:
        raise refusal(leaf_keyword(shape), shape.path, str(error)) from None


def leaf_lark(grammar: str) -> str:
    return f"start: {grammar}" if is_rule(grammar) else f"start: LEAF\nLEAF: {grammar}"


def is_rule(grammar: str) -> bool:
    return grammar.startswith("%")


def leaf_keyword(shape: Text | Number) -> str:
    """The keyword to name if llguidance cannot compile the shape."""
    if isinstance(shape, Number):
        return shape.limits[-1][0] if shape.limits else "type"
    return "pattern" if shape.patterns else "format" if shape.formats else "maxLength"


def _lower_bound(limit: float, *, exclusive: bool, integer: bool) -> float:
    """An inclusive bound that still holds once the answer has been rounded to a float."""
    if integer:
        limit = math.floor(limit) + 1 if exclusive else math.ceil(limit)
    bound = float(limit)
    if bound < limit or (exclusive and not integer):
        bound = math.nextafter(bound, math.inf)
    return float(math.ceil(Fraction(str(bound)) / _FINEST) * _FINEST)


def number_grammar(shape: Number) -> str:
    if not shape.limits:
        return f"/{_INTEGER if shape.integer else _NUMBER}/"
    rules: list[object] = []
    bounds = {1: -float(MAX_BOUND), -1: -float(MAX_BOUND)}  # The maximum is kept negated.
    for keyword, limit in shape.limits:
        sign = -1 if keyword.endswith("aximum") else 1
        if sign * limit >= MAX_BOUND:
            raise refusal(keyword, shape.path, f"it asks for numbers past {MAX_BOUND:.0e}")
        if keyword == "multipleOf":
            rules.append({keyword: limit})
        elif sign * limit > -MAX_BOUND:
            exclusive = keyword.startswith("exclusive")
            bound = _lower_bound(sign * limit, exclusive=exclusive, integer=shape.integer)
            bounds[sign] = max(bounds[sign], bound)
    rules.append({"minimum": bounds[1] + 0.0, "maximum": 0.0 - bounds[-1]})
    return _delegated({"type": "integer" if shape.integer else "number", "allOf": rules})

"""The grammar for one number, in llguidance's Lark syntax.

Bounds are written here because llguidance's own pass through 64-bit floats: it reads a minimum of
-0.9999999999999999 as -1, and refuses the range of a 64-bit integer.
"""

import decimal
import math
from fractions import Fraction
from typing import Final

from tokentrie.constraints.guidance.llg import json_rule
from tokentrie.constraints.json_rules import (
    MAX_EXPONENT_DIGITS,
    MAX_FRACTION_DIGITS,
    MAX_INTEGER_DIGITS,
)
from tokentrie.constraints.schema.keywords import refusal
from tokentrie.constraints.schema.shapes import NOT_WHOLE, Number

_SCALE: Final[int] = 10**MAX_FRACTION_DIGITS  # Bounds are counted in units of the last digit.
_PAST_LARGEST: Final[int] = 10**MAX_INTEGER_DIGITS
_LARGEST_MULTIPLE: Final = 9 * 10**18
_INWARDS: Final = decimal.Context(prec=15, rounding=decimal.ROUND_CEILING)

_INTEGER: Final = f"-?(?:0|[1-9][0-9]{{0,{MAX_INTEGER_DIGITS - 1}}})"
_FRACTION: Final = rf"(?:\.[0-9]{{1,{MAX_FRACTION_DIGITS}}})?"
# So few digits that no float rounds the fraction away.
_SURELY_FRACTIONAL: Final = r"-?(?:0|[1-9][0-9]{0,8})\.[0-9]{0,5}[1-9]"
_EXPONENT: Final = f"(?:[eE][+-]?[0-9]{{1,{MAX_EXPONENT_DIGITS}}})?"


def number_grammar(shape: Number) -> str:
    plain = _INTEGER if shape.integer else _INTEGER + _FRACTION
    if not shape.limits:
        return f"/{plain}{'' if shape.integer else _EXPONENT}/"
    steps = []
    bounds: dict[int, int] = {}  # The least value of the number (1) and of its negation (-1).
    for keyword, limit in shape.limits:
        sign = -1 if keyword.endswith("aximum") else 1
        if sign * limit >= _PAST_LARGEST:
            raise refusal(keyword, shape.path, f"numbers have at most {MAX_INTEGER_DIGITS} digits")
        if keyword == "multipleOf":
            steps.append(limit)
        elif keyword == NOT_WHOLE:
            plain = _SURELY_FRACTIONAL
        elif sign * limit > -_PAST_LARGEST:
            bound = _least(sign * limit, keyword.startswith("exclusive"), shape.integer)
            bounds[sign] = max(bound, bounds.get(sign, bound))
    if steps:
        return _multiples(shape, steps, bounds)
    if bounds.get(1, -1) >= 0:
        plain = plain.removeprefix("-?")  # Or a model that wants -5 would write -0.
    conditions = [f"/{plain}/"]
    for sign, bound in bounds.items():
        same, opposite = ("", "-") if sign > 0 else ("-", "")
        within = (
            f"/{same}{_at_least(bound)}/" if bound > 0 else f"~/{opposite}{_at_least(1 - bound)}/"
        )
        conditions.append(within)
    return " & ".join(conditions)


def _least(limit: float, exclusive: bool, integer: bool) -> int:
    """The least number, times `_SCALE`, that obeys a minimum even once rounded to a float."""
    if integer:
        return (math.floor(limit) + 1 if exclusive else math.ceil(limit)) * _SCALE
    bound = float(limit)
    if exclusive or bound < limit:
        bound = math.nextafter(bound, math.inf)
    return math.ceil(Fraction(bound if bound.is_integer() else str(bound)) * _SCALE)


def _at_least(scaled: int) -> str:
    """Matches the unsigned numerals of `scaled / _SCALE` or more."""
    whole, fraction = str(scaled // _SCALE), f"{scaled % _SCALE:0{MAX_FRACTION_DIGITS}}".rstrip("0")
    pattern = "[0-9.]*"
    for digit in reversed(fraction):
        pattern = f"(?:{digit}{pattern}|[0-9&&[^0-{digit}]][0-9]*)"
    pattern = rf"\.{pattern}" if fraction else pattern
    for after, digit in enumerate(reversed(whole)):
        pattern = f"(?:{digit}{pattern}|[0-9&&[^0-{digit}]][0-9]{{{after}}}[0-9.]*)"
    return f"(?:{pattern}|[0-9]{{{len(whole) + 1}}}[0-9.]*)"


def _multiples(shape: Number, steps: list[float], bounds: dict[int, int]) -> str:
    """Only llguidance can count multiples. It gets bounds that are short enough to read exactly."""
    widest = -_LARGEST_MULTIPLE * _SCALE
    low, high = (
        float(_INWARDS.divide(max(widest, bounds.get(s, widest)), _SCALE)) for s in (1, -1)
    )
    return json_rule(
        {
            "type": "integer" if shape.integer else "number",
            "minimum": low,
            "maximum": 0.0 - high,
            "allOf": [{"multipleOf": step} for step in steps],
        }
    )

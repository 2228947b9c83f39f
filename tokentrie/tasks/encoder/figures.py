"""How documents write figures: in columns, in groups of digits, and with an accountant's signs."""

from __future__ import annotations

import re
from typing import Final

from tokentrie import values
from tokentrie.tasks.encoder.words import Stretch

# Patterns are compiled on first use, since most tasks read no numbers.
_FULL_LINE: Final = r"(?m)^(?=.{50})(?!.*(?:\S  +\S|\t)).*[^\s.!?] *\r?\n(?= ?\S)"
_COUNT_AND_PRICE: Final = r"(?<![\d.,])(\d{1,3}) (\d{3}([.,])\d\d)\b(?=(.{0,30}))"
_CURRENCY: Final = r"(?:[$£€¥₹]|\b[A-Z]{3}) ?-?(?:\d{1,3} )*$"
_GROUPED: Final = r"(?<![\w.,])(?<!\w[/-])(?<!\d:)\d{1,3}(?:[ \xa0\u202f\u2009]\d{3})+(?!\w)"
_SIGNED: Final = (
    r"\((?:[^\w\s()]|[A-Z]{1,3} ?)?#(?: ?[^\w\s()]| ?[A-Z]{3})?\)"  # (#), where # is the figure
    r"|#(?:-(?![\w-])| ?CR\b)|(?<!\w)[\u2013\u2014][^\w\s]?#"
)
_REACH: Final = 16  # characters on each side of a figure that may bear on it


def _hundredths(text: str) -> list[int]:
    amounts = re.findall(r"\d+(?:[ .,]\d{3})*[.,]\d\d\b", text)
    return [int(re.sub(r"\D", "", each)) for each in amounts]


def _is_product(match: re.Match[str]) -> bool:
    """Whether the line goes on to the count times the price, as "2 125.00 250.00" does."""
    count, price, _, rest = match.groups()
    return int(count) * _hundredths(price)[0] in _hundredths(rest)


def as_read(string: str) -> str:
    """The same text, without the white space that would mislead the reading of values.

    A date may run on past a full line, and a table's "2 125.00" is two numbers.
    """

    def unwrapped(line: re.Match[str]) -> str:
        kept = line[0].rstrip()
        parts_numbers = kept[-1].isdigit() and string[line.end()].isdigit()
        return line[0] if parts_numbers else kept.ljust(len(line[0]))

    def parted(match: re.Match[str]) -> str:
        count, price, mark, _ = match.groups()
        before = string[max(match.start() - _REACH, 0) : match.start()]
        may_be_row = has_lines and mark == "." and price[0] != "0"
        are_two = _is_product(match) or (may_be_row and not re.search(_CURRENCY, before))
        return f"{count}\t{price}" if are_two else match[0]

    has_lines = "\n" in string
    joined = re.sub(_FULL_LINE, unwrapped, string) if has_lines else string
    return re.sub(_COUNT_AND_PRICE, parted, joined)


def longer_number(string: str, figure: Stretch) -> Stretch | None:
    """The characters of one that a figure may be a part of, as 234.56 is of "1 234.56"."""
    start, stop = figure
    for match in re.compile(_GROUPED).finditer(string, max(start - _REACH, 0), stop + _REACH):
        if any(match.start() < end < match.end() for end in figure):
            row = re.compile(_COUNT_AND_PRICE).match(string, match.start())
            return None if row and _is_product(row) else match.span()
    return None


def with_signs(number: values.Expression, string: str) -> values.Expression:
    """An amount that is written as "(450.00)", "450.00-" or "450.00 CR" may be negative."""
    start, stop = number.parts[0]
    is_amount = (start, stop) != (number.start, number.stop) or string[start:stop][-3:-2] in {*".,"}
    if not (is_amount and number.value > 0) or "positive" in number.readings[0].choices:
        return number
    if not re.search(
        _SIGNED, f"{string[max(start - _REACH, 0) : start]}#{string[stop : stop + 8]}"
    ):
        return number
    readings = (
        each._replace(value=sign * each.value, choices=(*each.choices, name))
        for sign, name in ((1, "positive"), (-1, "negative"))
        for each in number.readings
    )
    return number._replace(readings=tuple(readings))

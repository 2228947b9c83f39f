"""Numbers and dates as spreadsheets write them, which depends on the country."""

import re
from collections.abc import Callable, Iterable
from typing import Any, Final, TypeAlias

from tokentrie import values
from tokentrie.errors import InputError
from tokentrie.values.tokens import fold, plain, read_digits

Reader: TypeAlias = Callable[[str], dict[str, Any]]  # what a cell is, by each way of reading

_NUMERAL: Final = re.compile(r"[^e]+(?:e[-+]\d+)?")  # "12e3" is more often a code
_ERROR: Final = re.compile(r"#(?:[A-Z/0]{3,7}!|NAME\?)|Err:5\d\d")
_ROUNDED: Final = re.compile(r"\d(?:[.,]\d+)?E\+[1-9]\d")
_CURRENCY: Final = re.compile("[$\u20ac\xa3\xa5\u20b9]")
_LONG: Final = r"\w+\.?[-./ ]\w+[-./ ,]+\d{4}|\d{4}[-./]\d\d?[-./]\d\d?"
_DATE: Final = re.compile(_LONG + r"|\d\d?/\d\d?/\d\d|\d\d\.\d\d\.\d\d|\d\d?-[^\W\d]{3}-\d\d")


def numbers(cell: str) -> dict[str, Any]:
    """The cell's value under each decimal mark with which it is a number."""
    cell = _CURRENCY.sub("", fold(cell), count=1).strip().replace("\u2212", "-")
    found = read_digits(cell) if _NUMERAL.fullmatch(cell) else {}
    return {way: float(n) if way in cell or "e" in cell else plain(n) for way, n in found.items()}


def stands_in(text: str, cell: str) -> bool:
    """Whether the text has the cell exactly, and not as part of a longer word or number."""
    edge = r"\d" if cell[-1:].isdigit() else "[A-Za-z]"
    return cell in text and bool(re.search(f"(?<!{edge}){re.escape(cell)}(?!{edge})", text))


def check_cell(cell: str, text: str) -> None:
    """Refuses an error or a rounded number that a spreadsheet has put in the place of a value."""
    if _ERROR.fullmatch(cell) and cell not in text:
        raise InputError(f"{cell} is a spreadsheet's error")
    if _ROUNDED.fullmatch(cell) and (long := re.search(r"\d(?:[ -]?\d){11,}", text)):
        raise InputError(f"a spreadsheet has made {cell} of {long[0]:.40}; format the cell as text")


def dates(cell: str) -> dict[str, Any]:
    """The cell's date in ISO form, for each order of day and month in which it is one."""
    languages = values.MAIN_LANGUAGES if any(map(str.isalpha, cell)) else "en"
    return {
        order: reading.value.isoformat()
        for date in (values.find(cell, "date", languages) if _DATE.fullmatch(cell) else ())
        if date.stop - date.start == len(cell) and not date.is_relative
        for order, other in (("day", "month_first"), ("month", "day_first"))
        for reading in [each for each in date.readings if other not in each.choices][:1]
    }


def notation(read: Reader, cells: Iterable[str], option: str, given: str | None) -> Reader:
    """Reads as the user's option says, or as the column's unambiguous cells show."""
    shown = {next(iter(each)) for each in map(read, cells) if len(each) == 1}
    given = given or (shown.pop() if len(shown) == 1 else None)

    def only(cell: str) -> dict[str, Any]:
        found = {way: value for way, value in read(cell).items() if given in (None, way)}
        if len({*found.values()}) > 1:
            meanings = " or ".join(f"{value} ({option} {way})" for way, value in found.items())
            raise InputError(f"{cell} could be {meanings}")
        return found

    return only

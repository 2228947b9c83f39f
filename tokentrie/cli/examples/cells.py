"""The values that the cells of a column stand for."""

import collections
import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any, Final

from tokentrie.cli.inputs import parse_json
from tokentrie.constraints.schema.shapes import (
    ANY_TEXT,
    ANYTHING,
    Array,
    Number,
    Object,
    constants,
)
from tokentrie.errors import InputError
from tokentrie.learning.numerals import read_number
from tokentrie.learning.validity import Shapes, constants_of, under

_MISSING: Final = frozenset({"", "null", "n/a", "#n/a", "nan"})
_TRUTHS: Final = {"true": True, "false": False, "yes": True, "no": False, "1": True, "0": False}
_NUMERAL: Final = re.compile(r"[-+\u2212]?[.,]?\d[\d.,'\s]*")
_EXPONENTIAL: Final = re.compile(r"-?\d(?:[.,]\d+)?[eE][-+]\d\d?")
_AMOUNT: Final = re.compile(r"[-\u2212]?(?!0\d)\d[\d.,]{0,18}")  # as no phone number or code is


def _folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())


def labels_of(cells: Iterable[str]) -> Shapes:
    """Of spellings that differ only in case and spaces, the commonest."""
    spellings: dict[str, str] = {}
    for cell, _ in collections.Counter(cell.strip() for cell in cells).most_common():
        spellings.setdefault(_folded(cell), cell)
    return [constants([cell for cell in spellings.values() if cell])]


def guess_shapes(cells: Iterable[str]) -> Shapes:
    filled = {cell for cell in cells if cell.casefold() not in _MISSING}
    if filled and all(cell.casefold() in ("true", "false") for cell in filled):
        return [constants([True, False])]
    if filled and all(
        _EXPONENTIAL.fullmatch(cell) or (_AMOUNT.fullmatch(cell) and _numbers(cell))
        for cell in filled
    ):
        return [Number(integer=False)]
    is_json = filled and all(re.match(r'\{\s*["}]|\[\s*["{[\]\d]', cell) for cell in filled)
    return [ANYTHING if is_json else ANY_TEXT]


def _numbers(cell: str) -> dict[str, float]:
    """By each decimal mark under which the cell is a number."""
    if _EXPONENTIAL.fullmatch(cell):
        return dict.fromkeys(".,", float(cell.replace(",", ".")))
    if not _NUMERAL.fullmatch(cell):
        return {}
    fraction = re.match(r"\W?0([.,])", cell)
    found = ((mark, read_number(cell, mark)) for mark in (fraction[1] if fraction else ".,"))
    return {mark: number for mark, number in found if number is not None}


class Column:
    """Reads cells as values of the shapes. One that fits none stays text, to be refused."""

    def __init__(self, shapes: Shapes, cells: Sequence[Any], delimiter: str, mark: str | None):
        """Without a delimiter the cells are JSON, and only the spelling of a label is mended."""
        self._shapes, self._delimiter = shapes, delimiter
        known = constants_of(shapes)
        self._exact = {each for each in known if isinstance(each, str)}
        counts = collections.Counter(map(_folded, self._exact))
        self._labels = {key: each for each in self._exact if counts[key := _folded(each)] == 1}
        self._takes_truth = any(isinstance(each, bool) for each in known)
        numeric = [shape for shape in shapes if isinstance(shape, Number)]
        self._takes_number = bool(numeric) or any(type(each) in (int, float) for each in known)
        self._takes_json = any(isinstance(s, Object | Array) or s is ANYTHING for s in shapes)
        self._is_whole = all(shape.integer for shape in numeric)
        self._marks = {mark} if mark else {".", ","}
        if delimiter and self._takes_number and not mark:
            shown = {next(iter(each)) for each in map(_numbers, set(cells)) if len(each) == 1}
            self._marks = shown if len(shown) == 1 else self._marks
        self._items = None
        if delimiter and cells and any(isinstance(shape, Array) for shape in shapes):
            self._items = Column(under(shapes, 0), (), delimiter, mark)

    def read(self, cell: Any) -> Any:
        if not isinstance(cell, str) or cell in self._exact:
            return cell
        if (folded := _folded(cell)) in self._labels:
            return self._labels[folded]
        if not self._delimiter:
            return cell
        if folded in _MISSING:
            return [] if self._items else None
        if self._takes_json and cell.startswith(("{", "[")):
            return parse_json(cell)
        if self._takes_number and (numbers := _numbers(cell)):
            return self._number(cell, numbers)
        if self._takes_truth and folded in _TRUTHS:
            return _TRUTHS[folded]
        if self._items:
            parts = re.split(r"[;|\n]" if re.search(r"[;|\n]", cell) else ",", cell)
            return [self._items.read(part.strip()) for part in parts if part.strip()]
        return cell

    def _number(self, cell: str, by_mark: dict[str, float]) -> Any:
        numbers = [number for mark, number in by_mark.items() if mark in self._marks]
        if len(set(numbers)) > 1:
            if "." in cell and self._delimiter == ",":
                return by_mark["."]
            if self._is_whole:
                return max(numbers, key=abs)
            raise InputError(
                f"{cell} could be {numbers[0]} or {numbers[1]}; pass --decimal . or --decimal ,"
            )
        return numbers[0] if numbers else cell

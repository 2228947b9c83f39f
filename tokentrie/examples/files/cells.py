"""The values that the cells of a column stand for."""

import collections
import re
import unicodedata
from collections.abc import Iterator
from typing import Any, Final

from tokentrie.constraints.schema import shapes as kinds
from tokentrie.examples.files.heuristics import (
    Pairs,
    are_labels,
    are_mostly,
    label_key,
    listed_labels,
    recur,
    split_list,
)
from tokentrie.examples.files.notations import check_cell, dates, notation, numbers, stands_in
from tokentrie.examples.files.sheets import Hints
from tokentrie.examples.validity import Shapes, constants_of, under
from tokentrie.text_files import parse_json

_MISSING: Final = re.compile("|NA|(?i:null|#?n/a|nan)")
_TRUTHS: Final = {"true": True, "false": False, "yes": True, "no": False, "1": True, "0": False}
_JSON: Final = re.compile(r"""(?s)(?=\{\s*["'}]|\[\s*(?:["'{[\]\d-]|true|false)).*[]}]$""")
_PLAIN: Final = re.compile(r"-?(?:0|[1-9]\d*)(?:\.\d*[1-9])?")  # as a number is printed
_CODE: Final = re.compile(r"^(?:\+|0\d)|\d{16}|\d \d{3}$")  # such as a postcode or a phone number


def guess_shapes(
    cells: Pairs, *, is_csv: bool, is_label: bool, is_answer: bool
) -> tuple[Shapes, bool]:
    """The shapes of a column that no constraint describes, and whether it holds labels.

    `is_label` and `is_answer` tell whether its name is one such as "label" or "output".
    """
    filled = [(t, c) for t, c in cells if isinstance(c, str) and not _MISSING.fullmatch(c)]
    written, spelled = [cell for _, cell in filled], {cell for _, cell in filled}
    if are_mostly([bool(_JSON.match(cell)) and cell not in text for text, cell in filled]):
        return [kinds.ANYTHING], False
    if is_csv and are_mostly([cell.casefold() in ("true", "false") for cell in written]):
        return [kinds.constants([True, False])], is_label
    if is_csv and are_mostly([*map(bool, map(numbers, written))]):
        odd = [(text, cell) for text, cell in filled if not _PLAIN.fullmatch(cell)]
        is_label |= recur(written) and any("." in c and c.rstrip("0") in spelled for _, c in odd)
        if not any(is_label or _CODE.search(cell) or stands_in(text, cell) for text, cell in odd):
            return [kinds.Number(integer=False)], is_label
    elif is_csv and (listed := listed_labels(filled)):
        return [kinds.Array([], kinds.constants(listed), 0, None)], False
    if is_label or (is_answer and recur(written)) or are_labels(cells):
        labels = {unicodedata.normalize("NFC", c.strip()) for _, c in cells if isinstance(c, str)}
        return [kinds.constants(sorted(labels - {"", "null"}))], True
    return [kinds.ANY_TEXT], False


class Column:
    """Reads cells as values of the shapes. One that fits none stays text, to be refused."""

    def __init__(self, shapes: Shapes, cells: Pairs, delimiter: str, hints: Hints) -> None:
        """With no delimiter they are JSON, where only labels and JSON in strings need reading."""
        self._delimiter, self._respelled, known = delimiter, dict[str, str](), constants_of(shapes)
        self._labels: dict[str, list[str]] = collections.defaultdict(list)
        for label in (each for each in known if isinstance(each, str)):
            self._labels[label_key(label)].append(label)
        self._types = {*map(type, known), *map(type, shapes)}
        self._is_text = kinds.String in self._types
        self._is_whole = all(s.integer for s in shapes if isinstance(s, kinds.Number))
        written = {cell for _, cell in cells if delimiter and isinstance(cell, str)}
        self._is_serial = are_mostly([bool(re.fullmatch(r"4[3-7]\d{3}", c)) for c in written])
        self._numbers = notation(self._readings, written, "--decimal", hints.decimal)
        # A spreadsheet writes dates again in its own way. Those that quote the text are not such.
        free = [s for s in shapes if written and isinstance(s, kinds.String) and not s.patterns]
        rewritten = [bool(dates(str(cell))) and cell not in text for text, cell in cells if free]
        is_date = any("date" in shape.formats for shape in free) or are_mostly(rewritten)
        self._dates = is_date and notation(dates, written, "--date-order", hints.date_order)
        is_list = cells and delimiter and kinds.Array in self._types
        self.items = Column(under(shapes, 0), (), delimiter, hints) if is_list else None

    def notes(self) -> Iterator[str]:
        if changes := [f"{cell!r} as {value!r}" for cell, value in self._respelled.items()]:
            yield f"read {', '.join(changes[:3])}" + ", ..." * (len(changes) > 3)
        if self._is_serial:
            yield "the numbers may be a spreadsheet's dates; if so, format them as dates"
        yield from self.items.notes() if self.items else ()

    def _readings(self, cell: str) -> dict[str, Any]:
        found = numbers(cell) if self._types & {kinds.Number, int, float} else {}
        if "." in cell and "." in found and self._delimiter == ",":
            return dict.fromkeys(found, found["."])
        return {way: max(found.values(), key=abs) for way in found} if self._is_whole else found

    def read(self, cell: Any, text: str) -> Any:
        if not isinstance(cell, str):
            return [self.items.read(item, text) for item in cell] if self.items else cell
        check_cell(cell, text)
        if cell in (labels := self._labels.get(label_key(cell), [])) or (cell and len(labels) == 1):
            return cell if cell in labels else self._respelled.setdefault(cell, labels[0])
        if self._types & {kinds.Object, kinds.Array, kinds.Anything} and _JSON.match(cell):
            return parse_json(cell)
        if not self._delimiter:
            return cell
        if _MISSING.fullmatch(cell) and not (cell and self._is_text and stands_in(text, cell)):
            return [] if kinds.Array in self._types else None
        for number in self._numbers(cell).values():  # if there are several, they are equal
            return number
        for date in self._dates(cell).values() if self._dates else ():
            return date if date == cell else self._respelled.setdefault(cell, date)
        if bool in self._types and cell.casefold() in _TRUTHS:
            return _TRUTHS[cell.casefold()]
        return self.read(split_list(cell), text) if self.items else cell

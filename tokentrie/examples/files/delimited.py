"""CSV: its delimiter, its header and its rows."""

import collections
import csv
import io
import itertools
import re
from collections.abc import Collection, Iterator
from typing import Final

from tokentrie.errors import InputError
from tokentrie.examples.files.heuristics import are_mostly
from tokentrie.examples.files.sheets import FORMULA, MAX_BYTES, Sheet, checked_columns, name_key

_GUARD: Final = re.compile(f"^'(?={FORMULA})")
_NO_NAME: Final = re.compile(r"\d|(?: \S+){3}")  # a column's name is a few words
_STRAY: Final = re.compile(r'(?m)(?:^|\t)"(?!(?:[^"\t\n]|"")*+" *(?:\t|$))')  # not around a cell
_TOP: Final = 10  # rows, among which the header is


def _records(text: str, delimiter: str, *, strict: bool = True) -> Iterator[tuple[int, list[str]]]:
    """Those that are not empty, numbered as a spreadsheet numbers its rows."""
    csv.field_size_limit(MAX_BYTES)
    tabs = {line.count(delimiter) for line in text.split("\n") if line}
    if delimiter == "\t" and len(tabs) == 1 and _STRAY.search(text):  # TSV need not use quotes
        text = re.sub(r"[^\t\n]+", lambda cell: '"{}"'.format(cell[0].replace('"', '""')), text)
    rows = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=strict)
    number = 0
    try:
        for number, record in enumerate(rows, 1):
            if any(cells := [_GUARD.sub("", cell).strip() for cell in record]):
                yield number, cells
    except csv.Error as error:
        fix = 'put the whole cell in quotes, and write "" for each quote inside it'
        raise InputError(f"row {number + 1}: a quoted cell ends badly ({error}); {fix}") from None


def _find_start(rows: dict[int, list[str]], names: Collection[str]) -> tuple[int, bool]:
    """The number of the table's first row, below any title, and whether that row is a header.

    A label comes again in its column, while a column's name does not.
    """
    filled = {n: {each for each in enumerate(cells) if each[1]} for n, cells in rows.items()}
    counts = collections.Counter(c for row in {*map(frozenset, filled.values())} for c in row)
    top = [*itertools.takewhile(lambda n: all(counts[c] == 1 for c in filled[n]), rows)][:_TOP]
    # One of `names` marks the header only in a column of many different values, as texts are.
    variety = collections.Counter(column for column, _ in counts)
    needed = {c: 0.5 if counts[c] == 1 else 0.75 for c in counts if name_key(c[1]) in names}
    marks = {cell for cell in needed if variety[cell[0]] > needed[cell] * max(variety.values())}
    if named := [number for number in [*rows][: len(top) + 1] if filled[number] & marks]:
        return max(named, key=lambda n: len(filled[n])), True
    first = next((n for n in rows if len(filled[n]) > 1), min(rows))
    for n in (n for n in top if n > first and not any(map(_NO_NAME.search, rows[n]))):
        is_fuller = n == first + 1 and len(filled[n]) > len(filled[first])
        if is_fuller or (n - 1 not in rows and n + 1 in rows):
            raise InputError(f"is row {first} or {n} the header? Name a column with --text")
    return first, first in top and len(rows[first]) > 1 and not any(map(str.isdigit, rows[first]))


def read_table(text: str, names: Collection[str], *, is_known: bool) -> Sheet | None:
    """Returns None for plain text.

    Unless the file `is_known` to be a table, its first row must have one of the text's `names`.
    """
    text = re.sub(r'\A"?sep=."?\s*\n', "", text)  # Excel's hint, which it does not show as a row
    tables = {d: dict(itertools.islice(_records(text, d, strict=False), 1000)) for d in ",;\t|"}
    widths = collections.Counter((d, len(c)) for d in tables for c in tables[d].values() if c[1:])
    (((delimiter, _), fitting),) = widths.most_common(1) or [((",", 1), 0)]
    rows, sheet = tables[delimiter], Sheet("row", delimiter)
    is_named = any(name_key(cell) in names for cell in next(iter(rows.values()), ()))
    if not rows or not (is_named or (is_known and not 0 < 2 * fitting < len(rows))):
        return None
    start, has_header = _find_start(rows, names)
    header, blank = (rows[start], "unnamed:") if has_header else ([""] * len(rows[start]), "column")
    keys = checked_columns(name or f"{blank} {at}" for at, name in enumerate(header, 1))
    if twice := [name for name, count in collections.Counter(keys).items() if count > 1]:
        raise InputError(f"row {start}: two columns are named {twice[0]!r:.80}")
    if has_header and not any(name_key(key) in names for key in keys):
        sheet.notes.append(f"row {start} is taken as the header; if it is data, add a header")
    # A delimiter that looks like one, unlike the comma in prose or in a number.
    cut = re.compile(rf"(?!(?<=\d),\d)[{delimiter}](?=\S)")
    for number, cells in _records(text, delimiter):
        with sheet.reading(number):
            if number < start or (number > start and cells == header):
                why = "as a title" if number < start else "as a header again"
                sheet.tally(number, "left out {} " + why)
            elif any(cells[len(keys) :]):
                raise InputError(f"it has too many cells; put one with {delimiter!r} in quotes")
            elif cells != header:
                sheet.rows.append((number, dict(zip(keys, cells + [""] * len(keys), strict=False))))
                cuts = [len(cut.findall(line)) for line in delimiter.join(cells).split("\n")]
                if cuts[1:] and are_mostly([0 < count == len(keys) - 1 for count in cuts]):
                    sheet.tally(number, "kept {} where a stray quote seems to join rows")
    return sheet

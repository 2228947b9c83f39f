"""From a file's rows to examples and their constraint."""

import itertools
from collections.abc import Mapping
from typing import Any

from tokentrie.checks import parse_now
from tokentrie.constraints.schema.reader import read_schema
from tokentrie.constraints.schema.shapes import ANY_TEXT, ANYTHING, leaves
from tokentrie.constraints.types.typed import typed_schema
from tokentrie.errors import InputError
from tokentrie.examples.files import chats, inference, lookalikes
from tokentrie.examples.files.columns import Columns
from tokentrie.examples.files.formats import read_sheet
from tokentrie.examples.files.notations import check_cell
from tokentrie.examples.files.sheets import FIELD, MAX_BYTES, Hints, Sheet
from tokentrie.examples.forms import form_of
from tokentrie.examples.validity import Shapes
from tokentrie.text_files import blaming, opened


def _shapes(constraint: Mapping[str, Any] | None) -> Shapes:
    if constraint and "choices" in constraint:
        return form_of({"choices": constraint["choices"]}).shapes
    if constraint and "schema" in constraint:
        return leaves(read_schema(typed_schema(constraint["schema"]).schema))
    return [ANY_TEXT if constraint and constraint.keys() & {"regex", "grammar"} else ANYTHING]


def read_file(
    name: str, hints: Hints, constraint: Mapping[str, Any] | None, *, has_answers: bool = True
) -> Sheet:
    """Its rows have `text`, `now` and `expected`. If `constraint` is None, one is inferred."""
    with opened(name) as file:
        data, shapes = file.read(MAX_BYTES + 1), _shapes(constraint)
    with blaming("standard input" if name == "-" else name):
        sheet = read_sheet(data, name, hints, shapes if has_answers else None)
        if sheet.rows:
            sheet.constraint = dict(constraint) if constraint else sheet.constraint
            (_read_examples if has_answers else _read_texts)(sheet, Columns(sheet, hints))
            if has_answers and not constraint:
                chats.refuse_idle_tools(sheet)
            sheet.notes += inference.alike_labels({} if constraint else sheet.constraint or {})
        if not sheet.rows and not sheet.faults:
            raise InputError("; ".join(["there are no examples", *sheet.counts()]))
    return sheet


def _read_texts(sheet: Sheet, columns: Columns) -> None:
    rows, sheet.rows = sheet.rows, []
    for number, row in rows:
        with sheet.reading(number):
            sheet.rows.append(
                (number, _example(columns.text(row), None, row.get(columns.now or "")))
            )
    sheet.notes += columns.notes()


def _read_examples(sheet: Sheet, columns: Columns) -> None:
    given = sheet.constraint
    columns.find_answers(_shapes(given), given)
    blank = _blank_rows(sheet, columns)
    unlabelled = _unlabelled_rows(sheet, columns, blank)
    rows, sheet.rows = sheet.rows, []
    for number, row in rows:
        with sheet.reading(number):
            if not columns.has_answer(row):
                sheet.tally(number, "left out {} without an answer")
                continue
            if number in unlabelled:
                sheet.tally(number, "left out {} as not yet labelled; write null for no value")
                continue
            text, value = columns.text(row), columns.answer(row)
            if columns.needs_value and _is_null(value) and "NA" in map(row.get, columns.answers):
                why = "left out {} with NA, which is a label only if a constraint lists it"
                sheet.tally(number, why)
                continue
            if number == rows[-1][0] and sheet.unit == "row" and text in ("Total", "TOTAL", "Sum"):
                raise InputError("it seems to be a row of totals")
            value = chats.plain_calls(value) if not given or "tools" in given else value
            sheet.rows.append((number, _example(text, value, row.get(columns.now or ""))))
            if number in blank:
                sheet.tally(number, "kept {} with empty answer cells, learned as nulls")
    sheet.notes += columns.notes()
    if nulls := sum(n not in blank and _is_null(row["expected"]) for n, row in sheet.rows):
        count = f"{nulls} of {len(sheet.rows)}"
        sheet.notes.append(f"{count} answers have no value, and are learned as nulls")
    for name in columns.answers if sheet.faults else ():
        lookalikes.refuse_reprs([row.get(name) for _, row in rows])
    if sheet.rows and not given:
        _infer_constraint(sheet, columns.labels)


def _example(text: object, expected: object, now: object) -> dict[str, Any]:
    check_cell(str(text), "")
    return {"text": text, "expected": expected, "now": parse_now(now or None)}


def _blank_rows(sheet: Sheet, columns: Columns) -> set[int]:
    """The rows of a table whose answer cells are all empty."""
    if any(name.startswith(FIELD) for name in columns.answers):
        return set()  # a program wrote these columns, and means its empty cells
    return {n for n, row in sheet.rows if all(row.get(name) == "" for name in columns.answers)}


def _unlabelled_rows(sheet: Sheet, columns: Columns, blank: set[int]) -> set[int]:
    """The blank rows that nobody has labelled yet.

    With only labels, that is all of them. Otherwise it is a run at the end of the table that is
    too long to be chance, given how many of the rows above it are blank.
    """
    if len(columns.labels) == len(columns.answers):
        return blank
    last = {*itertools.takewhile(blank.__contains__, (n for n, _ in reversed(sheet.rows)))}
    share_above = (len(blank - last) + 1) / (len(sheet.rows) - len(last) + 2)
    return last if len(last) >= 3 and share_above ** len(last) < 0.01 else set()


def _is_null(answer: Any) -> bool:
    if isinstance(answer, dict):
        return all(each in (None, []) for each in answer.values())
    return answer is None


def _infer_constraint(sheet: Sheet, label_fields: list[str]) -> None:
    pairs = [(str(row["text"]), row["expected"]) for _, row in sheet.rows]
    sheet.constraint = inference.infer_constraint(pairs, label_fields)
    if "tools" not in sheet.constraint:
        lookalikes.refuse_examples(pairs)
        sheet.notes += inference.quoted_numbers(pairs)

"""Which columns of a sheet hold the text and the answer."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Final

from tokentrie.checks import check_text
from tokentrie.constraints.schema.shapes import ANYTHING, Array, Object
from tokentrie.errors import InputError
from tokentrie.examples.files import sheets
from tokentrie.examples.files.cells import Column, guess_shapes
from tokentrie.examples.files.heuristics import Pairs, padded_words, recur
from tokentrie.examples.files.notations import stands_in
from tokentrie.examples.files.sheets import ANSWERS, FIELD, LABELS, TEXTS, Hints, Sheet, name_key
from tokentrie.examples.validity import Shapes, constants_of, under
from tokentrie.messages import last_said
from tokentrie.text_files import blaming, parse_json

_BOOKKEEPING: Final = re.compile(r"(?i)idx?|index|no\.?|#|row|unnamed: \d+|(note|remark|comment)s?")
_ID: Final = re.compile(r"(?i:(?:.*[ _-])?(?:uu)?id)|.*[a-z]I[Dd]")
_LOGGED: Final = re.compile(
    r"(?:date )?(?:created|updated|modified|submitted|received)(?: ?(?:at|on|by|date|time))?"
    r"|time ?stamp|annotator|lead time"
)


class Columns:
    def __init__(self, sheet: Sheet, hints: Hints) -> None:
        self._delimiter, self._hints = sheet.delimiter, hints
        self._rows = [row for _, row in sheet.rows]
        self._all = sheets.checked_columns(dict.fromkeys(n for row in self._rows for n in row))
        self._text = self._text_column() if hints.text is None else self._named(hints.text)
        self.now = _find(["now"], [n for n in self._all if n not in (hints.expected or ())])
        self.answers: dict[str, tuple[str, Column]] = {}
        """For each column of the answer, its field and its reader. The whole answer is ""."""
        self.labels: list[str] = []
        """The fields that hold labels."""
        self.needs_value = False
        """Whether a row whose answer cells are all empty has no answer, rather than a null."""
        self._fields: dict[str, str] = {}

    def find_answers(self, shapes: Shapes, constraint: Mapping[str, Any] | None) -> None:
        objects = [shape for shape in shapes if isinstance(shape, Object)]
        self._fields = {name_key(key): key for shape in objects for key in shape.fields}
        self._fields |= {key: key for shape in objects for key in shape.fields}
        self.now = None if "now" in self._fields else self.now
        names = self._answer_columns(is_open=constraint is None or "skeleton" in constraint)
        is_alone = not (names[1:] or self._key(names[0]) in self._fields or FIELD in names[0])
        for name in names:
            cells, key = self._cells(name), self._key(name)
            named_label, named_answer = name_key(name) in LABELS, name_key(name) in ANSWERS
            own, is_label = shapes if is_alone else under(shapes, key), False
            if own == [ANYTHING]:
                is_answer = is_alone and (named_answer or name.startswith("column "))
                own, is_label = guess_shapes(
                    cells, is_csv=bool(self._delimiter), is_label=named_label, is_answer=is_answer
                )
            is_nested = any(isinstance(c, dict | list) or '"arguments"' in str(c) for _, c in cells)
            if is_alone and (constraint or is_label or is_nested or named_answer):
                key = ""
            if is_label:
                self.labels.append(key)
            self.answers[name] = key, Column(own, cells, self._delimiter, self._hints)
            is_required = any(key in s.required for s in objects) and None not in constants_of(own)
            if Array not in map(type, own):  # an empty cell is an empty list
                self.needs_value |= not key or named_label or is_required

    def notes(self) -> Iterator[str]:
        """What was taken for granted, so that a wrong guess does not pass in silence."""
        keys, answer = [key for key, _ in self.answers.values()], _quoted(self.answers)
        yield f"the text is in {self._text!r}" + f", and the answer in {answer}" * bool(keys)
        others = (name for name in self._all if name not in (self._text, self.now, *self.answers))
        if unused := [name for name in others if self._cells(name)]:
            yield f"not used: {_quoted(unused)}"
        if keys != [""] and (unfilled := sorted({*self._fields.values()} - {*keys})):
            yield f"no column for {_quoted(unfilled)}, which counts as null"
        for name, (_, column) in self.answers.items():
            yield from (f"in {name!r}, {note}" for note in column.notes())

    def _key(self, name: str) -> str:
        name = name.removeprefix(FIELD)
        return self._fields.get(name) or self._fields.get(name_key(name), name)

    def _named(self, name: str) -> str:
        if found := name if name in self._all else _find([name_key(name)], self._all):
            return found
        raise InputError(f"there is no column {name!r:.80}, only {_quoted(self._all)}")

    def _text_column(self) -> str:
        """A column with a usual name, or else the one with most words, unless its cells recur."""
        if found := _find(TEXTS, self._all):
            return found
        cells = {n: [re.sub(r"\d", "", str(r.get(n) or "")) for r in self._rows] for n in self._all}
        others = [name for name in self._all if name_key(name) not in ANSWERS]
        found = max(
            others, key=lambda name: padded_words(" ".join(cells[name])).count(" "), default=""
        )
        if not found or 3 * len({str(row.get(found)) for row in self._rows}) <= len(self._rows):
            raise InputError(f"which of {_quoted(self._all)} is the text? Name it with --text")
        return found

    def _answer_columns(self, *, is_open: bool) -> list[str]:
        if self._hints.expected:
            return [*map(self._named, self._hints.expected)]
        others = [name for name in self._all if name not in (self._text, self.now)]
        if "expected" not in self._fields and (found := _find(["expected"], others)):
            return [found]
        others = [name for name in others if name.startswith(FIELD)] or others
        if matching := [name for name in others if self._key(name) in self._fields]:
            return matching
        others = [
            n for n in others if FIELD in n or (self._cells(n) and not _BOOKKEEPING.fullmatch(n))
        ]
        others = [n for n in others if not _is_metadata(n, self._cells(n), others)] or others
        if len(others) == 1 or (others and is_open):
            return others
        if found := _find(ANSWERS, [name for name in self._all if name != self._text]):
            return [found]
        if not others:
            raise InputError("this is plain text, with no answers under 'expected'; see --expected")
        raise InputError(f"which of {_quoted(others)} is the answer? Name it with --expected")

    def _cells(self, name: str) -> list[tuple[str, Any]]:
        """Those that are filled, each with its row's text."""
        rows = (row for row in self._rows if row.get(name) not in (None, "", "#N/A", []))
        cells = ((str(row.get(self._text)), row[name]) for row in rows)
        return [(t, c) for t, c in cells if c != "NA" or not self._delimiter or stands_in(t, c)]

    def text(self, row: Mapping[str, Any]) -> Any:
        """A string, or a list of messages."""
        text: Any = row.get(self._text)
        if self._delimiter and re.match(r'\[\s*\{.*"role"', text):
            text = parse_json(text)
        if isinstance(text, list):
            last_said(text)
        elif text is None or not check_text("its text", text).strip():
            raise InputError(f"it has no text in {self._text!r:.80}")
        return text

    def has_answer(self, row: Mapping[str, Any]) -> bool:
        blanks = ("", "#N/A") if self.needs_value else ()
        return any(name in row and row[name] not in blanks for name in self.answers)

    def answer(self, row: Mapping[str, Any]) -> Any:
        members = {}
        for name, (key, column) in self.answers.items():
            with blaming(name):
                members[key] = column.read(row.get(name), str(row[self._text]))
        return members.get("", members)


def _is_metadata(name: str, cells: Pairs, columns: Sequence[str]) -> bool:
    """Whether an export added this column, as it does a ticket's number, so that it is no answer.

    The name is needed too, since a real answer such as a date may not stand in the text either.
    """
    written = [str(cell) for _, cell in cells]
    copied = sum(padded_words(str(cell)) in padded_words(text) for text, cell in cells)
    if name.startswith(FIELD) or name_key(name) in LABELS or 4 * copied > len(cells):
        return False
    # An intent comes with slots. Other labels seldom do.
    has_label = any(name_key(each) in LABELS and name_key(each) != "intent" for each in columns)
    is_unique = len(written) >= 5 and not recur(written, 0.2)
    return bool(
        _LOGGED.fullmatch(name_key(name)) or (is_unique and (has_label or _ID.fullmatch(name)))
    )


def _find(wanted: Iterable[str], among: Sequence[str]) -> str | None:
    return next((name for key in wanted for name in among if name_key(name) == key), None)


def _quoted(names: Iterable[str]) -> str:
    return f"{', '.join(map(repr, names)):.300}"

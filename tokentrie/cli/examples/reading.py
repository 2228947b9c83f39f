"""From a file's rows to (text, expected) pairs and their constraint."""

import dataclasses
import re
from argparse import Namespace
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Final

from tokentrie.checks import check_text
from tokentrie.cli import inputs
from tokentrie.cli.examples import inference
from tokentrie.cli.examples.cells import Column, guess_shapes, labels_of
from tokentrie.cli.examples.sheets import Sheet, name_key, read_sheet
from tokentrie.cli.output import tell
from tokentrie.constraints.schema.reader import read_schema
from tokentrie.constraints.schema.shapes import ANY_TEXT, ANYTHING, Object, constants, leaves
from tokentrie.errors import InputError, Problem
from tokentrie.learning.reports.tables import shortened
from tokentrie.learning.validity import Shapes, under

_TEXTS: Final = ("text", "prompt", "utterance", "input", "message", "sentence", "query")
_LABELS: Final = ("label", "intent", "category", "class")
_ANSWERS: Final = ("expected", "answer", "output", "target", *_LABELS)
_NUMBERING: Final = re.compile(r"id|idx|index|no\.?|#|row|unnamed: \d+")
_MOST_TOLD: Final = 20


@dataclasses.dataclass
class Examples:
    file: str
    unit: str
    skips_bad: bool
    rows: dict[int, tuple[str, Any]] = dataclasses.field(default_factory=dict)
    constraint: dict[str, Any] = dataclasses.field(default_factory=dict)

    def __post_init__(self) -> None:
        self._numbers: list[int] = []

    def pairs(self) -> list[tuple[str, Any]]:
        """Indices count these from now on."""
        self._numbers = list(self.rows)
        return list(self.rows.values())

    def number(self, index: int) -> int:
        return self._numbers[index]

    def place(self, index: int) -> str:
        return f"{self.unit} {self.number(index)}"

    def by_row(self, problems: Iterable[Problem]) -> list[tuple[int, str]]:
        return [(self.number(index), message) for index, message in problems]

    def note(self, faults: Sequence[tuple[int, str]]) -> None:
        for number, message in sorted(faults)[:_MOST_TOLD]:
            tell(shortened(f"{self.file}, {self.unit} {number}: {message}", 400))
        if len(faults) > _MOST_TOLD:
            tell(f"and {len(faults) - _MOST_TOLD} more")

    def drop(self, faults: Sequence[tuple[int, str]]) -> None:
        """Raises, unless bad examples may be skipped and others are left."""
        if not faults:
            return
        self.note(faults)
        for number, _ in faults:
            self.rows.pop(number, None)
        count = f"{len(faults)} bad example{'s' * (len(faults) > 1)}"
        if not self.rows:
            raise InputError(f"{self.file} has {count}, and no others")
        if not self.skips_bad:
            raise InputError(f"{self.file} has {count}; pass --skip-bad to go on without")
        tell(f"skipped {count}")


def read_examples(arguments: Namespace, constraint: Mapping[str, Any] | None) -> Examples:
    """If `constraint` is None, one is inferred."""
    named = _TEXTS if arguments.text is None else (name_key(arguments.text),)
    sheet = read_sheet(arguments.file, arguments.encoding, named)
    file = "standard input" if arguments.file == "-" else arguments.file
    examples = Examples(file, sheet.unit, arguments.skip_bad)
    if not sheet.rows:
        examples.drop([*sheet.faults.items()])
    with inputs.blaming(file):
        reading = _Reading(sheet, arguments, constraint)
    faults = dict(sheet.faults)
    for number, row in sheet.rows.items():
        try:
            examples.rows[number] = reading.pair(row)
        except InputError as error:
            faults[number] = str(error)
    examples.drop([*faults.items()])
    tell(shortened(f"{len(examples.rows)} examples, with {reading}", 400))
    if constraint is None:
        constraint = inference.infer_constraint(examples.pairs(), is_label=reading.is_label)
        tell(shortened(f"inferred {inference.describe(constraint)}", 400))
    examples.constraint = dict(constraint)
    return examples


def _shapes(constraint: Mapping[str, Any] | None) -> Shapes:
    if constraint and "choices" in constraint:
        return [constants(constraint["choices"])]
    if constraint and "schema" in constraint:
        return leaves(read_schema(constraint["schema"]))
    return [ANY_TEXT if constraint and constraint.keys() & {"regex", "grammar"} else ANYTHING]


class _Reading:
    """Which columns hold the text and the answer, and how their cells are read."""

    def __init__(
        self, sheet: Sheet, arguments: Namespace, constraint: Mapping[str, Any] | None
    ) -> None:
        self._sheet, self._all, shapes = sheet, sheet.columns, _shapes(constraint)
        self._text = self._text_column(arguments.text)
        listed = (key for shape in shapes if isinstance(shape, Object) for key in shape.fields)
        fields = {name_key(key): key for key in listed}
        is_open = constraint is None or "skeleton" in constraint
        names = self._answer_columns(arguments.expected, fields, is_open=is_open)
        self.is_label = constraint is None and len(names) == 1 and self._has_labels(names[0])
        self._is_bare = len(names) == 1 and name_key(names[0]) not in fields
        if constraint is None and self._is_bare and not self.is_label:
            is_document = any(isinstance(cell, dict | list) for _, cell in self._cells(names[0]))
            self._is_bare = is_document or name_key(names[0]) in _ANSWERS
        self._keys = {name: fields.get(name_key(name), name) for name in names}
        self._columns = {}
        for name, key in self._keys.items():
            own = shapes if self._is_bare else under(shapes, key)
            cells = [cell for _, cell in self._cells(name)]
            own = self._guessed(name) if list(own) == [ANYTHING] else own
            self._columns[name] = Column(own, cells, sheet.delimiter, arguments.decimal)

    def __str__(self) -> str:
        unused = [name for name in self._all if name != self._text and name not in self._keys]
        used = f"the text in {self._text!r} and the answer in {_quoted(self._keys)}"
        return used + f"; not used: {_quoted(unused)}" * bool(unused)

    def _find(self, wanted: Iterable[str], among: Sequence[str]) -> str | None:
        return next((name for key in wanted for name in among if name_key(name) == key), None)

    def _named(self, name: str) -> str:
        found = name if name in self._all else self._find([name_key(name)], self._all)
        if found is None:
            raise InputError(f"there is no column {name!r:.80}, only {_quoted(self._all)}")
        return found

    def _text_column(self, given: str | None) -> str:
        """Without a known name, the one with the most words."""
        if given is not None:
            return self._named(given)

        def words(name: str) -> int:
            cells = (row.get(name) for row in self._sheet.rows.values())
            return sum(len(cell.split()) for cell in cells if isinstance(cell, str))

        others = [name for name in self._all if name_key(name) not in _ANSWERS]
        found = self._find(_TEXTS, self._all) or max(others, key=words, default=None)
        if found is None or not words(found):
            raise InputError(f"none of {_quoted(self._all)} holds the text; name it with --text")
        return found

    def _answer_columns(
        self, given: Sequence[str] | None, fields: Mapping[str, str], *, is_open: bool
    ) -> list[str]:
        if given:
            return [*map(self._named, given)]
        others = [name for name in self._all if name != self._text]
        if "expected" not in fields and (found := self._find(["expected"], others)):
            return [found]
        if matching := [name for name in others if name_key(name) in fields]:
            return matching
        others = [n for n in others if not _NUMBERING.fullmatch(name_key(n)) and self._cells(n)]
        if len(others) == 1 or (others and is_open):
            return others
        if found := self._find(_ANSWERS, others):
            return [found]
        raise InputError(f"which of {_quoted(self._all)} is the answer? Name it with --expected")

    def _cells(self, name: str) -> list[tuple[str, Any]]:
        """Those that are filled, each with its row's text."""
        rows = (row for row in self._sheet.rows.values() if row.get(name) not in (None, ""))
        return [(str(row.get(self._text)), row[name]) for row in rows]

    def _has_labels(self, name: str) -> bool:
        cells = self._cells(name)
        if name_key(name) in _LABELS:
            return True
        if not all(isinstance(cell, str) for _, cell in cells):
            return False
        if name_key(name) in _ANSWERS or name.startswith("column "):
            return inference.repeated_share([cell for _, cell in cells]) >= 0.5
        return inference.are_labels(cells)

    def _guessed(self, name: str) -> Shapes:
        cells = self._cells(name)
        strings = [cell for _, cell in cells if isinstance(cell, str)]
        shapes = guess_shapes(strings) if self._sheet.delimiter else [ANY_TEXT]
        if list(shapes) != [ANY_TEXT]:
            self.is_label &= name_key(name) in _LABELS
            return shapes
        return labels_of(strings) if self.is_label or inference.are_labels(cells) else shapes

    def pair(self, row: Mapping[str, Any]) -> tuple[str, Any]:
        text = row.get(self._text)
        if text is None or not check_text("its text", text).strip():
            raise InputError(f"it has no text in {self._text!r:.80}")
        members = {}
        for name, column in self._columns.items():
            with inputs.blaming(name):
                members[self._keys[name]] = column.read(row.get(name))
        if not self._is_bare:
            return text, members
        ((name, value),) = zip(self._columns, members.values(), strict=True)
        if name not in row or (row[name] == "" and not isinstance(value, list)):
            raise InputError(f"it has no answer in {name!r:.80}")
        return text, value


def _quoted(names: Iterable[str]) -> str:
    return f"{', '.join(map(repr, names)):.300}"

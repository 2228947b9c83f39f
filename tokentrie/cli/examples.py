"""Reads a command's file of examples, and tells of its rows on stderr."""

import warnings
from argparse import Namespace
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Final, TypeVar

from tokentrie.cli.output import tell
from tokentrie.errors import ExampleError, ExampleWarning, InputError, Problem
from tokentrie.examples.files.inference import describe
from tokentrie.examples.files.reading import read_file
from tokentrie.examples.files.sheets import Hints, Sheet
from tokentrie.reports.tables import shortened

T = TypeVar("T")

_MOST_TOLD: Final = 20


class Examples:
    """The usable rows of a file. An index counts these, and a number is a place in the file."""

    def __init__(self, sheet: Sheet, arguments: Namespace) -> None:
        self.file = "standard input" if arguments.file == "-" else arguments.file
        self.constraint, self._rows = sheet.constraint or {}, sheet.rows
        self._unit, self._skips_bad = sheet.unit, arguments.skip_bad
        for note in (*sheet.notes, *sheet.counts()):
            tell(shortened(note, 400))
        self.drop(sheet.faults)

    @property
    def rows(self) -> list[dict[str, Any]]:
        """Each has `text`, `expected` and `now`."""
        return [row for _, row in self._rows]

    def apply(self, work: Callable[[list[dict[str, Any]]], T]) -> T:
        """Runs `work` on the rows. If it refuses some that may be skipped, it runs once more."""
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ExampleWarning)  # they are told with their rows
            try:
                return work(self.rows)
            except ExampleError as error:
                self.drop(self.by_row(error.problems))
                return work(self.rows)

    def number(self, index: int) -> int:
        return self._rows[index][0]

    def place(self, index: int) -> str:
        return f"{self._unit} {self.number(index)}"

    def by_row(self, problems: Iterable[Problem]) -> list[tuple[int, str]]:
        return [(self.number(index), message) for index, message in problems]

    def note(self, faults: Sequence[tuple[int, str]]) -> None:
        for number, message in sorted(faults)[:_MOST_TOLD]:
            tell(shortened(f"{self.file}, {self._unit} {number}: {message}", 400))
        if len(faults) > _MOST_TOLD:
            tell(f"and {len(faults) - _MOST_TOLD} more")

    def drop(self, faults: Sequence[tuple[int, str]]) -> None:
        """Raises, unless bad examples may be skipped and others are left."""
        if not (bad := dict(faults)):
            return
        self.note(faults)
        size = max(len(faults), sum(number in bad for number, _ in self._rows))  # a chat goes whole
        self._rows = [(number, row) for number, row in self._rows if number not in bad]
        count = f"{size} bad example{'s' * (size > 1)}"
        if not self._rows:
            raise InputError(f"{self.file} has {count}, and no others")
        if not self._skips_bad:
            raise InputError(f"{self.file} has {count}; pass --skip-bad to go on without")
        tell(f"skipped {count}")


def read_texts(arguments: Namespace) -> Examples:
    """The texts of a file of examples, or of plain text with one a line. Answers are not read.

    To write answers that `learn` reads back, see `examples.files.writing.as_file`.
    """
    hints = Hints(arguments.text, encoding=arguments.encoding)
    return Examples(read_file(arguments.file, hints, None, has_answers=False), arguments)


def read_examples(arguments: Namespace, constraint: Mapping[str, Any] | None) -> Examples:
    """If `constraint` is None, one is inferred."""
    hints = Hints(*(getattr(arguments, name) for name in Hints._fields))
    examples = Examples(read_file(arguments.file, hints, constraint), arguments)
    if constraint is None:
        tell(shortened(f"inferred {describe(examples.constraint)}", 400))
    return examples

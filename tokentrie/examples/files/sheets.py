"""A file of examples as rows with named columns, whatever its format."""

import collections
import contextlib
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Final, NamedTuple

from tokentrie.errors import InputError
from tokentrie.examples.pairs import MAX_EXAMPLES

MAX_BYTES: Final = 256 << 20
MAX_COLUMNS: Final = 1000
TEXTS: Final = ("text", "prompt", "utterance", "input", "message", "sentence", "query")
LABELS: Final = ("label", "intent", "category", "class")
ANSWERS: Final = ("expected", "answer", "output", "target", *LABELS)
FIELD: Final = "expected."  # begins the name of a column that holds one field of the answer
FORMULA: Final = r"['\s]*[=+@-]"  # begins a cell that is written after an apostrophe


class Hints(NamedTuple):
    """What the user says of a file, as `read_examples` describes it."""

    text: str | None = None
    expected: Sequence[str] | None = None
    encoding: str | None = None
    decimal: str | None = None
    date_order: str | None = None


class Sheet:
    """A file's rows and faults, each with its number in the file, and notes for the user.

    `unit` is what those numbers count, such as "row" or "line". With a `delimiter`, every cell is
    still text.
    """

    def __init__(self, unit: str, delimiter: str = "") -> None:
        self.unit, self.delimiter, self.notes = unit, delimiter, list[str]()
        self.rows: list[tuple[int, dict[str, Any]]] = []
        self.faults: list[tuple[int, str]] = []
        self.constraint: dict[str, Any] | None = None
        self._tallies: dict[str, list[int]] = collections.defaultdict(list)

    @contextlib.contextmanager
    def reading(self, number: int) -> Iterator[None]:
        """An error counts against this row, and the others are still read."""
        try:
            yield
        except InputError as error:
            self.faults.append((number, str(error)))
        if len(self.rows) + len(self.faults) > MAX_EXAMPLES:
            raise InputError(f"there can be at most {MAX_EXAMPLES} examples")

    def tally(self, number: int, remark: str) -> None:
        """Counts a row under a remark such as "left out {} as a title", which takes the count."""
        self._tallies[remark].append(number)

    def counts(self) -> Iterator[str]:
        for what, numbers in self._tallies.items():
            unit, more = self.unit + "s" * (len(numbers) > 1), ", ..." * (len(numbers) > 3)
            yield f"{what.format(len(numbers))} ({unit} {str(numbers[:3])[1:-1]}{more})"


def checked_columns(names: Iterable[str]) -> list[str]:
    if len(listed := [*names]) > MAX_COLUMNS:
        raise InputError(f"there can be at most {MAX_COLUMNS} columns, keys or kinds of entity")
    return listed


def name_key(name: str) -> str:
    """Equal for "Party size" and "party_size"."""
    return re.sub(r"[\s_-]+", " ", unicodedata.normalize("NFC", name)).strip().casefold()

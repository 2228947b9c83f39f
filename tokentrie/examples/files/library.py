"""Files of examples as the SDK takes them."""

import contextlib
import os
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Final, TypeAlias

from tokentrie.errors import ExampleError, ExampleWarning, InputError, first_few
from tokentrie.messages import Said
from tokentrie.options import refuse_unknown

Labelled: TypeAlias = Iterable[tuple[Said, object] | Mapping[str, object]] | str | os.PathLike[str]

_KINDS: Final = frozenset({"choices", "schema", "skeleton", "tools", "regex", "grammar"})


class Examples(list[dict[str, Any]]):
    """A file's examples. Each has `text`, `expected`, `now` and its `row` in the file."""

    constraint: dict[str, Any]
    """The one that was given or inferred, such as {"choices": [...]}."""
    notes: list[str]
    """Which columns were used, and which cells were read in another spelling."""


def read_examples(
    path: str | os.PathLike[str],
    *,
    text: str | None = None,
    expected: str | Sequence[str] | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
    skip_bad: bool = False,
    **constraint: Any,
) -> Examples:
    r"""Reads CSV, JSON Lines, Rasa's YAML, CoNLL or OpenAI's chats, for `learn` and `evaluate`.

    Rows that are left out, or kept in doubt, give an ExampleWarning.

    Args:
        path: The file to read.
        text: The column or key that holds the text. By default it is guessed.
        expected: The column or key that holds the answer, or a list with one for each field.
        encoding: Such as "cp1252", if the file is not UTF-8 or UTF-16.
        decimal: The decimal mark, "." or ",", for numbers such as 1,234.
        date_order: "day" or "month", whichever comes first in 03/05/2025.
        skip_bad: True leaves out the rows that cannot be read, instead of raising InputError.
        constraint: Such as `schema`, which says how cells are read. With none, one is inferred.

    Returns:
        A list of dicts with the keys `text`, `expected`, `now` and `row`. The list also has the
        attributes `constraint`, as given or inferred, and `notes` on how the file was read.

    >>> from pathlib import Path
    >>> _ = Path("chat.csv").write_text("text,label\nHello,greet\nSee you,leave\n")
    >>> examples = read_examples("chat.csv")
    >>> examples[0]["text"], examples.constraint
    ('Hello', {'choices': ['greet', 'leave']})
    """
    from tokentrie.examples.files.reading import read_file  # a device that only answers needs none
    from tokentrie.examples.files.sheets import Hints

    refuse_unknown(constraint, _KINDS, ", ".join([*Hints._fields, "skip_bad", *sorted(_KINDS)]))
    if decimal not in (None, ".", ",") or date_order not in (None, "day", "month"):
        raise InputError('decimal must be "." or ",", and date_order "day" or "month"')
    name, fields = os.path.expanduser(path), [expected] if isinstance(expected, str) else expected
    given = {kind: source for kind, source in constraint.items() if source is not None}
    try:
        sheet = read_file(name, Hints(text, fields, encoding, decimal, date_order), given or None)
    except InputError as error:
        error.args = (_with_keywords(str(error)),)
        raise
    faults = _with_keywords(first_few(sorted(sheet.faults), sheet.unit))
    if faults and not (skip_bad and sheet.rows):
        raise InputError(f"{name}: {faults}")
    skipped = [f"left out {faults}"] if faults else []
    if losses := [*sheet.counts(), *skipped]:
        warnings.warn(ExampleWarning(f"{name}: {'; '.join(losses)}"), stacklevel=2)
    examples = Examples({**row, "row": number} for number, row in sheet.rows)
    examples.constraint, examples.notes = sheet.constraint or {}, sheet.notes
    return examples


def _with_keywords(message: str) -> str:
    """The readers name the command line's flags, which a Python caller gives as keywords."""
    message = re.sub(r"--(schema|tools)\b", r"\1=", message)
    message = re.sub(r"--(decimal|date-order) (\S+)\)", r'read_examples(\1="\2"))', message)
    message = re.sub(r"--(text|expected|encoding)\b", r"read_examples(\1=...)", message)
    return message.replace("(date-order=", "(date_order=")


@contextlib.contextmanager
def from_file(
    examples: object, constraint: Mapping[str, Any]
) -> Iterator[tuple[Any, Mapping[str, Any]]]:
    """Examples in place of their path, and their own constraint if none is given.

    An ExampleError from inside then names the file's rows.
    """
    if isinstance(examples, str | os.PathLike):
        examples = read_examples(examples, **{k: v for k, v in constraint.items() if k in _KINDS})
    if not isinstance(examples, Examples):
        yield examples, constraint
        return
    try:
        yield examples, constraint or examples.constraint
    except ExampleError as error:
        rows = {at: each.get("row", 0) for at, each in enumerate(examples)}
        faults = [(rows[at], message) for at, message in error.problems if at in rows]
        error.args = (first_few(sorted(faults), "row") or str(error),)
        raise

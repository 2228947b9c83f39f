"""What learning and answering need of a constraint."""

from __future__ import annotations

import abc
import functools
import re
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self, TypeAlias

from tokentrie.constraints.schema.shapes import Constants
from tokentrie.errors import InputError
from tokentrie.evidence.names import parted
from tokentrie.examples.validity import Shapes, Validity, constants_of
from tokentrie.json_data import as_data
from tokentrie.result import Result

if TYPE_CHECKING:
    from tokentrie.constraints.constraint import Constraint

Compile: TypeAlias = Callable[[Mapping[str, Any]], "Constraint"]


class Form(abc.ABC):
    """A shape of values, and a way to write them. A draft is a value that may have a `Gap`."""

    tool_names: Sequence[str] = ()
    makes_calls = False
    has_fields = True
    choices: tuple[str | None, ...] = ()
    glosses: Mapping[str, str] = {}
    """What some of the constants mean."""
    shapes: Shapes
    source: Any

    def __init__(self) -> None:
        self.validity = Validity()

    @functools.cached_property
    def saved(self) -> Any:
        """The source as JSON."""
        return as_data(self.source, finite=False)  # a field's default may be infinite

    @property
    def has_none(self) -> bool:
        """Whether the whole answer may be None, which means "none of these"."""
        return None in constants_of(self.shapes)

    @property
    def is_choice(self) -> bool:
        """Whether the answer is one of some names, or perhaps None."""
        kinds = {type(each) for each in constants_of(self.shapes)} - {type(None)}
        return kinds == {str} and all(isinstance(shape, Constants) for shape in self.shapes)

    def meaning(self, name: str) -> str:
        """A constant as words, with its description."""
        spaced = re.sub(r"[_.]+", " ", parted(name))
        return f"{spaced} {self.glosses.get(name, '')}"[:500].strip()

    def for_text(self, text: str) -> Self:
        """This form, with its quoted fields limited to the words of one text."""
        return self

    def draft(self, expected: object) -> Any:
        """An expected answer as a draft. Raises InputError if the constraint does not allow it."""
        draft = self.validity.completed(self._unpacked(as_data(expected)), self.shapes)
        if not self.accepts(text := self.text(draft)):
            raise InputError(f"the constraint does not allow {text:.80}")
        return draft

    def _unpacked(self, expected: Any) -> Any:
        return expected

    def finish(self, result: Result) -> Result:
        return result

    @abc.abstractmethod
    def text(self, draft: Any) -> str:
        """Writes a draft that has no gaps as an answer."""

    @abc.abstractmethod
    def accepts(self, text: str) -> bool: ...

    @abc.abstractmethod
    def load(self, text: str) -> Any:
        """An answer's value, of the constraint's Python type."""

    def plain(self, text: str) -> Any:
        """An answer's value as JSON data."""
        return self.load(text)

    @abc.abstractmethod
    def around(self, draft: Any) -> Constraint:
        """The answers that fill the draft's gaps. Never cached, since it holds a user's text."""

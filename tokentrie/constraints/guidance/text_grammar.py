"""The grammar for one string, in llguidance's Lark syntax."""

import json
from collections.abc import Collection

from tokentrie.constraints.guidance import llg
from tokentrie.constraints.guidance.patterns import terminal
from tokentrie.constraints.guidance.spelling import CANONICAL_CHARACTER, spelled
from tokentrie.constraints.schema.formats import FORMAT_PATTERNS
from tokentrie.constraints.schema.keywords import refusal
from tokentrie.constraints.schema.shapes import Text, spell
from tokentrie.errors import ConstraintError
from tokentrie.json_strings import CHARACTER


def repeats(fewest: int, most: int | None) -> str:
    return f"{{{fewest},{'' if most is None else most}}}" if fewest or most is not None else "*"


def _matching(pattern: str) -> str:
    return terminal(pattern, search=True, spelled=spelled)


def _quoted(conditions: list[str]) -> str:
    return rf'"\"" ({" & ".join(conditions)}) "\""'


def text_grammar(shape: Text) -> str:
    lengths = repeats(shape.shortest, shape.longest)
    patterns = [*shape.patterns, *(FORMAT_PATTERNS[name] for name in shape.formats)]
    if not patterns:
        return f'/"{CHARACTER}{lengths}"/'
    try:
        conditions = list(map(_matching, patterns))
    except ConstraintError as error:
        raise refusal("pattern", shape.path, str(error)) from None
    return _quoted(
        conditions if lengths == "*" else [*conditions, f"/{CANONICAL_CHARACTER}{lengths}/"]
    )


def key_grammar(pattern: str | None, patterns: Collection[str], names: Collection[str]) -> str:
    """A key that matches `pattern` but no other of `patterns`, and is none of `names`."""
    conditions = [f"{'' if each == pattern else '~'}({_matching(each)})" for each in patterns]
    if names:
        conditions.append(f"~({' | '.join(json.dumps(spell(name)[1:-1]) for name in names)})")
    return _quoted([f"/{CANONICAL_CHARACTER}*/", *conditions])


def main_keyword(shape: Text) -> str:
    """The keyword to name if llguidance cannot compile the shape."""
    return "pattern" if shape.patterns else "format" if shape.formats else "maxLength"


class TextTest:
    """Tries texts against a shape's patterns and formats, all with one parser.

    It asks llguidance, whose time is linear whatever the pattern.
    """

    def __init__(self, shape: Text) -> None:
        self._shape = shape
        self._grammar = text_grammar(Text(0, None, shape.patterns, shape.formats, shape.path))
        self._cursor: llg.Cursor | None = None

    def passes(self, text: str) -> bool:
        try:
            self._cursor = cursor = self._cursor or llg.byte_cursor(self._grammar)
            end = cursor.advance(llg.FIRST_STEP, list(spell(text).encode()))
            return end is not None and cursor.is_accepting(end)
        except ConstraintError as error:
            raise refusal(main_keyword(self._shape), self._shape.path, str(error)) from None

"""The grammar for one string, in llguidance's Lark syntax."""

from typing import Final

from tokentrie.constraints import llg
from tokentrie.constraints.formats import FORMAT_PATTERNS
from tokentrie.constraints.patterns import terminal, whole_patterns
from tokentrie.constraints.schema_keywords import refusal
from tokentrie.constraints.shapes import Text, spell
from tokentrie.errors import ConstraintError

_UNESCAPED: Final = r'[^"\\\x00-\x1f]'
_CHARACTER: Final = (
    rf'{_UNESCAPED}|\\["\\\/bfnrt]|\\u(?:[0-9a-cA-CefEF][0-9a-fA-F]{{3}}|[dD][0-7][0-9a-fA-F]{{2}}'
    r"|[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2})"
)


def repeats(fewest: int, most: int | None) -> str:
    return f"{{{fewest},{'' if most is None else most}}}" if fewest or most is not None else "*"


def unescaped_text(conditions: list[str], lengths: str = "*") -> str:
    """A string with no escapes: its spelling is its value, so conditions can be negated."""
    body = " & ".join([f"/{_UNESCAPED}{lengths}/", *conditions])
    return rf'"\"" ({body}) "\""'


def text_grammar(shape: Text) -> str:
    lengths = repeats(shape.shortest, shape.longest)
    if not shape.patterns and not shape.formats:
        return f'/"(?:{_CHARACTER}){lengths}"/'
    patterns = [*shape.patterns, *filter(None, map(FORMAT_PATTERNS.get, shape.formats))]
    formats = [name for name in shape.formats if name not in FORMAT_PATTERNS]
    try:
        parsed = [whole_patterns(pattern, search=True) for pattern in patterns]
        if any(len(conditions) > 1 for conditions in parsed):
            if formats:
                raise ConstraintError(f"a lookahead cannot be combined with {formats[0]!r}")
            return unescaped_text([terminal(each, search=True) for each in patterns], lengths)
    except ConstraintError as error:
        raise refusal("pattern", shape.path, str(error)) from None
    rules: list[object] = [{"pattern": f"^{conditions[0][1]}$"} for conditions in parsed]
    rules += [{"format": name} for name in formats]
    if shape.longest is not None:
        rules.append({"maxLength": shape.longest})
    return llg.json_rule({"type": "string", "minLength": shape.shortest, "allOf": rules})


def main_keyword(shape: Text) -> str:
    """The keyword to name if llguidance cannot compile the shape."""
    return "pattern" if shape.patterns else "format" if shape.formats else "maxLength"


def text_matches(shape: Text, text: str) -> bool:
    """Asks llguidance, whose time is linear whatever the pattern."""
    grammar = text_grammar(shape)
    try:
        cursor = llg.byte_cursor(grammar)
        end = cursor.advance(llg.FIRST_STEP, list(spell(text).encode()))
        return end is not None and cursor.is_accepting(end)
    except ConstraintError as error:
        raise refusal(main_keyword(shape), shape.path, str(error)) from None

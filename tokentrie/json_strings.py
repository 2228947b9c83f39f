"""A JSON string, in regular expressions that Python and, for `CHARACTER`, llguidance both read.

`constraints.json_rules` and `eliza.gbnf` write `CHARACTER` as an automaton and as GBNF.
"""

from typing import Final

PLAIN: Final = r'[^"\\\x00-\x1f]'
SHORT_ESCAPE: Final = r'\\["\\\/bfnrt]'
CHARACTER: Final = (
    rf"(?:{PLAIN}|{SHORT_ESCAPE}|\\u(?:[0-9a-cA-CefEF][0-9a-fA-F]{{3}}|[dD][0-7][0-9a-fA-F]{{2}}"
    r"|[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}))"
)
"""Any character, in any spelling that JSON allows. Surrogates come only in pairs."""

UNCHECKED_BODY: Final = r'(?:[^"\\]++|\\.)*+'
"""Runs to the closing quote of a string that is known to be valid."""

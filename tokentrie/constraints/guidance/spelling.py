"""How a JSON string spells its characters, as regular expressions for llguidance.

A pattern speaks of a string's value, but llguidance sees its spelling. Under a pattern each
character has one spelling, that of `spell`, so even a negation carries over from the value.
"""

from collections.abc import Iterable
from functools import lru_cache
from itertools import groupby
from typing import Final

from tokentrie.constraints.guidance import llg
from tokentrie.constraints.schema.shapes import spell
from tokentrie.json_strings import PLAIN

_ESCAPES: Final = {code: spell(chr(code))[1:-1] for code in (*range(0x20), *b'"\\')}
_KEPT_SETS: Final = 1024


def _any_escape(codes: Iterable[int]) -> str:
    """The flag i must not reach an escape's letters."""
    options = []
    for start, escapes in groupby(sorted(_ESCAPES[code] for code in codes), lambda each: each[:-1]):
        options.append(f"{start}[{''.join(escape[-1] for escape in escapes)}]")
    return "(?-i:" + "|".join(options).replace("\\", r"\\") + ")"


CANONICAL_CHARACTER: Final = f"(?:{PLAIN}|{_any_escape(_ESCAPES)})"
"""Any character, in its one spelling."""


@lru_cache(_KEPT_SETS)
def spelled(characters: str) -> str:
    """The spellings of what `characters`, a literal or a class, matches."""
    if len(characters) == 1:  # `patterns` leaves only letters, digits and astral characters bare.
        return characters
    # Only llguidance knows what its classes hold. The dash keeps an empty class from failing.
    first_bytes = llg.byte_cursor(f"/{characters}|-/").bitmask(llg.FIRST_STEP)
    escaped = [code for code in _ESCAPES if first_bytes[code // 8] >> code % 8 & 1]
    return f"(?:[{characters}&&{PLAIN}]|{_any_escape(escaped)})" if escaped else characters

"""Finds a short way to finish an answer, through the Matcher protocol alone."""

from typing import Final

from tokentrie._vocabulary import Vocabulary
from tokentrie.constraints.matcher import Matcher

_CLOSERS: Final = b'"}])'
_PREFERENCE: Final = bytes(
    dict.fromkeys(_CLOSERS + b",0123456789[{ nta" + bytes(range(0x21, 0x7F)) + bytes(range(256)))
)
_MOST_CHOICES: Final = 2048
_RUT: Final = 8  # choices in a row of one byte, after which others go first


def find_ending(matcher: Matcher, vocabulary: Vocabulary) -> list[int] | None:
    """Tokens that complete the answer: closers if possible, else the least that leads to them."""
    ending = bytearray()
    uses = dict.fromkeys(_PREFERENCE, 0)  # since the last closer, so that a loop is left at last
    for _ in range(_MOST_CHOICES):
        run, matcher = matcher.forced_run()
        ending += vocabulary.spell(run)
        if matcher.may_end:
            return vocabulary.tokenize(bytes(ending))
        for byte in (
            sorted(uses, key=uses.__getitem__) if max(uses.values()) >= _RUT else _PREFERENCE
        ):
            if after := matcher.after_bytes(bytes((byte,))):
                break
        else:
            return None
        if run or byte in _CLOSERS[1:]:
            uses = dict.fromkeys(_PREFERENCE, 0)
        uses[byte] += 1
        ending.append(byte)
        matcher = after
    return None

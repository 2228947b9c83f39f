"""Keeps a model that wants indented JSON on the tokens that it knows for JSON on one line."""

from collections.abc import Iterator
from typing import Final

from tokentrie._mask import TokenSet
from tokentrie._vocabulary import Vocabulary
from tokentrie.constraints.matcher import Matcher

_CLOSERS: Final = {b"{": b"}", b"[": b"]"}
_MEMBER_STARTS: Final = {b'"': b'"', b"{": b'{"'}


def rejoined(token: int, matcher: Matcher, allowed: TokenSet, vocabulary: Vocabulary) -> int:
    """`{"` in place of a lone `{`, and likewise for arrays; any other token as it is.

    The model picks a lone bracket to put a line break after it. Where none may follow, it has
    never seen what may, and writes `{"": ` or `[]`.
    """
    piece = vocabulary.piece(token)
    if not (closer := _CLOSERS.get(piece[-1:])) or not (after := matcher.after(token)):
        return token
    singles = (bytes([byte]) for byte in range(256))
    following = (byte for byte in singles if byte != closer and after.after_bytes(byte))
    start = _MEMBER_STARTS.get(next(following, b""))
    if not start or next(following, None):
        return token
    # The lone bracket may be this vocabulary's way to begin an empty container.
    empties = (closer + end for end in (b"", b",", b"}", b"]") if after.after_bytes(closer + end))
    if any(vocabulary.tokenize(piece + empty)[0] == token for empty in empties):
        return token
    joined = vocabulary.tokenize(piece + start)[0]
    return joined if joined in allowed and vocabulary.piece(joined).startswith(piece) else token


def picks_for(
    token: int, matcher: Matcher, allowed: TokenSet, vocabulary: Vocabulary
) -> Iterator[int]:
    """`token`, and each lone bracket that is written as `token` when the model picks it."""
    yield token
    piece = vocabulary.piece(token)
    for end in range(1, len(piece)):
        if piece[end - 1 : end] in _CLOSERS:
            lone = vocabulary.longest_token(piece[:end])
            if lone in allowed and rejoined(lone, matcher, allowed, vocabulary) == token:
                yield lone

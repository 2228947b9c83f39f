"""A model's formats for calls, as its vocabulary spells them. One serves every request."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import groupby
from typing import Final, NamedTuple

from tokentrie._mask import TokenSet
from tokentrie._trie import Trie
from tokentrie._vocabulary import Vocabulary
from tokentrie.constraints.tools.formats import CallFormat, numbered
from tokentrie.constraints.tools.transducer import FIRST_TOKEN

_MARK_BYTES: Final = 6


class Symbols:
    """Splits the SDK's own text into bytes and special tokens. Users' text never comes here."""

    def __init__(self, specials: Mapping[str, int]) -> None:
        self.specials = specials
        names = "|".join(map(re.escape, sorted(specials, key=len, reverse=True)))
        self._special = re.compile(f"({names or '(?!)'})".encode())

    def __call__(self, text: str | bytes) -> list[int]:
        parts = self._special.split(text.encode() if isinstance(text, str) else text)
        return [
            symbol
            for index, part in enumerate(parts)
            for symbol in ([FIRST_TOKEN + self.specials[part.decode()]] if index % 2 else part)
        ]


def tokens_of(symbols: Sequence[int], vocabulary: Vocabulary) -> list[int]:
    return [
        token
        for is_text, run in groupby(symbols, lambda symbol: symbol < FIRST_TOKEN)
        for token in (
            vocabulary.tokenize(bytes(run)) if is_text else [each - FIRST_TOKEN for each in run]
        )
    ]


class Unusual(NamedTuple):
    """The tokens in which a pattern is found. The values of `trie` index `tokens`."""

    tokens: list[int]
    members: TokenSet
    trie: Trie


class Spelling:
    """`reply_opening` holds the tokens that come before an answer which is no call."""

    def __init__(
        self,
        forms: Sequence[CallFormat],
        specials: Mapping[str, int],
        vocabulary: Vocabulary,
        reply_opening: Sequence[int] = (),
        echoes: Sequence[bytes] = (),
    ) -> None:
        self.forms, self.vocabulary, self.reply_opening = forms, vocabulary, tuple(reply_opening)
        sample = [("f", {"a": "", "b": [""]})] * 2
        written = " ".join(form.write(sample) for form in forms)
        self.symbols = Symbols({name: token for name, token in specials.items() if name in written})
        self.marks = forms[0].before(0).encode()[:_MARK_BYTES], *echoes
        """No reply starts with these: it would be taken for a call, or repeat the prompt."""
        self.closing_tag = forms[0].closing.lstrip("})]").encode()
        self.may_follow_prose = not reply_opening and all(
            self.symbols(form.opening)[0] >= FIRST_TOKEN for form in forms
        )
        self._unusual: dict[bytes, Unusual] = {}

    @cached_property
    def exits(self) -> list[list[int]]:
        """Delimiters that lead towards the end, which a search byte by byte would not find."""
        form = self.forms[0]
        closing = self.symbols(numbered(form.closing, 0))
        shared = os.path.commonprefix([closing, self.symbols(form.before(1))])  # noqa: RUF071
        found = [closing[len(shared) :]]  # and not another call
        if members := form.members:
            texts = [members.text[1], members.nesting.quote, members.other[1]]  # out of a value
            texts += "".join(members.text), members.other[0], members.nesting.colon  # out of a key
            found += map(self.symbols, texts)
        return [tokens_of(symbols, self.vocabulary) for symbols in found if symbols]

    def unusual(self, pattern: bytes) -> Unusual:
        if pattern not in self._unusual:
            piece, search = self.vocabulary.piece, re.compile(pattern).search
            tokens = [each for each in self.vocabulary.starting_with(b"") if search(piece(each))]
            members, trie = TokenSet(tokens, self.vocabulary.size), Trie([*map(piece, tokens)])
            self._unusual[pattern] = Unusual(tokens, members, trie)
        return self._unusual[pattern]

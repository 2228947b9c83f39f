from collections.abc import Callable, Iterable, Sequence

from typing_extensions import Buffer

from tokentrie._trie import Trie

class Vocabulary:
    """A model's tokens as bytes, indexed for constraint walks.

    Control tokens have an empty piece. `markers` are tokens such as `<think>` that have text but
    belong to the chat template: no constraint allows them unless it names their ids. `encode` is
    the model's tokenizer for plain text; without it text is split by longest match.
    """

    encode: Callable[[str], list[int]] | None
    @property
    def size(self) -> int: ...
    @property
    def end_tokens(self) -> tuple[int, ...]: ...
    @property
    def markers(self) -> tuple[int, ...]: ...
    @property
    def trie(self) -> Trie:
        """Of the ordinary tokens."""
    @property
    def digest(self) -> bytes: ...
    def __init__(
        self,
        pieces: Sequence[bytes],
        end_tokens: Iterable[int],
        markers: Iterable[int] = (),
        encode: Callable[[str], list[int]] | None = None,
    ) -> None: ...
    @staticmethod
    def load(sections: Sequence[Buffer]) -> Vocabulary:
        """Use what `dump` returned, without a copy. Raises ValueError if it is inconsistent."""
    def dump(self) -> list[Buffer]: ...
    def piece(self, token: int) -> bytes: ...
    def spell(self, tokens: Iterable[int]) -> bytes: ...
    def tokenize(self, data: bytes) -> list[int]:
        """Ordinary tokens that spell exactly `data`, as the model's tokenizer would choose them.

        Raises ConstraintError if the vocabulary has no token for one of the bytes.
        """
    def tokenize_start(self, data: bytes, length: int) -> list[int]:
        """The leading tokens of `data`, up to the last that ends a character within `length`."""
    def longest_token(self, data: bytes) -> int:
        """The longest ordinary token that `data` starts with, or -1."""
    def starting_with(self, prefix: bytes) -> list[int]: ...

from collections.abc import Iterable, Iterator

from typing_extensions import Buffer

class TokenSet:
    """An immutable set of token ids: a short sorted list, or a bitmask when large."""

    def __init__(self, tokens: Iterable[int], vocabulary_size: int) -> None: ...
    @staticmethod
    def from_bitmask(bitmask: bytes, vocabulary_size: int) -> TokenSet:
        """Token `t` is in the set if bit `t % 8` of byte `t // 8` is set."""
    def bitmask(self) -> bytes: ...
    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[int]: ...
    def __contains__(self, token: int) -> bool: ...
    def __and__(self, other: TokenSet) -> TokenSet: ...
    def __sub__(self, other: TokenSet) -> TokenSet: ...
    @property
    def is_short(self) -> bool: ...
    @property
    def nbytes(self) -> int: ...
    def argmax(self, logits: Buffer) -> int:
        """The best member, the lowest id among equals. Raises FloatingPointError on NaN."""
    def sample(
        self,
        logits: Buffer,
        uniform: float,
        temperature: float,
        top_k: int = 0,
        top_p: float = 1.0,
        min_p: float = 0.0,
    ) -> int:
        """Draw a member: mask, temperature, top-k, top-p, min-p. `uniform` is in [0, 1)."""
    def log_total(self, logits: Buffer) -> float:
        """The log of the summed exponentials of the members' logits."""

def uniform(seed: int, position: int) -> float: ...
def use_instruction_set(name: str) -> None: ...

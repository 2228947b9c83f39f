from collections.abc import Sequence

from typing_extensions import Buffer

class Trie:
    """Sequences of non-negative integers (bytes or token ids) in one flat pre-order array.

    Node 0 is the root. Empty sequences are skipped. Equal sequences become sibling nodes, of which
    `child` finds the last.
    """

    def __init__(self, sequences: Sequence[bytes] | Sequence[Sequence[int]]) -> None: ...
    @staticmethod
    def load(data: Buffer, symbol_limit: int, value_limit: int) -> Trie:
        """Use what `dump` returned, without a copy. Raises ValueError if it is not a trie."""
    def dump(self) -> Buffer: ...
    def __len__(self) -> int: ...
    def child(self, node: int, symbol: int) -> int:
        """The child reached by `symbol`, or -1."""
    def children(self, node: int) -> list[int]: ...
    def symbol(self, node: int) -> int:
        """The symbol on the edge into `node`; -1 at the root."""
    def value(self, node: int) -> int:
        """The index of the sequence that ends at `node`, or -1."""
    def values_under(self, node: int) -> list[int]:
        """The indexes of the sequences that end at or below `node`."""

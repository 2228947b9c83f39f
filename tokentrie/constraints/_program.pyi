from collections.abc import Sequence

from typing_extensions import Buffer

END: int
"""The node that returns from a rule or, outside any rule, ends the answer."""

class Program:
    """A nondeterministic byte automaton with rule calls, built back to front.

    Each method takes the node to continue with and returns the node to start from. A rule is any
    node that leads to `END`. Every node must be able to reach `END`, and no rule may call itself
    before reading a byte. Methods raise ConstraintError once the program is too large.
    """

    def copy(self) -> Program: ...
    @staticmethod
    def load(data: Buffer) -> Program: ...
    def dump(self) -> bytes: ...
    def __len__(self) -> int: ...
    def text(self, data: bytes, then: int) -> int: ...
    def byte_range(self, first: int, last: int, then: int) -> int: ...
    def tokens(self, tokens: Sequence[int], then: int) -> int:
        """Exactly these token ids. No token crosses into them, and `after_bytes` cannot."""
    def token_range(self, first: int, last: int, then: int) -> int:
        """Any one token with an id from `first` to `last`."""
    def either(self, nodes: Sequence[int]) -> int: ...
    def call(self, rule: int, then: int, span: int = -1) -> int:
        """Run `rule`, whose decisions then report `span` (by default, the caller's)."""
    def placeholder(self) -> int:
        """A node to `define` later, for loops."""
    def define(self, placeholder: int, node: int, plain_loop: bool = False) -> None:
        """`plain_loop` promises that any text that needs no JSON escape is legal from here."""

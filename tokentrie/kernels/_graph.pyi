from collections.abc import Iterable

from tokentrie._mask import TokenSet
from tokentrie.kernels._copies import Copies

CALLBACK: int
"""The address of the function for `cb_eval`."""
WEIGHT_TYPES: tuple[int, ...]
LAYOUT: dict[str, int]
"""The size of a ggml tensor and the offsets of its fields, as the hook assumes them."""

class Hook:
    """`ops` numbers MUL, RMS_NORM, MUL_MAT, GET_ROWS, FLASH_ATTN_EXT and CUSTOM.

    A kernel's address may be 0, for stock. With `copies`, weights are repacked at their first use.
    """

    def __init__(
        self,
        ops: tuple[int, ...],
        is_host: int,
        matmul: int,
        attention: int,
        threads: int,
        vocabulary_size: int = 0,
        copies: Copies | None = None,
    ) -> None: ...
    @property
    def address(self) -> int:
        """For `cb_eval_user_data`."""
    @property
    def ran(self) -> tuple[str, ...]: ...
    @property
    def left(self) -> tuple[str, ...]:
        """The kinds of node of which stock llama.cpp has run at least one."""
    def offer(self, node: int) -> None:
        """Show the hook one node, as llama.cpp would."""
    def begin_pass(self, wanted: Iterable[TokenSet]) -> None:
        """Only these tokens' logits will be read, so the output head may skip other rows."""

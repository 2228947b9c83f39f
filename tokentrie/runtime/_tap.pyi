import numpy as np
from numpy.typing import NDArray

CALLBACK: int
"""The address of a `cb_eval`, whose data is a tap's `address`."""

class Tap:
    def __init__(self, functions: tuple[int, int, int], hook: int, hook_data: int) -> None:
        """Takes the addresses of `ggml_get_name`, `ggml_nbytes` and `ggml_backend_tensor_get`.

        `hook`, unless it is 0, is shown each node before it runs.
        """
    @property
    def address(self) -> int: ...
    @property
    def copied(self) -> int:
        """How many of the nodes the pass has reached."""
    def begin_pass(
        self, names: tuple[bytes, ...], target: NDArray[np.float32], stops: bool
    ) -> None:
        """`target` is nodes by tokens by width."""

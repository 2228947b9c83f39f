from collections.abc import Callable

CALLBACK: int
"""The address of the function for `abort_callback`."""

def log_callback(function: Callable[[int, bytes], None]) -> int:
    """The address of a ggml log callback. One made by ctypes would swallow a pending Ctrl-C."""

class Interrupt:
    def __init__(self, clock: int) -> None:
        """`clock` is the address of a C function that returns microseconds."""
    @property
    def address(self) -> int: ...
    def arm(self, check: Callable[[], None] | None) -> None:
        """Call `check` now and then during the coming pass, and abort the pass if it raises."""
    def disarm(self) -> None:
        """Raise what `check` or a signal handler raised."""

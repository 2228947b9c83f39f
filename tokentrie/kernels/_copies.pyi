class Copies:
    """Room for `size` bytes of weights. The passes that use it must take turns.

    `buffer_name` is the address of `ggml_backend_buffer_name`.
    """

    def __init__(self, size: int, buffer_name: int) -> None: ...
    @property
    def size(self) -> int:
        """The bytes that copies take so far."""
    def close(self) -> None:
        """After the contexts whose graphs may point at the copies."""

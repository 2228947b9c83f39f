class Copies:
    """`buffer_name` is the address of `ggml_backend_buffer_name`. Passes must take turns."""

    def __init__(self, model_size: int, buffer_name: int) -> None: ...
    @property
    def size(self) -> int:
        """The bytes that copies take so far."""
    def close(self) -> None:
        """After the contexts whose graphs may point at the copies."""

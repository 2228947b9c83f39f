def guard(start: int, stop: int) -> None:
    """From now on a lost page in this range of addresses makes all of it read as zeros."""

def release(start: int) -> None: ...

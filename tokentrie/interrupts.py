"""Lets `timeout`, `cancel` and `close` reach long loops that know nothing of the request."""

import contextlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Final

_check: Final[ContextVar[Callable[[], None] | None]] = ContextVar("check", default=None)


@contextlib.contextmanager
def interruptible(check: Callable[[], None]) -> Iterator[None]:
    """Inside, `checkpoint` calls `check`. A generator must not yield from within."""
    outer = _check.set(check)
    try:
        yield
    finally:
        _check.reset(outer)


def checkpoint() -> None:
    """Raises if the current request must stop. Call it only where that leaves nothing half made."""
    if check := _check.get():
        check()

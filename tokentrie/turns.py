"""Lets threads use one session in turn, and frees it only when nobody is inside."""

from __future__ import annotations

import contextlib
import os
import threading
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Final

from tokentrie.errors import CancelledError, ClosedError, DeadlineError, InputError
from tokentrie.interrupts import interruptible
from tokentrie.options import Settings

if TYPE_CHECKING:
    from tokentrie.engine.engine import Check
    from tokentrie.session import Session

_PATIENCE: Final = 0.05  # seconds between checks while waiting


class Turns:
    def __init__(self, session: Session) -> None:
        self._session = session
        # A validator or a signal handler may call the SDK from within a turn. A plain lock would
        # hang there; with this one we get in, see `_holder`, and can refuse.
        self._lock = threading.RLock()
        self._holder = 0  # the process id, during a turn
        self._closed = False

    def check_for(self, settings: Settings) -> Check:
        """What tells a request that starts now to stop."""
        started, timeout, cancel = time.monotonic(), settings.timeout, settings.cancel

        def check() -> None:
            if self._closed:
                raise ClosedError("the SDK is closed")
            if cancel is not None and cancel.is_set():
                raise CancelledError("the request was cancelled")
            if time.monotonic() - started >= timeout:
                raise DeadlineError(f"the request took more than {timeout} s")

        return check

    @contextlib.contextmanager
    def take(self, check: Check) -> Iterator[Session]:
        while not self._lock.acquire(timeout=_PATIENCE):
            check()
            if self._is_orphaned():
                raise ClosedError("this process was forked during a request; make a new SDK")
        try:
            if self._holder:
                raise InputError("the SDK cannot be called from within one of its own requests")
            try:
                self._holder = os.getpid()
                check()
                with interruptible(check):
                    yield self._session
            finally:
                self._holder = 0
                self._session.engine.context.rest()
                if self._closed:
                    self._session.close()
        finally:
            self._lock.release()

    def close(self) -> None:
        """Waits for another thread's turn to end. From within a turn, its end frees the model."""
        self._closed = True
        if not self._is_orphaned():
            with self._lock:
                if not self._holder:
                    self._session.close()

    def _is_orphaned(self) -> bool:
        """Whether the turn belongs to a thread that a fork left behind."""
        return self._holder not in (0, os.getpid())

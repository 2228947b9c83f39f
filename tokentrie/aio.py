"""Runs the blocking calls on worker threads, and stops the model when the task is cancelled."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from typing import Any, TypeVar

from tokentrie.options import Settings

T = TypeVar("T")


class _Either(threading.Event):
    """Set when it or the caller's own event is."""

    def __init__(self, other: threading.Event | None) -> None:
        super().__init__()
        self._other = Settings(cancel=other).cancel  # checked

    def is_set(self) -> bool:
        return super().is_set() or (self._other is not None and self._other.is_set())


async def call(function: Callable[..., T], prompt: object, options: Mapping[str, Any]) -> T:
    cancel = _Either(options.get("cancel"))
    try:
        return await asyncio.to_thread(function, prompt, **{**options, "cancel": cancel})
    finally:
        cancel.set()


async def iterate(
    function: Callable[..., Iterator[T]], prompt: object, options: Mapping[str, Any]
) -> AsyncIterator[T]:
    """The model runs ahead of the reader: a thread hop for each event would cost more."""
    loop, cancel = asyncio.get_running_loop(), _Either(options.get("cancel"))
    queue: asyncio.Queue[T | None] = asyncio.Queue()

    def pump() -> None:
        for item in function(prompt, **{**options, "cancel": cancel}):
            loop.call_soon_threadsafe(queue.put_nowait, item)

    def end(worker: asyncio.Future[None]) -> None:
        if not worker.cancelled():
            worker.exception()  # so that an abandoned stream's error is not logged as lost
        queue.put_nowait(None)

    worker = loop.run_in_executor(None, pump)
    worker.add_done_callback(end)
    try:
        while (item := await queue.get()) is not None:
            yield item
        await worker
    finally:
        cancel.set()

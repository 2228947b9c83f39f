"""The one thread that runs the model."""

import threading
import weakref
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any, TypeVar

T = TypeVar("T")


class Worker:
    """Runs jobs in order. ggml keeps a thread pool for each caller, and two pools slow each other.

    Unlike a ThreadPoolExecutor, it lets Ctrl-C end the process while a model downloads, and
    forgets a cancelled job's request at once.
    """

    def __init__(self) -> None:
        self._order: SimpleQueue[Future[Any] | None] = SimpleQueue()
        self._jobs: dict[Future[Any], Callable[[], object]] = {}
        state = self._order, self._jobs
        threading.Thread(target=_work, args=state, name="tokentrie-model", daemon=True).start()
        weakref.finalize(self, self._order.put, None)

    def submit(self, job: Callable[[], T]) -> Future[T]:
        future: Future[T] = Future()
        self._jobs[future] = job
        future.add_done_callback(self._jobs.pop)
        self._order.put(future)
        return future


def _work(
    order: SimpleQueue[Future[Any] | None], jobs: dict[Future[Any], Callable[[], object]]
) -> None:
    for future in iter(order.get, None):
        if future and future.set_running_or_notify_cancel():
            try:
                future.set_result(jobs[future]())
            except BaseException as error:  # whoever waits for the job raises it
                future.set_exception(error)

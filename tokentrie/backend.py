"""What stands behind an SDK: its language model, loaded when first needed, and its tasks."""

from __future__ import annotations

import os
import threading
import weakref
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from tokentrie.cache import DiskCache
from tokentrie.calls import Call
from tokentrie.constraints.constraint import Constraint
from tokentrie.engine.scheduler import Scheduler
from tokentrie.errors import ClosedError
from tokentrie.interrupts import current_check
from tokentrie.models.sources import DEFAULT_MODEL, resolve_model
from tokentrie.options import Settings
from tokentrie.result import Result
from tokentrie.task_requests import Listener, TaskAnswer
from tokentrie.tasks.encoder.origins import Device, public_name
from tokentrie.tasks.encoder.states import Reader, Tokens
from tokentrie.tasks.encoder.words import Floats
from tokentrie.tasks.host import Host, Shown
from tokentrie.tasks.predictor import Predictor
from tokentrie.tasks.task import Task, as_task

if TYPE_CHECKING:
    from tokentrie.decode.answer import Answer
    from tokentrie.decode.query import Job
    from tokentrie.runtime.state_reader import StateReader
    from tokentrie.session import Session

T = TypeVar("T")


class Backend:
    """The `LanguageModel` that tasks borrow. Use it only within `Call.using_model`."""

    def __init__(
        self,
        model: str | os.PathLike[str] | None,
        quantization: str | None,
        device: Device,
        *,
        n_ctx: int | None,
        n_gpu_layers: int,
        repack: bool,
    ) -> None:
        self.source, self.quantization, self.device = model, quantization, device
        self._settings: dict[str, Any] = {
            "n_ctx": n_ctx,
            "n_gpu_layers": n_gpu_layers,
            "repack": repack,
        }
        self._session: Session | None = None
        self._reader: Reader | None = None
        self._loading = threading.RLock()
        self._predictors = weakref.WeakKeyDictionary[Task, Predictor]()
        self.scheduler = Scheduler(self._free)

    @property
    def is_loaded(self) -> bool:
        return self._session is not None

    @property
    def session(self) -> Session:
        return self._session or self._load()

    def _load(self) -> Session:
        from tokentrie.session import Session  # which loads llama.cpp

        with self._loading, self.scheduler.use():
            if self.scheduler.closed:
                raise ClosedError("the SDK is closed")
            if not self._session:
                root, threads, kernels = self.device
                path = resolve_model(self.source, cache_dir=root, quantization=self.quantization)
                session = Session(path, DiskCache(root), threads, kernels, **self._settings)
                self.scheduler.passes, self._session = session.passes, session
            return self._session

    def _free(self) -> None:
        self._predictors.clear()
        self._reader = None
        if self._session:
            self._session.close()

    @property
    def host(self) -> Host:
        return Host(self.device, self)

    def compile(self, given: Mapping[str, Any]) -> Constraint:
        return self.session.compile(given)

    def reader(self) -> Reader:
        from tokentrie.tasks.encoder.llama_readers import LlamaReader

        with self._loading:
            if not self._reader:
                name = public_name(DEFAULT_MODEL if self.source is None else self.source)
                self._reader = LlamaReader(name, self.session.open_state_reader(), self._read)
            return self._reader

    def _read(
        self, reader: StateReader, texts: Sequence[Tokens], layers: Sequence[int], _: int
    ) -> Floats:
        def job() -> Job[Floats]:
            yield from ()
            return reader.read(texts, layers, self.session.engine.context.threads_for_reader())

        return self._run(job())

    def write(
        self,
        text: str,
        shown: Shown,
        constraint: Constraint,
        settings: Settings,
    ) -> Result:
        return self._run(self.session.write(text, shown, constraint, settings).run())()

    def _run(self, job: Job[T]) -> T:
        """Runs a job within this thread's current call, whose own inbox may be in use."""
        with Call(self.scheduler, current_check()) as call:
            return call.run(job)

    def predictor(self, given: Mapping[str, Any]) -> Predictor:
        """The predictor for `task=`, with any constraint and aliases that are given beside it."""
        if not (predictor := self._predictors.get(task := as_task(given["task"]))):
            predictor = self._predictors[task] = task.predictor(self.host)
        return predictor.beside({key: each for key, each in given.items() if key != "task"})

    def answer(
        self,
        prompt: object,
        given: Mapping[str, Any],
        settings: Settings,
        on_text: Listener = None,
    ) -> Answer | TaskAnswer:
        if "task" not in given:
            return self.session.answer(prompt, given, settings, on_text)

        def write(text: str, shown: Shown, constraint: Constraint, on_text: Listener) -> Answer:
            return self.session.write(text, shown, constraint, settings, on_text)

        return TaskAnswer(self.predictor(given), prompt, settings, write, on_text)

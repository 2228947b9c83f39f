"""The public object."""

from __future__ import annotations

import contextlib
import os
import threading
import weakref
from collections import deque
from collections.abc import AsyncIterator, Callable, Generator, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self, TypeVar, Unpack, overload

from tokentrie.cache import DiskCache, default_cache_dir
from tokentrie.checks import check_number, check_text
from tokentrie.errors import Error, GenerationError, InputError
from tokentrie.events import Reasoning, Text
from tokentrie.models.sources import resolve_model
from tokentrie.options import ConstraintOptions, Options, Prompt, Request, Settings, split_options
from tokentrie.result import Event, Result
from tokentrie.turns import Turns

if TYPE_CHECKING:
    from tokentrie.constraints.constraint import Constraint
    from tokentrie.decode.query import Job
    from tokentrie.engine.engine import Check

T = TypeVar("T")


class SDK:
    """A loaded model. Any number of threads may share it; their requests take turns."""

    def __init__(
        self,
        model: str | os.PathLike[str] | None = None,
        *,
        n_ctx: int | None = None,
        threads: int | None = None,
        n_gpu_layers: int = 0,
        cache_dir: str | os.PathLike[str] | None = None,
        kernels: bool = True,
        quantization: str | None = None,
    ) -> None:
        from tokentrie.session import Session  # loads llama.cpp

        check_number("n_ctx", 16 if n_ctx is None else n_ctx, 16, 1 << 20, whole=True)
        check_number("threads", 1 if threads is None else threads, 1, 256, whole=True)
        check_number("n_gpu_layers", n_gpu_layers, -1, 1 << 20, whole=True)
        if not isinstance(kernels, bool):
            raise InputError("kernels must be True or False")
        if not isinstance(cache_dir, str | os.PathLike | None) or "\0" in str(cache_dir):
            raise InputError("cache_dir must be a path")
        root = default_cache_dir() if cache_dir is None else Path(os.path.expanduser(cache_dir))
        self.model_path = resolve_model(model, cache_dir=root, quantization=quantization)
        self._session = Session(
            self.model_path,
            DiskCache(root),
            n_ctx=n_ctx,
            threads=threads,
            n_gpu_layers=n_gpu_layers,
            kernels=kernels,
        )
        self.n_ctx = self._session.engine.limit
        """The most tokens that a prompt and its answer may have together."""
        self._turns = Turns(self._session)
        self._close = weakref.finalize(self, self._turns.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Frees the model. Requests under way raise ClosedError."""
        self._close()

    def generate(self, prompt: Prompt, **options: Unpack[Options]) -> Result:
        """An answer that satisfies the constraint, or an error."""
        given, settings = split_options(options)
        check = self._turns.check_for(settings)
        with self._turns.take(check) as session:
            answer = session.answer(prompt, given, settings)
            with _attaching(lambda: answer.passage.text):
                return session.engine.run(answer.run(), check)

    def stream(self, prompt: Prompt, **options: Unpack[Options]) -> Generator[Event, None, None]:
        """The same answer as events, the last of which is the `Result`. It may be abandoned."""
        from tokentrie.decode.fields import FieldTracker

        given, settings = split_options(options)
        check, tracker = self._turns.check_for(settings), FieldTracker()
        written: deque[tuple[Text | Reasoning, bool]] = deque()
        with self._turns.take(check) as session:
            answer = session.answer(prompt, given, settings, lambda *text: written.append(text))

        def flush() -> Iterator[Event]:
            answer_text = "".join(event.text for event, is_answer in written if is_answer)
            while written:
                yield written.popleft()[0]
            if answer_text and answer.constraint.has_fields:
                yield from tracker.push(answer_text)

        def events() -> Generator[Event, None, None]:
            try:
                with _attaching(lambda: answer.passage.text):
                    result = yield from self._in_steps(answer.run(), check, flush)
            except GenerationError:
                yield from flush()
                raise
            yield from flush()
            yield from tracker.finish() if answer.constraint.has_fields else ()
            yield result

        return events()

    async def agenerate(self, prompt: Prompt, **options: Unpack[Options]) -> Result:
        """`generate` on a worker thread. Cancelling the task stops the model."""
        from tokentrie import aio

        return await aio.call(self.generate, prompt, options)

    def astream(self, prompt: Prompt, **options: Unpack[Options]) -> AsyncIterator[Event]:
        from tokentrie import aio

        return aio.iterate(self.stream, prompt, options)

    @overload
    def generate_many(
        self,
        prompts: Iterable[Prompt | Request],
        *,
        progress: bool = ...,
        return_errors: Literal[False] = ...,
        **options: Unpack[Options],
    ) -> list[Result]: ...

    @overload
    def generate_many(
        self,
        prompts: Iterable[Prompt | Request],
        *,
        progress: bool = ...,
        return_errors: Literal[True],
        **options: Unpack[Options],
    ) -> list[Result | Error]: ...

    def generate_many(
        self,
        prompts: Iterable[Prompt | Request],
        *,
        progress: bool = False,
        return_errors: bool = False,
        **options: Unpack[Options],
    ) -> Sequence[Result | Error]:
        """Results in order, from shared passes. `timeout` and `cancel` cover the whole call.

        With `return_errors`, a request that fails leaves its error in its place.
        """
        from tokentrie.constraints.compiler import go_together
        from tokentrie.engine.batching import Batcher

        if isinstance(prompts, str | bytes | dict) or not isinstance(prompts, Iterable):
            raise InputError("prompts must be a list of prompts")
        requests = [item if isinstance(item, Request) else Request(item) for item in prompts]
        check = self._turns.check_for(split_options(options)[1])
        outcomes: dict[int, Result | Error] = {}

        def finish(index: int, outcome: Result | Error) -> None:
            if isinstance(outcome, Error) and not return_errors:
                outcome.add_note(f"in prompt {index} of generate_many")
                try:
                    raise outcome
                finally:
                    del outcome  # a cycle with this frame would keep the model's data past `close`
            outcomes[index] = outcome
            tick()

        def job(request: Request) -> Job[Result]:
            if own := {"timeout", "cancel"} & request.options.keys():
                raise InputError(f"pass {own.pop()} to generate_many, not to one of its requests")
            given, settings = split_options({**options, **request.options})
            if not go_together(given):
                given = split_options(request.options)[0] or given
            answer = session.answer(request.prompt, given, settings, crowd=lambda: batcher.crowd)
            return (yield from answer.run())

        with self._turns.take(check) as session, _progress(len(requests), progress) as tick:
            batcher = Batcher(session.engine, finish, check)
            with session.engine.guard(), contextlib.ExitStack() as jobs:
                batcher.run([jobs.enter_context(contextlib.closing(job(one))) for one in requests])
        return [outcomes[index] for index in range(len(requests))]

    def rank(
        self,
        prompt: Prompt,
        choices: Sequence[str],
        *,
        raw: bool = False,
        timeout: float | None = None,
        cancel: threading.Event | None = None,
    ) -> list[tuple[str, float]]:
        """Each choice with its probability among them, scored whole, best first."""
        settings = split_options(
            {"raw": raw, "timeout": timeout, "cancel": cancel, "thinking": "off"}
        )[1]
        check = self._turns.check_for(settings)
        with self._turns.take(check) as session:
            return session.engine.run(session.rank(prompt, choices, settings), check)

    def compile(
        self,
        *,
        timeout: float | None = None,
        cancel: threading.Event | None = None,
        **constraint: Unpack[ConstraintOptions],
    ) -> Constraint:
        """A constraint to pass as `constraint=`."""
        if unknown := constraint.keys() - ConstraintOptions.__optional_keys__:
            raise InputError(f"{min(unknown)!r} does not describe a constraint")
        given, settings = split_options({**constraint, "timeout": timeout, "cancel": cancel})
        with self._turns.take(self._turns.check_for(settings)) as session:
            return session.compiler.compile(given)

    def warm(self, messages: Prompt, *, persist: bool = False, **options: Unpack[Options]) -> bool:
        """Evaluates the start of later prompts: leading messages, or the start of a string prompt.

        With `persist` its state also goes to disk for later processes. Returns False if that fails.
        """
        if not isinstance(persist, bool):
            raise InputError("persist must be True or False")
        given, settings = split_options(options)
        check = self._turns.check_for(settings)
        with self._turns.take(check) as session:
            return session.engine.run(session.warm(messages, given, settings, persist), check)

    def tokenize(self, text: str) -> list[int]:
        """The tokens of plain text: no BOS, no control tokens and no added space."""
        with self._turns.take(self._turns.check_for(Settings())) as session:
            return session.tokenizer.continuation(check_text("text", text))

    def _in_steps(
        self, job: Job[T], check: Check, between: Callable[[], Iterator[Event]]
    ) -> Generator[Event, None, T]:
        """Takes a turn for each pass, so that a slow or absent reader holds up nobody."""
        query = None
        while True:
            with self._turns.take(check) as session:
                try:
                    query = next(job) if query is None else session.engine.step(job, query, check)
                except StopIteration as stop:
                    value: T = stop.value
                    return value
            yield from between()


@contextlib.contextmanager
def _progress(total: int, shown: bool) -> Iterator[Callable[[], object]]:
    if not shown:  # even a disabled bar would start a thread
        yield lambda: None
        return
    from tqdm import tqdm

    with tqdm(total=total) as bar:
        yield bar.update


@contextlib.contextmanager
def _attaching(text: Callable[[], str]) -> Iterator[None]:
    try:
        yield
    except GenerationError as error:
        error.text = error.text or text()
        raise

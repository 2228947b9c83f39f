"""The public object."""

from __future__ import annotations

import contextlib
import dataclasses
import datetime
import functools
import os
import threading
import warnings
import weakref
from collections.abc import (
    AsyncGenerator,
    Callable,
    Generator,
    Iterable,
    Iterator,
    Sequence,
)
from pathlib import Path
from typing import TYPE_CHECKING, Any, Final, Literal, Self, Unpack, cast, overload

from tokentrie.backend import Backend
from tokentrie.cache import default_cache_dir
from tokentrie.calls import AsyncCall, Call
from tokentrie.checks import check_number, check_text
from tokentrie.constraints.payload import present
from tokentrie.decode.fields import FieldTracker
from tokentrie.engine.ticket import Ticket
from tokentrie.errors import Error, ExampleWarning, InputError
from tokentrie.examples.files.library import Labelled, from_file
from tokentrie.examples.pairs import Example
from tokentrie.interrupts import Limits
from tokentrie.models.sources import model_stem
from tokentrie.options import (
    Choices,
    ConstraintOptions,
    Options,
    Prompt,
    Request,
    Settings,
    go_together,
    split_options,
)
from tokentrie.progress import ErrorNotes, progress_bar
from tokentrie.result import Event, Result
from tokentrie.runtime.device import default_threads
from tokentrie.task_requests import TaskAnswer, checked_text, constraint_in_force, predict_together
from tokentrie.tasks.encoder.origins import Device
from tokentrie.tasks.encoder.utterance import Utterance
from tokentrie.tasks.host import AUTO, Learning
from tokentrie.tasks.plans.plan import learned_values
from tokentrie.tasks.task import Task, as_task, learn_task, teach_task

if TYPE_CHECKING:
    from tokentrie.constraints.constraint import Constraint
    from tokentrie.decode.answer import Answer
    from tokentrie.reports.report import Report
    from tokentrie.session import Session

_GROUP: Final = 256  # requests of `generate_many` that are under way, and so hold memory


class SDK:
    """A local language model that gives valid, typed answers.

    Threads and async tasks may share one SDK, and their requests then run in the same batches.
    Use it in a `with` block, or call `close`, to free the model.

    Args:
        model: A GGUF file, a safetensors folder, "org/repo" or "org/repo/file.gguf". It is
            downloaded and converted if need be. The default is Granite 4.0 350M.
        n_ctx: The most tokens in a prompt and its answer. The default is the model's own limit,
            up to 32,768 and as far as memory allows.
        threads: The most threads to use. The default is one for each big core.
        n_gpu_layers: How many layers llama.cpp puts on a GPU, or -1 for all.
        cache_dir: The folder for converted models and caches. The default is
            $TOKENTRIE_CACHE_DIR, or else the user's cache folder.
        kernels: False runs the language model on llama.cpp's own kernels.
        repack: On x86 Linux, Q8_0 weights are rearranged in memory for speed, which delays the
            first answer. False leaves them in the mapped file, which processes can share.
        quantization: The type to convert to or to pick from a repository, such as "Q4_K_M".
            Conversion uses Q8_0 by default.
        preload: False leaves loading to the first call that needs the model. Most tasks never do.

    Attributes:
        model_name: The name of the model's GGUF file, without the extension.

    >>> with SDK() as sdk:
    ...     sdk.generate("My bill is too high", choices=["billing", "shipping"]).value
    'billing'
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | None = None,
        *,
        n_ctx: int | None = None,
        threads: int | None = None,
        n_gpu_layers: int = 0,
        cache_dir: str | os.PathLike[str] | None = None,
        kernels: bool = True,
        repack: bool = True,
        quantization: str | None = None,
        preload: bool = True,
    ) -> None:
        check_number("n_ctx", 16 if n_ctx is None else n_ctx, 16, 1 << 20, whole=True)
        check_number("threads", 1 if threads is None else threads, 1, 256, whole=True)
        check_number("n_gpu_layers", n_gpu_layers, -1, 1 << 20, whole=True)
        if not all(isinstance(switch, bool) for switch in (kernels, repack, preload)):
            raise InputError("kernels, repack and preload must be True or False")
        if not isinstance(cache_dir, str | os.PathLike | None) or "\0" in str(cache_dir):
            raise InputError("cache_dir must be a path")
        root = default_cache_dir() if cache_dir is None else Path(os.path.expanduser(cache_dir))
        device = Device(root, threads or default_threads(), kernels)
        self._backend = Backend(
            model, quantization, device, n_ctx=n_ctx, n_gpu_layers=n_gpu_layers, repack=repack
        )
        self._scheduler = self._backend.scheduler
        self._close = weakref.finalize(self, self._scheduler.close)
        try:
            self.model_name = (
                self.model_path.stem
                if preload
                else model_stem(model, cache_dir=root, quantization=quantization)
            )
        except BaseException:
            self.close()
            raise

    @property
    def _session(self) -> Session:
        return self._backend.session

    @property
    def model_path(self) -> Path:
        """The model's GGUF file. Reading this loads the model."""
        return self._session.model.path

    @property
    def n_ctx(self) -> int:
        """The most tokens that a prompt and its answer may have together."""
        return self._session.engine.limit

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Frees the model. Requests under way raise ClosedError."""
        self._close()

    def generate(self, prompt: Prompt, **options: Unpack[Options]) -> Result:
        """Returns an answer that satisfies the constraint, or raises an `Error`.

        The options are the same for `stream`, `generate_many`, `evaluate`, `warm` and `Request`.
        None always means the default. Without a constraint, the answer is free text.

        Args:
            prompt: A string, a list of OpenAI-style messages, or a list of token ids. A
                description of the constraint is added to a string.

        Constraint options:
            schema: A JSON Schema, or a Python type such as a dataclass or a pydantic model.
            choices: A list of strings, or a dict of them and their descriptions.
            regex: A regular expression that the whole answer matches.
            grammar: A GBNF grammar. It wins over a skeleton or a harness.
            skeleton: A `Skeleton`, or a list of `Span`s.
            harness: An elizaOS harness schema.
            token_tree: An elizaOS token tree, alone or bound to a skeleton's spans.
            tree_mode: 0 follows the token tree greedily, and 1 samples.
            tools: Python functions or OpenAI tool definitions. A `schema` may go with them.
            tool_choice: "auto" (the default), "required", "none", or the name of the tool to call.
            parallel_tool_calls: Whether an answer may make several calls.
            constraint: What `compile` returned.
            task: A `Task` or its file. Pass `schema`, `choices` or `tools` too, if the names in
                them have changed since it was learned.
            aliases: Other words for a task's enum values, as in {"living_room": ["lounge"]}.

        Prompt options:
            system: A system message, for a string or for messages that begin with none.
            examples: (text, expected) pairs to show to the model.
            now: The datetime that "tomorrow" counts from. The default is the device's clock.
            language: A tag such as "de" or "en-GB", in which dates and times are read.
            notes: Whether to tell the model the values of the text's dates, times and durations.
                It is on for a string prompt, or when `now` is given.
            describe: True also describes a schema when the prompt is a list of messages.
            balance: False keeps the model's prior preference among a few short choices.
            raw: True uses no chat template and no description.
            prefill: The start of the answer, which the model continues.
            lazy: True allows prose until the constraint's opening text. A string is the trigger
                to wait for instead.
            thinking: "auto" (the default), "on" or "off", for a reasoning model.
            thinking_budget: The most tokens of reasoning, 512 by default.
            reasoning_effort: A level such as "low" or "high", for the chat template.

        Sampling options:
            temperature, top_k, top_p, min_p: Applied in this order. By default the likeliest
                token is taken. In a schema or a skeleton, only free text is sampled.
            frequency_penalty, presence_penalty: From -2 to 2, as in OpenAI's API.
            repeat_penalty: As in llama.cpp, 1 by default.
            logit_bias: Maps token ids to numbers from -100 to 100, which are added to the logits.
            seed: Makes sampling repeatable.
            span_samplers: An `eliza.SpanSamplerPlan`, for single spans of a skeleton.
            logprobs: Asks for `Result.logprobs`, with this many alternatives, from 0 to 20.
            speculate: False turns speculative decoding off.

        Limits:
            max_tokens: The most tokens in the answer, 2048 by default.
            on_limit: "raise" (the default), or "close" to steer to a valid ending that fits.
            stop: One or more strings that end free text.
            withhold: False also makes the calls that the user does not seem to have asked for.
            min_probability: A call below this is withheld. It is a number, 0.5 by default, or a
                dict of numbers by tool name.
            timeout: Seconds, after which the call raises DeadlineError.
            cancel: A `threading.Event` that makes the call raise CancelledError.

        >>> from dataclasses import dataclass
        >>> @dataclass
        ... class Person:
        ...     name: str
        ...     age: int
        >>> sdk.generate("Maria is 34 years old.", schema=Person).value
        Person(name='Maria', age=34)
        """
        given, settings = split_options(options)
        with self._call(settings.timeout, settings.cancel) as call:
            return call.run(self._backend.answer(prompt, given, settings).run())()

    def stream(self, prompt: Prompt, **options: Unpack[Options]) -> Generator[Event, None, None]:
        """Yields the answer as it is written, and then the `Result`.

        The `prompt` and `options` are as for `generate`. The events are `Text`, `Reasoning`,
        `FieldStart`, `FieldText`, `FieldDone`, `Partial`, `CallStart`, `CallText` and `CallDone`.
        A stream that is not read pauses, and holds up no other request.

        >>> *events, result = sdk.stream("What is the capital of France?", max_tokens=8)
        >>> "".join(event.text for event in events if isinstance(event, Text)) == result.text
        True
        """
        given, settings = split_options(options)
        call = Call(self._scheduler, Limits(settings.timeout, settings.cancel).check)
        with call.using_model():
            answer = self._backend.answer(prompt, given, settings, call.deliver)
        return self._events(call, answer)

    def _events(self, call: Call, answer: Answer | TaskAnswer) -> Generator[Event, None, None]:
        with call:
            with call.using_model():
                (ticket,), fields = call.submit([answer.run()]), FieldTracker()
            while (piece := call.receive()) is not ticket:
                yield from fields.follow(*piece)
            yield from fields.ending(ticket.outcome()())

    async def agenerate(self, prompt: Prompt, **options: Unpack[Options]) -> Result:
        """`generate` for asyncio, with the same `prompt` and `options`.

        Cancelling the asyncio task stops the request.

        >>> import asyncio
        >>> asyncio.run(sdk.agenerate("My bill is too high", choices=["billing", "shipping"])).value
        'billing'
        """
        async with contextlib.aclosing(self._aevents(prompt, options, streams=False)) as events:
            return cast("Result", await anext(events))

    def astream(self, prompt: Prompt, **options: Unpack[Options]) -> AsyncGenerator[Event, None]:
        """`stream` for `async for`, with the same `prompt` and `options`."""
        return self._aevents(prompt, options, streams=True)

    async def _aevents(
        self, prompt: Prompt, options: Options, *, streams: bool
    ) -> AsyncGenerator[Event, None]:
        given, settings = split_options(options)

        def start() -> list[Ticket[Callable[[], Result]]]:
            with call.using_model():
                on_text = call.deliver if streams else None
                return call.submit([self._backend.answer(prompt, given, settings, on_text).run()])

        with AsyncCall(self._scheduler, Limits(settings.timeout, settings.cancel).check) as call:
            (ticket,), fields = await call.aside(start), FieldTracker()
            while (piece := await call.areceive()) is not ticket:
                for event in fields.follow(*piece):
                    yield event
            result = await call.aside(ticket.outcome())
            for event in fields.ending(result) if streams else [result]:
                yield event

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
        """Answers many prompts in shared batches, and returns the results in order.

        Args:
            prompts: Each is a prompt, or a `Request` with options of its own.
            progress: Whether to show a progress bar.
            return_errors: True puts a failed request's error in its place, instead of raising it.
            options: As for `generate`. `timeout` and `cancel` cover the whole call.

        >>> texts = ["My bill is too high", "Shipping is slow"]
        >>> [each.value for each in sdk.generate_many(texts, choices=["billing", "shipping"])]
        ['billing', 'shipping']
        """
        if isinstance(prompts, str | bytes | dict) or not isinstance(prompts, Iterable):
            raise InputError("prompts must be a list of prompts")
        requests = [item if isinstance(item, Request) else Request(item) for item in prompts]
        outcomes: dict[int, Result | Error] = {}

        settings = split_options(options)[1]
        with (
            self._call(settings.timeout, settings.cancel) as call,
            progress_bar(len(requests), shown=progress) as tick,
        ):
            noting = ErrorNotes(outcomes, "prompt {} of generate_many", tick, keeps=return_errors)
            for first in range(0, len(requests), _GROUP):
                answers, jobs = {}, {}
                for index, request in enumerate(requests[first : first + _GROUP], first):
                    call.check()
                    with noting(index):
                        answers[index] = self._one_of_many(request, options)
                predict_together(answers.values())
                while answers:  # each is freed as its job ends
                    with noting(index := next(iter(answers))):
                        jobs[index] = answers.pop(index).run()
                indices = dict(zip(call.submit([*jobs.values()], bulk=True), jobs, strict=True))
                while indices:
                    with noting(index := indices.pop(ticket := call.receive())):
                        outcomes[index] = ticket.outcome()()
        return [outcomes[index] for index in range(len(requests))]

    def _one_of_many(self, request: Request, shared: Options) -> Answer | TaskAnswer:
        if own := {"timeout", "cancel"} & request.options.keys():
            raise InputError(f"pass {own.pop()} to generate_many, not to one of its requests")
        given, settings = split_options({**shared, **request.options})
        if not go_together(given):
            given = split_options(request.options)[0] or given
        return self._backend.answer(request.prompt, given, settings)

    def rank(
        self,
        prompt: Prompt,
        choices: Choices | None = None,
        *,
        task: Task | str | os.PathLike[str] | None = None,
        examples: Sequence[object] | None = None,
        balance: bool = True,
        raw: bool = False,
        timeout: float | None = None,
        cancel: threading.Event | None = None,
    ) -> list[tuple[Any, float]]:
        """Returns (choice, probability) for every choice, the likeliest first.

        Args:
            prompt, choices, examples, balance, raw, timeout, cancel: As for `generate`.
            task: A task that was learned for choices, or its file. The probabilities may then add
                up to less than 1, since the text may fit no choice.

        >>> [choice for choice, _ in sdk.rank("My bill is too high", ["shipping", "billing"])]
        ['billing', 'shipping']
        """
        settings = Settings(**present(examples=examples, balance=balance, raw=raw), thinking="off")
        with self._call(timeout, cancel) as call:
            if task is None:
                return call.run(self._session.rank(prompt, choices, settings))
            given = {"task": task} | present(choices=choices)
            predictor = self._backend.predictor(given)
            if not (form := predictor.form).choices:
                raise InputError("rank needs a task that was learned for choices")
            if ranking := predictor.rank(text := checked_text(predictor, prompt, settings), None):
                return ranking
            best = call.run(self._backend.answer(prompt, given, settings).run())()
            scored = call.run(
                self._session.rank(text.string, [*map(form.text, form.choices)], settings)
            )
            return predictor.rank_around(best, scored)

    def learn(
        self,
        examples: Labelled = (),
        *,
        encoder: str | os.PathLike[str] | None = AUTO,
        language: str | None = None,
        now: datetime.datetime | None = None,
        progress: bool = False,
        timeout: float | None = None,
        cancel: threading.Event | None = None,
        **constraint: Unpack[ConstraintOptions],
    ) -> Task:
        """Learns a task that may use this model to write the fields that a text does not give.

        Args:
            examples, language, now, progress, timeout, cancel, constraint: As for `Task.learn`.
            encoder: A sentence encoder's name or path. With None, this model reads the texts too,
                and nothing is downloaded.

        >>> examples = [("Hello", "hi"), ("Hey", "hi"), ("Goodbye", "bye"), ("See you", "bye")]
        >>> task = sdk.learn(examples, choices=["hi", "bye"])
        >>> sdk.generate("Hello there", task=task).value
        'hi'
        """
        with self._call(timeout, cancel):
            return learn_task(
                examples, constraint, self._backend.host, Learning(encoder, language, now, progress)
            )

    def teach(
        self,
        task: Task | str | os.PathLike[str],
        examples: Labelled,
        *,
        now: datetime.datetime | None = None,
        progress: bool = False,
        timeout: float | None = None,
        cancel: threading.Event | None = None,
    ) -> Task:
        """Returns a new task that has also learned these examples.

        Args:
            task: A task or its file. Unlike with `Task.teach`, it may need the language model.
            examples, now, progress, timeout, cancel: As for `Task.teach`.
        """
        with self._call(timeout, cancel):
            return teach_task(as_task(task), examples, now, self._backend.host, progress=progress)

    def evaluate(
        self,
        labelled: Labelled,
        /,
        *,
        progress: bool = False,
        **options: Unpack[Options],
    ) -> Report:
        """Scores the answers of `generate` against labelled examples.

        Args:
            labelled: (text, expected) pairs, dicts with those keys, or the path of a file that
                `read_examples` reads. A file needs no constraint.
            progress: Whether to show a progress bar.
            options: As for `generate`, such as `task`. `timeout` and `cancel` cover the whole call.

        >>> sdk.evaluate([("My bill is too high", "billing")], choices=["billing", "shipping"])
        <Report: 100.0% of 1 answers right>
        """
        from tokentrie.reports.evaluation import EvaluatedTask, Evaluation

        given, settings = split_options(options)
        in_force, task = constraint_in_force(given), None
        if "task" in given:
            plan = as_task(given["task"]).learned.plan
            task = EvaluatedTask(in_force, learned_values(plan), Utterance)
        with (
            from_file(labelled, in_force) as (examples, inferred),
            self._call(settings.timeout, settings.cancel) as call,
        ):
            given = given or dict(inferred)

            def ask(example: Example) -> Result:
                own = dataclasses.replace(settings, now=example.now) if example.now else settings
                return call.run(self._backend.answer(example.text, given, own).run())()

            evaluation = Evaluation(given, self._backend.compile, task)
            report = evaluation.run(examples, ask, functools.partial(progress_bar, shown=progress))
        if report.problems:
            warnings.warn(ExampleWarning.of(report.problems), stacklevel=2)
        return report

    def compile(
        self,
        *,
        timeout: float | None = None,
        cancel: threading.Event | None = None,
        **constraint: Unpack[ConstraintOptions],
    ) -> Constraint:
        """Checks and compiles a constraint ahead of time, to pass as `constraint=`.

        Args:
            timeout, cancel: As for `generate`.
            constraint: Its constraint options, such as `schema`, but not `task`.

        >>> year = sdk.compile(regex="[0-9]{4}")
        >>> year.accepts("1969"), year.accepts("soon")
        (True, False)
        """
        if unknown := constraint.keys() - ConstraintOptions.__optional_keys__:
            raise InputError(f"{min(unknown)!r} does not describe a constraint")
        with self._call(timeout, cancel):
            return self._session.compile(present(**constraint))

    def warm(self, messages: Prompt, *, persist: bool = False, **options: Unpack[Options]) -> bool:
        """Evaluates the start of later prompts now, so that their answers come sooner.

        Args:
            messages: The leading messages, or the start of a string prompt, which may be empty.
            persist: True also saves the model's state to the cache folder, for later processes.
            options: Those of the later calls to `generate`.

        Returns:
            False if the state could not be saved, and otherwise True.

        >>> sdk.warm("", choices=["billing", "shipping"])
        True
        """
        if not isinstance(persist, bool):
            raise InputError("persist must be True or False")
        given, settings = split_options(options)
        with self._call(settings.timeout, settings.cancel) as call:
            if "task" in given:
                self._backend.predictor(given).prepare()
                return True
            return call.run(self._session.warm(messages, given, settings, persist))

    def tokenize(self, text: str) -> list[int]:
        """Returns the token ids of `text`, with no BOS, no control tokens and no added space."""
        with self._call(None, None):
            return self._session.tokenizer.continuation(check_text("text", text))

    @contextlib.contextmanager
    def _call(self, timeout: float | None, cancel: threading.Event | None) -> Iterator[Call]:
        with Call(self._scheduler, Limits(timeout, cancel).check) as call, call.using_model():
            yield call

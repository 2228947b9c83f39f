"""A loaded model and everything that serves it. Only jobs may touch the engine."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Final

from tokentrie.cache import DiskCache, content_key
from tokentrie.constraints.compiler import Compiler
from tokentrie.constraints.constraint import Constraint
from tokentrie.constraints.quoting import awaits_text, bound
from tokentrie.constraints.wrappers import take_back
from tokentrie.decode.answer import Answer, Piece
from tokentrie.decode.doubts import Judge
from tokentrie.decode.drafts.costs import PassCosts, measure_passes
from tokentrie.decode.drafts.guesses import Experience, Guesser
from tokentrie.decode.drafts.tree import Drafter
from tokentrie.decode.loop import Writer
from tokentrie.decode.priors import Priors
from tokentrie.decode.query import Job, Query
from tokentrie.decode.scoring import Scorer
from tokentrie.decode.tool_answer import ToolAnswer
from tokentrie.engine.engine import Engine
from tokentrie.engine.passes import Passes
from tokentrie.engine.prefixes import Prefixes
from tokentrie.errors import ConstraintError, InputError, PromptTooLongError
from tokentrie.evidence.reasons import thresholds
from tokentrie.evidence.request import Request
from tokentrie.messages import last_said
from tokentrie.options import Settings, go_together
from tokentrie.prompting.prompts import Prompts, Shown, is_token_list
from tokentrie.result import Stats
from tokentrie.runtime.context import Context
from tokentrie.runtime.device import ThreadGovernor, available_memory
from tokentrie.runtime.kernel_choice import engine_identity
from tokentrie.runtime.library import llama
from tokentrie.runtime.model import Model
from tokentrie.runtime.state_reader import StateReader
from tokentrie.runtime.tokenizer import Tokenizer

MAX_DEFAULT_CONTEXT: Final = 32768
MAX_PREFIX_BYTES: Final = 512 << 20  # or the size of a larger model, whose states are larger too


class Session:
    def __init__(
        self,
        path: Path,
        disk: DiskCache,
        threads: int,
        kernels: bool,
        *,
        n_ctx: int | None,
        n_gpu_layers: int,
        repack: bool,
    ) -> None:
        self._disk = disk
        with contextlib.ExitStack() as stack:
            self.model = model = Model(
                path,
                disk,
                n_gpu_layers=n_gpu_layers,
                kernels=kernels,
                threads=threads,
                repack=repack,
            )
            stack.callback(model.close)
            self.tokenizer = Tokenizer(model.pointer, model.identity, disk)
            stack.callback(self.tokenizer.close)
            context = Context(model, ThreadGovernor(threads))
            stack.callback(context.close)
            vocabulary = self.tokenizer.vocabulary

            size = llama.llama_model_size(model.pointer)
            spare = max(0, available_memory() - size)
            affordable = max(1024, spare // 3 // model.cache_bytes_per_token)
            limit = n_ctx or min(model.trained_context or 4096, affordable, MAX_DEFAULT_CONTEXT)
            settings = repr((model.kernels, model.on_gpu and n_gpu_layers, llama.__version__))
            scope = functools.cache(lambda: content_key(model.content_digest(), settings))
            prefixes = Prefixes(min(spare // 8, max(MAX_PREFIX_BYTES, size)), disk, scope)
            stack.callback(prefixes.close)
            self.engine = Engine(context, prefixes, limit)
            self.passes = Passes(self.engine)

            self.prompts = prompts = Prompts(self.tokenizer, limit, disk, balances=model.rolls_back)
            self.compiler = Compiler(vocabulary, disk, lambda: prompts.tool_dialect.spelling)
            stack.callback(self.compiler.languages.save)
            self._free_text = self.compiler.free_text()
            self._scorer = Scorer(vocabulary, limit, branching=model.rolls_back)
            self._priors = Priors(self._scorer)
            self._experience = Experience(vocabulary)
            self._costs = None
            if model.rolls_back or context.rollback:  # or a wrong guess could not be taken back
                speed = repr((threads, model.copies is not None))
                key = content_key(model.identity, engine_identity(), settings, speed)
                self._costs = PassCosts(disk.remember(key, lambda: measure_passes(context)))
            context.rest()
            stack.callback(self._let_go)
            self._readers = stack.enter_context(contextlib.ExitStack())
            self.close = stack.pop_all().close

    def _let_go(self) -> None:
        """A closed SDK may stay in reach, as it does after its `with` block."""
        del self.compiler, self.tokenizer, self.prompts
        del self._free_text, self._scorer, self._priors, self._experience
        del self.passes, self.engine.slots  # the last pass's branches hold their matchers

    def open_state_reader(self) -> StateReader:
        """It has a context of its own, and is closed with the session."""
        reader = StateReader(self.model, self.engine.context.governor.most, self.tokenizer)
        self._readers.callback(reader.close)
        return reader

    def compile(self, given: Mapping[str, Any]) -> Constraint:
        if "aliases" in given:
            raise ConstraintError("aliases= is for tasks; in a prompt, describe the values instead")
        if not go_together(given):
            raise ConstraintError(f"{' and '.join(sorted(given))} cannot be used together")
        if "harness" in given:
            from tokentrie.eliza.harness import unpack_harness

            given = unpack_harness(**given)
        return self.compiler.compile(given)

    def answer(
        self,
        prompt: object,
        given: Mapping[str, Any],
        settings: Settings,
        on_text: Callable[[Piece], None] | None = None,
    ) -> Answer:
        started, constraint = time.perf_counter(), self.compile(given)
        if settings.min_probability is not None and given.get("tool_choice") != "none":
            thresholds(settings.min_probability, constraint.tools.named if constraint.tools else ())
            if not _may_withhold(constraint, settings):
                raise InputError(
                    'min_probability needs tool_choice="auto", and cannot go with withhold=False, '
                    "prefill or lazy"
                )
        shown = self._shown(settings, constraint, given)
        return self.write(prompt, shown, constraint, settings, on_text, started)

    def _shown(self, settings: Settings, constraint: Constraint, given: Mapping[str, Any]) -> Shown:
        if isinstance(settings.examples, list | tuple) and not settings.examples:
            return ()
        from tokentrie.examples.showing import shown

        if given.get("tool_choice") != "none":
            return shown(settings.examples, constraint)
        # An app passes the same examples on the turn in which it wants only a reply.
        pairs = shown(settings.examples, self.compile({**given, "tool_choice": "auto"}))
        return [(text, answer) for text, answer in pairs if isinstance(answer, str)]

    def write(
        self,
        prompt: object,
        shown: Shown,
        constraint: Constraint,
        settings: Settings,
        on_text: Callable[[Piece], None] | None = None,
        started: float | None = None,
    ) -> Answer:
        started, vocabulary = started or time.perf_counter(), self.tokenizer.vocabulary
        if is_token_list(prompt):
            settings = dataclasses.replace(settings, raw=True)
        tokens, focus, framing, context, probe, barred = self.prompts.render(
            prompt, constraint, settings, shown
        )
        if awaits_text(constraint):
            constraint = bound(constraint, focus if settings.raw else last_said(prompt))
        drafter = None
        if settings.speculate and self._costs:
            guesser, chain = Guesser(self._experience, focus), self.engine.context.rollback
            drafter = Drafter(guesser, self._costs, vocabulary, self.passes.crowd, chain)
        writer = Writer(tokens, self.engine.limit, vocabulary, drafter, started, barred)
        parts = writer, constraint, self._free_text, settings, self._scorer, framing, on_text
        if not (toolset := constraint.tools):
            balanced = probe and functools.partial(self._priors.balanced, constraint, probe)
            return Answer(*parts, balanced)
        judge = None
        if _may_withhold(constraint, settings):
            least = thresholds(settings.min_probability, toolset.named)
            request = Request(context.request, settings.language, self._disk)
            knows_tools = self.prompts.tool_dialect.tool_use.lists_tools
            judge = Judge(context, toolset, least, request, knows_tools=knows_tools)
        return ToolAnswer(*parts, toolset=toolset, judge=judge)

    def rank(
        self, prompt: object, choices: object, settings: Settings
    ) -> Job[list[tuple[str, float]]]:
        constraint = self.compile({"choices": choices})
        tokens, _, framing, _, probe, _ = self.prompts.render(
            prompt, constraint, settings, self._shown(settings, constraint, {})
        )
        vocabulary, raw = self.tokenizer.vocabulary, settings.raw or is_token_list(prompt)
        tokens = [*framing.closed(tokens, vocabulary), *framing.reply_opening]
        if probe:
            return self._priors.ranking(constraint, probe, tokens)
        lead = take_back(tokens, vocabulary) if framing.heals else b""
        return self._scorer.ranking(tokens, constraint.choices, lead=lead, raw=raw)

    def warm(
        self, prompt: object, given: Mapping[str, Any], settings: Settings, persist: bool
    ) -> Job[bool]:
        constraint = self.compile(given)
        shown = self._shown(settings, constraint, given)
        tokens, probe = self.prompts.prefix(prompt, constraint, settings, shown)
        if not tokens:
            raise InputError("there is nothing to warm")
        if len(tokens) >= self.engine.limit:
            raise PromptTooLongError(len(tokens), self.engine.limit)

        def job() -> Job[bool]:
            if probe:
                yield from self._priors.prepare(constraint, probe)
            yield Query(tokens, None, Stats(len(tokens)))
            state = self.engine.keep(tokens)
            return not persist or self.engine.prefixes.persist(tokens, state)

        return job()


def _may_withhold(constraint: Constraint, settings: Settings) -> bool:
    may_reply = bool(constraint.tools and constraint.tools.reply)
    return may_reply and settings.withhold and not (settings.prefill or settings.lazy)

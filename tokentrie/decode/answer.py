"""One request from prompt to result: reasoning, prose, then the constrained answer."""

from __future__ import annotations

import dataclasses
import math
import time
from collections.abc import Callable
from typing import Final

from tokentrie.constraints.constraint import Constraint
from tokentrie.constraints.matcher import Matcher
from tokentrie.constraints.tools.definitions import CALL_MARK
from tokentrie.constraints.wrappers import OpenEnded, heal, take_back
from tokentrie.decode.fields import scalar_fields
from tokentrie.decode.loop import Outcome, Writer
from tokentrie.decode.passage import Passage
from tokentrie.decode.query import Job, Query
from tokentrie.decode.sampling import Sampler
from tokentrie.decode.scoring import Scorer
from tokentrie.errors import InputError, PromptTooLongError, TokenLimitError, TriggerError
from tokentrie.events import Reasoning, Text
from tokentrie.options import Settings
from tokentrie.result import Result, ToolCall
from tokentrie.runtime.escapes import with_escapes
from tokentrie.runtime.tokenizer import THINK_TAGS

MOST_SCORED_CHOICES: Final = 16
"""Longer lists are decoded token by token: scoring them whole would take several more passes."""

MOST_RESCORED_CHOICES: Final = 1000
"""Up to this many are scored whole after all, if the model may have been dragged to its choice."""

_RESCORING_PASSES: Final = 8
_LOOP_CHARACTERS, _LOOP_REPEATS = 40, 3

_OPEN, _CLOSE = THINK_TAGS


class Answer:
    """`on_text` receives the text as it is written, and whether it is the answer's own."""

    def __init__(
        self,
        writer: Writer,
        constraint: Constraint,
        free_text: Constraint,
        settings: Settings,
        scorer: Scorer,
        on_text: Callable[[Text | Reasoning, bool], None] | None = None,
    ) -> None:
        self._writer, self.constraint, self._settings = writer, constraint, settings
        self._free_text, self._scorer, self._on_text = free_text, scorer, on_text
        self._vocabulary = writer.vocabulary
        self._sampler = Sampler(settings, constraint)
        self._trigger = constraint.trigger if settings.lazy is True else settings.lazy or ""
        if settings.lazy and not self._trigger:
            raise InputError("the constraint opens with no fixed text; pass the trigger as lazy=")
        self._check_room()
        stops = settings.stop if constraint.is_free_text else ()
        mark = CALL_MARK if constraint.read_call else b""
        self.passage = Passage(settings.max_tokens, stops, self._sink(Text, is_answer=True), mark)

    def run(self) -> Job[Result]:
        writer, constraint, passage = self._writer, self.constraint, self.passage
        opening = self._settings.prefill
        reasoning = "" if opening or self._settings.raw else (yield from self._reason())
        lead, prose = b"", ""
        if self._settings.raw:
            lead = take_back(writer.tokens, self._vocabulary)
        if self._trigger:
            lead, prose, opening = yield from self._until_trigger(lead, opening)
        if not opening and self._can_score(lead):
            outcome = yield from self._best_choice(lead)
        else:
            matcher = self._open_answer(lead, opening, passage)
            free, close = constraint.is_free_text, self._settings.on_limit == "close"
            close &= not free or constraint.read_call is not None
            outcome = yield from writer.write(
                matcher, passage, self._sampler, cuttable=free, close=close
            )
        if outcome != "whole" and passage.drop_unfinished_mark():
            outcome = "cut"
        passage.flush()
        text = passage.text
        if outcome == "cut" and (passage.is_call or not constraint.is_free_text):
            raise self._limit_error(text)
        calls: tuple[ToolCall, ...] = ()
        if passage.is_call and constraint.read_call:
            calls, value, confidence, text = (constraint.read_call(text),), None, {}, ""
        else:
            value, confidence = constraint.load(text), self._confidence(text)
        reason: Final = "length" if outcome != "whole" else "tool_calls" if calls else "stop"
        writer.stats.total_seconds = time.perf_counter() - writer.started
        return Result(value, text, reason, writer.stats, confidence, reasoning, prose, calls)

    def _check_room(self) -> None:
        if len(self._writer.tokens) >= self._writer.limit:
            raise PromptTooLongError(len(self._writer.tokens), self._writer.limit)

    def _limit_error(self, text: str) -> TokenLimitError:
        limit = self._writer.limit
        full = len(self._writer.tokens) >= limit
        cause = (
            f"the context of {limit} tokens" if full else f"max_tokens={self._settings.max_tokens}"
        )
        message = f"{cause} ran out before the answer was complete"
        if text.count(text[-_LOOP_CHARACTERS:]) > _LOOP_REPEATS:
            message += (
                ", as the model kept repeating itself; bound lists and strings, as with maxItems "
                "and maxLength, or ask for a number of items"
            )
        return TokenLimitError(message, text)

    def _sink(
        self, kind: type[Text | Reasoning], *, is_answer: bool = False
    ) -> Callable[[str], None] | None:
        on_text = self._on_text
        return on_text and (lambda text: on_text(kind(text), is_answer))

    def _open_answer(self, lead: bytes, opening: str, passage: Passage) -> Matcher:
        constraint = self.constraint
        start = (((opening or lead) and constraint.any_spelling) or constraint.language).start()
        if self._settings.raw and not constraint.is_free_text:
            start = OpenEnded(start, self._scorer.everything)
        return self._open(start, lead, opening, passage)

    def _open(self, start: Matcher, lead: bytes, opening: str, passage: Passage) -> Matcher:
        """Feeds `lead`, which is no part of the passage, and `opening`, which is; heals the end."""
        matcher = start.after_bytes(opening.encode())
        if matcher is None:
            message = f"no answer that fits the constraint starts with {opening!r:.80}"
            if self.constraint.has_fields and opening.lstrip().startswith(("{", "[")):
                message += "; a schema's keys come in its order, spaced as by json.dumps"
            raise InputError(message)
        text = lead + opening.encode()
        # `lead` may begin inside a character.
        shown = with_escapes(text.decode(errors="surrogateescape"), self._vocabulary)
        tokens = self._vocabulary.tokenize(shown.encode(errors="surrogateescape"))
        kept, matcher = heal(text, tokens, matcher, self._vocabulary)
        self._writer.tokens += tokens[:kept]
        self._check_room()
        passage.begin(opening, hidden=len(self._vocabulary.spell(tokens[kept:])))
        return matcher

    def _write_freely(self, passage: Passage, lead: bytes = b"", opening: str = "") -> Job[bytes]:
        """Takes back the stop string. Returns the text before it that its first token held."""
        sampler = Sampler(dataclasses.replace(self._settings, span_samplers=None), self._free_text)
        passage.add(opening.encode())  # the stop string may begin in it
        matcher = self._open(self._free_text.language.start(), lead + opening.encode(), "", passage)
        yield from self._writer.write(matcher, passage, sampler, cuttable=True)
        passage.flush()
        taken = b""
        while len(taken) < passage.overrun:
            taken = self._vocabulary.piece(self._writer.tokens.pop()) + taken
        return taken[: len(taken) - passage.overrun]

    def _spell_tag(self, tag: str) -> list[int]:
        markers = [
            token
            for token in self._vocabulary.markers
            if self._vocabulary.piece(token) == tag.encode()
        ]
        return markers[:1] or self._vocabulary.tokenize(tag.encode())

    def _reason(self) -> Job[str]:
        writer, vocabulary, mode = self._writer, self._vocabulary, self._settings.thinking
        opening = self._spell_tag(_OPEN)
        tail = vocabulary.spell(writer.tokens[-8:]).rstrip()
        if not tail.endswith(_OPEN.encode()):  # some templates open the block themselves
            if mode == "off" or tail.endswith(_CLOSE.encode()):
                return ""
            if mode == "auto" and not (yield from self._wants_to_reason(opening[0])):
                return ""
            writer.tokens += opening + vocabulary.tokenize(b"\n")
        # Reasoning may fill no more than half of what is left, so that an answer still fits.
        budget = min(self._settings.thinking_budget, (writer.limit - len(writer.tokens)) // 2)
        passage = Passage(0 if mode == "off" else budget, [_CLOSE], self._sink(Reasoning))
        rest = yield from self._write_freely(passage)
        writer.tokens += vocabulary.tokenize(rest if passage.stopped else b"\n")
        writer.tokens += self._spell_tag(_CLOSE) + vocabulary.tokenize(b"\n\n")
        return passage.text

    def _wants_to_reason(self, token: int) -> Job[bool]:
        if token not in self._vocabulary.markers:
            return False
        if self.constraint.language.start().forced_run()[1].finished:  # nothing to think about
            return False
        allowed = self._free_text.language.start().allowed()
        (logits,) = yield Query(self._writer.tokens, allowed, self._writer.stats)
        return Sampler(Settings(), self._free_text).pick(allowed, 0, logits, 0) == token

    def _until_trigger(self, lead: bytes, prefill: str) -> Job[tuple[bytes, str, str]]:
        """The lead and opening of the answer proper, and the prose before it."""
        prose, found, rest = prefill.partition(self._trigger)
        passage = Passage(self.passage.budget, [self._trigger], self._sink(Text))
        if found:
            passage.begin(prose)
            passage.flush()
            return lead + prose.encode(), prose, found + rest
        lead = yield from self._write_freely(passage, lead, prefill)
        if not passage.stopped:
            raise TriggerError(
                f"the model ended without writing the trigger {self._trigger!r}", passage.text
            )
        self.passage.budget = passage.budget
        return lead, passage.text, self._trigger

    def _can_score(self, lead: bytes) -> bool:
        """Whether this is a greedy request among choices that all fit, however they are spelled."""
        choices, writer = self.constraint.choices, self._writer
        if not 1 < len(choices) <= MOST_RESCORED_CHOICES or self._settings.temperature:
            return False
        room = min(self.passage.budget, writer.limit - len(writer.tokens) - len(lead))
        if len(choices) > MOST_SCORED_CHOICES:
            return max(map(len, map(str.encode, choices))) + len(lead) <= room
        return all(len(self._vocabulary.tokenize(choice.encode())) <= room for choice in choices)

    def _best_choice(self, lead: bytes) -> Job[Outcome]:
        """Token by token, a model that wants to say "car" would be dragged on to "carrot"."""
        writer, stats, choices = self._writer, self._writer.stats, self.constraint.choices
        prompt, best, most_passes = list(writer.tokens), None, math.inf
        earlier = stats.forced_tokens, stats.sampled_tokens
        if len(choices) > MOST_SCORED_CHOICES:
            draft = Passage(self.passage.budget)
            yield from writer.write(self._open_answer(lead, "", draft), draft, self._sampler)
            best = draft.text
            most_passes = _RESCORING_PASSES if self._may_be_dragged(draft, prompt) else 0
        if most_passes:
            scores = yield from self._scorer.scores(
                prompt,
                choices,
                stats,
                lead=lead,
                raw=self._settings.raw,
                only_best=True,
                most_passes=most_passes,
            )
            if scores and (winner := max(scores, key=scores.__getitem__)) != best:
                best, spelled = winner, self._vocabulary.tokenize(winner.encode())
                stats.forced_tokens, stats.sampled_tokens = earlier[0], earlier[1] + len(spelled)
        assert best is not None
        stats.first_token_seconds = time.perf_counter() - writer.started
        self.passage.add(best.encode())
        return "whole"

    def _may_be_dragged(self, draft: Passage, prompt: list[int]) -> bool:
        """Whether the model's last decision fell inside a word that it had not been shown."""
        text, stop = draft.text, draft.choices[-1].stop if draft.choices else 0
        inside = 0 < stop < len(text) and text[stop - 1 : stop + 1].isalpha()
        return inside and text.encode() not in self._vocabulary.spell(prompt)

    def _confidence(self, text: str) -> dict[str, float]:
        choices = self.passage.choices
        if not self.constraint.has_fields or all(choice.log_chance is None for choice in choices):
            return {}
        confidence, first = {}, 0
        for name, value, start, stop in scalar_fields(text):
            while first < len(choices) and choices[first].stop <= start:
                first += 1
            last = first
            while last < len(choices) and choices[last].start < stop:
                last += 1
            chances = [choice.log_chance for choice in choices[first:last]]
            if chances and None not in chances and isinstance(value, str | bool):
                confidence[name] = min(1.0, math.exp(sum(filter(None, chances))))
        return confidence

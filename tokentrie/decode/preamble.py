"""What a model may write before its answer: reasoning, and prose up to a trigger."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable

from tokentrie.constraints.constraint import Constraint
from tokentrie.decode.loop import Writer
from tokentrie.decode.passage import Passage
from tokentrie.decode.query import Job, Query
from tokentrie.decode.sampling import Sampler
from tokentrie.errors import TriggerError
from tokentrie.options import Settings
from tokentrie.runtime.tokenizer import THINK_TAGS

_OPEN, _CLOSE = THINK_TAGS


class Preamble:
    def __init__(self, writer: Writer, free_text: Constraint, settings: Settings) -> None:
        self._writer, self._vocabulary = writer, writer.vocabulary
        self._free_text, self._settings = free_text, settings

    def reason(self, on_text: Callable[[str], None] | None, answer: Constraint) -> Job[str]:
        writer, vocabulary, mode = self._writer, self._vocabulary, self._settings.thinking
        opening = self._spell_tag(_OPEN)
        tail = vocabulary.spell(writer.tokens[-8:]).rstrip()
        if not tail.endswith(_OPEN.encode()):  # some templates open the block themselves
            if mode == "off" or tail.endswith(_CLOSE.encode()):
                return ""
            if mode == "auto" and not (yield from self._wants(opening[0], answer)):
                return ""
            writer.tokens += opening + vocabulary.tokenize(b"\n")
        # Reasoning may fill no more than half of what is left, so that an answer still fits.
        budget = min(self._settings.thinking_budget, (writer.limit - len(writer.tokens)) // 2)
        passage = Passage(0 if mode == "off" else budget, [_CLOSE], on_text)
        rest = yield from self._write_freely(passage)
        writer.tokens += vocabulary.tokenize(rest if passage.stopped else b"\n")
        writer.tokens += self._spell_tag(_CLOSE) + vocabulary.tokenize(b"\n\n")
        return passage.text

    def until(self, trigger: str, prose: Passage, lead: bytes) -> Job[tuple[bytes, str]]:
        """Writes `prose`, which stops at the trigger. Returns the answer's lead and opening."""
        before, found, rest = self._settings.prefill.partition(trigger)
        if found:
            prose.begin(before)
            return lead + before.encode(), found + rest
        lead = yield from self._write_freely(prose, lead, before)
        if not prose.stopped:
            message = f"the model ended without writing the trigger {trigger!r}"
            raise TriggerError(message, prose.text)
        return lead, trigger

    def _write_freely(self, passage: Passage, lead: bytes = b"", opening: str = "") -> Job[bytes]:
        """Takes back the stop string. Returns the text before it that its first token held."""
        writer = self._writer
        sampler = Sampler(dataclasses.replace(self._settings, span_samplers=None), self._free_text)
        passage.add(opening.encode())  # the stop string may begin in it
        matcher = writer.open(lead + opening.encode(), self._free_text.language.start(), passage)
        yield from writer.write(matcher, passage, sampler, cuttable=True)
        passage.flush()
        taken = b""
        while len(taken) < passage.overrun:
            taken = self._vocabulary.piece(writer.tokens.pop()) + taken
        return taken[: len(taken) - passage.overrun]

    def _spell_tag(self, tag: str) -> list[int]:
        vocabulary = self._vocabulary
        markers = [each for each in vocabulary.markers if vocabulary.piece(each) == tag.encode()]
        return markers[:1] or vocabulary.tokenize(tag.encode())

    def _wants(self, token: int, answer: Constraint) -> Job[bool]:
        if token not in self._vocabulary.markers:
            return False
        if answer.language.start().forced_run()[1].finished:  # nothing to think about
            return False
        allowed = self._free_text.language.start().allowed()
        (logits,) = yield Query(self._writer.tokens, allowed, self._writer.stats)
        return Sampler(Settings(), self._free_text).pick(allowed, 0, logits, 0) == token

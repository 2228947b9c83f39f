"""What a model may write before its answer: reasoning, and prose up to a trigger."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from typing import NamedTuple

from tokentrie._mask import TokenSet
from tokentrie._vocabulary import Vocabulary
from tokentrie.constraints.constraint import Constraint
from tokentrie.constraints.matcher import Matcher, union
from tokentrie.constraints.wrappers import EndedBy
from tokentrie.decode.loop import Writer
from tokentrie.decode.passage import Passage
from tokentrie.decode.query import Job, Query
from tokentrie.decode.sampling import Sampler
from tokentrie.errors import TriggerError
from tokentrie.options import Settings


class Framing(NamedTuple):
    """The tokens that a template puts around reasoning and a reply. A raw prompt has none."""

    opening: Sequence[int] = ()
    stop: str = ""
    """The tag that ends reasoning."""
    stop_token: int | None = None
    gap: Sequence[int] = ()
    """The whitespace before that tag."""
    closing: Sequence[int] = ()
    """From that tag to the answer."""
    reply_opening: Sequence[int] = ()
    reply_end: int | None = None
    may_open: bool = False
    """Whether the model may begin to reason by itself."""
    is_guessed: bool = False
    """Whether only the vocabulary suggests so, and the template does not."""
    is_open: bool = False
    """Whether the prompt ends with `opening`."""
    is_closed: bool = False
    heals: bool = False
    """Whether the prompt is raw text, whose last tokens may be the start of a longer one."""

    def closed(self, prompt: list[int], vocabulary: Vocabulary) -> list[int]:
        """The prompt, with an empty block where the template has opened one."""
        if not self.is_open:
            return prompt
        # The line breaks on both sides of no reasoning are one token.
        kept = len(prompt) - vocabulary.piece(prompt[-1]).isspace()
        gap = vocabulary.tokenize(vocabulary.spell([*prompt[kept:], *self.gap]))
        return [*prompt[:kept], *gap, *self.closing]


class Preamble:
    def __init__(
        self, writer: Writer, free_text: Constraint, settings: Settings, framing: Framing
    ) -> None:
        self._writer, self._vocabulary = writer, writer.vocabulary
        self._free_text, self._settings, self._framing = free_text, settings, framing

    def reason(self, on_text: Callable[[str], None] | None, answer: Constraint) -> Job[str]:
        writer, framing, mode = self._writer, self._framing, self._settings.thinking
        if mode == "off" or self._settings.prefill or framing.is_closed:
            writer.tokens[:] = framing.closed(writer.tokens, self._vocabulary)
            return ""
        if not framing.is_open:
            if mode == "auto" and not (yield from self._wants(answer)):
                return ""
            writer.tokens += framing.opening
        # Reasoning may fill no more than half of what is left, so that an answer still fits.
        budget = min(self._settings.thinking_budget, (writer.limit - len(writer.tokens)) // 2)
        passage = Passage(budget, [framing.stop], on_text)
        rest = yield from self._write_freely(passage, end=framing.stop_token)
        writer.tokens += self._vocabulary.tokenize(rest)
        if not (passage.stopped or passage.text[-1:].isspace()):
            writer.tokens += framing.gap
        writer.tokens += framing.closing
        return passage.text

    def ended_by(self, token: int | None, matcher: Matcher) -> Matcher:
        return matcher if token is None else EndedBy(matcher, token, self._vocabulary.size)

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

    def _write_freely(
        self, passage: Passage, lead: bytes = b"", opening: str = "", end: int | None = None
    ) -> Job[bytes]:
        """Takes back the stop string. Returns the text before it that its first token held."""
        writer = self._writer
        sampler = Sampler(dataclasses.replace(self._settings, span_samplers=None), self._free_text)
        passage.add(opening.encode())  # the stop string may begin in it
        start = self.ended_by(end, self._free_text.language.start())
        matcher = writer.open(lead + opening.encode(), start, passage)
        yield from writer.write(matcher, passage, sampler, cuttable=True)
        passage.flush()
        taken = b""
        while len(taken) < passage.overrun:
            taken = self._vocabulary.piece(writer.tokens.pop()) + taken
        return taken[: len(taken) - passage.overrun]

    def _wants(self, answer: Constraint) -> Job[bool]:
        # Asking costs a pass. On a guess it pays only where the tags could get into the answer.
        is_plain = answer.is_free_text and not answer.tools
        if not self._framing.may_open or (self._framing.is_guessed and not is_plain):
            return False
        if answer.language.start().forced_run()[1].finished:  # nothing to think about
            return False
        token, size = self._framing.opening[0], self._vocabulary.size
        allowed = union([self._free_text.language.start().allowed(), TokenSet([token], size)], size)
        if answer.tools:  # a call may start with a control token
            allowed = union([allowed, answer.tools.calls.start().allowed()], size)
        (logits,) = yield Query(self._writer.tokens, allowed, self._writer.stats)
        return Sampler(Settings(), self._free_text).pick(allowed, 0, logits, 0) == token

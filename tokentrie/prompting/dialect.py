"""What a model's chat template shows of its ways. Each is found out when it is first needed."""

from __future__ import annotations

from functools import cached_property
from typing import Final

from tokentrie.constraints.tools.spelling import Spelling, Symbols, tokens_of
from tokentrie.decode.preamble import Framing
from tokentrie.prompting.call_formats import ToolUse, find_tool_use
from tokentrie.prompting.chat import Chat
from tokentrie.prompting.reasoning import Markers, find_markers
from tokentrie.prompting.samples import ANSWERED, ASKED, Samples
from tokentrie.prompting.wording import TOOL_ECHOES
from tokentrie.runtime.tokenizer import Tokenizer

_ORDER: Final = {"role": "system", "content": "sample_order"}
_TAIL: Final = 16  # tokens of a prompt that may belong to a reasoning marker


class Dialect:
    def __init__(self, tokenizer: Tokenizer, chat: Chat) -> None:
        self._tokenizer, self._chat = tokenizer, chat
        self._names = {token: name for name, token in tokenizer.specials.items()}

    @cached_property
    def _samples(self) -> Samples:
        ends = [self._names.get(token) for token in self._tokenizer.vocabulary.end_tokens]
        return Samples(self._chat.text, self._tokenizer.specials, [*filter(None, ends)])

    @cached_property
    def markers(self) -> Markers:
        return find_markers(self._samples)

    @cached_property
    def tool_use(self) -> ToolUse:
        return find_tool_use(self._samples, self.markers)

    @cached_property
    def spelling(self) -> Spelling:
        specials, vocabulary = self._tokenizer.specials, self._tokenizer.vocabulary
        opening, echoes = (
            self._framing.reply_opening,
            () if self.tool_use.lists_tools else TOOL_ECHOES,
        )
        return Spelling(self.tool_use.forms, specials, vocabulary, opening, echoes)

    @cached_property
    def shows_system(self) -> tuple[bool, bool]:
        """Whether the template writes a system message that comes first, and one that is later."""
        first, later = [_ORDER, ASKED], [ASKED, ANSWERED, _ORDER, ASKED]
        if not self._samples.whole([ASKED]):  # the samples tell nothing of this template
            return True, True
        whole, text = self._samples.whole, _ORDER["content"]
        return text in whole(first), text in whole(later)

    @property
    def may_reason(self) -> bool:
        return not self._framing.is_guessed

    def framing(self, prompt: list[int]) -> Framing:
        """How the answer to this prompt is framed."""
        piece, markers = self._tokenizer.vocabulary.piece, self.markers
        tail = b"".join(piece(t) or self._names.get(t, "").encode() for t in prompt[-_TAIL:])
        text = tail.decode(errors="replace")
        return self._framing._replace(
            is_open=markers.is_open(text), is_closed=markers.is_closed(text)
        )

    @cached_property
    def _framing(self) -> Framing:
        markers, specials = self.markers, self._tokenizer.specials
        written = markers.opening + markers.closing + markers.reply_opening
        symbols = Symbols({name: token for name, token in specials.items() if name in written})

        def tokens(text: str) -> list[int]:
            return tokens_of(symbols(text), self._tokenizer.vocabulary)

        opening, template = tokens(markers.opening), self._tokenizer.template
        return Framing(
            opening,
            markers.stop,
            specials.get(markers.stop),
            tokens(markers.closing[: markers.closing.find(markers.stop)]),
            tokens(markers.closing.lstrip()),
            tokens(markers.reply_opening),
            specials.get(markers.reply_end),
            may_open=opening[0] in self._names,
            is_guessed=markers == Markers() and "think>" not in template,
        )

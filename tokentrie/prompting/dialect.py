"""How a chat template writes reasoning, tools and system messages, each found on first use."""

from __future__ import annotations

from functools import cached_property
from typing import Any, Final

from tokentrie.constraints.tools.spelling import Spelling, Symbols, tokens_of
from tokentrie.decode.preamble import Framing
from tokentrie.options import EFFORTS
from tokentrie.prompting.call_formats import ToolUse, find_tool_use
from tokentrie.prompting.chat import Chat
from tokentrie.prompting.reasoning import Markers, find_markers, find_thought_field
from tokentrie.prompting.samples import ANSWERED, ASKED, Samples
from tokentrie.prompting.wording import TOOL_ECHOES
from tokentrie.runtime.tokenizer import Tokenizer

_ORDER: Final = {"role": "system", "content": "sample_order"}
_TAIL: Final = 16  # tokens of a prompt that may belong to a reasoning marker


class Dialect:
    def __init__(self, tokenizer: Tokenizer, template: str) -> None:
        self._tokenizer, self.chat = tokenizer, Chat(tokenizer, template)
        self._framings: dict[Markers, Framing] = {}
        self._names = {token: name for name, token in tokenizer.specials.items()}

    @cached_property
    def samples(self) -> Samples:
        ends = [self._names.get(token) for token in self._tokenizer.vocabulary.end_tokens]
        return Samples(self.chat.text, self._tokenizer.specials, [*filter(None, ends)])

    @cached_property
    def markers(self) -> Markers:
        return find_markers(self.samples)

    @cached_property
    def thought_field(self) -> tuple[str, bool]:
        return find_thought_field(self.samples)

    def effort(self, level: str | None) -> dict[str, Any]:
        """The template's variables for this level of reasoning, or the nearest that it takes."""
        if level is None:
            return {}
        at = EFFORTS.index(level)
        nearest = sorted(EFFORTS, key=lambda each: abs(EFFORTS.index(each) - at))
        settings = ({"reasoning_effort": each, "reasoning_strength": each} for each in nearest)
        return next((each for each in settings if self.samples.header(**each)), {})

    @cached_property
    def tool_use(self) -> ToolUse:
        return find_tool_use(self.samples, self.markers)

    @cached_property
    def spelling(self) -> Spelling:
        specials, vocabulary = self._tokenizer.specials, self._tokenizer.vocabulary
        opening = self._framing(self.markers).reply_opening
        echoes = () if self.tool_use.lists_tools else TOOL_ECHOES
        return Spelling(self.tool_use.forms, specials, vocabulary, opening, echoes)

    @cached_property
    def shows_system(self) -> tuple[bool, bool]:
        """Whether the template writes a system message that comes first, and one that is later."""
        first, later = [_ORDER, ASKED], [ASKED, ANSWERED, _ORDER, ASKED]
        if not self.samples.whole([ASKED]):  # the samples tell nothing of this template
            return True, True
        whole, text = self.samples.whole, _ORDER["content"]
        return text in whole(first), text in whole(later)

    @property
    def may_reason(self) -> bool:
        return not self._framing(self.markers).is_guessed

    def framing(self, prompt: list[int]) -> Framing:
        """How the answer to this prompt is framed."""
        piece = self._tokenizer.vocabulary.piece
        tail = b"".join(piece(t) or self._names.get(t, "").encode() for t in prompt[-_TAIL:])
        text = tail.decode(errors="replace")
        markers = self.markers.as_opened(text)
        return self._framing(markers)._replace(
            is_open=markers.is_open(text), is_closed=markers.is_closed(text)
        )

    def _framing(self, markers: Markers) -> Framing:
        if markers in self._framings:
            return self._framings[markers]
        specials = self._tokenizer.specials
        written = markers.opening + markers.closing + markers.reply_opening
        symbols = Symbols({name: token for name, token in specials.items() if name in written})

        def tokens(text: str) -> list[int]:
            return tokens_of(symbols(text), self._tokenizer.vocabulary)

        opening = tokens(markers.opening)
        self._framings[markers] = Framing(
            opening,
            markers.stop,
            specials.get(markers.stop),
            tokens(markers.closing[: markers.closing.find(markers.stop)]),
            tokens(markers.closing.lstrip()),
            tokens(markers.reply_opening),
            specials.get(markers.reply_end),
            may_open=opening[0] in self._names,
            is_guessed=markers == Markers() and "think>" not in self.chat.source,
        )
        return self._framings[markers]

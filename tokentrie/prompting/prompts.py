"""From what the caller passes as a prompt to the tokens that the model sees."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any, Final, NamedTuple, TypeAlias, TypeGuard

from tokentrie.cache import DiskCache
from tokentrie.checks import check_text
from tokentrie.constraints.constraint import Constraint
from tokentrie.decode.doubts import Context
from tokentrie.decode.preamble import Framing
from tokentrie.decode.priors import Probe
from tokentrie.decode.query import common_length
from tokentrie.errors import InputError, PromptTooLongError
from tokentrie.messages import Message, checked_messages
from tokentrie.options import Settings
from tokentrie.prompting import wording
from tokentrie.prompting.conversation import fitted, told, turns
from tokentrie.prompting.dialect import Dialect
from tokentrie.prompting.labels import are_labels, ask_for_label
from tokentrie.prompting.notes import Notes
from tokentrie.prompting.time_fields import time_fields
from tokentrie.runtime.tokenizer import Tokenizer

Shown: TypeAlias = Sequence[tuple[str, Any]]
"""The caller's examples: texts, each with its answer as written or with a list of calls."""

_COUNTED_EXCESS: Final = 16_384
"""Tokens past the context that are still counted. Worked examples take far fewer."""


class Rendered(NamedTuple):
    tokens: list[int]
    focus: str
    """The last thing that the user said, with its notes."""
    framing: Framing
    context: Context
    probe: Probe | None = None
    """Set if the choices' priors are to be taken away."""
    barred: Sequence[str] = ()
    """What the answer may not write where it is free, as that would copy a note."""


def is_token_list(prompt: object) -> TypeGuard[Sequence[object]]:
    return isinstance(prompt, list | tuple) and bool(prompt) and isinstance(prompt[0], Integral)


class Prompts:
    def __init__(
        self,
        tokenizer: Tokenizer,
        limit: int,
        disk: DiskCache | None = None,
        *,
        balances: bool = True,
    ) -> None:
        """`balances` is false for a model that cannot score several choices in one pass."""
        self._balances, self._disk = balances, disk
        self._tokenizer, self._limit = tokenizer, limit
        self._most = limit + _COUNTED_EXCESS
        self._plain = self.tool_dialect = Dialect(tokenizer, tokenizer.template)
        if tokenizer.tool_template:
            self.tool_dialect = Dialect(tokenizer, tokenizer.tool_template)

    def _dialect(self, constraint: Constraint) -> Dialect:
        return self.tool_dialect if constraint.tools else self._plain

    def render(
        self, prompt: object, constraint: Constraint, settings: Settings, shown: Shown = ()
    ) -> Rendered:
        if (shown or settings.system is not None) and (settings.raw or is_token_list(prompt)):
            raise InputError("examples and system cannot go with a raw prompt; write them into it")
        if is_token_list(prompt):
            tokens = self._checked_tokens(prompt)
            text = self._tokenizer.vocabulary.spell(tokens).decode(errors="replace")
            return Rendered(tokens, text, Framing(), Context([text], ""))
        if settings.raw:
            text = check_text("a raw prompt", prompt)
            if not (tokens := self._tokenizer.bos + self._tokenizer.encode(text, self._most)):
                raise InputError("a raw prompt cannot be empty")
            return Rendered(self._whole(tokens), text, Framing(heals=True), Context([text], ""))
        said = check_text("the prompt", prompt) if isinstance(prompt, str) else None
        messages = self._conversation(prompt) if said is None else turns([said])
        is_usual = said is not None or settings.now is not None
        wants_notes = is_usual if settings.notes is None else settings.notes
        fields = time_fields(constraint) if wants_notes else []
        notes = Notes(fields, settings, self._disk) if fields else None
        noted = [*map(notes.added, messages)] if notes else messages
        if said is None:
            rendered = self._of_messages(noted, constraint, settings, shown)
        else:
            rendered = self._of_text(noted[0]["content"], constraint, settings, shown)
        if not notes:
            return rendered
        request = rendered.context.request and messages[-1]["content"]
        context = rendered.context._replace(request=request)
        return rendered._replace(context=context, barred=notes.barred)

    def _of_messages(
        self, messages: list[Message], constraint: Constraint, settings: Settings, shown: Shown
    ) -> Rendered:
        if messages[0]["role"] != "system":
            messages = [*_system(settings), *messages]
        if settings.describe and not constraint.tools:  # it is described with the tools
            messages = told(messages, wording.of_answer(constraint.source))
        if constraint.descriptions:
            listed = wording.listing(constraint.choices, constraint.descriptions)
            messages = told(messages, listed and f"Answer with one of: {listed}")
        at = len([*itertools.takewhile(lambda each: each["role"] == "system", messages)])
        whole = [*messages[:at], *_example_turns(shown, str), *messages[at:]]
        rendered = self._rendered(whole, messages, messages[-1]["content"], constraint, settings)
        if self._may_balance(constraint, settings) and ask_for_label(whole, constraint.choices):
            return rendered._replace(probe=self._probe(whole[:-1], str, constraint, settings))
        return rendered

    def _of_text(
        self, text: str, constraint: Constraint, settings: Settings, shown: Shown
    ) -> Rendered:
        system = _system(settings)  # it may hold the question, and then priors do not help
        is_balanced = not system and self._may_balance(constraint, settings)
        word: Callable[[str], list[str]] = functools.partial(_worded, constraint=constraint)
        if is_balanced and len(constraint.choices) > 2:
            word = wording.of_label
        elif len(text) > wording.LONG_PROMPT_CHARACTERS:  # it is worded unlike a label's name
            is_balanced = False

        def ask(text: str) -> str:
            return word(text)[-1]

        *worked, asked = turns(word(text))
        before, own = _example_turns(shown, ask) or worked, [*system, asked]
        rendered = self._rendered([*system, *before, asked], own, text, constraint, settings)
        if before and not shown and len(rendered.tokens) > self._limit // 2:  # no room for them
            before, rendered = [], self._rendered(own, own, text, constraint, settings)
        probe = self._probe(before, ask, constraint, settings) if is_balanced else None
        return rendered._replace(probe=probe)

    def _rendered(
        self,
        whole: list[Message],
        own: list[Message],
        focus: str,
        constraint: Constraint,
        settings: Settings,
    ) -> Rendered:
        """`own` are the messages that are no examples."""
        texts = [each["content"] for each in own]
        try:
            tokens = self._tokens(whole, constraint, settings)
            texts += [str(each["tool_calls"]) for each in own if "tool_calls" in each]
        except RecursionError:
            raise InputError("the arguments of an earlier call are nested too deeply") from None
        context = Context(texts, focus if own[-1]["role"] == "user" else "")
        return Rendered(tokens, focus, self._dialect(constraint).framing(tokens), context)

    def _may_balance(self, constraint: Constraint, settings: Settings) -> bool:
        """A model that reasons first has to see the choices, and weighs them itself."""
        if not (self._balances and are_labels(constraint.choices, settings)):
            return False
        mode = settings.thinking
        return mode == "off" or (mode == "auto" and not self._plain.may_reason)

    def _probe(
        self,
        before: list[Message],
        ask: Callable[[str], str],
        constraint: Constraint,
        settings: Settings,
    ) -> Probe:
        def probe(text: str) -> list[int]:
            tokens = self._tokens([*before, *turns([ask(text)])], constraint, settings)
            framing = self._plain.framing(tokens)
            return [*framing.closed(tokens, self._tokenizer.vocabulary), *framing.reply_opening]

        return probe

    def _tokens(
        self, messages: list[Message], constraint: Constraint, settings: Settings
    ) -> list[int]:
        dialect = self._dialect(constraint)
        messages, tools = fitted(messages, constraint, dialect)
        effort = dialect.effort(settings.reasoning_effort)
        tokens = dialect.chat.tokens(messages, settings.thinking, self._most, tools, **effort)
        return self._whole(tokens)

    def _conversation(self, prompt: object) -> list[Message]:
        if isinstance(prompt, list | tuple) and len(prompt) > self._limit:  # each takes a token
            raise PromptTooLongError(len(prompt), self._limit, at_least=True)
        return checked_messages(prompt)

    def _checked_tokens(self, prompt: Sequence[object]) -> list[int]:
        if len(prompt) >= self._limit:
            raise PromptTooLongError(len(prompt), self._limit)
        tokens, size = [], self._tokenizer.vocabulary.size
        for index, token in enumerate(prompt):
            if type(token) is bool or not isinstance(token, Integral) or not 0 <= int(token) < size:
                raise InputError(f"item {index} of the prompt is no token id from 0 to {size - 1}")
            tokens.append(int(token))
        return tokens

    def _whole(self, tokens: list[int]) -> list[int]:
        """Refuses a prompt whose tokenizing may have stopped early."""
        if len(tokens) > self._most:
            raise PromptTooLongError(len(tokens), self._limit, at_least=True)
        return tokens

    def prefix(
        self, prompt: object, constraint: Constraint, settings: Settings, shown: Shown = ()
    ) -> tuple[list[int], Probe | None]:
        """The tokens that every request shares which starts with these messages, or this text."""
        if is_token_list(prompt):
            return self._checked_tokens(prompt), None

        def followed_by(text: str) -> Rendered:
            if isinstance(prompt, str):
                return self.render(f"{prompt}{text}", constraint, settings, shown)
            messages = self._conversation(prompt)
            if messages[-1]["role"] != "user":
                messages.append({"role": "user", "content": text})
            rendered = self.render(messages, constraint, settings, shown)
            return rendered._replace(tokens=rendered.tokens[:-1])

        one, other = followed_by("0"), followed_by("1")
        return one.tokens[: common_length(one.tokens, other.tokens)], one.probe


def _system(settings: Settings) -> list[Message]:
    return [] if settings.system is None else [{"role": "system", "content": settings.system}]


def _worded(text: str, constraint: Constraint) -> list[str]:
    source = None if constraint.tools else constraint.source  # it is described with the tools
    return wording.of_source(source, text, constraint.descriptions)


def _example_turns(shown: Shown, ask: Callable[[str], str]) -> list[Message]:
    messages: list[Message] = []
    for text, answer in shown:
        messages += turns([ask(text)])
        if isinstance(answer, str):
            said = answer
        elif answer:
            called = {"role": "assistant", "tool_calls": answer}
            results = [{"role": "tool", "content": wording.CALL_RESULT}] * len(answer)
            messages += checked_messages([called, *results])
            said = wording.CALL_DONE
        else:
            said = wording.NO_CALL
        messages.append({"role": "assistant", "content": said})
    return messages

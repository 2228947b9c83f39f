"""The answer to a request with tools: calls, or a plain reply if none is made."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Collection
from typing import Any, Final

from tokentrie.constraints.quoting import call_sources
from tokentrie.constraints.schema.shapes import Path
from tokentrie.constraints.tools.definitions import Toolset
from tokentrie.decode.answer import Answer
from tokentrie.decode.doubts import Judge
from tokentrie.decode.loop import Outcome
from tokentrie.decode.query import Job
from tokentrie.decode.tool_passage import ToolPassage, WrittenCall
from tokentrie.events import CallDone, CallStart, CallText, field_name
from tokentrie.evidence.arguments import Step
from tokentrie.evidence.reasons import UNSURE
from tokentrie.result import Result, ToolCall, WithheldCall

# A model that was set on calling, and is made to reply, otherwise says that it has done the deed.
_APOLOGIES: Final = {
    **{"en": "I'm sorry,", "de": "Es tut mir leid,", "fr": "Je suis désolé,", "es": "Lo siento,"},
    **{"it": "Mi dispiace,", "pt": "Desculpe,", "nl": "Het spijt me,", "ru": "Извините,"},
    **{"zh": "抱歉\uff0c", "ja": "申し訳ありませんが、", "ko": "죄송하지만"},
}
_SET_ON_CALLING: Final = 0.9


class ToolAnswer(Answer):
    """With a `judge`, each call is passed on once it is whole and has not been withheld."""

    def __init__(self, *arguments: Any, toolset: Toolset, judge: Judge | None) -> None:
        super().__init__(*arguments)
        self._toolset, self._judge = toolset, judge
        self._made: list[WrittenCall] = []
        self._withheld: list[WithheldCall] = []
        self._doubt = 0.0  # the chance that the likeliest withheld call was right after all
        self._apology = ""
        self._trust = 1.0  # the least chance that a call which was made was asked for
        self._sent: int | None = None  # characters of the call under way, once it has started

    def _write_answer(self, lead: bytes, opening: str) -> Job[Outcome]:
        writer, toolset, plain = self._writer, self._toolset, self._passage
        prompt, framing = list(writer.tokens), self._framing
        if self._judge and not (self._reasoning or opening):
            yield from self._judge.listen(writer, framing.reply_opening, self._scorer)
        if opening and toolset.reply:
            writer.tokens += framing.reply_opening
        self._passage = self._calls = passage = ToolPassage(plain, toolset, self._follow)
        try:
            outcome = yield from self._write_into(passage, lead, opening)
            if outcome != "whole" and passage.is_call and not passage.is_whole:
                outcome = "cut"
            if outcome == "cut" and passage.is_call:
                raise self._limit_error(passage.call_text)
        finally:
            passage.on_calls = None  # a cycle
        passage.flush()
        if self._made or not self._withheld:
            return outcome
        assert toolset.reply
        # The model goes on from where it began to call, and now has to reply.
        self._prose += passage.text
        writer.tokens[:] = writer.tokens[: passage.prose_end] if passage.text else prompt
        writer.tokens += framing.reply_opening
        self._passage = plain
        self._constraint = dataclasses.replace(self._constraint, language=toolset.reply, tools=None)
        apology = self._apology if self._constraint.is_free_text else ""
        return (yield from self._write_into(plain, b"" if passage.text else lead, apology))

    def _follow(self) -> None:
        for call in self._calls.calls[len(self._made) + len(self._withheld) :]:
            if self._judge and not call.is_whole:
                return
            if self._judge and (withheld := self._review(call, self._judge)):
                self._withheld.append(withheld)
                continue
            self._send(call)
            if call.is_whole:
                self._made.append(call)

    def _review(self, call: WrittenCall, judge: Judge) -> WithheldCall | None:
        passage, tokens = self._calls, self._writer.tokens
        odds = passage.odds
        assert odds
        steps = [
            Step(start, stop, odds.chance(at, tokens), odds.outlooks[at].legal_share)
            for start, stop, at in call.decisions
        ]
        calling = 1.0 if passage.text else max(self._chance_of_calling(), judge.least_calling)
        verdict = judge.review(call.name, call.arguments, steps, calling)
        if not verdict.reason:
            self._trust = min(self._trust, verdict.chance)
            return None
        self._doubt = max(self._doubt, verdict.chance)
        if not passage.text and calling > _SET_ON_CALLING:
            self._apology = _APOLOGIES.get(judge.language(call.name), "")
        made_up = () if verdict.reason == UNSURE else {*verdict.paths}
        understood = _without(json.loads(call.arguments), made_up)
        fields = tuple(map(field_name, verdict.paths))
        return WithheldCall(call.id, call.name, understood, verdict.reason, fields)

    def _chance_of_calling(self) -> float:
        """At the first decision, among the legal tokens."""
        odds = self._calls.odds
        assert odds
        if self._settings.prefill or not odds.outlooks:
            return float(bool(self._calls.calls))
        first, openings = next(iter(odds.outlooks.values())), self._toolset.calls.start().allowed()
        weights = {token: first.weights[token] for token in first.legal}
        # Some formats begin a reply as they do a call.
        shared = () if self._calls.calls else self._framing.reply_opening[:1]
        calling = sum(
            w for token, w in weights.items() if token in openings and token not in shared
        )
        return calling / (sum(weights.values()) + first.rest)

    def _send(self, call: WrittenCall) -> None:
        index, send = len(self._made), self._on_text or (lambda _: None)
        if self._sent is None:
            send((CallStart(index, call.id, call.name), False))
        if text := call.arguments[self._sent :]:
            send((CallText(index, text), False))
        self._sent = None if call.is_whole else len(call.arguments)
        if call.is_whole and self._on_text:
            send((CallDone(index, call.id, call.name, json.loads(call.arguments)), False))

    def _result(self, outcome: Outcome) -> Result:
        withheld = tuple(self._withheld)
        if not self._made:
            result = super()._result(outcome)
            chance = 1 - (self._doubt if withheld else self._chance_of_calling())
            if not self._constraint.is_free_text:  # the first decision is then among its own
                chance = (result.probability or 0.0) * (chance if withheld else 1.0)
            return dataclasses.replace(result, probability=chance, withheld_calls=withheld)
        odds = self._calls.odds
        assert odds
        chance = odds.probability(self._writer.tokens, since=self._calls.prose_end)
        load: dict[str, Any] = {
            name: tool.parameters.load for name, tool in self._toolset.named.items()
        }
        return Result(
            None,
            "",
            "tool_calls" if outcome == "whole" else "length",
            self._stats(),
            reasoning=self._reasoning,
            prose=self._prose + self._calls.text,
            tool_calls=tuple(ToolCall(c.id, c.name, load[c.name](c.arguments)) for c in self._made),
            probability=chance * self._trust,
            withheld_calls=withheld,
            sources={**call_sources(self._constraint, ((c.name, c.arguments) for c in self._made))},
        )


def _without(value: Any, paths: Collection[Path], at: Path = ()) -> Any:
    if not any(path[: len(at)] == at for path in paths):
        return value
    members = value.items() if isinstance(value, dict) else enumerate(value)
    kept = {k: _without(each, paths, (*at, k)) for k, each in members if (*at, k) not in paths}
    return kept if isinstance(value, dict) else [*kept.values()]

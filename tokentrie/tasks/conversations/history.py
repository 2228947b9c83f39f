"""Answers the last message of a conversation.

There are three ways to read it: alone, as one text with the turns that are still open, or as a
follow-up to the latest calls. `Tracker` finds those turns and calls, and picks a reading.
"""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Final, cast

from tokentrie.evidence.references import QUALIFIERS
from tokentrie.examples.validity import Gap
from tokentrie.messages import Turn
from tokentrie.result import Source
from tokentrie.tasks.conversations.discourse import DiscourseCues
from tokentrie.tasks.conversations.follow_ups import FollowUp
from tokentrie.tasks.conversations.frames import Frame
from tokentrie.tasks.conversations.habits import Habits
from tokentrie.tasks.conversations.matching import Call
from tokentrie.tasks.conversations.texts import LONGEST_TURN, MOST_TURNS, Latest
from tokentrie.tasks.decisions import Belief, Decider, Decision
from tokentrie.tasks.encoder.utterance import Layers, Utterance
from tokentrie.tasks.heads.fitting import Linear
from tokentrie.tasks.plans.clauses import scalars
from tokentrie.tasks.plans.drafts import Draft
from tokentrie.tasks.plans.filling import Filler, Filling
from tokentrie.tasks.plans.gaps import Settled
from tokentrie.tasks.plans.locating import locate_anyhow
from tokentrie.tasks.plans.renaming import conformed
from tokentrie.tasks.settings import FOLLOW_UPS

_BARE: Final = 3  # words
_MOST_ASIDES: Final = 3  # turns without a call, such as thanks, that a follow-up reaches across


@dataclass(frozen=True, slots=True)
class Tracker:
    """Tracks the state of a dialogue with a task's heads. It keeps nothing between requests."""

    filler: Filler
    frames: Mapping[str, Frame]
    decider: Decider
    heads: Sequence[Linear]
    layers: Layers
    habits: Habits
    read: Callable[[Utterance], float]
    """Runs the encoder over an earlier turn, and returns its chance of being in scope."""

    def decide(self, text: Utterance, in_scope: float) -> Decision:
        decision = self._decide(text, in_scope, {})
        if not (isinstance(text, Latest) and text.recent[0].calls and decision.beliefs):
            return decision
        # A call that the app has already made for this message is not made again.
        made, calls = [call for _, call in text.recent[0].calls], self._calls(decision)
        calls = [
            c.unasked() if {"name": c.name, "arguments": c.arguments} in made else c for c in calls
        ]
        return self._believing(decision, calls)

    def _decide(self, text: Utterance, in_scope: float, known: dict[int, list[Call]]) -> Decision:
        """`known` has the calls of the earlier turns that have been read again, by message."""
        alone = self._alone(text, in_scope)
        if not isinstance(text, Latest) or not text.earlier or len(text.string) > LONGEST_TURN:
            return alone
        filling, calls = Filling(self.filler, text, self.heads, self.layers), self._calls(alone)
        follow_up = FollowUp(filling, self.frames, self.decider.acts, self.habits.marks, calls)
        last, cues = text.earlier[0], follow_up.cues
        is_answer = "?" in last.reply and not (last.calls or cues.has_verb or cues.is_linked)
        joint = self._together(text, follow_up, calls, self._open_turns(text))
        # Only the question tells what a bare value is for.
        is_bare = (
            is_answer and len(cues.content) <= 1 and len(text.words) <= _BARE and not cues.agrees
        )
        if joint and not (is_bare or any(call.lacks for call in self._calls(joint))):
            return joint
        waiting = self._left_waiting(text, known) if last.calls and "?" in last.reply else []
        is_closed = last.calls and not waiting
        if not self.frames or follow_up.stands_alone(None if is_closed else last.reply):
            return joint or alone
        earlier, question = waiting or self._earlier(text, known), "" if is_closed else last.reply
        found = follow_up.calls(earlier, last.said[:LONGEST_TURN], question) if earlier else None
        if found and "?" in last.reply and not any(call.lacks for call in earlier):
            # After "Shall I turn off the TV?", "it" is no longer the thing of the last call.
            is_offer = cues.agrees or any(self._differs(text, call) for call in earlier)
            found = [call.scaled(0) for call in found] if is_offer and not cues.amends else found
        decision = alone if found is None else self._decision(text, found)
        if found and not any(call.lacks for call in found):
            return decision
        if is_answer and not (joint or _is_made(decision) or cues.words & QUALIFIERS):
            # The app may have asked about a call that these heads would not have found.
            joint = self._together(text, follow_up, calls, 2)
            return joint if joint and _is_made(joint) else decision
        return decision if not joint or (found and not _is_made(joint)) else joint

    def _alone(self, text: Utterance, in_scope: float) -> Decision:
        return self.decider.decide(text, self.filler.fill(text, self.heads, self.layers), in_scope)

    def _before(self, text: Latest, at: int) -> Decision:
        """The answer that the exchange had at an earlier turn."""
        then = Latest(text.earlier[at:], text.language, text.now)
        own = then.exchange() or then
        return self._alone(own, self.read(own))

    def _open_turns(self, text: Latest) -> int:
        """How many turns are read with the last: back to a full answer that got no question."""
        if not self.habits.has_exchanges:
            return 0
        for at, (later, turn) in enumerate(itertools.pairwise(text.recent)):
            if "?" in turn.reply or turn.calls or not (self.frames and self.habits.ends_in_news):
                continue
            cues = DiscourseCues(text.like(later.said[:LONGEST_TURN]), ())
            if not (cues.amends or cues.agrees):
                return at if _is_made(self._before(text, at)) else MOST_TURNS
        return MOST_TURNS

    def _together(
        self, text: Latest, follow_up: FollowUp, alone: Sequence[Call], most: int
    ) -> Decision | None:
        """The answer to the open turns as one text. None if the last is a command of its own."""
        if not (exchange := text.exchange(most)):
            return None
        decision = self._alone(exchange, self.read(exchange))
        sources, cues = decision.draft.sources, follow_up.cues
        sources |= {path: exchange.source(each) for path, each in sources.items()}
        if not (self.habits.ends_in_news and (calls := self._calls(decision))):
            return None if self.filler.calls and follow_up.is_sure else decision
        is_same = [call.name for call in calls] == [call.name for call in alone]
        if follow_up.is_sure and cues.content and not (is_same and _is_made(decision)):
            return None
        # A source without a message's index is in the last message.
        gives = any(len(each) == 2 for each in sources.values())
        if cues.declines or (not gives and not self.habits.has_exchanges):
            return self._believing(decision, [call.unasked() for call in calls])
        if gives:
            doubted = [call.scaled(0) for call in calls]
            return self._believing(decision, doubted) if cues.denies else decision
        if cues.agrees:  # perhaps to other values
            calls = [call.scaled(not self._differs(text, call)) for call in calls]
        elif cues.denies or self._before(text, 0).draft.text == decision.draft.text:
            calls = [call.unasked() for call in calls]
        return self._believing(decision, calls)

    def _differs(self, text: Latest, call: Call) -> bool:
        """Whether the assistant's last words have a name, day or time that is not the call's."""
        if not (frame := self.frames.get(call.name)):
            return False
        reply = text.like(text.earlier[0].reply[-LONGEST_TURN:])
        for key, slot in frame.slots.items():
            if (reader := slot.reader) and key in call.arguments and "number" not in reader.kinds:
                found = reader.candidates(reply, reply.whole, ())
                strong = (span for span, (each, _) in found.expressions.items() if not each.is_weak)
                values = [reader.read(reply, span, found).value for span in (*found.names, *strong)]
                held = [*scalars([*call.arguments.values()])]
                if values and not isinstance(values[-1], Gap) and values[-1] not in held:
                    return True
        return False

    def _believing(self, decision: Decision, calls: Sequence[Call]) -> Decision:
        beliefs = [call.belief for call in calls]
        return self.decider.believing(decision.draft, beliefs, decision.in_scope)

    def _earlier(self, text: Latest, known: dict[int, list[Call]]) -> list[Call]:
        """The calls of the latest turn that has any. An incomplete one waits for only one turn."""
        for at, turn in enumerate(text.earlier[: _MOST_ASIDES + 1]):
            if turn.calls:
                return [*self._recorded(text, turn)]
            if len(turn.said) > LONGEST_TURN:
                break
            calls = self._read_again(text, at, known)
            if any(call.lacks for call in calls) and "?" in turn.reply:
                return [] if at else calls
            if any(call.belief.right >= FOLLOW_UPS.least_meant for call in calls):
                return [call for call in calls if not (at and call.lacks)]
        return []

    def _left_waiting(self, text: Latest, known: dict[int, list[Call]]) -> list[Call]:
        """The last turn's incomplete calls, where the app made only its other ones."""
        turn = text.earlier[0]
        calls = self._read_again(text, 0, known) if len(turn.said) <= LONGEST_TURN else []
        unmade = Counter(call.name for call in calls) - Counter(c["name"] for _, c in turn.calls)
        return [call for call in calls if call.lacks and call.name in unmade]

    def _read_again(self, text: Latest, at: int, known: dict[int, list[Call]]) -> list[Call]:
        if (message := text.earlier[at].message) not in known:
            said = Latest(text.earlier[at:], text.language, text.now)
            calls = self._calls(self._decide(said, self.read(said), known))
            known[message] = [_from_message(call, message) for call in calls]
        return known[message]

    def _recorded(self, text: Utterance, turn: Turn) -> Iterator[Call]:
        """The calls that the app put into the history, each with its values' sources."""
        said = text.like(turn.said[:LONGEST_TURN])
        for message, call in turn.calls:
            arguments = {key: each for key, each in call["arguments"].items() if each is not None}
            sources: dict[str, Source] = {}
            for key, value in arguments.items():
                sources[key] = 0, 0, message
                is_scalar = isinstance(value, str | int | float)
                if is_scalar and (places := locate_anyhow(said, said.whole, value)):
                    sources[key] = (*said.characters(places[0]), turn.message)
            yield Call(call["name"], arguments, sources)

    def _calls(self, decision: Decision) -> list[Call]:
        draft, form = decision.draft, self.filler.form
        if not form.makes_calls:
            belief = Belief(1, decision.probability)
            is_object = isinstance(draft.value, dict)
            return [Call("", draft.value, draft.sources, belief)] if is_object else []
        calls = []
        for at, belief in enumerate(decision.beliefs):
            prefix, (name, arguments) = f"[{at}].arguments.", draft.value[at].values()
            own = {
                k.removeprefix(prefix): s for k, s in draft.sources.items() if k.startswith(prefix)
            }
            calls.append(Call(name, arguments if isinstance(arguments, dict) else {}, own, belief))
        return calls

    def _decision(self, text: Utterance, calls: Sequence[Call]) -> Decision:
        form, draft, found = self.filler.form, Draft(), []
        for at, call in enumerate(calls):
            frame, prefix = self.frames[call.name], f"[{at}]." * form.makes_calls
            found.append(frame.packed(call.arguments))
            draft.sources |= {prefix + frame.path(k): call.sources[k] for k in call.sources}
            draft.confidence |= {prefix + frame.path(k): call.belief.right for k in call.arguments}
        draft.value = conformed(found if form.makes_calls else found[0], form.shapes, form.validity)
        self.filler.check(draft, text)
        return self.decider.believing(draft, [call.belief for call in calls])


def _is_made(decision: Decision) -> bool:
    outcome = decision.outcome
    return isinstance(outcome, Settled) and bool(outcome.value) and not outcome.withheld


def _from_message(call: Call, message: int) -> Call:
    sources = {key: (*each, message)[:3] for key, each in call.sources.items()}
    return call._replace(sources=cast("dict[str, Source]", sources))

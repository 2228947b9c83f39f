"""What becomes of a draft, and how likely that is to be right. Requests and reports share it."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Mapping
from typing import TYPE_CHECKING, Final, NamedTuple

from tokentrie.errors import NoAnswerError
from tokentrie.evidence import reasons
from tokentrie.examples.forms import Form
from tokentrie.examples.validity import Gap
from tokentrie.tasks.encoder.utterance import Utterance
from tokentrie.tasks.heads.calibration import PlattScaling
from tokentrie.tasks.heads.scope import ScopeDetector
from tokentrie.tasks.plans.drafts import Draft
from tokentrie.tasks.plans.gaps import Fault, Settled, fault_of, settle, withholding
from tokentrie.tasks.settings import CALLS

if TYPE_CHECKING:
    from tokentrie.tasks.acting.acts import ActDetector

UNCHECKED: Final = -1.0
"""As a threshold, it has every call made that has its arguments."""


class Belief(NamedTuple):
    """How likely one call is to be wanted."""

    asked: float
    """The chance that the text asks for it."""
    right: float
    """The chance that its tool and arguments are those that the text speaks of."""


class Decision(NamedTuple):
    draft: Draft
    outcome: Settled | NoAnswerError
    probability: float
    """The chance that the outcome is right, apart from what a model writes."""
    in_scope: float
    """The chance that the text is of the examples' kind."""
    beliefs: list[Belief]


class Decider(NamedTuple):
    """Turns drafts into answers, refusals and withheld calls."""

    form: Form
    generated: Collection[Gap]
    scope: ScopeDetector
    correction: PlattScaling
    acts: ActDetector | None

    def decide(self, text: Utterance, draft: Draft, in_scope: float) -> Decision:
        calls = draft.value if draft.commands and isinstance(draft.value, list) else ()
        if calls and not any(isinstance(call, Gap) for call in calls):
            return self.believing(draft, [*self._beliefs(text, draft, in_scope)], in_scope)
        in_scope, probability, declines = self.scope.verdict(
            in_scope, draft.chance, self.correction, is_none=draft.value is None
        )
        if self.form.makes_calls and draft.value == []:  # which suits a strange text as well
            probability += 1 - in_scope
        draft = Draft(None, self.form.text(None)) if declines else draft
        outcome = Settled(draft.value) if draft.text else settle(draft.value, self.generated)
        return Decision(draft, outcome, probability, in_scope, [])

    def believing(self, draft: Draft, beliefs: list[Belief], in_scope: float = 1) -> Decision:
        """Decides on a draft of calls, or of one object, given a belief in each."""
        if not self.form.makes_calls:
            outcome = Settled(draft.value) if draft.text else settle(draft.value, self.generated)
            ((asked, right),) = beliefs
            if draft.text and not asked * right:
                outcome = NoAnswerError(
                    reasons.UNSURE if asked else reasons.NOT_ASKED, (), draft.value
                )
            return Decision(draft, outcome, asked * right, in_scope, [])
        decision = Decision(draft, Settled(draft.value), 1, in_scope, beliefs)
        return self.held_to(decision, reasons.thresholds(None, self.form.tool_names))

    def _beliefs(self, text: Utterance, draft: Draft, in_scope: float) -> Iterator[Belief]:
        tools, commands = [call["name"] for call in draft.value], draft.commands
        asked = self.acts.asked(text, tools, commands) if self.acts else [1.0] * len(tools)
        for own, tool, command in zip(asked, tools, commands, strict=True):
            is_its_thing = self.acts.things.chance(text, tool, command) if self.acts else 1
            is_near = in_scope**CALLS.scope_power if command.values else in_scope
            yield Belief(own, is_near * is_its_thing * self.correction(command.chance))

    def held_to(self, decision: Decision, thresholds: Mapping[str, float]) -> Decision:
        """The same decision, with only the calls that reach their tools' thresholds."""
        if not decision.beliefs:
            return decision
        draft, faults, chances = decision.draft, list[Fault | None](), []
        for call, (asked, right) in zip(draft.value, decision.beliefs, strict=True):
            lacking = None if draft.text else fault_of(call["arguments"], self.generated)
            is_doubted = asked * right < thresholds[call["name"]]
            if asked < 0.5 and thresholds[call["name"]] != UNCHECKED:
                faults.append((reasons.NOT_ASKED, ()))
            else:
                faults.append(lacking or ((reasons.UNSURE, ()) if is_doubted else None))
            # A call that lacks a value is wanted only if the heads were wrong about that.
            wanted = asked * (min(max(1 - right, 0.1), 0.5) if lacking else right)
            chances.append(1 - wanted if faults[-1] else wanted)
        outcome = withholding(draft.value, faults)
        return decision._replace(outcome=outcome, probability=math.prod(chances))

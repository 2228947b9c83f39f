"""Decides whether a prompted call is made or withheld. `benchmarks/acting.py` measures this.

A small model calls a tool whenever it has one. But it is sure of the values that it copies, and
unsure of those that it makes up. So a value counts against a call if the conversation does not hold
it, by as much as the model was unsure of it. A call is never changed: it is made or withheld.
"""

from __future__ import annotations

import contextlib
import math
import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Final, NamedTuple

from tokentrie.constraints.schema import shapes
from tokentrie.constraints.tools.definitions import Toolset
from tokentrie.decode.loop import Writer
from tokentrie.decode.query import Job, Query
from tokentrie.decode.scoring import Scorer
from tokentrie.evidence import reasons
from tokentrie.evidence.arguments import (
    LEAST_LEGAL,
    Argument,
    Step,
    arguments_of,
    constants_of,
    forms_at,
)
from tokentrie.evidence.clauses import is_unasked
from tokentrie.evidence.mentions import Mentions
from tokentrie.evidence.purposes import ProposedCall, Purpose, purpose_of
from tokentrie.evidence.references import PLACE_FIELDS
from tokentrie.evidence.request import Request
from tokentrie.evidence.words import words_of
from tokentrie.values.lexicon import SECONDS

_CERTAIN: Final = 0.998
"""A model that is this sure of calling may choose values itself, unless the tool acts."""

# Small models are too sure of their calls. These powers bring 0.7 and 0.85 down to an even chance.
_ACTING_POWER: Final = 2
_REFUSAL_POWER: Final = 4
_READING_POWER: Final = 1.25  # A look-up does little harm, and may need what the model knows.
_EVEN: Final = 0.5

_USUAL_CALLING: Final = 0.99
_MOST_WORDS: Final = 4  # A longer text is composed, and has no one right wording.
_REMARKS: Final = frozenset(("label", "title", "name", "description", "note", "reason", "comment"))
"""Optional strings that change nothing of what is done."""
_EXCLUDING: Final = re.compile(r"(?i)exclu|except|skip|ignor|avoid|without|(?<![a-z])(?:old|from)")
"""In the name of an argument that is there for what the user rules out."""
_UNITS: Final = {f"{unit}s": SECONDS[unit] for unit in ("second", "minute", "hour")}

_PROMISE: Final = b"Understood, I will"
_REFUSALS: Final = (b" not", b" never", b" refrain", b" avoid", b" leave", b" skip")


class Context(NamedTuple):
    texts: Sequence[str]
    """Where a value may have come from."""
    request: str
    """The user's message, if that is what the model answers; empty after a tool's result."""


class Verdict(NamedTuple):
    chance: float
    """The probability that the call was asked for with these arguments."""
    reason: str = ""
    """Empty if the call is to be made."""
    paths: Sequence[shapes.Path] = ()
    """Those of the values at fault."""


class _Doubt(NamedTuple):
    path: shapes.Path
    chance: float
    reason: str
    is_fault: bool = False
    """Whether it withholds the call at any `min_probability`."""


class Judge:
    """Reviews the calls that a model writes for one request."""

    def __init__(
        self,
        context: Context,
        toolset: Toolset,
        thresholds: Mapping[str, float],
        request: Request,
        *,
        knows_tools: bool,
    ) -> None:
        self._context, self._toolset, self._thresholds = context, toolset, thresholds
        self._request = request
        self.least_calling = 0.0 if knows_tools else _USUAL_CALLING
        """A floor for the chance of calling. A model that is new to tools always hesitates."""
        self._refusal = 0.0  # the chance that the user asked for something not to be done
        self._invented: dict[shapes.Path, float] = {}
        """The chances of the values that earlier calls made up, which later ones may copy."""

    def listen(self, writer: Writer, opening: Sequence[int], scorer: Scorer) -> Job[None]:
        """Finds how likely the reply to a short command would be a promise not to act."""
        vocabulary, everything = writer.vocabulary, scorer.everything
        tokens = [*writer.tokens, *opening, *vocabulary.tokenize(_PROMISE)]
        is_cheap = scorer.branching and len(tokens) < writer.limit  # it has to be taken back
        if is_cheap and self._request.is_single_command:
            (logits,) = yield Query(tokens, everything, writer.stats)
            words = [one for one, *rest in map(vocabulary.tokenize, _REFUSALS) if not rest]
            with contextlib.suppress(FloatingPointError):  # the first decision reports it
                total = everything.log_total(logits)
                self._refusal = sum(math.exp(logits[word] - total) for word in words)

    def language(self, name: str) -> str:
        """The language of the request for this tool. Empty if it is unclear."""
        description = self._toolset.named[name].description
        return self._request.language(self._purpose(name), description)

    def _purpose(self, name: str) -> Purpose:
        return purpose_of(name, self._toolset.named[name].description, self._keys(name))

    def _keys(self, name: str) -> tuple[str, ...]:
        roots = shapes.leaves(self._toolset.parameters[name].shape)
        return tuple(
            key for root in roots if isinstance(root, shapes.Object) for key in root.fields
        )

    def review(self, name: str, arguments: str, steps: Sequence[Step], calling: float) -> Verdict:
        """`arguments` is JSON, and `calling` is the probability of the choice to call at all."""
        found = [*arguments_of(arguments, steps, self._toolset.parameters[name].shape)]
        call = ProposedCall(
            self._purpose(name),
            [each.value for each in found if not each.is_text],
            [each.value for each in found if each.is_text],
        )
        request = self._request
        if request.text and (is_unasked(call, request) or self._is_excluded(name, found, call)):
            return Verdict(0.0, reasons.NOT_ASKED)
        # A "not" may belong to a phrase, as in "Tell Kim not to come".
        has_phrase = any(" " in text for text in call.texts)
        willing = 1.0 if has_phrase else (1 - self._refusal) ** _REFUSAL_POWER
        if willing < _EVEN:
            return Verdict(willing, reasons.NOT_ASKED)
        is_weighed = bool(request.text) and (calling < _CERTAIN or call.purpose.acts)
        doubts = [doubt for each in found if (doubt := self._doubt(each, call))]
        doubts = [doubt for doubt in doubts if doubt.is_fault or is_weighed]
        doubts += self._omitted_places(name, found, call)
        asked = math.prod((each.chance for each in doubts), start=calling if is_weighed else 1.0)
        power = _ACTING_POWER if call.purpose.acts else _READING_POWER
        chance = asked**power * willing
        if chance >= self._thresholds[name] and not any(each.is_fault for each in doubts):
            return Verdict(chance)
        if not (blamed := [d for d in doubts if d.is_fault or d.chance**power < _EVEN]):
            return Verdict(chance, reasons.UNSURE, [each.path for each in doubts])
        paths = [each.path for each in blamed]
        self._invented |= dict.fromkeys(paths, asked)
        # As for a task, what the text says wrongly counts before what it leaves out.
        wrong = (each.reason for each in blamed if each.reason != reasons.MISSING)
        return Verdict(chance, next(wrong, reasons.MISSING), paths)

    def _is_excluded(self, name: str, found: Sequence[Argument], call: ProposedCall) -> bool:
        """Whether it acts on something that was ruled out, by its name or as one of all."""
        keys = {key for each in found for key in each.path if isinstance(key, str)}
        if not call.purpose.acts or any(map(_EXCLUDING.search, keys)):
            return False
        for each in found:
            if not isinstance(each.value, bool):
                own = str(each.value)
                out = self._request.excluded([*map(str, each.constants), own])
                if own in out or (out and own.lower() == "all"):
                    return True
        if not PLACE_FIELDS.isdisjoint(keys):
            return False
        # Without a place, the call would act on all of them.
        root, omitted = self._toolset.parameters[name].shape, PLACE_FIELDS & {*self._keys(name)}
        places = [str(each) for key in omitted for each in constants_of(forms_at(root, (key,))[0])]
        return bool(places and self._request.excluded(places))

    def _doubt(self, argument: Argument, call: ProposedCall) -> _Doubt | None:
        """What counts against a value, if anything does. The first rule that applies decides."""
        path, value, acts = argument.path, argument.value, call.purpose.acts
        if isinstance(value, bool) or argument.is_everywhere:
            return None
        if argument.is_required and self._is_left_blank(argument, call):
            return _Doubt(path, 0.0, reasons.MISSING, is_fault=True)
        if argument.is_person and isinstance(value, str) and self._request.uses_as_noun(value):
            return _Doubt(path, 0.0, reasons.UNKNOWN, is_fault=True)
        unlikely = min(argument.chance, _EVEN)
        lengths = self._lengths(argument)
        is_only_number = sum(type(each) in (int, float) for each in call.values) == 1
        if acts and is_only_number and len(lengths) == 1 and value not in lengths:
            fits = argument.has_in_range(lengths.pop())
            return _Doubt(path, unlikely, reasons.UNSURE if fits else reasons.OUT_OF_RANGE)
        is_composed = argument.is_text and len(words_of(value)) > _MOST_WORDS
        if is_composed or value in lengths or value in self._said:
            return None
        reason = self._reason(argument, call)
        lost_sign = not isinstance(value, str) and -value in self._request.numbers and value > 0
        if argument.was_overruled or lost_sign:
            return _Doubt(path, min(argument.legal_share, LEAST_LEGAL), reason, is_fault=True)
        if len(argument.constants) == 1:
            return None
        if acts and reason == reasons.OUT_OF_RANGE:
            return _Doubt(path, unlikely, reason)
        if acts and self._request.names_one_of(argument.constants):
            return _Doubt(path, unlikely, reasons.UNSURE)
        chance = argument.chance * self._invented.get(path, 1.0)
        if argument.is_required or len(path) > 1:
            return _Doubt(path, chance, reason)
        if acts and isinstance(value, str) and value and path[0] not in _REMARKS:
            return _Doubt(path, min(chance, argument.chance_with_key), reason)
        return None

    def _is_left_blank(self, argument: Argument, call: ProposedCall) -> bool:
        """Whether the request has no words for the value, however sure the model is of it."""
        request = self._request
        if argument.is_text and request.trails_off_with(argument.value):
            return True
        if len(argument.constants) == 1 or request.shares_word(argument.value):
            return False
        # A number or a text may be worked out from earlier turns, which follow a system message.
        may_be_bare = call.purpose.acts and (argument.constants or len(self._context.texts) <= 2)
        has_gap = request.is_cut_short or bool(may_be_bare and request.is_bare(call))
        return has_gap and argument.value not in self._said

    def _lengths(self, argument: Argument) -> set[float]:
        """The request's durations in the field's unit: "five hours" is not 5 minutes."""
        units = [_UNITS[word] for word in words_of(str(argument.path[-1])) if word in _UNITS]
        if len(units) != 1 or isinstance(argument.value, str):
            return set()
        return {seconds / units[0] for seconds in self._request.seconds}

    def _omitted_places(
        self, name: str, found: Sequence[Argument], call: ProposedCall
    ) -> list[_Doubt]:
        """Without its room, a call for the lights is one for all of them."""
        written = any(each.is_place and not each.is_everywhere for each in found)
        omitted = [] if written else [key for key in self._keys(name) if key in PLACE_FIELDS]
        if not (omitted and call.purpose.acts and self._request.names_other_place(call)):
            return []
        return [_Doubt((omitted[0],), 0.0, reasons.UNKNOWN, is_fault=True)]

    def _reason(self, argument: Argument, call: ProposedCall) -> str:
        """Why the model may have had to make the value up."""
        if isinstance(argument.value, str) and not argument.value[:1].isdigit():
            is_limited = not argument.is_text or argument.was_overruled
            is_other = is_limited and self._request.names_something_else(call)
            is_other |= argument.is_place and self._request.names_other_place(call)
            return reasons.UNKNOWN if is_other else reasons.MISSING
        if not (spare := self._request.numbers - {*call.values}):
            return reasons.MISSING
        fits = isinstance(argument.value, str) or any(map(argument.has_in_range, spare))
        return reasons.UNSURE if fits and not argument.was_overruled else reasons.OUT_OF_RANGE

    @cached_property
    def _said(self) -> Mentions:
        return Mentions(self._context.texts, self._request.lexicons)

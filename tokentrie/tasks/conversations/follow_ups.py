"""Answers a text such as "and the hall too" or "turn it off" from the calls before it.

A text is first answered alone. That answer stands unless the text depends on an earlier turn: as
the answer to a question, as new values for the same tool, or as another tool for the same thing.
"""

from __future__ import annotations

import functools
from collections.abc import Collection, Mapping, Sequence
from typing import Final

from tokentrie.evidence import references
from tokentrie.evidence.cues import switches_in
from tokentrie.evidence.names import Names, digest
from tokentrie.tasks.acting.acts import ActDetector
from tokentrie.tasks.conversations.discourse import DiscourseCues
from tokentrie.tasks.conversations.frames import Frame
from tokentrie.tasks.conversations.matching import Call, FrameMatcher
from tokentrie.tasks.decisions import Belief
from tokentrie.tasks.plans.filling import Filling
from tokentrie.tasks.plans.plan import Branch
from tokentrie.tasks.settings import FOLLOW_UPS

_SHORT: Final = 4  # words of an answer that needs no question mark before it
_INCOMPLETE: Final = 0.1  # the factor on a tool's chance if its call would lack a value


class FollowUp:
    def __init__(
        self,
        filling: Filling,
        frames: Mapping[str, Frame],
        acts: ActDetector | None,
        marks: Collection[str],
        alone: Sequence[Call],
    ) -> None:
        """`alone` has the calls of the text by itself."""
        self._filling, self._frames, self._alone = filling, frames, alone
        spans = [source[:2] for call in alone for source in call.sources.values()]
        # A tagger that must find a text takes all of one that it does not understand.
        if spans and any(call.lacks for call in alone):
            spans = [span for span in spans if span != filling.text.characters(filling.text.whole)]
        # It may also take the "no" of "no, from Bath" for the missing destination.
        said = filling.text.string
        spans = [(a, b) for a, b in spans if a or {*Names.words_of(said[:b])} - references.AMENDS]
        starts = enumerate(start for start, _ in filling.text.places)
        quoted = {at for at, start in starts for first, stop in spans if first <= start < stop}
        self.cues = DiscourseCues(filling.text, quoted, marks)
        self._matcher = FrameMatcher(filling, frames, acts, self.cues)
        self.is_sure = bool(alone) and all(call.is_sure for call in alone)
        self._is_whole = self.is_sure and bool(self.cues.content) and not self.cues.is_linked

    def stands_alone(self, reply: str | None) -> bool:
        """Whether earlier turns need not be read. `reply` is given if it may be a question."""
        may_answer = reply is not None and ("?" in reply or len(self.cues.said) <= _SHORT)
        return self._is_whole and not may_answer

    def calls(self, earlier: Sequence[Call], request: str, question: str) -> Sequence[Call] | None:
        """The text's calls after these, and after the last turn. None if it stands alone."""
        known = [call for call in earlier if call.name in self._frames]
        waiting = [call for call in known if call.lacks and call.belief.asked > 0.5]
        if waiting and (answered := self._answered(waiting[0], request, question)) is not None:
            return answered
        if self._is_whole or any(map(self._is_restated, known)):
            return None
        done = [call for call in known if not call.lacks]
        for follow in (self._same_tool, self._other_tool):
            if found := [calls for call in done if (calls := follow(call))]:
                # "Yes, make it $40" after that payment asks for no second one.
                may_repeat = self.cues.repeats or "?" in question or not done[0].name
                old = [] if may_repeat else [call[:2] for call in done]
                return [c.unasked() if c[:2] in old else c for c in self._settled(found, len(done))]
        return [call.scaled(0) for call in self._alone] if self._is_guess() else None

    def _is_restated(self, call: Call) -> bool:
        """Whether the text is a whole command for the same tool, even if it opens with "and"."""
        cues = self.cues
        if not self.is_sure or self._alone[0].name != call.name or cues.refers:
            return False
        _, arguments, sources, _ = self._alone[0]
        is_said = arguments.keys() <= sources.keys() or bool(switches_in(cues.words))
        return is_said and (cues.has_verb or bool(cues.content))

    def _settled(self, found: Sequence[Sequence[Call]], count: int) -> list[Call]:
        """After two things, "them" is clear and "it" is not. A number may fit only one."""
        distinct = [*{repr(each[:2]): each for calls in found for each in calls}.values()]
        words, fits_all = self.cues.words, len(found) == count
        if len(distinct) == len(found[0]):
            lacks_one = len(distinct) == 1 and words & references.SEVERAL
            is_clear = (fits_all or not self.cues.content) and not lacks_one
        else:
            is_clear = fits_all and bool(words & references.PLURALS)
        return distinct if is_clear else [call.scaled(0) for call in distinct]

    def _names_tool(self, frame: Frame) -> bool:
        """Whether the text has a word of this tool. A switch such as "off" does not count."""
        words = (self.cues.said[at] for at in self.cues.content)
        return any(digest([word]) in frame.words for word in words if not switches_in([word]))

    def _is_guess(self) -> bool:
        """Whether the text alone got a call though none of its words points to that tool."""
        frame = self._frames.get(self._alone[0].name) if len(self._alone) == 1 else None
        if not frame or not frame.name or self._names_tool(frame):
            return False
        cues, (_, arguments, sources, _) = self.cues, self._alone[0]
        names = [arguments[k] for k, slot in frame.slots.items() if k in sources and slot.is_named]
        is_bare = not cues.content and len(sources) == 1 and (cues.is_linked or not cues.has_verb)
        if not names:
            return cues.has_pronoun or is_bare
        return is_bare and sum(bool(each.holder(names[0])) for each in self._frames.values()) > 1

    def _answered(self, call: Call, request: str, question: str) -> list[Call] | None:
        """Completes a call that lacked a value. None if the text is another command instead."""
        frame, words, cues = self._frames[call.name], {*Names.words_of(question)}, self.cues
        if cues.declines:
            return None if self.is_sure and cues.content else [call.unasked()]
        lacking = [key for key in call.lacks if key in frame.slots]
        asked = max(lacking, key=lambda key: len(words & frame.slots[key].words), default=None)
        old = {key: value for key, value in call.arguments.items() if key not in call.lacks}
        match = self._matcher.match(frame, old, asked, request)
        # That the app asked back shows that it took the call for the right one.
        meant = call._replace(belief=Belief(1, max(call.belief.right, FOLLOW_UPS.asked_back)))
        is_optional_place = (
            asked and asked not in frame.required and not frame.slots[asked].is_thing
        )
        if is_optional_place and cues.means_everywhere:
            rest = {key: value for key, value in call.arguments.items() if key != asked}
            return [meant._replace(arguments=rest).scaled(FOLLOW_UPS.fragment)]
        if self.is_sure and (asked not in frame.dictated or cues.said[0] in references.AMENDS):
            other = self._frames.get(self._alone[0].name, frame)
            takes_anything = asked and frame.slots[asked].is_free
            if match.foreign or (takes_anything and other is not frame and self._names_tool(other)):
                return None
        given = match.fragment.given.keys()
        if not given or (match.foreign and given.isdisjoint(lacking)):
            is_other = self._alone and cues.content and not match.fragment.excludes
            return None if is_other else [call]
        return self._matcher.calls(match._replace(unknown=match.unknown[:1]), meant)

    def _same_tool(self, call: Call) -> list[Call]:
        """The call again with new values, as for "and the hall too" or "make it 20"."""
        cues, match = self.cues, self._matcher.match(self._frames[call.name], call.arguments)
        frame, fragment, foreign, unknown = match
        if foreign or (unknown and not (fragment.given and cues.is_linked)):
            return []
        things = [k for k in fragment.given if k in call.arguments and frame.slots[k].takes_words]
        is_told = cues.has_verb or bool(cues.content)
        # A bare "5" may be anything, and "pay Anna" is a new command that lacks its amount.
        has_own_verb = cues.verb_at in cues.content and cues.verb_at not in fragment.explained
        goes_on = (
            cues.refers
            or cues.has_also
            or fragment.excludes
            or (cues.continues and not has_own_verb)
        )
        if things and not goes_on:
            return []
        is_switched = all(type(value) is bool for value in fragment.values)
        if not (goes_on or cues.continues) and not (cues.is_switch if is_switched else is_told):
            return []
        is_counted = "a" in cues.said or "an" in cues.said
        if things and not cues.amends and (is_counted or frame.slots[things[0]].is_free):
            # After "six eggs", neither "and milk" nor "and a loaf" is six.
            needed, old = () if is_counted else frame.required, call.arguments.items()
            call = call._replace(
                arguments={k: v for k, v in old if k in needed or type(v) not in (int, float)}
            )
        calls = self._matcher.calls(match, call, 1 if is_told else call.belief.asked)
        return calls if fragment.given or cues.repeats else []

    def _other_tool(self, call: Call) -> list[Call]:
        """Another tool for the call's thing, as for "turn it off" or "dim it to 30"."""
        cues, before, found = self.cues, self._frames[call.name], []
        points = cues.has_pronoun or (cues.is_switch and not self._matcher.named)
        if not before.name or not (points or cues.has_there or cues.continues):
            return []
        for frame in self._frames.values():
            carried, chance = _carried(call, before, frame), self._chances[frame.name]
            is_related = (
                frame.subject & before.words or before.subject & frame.words or frame is before
            )
            is_same = points and any(frame.slots[key].is_thing for key in carried.arguments)
            if not ((is_related and (points or carried.arguments)) or is_same or cues.has_there):
                continue
            match = self._matcher.match(frame, {})
            given, odd = match.fragment.given.keys(), {*match.foreign, *match.unknown}
            # Words that the tool's examples lack leave it to the classifier.
            if odd and not (chance == max(self._chances.values()) and odd <= {*cues.content}):
                continue
            is_needed = not carried.arguments or carried.arguments.keys() - given
            if is_needed and (cues.content or given - carried.arguments.keys()):
                calls = self._matcher.calls(
                    match._replace(foreign=[]), carried.scaled(chance if odd else 1)
                )
                found.append((chance * (_INCOMPLETE if calls[0].lacks else 1), calls))
        best, calls = max(found, key=lambda each: each[0], default=(0, []))
        return [each.scaled(best / (sum(chance for chance, _ in found) or 1)) for each in calls]

    @functools.cached_property
    def _chances(self) -> dict[str, float]:
        """The classifier's probability of each tool, for the text alone."""
        items = self._filling.filler.calls
        if not items or not isinstance(body := items.body, Branch):
            return dict.fromkeys(self._frames, 1.0)
        chances = self._filling.tool_chances(body, self._filling.text.whole).tolist()
        return {name: chances[body.options.index(each.node)] for name, each in self._frames.items()}


def _carried(call: Call, before: Frame, frame: Frame) -> Call:
    """A call of `frame`, with the names among this call's arguments that it takes too."""
    keys: dict[str, str] = {}
    for key, value in call.arguments.items():
        if isinstance(value, str) and key in before.slots and key not in before.dictated:
            is_free = key in frame.slots and frame.slots[key].is_free
            own = key if is_free else before.slots[key].is_named and frame.holder(value, key)
            keys |= {own: key} if own else {}
    sources = {own: call.sources[key] for own, key in keys.items() if key in call.sources}
    arguments = {own: call.arguments[key] for own, key in keys.items()}
    return Call(frame.name, arguments, sources, call.belief)

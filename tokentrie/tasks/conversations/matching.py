"""Matches a text against one tool's frame, and updates an earlier call with its values."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Mapping
from typing import Any, Final, NamedTuple

from tokentrie.evidence import references
from tokentrie.evidence.cues import DIRECTIONS, is_opposed, switches_in
from tokentrie.evidence.names import Names, digest
from tokentrie.examples.validity import Gap, has_gaps
from tokentrie.result import Source
from tokentrie.tasks.acting.acts import ActDetector
from tokentrie.tasks.conversations.discourse import DiscourseCues
from tokentrie.tasks.conversations.fragments import Fragment, FragmentReader
from tokentrie.tasks.conversations.frames import Frame
from tokentrie.tasks.decisions import Belief
from tokentrie.tasks.plans.drafts import Command
from tokentrie.tasks.plans.filling import Filling
from tokentrie.tasks.settings import FOLLOW_UPS

_DENIALS: Final = references.NO - references.AMENDS


class Call(NamedTuple):
    """A call that was made, withheld or is proposed. A schema's answer is one without a name."""

    name: str
    arguments: dict[str, Any]
    sources: Mapping[str, Source]
    belief: Belief = Belief(1, 1)

    @property
    def lacks(self) -> list[str]:
        return [key for key, value in self.arguments.items() if has_gaps(value)]

    @property
    def is_sure(self) -> bool:
        return not self.lacks and math.prod(self.belief) >= FOLLOW_UPS.sure

    def unasked(self) -> Call:
        return self._replace(belief=Belief(0, self.belief.right))

    def scaled(self, share: float) -> Call:
        return self._replace(belief=Belief(self.belief.asked, self.belief.right * share))


class FrameMatch(NamedTuple):
    frame: Frame
    fragment: Fragment
    foreign: list[int]
    """The positions of words that belong to another tool, or of values that no slot takes."""
    unknown: list[int]
    """The positions of words that no example has."""


class FrameMatcher:
    def __init__(
        self,
        filling: Filling,
        frames: Mapping[str, Frame],
        acts: ActDetector | None,
        cues: DiscourseCues,
    ) -> None:
        self._filling, self._frames, self._acts, self._cues = filling, frames, acts, cues
        self._text, self._said = filling.text, cues.said

    @functools.cached_property
    def named(self) -> set[int]:
        """The positions of the words that are a value of any enum."""
        found = (each.find(self._text, self._text.whole) for each in self._filling.filler.namers)
        return {at for spans in found for span in spans for at in range(*span)}

    def match(
        self, frame: Frame, old: Mapping[str, Any], asked: str | None = None, request: str = ""
    ) -> FrameMatch:
        """`old` has the values so far. `asked` is the field that `request` left open."""
        cues, said = self._cues, self._said
        first = [digest([said[at]]) for at in cues.content_among(range(len(said)))[:1]]
        takes_words = cues.amends or cues.continues or (cues.has_pronoun and cues.has_verb)
        takes_words &= all(each.subject.isdisjoint(first) for each in self._frames.values())
        reader = FragmentReader(self._filling, frame, cues, old, asked, request)
        fragment = reader.read(takes_words=takes_words)
        left, unknown = fragment.left(said), list[int]()
        values = (at for at in left if at in self.named or self._text.is_number(said[at]))
        # Neither "the hall one" nor "turn it back on" has a value more.
        foreign = [
            at
            for at in values
            if said[at] != "one" and not (said[at] == "back" and at and cues.is_pronoun(at - 1))
        ]
        for at in cues.content_among(left):
            if switches_in([said[at]]):
                foreign += [] if self._takes_switch(frame, fragment, said[at]) else [at]
            elif (key := digest([said[at]])) not in frame.words:
                is_known = any(key in each.words for each in self._frames.values())
                (foreign if is_known else unknown).append(at)
        fragment.is_unclear |= fragment.is_qualified(said, unknown)
        if fragment.refuse_name(frame, said, unknown):
            unknown = []
        return FrameMatch(frame, fragment, foreign, unknown)

    def _takes_switch(self, frame: Frame, fragment: Fragment, word: str) -> bool:
        """Whether a word such as "off" or "open" agrees with the tool."""
        own = self._acts.switches.get(frame.name, ()) if self._acts else ()
        if word in DIRECTIONS and any(type(value) in (int, float) for value in fragment.values):
            return True
        if word in ("on", "off") and self._cues.has_verb and not own:
            return False  # though a question about a state has these words too
        is_used = digest([word]) in frame.words or word in Names.words_of(frame.name)
        return bool(switches_in([word]) & {*own}) or (is_used and not is_opposed(own, [word]))

    def _asked(self, match: FrameMatch) -> float:
        """The chance that the text asks for the call, and does not deny, doubt or put it off."""
        (frame, fragment, _, unknown), cues, said = match, self._cues, self._said
        left = fragment.left(said)
        words = {said[at] for at in left}
        if words & _DENIALS or (fragment.excludes and not fragment.given):
            return 0
        has_content = any(not switches_in([said[at]]) for at in cues.content_among(left))
        may_report = words & references.SUBJECTS and (words & references.VERBS or cues.content)
        if not self._acts or not (has_content or (may_report and not cues.amends)):
            return 1
        free = (series for key, series in fragment.given.items() if frame.slots[key].is_free)
        quoted = {at for series in free for each in series for at in range(*each.words)}
        quoted |= {at for at in left if said[at] in references.AMENDS | references.YES}
        command = Command(self._text.whole, frozenset(quoted), frozenset(fragment.explained), 1)
        is_fragment = not (words & references.VERBS and unknown)
        return self._acts.asked(self._text, [frame.name], [command], is_fragment=is_fragment)[0]

    def calls(self, match: FrameMatch, old: Call, asked: float = 1) -> list[Call]:
        """The old call with the text's values, once for each item of "the hall and the study"."""
        (frame, fragment, foreign, unknown), calls = match, []
        right = FOLLOW_UPS.unknown_word ** len(unknown) * FOLLOW_UPS.foreign_word ** len(foreign)
        right *= old.belief.right * FOLLOW_UPS.fragment * (not fragment.is_unclear)
        kept = {
            key: each
            for key, each in old.sources.items()
            if key.partition("[")[0] in old.arguments.keys() - fragment.given.keys()
        }
        asked *= self._asked(match)
        for chosen in itertools.product(*fragment.given.values()):
            given = dict(zip(fragment.given, chosen, strict=True))
            arguments = old.arguments | {key: each.value for key, each in given.items()}
            arguments |= {key: Gap() for key in frame.required if key not in arguments}
            sources = kept | {key: self._text.characters(each.words) for key, each in given.items()}
            belief = Belief(asked, right * math.prod(each.chance for each in chosen))
            calls.append(Call(frame.name, arguments, sources, belief))
        return calls

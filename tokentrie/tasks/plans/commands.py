"""Parts a request into commands. "And" may begin another, or list things for one verb.

Examples have too few requests with two commands for a tagger to learn this alone.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Final

from tokentrie.evidence.cues import (
    CONTRASTS,
    CORRECTIONS,
    DETERMINERS,
    are_coordinated,
    is_cut_short,
)
from tokentrie.examples.validity import has_gaps
from tokentrie.tasks.encoder.utterance import Utterance
from tokentrie.tasks.encoder.words import Stretch
from tokentrie.tasks.plans.drafts import Command, Draft
from tokentrie.tasks.plans.plan import ABSENT, Branch, Node
from tokentrie.tasks.settings import CALLS
from tokentrie.values.tokens import fold

if TYPE_CHECKING:
    from tokentrie.tasks.plans.filling import Filling

_MOST_PARTS: Final = 32  # of a request, and of a series, since each has its clause read again
_COMMAS: Final = frozenset(",.\uff0c\u3002")
_REACH: Final = 40  # words on either side of a cut that decide it
_OPENING: Final = 3  # words, which may announce that the rest is dictated


def _series(text: Utterance, named: Sequence[Mapping[Stretch, Any]]) -> list[list[Stretch]]:
    """Runs of one field's constants, as in "the kitchen, hall and bedroom lights"."""
    found, values = dict[Stretch, list[Stretch]](), text.kinds_by_word()
    earliest = min(values, default=len(text.words))
    for names in named:
        runs = list[list[Stretch]]()
        for one, other in itertools.pairwise(sorted(names)):
            # In "20 in the hall and the attic to 18", each has a value of its own.
            is_parted = earliest < one[0] and any(other[1] + step in values for step in range(3))
            if names[one] == names[other] or is_parted:
                continue
            if are_coordinated(text.words, one, other):
                runs += [] if runs and runs[-1][-1] == one else [[one]]
                runs[-1].append(other)
        found |= {run[0]: run for run in runs}
    return [*found.values()]


def _others(text: Utterance, names: Sequence[Stretch]) -> Iterator[list[Stretch]]:
    """For each of a series, the words that are not its own. The first keeps its quantity."""
    numbers = text.expressions("number") if "number" in text.kinds else ()
    quantity = [each.words for each in numbers if each.words[1] == names[0][0]]
    for at, name in enumerate(names):
        yield [each for each in names if each != name] + (quantity if at else [])


def _cuts(
    text: Utterance,
    tagged: Sequence[int],
    joiners: Sequence[int],
    runs: Sequence[Sequence[Stretch]],
    are_two: Callable[[int, int, int, bool], bool],
) -> list[int]:
    """Where clauses begin. `are_two` is given a clause's start, a cut, its stop and if it joins."""
    if not (places := sorted({*tagged, *joiners})):
        return []
    whole = {at for run in runs for at in range(run[0][0] + 1, run[-1][1])}
    for found in (each for kind in text.kinds for each in text.expressions(kind)):
        whole.update(at for start, stop in found.parts for at in range(start + 1, stop))
    free, kept = {*places} - whole, [0]
    # "and then" is one place, and so is ", and"
    places = sorted(at for at in free if at - 1 not in free or not text.joins(at - 1))
    places = [at for at in places if text.joins(at) or at + 1 not in free][:_MOST_PARTS]
    for at, stop in itertools.pairwise([*places, len(text.words)]):
        is_joined = text.joins(at)
        around = max(kept[-1], at - _REACH), at, min(stop, at + _REACH)
        if (is_joined and {at, at + 1} & {*tagged}) or are_two(*around, is_joined):
            kept.append(at)
    return kept[1:]


class CallReader:
    """Drafts the calls of one request, a clause at a time."""

    def __init__(self, filling: Filling, body: Node) -> None:
        self._filling, self._body, self._text = filling, body, filling.text

    def calls(self, tagged: Sequence[int]) -> list[Any]:
        """`tagged` has the words at which a tagger begins a clause."""
        text, draft, calls, start = self._text, self._filling.draft, list[Any](), 0
        inner = range(1, len(text.words) - 1)
        joiners = [at for at in inner if text.joins(at) or text.words[at] in _COMMAS]
        namers = self._filling.filler.namers if joiners or tagged else ()
        names = [namer.find(text, text.whole) for namer in namers]
        runs = _series(text, names)
        cuts = _cuts(
            text, tagged, joiners, [*runs, *([s] for n in names for s in n)], self._are_two
        )
        cuts = [] if text.turns else cuts
        for clause in itertools.pairwise([0, *cuts, len(text.words)]):
            for part in self._parts(clause, runs, len(calls)):
                # The same call again is the rest of its command, which may take it back.
                if calls and (part.value == calls[-1] or self._is_proviso(part, clause)):
                    last = draft.commands[-1]
                    draft.commands[-1] = last._replace(words=(last.words[0], clause[1]))
                    start = clause[1]
                    continue
                _, mentioned, values, chance = part.commands[0]
                draft.chance *= chance
                if part.value is not ABSENT and self._is_offered(part.value):
                    calls.append(part.value)
                    draft.confidence |= part.confidence
                    draft.sources |= part.sources
                    if clause[1] - 1 not in values and is_cut_short(text.words, clause):
                        chance *= CALLS.cut_short
                    if self._is_only_a_name(part.value, values):
                        chance *= CALLS.cut_short
                    # "And then" puts nothing off.
                    mentioned |= {*filter(text.joins, range(*clause)[:3])}
                    # What leads up to it may be its condition.
                    draft.commands.append(Command((start, clause[1]), mentioned, values, chance))
            start = start if part.value is ABSENT else clause[1]
        return calls

    def _is_offered(self, call: Any) -> bool:
        """A command for a tool that was removed is not given to the next best."""
        return not isinstance(call, dict) or call["name"] in self._filling.filler.tools

    def _is_only_a_name(self, call: Any, values: Collection[int]) -> bool:
        """Whether the text is just a name that several tools take, such as "the front door"."""
        words, form = self._text.words, self._filling.filler.form
        rest = (word for at, word in enumerate(words) if at not in values and word.isalnum())
        if not isinstance(call, dict) or not all(fold(word) in DETERMINERS for word in rest):
            return False
        others = ([{**call, "name": name}] for name in form.tool_names if name != call["name"])
        return any(form.validity.holder(form.shapes, each) for each in others)

    def _is_proviso(self, part: Draft, clause: Stretch) -> bool:
        """Whether a clause only qualifies the command before, as "but only if it rains" does."""
        is_added = (
            self._text.joins(clause[0]) and fold(self._text.words[clause[0]]) not in CONTRASTS
        )
        return not (is_added or part.sources or self._is_whole(part))

    def _is_whole(self, part: Draft) -> bool:
        form = self._filling.filler.form
        mended = part.value is not ABSENT and form.validity.mended([part.value], form.shapes)
        return bool(mended) and not has_gaps(mended)

    def _parts(self, clause: Stretch, runs: Sequence[Sequence[Stretch]], count: int) -> list[Draft]:
        """A call for each of a series, if one argument takes from it. `count` calls came before."""
        filling, body = self._filling, self._body
        if dictated := self._dictated(clause, count):
            return [dictated]
        whole = filling.apart(body, clause, f"[{count}]")
        for names in (each for each in runs if clause[0] <= each[0][0] < clause[1]):
            if sum(self._text.characters(name) in whole.sources.values() for name in names) != 1:
                continue
            if len(names) > _MOST_PARTS:
                whole.commands[0] = whole.commands[0]._replace(chance=0)
                break
            return [
                filling.apart(body, clause, f"[{at}]", others)
                for at, others in enumerate(_others(self._text, names), count)
            ]
        return [whole]

    def _dictated(self, clause: Stretch, count: int) -> Draft | None:
        """In "tell Anna to unlock the door", the opening picks the tool, and the rest is quoted."""
        filling = self._filling
        if not filling.filler.takes_text(self._body) or clause[1] - clause[0] < 2 * _OPENING:
            return None
        opening = clause[0], clause[0] + _OPENING
        if not _COMMAS.isdisjoint(self._text.words[slice(*opening)]):  # as after a wake word
            return None
        tool = self._tool(opening, CALLS.least_opening)
        if not tool or not filling.filler.takes_text(tool) or self._tool(clause, 0) in (tool, None):
            return None
        draft = filling.apart(tool, clause, f"[{count}]")
        is_quoted = 2 * len(draft.commands[0].mentioned) >= clause[1] - clause[0] - _OPENING
        draft.commands[0] = draft.commands[0]._replace(chance=draft.chance * CALLS.least_opening)
        return draft if is_quoted else None

    def _tool(self, words: Stretch, least: float) -> Node | None:
        """The plan of the tool that some words call, if its chance is at least `least`."""
        if not isinstance(body := self._body, Branch):
            return body
        chances = self._filling.tool_chances(body, words)
        tool = body.options[best := chances.argmax()]
        return tool if tool is not ABSENT and chances[best] >= least else None

    def _are_two_unjoined(self, start: int, cut: int, stop: int) -> bool:
        if any(fold(word) in CORRECTIONS for word in self._text.words[max(cut - 2, 0) : cut + 3]):
            return False
        calls, sides = [], ((start, cut), (cut, stop))
        if not all(self._tool(side, CALLS.least_unjoined_call) for side in sides):
            return False  # sooner than by filling them
        for side in sides:
            part = self._filling.apart(self._body, side, "")
            if part.chance <= CALLS.least_unjoined_call or not self._is_whole(part):
                return False
            if part.commands[0].mentioned & {cut - 1, cut, cut + 1}:  # it may go on being quoted
                return False
            calls.append(part.value)
        return bool(calls[0] != calls[1])

    def _are_two(self, start: int, cut: int, stop: int, is_joined: bool) -> bool:
        """Whether each side of a word such as "and" is a call, and no value runs across it."""
        if not is_joined:
            return self._are_two_unjoined(start, cut, stop)
        filling, second = self._filling, self._tool((cut, stop), CALLS.least_second_call)
        if not second or not (first := self._tool((start, cut), 0)):
            return False
        if not filling.filler.takes_text(first):
            return True
        if first is second:  # then its verb must come again
            words, verb = self._text.words, start + self._text.joins(start)
            return fold(words[cut + 1]) == fold(words[verb])
        (command,) = filling.apart(first, (start, stop), "").commands
        return not {cut - 1, cut + 1} <= command.mentioned

"""Reads a fragment such as "and the hall" as values for a frame's slots.

The taggers cannot do this alone, since they have learned only from whole commands.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Final, NamedTuple

from tokentrie.evidence import references
from tokentrie.evidence.cues import (
    CONTRASTS,
    DETERMINERS,
    DIRECTIONS,
    EXCLUSIONS,
    JOINERS,
    POLITE,
    PREPOSITIONS,
    are_coordinated,
    is_opposed,
    is_relative,
    ruled_out,
    switches_in,
)
from tokentrie.evidence.names import AMBIGUOUS, Names, digest
from tokentrie.tasks.conversations.amending import amendments
from tokentrie.tasks.conversations.discourse import DiscourseCues
from tokentrie.tasks.conversations.frames import Frame, Slot
from tokentrie.tasks.encoder.words import Stretch, overlaps
from tokentrie.tasks.plans.drafts import Draft
from tokentrie.tasks.plans.filling import Filling
from tokentrie.tasks.plans.namelists import NameList
from tokentrie.tasks.plans.plan import Branch, Fixed
from tokentrie.tasks.plans.quotes import RELATIVE, Candidates, Refused, as_listed
from tokentrie.tasks.plans.telling_words import keys_of

_LONGEST_FREE: Final = 5  # words of a free string that no tagger has marked
_LINKS: Final = DETERMINERS | {"of"}
_PLACING: Final = frozenset({"up", "down", "out"})  # as in "out in the hall"
_SILENT: Final = references.EMPTY - references.VERBS - DETERMINERS | _PLACING | {"", "on"}
"""These are passed over in looking for a verb."""
_CLOSERS: Final = references.EMPTY - DETERMINERS - {"back", "there"} | {""}
"""Before one of these, "down" is not the start of a place such as "down the hall"."""
_FREE: Final = 0.85  # the chance that such words are the value


class Given(NamedTuple):
    value: Any
    words: Stretch
    chance: float = 1.0


@dataclass(slots=True)
class Fragment:
    given: dict[str, list[Given]] = field(default_factory=dict)
    """By field. Several values are a series, as in "the hall and the study"."""
    explained: set[int] = field(default_factory=set)
    is_unclear: bool = False
    excludes: bool = False
    """Whether it rules out a value."""

    def add(self, key: str, given: Given) -> None:
        self.given.setdefault(key, []).append(given)
        self.explained.update(range(*given.words))

    @property
    def values(self) -> list[Any]:
        return [each.value for series in self.given.values() for each in series]

    def left(self, said: Sequence[str]) -> list[int]:
        """The positions of the words that no value accounts for."""
        return [at for at, word in enumerate(said) if word and at not in self.explained]

    def is_qualified(self, said: Sequence[str], unknown: Collection[int]) -> bool:
        """Whether nearby words change what a value means, as in "under 50" and "one moment"."""
        for value, (start, stop), _ in itertools.chain(*self.given.values()):
            lead = next((w for w in said[max(start - 2, 0) : start][::-1] if w not in _LINKS), "")
            if lead in references.QUALIFIERS and start - 1 not in self.explained:
                return True
            if said[start:stop] == ["one"] and stop in unknown:
                return True
            if said[:start] == ["no"] and isinstance(value, str):  # "no onions", or "no, onions"
                return True
        return False

    def refuse_name(self, frame: Frame, said: Sequence[str], unknown: Sequence[int]) -> bool:
        """Refuses the first field where an unknown word stands for a name, and tells if it did."""
        named = [key for key, slot in frame.slots.items() if slot.is_named]
        for at in unknown if named else ():
            before = said[at - 1] if at else ""
            self.is_unclear |= before == "her"  # as in "her mother"
            is_placed = before in DETERMINERS | PREPOSITIONS | JOINERS or before.isdecimal()
            qualified = [
                k for k in named for each in self.given.get(k, ()) if each.words[0] == at + 1
            ]
            unfilled = [key for key in named if key not in self.given] if is_placed else []
            if keys := (qualified if is_placed or not at else []) or unfilled:
                self.given[keys[0]] = [Given(Refused(), (at, at + 1))]
                return True
        return False


def _forms(word: str) -> list[str]:
    """A word, and the verbs that it may be the participle of."""
    return [word, word[:-1], word[:-2]] if word.endswith("ed") else [word]


class FragmentReader:
    def __init__(
        self,
        filling: Filling,
        frame: Frame,
        cues: DiscourseCues,
        old: Mapping[str, Any],
        asked: str | None,
        request: str,
    ) -> None:
        self._filling, self._text, self._frame = filling, filling.text, frame
        self._old, self._asked, self._request = old, asked, request
        self._cues, self._said = cues, cues.said

    def read(self, *, takes_words: bool) -> Fragment:
        """With `takes_words`, words that are nothing else may be a free field's value."""
        fragment, takers = Fragment(), dict[Stretch, dict[str, Given]]()
        for key, slot in self._frame.slots.items():
            for given in self._candidates(key, slot):
                takers.setdefault(given.words, {}).setdefault(key, given)
        spans: list[Stretch] = []  # the longest, where several overlap
        for span in sorted(takers, key=lambda each: each[0] - each[1]):
            spans += [] if overlaps(span, spans) else [span]
        # A correction replaces only a value that the same fields could take.
        alike = {frozenset(takers[span]) for span in spans}
        for group in ([span for span in spans if takers[span].keys() == keys] for keys in alike):
            for span, words in ruled_out(self._text.words, group, 0).items():
                spans.remove(span)
                fragment.excludes = True
                fragment.explained.update(range(*words))
        for span in sorted(spans):
            taker = self._taker(span, takers[span].keys())
            fragment.add(key := taker or next(iter(takers[span])), takers[span][key])
            fragment.is_unclear |= not taker
        self._add_cued(fragment)
        self._add_free(fragment, takes_words)
        for key, series in fragment.given.items():
            pairs = itertools.pairwise(series)
            is_series = all(are_coordinated(self._text.words, a.words, b.words) for a, b in pairs)
            fragment.is_unclear |= not is_series and len({str(g.value) for g in series}) > 1
            if (reader := self._frame.slots[key].reader) and reader.node.is_list:
                values = [*dict.fromkeys(each.value for each in series)]
                fragment.given[key] = [Given(values, (series[0].words[0], series[-1].words[1]))]
        fragment.is_unclear |= sum(len(each) > 1 for each in fragment.given.values()) > 1
        return fragment

    def _candidates(self, key: str, slot: Slot) -> Iterator[Given]:
        """The names, numbers, dates and times in the text that this slot could take."""
        text, reader, filler = self._text, slot.reader, self._filling.filler
        if not reader:
            listed = filler.lists.of(slot.shapes)
            for span, name in listed.find(text, text.whole, references.EMPTY.__contains__).items():
                yield Given(as_listed(name, listed, slot.shapes, filler.form.validity), span)
            return
        for conversion in reader.node.conversions[:1]:
            for found, value in amendments(text, conversion, self._old.get(key)):
                is_valid = filler.form.validity.holder(slot.shapes, value)
                if not self._is_filler(found.words):
                    yield Given(value if is_valid else Refused(is_forbidden=True), found.parts[0])
        candidates = reader.candidates(text, text.whole, ())
        if slot.is_named and all(each is AMBIGUOUS for each in candidates.names.values()):
            yield from self._shortened(key, slot, reader.listed)
        for span in (*candidates.names, *candidates.expressions):
            value, _, chance = reader.read(text, span, candidates)
            parts = (
                candidates.expressions[span][0].parts if span not in candidates.names else [span]
            )
            if span in candidates.expressions and is_relative(text.words, span):
                value = value if RELATIVE in reader.node.preferences else Refused()
            if not self._is_filler(span):
                yield Given(value, (parts[0][0], parts[-1][1]), chance)

    def _shortened(self, key: str, slot: Slot, listed: NameList) -> Iterator[Given]:
        """Names by one word, as "the bedroom" after the kitchen light, or "Wu" after "Ann"."""
        tail = Names.words_of(str(self._old.get(key, "")))[1:]
        namer, validity = slot.reader and slot.reader.namer, self._filling.filler.form.validity
        begun = {w for w in Names.words_of(self._request) if w in listed.slips.words}
        for at, word in enumerate(self._said):
            joined = (each for w in begun if word for each in (w + word, word + w))
            if key == self._asked and len(whole := {*map(listed.named, joined)} - {None}) == 1:
                yield Given(as_listed(whole.pop(), listed, slot.shapes, validity), (at, at + 1))
            elif word in listed.firsts and (key == self._asked or word not in references.EMPTY):
                sibling = tail and listed.named("".join([word, *tail]))
                name, span = sibling or listed.parts.get(word, AMBIGUOUS), (at, at + 1)
                if not (namer and namer.is_noun(self._text.words, span, name)):
                    yield Given(as_listed(name, listed, slot.shapes, validity), span, _FREE)

    def _is_filler(self, span: Stretch) -> bool:
        """Whether it only looks like a number, as "a" does, or the "one" of "the hall one"."""
        said = self._said[slice(*span)]
        return said in (["a"], ["an"]) or (
            said == ["one"]
            and not {"the", "that", "this", "another"}.isdisjoint(self._said[: span[0]])
        )

    @functools.cached_property
    def _tagged(self) -> dict[str, list[Stretch]]:
        """The words that the heads give each field."""
        draft: Draft = self._filling.apart(self._frame.node, self._text.whole, "")
        starts, stops = ([place[side] for place in self._text.places] for side in (0, 1))
        found: dict[str, list[Stretch]] = {}
        for path, (start, stop, *_) in draft.sources.items():
            key = path.removeprefix(self._frame.path("")).partition("[")[0]
            if start in starts and stop in stops:
                found.setdefault(key, []).append((starts.index(start), stops.index(stop) + 1))
        return found

    def _is_bare(self, span: Stretch) -> bool:
        """Whether no word before it, such as "from", tells its field."""
        before = self._said[max(span[0] - 2, 0) : span[0]]
        return PREPOSITIONS.isdisjoint(before) and not self._has_tool_word(before)

    def _has_tool_word(self, words: Collection[str]) -> bool:
        return any(digest([word]) in self._frame.words for word in words)

    def _taker(self, span: Stretch, keys: Collection[str]) -> str | None:
        """Which of the fields that could take a value gets it. None if nothing tells."""
        if len(keys) == 1:
            return next(iter(keys))
        around = {*self._said[max(span[0] - 2, 0) : span[1] + 1]}
        if len(named := [key for key in keys if around & {*Names.words_of(key)}]) == 1:
            return named[0]
        is_alone = self._is_bare(span) and not self._has_tool_word(
            self._said[span[1] : span[1] + 1]
        )
        if not is_alone and (own := [k for k in keys if overlaps(span, self._tagged.get(k, ()))]):
            return own[0]
        had = [key for key in keys if key in self._old]
        return self._asked if self._asked in keys else had[0] if len(had) == 1 else None

    def _add_cued(self, fragment: Fragment) -> None:
        """Fills the classified fields that a word such as "off" decides."""
        for key, (node, *_) in self._frame.slots.items():
            if not (isinstance(node, Branch) and node.cues) or key in fragment.given:
                continue
            free = fragment.left(self._said)
            # In "on to off" and "the one on the left off", the last counts.
            last_first = reversed(self._cues.content_among(free) if key in self._old else free)
            cued = ((at, v) for at in last_first for v in self._cued(key, node, self._said[at]))
            for at, value in itertools.islice(cued, 1):
                is_change = value != self._old.get(key, value) or key == self._asked
                fragment.is_unclear |= is_change and not self._is_order(key, at, fragment)
                fragment.add(key, Given(value, (at, at + 1)))

    def _cued(self, key: str, node: Branch, word: str) -> Iterator[Any]:
        """The values that a word stands for, by a field's name such as `locked`, or as learned."""
        cues, values = node.cues or {}, [getattr(each, "value", None) for each in node.options]
        forms = _forms(word) if key == self._asked else [word]
        named = switches_in(form for each in Names.words_of(key) for form in _forms(each))
        is_named = len(named) == 1 and values in ([True, False], [False, True])
        if is_named and word not in DIRECTIONS:
            yield from [True] if named & switches_in(forms) else [False] * is_opposed(named, forms)
        for each in (node.options[cues[k]] for k in keys_of(forms) if k in cues):
            yield from [each.value] if isinstance(each, Fixed) else ()

    def _is_order(self, key: str, at: int, fragment: Fragment) -> bool:
        """False where a cue may only describe a thing, as in "it's still on" and "out back"."""
        said = [*self._said, ""]
        before, word, after = (said[at + step] for step in (-1, 0, 1))
        is_last = after in _CLOSERS - PREPOSITIONS
        is_inside = after in ("of", "with") or (before in ("one", "ones") and not is_last)
        if is_inside or before in references.STATES:
            return False
        first = next((k for k in range(at + 1) if said[k] not in _SILENT), None)
        if first is not None and first not in fragment.explained and said[first] not in DETERMINERS:
            return True  # it opens with a verb
        is_expected = self._asked in (None, key) or self._cues.amends
        return is_expected and (is_last or (after in PREPOSITIONS and word not in _PLACING))

    def _add_free(self, fragment: Fragment, takes_words: bool) -> None:
        """Fills a free string from the words that are left."""
        free = [key for key, slot in self._frame.slots.items() if slot.is_free]
        is_told = len(self._said) > 2 and not references.PEOPLE.isdisjoint(self._said[1:3])
        for key in (each for each in free if each in self._frame.dictated):
            if key == self._asked or is_told:
                fragment.given.clear()
                fragment.is_unclear = False
                return self._add_words(fragment, key, self._dictation())
        if not self._has_tool_word(self._said[:2]):
            # Any remark could pass for a message.
            free = [key for key in free if key not in self._frame.dictated]
        if not free or not (rest := [*filter(self._is_new, fragment.left(self._said))]):
            return None
        tagged = [
            (key, span)
            for key in free
            for span in self._tagged.get(key, ())
            if fragment.explained.isdisjoint(range(*span)) and any(map(self._is_new, range(*span)))
        ]
        whole, inside = (rest[0], rest[-1] + 1), {at for _, span in tagged for at in range(*span)}
        is_asked, had = self._asked in free, [key for key in free if key in self._old]
        if inside.issuperset(rest) and (len(tagged) > 1 or not self._is_bare(whole)):
            for key, span in tagged:
                self._add_words(fragment, key, self._trimmed(span))
        elif (is_asked or takes_words) and fragment.explained.isdisjoint(range(*whole)):
            keys = [self._asked] if is_asked else [k for k in had if k not in self._frame.dictated]
            inner = self._said[whole[0] + 1 : whole[1]]
            fragment.is_unclear |= not (CONTRASTS | EXCLUSIONS).isdisjoint(inner)
            if len(keys) == 1 and keys[0] and (is_asked or whole[1] - whole[0] <= _LONGEST_FREE):
                self._add_words(fragment, keys[0], whole)
        return None

    def _is_new(self, at: int) -> bool:
        """Whether the word may be part of a value, as it is no stop word and not the tool's."""
        word = self._said[at]
        is_known = word in references.EMPTY or switches_in([word]) or self._has_tool_word([word])
        return bool(word) and not is_known

    def _trimmed(self, span: Stretch) -> Stretch:
        stop = span[1]
        while self._said[stop - 1] in references.LIKEWISE | POLITE | {"", "as", "instead"}:
            stop -= 1
        return span[0], stop

    def _dictation(self) -> Stretch:
        """The words of a message, without a lead such as "tell her that"."""
        said, start, stop = self._said, 0, len(self._said)
        people = [at for at in range(1, min(3, stop)) if said[at] in references.PEOPLE]
        if people and (not self._asked or said[people[0] - 1] in references.LEADS):
            start = people[0] + 1
        while start < stop and said[start] in references.LEADS | POLITE | {""}:
            start += 1
        while stop > start and said[stop - 1] in ("", "please"):
            stop -= 1
        return start, stop

    def _add_words(self, fragment: Fragment, key: str, words: Stretch) -> None:
        reader, text = self._frame.slots[key].reader, self._text
        assert reader
        parts = [words]
        if reader.node.is_list:
            cuts = [at for at in range(*words) if text.joins(at) or text.words[at] == ","]
            parts = [*zip([words[0], *(at + 1 for at in cuts)], [*cuts, words[1]], strict=True)]
        for part in (each for each in parts if each[0] < each[1]):
            fragment.add(key, Given(reader.read(text, part, Candidates()).value, part, _FREE))

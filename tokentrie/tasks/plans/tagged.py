"""The spans that a tagger has marked: in one clause, or over the turns of an exchange."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

from tokentrie.tasks.encoder.utterance import Utterance
from tokentrie.tasks.encoder.words import Stretch, overlaps
from tokentrie.tasks.heads.tagger import Tagging
from tokentrie.tasks.plans.quotes import Candidates, QuoteReader
from tokentrie.tasks.settings import FOLLOW_UPS


class Clause(NamedTuple):
    """A clause, and the spans that the nearest tagger has marked in it."""

    words: Stretch
    tagging: Tagging = Tagging([], 1, ())
    spans: Mapping[int, list[Stretch]] = {}
    candidates: Mapping[int, Candidates] = {}
    turns: Mapping[int, Clause] = {}
    """In a conversation, the one that each kind is read from."""


class Kinds(NamedTuple):
    """What a tagger is told of its fields. One that a model now writes has no entry."""

    needs: dict[int, float]
    """The log odds against each kind having no span."""
    lists: set[int]
    fallible: dict[int, QuoteReader]
    """The kinds for which not every span gives a value."""


def tag_turns(text: Utterance, kinds: Kinds, tag: Callable[[Stretch, Kinds], Clause]) -> Clause:
    """Tags each turn alone. A later value replaces an earlier one, and a turn may have none."""
    named = {
        k: kinds.needs[k] for k, each in kinds.fallible.items() if each.is_said and k in kinds.needs
    }
    turns = [turn for turn in text.turns if turn[0] < turn[1]] or [text.whole]
    tagged = [tag(turn, kinds._replace(needs=named)) for turn in turns]
    count = len(tagged[0].tagging.by_kind)
    stated: list[list[Clause]] = [[] for _ in range(count)]
    for turn in tagged:
        for kind in turn.spans:
            if not stated[kind] or _replaces(turn, stated[kind][-1], kind):
                stated[kind].append(turn)
    for kind in sorted(kinds.needs.keys() - named.keys()):
        if stated[kind]:
            continue
        # A bare "Leeds" may have been taken for a field that already had its value.
        taken = [span for k, own in enumerate(stated) if len(own) == 1 for span in own[0].spans[k]]
        forced = (tag(t, kinds._replace(needs=named | {kind: kinds.needs[kind]})) for t in turns)
        found = [c for c in forced if kind in c.spans and not overlaps(c.spans[kind][0], taken)]
        if best := max(found, key=lambda each: each.tagging.by_kind[kind], default=None):
            for other, own in enumerate(stated):
                own[1:] = [c for c in own[1:] if not overlaps(best.spans[kind][0], c.spans[other])]
            stated[kind].append(best)
    by_kind = [
        own[-1].tagging.by_kind[kind] if own else math.prod(c.tagging.by_kind[kind] for c in tagged)
        for kind, own in enumerate(stated)
    ]
    marks = [
        (*span, kind) for kind, own in enumerate(stated) if own for span in own[-1].spans[kind]
    ]
    sources = {kind: (own or tagged)[-1] for kind, own in enumerate(stated)}
    for kind in (kind for kind, own in enumerate(stated) if not own):
        sources[kind] = sources[kind]._replace(spans={})
    return Clause(text.whole, Tagging(marks, min(by_kind), by_kind), turns=sources)


def _replaces(later: Clause, earlier: Clause, kind: int) -> bool:
    found = later.candidates.get(kind, Candidates()).expressions.get(later.spans[kind][0])
    if found and found[0].is_weak and found[0].expression.kind == "number":  # as "a" is
        return False
    return later.tagging.by_kind[kind] >= min(earlier.tagging.by_kind[kind], FOLLOW_UPS.replacing)

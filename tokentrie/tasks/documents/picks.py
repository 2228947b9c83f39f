"""Quoted fields of documents. Each has a ranker, which picks among the spans that could be it."""

from __future__ import annotations

import bisect
import itertools
import math
from collections.abc import Collection, Iterable
from typing import Any, Final, NamedTuple

import numpy as np

from tokentrie.interrupts import checkpoint
from tokentrie.tasks.documents.page import Spans, page_of
from tokentrie.tasks.documents.ranker import Ranker, features
from tokentrie.tasks.documents.rows import together, with_like_lines
from tokentrie.tasks.encoder.figures import longer_number
from tokentrie.tasks.encoder.utterance import Found, Layers, Utterance
from tokentrie.tasks.encoder.words import Stretch, overlaps
from tokentrie.tasks.plans.plan import Quoted
from tokentrie.tasks.plans.quotes import Candidates, QuoteReader, whole_expressions
from tokentrie.tasks.plans.readings import WEAK

_CHECKED: Final = 12  # of the best spans, which are tried against the constraint
_HOPELESS: Final = -12.0  # log odds
_EXCLUSIVE: Final = 0.99  # the chance that two fields have no word in common
_FAR_AWAY: Final = 0.05  # the least share of its odds that a span keeps, as after a long table
_OUTSIDE: Final = 3.0  # log odds against a span in a header or a footer
_MOST_OUTSIDE: Final = -0.3  # and the most that it keeps, so that it leaves only a doubt
_BATCH: Final = 30_000  # spans that are scored together, which bounds memory


class Picks(NamedTuple):
    spans: list[Stretch]
    chance: float
    candidates: Candidates


def choices(reader: QuoteReader, text: Utterance, words: Stretch) -> tuple[Spans, Candidates]:
    """The spans that a field could take among some words.

    Unlike a speaker, a document takes nothing back, and writes counts as in "x2".
    """
    node, page = reader.node, page_of(text)
    takes_weak = WEAK in node.preferences or reader.kinds == {"number"}
    if node not in page.notes:
        found = whole_expressions(text, text.whole, node.conversions, takes_weak=takes_weak)
        page.notes[node] = sorted(found), found
    places, found = page.notes[node]
    near = places[bisect.bisect(places, words[:1]) : bisect.bisect(places, words[1:])]
    expressions = {span: found[span] for span in near if span[1] <= words[1]}
    names = reader.namer.find(text, words) if reader.namer else {}
    listed = np.array(sorted({*expressions, *names}), np.intp).reshape(-1, 2).T
    spans = Spans(*np.hstack([listed, page.spans(words, node.longest)]))
    return spans, Candidates(expressions, names)


class Ranked(NamedTuple):
    """A field's spans with their odds against having none, the best first."""

    node: Quoted
    odds: dict[Stretch, float]
    candidates: Candidates


def rank(
    reader: QuoteReader,
    head: Ranker,
    text: Utterance,
    layers: Layers,
    words: Stretch,
    anchor: Stretch | None,
) -> Ranked:
    if not text.words:
        return Ranked(reader.node, {}, Candidates())
    node, page, odds = reader.node, page_of(text), dict[Stretch, float]()
    spans, candidates = choices(reader, text, words)
    if (key := ("familiarity", head.template)) not in page.notes:
        page.notes[key] = page.familiarity(head.template.is_usual)
    familiarity, batches = page.notes[key], [np.empty(0, np.float32)]
    for at in range(0, len(spans.starts), _BATCH):
        checkpoint()
        seen = features(page, Spans(*(e[at : at + _BATCH] for e in spans)), familiarity, anchor)
        batches.append(head.scores(seen, text.word_states(layers, seen.words)))
    found = np.concatenate(batches).clip(None, 50)
    if not anchor:
        start, stop = page.body(head.template)
        is_outside = (spans.starts >= stop) | (spans.stops <= start)
        if not node.takes_many:  # a table may well be longer than any example's
            most = np.logaddexp.reduce(found[is_outside], initial=0)
            found[is_outside] -= max(_OUTSIDE, most - _MOST_OUTSIDE)
        found[is_outside & page.is_cited[spans.starts]] = -np.inf
    kept = np.flatnonzero(found > _HOPELESS + (0 if node.takes_many else found.max(initial=0)))
    for place, at in enumerate(kept[np.argsort(-found[kept], kind="stable")].tolist()):
        span, score = (spans.starts.item(at), spans.stops.item(at)), found.item(at)
        is_listed = span in candidates.expressions or span in candidates.names
        if reader.may_fail and not is_listed and (place < _CHECKED or score > 0):
            score -= reader.cost(text, span, candidates)
        odds[span] = math.exp(score)
    return Ranked(node, odds, candidates)


def pick(text: Utterance, own: Ranked, fields: Iterable[Ranked], anchor: Stretch | None) -> Picks:
    """`fields` are all that are picked together, and `anchor` leads their row of a table."""
    others = [each for each in fields if each is not own and each.odds]
    odds, (node, _, candidates) = _beside(own, others), own
    taken = [span for each in others for span in _best(each.odds)] + ([anchor] if anchor else [])

    def is_unclear(span: Stretch) -> bool:
        found = candidates.expressions.get(span)
        return bool(found and _is_unclear(text, found[0], node, taken))

    if node.takes_many:
        spans, chance = _many(own, odds, text)
    else:
        by_value: dict[Any, list[Stretch]] = {}
        for span in odds:  # a total often stands several times, and each place speaks for it
            by_value.setdefault(_identity(text, span, candidates), []).append(span)
        best = max(by_value.values(), key=lambda each: sum(map(odds.__getitem__, each)), default=[])
        most = sum(map(odds.__getitem__, best))
        spans = [min(best, key=is_unclear)] if most > 1 else []
        chance = max(most, 1) / (1 + sum(odds.values()))
    return Picks(spans, chance, _unreadable(candidates, [*filter(is_unclear, spans)]))


def _best(odds: dict[Stretch, float]) -> list[Stretch]:
    """The likeliest span, if it is likelier than none."""
    span = max(odds, key=odds.__getitem__)
    return [span] if odds[span] > 1 else []


def is_fragment(text: Utterance, span: Stretch, taken: Collection[Stretch]) -> bool:
    """Whether a number may go on into the digits beside it, which no other field has `taken`."""
    if not (longer := longer_number(text.string, text.characters(span))):
        return False
    rest = [(at, at + 1) for at in range(*text.words_at(longer)) if not span[0] <= at < span[1]]
    return not any(overlaps(word, taken) for word in rest)


def _is_unclear(text: Utterance, found: Found, node: Quoted, taken: Collection[Stretch]) -> bool:
    """Whether it is a number whose sign or extent is in doubt, and no example shows what is meant.

    Brackets mark a debt as often as an aside, and a space parts columns as often as thousands.
    """
    if found.expression.kind != "number":
        return False
    is_signed = any("negative" in each.choices for each in found.expression.readings)
    if is_signed and "negative" not in node.preferences:
        return True
    return not node.splits_digits and is_fragment(text, found.words, taken)


def _unreadable(candidates: Candidates, spans: list[Stretch]) -> Candidates:
    """With no readings for these expressions, so that their field is refused as unknown."""
    changed = {
        span: (found._replace(expression=found.expression._replace(readings=())), conversion)
        for span in spans
        for found, conversion in [candidates.expressions[span]]
    }
    return candidates._replace(expressions=candidates.expressions | changed)


def _beside(own: Ranked, others: list[Ranked]) -> dict[Stretch, float]:
    """Reweighs a field's odds, since values stand near one another and seldom share words."""
    if not (others and own.odds):
        return own.odds
    (starts, stops), odds = np.array([*own.odds]).T[..., None], np.array([*own.odds.values()])
    nearness = np.ones_like(odds)
    for node, theirs, _ in others:
        spans = [*itertools.islice(theirs, _CHECKED)]
        (lows, highs), chances = np.array(spans).T, np.array([theirs[each] for each in spans])
        chances /= 1 + chances.sum()
        apart = np.maximum(lows - stops, starts - highs)
        nearness *= 1 - (1 - 1 / (1 + apart.clip(0) / own.node.spread)) @ chances
        if not (node.shares or own.node.shares):
            odds *= 1 - _EXCLUSIVE * (apart < 0) @ chances
    odds *= np.maximum(nearness / nearness.max(), _FAR_AWAY)
    return dict(sorted(zip(own.odds, odds.tolist(), strict=True), key=lambda each: -each[1]))


def _identity(text: Utterance, span: Stretch, candidates: Candidates) -> Any:
    if span in candidates.expressions:
        return tuple(each.value for each in candidates.expressions[span][0].expression.readings)
    return candidates.names.get(span, text.quote(span))


def _many(
    own: Ranked, weighed: dict[Stretch, float], text: Utterance
) -> tuple[list[Stretch], float]:
    """The spans of a list, and their chance. Each absorbs the worse spans that overlap it."""
    odds, apart = own.odds, own.node.apart
    owners, groups = dict[int, Stretch](), dict[Stretch, float]()
    for span in sorted(odds, key=odds.__getitem__, reverse=True):
        owner = next((owners[at] for at in range(*span) if at in owners), span)
        owners |= dict.fromkeys(range(*span), span) if owner == span else {}
        groups[owner] = groups.get(owner, 0) + odds[span]
    lines, runs = page_of(text).lines, list[list[Stretch]]()
    for span in sorted(span for span in groups if groups[span] > 1):
        if not runs or lines[span[0]] - lines[runs[-1][-1][1] - 1] > apart:
            runs.append([])
        runs[-1].append(span)
    # What looks like an item but stands far from the others is an advertisement, or the like.
    strengths = [max(map(weighed.__getitem__, run)) for run in runs]
    kept = runs[int(np.argmax(strengths))] if runs else []
    chance = max(strengths) / sum(strengths) if runs else 1.0
    rows = {span: odds[span] / (1 + groups[span]) for span in kept}
    if own.node.leads and own.node.longest and rows:
        rows = with_like_lines(text, rows)
    chance *= together(rows.values())
    return sorted(rows), chance / math.prod(1 + each for each in groups.values() if each <= 1)

"""Tells whether a request asks for a prompted call, by the phrasing of its clauses.

Each clause gets its overlap with the call, and an objection if it is a refusal, a question, a
report or the like. The call is not asked for if the clause with the most overlap has an objection.
"""

from __future__ import annotations

import datetime
import difflib
import heapq
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import Any, Final, NamedTuple

from tokentrie import values
from tokentrie.evidence.cues import (
    DETERMINERS,
    NEGATIONS,
    POLITE,
    is_opposed,
    switches_in,
    word_set,
)
from tokentrie.evidence.mentions import Mentions
from tokentrie.evidence.phrasings import pattern
from tokentrie.evidence.purposes import READING, STOPPING, VERBS, ProposedCall
from tokentrie.evidence.request import LONGEST_REQUEST, Request
from tokentrie.evidence.words import stem, stems, words_of

_BREAK: Final = re.compile(
    r"(?i)([!?;\n\u3002\uff01\uff1f]|[.](?!\w)|[,:](?!\d)|[\uff0c\u2014]"
    r"|\b(?:and|but|then|so(?! long)|because|und|aber|dann|mais|et|pero|maar)\b)"
)
_ENDS: Final = frozenset(".!?\n\u3002\uff01\uff1f")
_SENTENCE_END: Final = re.compile(r"(?<=[!?\n\u3002\uff01\uff1f])|(?<=[.])(?!\w)")
_BLOCK: Final = LONGEST_REQUEST // 2  # characters
_MOST_BLOCKS: Final = 4
_AND: Final = word_set("and und et")
_PRONOUNS: Final = word_set("it them that es sie ihn")
_SUBJECTS: Final = word_set("i we it ich wir es")
_BEFORE_VERB: Final = DETERMINERS | word_set(
    "to t not never ever dont i we you he she they it s is are was were be been still should would "
    "will might may must can ll d ve have has had who already just no on dare account "
    "circumstances means way"
)
"""After one of these, a verb begins no command of its own."""
_QUOTING: Final = re.compile(
    r"\b(?:says?|said|saying|reads|shout\w*|yell\w*|sagte?|gesagt|meinte?)\b"
)
_SWITCHES: Final = {True: {"on", "an", "ein"}, False: {"off", "out", "aus"}}
_FIGURATIVE: Final = word_set("up down out cut draw drop")
"""These switch nothing in "hang up" or "cut the grass"."""
_STATING: Final = word_set("is are s re ist sind")
_SAME_IN_PAST: Final = word_set("set put shut cut")


class _Clause(NamedTuple):
    words: list[str]
    """Without openers such as "please", and with `_` for each that the call has copied."""
    sentence: int
    joiner: str
    """The word or mark between it and the clause before."""
    has_opener: bool

    @property
    def is_command(self) -> bool:
        return self.words[0] in VERBS

    @property
    def line(self) -> str:
        return " ".join(self.words)


def is_unasked(call: ProposedCall, request: Request) -> bool:
    """True only if the phrasing shows that the call is not wanted now."""
    pieces = _BREAK.split(_excerpt(request.text, call))
    parts = _masked(pieces, call)
    if _is_retracted([word for part in parts for word in part if word not in POLITE], request):
        return True
    clauses = [*_clauses(pieces, parts, call, request)]
    overlaps = _overlaps(clauses, call, request)
    objections = _objections(clauses, overlaps, call, request)
    if not any(objections):
        return False
    weights = [len(own) + len(own - call.purpose.name) for own in overlaps]  # a value counts twice
    rows = [*zip(weights, objections, clauses, strict=True)]
    accepted = [
        weight for weight, objection, own in rows if not objection and (weight or own.is_command)
    ]
    if not accepted:
        # In "I missed the turn, reroute", the report only leads up to the command.
        if not any(weights) and not objections[-1] and "told" in objections:
            return False
        return call.purpose.acts or any(weights) or len(clauses) == 1
    if not call.purpose.acts:  # "Find flights, but don't include Ryanair"
        return False
    # A command wins a tie with what led up to it, but not with its own refusal.
    return any(
        weight > max(accepted) or (weight == max(accepted) > 0 and objection == "refused")
        for weight, objection, _ in rows
        if objection
    )


def _excerpt(text: str, call: ProposedCall) -> str:
    """Of a long text, its end and the sentences that have most of the call, up to a fixed size."""
    if len(text) <= LONGEST_REQUEST:
        return text
    blocks = [
        (number, sentence[at : at + _BLOCK])
        for number, sentence in enumerate(_SENTENCE_END.split(text.rstrip()))
        for at in range(0, len(sentence), _BLOCK)
    ]
    given = stems(words_of(" ".join(map(str, [*call.values, *call.texts])))) - DETERMINERS
    own = (call.purpose.name, given)
    said = (stems(words_of(block)) for _, block in blocks)
    scores = [(sum(min(len(words & each), 2) for each in own), at) for at, words in enumerate(said)]
    best = [at for score, at in heapq.nlargest(_MOST_BLOCKS, scores) if score]
    kept = {
        near
        for at in (best and [*best, len(blocks) - 1])
        for near in range(max(at - 2, 0), min(at + 3, len(blocks)))
        if blocks[near][0] == blocks[at][0]
    }
    return "".join("\n" * (at - 1 not in kept) + blocks[at][1] for at in sorted(kept))


def _masked(pieces: list[str], call: ProposedCall) -> list[list[str]]:
    """The words of each piece, with `_` for those that the call has copied."""
    parts = [words_of(piece) for piece in pieces]
    copied = _copied([word for part in parts for word in part], call.texts)
    places = itertools.count()
    return [["_" if next(places) in copied else word for word in part] for part in parts]


def _is_retracted(words: list[str], request: Request) -> bool:
    """Whether it ends with a "scratch that". Alone, that is about an earlier turn."""
    line = " ".join(words)
    found = [*pattern("retracted", request.languages).finditer(line)]
    return bool(found) and found[-1].end() == len(line) and line[: found[0].start()].count(" ") > 1


def _clauses(
    pieces: list[str], parts: list[list[str]], call: ProposedCall, request: Request
) -> Iterator[_Clause]:
    sentence, joiner = 0, ""
    for index, (piece, words) in enumerate(zip(pieces, parts, strict=True)):
        if index % 2:
            if joiner not in _AND or words != ["then"]:
                sentence, joiner = sentence + (piece in _ENDS), piece.lower()
            continue
        line = " ".join(words)
        if {"not", "never"} & call.purpose.name:  # as in set_do_not_disturb
            line = re.sub(r"\b(?:do not|don t|never)\b", "", line)
        for run in _runs(pattern("idiom", request.languages).sub("", line).split()):
            size = len(run)
            while match := pattern("opener", request.languages).match(" ".join(run)):
                run = run[len(match[0].split()) :]
            if run:
                yield _Clause(run, sentence, joiner, len(run) < size)
                joiner = ""


def _copied(words: list[str], texts: Sequence[str]) -> range:
    """The places of the words that went into free strings. A "not" among them belongs there."""
    ends: list[int] = []
    for text in texts:
        own = words_of(text)
        if blocks := difflib.SequenceMatcher(None, words, own, False).get_matching_blocks()[:-1]:
            start, stop = blocks[0].a, blocks[-1].a + blocks[-1].size
            if {*NEGATIONS, "no"} & {*own[: blocks[0].b]}:  # "don't come" became "Do not come"
                start = max(start - 2, min(start, 2))
            # A model that copies the whole request has copied the request's own verb too.
            ends += [2 if start == 0 and stop > 3 else start, stop]
    return range(min(ends, default=0), max(ends, default=0))


def _runs(words: list[str]) -> Iterator[list[str]]:
    """Cuts before a new verb. Speech has no commas: "the parcel has arrived unlock the porch"."""
    start = 0
    for at in range(3, len(words) - 1):
        is_new = words[at] in VERBS and words[at + 1] in DETERMINERS | _PRONOUNS | {"on", "off"}
        if is_new and at - start > 2 and words[at - 1] not in _BEFORE_VERB:
            yield words[start:at]
            start = at
    yield words[start:]


def _overlaps(clauses: list[_Clause], call: ProposedCall, request: Request) -> list[set[Any]]:
    """What each clause has of the call. An "it" stands for the things in the clause before."""
    found: list[set[Any]] = []
    for clause in clauses:
        said = Mentions([clause.line], request.lexicons)
        own: set[Any] = {*call.purpose.name & stems(clause.words)}
        for value in call.values:
            if _SWITCHES[value] & {*clause.words} if isinstance(value, bool) else value in said:
                own.add((value,))
        own |= {"_"} & {*clause.words}
        if found and clause.is_command and _PRONOUNS & {*clause.words[1:3]}:
            own |= found[-1] - stems(VERBS) - {(True,), (False,)}
        found.append(own)
    return found


def _objections(
    clauses: list[_Clause], overlaps: list[set[Any]], call: ProposedCall, request: Request
) -> list[str]:
    """For each clause, why it does not ask for this call. Empty if it may.

    An objection spreads to the clauses that it governs, as a condition does to its command.
    """
    own = [_objection(*each, call, request) for each in zip(clauses, overlaps, strict=True)]
    is_opposite = False
    for at, clause in enumerate(clauses):
        is_opposite = _is_opposite(clause, call) or (is_opposite and _only_adds_a_thing(clause))
        if is_opposite and (
            overlaps[at] or call.purpose.shares_word(clause.words) or len(clauses) == 1
        ):
            own[at] = own[at] or "opposite"
    objections = list(own)
    for at, (clause, objection) in enumerate(zip(clauses, own, strict=True)):
        others = [i for i, each in enumerate(clauses) if each.sentence == clause.sentence]
        later = [i for i in others if i > at]
        is_own = clause.is_command or (objection == "deferred" and clause.words[0] in _SUBJECTS)
        if objection in ("deferred", "conditional") and not is_own:
            follows = any(clauses[i].is_command for i in others if i < at)
            leads = clause.joiner in _AND or (later and not follows)
            reach = later if leads else [i for i in others if i < at][-1:]
        elif objection == "opposite":
            reach = []
        elif objection in ("asked", "told") and (
            chain := _governed(clauses, at, later, objection, request)
        ):
            reach = chain
        elif objection and later and clauses[at + 1].joiner in _AND:  # "not the hall and the study"
            reach = [] if clauses[at + 1].is_command or objection == "asked" else later[:1]
        else:
            is_quote = call.purpose.acts and _QUOTING.search(" ".join(clause.words[-2:]))
            reach = later if is_quote and not clause.is_command else []
        for index in reach:
            objections[index] = objections[index] or objection or "told"
    return objections


def _governed(
    clauses: list[_Clause], at: int, later: list[int], objection: str, request: Request
) -> list[int]:
    """The clauses that go on with a question or a report, unlike "and please lock it"."""
    governs = pattern("governing", request.languages).search(clauses[at].line)

    def goes_on(index: int) -> bool:
        clause = clauses[index]
        is_past = objection == "told" and (
            not clause.is_command or clause.words[0] in _SAME_IN_PAST
        )
        return clause.joiner in _AND and not clause.has_opener and bool(governs or is_past)

    return [*itertools.takewhile(goes_on, later)]


def _is_opposite(clause: _Clause, call: ProposedCall) -> bool:
    """Whether it says "lock" to a tool that unlocks, and no argument says which way it goes."""
    ways, words = call.purpose.switches, clause.words
    if not (ways and call.purpose.acts):
        return False
    if any(type(each) is bool or each == 0 for each in call.values) or switches_in(
        call.value_words
    ):
        return False
    # A verb comes first, and its particle next or last. "The door is open" only gives a reason.
    deciding = {words[0]}
    if _STATING.isdisjoint(words):
        deciding |= {words[-1], *words[1:2]} if clause.is_command else {words[-1]}
        deciding |= {"off"} & {*words} if words[0] in ("turn", "switch") else set()
    return is_opposed(ways, deciding if words[0] == "turn" else deciding - _FIGURATIVE)


def _only_adds_a_thing(clause: _Clause) -> bool:
    """Whether it has no verb of its own, like "and the back door"."""
    is_thing = clause.words[0] in DETERMINERS and not switches_in(clause.words)
    return is_thing and clause.joiner in {*_AND, ","}


def _objection(clause: _Clause, overlap: set[Any], call: ProposedCall, request: Request) -> str:
    """The objection that a clause has by itself."""

    def shows(kind: str) -> bool:
        return bool(pattern(kind, request.languages).search(clause.line))

    purpose = call.purpose
    if not purpose.acts and (clause.words[0] in READING or shows("asked")):
        return ""  # "Which rooms do not have a window?"
    # A value of False, which equals 0, stops something too.
    stops = purpose.stops or 0 in call.values or bool(stems(call.value_words) & stems(STOPPING))
    if shows("refused") or (shows("declined") and (not stops or STOPPING & {*clause.words})):
        return "refused"
    if not purpose.acts:
        return ""
    undoing = pattern("undone", request.languages).search(clause.line)
    if undoing and not stops and stem(undoing[0].split()[0]) not in purpose.words:
        return "undone"
    # A tool that takes any text may be there for questions and for news of the past.
    shared = purpose.shares_word(clause.words)
    is_about_it = not (call.texts or purpose.records) or shared or overlap & purpose.name
    if is_about_it and not clause.is_command:
        if shows("asked"):
            return "asked"
        if shows("told") and not (shows("conditional") or shows("deferred")):
            return "told"
    if shows("conditional") and not purpose.takes_condition:
        return "conditional"
    if purpose.takes_time or purpose.takes_condition or purpose.records:
        return ""
    return "deferred" if shows("deferred") or _names_later_time(clause, call, request) else ""


def _names_later_time(clause: _Clause, call: ProposedCall, request: Request) -> bool:
    """Whether it has a time that the call lacks. "I have guests tomorrow" only gives a reason."""
    if clause.words[0] in _SUBJECTS or "is" in clause.words:
        return False
    text, today = clause.line, datetime.date.today()
    for each in values.find(text, ("date", "time"), request.lexicons):
        if not each.is_weak and (each.kind == "time" or each.value > today):
            said = Mentions([text[each.start : each.stop]], request.lexicons)
            if not any(type(value) is not bool and value in said for value in call.values):
                return True
    return False

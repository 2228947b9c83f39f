"""What heads can learn from an example that is a conversation.

From "and the hall too" they would learn a tool that its words do not tell. Such an example only
tests the task, and the commands in its history are learned from in its place.
"""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterator
from datetime import datetime
from typing import Any, Final, NamedTuple

from tokentrie import values
from tokentrie.errors import InputError
from tokentrie.examples.forms import Form
from tokentrie.messages import turns
from tokentrie.tasks.conversations.discourse import DiscourseCues
from tokentrie.tasks.conversations.texts import Latest, recent_turns
from tokentrie.tasks.encoder.utterance import Utterance
from tokentrie.tasks.plans.clauses import scalars
from tokentrie.tasks.plans.locating import locate_anyhow

_MOST_TURNS: Final = 64  # of a history that are learned from


class Unfolded(NamedTuple):
    text: Utterance
    """A `Latest` if the example only tests the task, and is not learned from."""
    value: Any
    derived: list[tuple[Utterance, Any]]
    """More texts with their answers, which are learned from but never tested on."""


def unfold(
    said: object, expected: object, form: Form, language: values.Language, now: datetime
) -> Unfolded:
    """`said` is an example's text or its messages, and `expected` its answer."""
    if isinstance(said, str):
        return Unfolded(Utterance(said, language, now), form.for_text(said).draft(expected), [])
    own = _unfold(Latest(recent_turns(said), language, now), expected, form)
    return own._replace(derived=[*own.derived, *_history(said, form, language, now)])


def _history(
    said: Any, form: Form, language: values.Language, now: datetime
) -> Iterator[tuple[Utterance, Any]]:
    """The earlier turns that led to calls, as examples of their own."""
    for turn in itertools.islice(turns(said), 1, _MOST_TURNS) if form.makes_calls else ():
        with contextlib.suppress(InputError):  # from a call that is not the task's
            if turn.calls:
                text = Latest(recent_turns(said[: turn.message + 1]), language, now)
                own = _unfold(text, [call for _, call in turn.calls], form)
                yield from own.derived if isinstance(own.text, Latest) else [own[:2]]


def _unfold(last: Latest, expected: object, form: Form) -> Unfolded:
    """Picks the text that holds the whole answer: the last message, or the open turns together."""
    plain, exchange = Utterance(last.string, last.language, last.now), last.exchange()
    value = form.for_text((exchange or plain).string).draft(expected)
    if not last.earlier:
        return Unfolded(plain, value, [])
    if not form.makes_calls:
        return Unfolded(exchange or plain, value, [])
    wanted = [
        each for call in value for each in scalars(call["arguments"]) if type(each) is not bool
    ]
    places = {each: locate_anyhow(plain, plain.whole, each) for each in wanted}
    cues = DiscourseCues(
        plain, {at for own in places.values() for span in own for at in range(*span)}
    )
    if not value:
        return Unfolded(last if cues.is_linked or exchange else plain, value, [])
    before = [call["arguments"] for turn in last.earlier for _, call in turn.calls]
    unsaid = {each for each in wanted if not places[each]}
    carried = unsaid.intersection(scalars(before))
    if exchange and not carried and (unsaid or not cues.content):
        return Unfolded(exchange, value, [])
    if cues.content and not carried and not (cues.has_pronoun and cues.is_switch):
        return Unfolded(plain, value, [])
    names = [each for each in wanted if each in carried and isinstance(each, str)]
    if not cues.content or len(value) > 1 or len(names) != len(carried):
        return Unfolded(last, value, [])
    # "Scrap that" still shows which tool its verb stands for, once the thing is put in.
    pronouns = (at for at in range(len(plain.words)) if cues.is_pronoun(at))
    end = len(plain.string.rstrip(".!? "))
    start, stop = next((plain.places[at] for at in pronouns), (end, end))
    thing = " ".join(names).replace("_", " ")
    whole = f"{plain.string[:start].rstrip()} {thing}{plain.string[stop:]}".strip()
    return Unfolded(last, value, [(plain.like(whole), value)] if names else [])

"""What a tool is for, as far as its name, its description and its parameters' names tell."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable, Sequence
from typing import Any, Final, NamedTuple

from tokentrie.evidence.cues import DETERMINERS, switches_in, word_set
from tokentrie.evidence.names import parted
from tokentrie.evidence.words import stems, words_of

STOPPING: Final = word_set(
    "off stop pause mute silence disable deactivate disarm end close shut cancel delete remove "
    "clear undo reset aus ausschalten stoppen loschen"
)
_RECORDING: Final = word_set("add save log record note update remind erinnern notieren hinzufugen")
_DOING: Final = word_set(
    "set turn switch toggle open lock unlock start resume restart reboot play skip send call dial "
    "ring book reserve order buy pay schedule arm enable activate unmute dim brighten raise lower "
    "heat preheat cool brew print move navigate water feed charge launch put make adjust change "
    "extend connect disconnect schalten einschalten stellen starten offnen schliessen "
    "aufschliessen abschliessen hoch runter senden anrufen spielen schalte schalt mach stell "
    "stelle offne schliess starte spiel dreh allumer eteindre ouvrir fermer regler encender "
    "apagar abrir cerrar poner accendi spegni apri chiudi imposta ligar desligar fechar"
)
_ANY_COMMAND: Final = word_set("bring give take run text kill cut pop roll drop")
VERBS: Final = (STOPPING | _RECORDING | _DOING | _ANY_COMMAND) - {"off", "aus", "hoch", "runter"}
"""The verbs with which a command may begin."""
READING: Final = word_set(
    "get is has status state find search lookup query check calculate compute convert predict "
    "estimate info details history price stats count sum tell return retrieve fetch read show list"
)
_NOUNS: Final = word_set(
    "book order water charge heat record log note change ring move end feed schedule call play"
)
"""Verbs that are as often nouns, as in `train_schedule` or `book_reviews`."""
_INNER: Final = word_set("set turn toggle lock unlock add")
"""The verbs that count in the middle of a name, unlike that of `market_open_time`."""
_TIMING: Final = word_set(
    "time date datetime day when at delay after due schedule remind reminder alarm timer hour "
    "hours minute minutes seconds book reserve event uhrzeit zeit datum wecker erinnern "
    "heure hora fecha ora"
)
_RULING: Final = word_set("if condition conditions trigger rule automation alert limit threshold")


class Purpose(NamedTuple):
    name: frozenset[str]
    """The stems of the words in the tool's name."""
    words: frozenset[str]
    """Those, and the stems of its description's first sentence and its parameters' names."""
    acts: bool
    """Whether it is known to change something. Any other tool may be there to answer questions."""
    records: bool
    """Whether it stores what it is told, which may be about the past."""
    stops: bool
    takes_time: bool
    takes_condition: bool
    switches: frozenset[int]
    """If it works only one way, as `unlock_door` does, the indices of that way in `SWITCHES`."""

    def shares_word(self, words: Iterable[str]) -> bool:
        """Whether a text has one of its words. Short ones, such as "the", do not count."""
        return not self.words.isdisjoint(stems(word for word in words if len(word) > 3))


class ProposedCall(NamedTuple):
    """A call that the model has written, and that is still to be checked against the request."""

    purpose: Purpose
    values: Sequence[Any]
    """Its enum values, numbers and booleans."""
    texts: Sequence[str]
    """Its free strings."""

    @property
    def value_words(self) -> list[str]:
        return [word for value in self.values for word in words_of(str(value))]


@functools.lru_cache(1024)
def purpose_of(name: str, description: str, parameters: tuple[str, ...]) -> Purpose:
    named, described = words_of(parted(name)), words_of(re.split(r"[.;:(\n]", description)[0])
    keys = [word for key in parameters for word in words_of(parted(key))]
    verbs = {*named[:1], *named[-1:], *_INNER.intersection(named)} - _NOUNS
    verbs |= {*described[:1], described[0].removesuffix("s")} if described else {*named[:1]}
    is_sum = "add" in verbs and not {*named[1:], *described} & {"to", "list", "item", "cart"}
    does = bool(verbs & (STOPPING | _RECORDING | _DOING | {"on"})) and not is_sum
    reads = bool(READING & {*named[:1], *described[:1], *{*named[-1:]} - {"list"}})
    ways = switches_in([*named[:2], *named[-1:]]) or switches_in(described[:1])
    if {"set", "toggle"} & {*named[:1], *described[:1]} or {"or", "and", "oder"} & {*described[:3]}:
        ways = set()
    return Purpose(
        stems(word for word in named if word not in DETERMINERS | {"to", "of", "for", "and"}),
        stems([*named, *described, *keys]),
        acts=named[:1] == ["set"] or (does and not reads),
        records=bool(verbs & _RECORDING),
        stops=bool(verbs & STOPPING),
        takes_time=not _TIMING.isdisjoint([*named, *keys]),
        takes_condition=not _RULING.isdisjoint([*named, *keys]),
        switches=frozenset(ways),
    )

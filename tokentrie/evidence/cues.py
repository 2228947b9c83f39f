"""Function words of the main languages, in lower case and without accents, and rules over them."""

import functools
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Final, TypeAlias

from tokentrie.values.tokens import fold

Span: TypeAlias = tuple[int, int]


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


JOINERS: Final = word_set(
    "and then plus also but und dann sowie aber et puis mais y luego pero e poi ma en maar ; & "
    "\u548c \u3068 \u8ddf \u4e0e \u0438"
)
_LOCAL_JOINERS: Final = {
    **{"en": "nl", "ma": "it", "e": "it pt", "y": "es", "mais": "fr"},
    **{"also": "en", "plus": "en"},
}
"""These join only in the given languages. In others they are ordinary words."""
CONTRASTS: Final = word_set("but aber mais pero ma maar")
PAUSES: Final = word_set(", . ! ? / \u3001 \u3002")
DETERMINERS: Final = word_set(
    "the a an my our your this that those these all both some any der die das den dem im ins "
    "mein meine meinem unser le la les l du mon ma mes el los las del "
    "mi il lo gli della o os as da do de het"
)
CORRECTIONS: Final = word_set(
    "no sorry actually rather wait mean correction nein doch lieber quatsch non plutot pardon "
    "perdon digo mejor anzi nao nee"
)
"""Between two values, these take the first one back."""
NEGATIONS: Final = word_set("not t dont never nicht pas")
_EXCEPTIONS: Final = word_set(
    "except apart besides excluding ausser sauf excepto salvo tranne exceto behalve"
)
EXCLUSIONS: Final = _EXCEPTIONS | word_set(
    "not instead without nicht statt anstatt ohne pas sans sin niet"
)
"""Before a value, these rule it out."""
SWITCHES: Final = (
    word_set(
        "on up start kick begin enable activate resume engage an ein einschalten anschalten "
        "anmachen aktiviere enciende prende activa allume rallume active accendi attiva liga aan"
    ),
    word_set(
        "off out kill cut stop end disable deactivate quit lose aus ausschalten ausmachen "
        "deaktiviere apaga desactiva quita eteins eteindre coupe desactive spegni desliga uit"
    ),
    word_set("open opening up raise lift hoch offne abre sube ouvre apri"),
    word_set("close closing shut shutting lower drop down draw runter cierra baja ferme chiudi"),
    word_set("lock secure bolt freeze block verriegle bloquea verrouille bloque blocca"),
    word_set("unlock unfreeze unblock entriegle desbloquea deverrouille debloque sblocca"),
)
"""Synonyms, in opposite pairs. A task's examples tell which value each stands for."""
DIRECTIONS: Final = word_set("up down raise lower drop")
"""What these do depends on the thing: a blind opens upwards, and a car's window downwards."""
_ALLIES: Final = {2: 5, 5: 2, 3: 4, 4: 3}  # to open is also to unlock
_EXCLUDING_AFTER: Final = {
    "than": word_set("other rather"),
    "but": word_set("all each every everything everywhere any anything anywhere anyone"),
}
PREPOSITIONS: Final = word_set("of from for in on at to fur dans de en")
_COMPARATIVES: Final = word_set(
    "more less higher lower warmer cooler colder hotter louder quieter softer brighter dimmer "
    "darker faster slower longer shorter mehr weniger warmer kalter lauter leiser heller dunkler"
)
POLITE: Final = word_set("please thanks bitte danke gracias merci")
FILLERS: Final = word_set("um uh er erm hmm ahm ah eh euh ehm")
DANGLING: Final = word_set(
    "the a my our your some to with for about at of from and into der den dem mein meine eine "
    "einen mit fur zum zur le les une mon ma avec pour el los las una mi con para de il per"
)
"""A complete command does not end with one of these."""
_LISTING: Final = JOINERS - CONTRASTS | {",", "\u3001"}
_LONGEST_ASIDE: Final = 6  # words between a value and the one that corrects it


@functools.lru_cache(1 << 12)
def is_joiner(word: str, language: str) -> bool:
    word = fold(word)
    return word in JOINERS and language in _LOCAL_JOINERS.get(word, language)


def are_coordinated(words: Sequence[str], one: Span, other: Span) -> bool:
    """Whether they are items of one list, as in "in the hall and in the attic"."""
    between = {fold(word) for word in words[one[1] : other[0]]}
    around = (*words[max(one[0] - 2, 0) : one[0]], *words[other[1] : other[1] + 1])
    rest = between - DETERMINERS - {*map(fold, around)}
    return not between.isdisjoint(_LISTING) and rest <= _LISTING


def ruled_out(words: Sequence[str], spans: Iterable[Span], first: int) -> dict[Span, Span]:
    """The spans that are excluded or corrected, each with the span of all the words that do so.

    `spans` are the candidates for one field, in a clause that begins at the word `first`.
    """
    ordered, found = sorted(spans), {}
    for start, stop in ordered:
        cue = start - 1
        for skipped in DETERMINERS, PREPOSITIONS:
            cue -= cue > first and fold(words[cue]) in skipped
        word = fold(words[cue]) if cue >= first else ""
        before = {*map(fold, words[max(cue - 4, first) : cue])}
        if word in EXCLUSIONS or not before.isdisjoint(_EXCLUDING_AFTER.get(word, ())):
            found[start, stop] = cue, stop
    for one, other in pairwise(ordered):
        # "Except" covers a whole list, while "not the hall, the study" asks for the study.
        is_excepted = one in found and fold(words[found[one][0]]) in {
            *_EXCEPTIONS,
            *_EXCLUDING_AFTER,
        }
        if is_excepted and are_coordinated(words, one, other):
            found[other] = found[one][0], other[1]
        elif 0 < other[0] - one[1] <= _LONGEST_ASIDE and other not in found:
            between = {fold(word) for word in words[one[1] : other[0]]}
            if between & CORRECTIONS and not between & JOINERS:
                found[one] = one[0], other[0]
    return found


def is_cut_short(words: Sequence[str], clause: Span) -> bool:
    """Whether a clause ends on a word that needs another after it, or on a hesitation."""
    ending = words[max(clause[0], clause[1] - 4) : clause[1]]
    said = [word for word in ending if any(map(str.isalnum, word))]
    if not said or not said[-1].islower():
        return False
    is_question = words[clause[1] - 1] == "?"  # as in "what is it set to?"
    return (last := fold(said[-1])) in FILLERS or (last in DANGLING and not is_question)


def is_relative(words: Sequence[str], number: Span) -> bool:
    """Whether the number is a change, as in "by 5", "up 5" and "5 degrees warmer"."""
    after = {fold(word) for word in words[number[1] : number[1] + 2]}
    before = [*map(fold, words[max(number[0] - 2, 0) : number[0]])]
    return bool(after & _COMPARATIVES) or before[-1:] == ["by"] or before in (["up"], ["down"])


def switches_in(words: Iterable[str]) -> set[int]:
    """The indices in `SWITCHES` of the groups that these words belong to."""
    folded = {*map(fold, words)}
    return {at for at, synonyms in enumerate(SWITCHES) if not folded.isdisjoint(synonyms)}


def is_opposed(own: Iterable[int], words: Iterable[str]) -> bool:
    """Whether words ask for the opposite of a tool that these `SWITCHES` describe."""
    meant, said = {each for at in own for each in (at, _ALLIES.get(at, at))}, switches_in(words)
    return said.isdisjoint(meant) and any(at ^ 1 in meant for at in said)

"""The words with which a follow-up refers to earlier turns, spelled as `names.letters` does."""

from typing import Final

from tokentrie.evidence import cues
from tokentrie.evidence.cues import word_set

PEOPLE: Final = word_set("him her ihm ihr lui leur")
PRONOUNS: Final = PEOPLE | word_set("it them em they ihn sie es ca")
DEMONSTRATIVES: Final = word_set(
    "that this those these both all das die den beide alle le la les lo los las eso"
)
"""They refer back unless a noun follows."""
PLURALS: Final = word_set("them em those these both all beide alle sie les deux los las ambos")
SEVERAL: Final = word_set("both all beide alle deux ambos")
NEXT: Final = word_set("now next jetzt maintenant ahora")
PLACES: Final = word_set("there dort da drin alli ahi")
LIKEWISE: Final = word_set(
    "too also well same likewise ditto plus about auch ebenso gleiche dasselbe genauso aussi "
    "pareil meme idem tambien igual anche ook"
)
REPEATS: Final = word_set("again another nochmal wieder noch encore otra")
AMENDS: Final = cues.CORRECTIONS | word_set(
    "nope nah meant said instead oops whoops change scratch wrong mistake bad second thought "
    "thoughts better meinte meine stattdessen voulais dire finalement queria decir"
)
VERBS: Final = word_set(
    "make set put turn switch change do try go take bring get give use have want like need be "
    "should mach mache stell stelle schalte schalt setz setze nimm mets met fais regle passe pon"
)
"""They fit any tool."""
YES: Final = word_set(
    "yes yeah yea yep yup ya sure ok okay alright correct right exactly perfect great good fine "
    "confirm confirmed absolutely definitely indeed work works ahead "
    "ja genau richtig oui exactement si vale"
)
NO: Final = word_set(
    "no nope nah not t dont never nevermind nothing none neither cancel forget wrong incorrect "
    "wait nein nicht nichts egal vergiss abbrechen non pas rien annule laisse nada cancela"
)
VAGUE: Final = (
    PRONOUNS | PLACES | word_set("something anything someone somebody stuff that this etwas was")
)
"""Alone, none of these is a value for a free string."""
PLACE_FIELDS: Final = word_set(
    "room rooms area zone location place where floor raum zimmer ort piece lieu"
)
"""In a field's name, they say that its value is where a thing is, and not the thing."""
EVERYWHERE: Final = word_set("all every everywhere whole entire alle uberall ganzen partout")
WHOLES: Final = word_set("house home flat apartment building wohnung maison casa")
"""A place that has all the others in it."""
PERSON_FIELDS: Final = word_set("contact recipient payee person callee who")
"""In a field's name, they say that its value is a person."""
SUBJECTS: Final = word_set("i you we they was were ich du je tu")
"""With one of these, "set it to 20" may be a report or a question."""
STATES: Final = word_set("is s are re was were still already hang hold come ist sind est")
"""After one of these, "on" is no order, as in "it is on" and "hang on"."""
QUALIFIERS: Final = cues.EXCLUSIONS | word_set(
    "but than half twice double over under above below up down by"
)
"""Before a value, they change what it means, as in "under 50"."""
DICTATED_FIELDS: Final = word_set("message body text note comment nachricht texte")
LEADS: Final = word_set("say saying tell ask that just to about sag dass dis que")
"""They come before dictated words."""
EMPTY: Final = (
    cues.DETERMINERS
    | cues.JOINERS
    | cues.POLITE
    | cues.FILLERS
    | cues.PREPOSITIONS
    | PRONOUNS
    | DEMONSTRATIVES
    | PLACES
    | LIKEWISE
    | REPEATS
    | AMENDS
    | VERBS
    | YES - {"right"}
    | word_set(
        "one ones thing as with into back now next just only so oh hey what was were really quite "
        "how can could would will you i me we us d ll s let lets think guess maybe say thank "
        "ich du mir mal jetzt auf um zum zur am vom bei wie moi je tu te il plait stp "
        "svp a au aux sur pour des chose maintenant por favor ahora"
    )
)
"""The stop words: those that say nothing of which tool is meant."""

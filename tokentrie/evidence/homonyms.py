"""Tells a person's name from the noun that is spelled like it: "pay Bill" or "pay the bill".

In English a personal name takes no determiner. A contact that is listed by a role does, as in "my
dad" and "the doctor", so the rule holds only for the names that are listed here.
"""

from collections.abc import Sequence
from typing import Final

from tokentrie.evidence.cues import JOINERS, PREPOSITIONS, Span, word_set
from tokentrie.evidence.names import name_key

_ALSO_NOUNS: Final = """
    amber angel ash baker bank barber basil bell berry bill bishop bob brook bud buck butler candy
    carol cash chase cherry chip chuck clay cliff cook crystal daisy dale dawn dean drake duke earl
    faith fern ford forest gene ginger glen grace grant guy hall harmony hazel heath heather hill
    holly hope hunter iris ivy jack jade jasmine jay jean joy king lance lane lily mark mason mat
    max melody mike miles olive park pat pearl penny pepper poppy porter price ray reed rock rod
    robin rose ruby sage scout sky stone summer tab violet wade ward warren will willow wood
"""
_KEYS: Final = frozenset(map(name_key, _ALSO_NOUNS.split()))
_DETERMINERS: Final = word_set("the a my our your his their this these those")
"""Not "that", "her" or the German "an", which do stand before names: "make that Bill"."""
_MOST_MODIFIERS: Final = 2  # as in "my mobile phone bill"


def is_common_noun(words: Sequence[str], span: Span, name: object) -> bool:
    """Whether the words that were found as a listed name are used as an ordinary noun."""
    at, word = span[0], words[span[0]]
    if span[1] > at + 1 or not str(name)[:1].isupper() or name_key(word) not in _KEYS:
        return False
    # Further from the determiner, a capital shows a name: "my friend Bill".
    reach = 1 + _MOST_MODIFIERS * word.islower()
    for before in map(str.lower, reversed(words[max(at - reach, 0) : at])):
        if before in _DETERMINERS:
            return True
        if not before.isalnum() or before in PREPOSITIONS or before in JOINERS:
            break
    return False

"""Guesses the language of some texts from their script and their commonest words."""

import collections
import itertools
import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Final

from tokentrie.values.lexicon import MAIN_LANGUAGES, UNKNOWN

_MOST_TEXTS: Final = 500
_MOST_CHARACTERS: Final = 400  # of each
_LEAST_SHARE: Final = 0.12  # of all words, that a language's common ones must make up
_WORD: Final = re.compile(r"[^\W\d_]+")
_COMMON: Final = {
    "en": """the a an to of and in is it for on my me i you what how please with at this that
        can do set turn off up from are was will have need want show play not be get add no so
        all""",
    "de": """der die das den dem ein eine einen und ist ich mich mir mein meine nicht bitte für
        mit auf um im am in an zu von wie was es uhr aus wird heute morgen alle du nach mach
        stell so""",
    "fr": """le la les un une des de du et est je mon ma mes moi pas pour avec dans sur à au en
        que qui il ce vous tu quel quelle l d j s heures demain mets plaît me""",
    "es": """el la los las un una de del y es en que qué por para con mi me no a al se lo cómo
        favor quiero pon hoy mañana está hay cuál su luz""",
    "it": """il lo la le gli i un una di del della e è che per con mi non a al alle in nel da
        come sono ho favore oggi domani mio mia l imposta accendi""",
    "pt": """o a os as um uma de do da e é em no na que para por com meu minha me não às ao como
        favor eu hoje amanhã está quero você qual luz""",
    "nl": """de het een en is ik mijn me mij niet van voor met op om in aan uit naar dat wat hoe
        je te zet uur vandaag morgen graag er wil doe""",
    "tr": "bir ve bu için ile mi mı ne saat bugün yarın lütfen bana var kaç nasıl hava aç kur tüm",
    "pl": "i w na z się nie to jest do że o jak czy proszę mi dla jutro dzisiaj ustaw włącz",
    "sv": "och är att det en ett jag på för med inte min av till i om vad klockan idag",
    "da": "og er at det en et jeg på for med ikke min af til i om hvad klokken mig",
    "id": "yang dan di ke dari ini itu untuk saya tidak dengan apa tolong jam hari besok ada",
}
_PAST: Final = {
    "en": """was were did had since paid spent bought went came met sent took ran born dated issued
        happened arrived received ordered started ended worked""",
    "de": "war waren hatte wurde seit geboren bezahlt gekauft ausgegeben",
    "fr": "était étais depuis né née payé acheté dépensé",
    "es": "fue fui estuve nací nació pagué compré gasté",
    "it": "ero era nato nata pagato comprato speso",
    "pt": "foi fui nasci nasceu paguei comprei gastei",
    "nl": "was waren had sinds geboren betaald gekocht",
}
_AHEAD: Final = re.compile(
    r"(?i)\b(?:(?:for|to|until|by|due|für|auf|bis|pour|para|per|voor|naar|tot)(?: \w{2,3})? $"
    r"|(?:wonder|hop|think|plann|look)ing\b|(?:will|would|could|can)\b)"
)
"""What turns a past verb to the future: "it was moved to Friday", "I was hoping to go"."""
_CLAUSE_END: Final = re.compile(r"[!?;,\n]|(?<!\d)\.\s|\s(?:and|but|so|und|aber|et|mais)\s")
_SCRIPTS: Final = """CJK zh HIRAGANA ja KATAKANA ja HANGUL ko CYRILLIC ru GREEK el ARABIC ar
    HEBREW he DEVANAGARI hi BENGALI bn TAMIL ta TELUGU te KANNADA kn MALAYALAM ml GUJARATI gu
    GURMUKHI pa THAI th LAO lo KHMER km MYANMAR my GEORGIAN ka ARMENIAN hy ETHIOPIC am SINHALA
    si"""
_OWN_LETTERS: Final = {
    "zh": [("ja", "[\u3041-\u30fa]")],
    "ru": [("uk", "[\u0456\u0457\u0454]")],
    "ar": [("ur", "[\u06d2\u06ba]"), ("fa", "[\u067e\u0686\u06af\u06cc]")],
}
"""Letters that tell a language from the largest one in its script."""


def guess_language(texts: Iterable[str]) -> str:
    """A tag such as "de". "und" is for texts that are not English and in no language known here."""
    sample = " ".join(each[:_MOST_CHARACTERS] for each in itertools.islice(texts, _MOST_TEXTS))
    sample = unicodedata.normalize("NFC", sample.lower())
    scripts: collections.Counter[str] = collections.Counter()
    for letter, count in collections.Counter(filter(str.isalpha, sample)).items():
        scripts[unicodedata.name(letter, "?").split()[0]] += count
    # Names and brands put Latin letters into any text.
    if scripts.pop("LATIN", 0) < 2 * scripts.total():
        names = _SCRIPTS.split()
        language = dict(zip(names[::2], names[1::2], strict=True)).get(
            scripts.most_common(1)[0][0], UNKNOWN
        )
        for other, letters in _OWN_LETTERS.get(language, ()):
            if len(re.findall(letters, sample)) > scripts.total() / 100:
                return other
        return language
    words = collections.Counter(_WORD.findall(sample))
    # The root keeps one word that recurs, such as a command's verb, from deciding alone.
    hits = {tag: [words[word] for word in common.split()] for tag, common in _COMMON.items()}
    best = max(hits, key=lambda tag: sum(count**0.5 for count in hits[tag]))
    is_varied = sum(map(bool, hits[best])) > 2 or best == "en"
    if is_varied and sum(hits[best]) >= _LEAST_SHARE * words.total():
        return best
    # Terse English has few common words, but also few accents and few words that end in a vowel.
    foreign = sum(n for word, n in words.items() if not word.isascii() or word[-1] in "aiou")
    if foreign <= 0.3 * words.total():
        return "en"
    return "tr" if "ı" in sample else UNKNOWN


def likely_languages(texts: Sequence[str]) -> list[str]:
    """For texts too short to tell, all the languages that tie for the most common words."""
    guess = guess_language(texts)
    if guess != UNKNOWN and guess not in _COMMON:  # the script has told
        return [guess, "en"]
    written = (word for text in texts for word in _WORD.findall(text[:_MOST_CHARACTERS]))
    words = {word.lower() for word in written if not word[1:].isupper()}  # "EST" is not French
    hits = {tag: len(words.intersection(common.split())) for tag, common in _COMMON.items()}
    most = max(hits.values())
    tags = [tag for tag in hits if hits[tag] == most and (most or tag in MAIN_LANGUAGES)]
    return tags if "en" in tags else [*tags, "en"]


def tells_of_past(text: str, at: int, language: str) -> bool:
    """Whether the clause around an expression that starts `at` has a common past verb."""
    before = _CLAUSE_END.split(text[max(0, at - _MOST_CHARACTERS) : at])[-1]
    after = _CLAUSE_END.split(text[at : at + _MOST_CHARACTERS])[0]
    verbs = _PAST.get(language[:2].lower(), "").split()
    is_told = any(word in verbs for word in _WORD.findall((before + after).lower()))
    return is_told and not _AHEAD.search(before)

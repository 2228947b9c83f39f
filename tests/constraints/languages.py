"""A small vocabulary, and one-line ways to try a language on it."""

from tokentrie._vocabulary import Vocabulary
from tokentrie.constraints.repeats.entry_rules import Repeats
from tokentrie.constraints.schema.language import shape_language
from tokentrie.constraints.schema.reader import read_schema

WORDS = [
    *['{"', '":', '": ', '": "', '", "', '",', '"}', '"]', '["', '"}]', "}}", "]}", "[]", "{}"],
    *[' "', ", ", " -", " 1", " true", " null", "true", "false", "null", "00", "12", ".5", "1}"],
    *["ab", "abc", "name", "user", "username", "é", "晴", "\\n", "\\u00", "-0", "a b"],
]
PIECES = [*(bytes([byte]) for byte in range(256)), *(word.encode() for word in WORDS)]
CONTROL, MARKER, END_TOKEN, OTHER_END_TOKEN = range(len(PIECES), len(PIECES) + 4)
END_TOKENS = (END_TOKEN, OTHER_END_TOKEN)
VOCABULARY = Vocabulary([*PIECES, b"", b"<think>", b"", b"<end>"], END_TOKENS, [MARKER])


def whole_language(shape, vocabulary):
    return Repeats(shape).prevented(shape_language(shape, vocabulary), vocabulary)


def schema_language(schema, vocabulary):
    return whole_language(read_schema(schema), vocabulary)


def token(text):
    return PIECES.index(text.encode())


def accepts(language, text):
    position = language.start().after_bytes(text.encode())
    return position is not None and position.may_end


def check(language, accepted=(), rejected=()):
    assert [text for text in accepted if not accepts(language, text)] == []
    assert [text for text in rejected if accepts(language, text)] == []


def walk(language, random, limit=2000):
    """Yields each position of a random answer, and the text up to it. Favours closing tokens."""
    position, text = language.start(), b""
    for _ in range(limit):
        yield position, text
        run, after = position.forced_run()
        if not run or random.random() < 0.3:
            allowed = list(position.allowed())
            closing = [each for each in allowed if VOCABULARY.piece(each)[:1] in b'"]},']
            run = [random.choice(closing if closing and random.random() < 0.35 else allowed)]
            if run[0] in END_TOKENS:
                return
            after = position.after(run[0])
        position, text = after, text + VOCABULARY.spell(run)
    raise AssertionError(f"the answer did not end: {text[:200]!r}")


def random_answer(language, random):
    *_, (position, text) = walk(language, random)
    assert position.may_end
    return text.decode()

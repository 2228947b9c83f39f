"""Made-up vocabularies with the awkward tokens of real ones, and constraints compiled for them."""

from tokentrie._vocabulary import Vocabulary
from tokentrie.constraints._automaton import Automaton
from tokentrie.constraints.json_rules import new_program
from tokentrie.constraints.skeleton.lowering import lower_skeleton
from tokentrie.constraints.skeleton.spans import Skeleton

BYTES = [bytes([byte]) for byte in range(256)]
CROSSING = ['{"', '":', '": ', '": "', '", "', '",', '"}', '"]', '["', "[]", "{}", "}}", "]}", ", "]
CROSSING += ["1,", "0}", "e}", '."', '""', ' "', " -", " true", "d,", '\\"', '\\\\"', "\n  "]
WORDS = ["true", "false", "null", "red", "re", "reddish", "00", "12", ".5", "e-", "-0", "é", "晴"]
WORDS += ["\\n", "\\u00", "\\ud83d", "\\ude00", "\\x", "a\tb", "😀", "    ", "1234567890123"]
PARTIAL = [b"\xe6\x99", b"\x99\xb4", b'\xb4"', b"a\xc3", b"\xa9\xc3", b"\xf0\x9f", b"\x98\x80"]
MALFORMED = [b"\xed\xa0", b"\xc0\x80", b"\xf4\x90", b"\xe0\x9f", b"\xc3a"]


def _vocabulary(ordinary):
    """Ids 0 to 3 are a control token, a marker and two end tokens."""
    return Vocabulary([b"", b"<think>", b"", b"<end>", *ordinary], [2, 3], [1])


_MERGED = [text.encode() for text in CROSSING + WORDS]
BPE = _vocabulary(BYTES + _MERGED + PARTIAL + MALFORMED)
# SentencePiece has each common character twice, as a piece and as a fallback byte.
SPM = _vocabulary(BYTES + _MERGED + [b" " + word for word in _MERGED[::3]] + BYTES[32:127])
VOCABULARIES = {"bpe": BPE, "spm": SPM}


def automaton_of(spans, vocabulary=BPE):
    program = new_program()
    return Automaton(program, lower_skeleton(Skeleton(spans), program), vocabulary)


def walk(automaton, vocabulary, random, limit=1000):
    """Yields each state of a random answer and the text up to it. Favours closing tokens."""
    state, text = automaton.start(), b""
    for step in range(limit):
        yield state, text
        run, after = state.forced_run()
        if not run or random.random() < 0.3:
            allowed = list(state.allowed())
            favoured = b'"]},' if step > 15 else b'"\\[{\xe6\xf0'
            liked = [token for token in allowed if vocabulary.piece(token)[:1] in favoured]
            run = [random.choice(liked if liked and random.random() < 0.5 else allowed)]
            if run[0] in vocabulary.end_tokens:
                return
            after = state.after(run[0])
        state, text = after, text + vocabulary.spell(run)
    raise AssertionError(f"the answer did not end: {text[:200]!r}")


def random_answer(automaton, vocabulary, random):
    *_, (state, text) = walk(automaton, vocabulary, random)
    assert state.may_end
    return text

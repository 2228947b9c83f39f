"""`timeout`, `cancel` and `close` reach the work that comes before the first pass."""

import itertools
import threading

import pytest

from tests.sdk.support import STRING, record
from tokentrie import CancelledError, ClosedError, DeadlineError, PromptTooLongError, Span
from tokentrie.runtime.tokenizer import Tokenizer

WORDS = [f"w{number}" for number in range(300)]
CONSTRAINTS = {
    "enum": ({"schema": {"enum": WORDS, "pattern": "7$"}}, '"w17"'),
    "object": ({"schema": {**record(**dict.fromkeys(WORDS, STRING)), "required": []}}, "{}"),
    "regex": ({"regex": "|".join(WORDS)}, "w17"),
    "choices": ({"choices": WORDS}, "w17"),
    "grammar": ({"grammar": "root ::= " + " | ".join(f'"{word}"' for word in WORDS)}, "w17"),
    "skeleton": ({"skeleton": [Span.literal(word) for word in WORDS]}, "".join(WORDS)),
    "tools": ({"tools": [{"name": word} for word in WORDS]}, "No call."),
}


class Later(threading.Event):
    """Is set once it has been asked so often, or then calls `instead`."""

    def __init__(self, questions, instead=None):
        super().__init__()
        self._left, self._act = itertools.count(questions, -1), instead or self.set

    def is_set(self):
        if not next(self._left):
            self._act()
        return super().is_set()


@pytest.fixture
def tokenized(monkeypatch):
    """The length of each text that llama.cpp is given."""
    lengths, encode = [], Tokenizer._encode
    monkeypatch.setattr(
        Tokenizer, "_encode", lambda self, text: lengths.append(len(text)) or encode(self, text)
    )
    return lengths


@pytest.mark.parametrize("name", CONSTRAINTS)
def test_compiling_stops_anywhere_and_leaves_nothing_half_made(tiny, name):
    given, answer = CONSTRAINTS[name]
    for stops in itertools.count():
        try:
            constraint = tiny.compile(**given, cancel=Later(2**stops))
            break
        except CancelledError:
            continue
    assert 2**stops > len(WORDS)
    assert constraint.accepts(answer)
    assert not constraint.accepts("<tool_x")


def test_a_token_tree_stops(tiny):
    leaves = [{"name": word, "tokens": tiny.tokenize(word)} for word in WORDS]
    with pytest.raises(CancelledError):
        tiny.compile(token_tree={"path": "a", "leaves": leaves}, cancel=Later(len(WORDS)))


def test_a_timeout_and_close_reach_compiling(tiny):
    given = CONSTRAINTS["enum"][0]
    with pytest.raises(DeadlineError):
        tiny.compile(**given, timeout=1e-9)
    with pytest.raises(ClosedError):
        tiny.compile(**given, cancel=Later(100, tiny.close))


def test_a_cancel_while_compiling_is_no_outcome_of_one_prompt(tiny):
    with pytest.raises(CancelledError):
        tiny.generate_many(["a", "b"], choices=WORDS, cancel=Later(100), return_errors=True)


@pytest.mark.parametrize("questions", [100, 700, 1400])
def test_rendering_stops(tiny, questions):
    messages = [{"role": "user", "content": word * 9} for word in WORDS * 2]
    with pytest.raises(CancelledError):
        tiny.generate(messages, cancel=Later(questions))


def test_too_many_messages_are_refused_unread(tiny, tokenized):
    with pytest.raises(PromptTooLongError, match="at least 190000 tokens"):
        tiny.generate([{"role": "user", "content": "hi"}] * 190_000)
    assert not tokenized


@pytest.mark.parametrize("word", ["word ", "7", "! "])
@pytest.mark.parametrize("raw", [False, True])
def test_a_huge_text_is_refused_after_its_start(tiny, tokenized, word, raw):
    with pytest.raises(PromptTooLongError, match="at least"):
        tiny.generate(word * 800_000, raw=raw)
    assert sum(tokenized) < 200_000


def test_stretches_do_not_change_the_tokens(sdk, tokenized):
    text = "It's 12 o'clock,  said the 東京 guide.\n\n\tThen: go on " * 3000
    tokens = sdk.tokenize(text)
    assert len(tokenized) > 2
    assert tokens == sdk._session.tokenizer._encode(text)

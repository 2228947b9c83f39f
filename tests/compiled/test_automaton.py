import json
from concurrent.futures import ThreadPoolExecutor
from random import Random

import pytest

from tests.compiled.oracle import Oracle
from tests.compiled.vocabularies import BPE, BYTES, VOCABULARIES, automaton_of, random_answer, walk
from tests.constraints.languages import schema_language
from tokentrie._vocabulary import Vocabulary
from tokentrie.constraints._automaton import Automaton
from tokentrie.constraints._program import END, Program
from tokentrie.constraints.skeleton.spans import Span
from tokentrie.errors import ConstraintError

literal = Span.literal
NAMES = ["red", "reddish", "re", "é", "晴", "晴れ", "普", 'a"b', "true", ""]
GAPS = {
    "enum": [Span.enum(NAMES)],
    "bare enum": [literal('"'), Span.enum(NAMES), literal('"')],
    "number": [Span.number()],
    "boolean": [Span.boolean()],
    "string": [Span.string()],
    "bare string": [literal('"é'), Span.string(), literal('"')],
    "json": [Span.json()],
}
each_vocabulary = pytest.mark.parametrize("vocabulary", VOCABULARIES.values(), ids=VOCABULARIES)


def document(*gaps):
    spans = []
    for index, gap in enumerate(gaps):
        spans += [literal(f'{", " if index else "{"}"k{index}": '), *gap]
    return [*spans, literal("}")]


def choices_of(choices, vocabulary):
    program = Program()
    entry = program.either([program.text(choice.encode(), END) for choice in choices])
    return Automaton(program, entry, vocabulary)


def pieces_of_run(state, vocabulary=BPE):
    return [vocabulary.piece(token) for token in state.forced_run()[0]]


@each_vocabulary
@pytest.mark.parametrize("gap", GAPS)
def test_allowed_sets_equal_the_oracle(vocabulary, gap):
    for spans in (GAPS[gap], document(GAPS[gap], GAPS["boolean"])):
        automaton, oracle = automaton_of(spans, vocabulary), Oracle(spans)
        for state, text in walk(automaton, vocabulary, Random(gap)):
            expected = oracle.allowed(text, vocabulary)
            assert set(state.allowed()) == expected, text
            advancing = {token for token in range(-1, vocabulary.size + 1) if state.after(token)}
            assert advancing == expected - set(vocabulary.end_tokens), text
            assert state.may_end == oracle.accepts(text)
            assert state.finished == (expected == set(vocabulary.end_tokens))


@pytest.mark.parametrize(
    "text",
    [
        *(b'"' + tail for tail in (b"\xe0", b"\xed", b"\xf0", b"\xf4", b"\xf0\x9f", b"\\", b"\\u")),
        *(rb'"\ud83d\ude00'[:size] for size in range(4, 14)),
        *(b"-", b"0", b"1" * 8, b"1" * 20, b"0." + b"1" * 20, b"1e", b"1e+", b"1e-12"),
        *(b"[" + b" " * 13, b"[" + b"\n" * 16, b'{"a" ', b'{"a":1,', b"[[{}", b'[{"":[1 '),
    ],
)
def test_edges_of_values_equal_the_oracle(text):
    state = automaton_of([Span.json()]).start().after_bytes(text)
    assert set(state.allowed()) == Oracle([Span.json()]).allowed(text, BPE)


@each_vocabulary
def test_walks_through_random_skeletons_end_in_valid_json(vocabulary):
    random = Random(0)
    for _ in range(25):
        spans = document(*random.choices(list(GAPS.values()), k=random.randint(1, 4)))
        text = random_answer(automaton_of(spans, vocabulary), vocabulary, random)
        assert Oracle(spans).accepts(text)
        assert json.dumps(json.loads(text.decode()), ensure_ascii=False, allow_nan=False).encode()


@each_vocabulary
def test_walks_reach_every_choice_and_nothing_else(vocabulary):
    random = Random(0)
    for _ in range(8):
        choices = random.sample(NAMES, 3)
        automaton = choices_of(choices, vocabulary)
        answers = {random_answer(automaton, vocabulary, random).decode() for _ in range(100)}
        assert answers == set(choices)


def random_schema(random, depth=0):
    """A schema, and a function that checks values against it."""
    kind = random.choice(["object", "array", "nullable"] * (depth < 3) + ["leaf"] * depth)
    if kind == "leaf":
        name, types = random.choice(
            [("string", [str]), ("integer", [int]), ("number", [int, float]), ("boolean", [bool])]
        )
        if random.random() < 0.2:
            return {"enum": NAMES[:4]}, lambda value: value in NAMES[:4]
        return {"type": name}, lambda value: type(value) in types
    inner, fits = random_schema(random, depth + 1)
    if kind == "nullable":
        return {"anyOf": [inner, {"type": "null"}]}, lambda value: value is None or fits(value)
    if kind == "array":
        schema = {"type": "array", "items": inner, "minItems": 1, "maxItems": 3}
        return schema, lambda value: 1 <= len(value) <= 3 and all(map(fits, value))
    names = random.sample(NAMES, 3)
    schema = {"type": "object", "properties": dict.fromkeys(names, inner), "required": names[1:2]}
    return (
        schema,
        lambda value: (
            names[1] in value and value.keys() <= set(names) and all(map(fits, value.values()))
        ),
    )


@each_vocabulary
def test_walks_through_random_schemas_end_in_valid_values(vocabulary):
    random = Random(0)
    for _ in range(25):
        schema, fits = random_schema(random)
        automaton = schema_language(schema, vocabulary)
        assert isinstance(automaton, Automaton)
        assert fits(json.loads(random_answer(automaton, vocabulary, random).decode()))


def test_stopping_competes_with_a_longer_choice():
    state = choices_of(["red", "reddish"], BPE).start().after_bytes(b"red")
    assert (state.may_end, state.finished, state.forced_run()[0]) == (True, False, ())
    assert set(state.allowed()) == {*BPE.end_tokens, *BPE.tokenize(b"d")}


def test_a_run_holds_back_only_a_tail_that_a_legal_token_could_cover():
    string, number = (automaton_of(document(GAPS[gap])).start() for gap in ("string", "number"))
    assert pieces_of_run(string) == [b'{"', b"k", b"0"]  # `": "` would cover the quote of `""`
    assert pieces_of_run(number) == [b'{"', b"k", b"0"]  # and the space of ` -`
    enum = automaton_of(document([Span.enum(["x", "y"])])).start()
    assert pieces_of_run(enum) == [b'{"', b"k", b"0", b'": "']


def test_the_closing_run_is_whole():
    state = automaton_of(document(GAPS["boolean"])).start().after_bytes(b'{"k0": f')
    assert pieces_of_run(state) == [b"a", b"l", b"s", b"e}"]
    assert state.forced_run()[1].finished


def test_a_run_never_stops_inside_a_character():
    assert pieces_of_run(choices_of(["x晴", "x普"], BPE).start()) == [b"x"]
    vocabulary = Vocabulary([*BYTES, b"\xa9a"], [])
    assert pieces_of_run(choices_of(["xéa", "xéb"], vocabulary).start(), vocabulary) == [b"x"]


def test_a_run_is_spelled_by_the_tokenizer():
    vocabulary = Vocabulary([*BYTES, b"ab", b"bc"], [], encode=lambda text: [ord("a"), 257])
    assert pieces_of_run(choices_of(["abc"], vocabulary).start(), vocabulary) == [b"a", b"bc"]


def test_span_is_that_of_the_next_decision():
    start = automaton_of(document(GAPS["number"], GAPS["json"], GAPS["enum"])).start()
    texts = [b"", b'{"k0": 1', b'{"k0": 1,', b'{"k0": 1, "k1": ["a', b'{"k0": 1, "k1": []']
    assert [start.after_bytes(text).span for text in texts] == [1, 1, 3, 3, 5]
    assert start.after_bytes(b'{"k0": 1, "k1": [], "k2": "t').span == -1


def test_named_tokens_are_forced_and_may_be_markers():
    program = Program()
    entry = program.text(b"a", program.tokens([1], program.text(b"b", END)))
    start = Automaton(program, entry, BPE).start()
    assert pieces_of_run(start) == [b"a", b"<think>", b"b"]
    assert list(start.after_bytes(b"a").allowed()) == [1]
    assert start.after_bytes(b"a<") is None


def test_a_token_that_is_both_named_and_text_keeps_both_readings():
    program, red = Program(), BPE.tokenize(b"red")
    entry = program.either([program.tokens(red, END), program.text(b"red!", END)])
    state = Automaton(program, entry, BPE).start().after(*red)
    assert state.may_end
    assert state.after_bytes(b"!").finished


def test_malformed_programs_are_refused():
    program = Program()
    with pytest.raises(ConstraintError, match="no answer"):
        program.either([])
    with pytest.raises(ValueError, match="no node 5"):
        program.text(b"a", 5)
    with pytest.raises(ValueError, match="not a placeholder"):
        program.define(END, END)
    with pytest.raises(ConstraintError, match="not a token id"):
        program.tokens([-1], END)


def test_deep_nesting_is_forgotten_between_answers():
    automaton = automaton_of([Span.json()])
    deep = automaton.start().after_bytes(b"[" * 6000)
    grown = automaton.nbytes
    assert automaton.start().after_bytes(b"[]").finished
    assert automaton.nbytes < grown / 100
    assert deep.after_bytes(b"]" * 6000).finished


def test_threads_sharing_an_automaton_see_what_each_would_alone():
    spans = document(*GAPS.values())

    def trace(automaton, seed):
        return [(text, list(state.allowed())) for state, text in walk(automaton, BPE, Random(seed))]

    shared = automaton_of(spans)
    with ThreadPoolExecutor(8) as pool:
        together = list(pool.map(trace, [shared] * 8, range(8)))
    assert together == [trace(automaton_of(spans), seed) for seed in range(8)]

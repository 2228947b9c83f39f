"""Our matcher against the exported grammar, as llama.cpp and llguidance each read it."""

import ctypes
import json
import math
import random

import llguidance
import pytest

from tests.eliza.envelopes import envelope
from tokentrie import eliza
from tokentrie._vocabulary import Vocabulary
from tokentrie.constraints._automaton import Automaton
from tokentrie.constraints.json_rules import new_program
from tokentrie.constraints.skeleton.lowering import lower_skeleton
from tokentrie.eliza import Skeleton, Span
from tokentrie.errors import ConstraintError
from tokentrie.runtime.library import llama

PIECES = [bytes([byte]) for byte in range(256)]
BYTES = Vocabulary([*PIECES, b""], [256])
NAMES = ["run", "run_fast", "r", "é", '9" pan', "a\\b", "line\n", "😀", "", "\x7f", "true"]
RULES = [None, None, None, "shared", "Shared", "root", "start", "json_value", "jsonvalue", "7"]
NUMBERS = ["0", "-0", "12", "-3.50", "1e9", "2E-10", "9" * 20, "0." + "1" * 20]
BODIES = ["", "hi there", "é😀", r"\"\\\/\n", r"\u00e9\uD7ff", r"\ud83d\uDE00", "\x7f{]"]
VALUES = [
    *NUMBERS,
    *("null", "true", '"s"', "[]", "{ }", '[1, "a" ,[null]]', '{"a" :\n{"b":[ ]}\t,"":0}'),
    f"[{' ' * 16}]",
    f"[1{' ' * 16},{' ' * 16}2]",
]
NOISE = ['"', "\\", " ", "0", "1", "e", ".", "-", ",", "\n", "\x01", "]", "}", "d", r"\udc00", "é"]


def matcher(skeleton):
    program = new_program()
    start = Automaton(program, lower_skeleton(skeleton, program), BYTES).start()
    return lambda text: (state := start.after_bytes(text.encode())) is not None and state.may_end


@pytest.fixture(scope="module")
def llguidance_oracle():
    class ByteTokenizer:
        eos_token_id, bos_token_id = 256, None
        tokens, special_token_ids = [*PIECES, b"<end>"], [256]

        def __call__(self, text):
            return list(text if isinstance(text, bytes) else text.encode())

    tokenizer = llguidance.LLTokenizer(llguidance.TokenizerWrapper(ByteTokenizer()))

    def accepts(source, texts):
        grammar = llguidance.grammar_from("gbnf", source)
        start = llguidance.LLMatcher(tokenizer, grammar, log_level=0)
        assert not start.is_error(), start.get_error()
        for text in texts:
            state = start.deep_copy()
            yield state.consume_tokens(list(text.encode())) and state.is_accepting()

    return accepts


@pytest.fixture(scope="module")
def llama_cpp_oracle(model_path):
    model = llama.Llama(str(model_path), vocab_only=True, verbose=False)
    vocab = llama.llama_model_get_vocab(model.model)

    def takes(sampler, token):
        candidate = llama.llama_token_data(token, 0, 0)
        array = llama.llama_token_data_array(ctypes.pointer(candidate), 1, -1, False)
        llama.llama_sampler_apply(sampler, ctypes.byref(array))
        if candidate.logit == -math.inf:
            return False
        llama.llama_sampler_accept(sampler, token)
        return True

    def accepts(source, texts):
        sampler = llama.llama_sampler_init_grammar(vocab, source.encode(), b"root")
        assert sampler, source
        for text in texts:
            llama.llama_sampler_reset(sampler)
            tokens = model.tokenize(text.encode(), add_bos=False)
            assert model.detokenize(tokens) == text.encode()
            yield all(takes(sampler, token) for token in [*tokens, model.token_eos()])
        llama.llama_sampler_free(sampler)

    yield accepts
    model.close()


def random_span(rng):
    kind = rng.choice(["enum", "enum", "number", "boolean", "free-string", "free-json"])
    values = rng.sample(NAMES, rng.randint(1, 4)) if kind == "enum" else None
    return Span(kind, "k", enum_values=values, rule=rng.choice(RULES))


def json_skeleton(rng):
    """An object whose strings have their quotes in the glue or in the span, at random."""
    spans = []
    for span in envelope(*(random_span(rng) for _ in range(rng.randint(1, 4)))).spans:
        in_glue = span.kind in ("enum", "free-string") and rng.random() < 0.5
        spans += [Span.literal('"'), span, Span.literal('"')] if in_glue else [span]
    return Skeleton(spans)


def wild_skeleton(rng):
    """Spans in any order, with glue that may read as part of its neighbours."""
    glue = ["", '"', "1", "e", "_fast", "\t\x01\\", "é: ", '\\"', "#[|"]
    return Skeleton(
        [
            random_span(rng) if rng.random() < 0.5 else Span.literal(rng.choice(glue))
            for _ in range(rng.randint(1, 6))
        ]
    )


def fill(skeleton, rng):
    """A legal text for each span."""
    texts = []
    for span, inside in zip(skeleton.spans, skeleton.inside_string(), strict=True):
        quote = "" if inside else '"'
        options = {
            "literal": [span.value],
            "enum": [
                quote + json.dumps(value, ensure_ascii=False)[1:-1] + quote
                for value in span.choices
            ],
            "number": NUMBERS,
            "boolean": ["true", "false"],
            "free-string": [quote + body + quote for body in BODIES],
            "free-json": VALUES,
        }
        texts.append(rng.choice(options[span.kind]))
    return texts


def mutate(text, rng):
    at = rng.randint(0, len(text))
    added = rng.choice(["", rng.choice(NOISE), text[at : at + 1]])
    return text[:at] + added + text[at + rng.randint(0, 1) :]


@pytest.mark.parametrize(
    ("oracle", "make"),
    [
        ("llguidance_oracle", json_skeleton),
        ("llama_cpp_oracle", json_skeleton),
        ("llama_cpp_oracle", wild_skeleton),
    ],
)
def test_matcher_and_grammar_accept_the_same_texts(oracle, make, request):
    accepts, rng = request.getfixturevalue(oracle), random.Random(1)
    for _ in range(60):
        skeleton = make(rng)
        ours, grammar = matcher(skeleton), eliza.compile_skeleton_to_gbnf(skeleton)
        legal = ["".join(fill(skeleton, rng)) for _ in range(4)]
        assert all(map(ours, legal))
        if grammar:
            texts = legal + [mutate(text, rng) for text in legal * 6]
            for text, verdict in zip(texts, accepts(grammar.source, texts), strict=True):
                assert ours(text) == verdict, (skeleton, text)


@pytest.mark.parametrize("oracle", ["llguidance_oracle", "llama_cpp_oracle"])
def test_caps_and_surrogates_are_refused_alike(oracle, request):
    skeleton = Skeleton([Span.json()])
    texts = ["9" * 21, "0." + "1" * 21, "1e100", f"[{' ' * 17}]", " 1", "01", "[1,]"]
    texts += [r'"\ud83d"', r'"\ude00"', r'"\ud83d\u0041"', r'"\x"', '"\n"']
    source = eliza.compile_skeleton_to_gbnf(skeleton).source
    assert not any(request.getfixturevalue(oracle)(source, texts))
    assert not any(map(matcher(skeleton), texts))


def test_runs_interleaved_with_values_rebuild_the_answer():
    rng = random.Random(2)
    for make in [json_skeleton, wild_skeleton] * 200:
        skeleton = make(rng)
        texts = fill(skeleton, rng)
        values = [text for text, span in zip(texts, skeleton.spans, strict=True) if span.is_free]
        plan = eliza.compile_prefill_plan(skeleton, lambda text: list(text.encode()))
        runs = {run.after_free_span: bytes(run.token_ids) for run in (plan.runs if plan else ())}
        rebuilt = runs.get(-1, b"") + b"".join(
            value.encode() + runs.get(index, b"") for index, value in enumerate(values)
        )
        assert rebuilt == "".join(texts).encode()
        assert matcher(skeleton)(rebuilt.decode())
        if make is json_skeleton:
            assert plan.free_count == len(values)
            assert "k" in json.loads(rebuilt)


def test_a_grammar_advanced_through_a_prefill_accepts_the_rest(llama_cpp_oracle):
    rng = random.Random(3)
    advanced = 0
    for _ in range(150):
        skeleton = json_skeleton(rng)
        texts = fill(skeleton, rng)
        answer = "".join(texts)
        at_boundary = len("".join(texts[: rng.randrange(1, len(texts), 2)]))
        for cut in (at_boundary, rng.randint(1, len(answer))):
            params = {"responseSkeleton": skeleton, "prefill": answer[:cut]}
            try:
                guided = eliza.resolve_guided_decode_for_params(params)
            except ConstraintError:  # only inside a number, a JSON value or an escape
                assert cut != at_boundary
                continue
            if guided.grammar:
                advanced += 1
                assert guided.prefix_removed
                assert not guided.grammar.lazy
                rests = [answer[cut:], answer, *(mutate(answer[cut:], rng) for _ in range(3))]
                expected = [matcher(skeleton)(answer[:cut] + rest) for rest in rests]
                assert list(llama_cpp_oracle(guided.grammar.source, rests)) == expected, params
    assert advanced > 200


def test_grammar_text():
    spans = [Span.literal('\x02"a"\n'), Span.enum(["x", "y"]), Span.string(), Span.number()]
    grammar = eliza.compile_skeleton_to_gbnf([*spans, Span.boolean(), Span.json()])
    root, enum = grammar.source.splitlines()[:2]
    assert root == r'root ::= "\x02\"a\"\n" enum0 freestr1 jsonnum2 jsonbool3 jsonvalue'
    assert enum == r'enum0 ::= "\"x\"" | "\"y\""'
    assert (grammar.lazy, grammar.triggers) == (True, ('\x02"a"\n',))
    assert not eliza.compile_skeleton_to_gbnf(spans[1:]).lazy
    assert eliza.compile_skeleton_to_gbnf([spans[0], Span.enum(["x"])]) is None

import json
from random import Random

import pytest
from jsonschema import Draft202012Validator as Validator

from tests.constraints.languages import END_TOKENS, VOCABULARY, random_answer, schema_language, walk
from tests.constraints.random_schemas import random_document
from tokentrie.constraints._automaton import Automaton
from tokentrie.constraints.guidance import llg
from tokentrie.constraints.guidance.schema_grammar import SchemaGrammar
from tokentrie.constraints.json_rules import new_program
from tokentrie.constraints.schema.language import compile_shape, shape_language
from tokentrie.constraints.schema.lowering import Lowering
from tokentrie.constraints.schema.reader import read_schema

SEEDS = range(60)


def compile_schema(schema, vocabulary):
    """Asks llguidance at every position, even where `schema_language` would not need to."""
    shape, program = read_schema(schema), new_program()
    automaton = Automaton(program, Lowering(shape, program).entry, vocabulary)
    return compile_shape(shape, automaton, vocabulary, local=False)


def with_repeats(schema, vocabulary):
    return shape_language(read_schema(schema), vocabulary)


@pytest.mark.parametrize("bounded", [False, True])
def test_random_answers_are_valid(bounded):
    for seed in SEEDS:
        random = Random(seed)
        schema = random_document(random, bounded=bounded)
        language = schema_language(schema, VOCABULARY)
        validator = Validator(schema, format_checker=Validator.FORMAT_CHECKER)
        for _ in range(4):
            validator.validate(json.loads(random_answer(language, random)))


def test_both_matchers_agree_at_every_position():
    for seed in SEEDS:
        random = Random(seed)
        schema = random_document(random, bounded=False)
        ours, lockstep = with_repeats(schema, VOCABULARY), compile_schema(schema, VOCABULARY)
        assert isinstance(ours, Automaton)
        # The lockstep matcher also consults the automaton, so its grammar is checked alone too.
        alone = llg.new_parser(
            llg.tokenizer_for(VOCABULARY), SchemaGrammar(read_schema(schema)).lark
        )
        for position, text in walk(ours, random):
            twin = lockstep.start().after_bytes(text)
            assert list(twin.allowed()) == list(position.allowed()), (schema, text)
            assert twin.forced_run()[0] == position.forced_run()[0], (schema, text)
            facts = [(each.may_end, each.finished, each.span) for each in (twin, position)]
            assert facts[0] == facts[1], (schema, text)
            parser = alone.deep_copy()
            parser.consume_tokens(list(text))
            bits = int.from_bytes(parser.compute_bitmask(), "little")
            assert [t for t in range(VOCABULARY.size) if bits >> t & 1] == list(position.allowed())


def test_states_keep_their_own_allowed_sets():
    """The lockstep matcher tells states apart by them."""
    twins = schema_language({"enum": [1001, 2002]}, VOCABULARY).start()
    first, second = twins.after_bytes(b"1").allowed(), twins.after_bytes(b"2").allowed()
    assert list(first) == list(second)
    assert len({first, second}) == 2


def test_shared_answers_equal_those_asked_afresh():
    for seed in range(150):
        random = Random(seed)
        schema = random_document(random, bounded=True)
        sharing, asking = with_repeats(schema, VOCABULARY), compile_schema(schema, VOCABULARY)
        for position, text in (each for _ in range(3) for each in walk(sharing, random)):
            twin = asking.start().after_bytes(text)
            assert position.allowed().bitmask() == twin.allowed().bitmask(), (schema, text)
            assert position.forced_run()[0] == twin.forced_run()[0], (schema, text)


def test_positions_answer_the_same_in_any_order():
    for seed in SEEDS[:25]:
        random = Random(seed)
        schema = random_document(random, bounded=True)
        language = compile_schema(schema, VOCABULARY)
        start = language.start()
        positions = [
            (start.after_bytes(text), set(position.allowed()) - set(END_TOKENS))
            for _ in range(2)
            for position, text in walk(language, random)
        ]
        for position, allowed in random.sample(positions, min(12, len(positions))):
            legal = {token for token in range(VOCABULARY.size) if position.after(token)}
            assert legal == allowed == set(position.allowed()) - set(END_TOKENS), schema

"""`x-quote`, against listing every run of words."""

import json
import re
from dataclasses import dataclass
from random import Random
from typing import Annotated, TypedDict

import pytest
from jsonschema import Draft202012Validator as Validator
from pydantic import BaseModel, Field

from tests.constraints.languages import VOCABULARY, accepts, check, random_answer, whole_language
from tests.sdk.support import record
from tokentrie import InputError, Quote, UnsupportedSchemaError
from tokentrie._vocabulary import Vocabulary
from tokentrie.constraints._automaton import Automaton
from tokentrie.constraints.schema.quotes import Quotable
from tokentrie.constraints.schema.reader import read_schema
from tokentrie.constraints.schema.relations import Relations
from tokentrie.constraints.schema.shapes import spell
from tokentrie.constraints.types.typed import typed_schema

QUOTE = {"type": "string", "x-quote": True}
SMALL = {"type": "integer", "minimum": 0, "maximum": 5}
PARTS = ["ab", "abc", "Name", "é", "12", "0", " ", " ", "\n", '"', "\\", "晴", "😀", ",", "/"]


def language(schema, text, vocabulary=VOCABULARY):
    return whole_language(read_schema(schema, Quotable(text, vocabulary)), vocabulary)


def stretches(text):
    return [(start, stop) for stop in range(len(text) + 1) for start in range(stop)]


def quotes(text):
    edges = {len(text), *(word.start() for word in re.finditer(r"(?s)[a-zéN]+|\d+|.", text))}
    whole = (text[start:stop] for start, stop in stretches(text) if {start, stop} <= edges)
    return {each for each in whole if each == each.strip()}


def random_text(random):
    return "".join(["ab", *random.choices(PARTS, k=random.randrange(10))])


@pytest.mark.parametrize(
    "limits", [{}, {"maxLength": 4}, {"minLength": 3}, {"pattern": "^[a-z]+$"}, {"pattern": "1"}]
)
def test_just_the_runs_of_words_are_accepted(limits):
    schema = {**QUOTE, **limits, "type": ["string", "null"]}
    for seed in range(25):
        text = random_text(Random(seed))
        expected = set(filter(Validator(schema).is_valid, quotes(text)))
        shape = read_schema(schema, Quotable(text, VOCABULARY))
        ours = whole_language(shape, VOCABULARY)
        assert isinstance(ours, Automaton)
        tried = {"", "other", *(text[start:stop] for start, stop in stretches(text))}
        assert {each for each in tried if accepts(ours, spell(each))} == expected
        assert {each for each in tried if Relations().admits(shape, each)} == expected


@pytest.mark.parametrize("number", [{"type": "integer"}, SMALL], ids=["alone", "with llguidance"])
def test_random_answers_are_quotes_and_have_their_sources(number):
    short = {**QUOTE, "maxLength": 3, "type": ["string", "null"]}
    schema = record(
        one=QUOTE, n=number, short=short, set={"type": "array", "items": QUOTE, "uniqueItems": True}
    )
    for seed in range(25):
        text = random_text(random := Random(seed))
        value = json.loads(answer := random_answer(language(schema, text), random))
        Validator(schema).validate(value)
        named = {f"set[{at}]": each for at, each in enumerate(value["set"])}
        named |= {name: value[name] for name in ("one", "short") if value[name]}
        assert set(named.values()) <= quotes(text)
        sources = Quotable(text, VOCABULARY).sources(answer, read_schema(schema))
        assert {name: text[start:stop] for name, (start, stop) in sources.items()} == named


def test_words_in_other_scripts():
    text = "Cafe\u0301 в Москве, 明天去北京 8pm"
    accepted, rejected = ["Cafe\u0301", "Москве", "北京", "8", "8pm"], ["Cafe", "Моск", "8p"]
    check(language(QUOTE, text), map(spell, accepted), map(spell, rejected))


def test_a_character_without_tokens_is_quoted_as_its_escape():
    ascii_only = Vocabulary([*(bytes([byte]) for byte in range(128)), b""], [128])
    check(language(QUOTE, "a 晴", ascii_only), [json.dumps("a 晴")])


def test_each_option_of_a_union_holds_as_a_whole():
    either = {"anyOf": [QUOTE, {"type": "string", "maxLength": 2}]}
    check(language(either, "one two"), ['"one two"', '"zz"'], ['"three"'])
    options = [record(a=QUOTE, n={"type": "integer"}), record(a={"type": "string"}, n=SMALL)]
    good = ['{"a": "one", "n": 9}', '{"a": "six", "n": 1}']
    check(language({"anyOf": options}, "one two"), good, ['{"a": "six", "n": 9}'])


def test_what_the_text_lacks_is_left_out():
    mail = {**QUOTE, "format": "email"}
    schema = {"type": "object", "properties": {"to": mail, "cc": {"type": "array", "items": mail}}}
    assert language(schema, "no address").start().after_bytes(b'{"t') is None
    check(language(schema, "no address"), ["{}", '{"cc": []}'])
    check(language(schema, "Ask bo@example.org."), ['{"to": "bo@example.org"}'], ['{"to": "bo"}'])
    for text in ("no address", " \n", ""):
        with pytest.raises(InputError, match="required quote"):
            language(record(to=mail), text)


def test_enums_and_keys_may_be_quotes():
    check(language({**QUOTE, "enum": ["one", "six"]}, "one two"), ['"one"'], ['"six"', '"two"'])
    counts = {"type": "object", "propertyNames": QUOTE, "additionalProperties": SMALL}
    check(language(counts, "one two"), ['{"two": 2}'], ['{"six": 2}'])


def test_a_long_text_with_llguidance():
    random = Random(0)
    words = ["".join(random.choices("abcdefgh", k=random.randrange(1, 7))) for _ in range(5000)]
    ours = language(record(a=QUOTE, n=SMALL), " ".join(words))
    assert len(ours.start().after_bytes(b'{"a": "').allowed()) > 7
    check(ours, [spell({"a": " ".join(words[4000:4300]), "n": 1})], ['{"a": "z", "n": 1}'])


def test_a_repeated_value_takes_the_next_place():
    sources = Quotable("Bob, Bo and Bo", VOCABULARY).sources
    shape = read_schema({"type": "array", "prefixItems": [{"type": "string"}], "items": QUOTE})
    assert sources('["Bob", "Bo", "Bo", "Bo"]', shape) == {
        "[1]": (5, 7),
        "[2]": (12, 14),
        "[3]": (5, 7),
    }


@pytest.mark.parametrize(
    "schema", [{"type": "array", "x-quote": True}, {"type": "string", "x-quote": "yes"}]
)
def test_a_misplaced_mark_is_refused(schema):
    with pytest.raises(UnsupportedSchemaError, match="x-quote"):
        read_schema(schema)


@dataclass
class Plain:
    name: Quote | None
    tags: list[Quote]


class Keyed(TypedDict):
    name: Quote | None
    tags: list[Quote]


class Model(BaseModel):
    name: Annotated[Quote, Field(max_length=5)] | None
    tags: list[Quote]


@pytest.mark.parametrize("kind", [Plain, Keyed, Model])
def test_python_types(kind):
    typed, good = typed_schema(kind), '{"name": "one", "tags": ["two"]}'
    bad = ['{"name": "six", "tags": []}', '{"name": null, "tags": ["six"]}']
    check(language(typed.schema, "one two"), [good], bad)
    assert typed.load(good) == kind(name="one", tags=["two"])

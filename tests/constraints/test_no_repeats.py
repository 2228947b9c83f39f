import datetime
import enum
import itertools
import json
from decimal import Decimal
from pathlib import Path
from random import Random
from typing import Annotated, Any, Literal
from uuid import UUID

import pydantic
import pytest
from jsonschema import Draft202012Validator as Validator
from pydantic import BaseModel, Field, StringConstraints

from tests.constraints.languages import (
    END_TOKENS,
    VOCABULARY,
    accepts,
    check,
    random_answer,
    schema_language,
    walk,
    whole_language,
)
from tests.constraints.random_schemas import random_document
from tokentrie import Span
from tokentrie.constraints._automaton import Automaton
from tokentrie.constraints.schema.shapes import Number, Object, Union, constants
from tokentrie.constraints.types.typed import typed_schema
from tokentrie.errors import ConstraintError

BIT = {"enum": [0, 1]}
Level = enum.IntEnum("Level", ["low", "high"])
Plain = enum.Enum("Plain", ["one", "two"])
Colour = enum.Enum("Colour", {"red": "red", "blue": "blue"})


def language(schema):
    return schema_language(typed_schema(schema).schema, VOCABULARY)


def keyed(key):
    return {"type": "object", "propertyNames": key, "additionalProperties": BIT}


def set_of(item, **keywords):
    return {"type": "array", "items": item, "uniqueItems": True, **keywords}


def record(**fields):
    return {"type": "object", "properties": fields, "required": [*fields]}


def unordered(names, required):
    fields = dict.fromkeys(names, Number(integer=True))
    return Object(fields, required, None, listed_only=True, any_order=True)


def strictly(text):
    def members(pairs):
        assert len(dict(pairs)) == len(pairs), text
        return dict(pairs)

    return json.loads(text, object_pairs_hook=members)


@pytest.mark.parametrize("schema", [Any, {"type": "object"}, dict[str, Any]], ids=str)
def test_a_key_comes_once_however_it_is_spelled(schema):
    check(
        language(schema),
        ['{"a": {"a": 1}, "ab": [{"a": "a"}, {"a": "\\", \\"a\\": "}], "A": 1, "\\\\": 1}'],
        [
            '{"a": 1, "a": 2}',
            '{"a": 1, "b": {}, "\\u0061": 2}',
            '{"x": [{"": 1, "": 2}]}',
            '{"😀/": 1, "\\uD83D\\ude00\\/": 2}',
        ],
    )


@pytest.mark.parametrize(
    ("key", "first", "same", "other"),
    [
        (int, "0", "-0", "10"),
        (int, "1", "01", "10"),
        (float, "1", "1.0", "1.05"),
        (float, "100", "1e2", "1e3"),
        (Annotated[int, Field(ge=1, le=3)], "1", "4", "3"),
        (Decimal, "1.5", "1.50", "1.501"),
        (bool, "true", "true", "false"),
        (Level, "2", "2", "1"),
        (Plain, "2", "2", "1"),
        (Colour, "blue", "blue", "red"),
        (Literal[1, 2], "2", "2", "1"),
        (Literal["1", 2, None], "1", "1", "null"),
        (UUID, str(UUID(int=10)), str(UUID(int=10)).upper(), str(UUID(int=11))),
        (datetime.time, "10:00:00", "10:00:00.0", "10:00:00.5"),
        (
            datetime.datetime,
            "2020-01-01T00:00:00Z",
            "2020-01-01T01:00:00+01:00",
            "2020-01-01T01:00:00Z",
        ),
        (datetime.timedelta, "PT1H", "PT60M", "PT6M"),
        (Path, "a/b", "a//b/", "a/b/c"),
        (pydantic.HttpUrl, "http://a.b", "http://a.b/", "http://a.b/c"),
        (Annotated[str, StringConstraints(to_lower=True)], "a", "A", "B"),
        (int | None, "1", "1", "2"),
    ],
    ids=str,
)
def test_keys_that_load_as_one_are_one(key, first, same, other):
    model = pydantic.create_model(
        "Model", rows=(list[dict[key, Literal[0, 1]]], Field(max_length=1))
    )
    typed, compiled, random = typed_schema(model), language(model), Random(0)
    good, bad = (f'{{"rows": [{{"{first}": 0, "{second}": 1}}]}}' for second in (other, same))
    check(compiled, [good], [bad])
    for text in [good, *(random_answer(compiled, random) for _ in range(8))]:
        assert list(map(len, typed.load(text).rows)) == list(map(len, strictly(text)["rows"]))


def test_constant_keys_load_as_themselves():
    class Model(BaseModel):
        levels: dict[Level, dict[Literal["1", 2], datetime.date]] | None

    loaded = typed_schema(Model).load('{"levels": {"2": {"2": "2020-01-02", "1": "2020-01-02"}}}')
    assert loaded.levels == {Level.high: dict.fromkeys([2, "1"], datetime.date(2020, 1, 2))}


def test_keys_that_json_cannot_spell_are_refused():
    with pytest.raises(ConstraintError, match="keys of a dict"):
        typed_schema(dict[tuple[int, int], int])


SCARCE = {
    "enum keys": keyed({"enum": ["a", "ab", "abc", "name", 'q"', "é"]}),
    "required enum keys": {**keyed({"enum": ["a", "ab", "user"]}), "required": ["ab"]},
    "pattern keys": keyed({"pattern": "^(a|ab|abc|12|é)$"}),
    "patternProperties": {"type": "object", "patternProperties": {"^ab?$": BIT}},
    "the empty key": keyed({"maxLength": 0}),
    "number keys": keyed({"type": "integer", "minimum": -1, "maximum": 1}),
    "set of constants": set_of({"enum": [*range(9), 12, "a", "ab", True, None]}, minItems=3),
    "set of integers": set_of({"type": "integer", "minimum": 10, "maximum": 12}),
    "set of strings": set_of({"type": "string", "pattern": "^a?b?$"}),
    "set of records": set_of(record(a=BIT, name={"type": "string", "pattern": '^(ab?|")$'})),
    "set of numbers in records": set_of(record(a={"type": "number", "minimum": 0, "maximum": 0})),
    "set of lists": set_of({"type": "array", "items": BIT, "maxItems": 2}, minItems=2),
    "set of sets": set_of(set_of({"type": "integer", "minimum": 9, "maximum": 10})),
    "nested": {"type": "array", "items": keyed({"enum": ["a", "ab"]}), "maxItems": 2},
    "free": {"type": "object", "additionalProperties": BIT},
}


@pytest.mark.parametrize("schema", SCARCE.values(), ids=SCARCE)
def test_masks_are_exact_and_no_walk_meets_a_dead_end(schema):
    compiled, random = language(schema), Random(0)
    for _ in range(6):
        for position, text in walk(compiled, random):
            legal = {token for token in range(VOCABULARY.size) if position.after(token)}
            assert legal == set(position.allowed()) - set(END_TOKENS), text
            assert legal or position.may_end, text
        value = strictly(text)
        assert set(schema.get("required", ())) <= set(map(str, value))
        assert "uniqueItems" not in schema or Validator({"uniqueItems": True}).is_valid(value)


def test_random_schemas_have_exact_masks_and_no_repeats():
    for seed in range(40):
        random = Random(seed)
        options = [random_document(random, bounded=True), *random.sample([*SCARCE.values()], 2)]
        schema = {"anyOf": options, "$defs": options[0]["$defs"]}
        for position, text in walk(language(schema), random):
            legal = {token for token in range(VOCABULARY.size) if position.after(token)}
            assert legal == set(position.allowed()) - set(END_TOKENS), (seed, text)
        strictly(text)


def test_a_start_that_leads_only_to_a_repeat_is_barred():
    start = language(keyed({"maxLength": 1})).start().after_bytes(b'{"a": 0, "')
    assert start.after_bytes(b"\\u006")
    assert not any(map(start.after_bytes, [b"a", b"\\u0061"]))
    assert ord("1") not in start.after_bytes(b"\\u006").allowed()
    assert not language(dict[bool, int]).start().after_bytes(b'{"true": 1, "false": 1,')


def test_a_set_compares_values_and_not_their_spellings():
    scalars = language(set_of({"type": ["number", "string", "boolean"]}))
    check(scalars, ['[1, "1", true, 10, 1.05]'], ["[1, 1.0]", "[100, 1e2]", '["a", "\\u0061"]'])


def test_a_set_compares_containers_by_value():
    check(
        language(set_of({})),
        ['[{"a": 1}, {"a": true}, {"a": [1]}, [1], [[1]], {}, [], 1, ["a", 1]]'],
        ['[{"a": 1, "b": 2}, {"b": 2, "a": 1.0}]', '[[["a"]], 2, [["\\u0061"]]]', "[{}, {}]"],
    )


def test_fields_in_any_order_are_exactly_the_permutations():
    compiled = whole_language(unordered(["a", "ab", "b"], ["ab"]), VOCABULARY)
    for count in range(5):
        for names in itertools.product(["a", "ab", "b"], repeat=count):
            text = "{" + ", ".join(f'"{name}": 1' for name in names) + "}"
            assert accepts(compiled, text) == ("ab" in names and len(set(names)) == count), text


def test_any_order_scales_to_many_fields():
    names = [f"name{number}" for number in range(80)]
    compiled = whole_language(unordered(names, names[::2]), VOCABULARY)
    assert set(names[::2]) <= strictly(random_answer(compiled, Random(0))).keys()


def test_each_option_of_a_union_requires_its_own_keys():
    def call(name, required):
        fields = {"name": constants([name]), "arguments": unordered("ab", required)}
        return Object(fields, tuple(fields), None, listed_only=True)

    text = '{{"name": "{}", "arguments": {{"{}": 1}}}}'.format
    compiled = whole_language(Union([call("f", ["a"]), call("g", ["b"])]), VOCABULARY)
    check(compiled, [text("f", "a"), text("g", "b")], [text("f", "b"), text("g", "a")])


def test_schemas_that_cannot_repeat_stay_on_the_automaton():
    schema = {"type": "object", "properties": {"a": set_of(BIT), "b": {"type": "string"}}}
    assert isinstance(language(schema), Automaton)


def test_every_kind_of_request_is_covered(sdk):
    def tool(settings: dict): ...

    skeleton = [Span.literal('{"settings": '), Span.json(), Span.literal("}")]
    forms = [
        ({"schema": Any}, "{}"),
        ({"skeleton": skeleton}, '{{"settings": {}}}'),
        ({"tools": [tool]}, '<tool_call>\n{{"name": "tool", "arguments": {{"settings": {}}}}}'),
    ]
    for request, form in forms:
        constraint = sdk.compile(**request)
        assert constraint.accepts(form.format('{"a": 1, "b": 2}'))
        assert not constraint.accepts(form.format('{"a": 1, "a": 2}'))


@pytest.mark.parametrize("key", [str, Colour, int])
def test_a_model_that_is_asked_to_repeat_loses_no_entry(sdk, key):
    prompt = 'Repeat this: {"red": 1, "red": 1, "red": 1, "red": 1}'
    for seed in range(2):
        options = {"temperature": 0.7, "seed": seed, "max_tokens": 30, "on_limit": "close"}
        result = sdk.generate(prompt, schema=dict[key, int], **options)
        assert len(result.value) == len(strictly(result.text))

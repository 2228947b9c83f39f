"""`not`, `oneOf`, `if` and their kin, with jsonschema as the oracle."""

import json
import re
from itertools import product
from random import Random

import pytest
from jsonschema import Draft202012Validator as Validator

from tests.constraints.languages import (
    VOCABULARY,
    accepts,
    random_answer,
    schema_language,
    whole_language,
)
from tokentrie.constraints.schema.language import Reading
from tokentrie.constraints.schema.shapes import spell
from tokentrie.constraints.tools.definitions import read_arguments
from tokentrie.errors import ConstraintError, UnsupportedSchemaError
from tokentrie.prompting.outlines import outline

INTEGER, STRING = {"type": "integer"}, {"type": "string"}
KEYS = ["a", "ab", "name"]
TYPES = ["object", "array", "string", "number", "integer", "boolean", "null"]
SCALARS = [None, True, False, 0, 1, 2, 7, -1, 0.5, "", "a", "ab", "b", "a\n", "2020-01-02"]
VALUES = [*SCALARS, [], {}, [1], {"a": 1}]


def random_keyword(random, depth):
    def inner():
        return random_schema(random, depth + 1)

    def keys(fewest=1):
        return sorted(random.sample(KEYS, random.randint(fewest, 2)))

    count = random.randint(0, 2)
    flat = [
        lambda: {"type": random.choice([*TYPES, random.sample(TYPES, 2)])},
        lambda: {"type": random.choice(TYPES)},
        lambda: {"const": random.choice(VALUES)},
        lambda: {"enum": random.sample(VALUES, 5)},
        lambda: {"required": keys()},
        lambda: {random.choice(["minimum", "exclusiveMaximum", "maximum"]): count},
        lambda: {random.choice(["min", "max"]) + random.choice(["Length", "Items"]): count},
        lambda: {random.choice(["minProperties", "maxProperties"]): count},
        lambda: random.choice([{"pattern": "^a"}, {"pattern": "b"}, {"format": "date"}]),
        lambda: random.choice([{"uniqueItems": True}, {"multipleOf": 2}]),
        lambda: {"dependentRequired": {random.choice(KEYS): keys()}},
        lambda: {"$ref": "#/$defs/" + random.choice(["list", "flat"])} if depth >= 0 else {},
    ]
    nested = [
        lambda: {"properties": {key: inner() for key in keys()}},
        lambda: {"properties": {key: inner() for key in KEYS}, "type": "object"},
        lambda: {"not": inner()},
        lambda: {"if": inner(), "then": inner()},
        lambda: {"if": inner(), "then": inner(), "else": inner()},
        lambda: {"oneOf": [inner() for _ in range(random.randint(2, 3))]},
        lambda: {random.choice(["anyOf", "allOf", "prefixItems"]): [inner(), inner()]},
        lambda: {"dependentSchemas": {random.choice(KEYS): inner()}},
        lambda: {random.choice(["additionalProperties", "unevaluatedProperties"]): inner()},
        lambda: {random.choice(["items", "unevaluatedItems"]): inner()},
        lambda: {"propertyNames": {"type": "string", "allOf": [inner()]}},
        lambda: {"patternProperties": {"^a": inner()}},
        lambda: {"contains": inner(), **random.choice([{}, {}, {"maxContains": 1}])},
    ]
    return random.choice(nested if depth == 0 else flat + nested * (0 < depth < 3))()


def random_schema(random, depth=0):
    if depth > 0 and random.random() < 0.08:
        return random.random() < 0.5
    keywords = (random_keyword(random, depth) for _ in range(random.choice([1, 1, 2, 3])))
    return {key: value for each in keywords for key, value in each.items()}


def as_arguments(schema, vocabulary):
    """A tool's keys may come in any order."""
    return whole_language(read_arguments(schema).shape, vocabulary)


def random_value(random, depth=0):
    kind = random.random() + depth * 0.4
    if kind < 0.5:
        return {key: random_value(random, depth + 1) for key in KEYS if random.random() < 0.5}
    if kind < 0.7:
        return [random_value(random, depth + 1) for _ in range(random.randint(0, 3))]
    return random.choice(SCALARS)


def check_random_schema(seed):
    """How many of some random values are valid, and how many of those are accepted."""
    random = Random(seed)
    linked = {"type": "object", "properties": {"a": INTEGER, "name": {"$ref": "#/$defs/list"}}}
    schema = {**random_schema(random), "$defs": {"list": linked, "flat": random_schema(random, -1)}}
    if random.random() < 0.7:  # Or most answers would be of a type that nothing constrains.
        schema["type"] = "array" if re.search("tems|contains", str([*schema])) else "object"
    validator = Validator(schema, format_checker=Validator.FORMAT_CHECKER)
    values = [random_value(random) for _ in range(30)]
    valid = sum(map(validator.is_valid, values))
    try:
        language = (as_arguments if seed % 2 else schema_language)(schema, VOCABULARY)
    except ConstraintError:
        return valid, 0
    accepted = [value for value in values if accepts(language, spell(value))]
    for value in accepted + [json.loads(random_answer(language, random)) for _ in range(4)]:
        assert validator.is_valid(value), (seed, schema, value)
    return valid, len(accepted)


def test_random_schemas_accept_only_valid_values_and_most_of_them():
    valid, accepted = map(sum, zip(*map(check_random_schema, range(200)), strict=True))
    assert accepted > 0.6 * valid > 500


def when(key, value):
    return {"properties": {key: {"const": value}}, "required": [key]}


def has(*keys):
    return {"required": list(keys)}


FIELDS = {"kind": {"enum": ["x", "y", "z"]}, "n": INTEGER, "s": STRING, "on": {"type": "boolean"}}
FORM = {"type": "object", "properties": FIELDS}
EVERYDAY = {
    "one group of keys": {"oneOf": [has("n"), has("s", "on")]},
    "any of some keys": {"anyOf": [has("n"), has("s"), has("on")]},
    "one key": {"oneOf": [has("n"), has("s"), has("on")]},
    "one key, by count": {"minProperties": 1, "maxProperties": 1},
    "two keys or more": {"minProperties": 2},
    "not both": {"not": has("n", "s")},
    "neither": {"not": {"anyOf": [has("n"), has("s")]}},
    "both or neither": {"dependentRequired": {"n": ["s"], "s": ["n"]}},
    "dependent schema": {"dependentSchemas": {"on": {**has("n"), "not": has("s")}}},
    "a key for each kind": {
        "allOf": [{"if": when("kind", k), "then": has(n)} for k, n in ["xn", "ys"]]
    },
    "a chain of else": {
        "if": {"properties": {"kind": {"enum": ["x", "y"]}}},
        "then": {"properties": {"n": {"maximum": 5}}},
        "else": {"if": when("on", True), "then": has("s"), "else": {"properties": {"s": False}}},
    },
    "two conditions": {"if": {"allOf": [when("kind", "x"), when("on", False)]}, "then": has("n")},
    "a threshold": {"if": {"properties": {"n": {"minimum": 6}}}, "else": has("on")},
    "a free string": {"if": when("s", "ab"), "then": has("n"), "else": {"not": has("n")}},
    "an implication": {"anyOf": [{"not": when("kind", "z")}, has("s")]},
    "barred values": {
        "properties": {"n": {"not": {"const": 0}}, "s": {"not": {"enum": ["", "ab"]}}}
    },
    "a barred pattern": {"properties": {"s": {"not": {"pattern": "b$"}}}},
    "overlapping ranges": {"properties": {"n": {"oneOf": [{"maximum": 5}, {"minimum": 5}]}}},
    "a never key": {"properties": {"s": {"not": {}}}},
    "closed options": {
        "oneOf": [
            {"properties": {"n": {}, "on": {}}, "additionalProperties": False},
            {"properties": {"s": {}, "on": {}}, "additionalProperties": False},
        ]
    },
}


@pytest.mark.parametrize("rule", EVERYDAY.values(), ids=EVERYDAY)
@pytest.mark.parametrize("compile_schema", [schema_language, as_arguments])
def test_everyday_rules_lose_no_valid_answer(rule, compile_schema):
    schema, absent = {"allOf": [FORM, rule]}, object()
    language, validator = compile_schema(schema, VOCABULARY), Validator(schema)
    choices = ["x", "y", "z"], [0, 5, 6], ["", "a", "ab"], [True, False]
    for values in product(*([absent, *each] for each in choices)):
        value = {key: each for key, each in zip(FIELDS, values, strict=True) if each is not absent}
        assert accepts(language, spell(value)) == validator.is_valid(value), value


def test_conditions_on_one_key_do_not_multiply():
    names = [f"k{number}" for number in range(80)]
    schema = {
        "type": "object",
        "properties": {"kind": {"enum": names}, "n": INTEGER},
        "allOf": [
            {"if": when("kind", name), "then": {"properties": {"n": {"const": number}}}}
            for number, name in enumerate(names)
        ],
    }
    language = schema_language(schema, VOCABULARY)
    assert [n for n in range(80) if accepts(language, spell({"kind": "k41", "n": n}))] == [41]


def test_too_many_cases_are_refused_by_name():
    needs = {f"a{number}": [f"b{number}"] for number in range(40)}
    with pytest.raises(UnsupportedSchemaError, match="cases") as caught:
        Reading.of({"properties": {"x": {"type": "object", "dependentRequired": needs}}})
    assert (caught.value.keyword, caught.value.path) == ("dependentRequired", "$.properties.x")


def test_a_refusal_under_a_negation_names_the_users_path():
    schema = {"not": {"$ref": "#/$defs/a"}, "$defs": {"a": {"properties": {"b": {"type": "x"}}}}}
    with pytest.raises(UnsupportedSchemaError) as caught:
        Reading.of(schema)
    assert (caught.value.keyword, caught.value.path) == ("type", "$.$defs.a.properties.b")


def test_an_impossible_key_is_named():
    schema = {"type": "object", "properties": {"a": {"type": "string", "const": 1}}, **has("a")}
    with pytest.raises(ConstraintError, match=r"satisfies the schema at \$.properties.a$"):
        Reading.of(schema)


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ({"oneOf": [has("n"), has("s")]}, '{"n": integer} | {"s": string}'),
        ({"dependentRequired": {"gone": ["n"]}}, '{"n"?: integer, "s"?: string}'),
        ({"dependentRequired": {"n": ["s"]}}, '{"n": integer, "s": string} | {"s"?: string}'),
        (
            {"properties": {"s": {"not": {"const": "a"}}, "n": {"not": {}}}},
            '{"s"?: string (not "a")}',
        ),
        (
            {"allOf": [{"if": when("n", n), "then": when("s", str(n))} for n in range(4)]},
            '{"n"?: integer (exclusiveMaximum 0) | integer (exclusiveMinimum 3) | 0 | 1 | 2 | 3, '
            '"s"?: string | "0" | "1" | "2" | "3"}',
        ),
    ],
)
def test_the_outline_shows_the_cases(rule, expected):
    schema = {"allOf": [{"type": "object", "properties": {"n": INTEGER, "s": STRING}}, rule]}
    assert outline(Reading.of(schema)) == expected

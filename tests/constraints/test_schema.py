import datetime
import json
import subprocess
import sys
from decimal import Decimal
from random import Random

import pytest

from tests.constraints.languages import VOCABULARY, accepts, check, schema_language
from tokentrie.constraints._automaton import Automaton
from tokentrie.constraints.matcher import FREE_SPAN, NO_SPAN
from tokentrie.errors import ConstraintError, UnsupportedSchemaError

INTEGER, STRING = {"type": "integer"}, {"type": "string"}


def language(schema):
    return schema_language(schema, VOCABULARY)


def record(**properties):
    return {"type": "object", "properties": properties, "required": list(properties)}


def array(items, **keywords):
    return {"type": "array", "items": items, **keywords}


def mapping(**keywords):
    return {"type": "object", "additionalProperties": INTEGER, **keywords}


CASES = {
    "listed keys only": (record(a=INTEGER), [{"a": 1}], [{"a": 1, "b": 2}, {}]),
    "allOf keeps the declared order": (
        {"allOf": [record(b=INTEGER)], **record(a=STRING, b={"maximum": 3})},
        [{"b": 3, "a": ""}],
        [{"a": "", "b": 3}, {"b": 4, "a": ""}],
    ),
    "anyOf beside properties": (
        {
            **record(a=INTEGER, b=INTEGER),
            "required": [],
            "anyOf": [{"required": [n]} for n in "ab"],
        },
        [{"a": 1}, {"b": 1}, {"a": 1, "b": 2}],
        [{}],
    ),
    "oneOf with a tag": (
        {"oneOf": [record(n=INTEGER, tag={"const": 1}), record(n=STRING, tag={"const": 2})]},
        [{"n": 1, "tag": 1}, {"n": "", "tag": 2}],
        [{"n": 1, "tag": 2}],
    ),
    "enum under other keywords": (
        {"enum": ["a", "abc", "xyz", 5, 50, True], "pattern": "a", "minLength": 2, "maximum": 9},
        ["abc", 5, True],
        ["a", "xyz", 50, 1],
    ),
    "a key that is no field": (
        {**record(a=STRING), "additionalProperties": INTEGER},
        [{"a": ""}, {"a": "", "ab": 1}],
        [{"a": "", "b": ""}],
    ),
    "patternProperties": (
        {**record(xa={}), "patternProperties": {"^x": INTEGER}},
        [{"xa": 1, "xb": 2}],
        [{"xa": ""}, {"xa": 1, "xb": ""}, {"xa": 1, "y": 1}],
    ),
    "keys from an enum": (mapping(propertyNames={"enum": ["a", "b"]}), [{"b": 1}], [{"c": 1}]),
    "keys by length": (mapping(propertyNames={"maxLength": 1}), [{"b": 1}], [{"bb": 1}]),
    "size of a map": (
        mapping(minProperties=1, maxProperties=2),
        [{"a": 1}, {"a": 1, "b": 1}],
        [{}, {"a": 1, "b": 1, "c": 1}],
    ),
    "long arrays": (
        array(INTEGER, minItems=40, maxItems=50),
        [[0] * 40, [0] * 50],
        [[0] * 39, [0] * 51],
    ),
    "draft 4": (
        array([{**INTEGER, "minimum": 1, "exclusiveMinimum": True}], additionalItems=False),
        [[], [2]],
        [[1], [2, 2]],
    ),
    "64-bit bounds": ({**INTEGER, "minimum": -(2**63), "maximum": 2**63 - 1}, [2**63 - 1], [2**63]),
    "multipleOf": ({"type": "number", "multipleOf": 0.25}, [0, -1.75, 3], [0.3]),
    "huge limits": (array({**STRING, "maxLength": 2**40}, maxItems=2**40), [["a", "b"]], [[1]]),
    "unique items beside a bound": (
        record(n={**INTEGER, "minimum": 0}, s=array({"enum": [1, 2]}, uniqueItems=True)),
        [{"n": 0, "s": [2, 1]}],
        [{"n": 0, "s": [1, 1]}],
    ),
    "an endless optional key": (
        {
            "$defs": {"x": record(x={"$ref": "#/$defs/x"})},
            **{**record(a={"$ref": "#/$defs/x"}), "required": []},
        },
        [{}],
        [{"a": {}}],
    ),
    "nullable": (
        record(a={**STRING, "nullable": True}, b={"enum": ["x"], "nullable": True}, c=STRING),
        [{"a": None, "b": None, "c": ""}, {"a": "", "b": "x", "c": ""}],
        [{"a": 4, "b": "x", "c": ""}, {"a": "", "b": "x", "c": None}],
    ),
    "nullable around a reference": (
        {"allOf": [{"$ref": "#/$defs/a"}], "nullable": True, "$defs": {"a": record(a=INTEGER)}},
        [None, {"a": 1}],
        [{"a": None}, {}],
    ),
    "nullable under a stricter schema": ({"allOf": [{"nullable": True}, STRING]}, [""], [None]),
    "nullable options of oneOf": (
        {"oneOf": [{**STRING, "nullable": True}, {**INTEGER, "nullable": True}]},
        [None, "", 1],
        [True],
    ),
    "no properties, inside a document": (
        record(a=record(), b={**record(), "additionalProperties": False}),
        [{"a": {"x": [1]}, "b": {}}, {"a": {}, "b": {}}],
        [{"a": "x", "b": {}}, {"a": {}, "b": {"x": 1}}],
    ),
    "no properties, at the root": (record(), [{}], [{"a": 1}]),
    "extends": (
        {"extends": record(a=INTEGER), **record(b={"extends": [{"maximum": 3}], **INTEGER})},
        [{"a": 1, "b": 3}],
        [{"b": 3}, {"a": 1, "b": 4}],
    ),
    "keywords as names": (record(**{"not": INTEGER, "$ref": INTEGER}), [{"not": 1, "$ref": 2}], []),
    "escaped pointer": ({"$defs": {"a/b c": INTEGER}, "$ref": "#/$defs/a~1b%20c"}, [1], [""]),
    "nested $id": (
        {
            "$defs": {"n": STRING},
            **record(a={"$id": "inner", "$defs": {"n": INTEGER}, "$ref": "#/$defs/n"}),
        },
        [{"a": 1}],
        [{"a": ""}],
    ),
    "references by name": (
        {
            **record(a={"$ref": "Node"}, b={"$ref": "#word"}),
            "$defs": {
                "n": {"$id": "Node", **array({"$ref": "Node"})},
                "w": {"$anchor": "word", **STRING},
            },
        },
        [{"a": [[], [[]]], "b": ""}],
        [{"a": [1], "b": ""}, {"a": [], "b": 1}],
    ),
    "a pasted schema keeps its $defs": (
        record(a={"$defs": {"n": INTEGER}, **array({"$ref": "#/$defs/n"})}),
        [{"a": [1]}],
        [{"a": [""]}],
    ),
    "as PHP, Go and Gemini write them": (
        {
            "type": "OBJECT",
            "properties": {"a": [], "b": {"type": "STRING", "enum": None, "required": True}},
            "patternProperties": [],
            "required": None,
        },
        [{"a": [1], "b": ""}, {"b": ""}],
        [{"a": 1}, {"b": 1}],
    ),
    "a tag with a default": (
        {
            "oneOf": [{"properties": {"tag": {"const": n}}, "type": "object"} for n in (1, 2)],
            "discriminator": {"propertyName": "tag"},
        },
        [{"tag": 1}, {"tag": 2}],
        [{}],
    ),
    "oneOf over open objects": (
        {"oneOf": [{**record(**{key: INTEGER}), "additionalProperties": {}} for key in "ab"]},
        [{"a": 1}, {"b": 1, "c": 1}],
        [{"a": 1, "b": 1}, {"b": 1, "a": 1}, {}],
    ),
    "oneOf over formats": (
        {**STRING, "oneOf": [{"format": name} for name in ("date", "date-time", "ipv4", "email")]},
        ["2020-01-02", "2020-01-02T03:04:05Z", "1.2.3.4", "a@b.org"],
        ["a"],
    ),
    "oneOf over numbers": ({"oneOf": [INTEGER, {"type": "number"}]}, [0.5], [1, 1.0]),
    "contains": (
        array(STRING, contains={"const": "a"}, uniqueItems=True),
        [["a"], ["b", "c", "a", "d"]],
        [[], ["b"], ["a", "a"]],
    ),
    "unevaluatedProperties": (
        {"allOf": [record(a=INTEGER), record(b=INTEGER)], "unevaluatedProperties": STRING},
        [{"a": 1, "b": 1}, {"a": 1, "b": 1, "c": ""}],
        [{"a": 1, "b": 1, "c": 1}],
    ),
    "a map of two or more": (mapping(minProperties=2), [{"a": 1, "b": 1}], [{}, {"a": 1}]),
    "a set of several addresses": (
        array({**STRING, "format": "email"}, uniqueItems=True, minItems=2),
        [["a@b.org", "b@b.org"]],
        [["a@b.org"], ["a@b.org", "a@b.org"]],
    ),
    "lookaheads": (
        {**STRING, "pattern": r"^(?=.*\d)(?!.*admin)\w{3,}$"},
        ["ab1"],
        ["abc", "1admin", "a1"],
    ),
    "patterns search": ({**STRING, "pattern": "^a|(b$)"}, ["ax", "xb"], ["xa", "bx"]),
    "lengths count characters": ({**STRING, "maxLength": 2}, ["晴😀", '\n"'], ["abc"]),
    "date-time": (
        {**STRING, "format": "date-time"},
        ["2024-02-29T23:59:59.5+05:30"],
        ["2100-02-29T00:00:00Z", "2024-01-01T23:59:60Z", "2024-01-01"],
    ),
    "email": ({**STRING, "format": "email", "maxLength": 8}, ["a@b.org"], ["a", "abcd@b.org"]),
}


@pytest.mark.parametrize(("schema", "valid", "invalid"), CASES.values(), ids=CASES)
def test_keywords_are_enforced(schema, valid, invalid):
    texts = ([json.dumps(value, ensure_ascii=False) for value in each] for each in (valid, invalid))
    check(language(schema), *texts)


def test_a_listed_key_cannot_come_back_with_another_type():
    open_record = language({**record(a=STRING), "additionalProperties": INTEGER})
    check(open_record, rejected=['{"a": "", "a": 1}', '{"a": "", "\\u0061": 1}'])


def test_a_bound_decides_which_option_of_a_union_goes_on():
    low, high = record(n={"maximum": 1}, a=INTEGER), record(n={"minimum": 2}, b=INTEGER)
    start = language({"anyOf": [low, high]}).start()
    for digit, key in (("1", "a"), ("2", "b")):
        assert list(start.after_bytes(f'{{"n": {digit}, "'.encode()).allowed()) == [ord(key)]


def test_exclusive_bounds_survive_rounding_to_a_float():
    share = language({"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1})
    check(share, ["0.5", "0.000001", "0.999999"], ["0.0", "1.0", "0." + "9" * 20])
    assert share.start().after_bytes(b"0." + b"0" * 20) is None  # The digit cap would trap it.


def test_bounds_are_exact():
    random = Random(0)

    def numeral():
        digits = random.choice([0, 1, 99, 100, random.randrange(3000), random.randrange(10**15)])
        return Decimal(digits * random.choice([1, -1])).scaleb(-random.choice([0, 0, 1, 3, 15]))

    for _ in range(60):
        low, high = sorted([numeral(), numeral()])
        bounded = language({"type": "number", "minimum": float(low), "maximum": float(high)})
        steps = [0, *(sign * Decimal(10) ** power for sign in (1, -1) for power in range(-5, 3))]
        for value in [end + step for end in (low, high, numeral()) for step in steps]:
            for text in (f"{value:f}", f"{value:.18f}", f"{value.normalize():f}"):
                assert accepts(bounded, text) == (low <= value <= high), (low, high, text)


def test_dates_are_those_of_the_calendar():
    dates = language({**STRING, "format": "date"})
    days = [(year, 2, 29) for year in range(0, 2500, 2)]
    days += [(2031, month, day) for month in range(14) for day in range(33)]
    for day in days:
        try:
            real = bool(datetime.date(*day))
        except ValueError:
            real = False
        assert accepts(dates, '"{:04}-{:02}-{:02}"'.format(*day)) == real, day


def test_layout_and_spans_do_not_depend_on_the_matcher():
    for number in (INTEGER, {**INTEGER, "minimum": 0}):
        schema = record(s=STRING, e={"enum": ["x", "y"]}, n=number)
        both = language({**schema, "x-guidance": {"whitespace_flexible": True}})
        check(both, ['{"s": "\\/\x7f", "e": "x", "n": 1}'], ['{"s":"", "e": "x", "n": 1}'])
        prefixes = [b'{"s": "a', b'{"s": "", "e": "', b'{"s": "", "e": "x", "n": 1']
        spans = [both.start().after_bytes(prefix).span for prefix in prefixes]
        assert spans == [FREE_SPAN, NO_SPAN, NO_SPAN]
        assert both.start().after_bytes(prefixes[-1] + b"0" * 20) is None


@pytest.mark.parametrize("text", [STRING, STRING | {"maxLength": 3}])
def test_whether_a_string_comes_is_not_sampled(text):
    for schema, before in (
        (record(a={"anyOf": [text, {"type": "null"}]}), b'{"a": '),
        ({"type": "array", "items": text}, b"["),
        ({"type": "object", "additionalProperties": text}, b"{"),
    ):
        choice = language(schema).start().after_bytes(before)
        assert (choice.span, choice.after_bytes(b'"').span) == (NO_SPAN, FREE_SPAN)


def test_only_exact_schemas_lower():
    assert isinstance(language(record(a=array(STRING, maxItems=3))), Automaton)
    assert not isinstance(language(record(a={**STRING, "maxLength": 3})), Automaton)


@pytest.mark.parametrize(
    ("keyword", "schema"),
    [
        ("not", {**INTEGER, "not": {"multipleOf": 2}}),
        ("maxDecimal", {"maxDecimal": 2}),
        ("minimumCanEqual", {"minimum": 1, "minimumCanEqual": False}),
        ("requires", {**STRING, "requires": "y"}),
        ("city", {"type": "object", "city": STRING}),
        ("city", {"type": "object", "properties": {}, "city": "str"}),
        ("city", {"city": "string"}),
        ("city", {**record(a=STRING), "required": ["city"], "city": STRING}),
        ("item", {"type": "array", "item": STRING}),
        ("if", {**STRING, "if": STRING, "then": INTEGER}),
        ("dependentRequired", {"dependentRequired": {"a": [1]}}),
        ("$dynamicRef", {"$dynamicRef": "#a"}),
        ("uniqueItems", array({**STRING, "pattern": "^[ab]$"}, uniqueItems=True, minItems=3)),
        ("uniqueItems", array({**STRING, "maxLength": 0}, uniqueItems=True, minItems=2)),
        ("oneOf", {"oneOf": [{"enum": [2]}, {"const": 2.0}]}),
        ("minProperties", mapping(minProperties=2, propertyNames={"maxLength": 0})),
        ("pattern", {**STRING, "pattern": r"(a)\1"}),
        ("pattern", {**STRING, "pattern": "[z-a]"}),
        ("pattern", {**STRING, "pattern": "^(a(?=b))+"}),
        ("minimum", {**INTEGER, "minimum": 10**400}),
        ("minimum", {"minimum": float("nan")}),
        ("$ref", {"$ref": "other.json#/a"}),
        ("$ref", {"$ref": "#/$defs/missing"}),
        ("$ref", {"$ref": "#/properties/x"}),
        ("type", {"type": "text"}),
        ("required", {"required": "a"}),
        ("properties", {"properties": {"\ud800": {}}}),
        ("enum", {"enum": [b"bytes"]}),
        ("maxLength", {"maxLength": "3"}),
    ],
)
def test_refusals_name_the_keyword_and_its_path(keyword, schema):
    with pytest.raises(UnsupportedSchemaError) as caught:
        language(record(x=schema))
    assert (caught.value.keyword, caught.value.path) == (keyword, "$.properties.x")


def nested(wrap, times, schema=INTEGER):
    for _ in range(times):
        schema = wrap(schema)
    return schema


IMPOSSIBLE = {
    "false": False,
    "not a schema": record(a=3),
    "empty enum": {"enum": []},
    "crossed bounds": {**INTEGER, "minimum": 2, "maximum": 1},
    "no integer between": {**INTEGER, "exclusiveMinimum": 1, "exclusiveMaximum": 2},
    "crossed patterns": {**STRING, "allOf": [{"pattern": "^a$"}, {"pattern": "^b$"}]},
    "crossed lookahead": record(a=INTEGER, b={**STRING, "pattern": "^(?!a)a$"}),
    "doubling lookaheads": {**STRING, "pattern": "(a|(?!b))" * 60},
    "endless": record(a={"$ref": "#"}),
    "left-recursive": {"anyOf": [{"$ref": "#"}, INTEGER]},
    "deep": nested(array, 5000),
    "deep allOf": nested(lambda inner: {"allOf": [inner]}, 5000),
    "deep constant": {"const": nested(lambda inner: [inner], 5000)},
    "doubling": nested(lambda inner: {"allOf": [inner, inner]}, 40),
    "a long chain of keys": record(**{f"k{i}": {**INTEGER, "minimum": 0} for i in range(8000)}),
    "huge answer": nested(lambda inner: array(inner, minItems=1000), 4, {"const": 1}),
    "huge answer that lowers": nested(lambda inner: array(inner, minItems=30), 9, {"const": 1}),
}


@pytest.mark.parametrize("schema", IMPOSSIBLE.values(), ids=IMPOSSIBLE)
def test_impossible_schemas_are_errors(schema):
    with pytest.raises(ConstraintError):
        language(schema)


def test_simple_schemas_and_types_need_no_optional_package():
    script = """
import sys
sys.modules["llguidance"] = sys.modules["pydantic"] = None
import datetime, pytest
from tests.constraints.languages import VOCABULARY, accepts
from tokentrie.constraints.types.typed import typed_schema
from tests.constraints.languages import schema_language
from tokentrie.errors import MissingDependencyError

assert accepts(schema_language(typed_schema(list[int | None]).schema, VOCABULARY), "[1, null]")
pytest.raises(MissingDependencyError, schema_language, {"minimum": 1}, VOCABULARY)
pytest.raises(MissingDependencyError, typed_schema, datetime.date)
"""
    subprocess.run([sys.executable, "-c", script], check=True)

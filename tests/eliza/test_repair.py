import json
import random
from pathlib import Path

import pytest

from tests.json_samples import chunks, damaged, random_layout, random_text, random_value
from tokentrie.constraints.skeleton.spans import Span
from tokentrie.eliza.repair import (
    StructuredOutputRepairOptions,
    StructuredOutputRepairStream,
    repair_structured_output,
)
from tokentrie.errors import InputError

VECTORS = json.loads(Path(__file__).with_name("contract_vectors.json").read_text("utf-8"))
KNOWN = {"properties": {"b": {"const": 2}}, "required": ["a", "b"]}
MODES = ["run", "run_fast", 'say "hi"', "stop"]


def skeleton(*spans):
    return [Span.literal(span) if isinstance(span, str) else span for span in spans]


QUOTED = skeleton('{"m":', Span.enum(MODES), ',"s":', Span.string(), ',"n":', Span.number())
QUOTED += skeleton(',"j":', Span.json("j"), ',"k":', Span.enum(["only"]), "}")
BARE = skeleton('{"m":"', Span.enum(MODES), '","s":"', Span.string(), '","n":', Span.number())
BARE += skeleton(',"j":', Span.json("j"), ',"k":"', Span.enum(["only"]), '"}')


def document(rng):
    value = {"m": rng.choice(MODES), "s": random_text(rng), "n": rng.choice([5, 120, -1.5e-20])}
    return json.dumps(value | {"j": random_value(rng, 2), "k": "only"}, separators=(",", ":"))


def vectors(function):
    return [pytest.param(v, id=v["name"]) for v in VECTORS if v["function"] == function]


def repair(text, **options):
    result = repair_structured_output(text, **options)
    return result.text, result.status, result.reason


@pytest.mark.parametrize("vector", vectors("repair_structured_output"))
def test_repair_vectors(vector):
    assert repair_structured_output(**vector["input"]).to_json() == vector["expected"]


@pytest.mark.parametrize("vector", vectors("repair_stream"))
def test_stream_vectors(vector):
    options = StructuredOutputRepairOptions.load(json.dumps(vector["input"]["options"]))
    stream = StructuredOutputRepairStream(options)
    pushed = [stream.push(chunk) for chunk in vector["input"]["chunks"]]
    actual = {"pushed": pushed, "flushed": stream.flush(), "text": stream.current_text()}
    assert actual == vector["expected"]


@pytest.mark.parametrize(
    ("text", "repaired"),
    [
        ('{"a":1', '{"a":1,"b":2}'),
        ('{"a":1}', '{"a":1,"b":2}'),
        ('{"a":1,}', '{"a":1,"b":2}'),
        ('{"a":1}}', '{"a":1,"b":2}}'),
        ('{"a":{"b":1}', '{"a":{"b":1},"b":2}'),
        ('{"a":"; \\"", "b":2}', '{"a":"; \\"","b":2}'),
    ],
)
def test_schema_repairs(text, repaired):
    assert repair(text, json_schema=KNOWN) == (repaired, "repaired", None)


@pytest.mark.parametrize(
    ("text", "status", "reason"),
    [
        ('{"a":1,', "ambiguous", None),
        ('{"a":1,"c":{', "ambiguous", None),
        ('{"a":1,"c":"x}', "ambiguous", None),
        ('{"a":{', "unchanged", "missing-required-value-ambiguous"),
        ('{"a":1,"b":2,', "unchanged", None),
        ("", "invalid", "not-object"),
        ("[1]", "invalid", "not-object"),
        ("{a:1}", "invalid", "bad-key"),
        ('{"a" 1}', "invalid", "missing-colon"),
        ('{"a":1 2}', "invalid", "bad-separator"),
    ],
)
def test_schema_leaves_alone(text, status, reason):
    assert repair(text, json_schema=KNOWN) == (text, status, reason)


@pytest.mark.parametrize("spans", [QUOTED, BARE], ids=["quoted", "bare"])
@pytest.mark.parametrize(
    ("text", "added", "status", "reason"),
    [
        ("", "", "ambiguous", "enum-prefix-ambiguous"),
        ('{"m":"run', "", "ambiguous", "enum-prefix-ambiguous"),
        ('{"m":"run","s":"open', "", "unchanged", "free-span-incomplete"),
        ('{"m":"run_fast","s":"a\\""', ',"n":', "repaired", "free-span-incomplete"),
        ('{"m":"run","s":"","n":1.', "", "unchanged", "free-span-incomplete"),
        ('{"m":"run","s":"","n":1,"j":tr', "", "unchanged", "free-span-incomplete"),
        ('{"m":"run","s":"","n":null,"j":7', ',"k":"only"}', "repaired", None),
        ('{"m":"run","s":"","n":1,"j":7,"k":"only"} more', "", "unchanged", None),
        ('{"m":"run","s":"","n":1,"j":7,"k":"x', "", "invalid", "enum-mismatch"),
        ('{"x', "", "invalid", "literal-prefix-mismatch"),
    ],
)
def test_skeleton_pass_in_both_layouts(spans, text, added, status, reason):
    assert repair(text, skeleton=spans) == (text + added, status, reason)


def test_free_text_that_shares_its_string_with_literals():
    spans = skeleton('["Dear ', Span.string(), ", ", Span.string(), '!",1]')
    assert repair('["Dear A, B, C!"', skeleton=spans) == ('["Dear A, B, C!",1]', "repaired", None)
    assert repair('["Dear A, B?"', skeleton=spans)[1] == "invalid"


def test_a_schema_edit_is_reported_after_the_skeleton_pass():
    spans = skeleton('{"a":', Span.number(), ',"b":', Span.number(), "}")
    result = repair('{"a":1;"b":2}', skeleton=spans, json_schema=KNOWN)
    assert result == ('{"a":1,"b":2}', "repaired", None)


def test_the_schema_pass_does_not_spoil_text_that_fits_the_skeleton():
    spans = skeleton('{"a": ', Span.number(), ', "b": ', Span.number(), "}")
    text = '{"a": 1, "b": 2}'
    assert repair(text, skeleton=spans, json_schema=KNOWN) == (text, "unchanged", None)


@pytest.mark.parametrize("spans", [QUOTED, BARE], ids=["quoted", "bare"])
def test_a_stream_of_a_valid_document_only_runs_ahead_of_it(spans):
    rng = random.Random(6)
    for _ in range(300):
        text, sent, written = document(rng), "", ""
        stream = StructuredOutputRepairStream(skeleton=spans, json_schema={"required": ["m"]})
        for chunk in chunks(rng, text):
            sent += stream.push(chunk)
            written += chunk
            assert text.startswith(sent)
            assert sent.startswith(written)
        assert (stream.flush(), stream.current_text(), sent) == ("", text, text)


@pytest.mark.parametrize("spans", [QUOTED, BARE], ids=["quoted", "bare"])
def test_a_flushed_stream_agrees_with_one_call_on_any_prefix(spans):
    rng = random.Random(7)
    for _ in range(300):
        text = document(rng)
        text = text[: rng.randrange(len(text))]
        stream = StructuredOutputRepairStream(skeleton=spans)
        sent = "".join(map(stream.push, chunks(rng, text))) + stream.flush()
        assert sent == repair(text, skeleton=spans)[0]
        assert stream.flush() == ""


@pytest.mark.parametrize(("text", "added"), [('{"c": 0, "a": 1', ',"b":2}'), ('{"c":0 "a":1', "")])
def test_flush_fills_by_schema_only_if_that_appends(text, added):
    stream = StructuredOutputRepairStream(json_schema=KNOWN)
    assert (stream.push(text), stream.flush()) == (text, added)


def test_the_schema_pass_keeps_the_meaning_of_valid_objects():
    rng = random.Random(8)
    for _ in range(300):
        value = {"a": random_value(rng), "z" + random_text(rng): random_value(rng)}
        text = random_layout(rng, value)
        for written in (text, text[:-1]):
            assert json.loads(repair(written, json_schema=KNOWN)[0]) == value | {"b": 2}


def test_damaged_text_is_only_appended_to_and_the_status_tells():
    rng = random.Random(9)
    for _ in range(1500):
        text = damaged(rng, document(rng)[: rng.randrange(80)])
        options = {"skeleton": rng.choice([QUOTED, BARE]), "json_schemas_by_key": {"j": KNOWN}}
        repaired, status, _ = repair(text, **options)
        assert repaired.startswith(text)
        assert (status == "repaired") == (repaired != text)
        repaired, status, _ = repair(text, json_schema=KNOWN)
        assert (status == "repaired") == (repaired != text)
        stream = StructuredOutputRepairStream(json_schema=KNOWN, **options)
        sent = "".join(map(stream.push, chunks(rng, text))) + stream.flush()
        assert sent == stream.current_text()


def test_deep_nesting():
    text = '{"a":' + "[" * 20_000 + "]" * 20_000
    assert repair(text, json_schema=KNOWN)[0] == text + ',"b":2}'


@pytest.mark.parametrize(
    "arguments",
    [
        {"text": None},
        {"text": "\ud800"},
        {"options": 3},
        {"skeleton": {"spans": 1}},
        {"json_schema": []},
        {"json_schema": {"required": "a"}},
        {"json_schema": {"required": [["a"]]}},
        {"json_schema": {"required": ["a"], "properties": {"a": {"const": {1}}}}},
        {"json_schemas_by_key": {"a": 1}},
    ],
)
def test_bad_input(arguments):
    with pytest.raises(InputError):
        repair_structured_output(**{"text": "{"} | arguments)

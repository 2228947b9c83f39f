import itertools
import json

import jsonschema
import pytest

from benchmarks import device_commands, scoring, tools
from benchmarks.common import SHIPPED, constraint_of, load_workload, number_prefixes, table
from benchmarks.compare import select, speedups
from benchmarks.grammars import grammar_of
from tokentrie._vocabulary import Vocabulary
from tokentrie.cache import DiskCache
from tokentrie.constraints.compiler import Compiler

FILLERS = {"boolean": False, "string": "x"}


@pytest.fixture
def compiler(tmp_path):
    pieces = [bytes([byte]) for byte in range(256)] + [b""]
    return Compiler(Vocabulary(pieces, [256]), DiskCache(tmp_path))


@pytest.mark.parametrize("name", ["route", "extract", "envelope", "call"])
def test_shipped_labels_are_valid_for_every_engine(name, compiler):
    requests = load_workload(SHIPPED, name)
    assert len({request["messages"][-1]["content"] for request in requests}) == len(requests) > 10
    for request in requests:
        answer = request["expected"]
        if "skeleton" in request:
            fields = scoring.schema_of(request)["properties"]
            answer = {key: FILLERS.get(field.get("type")) for key, field in fields.items()} | answer
        text = answer if isinstance(answer, str) else json.dumps(answer)
        assert scoring.is_valid(request, text)
        assert scoring.accuracy([request], [text])["whole"] == 1
        for given in (constraint_of(request), {"grammar": grammar_of(request)}):
            assert compiler.compile(given).accepts(text)
            assert not compiler.compile(given).accepts(text[:-1])


@pytest.mark.parametrize("required", [[], ["a"], ["b"], ["a", "c"]])
def test_the_peers_grammar_allows_exactly_the_valid_sets_of_keys(required, compiler):
    schema = scoring.closed_object({key: {"type": "null"} for key in "abc"})
    request = {"schema": schema | {"required": required}}
    grammar = compiler.compile({"grammar": grammar_of(request)})
    for size in range(4):
        for keys in itertools.combinations("abc", size):
            text = json.dumps(dict.fromkeys(keys))
            assert grammar.accepts(text) == scoring.is_valid(request, text)


def test_the_peers_grammar_is_never_weaker_than_the_schema():
    with pytest.raises(ValueError, match="maxLength"):
        grammar_of({"schema": {"type": "string", "maxLength": 3}})


@pytest.mark.parametrize(
    ("text", "f1", "whole"),
    [
        ('{"a": 1, "b": null}', 1, 1),
        ('{"a": 1, "b": 2}', 2 / 3, 0),
        ('{"a": null, "b": null}', 0, 0),
        ('{"a": 1', 0, 0),
    ],
)
def test_nulls_earn_no_accuracy(text, f1, whole):
    request = {"schema": {"type": "object"}, "expected": {"a": 1, "b": None}}
    assert scoring.accuracy([request], [text]) == {"F1": f1, "whole": whole}


def test_the_first_field_is_whole_only_when_nothing_can_extend_it():
    assert all(map(scoring.has_first_field, ['{"a": "x"', '{"a": 12,', '{"a": [1]', '{"a": true']))
    assert not any(map(scoring.has_first_field, ['{"a', '{"a": "x\\"', '{"a": 12', '{"a": 1.']))


def test_cold_and_streamed_requests_are_kept_out_of_warm_times():
    asked = [
        {"messages": [prefix, number], "choices": ["y", "n"], "expected": "y"}
        for number, prefix in enumerate("ababab")
    ]
    requests = select(number_prefixes(asked), warm=2, streamed=1)
    assert [request["messages"][1] for request in requests] == [0, 1, 2, 3, 4]
    replies = [
        {"ms": ms, "text": text} for ms, text in zip((90, 70, 1, 3, 50), "yyyn?", strict=True)
    ]
    found = scoring.summarize(requests, replies)
    keys = ("mean ms", "p50 ms", "p95 ms", "cold ms", "whole", "valid")
    assert [found[key] for key in keys] == [2, 1, 3, 80, 0.6, 0.8]


def test_speed_is_judged_against_the_best_peer_of_each_workload():
    times = {"tokentrie": 10, "no-drafts": 20, "llama-server": 60, "llama-server-ngram": 40}
    ratios = speedups({"route": {name: {"mean ms": ms} for name, ms in times.items()}})
    assert (ratios["tokentrie"], ratios["llama-server"]) == ({"route": 4}, {"route": 40 / 60})


def test_tables_are_markdown():
    assert table([{"a": "x", "b": 1.234}, {"a": "y"}]).splitlines() == [
        "| a | b |",
        "| --- | --: |",
        "| x | 1.23 |",
        "| y | - |",
    ]


def test_device_commands_have_valid_labels_and_a_third_need_no_call():
    for request in device_commands.TUNING + device_commands.HELD_OUT:
        schemas = {tool["function"]["name"]: tool["function"] for tool in request["tools"]}
        made = [
            {"name": call["name"], "arguments": {k: v[-1] for k, v in call["options"].items()}}
            for call in request["calls"]
        ]
        for call in made:
            jsonschema.validate(call["arguments"], schemas[call["name"]]["parameters"])
        assert tools.is_right(made[::-1], request["calls"])
        assert tools.is_right(made[1:], request["calls"]) == (not made)
    assert [bool(request["calls"]) for request in device_commands.HELD_OUT].count(False) == 36


@pytest.mark.parametrize(
    ("arguments", "is_right"),
    [
        ({"city": "new-york", "days": 1}, True),
        ({"city": "New York"}, True),
        ({"days": 1}, False),
        ({"city": "New York", "days": True}, False),
        ({"city": "New York", "unit": "C"}, False),
    ],
)
def test_calls_are_scored_by_their_options(arguments, is_right):
    expected = device_commands.call("f", city="New York", days=["", 1])
    assert tools.is_right([{"name": "f", "arguments": arguments}], [expected]) == is_right

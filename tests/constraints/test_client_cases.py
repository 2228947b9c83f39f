"""Schemas, tools and grammars as clients send them, on a real model's vocabulary."""

import json
from pathlib import Path

import pytest

from tokentrie.errors import UnsupportedSchemaError

LINES = Path(__file__).with_name("client_cases.jsonl").read_text("utf-8").splitlines()


@pytest.mark.parametrize("case", [*map(json.loads, LINES)], ids=lambda case: case["id"])
def test_client_case(sdk, case):
    constraint = sdk.compile(**case["request"])
    assert [text for text in case["accepts"] if not constraint.accepts(text)] == []
    assert [text for text in case["rejects"] if constraint.accepts(text)] == []


def mailer(address):
    to = {"type": "array", "items": {"type": "string", "format": "email", "pattern": address}}
    return {"name": "send_mail", "parameters": {"properties": {"to": to}, "required": ["to"]}}


def test_a_tool_with_lookaheads_is_offered_beside_others(sdk):
    tools = [{"name": "lamp_on"}, mailer(r"^(?!\.)(?!.*\.\.)[\w.]+@[a-z.]+$")]
    assert sdk.compile(tools=tools).accepts("Hello!")


def test_a_refused_pattern_names_its_tool_and_path(sdk):
    with pytest.raises(UnsupportedSchemaError, match="tool 'send_mail'") as caught:
        sdk.compile(tools=[{"name": "lamp_on"}, mailer(r"(a)\1")])
    assert (caught.value.keyword, caught.value.path) == ("pattern", "$.properties.to.items")


def test_a_grammar_with_tokens_generates_and_takes_a_prefill(sdk):
    grammar = 'root ::= <[10407]> "," !<[17]>{2} <[17]>'  # In SmolLM2, "yes" and "!".
    for prefill in ("", "yes,"):
        text = sdk.generate("Say yes.", grammar=grammar, prefill=prefill).text
        assert text.startswith("yes,")
        assert text.endswith("!")

"""Schemas, tools and grammars as clients send them, on a real model's vocabulary."""

import json
from pathlib import Path

import pytest

LINES = Path(__file__).with_name("client_cases.jsonl").read_text("utf-8").splitlines()


@pytest.mark.parametrize("case", [*map(json.loads, LINES)], ids=lambda case: case["id"])
def test_client_case(sdk, case):
    constraint = sdk.compile(**case["request"])
    assert [text for text in case["accepts"] if not constraint.accepts(text)] == []
    assert [text for text in case["rejects"] if constraint.accepts(text)] == []


def test_a_grammar_with_tokens_generates_and_takes_a_prefill(sdk):
    grammar = 'root ::= <[10407]> "," !<[17]>{2} <[17]>'  # In SmolLM2, "yes" and "!".
    for prefill in ("", "yes,"):
        text = sdk.generate("Say yes.", grammar=grammar, prefill=prefill).text
        assert text.startswith("yes,")
        assert text.endswith("!")

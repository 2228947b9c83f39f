import json
import re

import pytest

from tokentrie.cli.requests import Requests

SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
PROMPT = "I live in Paris."


@pytest.mark.parametrize(
    ("option", "text", "pattern"),
    [
        ("--schema", json.dumps(SCHEMA), r'\{"city": ".*"\}'),
        ("--choices", "oui,déjà", "oui|déjà"),
        ("--regex", r"\d{3}", r"\d{3}"),
        ("--grammar", 'root ::= "<" [a-c] ">"', "<[a-c]>"),
        ("--skeleton", '[{"kind": "literal", "value": "="}, {"kind": "boolean"}]', "=(true|false)"),
    ],
)
@pytest.mark.usefixtures("repeatable")
def test_each_constraint_printed_whole_and_streamed(generate, option, text, pattern):
    run = generate(PROMPT, option, text)
    assert (run.code, run.err) == (0, "")
    assert re.fullmatch(f"({pattern})\n", run.out)
    assert generate("--stream", option, text, stdin=f"\ufeff{PROMPT}\r\n\r\n".encode()) == run


@pytest.mark.parametrize(
    ("arguments", "options"),
    [
        (["--raw"], {"raw": True}),
        (["--prefill", "Well", "--stop", "a"], {"prefill": "Well", "stop": "a"}),
        (
            ["--temperature", 2, "--top-k", 9, "--top-p", 0.9, "--min-p", 0.1, "--seed", 4],
            {"temperature": 2, "top_k": 9, "top_p": 0.9, "min_p": 0.1, "seed": 4},
        ),
        (
            ["--frequency-penalty", -2, "--presence-penalty", -2, "--repeat-penalty", 0.1],
            {"frequency_penalty": -2, "presence_penalty": -2, "repeat_penalty": 0.1},
        ),
    ],
)
@pytest.mark.usefixtures("repeatable")
def test_options_mean_what_they_mean_to_the_sdk(generate, sdk, arguments, options):
    expected = sdk.generate(PROMPT, max_tokens=6, **options).text
    assert generate(PROMPT, "--max-tokens", 6, *arguments).out == expected + "\n"


def test_a_system_message_changes_nothing_that_can_be_quoted(sdk):
    schema = SCHEMA | {"properties": {"city": {"type": "string", "x-quote": True}}}
    request = Requests(sdk, {"schema": schema}, {}, "Be brief.").make(PROMPT)
    assert request.options["system"] == "Be brief."
    result = sdk.generate(request.prompt, **request.options)
    assert PROMPT[slice(*result.sources["city"])] == result.value["city"]


def test_the_token_limit(generate):
    schema = json.dumps({"type": "string", "minLength": 2})
    failed = generate(PROMPT, "--schema", schema, "--max-tokens", 1)
    assert (failed.code, failed.out) == (1, "")
    assert "max_tokens=1" in failed.err
    closed = generate(
        PROMPT, "--schema", json.dumps(SCHEMA), "--max-tokens", 8, "--on-limit", "close"
    )
    assert closed.code == 0
    assert json.loads(closed.out).keys() == {"city"}
    cut = generate("Tell a story.", "--max-tokens", 2)
    assert cut.code == 0
    assert "cut short" in cut.err


def test_model_options_and_stats(cli, model_options):
    arguments = ["generate", "--choices", "a,b", "--no-kernels", "--n-ctx", 128, *model_options]
    run = cli(*arguments, "--stats", "Hello")
    assert run.out in ("a\n", "b\n")
    stats = json.loads(run.err)
    assert (stats["kernels"], stats["threads"]) == ([], 1)
    too_long = cli(*arguments, "word " * 200)
    assert too_long.code == 2
    assert "128" in too_long.err


def test_a_missing_model(cli):
    run = cli("generate", "Hello", "--model", "./missing.gguf")
    assert (run.code, run.out) == (3, "")
    assert "missing.gguf" in run.err

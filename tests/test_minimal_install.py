"""A local GGUF file works with only the packages that a phone has."""

import json
import subprocess
import sys

import pytest

from tests.tiny_models import write_tiny_model

PROGRAM = """
import json, sys

for name in ("llguidance", "pydantic", "pydantic_core", "gguf", "huggingface_hub", "yaml"):
    sys.modules[name] = None  # importing it now fails

import dataclasses, datetime, typing
from tokentrie import SDK, Error, Skeleton, Span

@dataclasses.dataclass
class Lamp:
    room: typing.Literal["hall", "attic"]
    on: bool

def outcome(call):
    try:
        return repr(call())
    except Error as error:
        return f"{type(error).__name__}: {error}"

with SDK(sys.argv[1], threads=1, cache_dir=sys.argv[2]) as sdk:
    leaves = [{"name": name, "tokens": sdk.tokenize(name)} for name in ("stop", "reply")]
    flags = {"type": "array", "items": {"type": "boolean"}, "minItems": 1, "maxItems": 1}
    constraints = {
        "choices": ["yes", "no"],
        "skeleton": Skeleton([Span.literal('{"a": '), Span.boolean("a"), Span.literal("}")]),
        "token_tree": {"path": "action", "leaves": leaves},
        "grammar": 'root ::= "x" [0-1] "y"',
        "schema": {"type": "object", "properties": {"a": flags}, "required": ["a"]},
        "regex": "a+",
    }
    requests = {name: {name: value} for name, value in constraints.items()}
    requests.update(
        dataclass={"schema": Lamp},
        bounded={"schema": {"type": "integer", "minimum": 3}},
        date={"schema": datetime.date},
    )
    outcomes = {
        name: outcome(lambda: sdk.generate("Well?", **options).value)
        for name, options in requests.items()
    }
    outcomes["stream"] = outcome(lambda: list(sdk.stream("Well?", schema=Lamp))[-1].value)
outcomes["download"] = outcome(lambda: SDK("someone/model", cache_dir=sys.argv[2]))
print(json.dumps(outcomes))
"""
LAMPS = [f"Lamp(room='{room}', on={on})" for room in ("hall", "attic") for on in (True, False)]
ANSWERS = {
    "choices": ["'yes'", "'no'"],
    "skeleton": ["{'a': True}", "{'a': False}"],
    "token_tree": ["'stop'", "'reply'"],
    "grammar": ["'x0y'", "'x1y'"],
    "schema": ["{'a': [True]}", "{'a': [False]}"],
    "dataclass": LAMPS,
    "stream": LAMPS,
}
NEEDS = {
    "regex": "llguidance",
    "bounded": "llguidance",
    "date": "pydantic",
    "download": "huggingface_hub",
}


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("minimal")
    command = [sys.executable, "-c", PROGRAM, write_tiny_model(folder / "tiny.gguf"), folder]
    return json.loads(subprocess.check_output(command, timeout=300))


@pytest.mark.parametrize("name", ANSWERS)
def test_it_needs_no_optional_package(outcomes, name):
    assert outcomes[name] in ANSWERS[name]


@pytest.mark.parametrize("name", NEEDS)
def test_the_rest_names_the_missing_package(outcomes, name):
    assert outcomes[name].startswith("MissingDependencyError")
    assert NEEDS[name] in outcomes[name]

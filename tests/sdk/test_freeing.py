"""`close` frees memory by itself, with no help from the garbage collector."""

import contextlib
import gc
import threading
import weakref

import pytest

from tests.sdk.support import PERSON, record
from tokentrie import SDK, Error
from tokentrie.constraints.guidance import llg

CODE = {"type": "string", "pattern": "^[a-z]{3}$"}
TOOLS = [{"name": "find", "parameters": record(code=CODE)}]
SHORT = {"max_tokens": 8, "thinking": "off"}


def abandon_a_stream(sdk):
    next(sdk.stream("x", regex="[a-z]{300}", thinking="off"))


def cancel_a_stream(sdk):
    cancel = threading.Event()
    for _ in sdk.stream("x", regex="[a-z]{300}", thinking="off", cancel=cancel):
        cancel.set()


USES = {
    "nothing": lambda sdk: None,
    "text": lambda sdk: sdk.generate([{"role": "user", "content": "x"}], **SHORT),
    "regex": lambda sdk: sdk.generate("x", regex="[a-z]{3}", **SHORT),
    "schema": lambda sdk: sdk.generate(
        "x", schema=PERSON, on_limit="close", thinking="off", max_tokens=60
    ),
    "pattern": lambda sdk: sdk.generate("x", schema=CODE, **SHORT),
    "set": lambda sdk: sdk.compile(
        schema=record(a=CODE, b={"items": {"enum": [1, 2]}, "uniqueItems": True})
    ),
    "grammar": lambda sdk: sdk.generate("x", grammar='root ::= "a" [0-9]', **SHORT),
    "tools": lambda sdk: sdk.generate("x", tools=TOOLS, tool_choice="required", thinking="off"),
    "optional tools": lambda sdk: sdk.generate("x", tools=TOOLS, **SHORT),
    "rank": lambda sdk: sdk.rank("x", ["a", "b"]),
    "warm": lambda sdk: sdk.warm("x y z"),
    "stream": lambda sdk: list(sdk.stream("x", schema=CODE, **SHORT)),
    "abandoned stream": abandon_a_stream,
    "cancelled stream": cancel_a_stream,
    "batch": lambda sdk: sdk.generate_many(["a", "b", "c"], regex="[a-z]{3}", **SHORT),
    "failed batch": lambda sdk: sdk.generate_many(["a", "b", "c"], regex="[a-z]{300}", **SHORT),
    "batch of errors": lambda sdk: sdk.generate_many(
        ["a", "b"], regex="[a-z]{300}", return_errors=True, **SHORT
    ),
    "token limit": lambda sdk: sdk.generate("x", regex="[a-z]{300}", **SHORT),
    "refused": lambda sdk: sdk.compile(schema={**CODE, "minLength": 4}),
}


@pytest.fixture
def no_collector():
    gc.disable()
    yield
    gc.enable()


@pytest.mark.parametrize("name", USES)
def test_close_frees_the_vocabulary(tiny_path, cache_dir, no_collector, name):
    """Every language holds the vocabulary, and llguidance's tokenizer goes with it."""
    with SDK(tiny_path(), threads=1, cache_dir=cache_dir) as sdk:
        vocabulary = weakref.ref(sdk.compile().vocabulary)
        with contextlib.suppress(Error):
            USES[name](sdk)
    assert vocabulary() is None


def test_a_constraint_outlives_its_sdk(tiny_path, cache_dir, tiny, no_collector):
    with SDK(tiny_path(), threads=1, cache_dir=cache_dir) as sdk:
        constraint = sdk.compile(schema=CODE)
    assert constraint.accepts('"abc"')
    assert len(tiny.generate("x", constraint=constraint, thinking="off").value) == 3
    vocabulary = weakref.ref(constraint.vocabulary)
    assert vocabulary() in llg._tokenizers
    del constraint
    tiny.close()  # it has used the constraint
    assert vocabulary() is None

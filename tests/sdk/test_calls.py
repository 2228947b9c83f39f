"""Streams, async calls, cancelling and `generate_many`."""

import asyncio
import itertools
import threading

import pytest

from tests.kernels.expected import EXACT
from tests.sdk.support import ADA, PERSON
from tokentrie import (
    CancelledError,
    ConstraintError,
    DeadlineError,
    FieldDone,
    FieldStart,
    FieldText,
    InputError,
    Partial,
    Reasoning,
    Request,
    Result,
    Text,
    TokenLimitError,
)

ENDLESS = {"regex": "[a-z]{1900}", "thinking": "off"}
SHORT = {"schema": PERSON, "max_tokens": 40, "on_limit": "close"}


def of(kind, events):
    return [event for event in events if isinstance(event, kind)]


def joined(kind, events):
    return "".join(event.text for event in of(kind, events))


def test_stream_events(sdk):
    *events, result = sdk.stream(ADA, schema=PERSON)
    assert joined(Text, events) == result.text
    assert [event.name for event in of(FieldStart, events)] == list(result.value)
    assert {event.name: event.value for event in of(FieldDone, events)} == result.value
    assert joined(FieldText, events) == result.value["name"] + result.value["mood"]
    assert of(Partial, events)[-1].value == result.value
    assert not of(Result, events)


def test_a_stream_keeps_reasoning_apart_and_characters_whole(tiny):
    for seed in range(10):
        options = {"temperature": 2, "seed": seed, "max_tokens": 30, "stop": "e "}
        *events, result = tiny.stream("x", thinking="on", thinking_budget=9, **options)
        assert (joined(Reasoning, events), joined(Text, events)) == (result.reasoning, result.text)
        assert "\ufffd" not in result.text
        assert "e " not in result.text


def test_a_stream_checks_its_options_at_once_and_gives_its_text_before_an_error(tiny):
    with pytest.raises(InputError):
        tiny.stream("x", max_tokens=0)
    events = []
    with pytest.raises(TokenLimitError) as caught:
        events.extend(tiny.stream("x", max_tokens=9, regex="[a-z]" + "0123456789" * 2))
    assert joined(Text, events) == caught.value.text != ""


def test_async_calls(tiny):
    async def main():
        results = await asyncio.gather(*(tiny.agenerate("x", **SHORT) for _ in range(3)))
        events = [event async for event in tiny.astream("x", **SHORT)]
        with pytest.raises(TokenLimitError):
            [event async for event in tiny.astream("x", max_tokens=1, **ENDLESS)]
        with pytest.raises(InputError, match="cancel"):
            await tiny.agenerate("x", cancel=5)
        return [*results, events[-1]]

    assert [list(result.value) for result in asyncio.run(main())] == [PERSON["required"]] * 4


@pytest.mark.parametrize("streaming", [False, True])
def test_cancelling_a_task_stops_the_model(tiny, monkeypatch, streaming):
    context, passes, release = tiny._session.engine.context, [], threading.Event()
    evaluate = context.evaluate

    def held(runs, check):
        passes.append(runs)
        release.wait()
        return evaluate(runs, check)

    async def read():
        return [event async for event in tiny.astream("x", **ENDLESS)]

    async def main():
        task = asyncio.create_task(read() if streaming else tiny.agenerate("x", **ENDLESS))
        while not passes:
            await asyncio.sleep(0.001)
        task.cancel()
        await asyncio.wait([task])
        release.set()

    monkeypatch.setattr(context, "evaluate", held)
    asyncio.run(main())  # which waits for the worker
    assert len(passes) == 1


@pytest.fixture
def cancel_in_pass(monkeypatch):
    """Makes an event that is set as an SDK begins that pass."""

    def make(sdk, number):
        cancel, context, passes = threading.Event(), sdk._session.engine.context, itertools.count(1)
        evaluate = context.evaluate

        def counted(*arguments):
            if next(passes) == number:
                cancel.set()
            return evaluate(*arguments)

        monkeypatch.setattr(context, "evaluate", counted)
        return cancel

    return make


def test_a_cancel_keeps_the_partial_text(tiny, cancel_in_pass):
    with pytest.raises(CancelledError) as caught:
        tiny.generate("x", cancel=cancel_in_pass(tiny, 6), **ENDLESS)
    assert caught.value.text.isalpha()


def test_a_long_prompt_can_be_stopped(sdk, cancel_in_pass):
    prompt, expected = "One more line. " * 1500, sdk.generate(ADA, schema=PERSON)
    with pytest.raises(CancelledError):
        sdk.generate(prompt, cancel=cancel_in_pass(sdk, 1))
    assert len(sdk._session.engine.slots.main.tokens) < 600
    with pytest.raises(DeadlineError):
        sdk.generate(prompt, timeout=0.1)
    assert sdk.generate(ADA, schema=PERSON).text == expected.text


def test_generate_many_shares_passes_and_keeps_order(tiny, monkeypatch):
    context, passes = tiny._session.engine.context, []
    evaluate = context.evaluate
    monkeypatch.setattr(context, "evaluate", lambda *a: passes.append(a) or evaluate(*a))
    numbers = range(30, 0, -1)
    results = tiny.generate_many(Request(str(n), regex=f"{n}:[a-z]{{20}}") for n in numbers)
    assert [int(result.text.split(":")[0]) for result in results] == list(numbers)
    assert len(passes) < sum(result.stats.passes for result in results) / 5
    assert tiny.generate_many([]) == []


def test_generate_many_shows_progress_on_request(tiny, capsys):
    tiny.generate_many(["a", "b"], max_tokens=1)
    assert capsys.readouterr().err == ""
    tiny.generate_many(["a", "b"], max_tokens=1, progress=True)
    assert "2/2" in capsys.readouterr().err


def test_generate_many_with_errors(tiny, cancel_in_pass):
    requests = ["a", Request("b", choices=[]), 5, Request("c", max_tokens=3, **ENDLESS), "d"]
    outcomes = tiny.generate_many(requests, max_tokens=4, return_errors=True)
    kinds = [Result, ConstraintError, InputError, TokenLimitError, Result]
    assert list(map(type, outcomes)) == kinds
    with pytest.raises(TokenLimitError) as caught:
        tiny.generate_many([requests[0], requests[3]], max_tokens=99)
    assert caught.value.__notes__ == ["in prompt 1 of generate_many"]
    with pytest.raises(CancelledError):
        tiny.generate_many(["a", "b"], cancel=cancel_in_pass(tiny, 4), **ENDLESS)
    alone = tiny.generate("a", max_tokens=4)
    assert alone.text == outcomes[0].text or not EXACT

"""Which calls are held back, for a model whose hesitations are scripted."""

import json

import pytest

from tests.sdk.support import INTEGER, STRING, record
from tokentrie import Text

FIELDS = {"degrees": INTEGER | {"minimum": 1, "maximum": 30}, "room": STRING}
TOOLS = [{"name": "heat", "parameters": {"properties": FIELDS, "required": ["degrees"]}}]
REPLY = "I'm sorry, how warm?"


def call(degrees, **rest):
    return f'<|do|>{{"tool": "heat", "with": {json.dumps({"degrees": degrees, **rest})}}}<|done|>'


OVERRULED = {call(47): 0, "It is set to 47.": -3, REPLY: -5, call(4): -9}


def say(speaker, text, *scripts, **options):
    """The first script is a little likelier than the others, and a reply is less likely."""
    logits = {REPLY: -3} | dict.fromkeys(scripts, -0.1) | {scripts[0]: 0}
    return speaker("tagged").say(logits, text, tools=TOOLS, **options)


def arguments(calls):
    return [each.arguments for each in calls]


def test_a_value_that_the_schema_overruled(speaker):
    result = speaker("tagged").say(OVERRULED, "Heat to 47", tools=TOOLS)
    assert (result.tool_calls, result.text) == ((), REPLY)
    assert arguments(result.withheld_calls) == [{"degrees": 4}]
    assert {type(event) for event in speaker("tagged").events} == {Text}


@pytest.mark.parametrize("options", [{"withhold": False}, {"tool_choice": "required"}])
def test_otherwise_its_probability_is_low(speaker, options):
    result = speaker("tagged").say(OVERRULED, "Heat to 47", tools=TOOLS, **options)
    assert arguments(result.tool_calls) == [{"degrees": 4}]
    assert (
        result.probability < 0.01 < 0.9 < say(speaker, "Heat to 4", call(4), **options).probability
    )


@pytest.mark.parametrize(("text", "is_made"), [("Heat the house", False), ("Heat to 7.", True)])
def test_an_unsure_value_must_have_been_said(speaker, text, is_made):
    result = say(speaker, text, call(7), call(8), call(9))
    assert arguments(result.tool_calls if is_made else result.withheld_calls) == [{"degrees": 7}]


def test_a_sure_value_need_not_have_been_said(speaker):
    assert arguments(say(speaker, "Heat to seven", call(7)).tool_calls) == [{"degrees": 7}]


def test_an_optional_string_that_was_made_up_is_left_out(speaker):
    scripts = [call(7, room=room) for room in ("hall", "attic", "cellar")]
    assert arguments(say(speaker, "Heat to 7", *scripts).tool_calls) == [{"degrees": 7}]
    (made,) = say(speaker, "Heat the hall to 7", *scripts).tool_calls
    assert made.arguments["room"] == "hall"


def test_an_optional_string_in_other_terms_stays(speaker):
    scripts = [call(7, room=f"{side} hall") for side in ("main", "east", "upper")]
    (made,) = say(speaker, "Heat the hall to 7", *scripts).tool_calls
    assert made.arguments["room"] == "main hall"


def test_a_format_that_only_completes_a_value_is_no_sign(speaker):
    tools = [{"name": "wake", "parameters": record(at=STRING | {"format": "time"})}]
    form = '<|do|>{"tool": "wake", "with": {"at": "17:00%s"}}<|done|>'
    scripts = {form % "": 0, REPLY: -3, form % ":00Z": -9}
    result = speaker("tagged").say(scripts, "Wake me at 5 pm", tools=tools)
    assert arguments(result.tool_calls) == [{"at": "17:00:00Z"}]


def test_a_later_call_cannot_copy_a_made_up_value(speaker):
    scripts = [f"{call(degrees)} {call(degrees)}" for degrees in (7, 8, 9)]
    result = say(speaker, "Heat the house", *scripts)
    assert (len(result.withheld_calls), result.tool_calls) == (2, ())


def test_a_good_call_survives_a_bad_one(speaker):
    scripts = f"{call(47)} {call(9)}", f"{call(4)} {call(9)}"
    result = speaker("tagged").say(
        dict(zip(scripts, (0, -9), strict=True)), "47, then 9", tools=TOOLS
    )
    assert arguments(result.tool_calls) == [{"degrees": 9}]
    assert arguments(result.withheld_calls) == [{"degrees": 4}]
    assert {event.index for event in speaker("tagged").events} == {0}


@pytest.mark.parametrize(("promise", "is_made"), [("n", False), ("d", True)])
def test_a_command_that_the_model_would_promise_not_to_follow(
    speaker, monkeypatch, promise, is_made
):
    monkeypatch.setattr("tokentrie.decode.doubts._REFUSALS", [b"n"])  # one token here
    model = speaker("tagged")
    scripts = {call(7): 0, REPLY: -3, f"Understood, I will{promise}": -9}
    assert bool(model.say(scripts, "Never heat to 7", tools=TOOLS).tool_calls) == is_made

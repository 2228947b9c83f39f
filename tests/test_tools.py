import dataclasses
import datetime
import enum
import json

import pytest

from tokentrie import (
    CallDone,
    CallStart,
    CallText,
    ConstraintError,
    FieldDone,
    Request,
    Text,
    TokenLimitError,
    UnsupportedSchemaError,
)
from tokentrie.constraints.tools.definitions import MAX_TOOLS, load_tools


class Unit(enum.Enum):
    CELSIUS = "C"
    FAHRENHEIT = "F"


@dataclasses.dataclass
class Place:
    city: str


def get_weather(city: str):
    """Current weather in a city."""


def forecast(place: "Place", day: datetime.date, unit: Unit = Unit.CELSIUS) -> "Unknown":  # noqa: F821
    return place.city, day.year, unit.name


def ping():
    """Checks the connection."""


def definition(name, parameters=None):
    return {"type": "function", "function": {"name": name, "parameters": parameters}}


def referring(target):
    properties = {"x": {"$ref": "#/$defs/X"}, "next": {"$ref": "#"}}
    return {"type": "object", "properties": properties, "required": ["x"], "$defs": {"X": target}}


def call(name, **arguments):
    return "<tool_call>\n" + json.dumps({"name": name, "arguments": arguments})


PARAMETERS = {
    "a": referring({"type": "integer", "minimum": 3, "maximum": 5}),
    "ab": referring({"enum": ["p", "q"]}),
    'c"': {"type": "object", "properties": {}},
}
DEFINITIONS = [definition(*each) for each in PARAMETERS.items()]
WEATHER = call("get_weather", city="Paris")
PROMPT = "What is the weather in Paris?"


def test_a_function_becomes_a_schema():
    def search(query: str, limit: int = 3, *rest, extra=None, **more):
        """Looks things up."""

    tool = load_tools([search])["search"]
    assert tool.description == "Looks things up."
    assert tool.parameters.schema["required"] == ["query"]
    assert tool.parameters.schema["properties"] == {
        "query": {"type": "string"},
        "limit": {"type": "integer"},
        "extra": {},
    }


def test_arguments_are_ready_for_the_function(sdk):
    def read(text):
        options = {"tools": [forecast], "tool_choice": "forecast", "prefill": text}
        return sdk.generate("Hi", **options).tool_calls[0]

    made = read(call("forecast", place={"city": "Oslo"}, day="2030-01-02", unit="F"))
    assert forecast(**made.arguments) == ("Oslo", 2030, "FAHRENHEIT")
    made = read(call("forecast", place={"city": "Oslo"}, day="2030-01-02"))
    assert forecast(**made.arguments) == ("Oslo", 2030, "CELSIUS")


def test_each_tool_keeps_its_own_references(sdk):
    accepts = sdk.compile(tools=DEFINITIONS, tool_choice="required").accepts
    assert accepts(call("a", x=4, next={"x": 5}))
    assert accepts(call("ab", x="p", next={"x": "q"}))
    assert not accepts(call("a", x="p"))
    assert not accepts(call("a", x=6))
    assert not accepts(call("ab", x="p", next={"x": 4}))


@pytest.mark.parametrize(
    ("choice", "expected"),
    [
        ("auto", [True, True, True, True, False]),
        ("required", [True, True, False, False, False]),
        ("ping", [False, True, False, False, False]),
        ({"type": "function", "function": {"name": "ping"}}, [False, True, False, False, False]),
    ],
)
def test_tool_choice_decides_what_may_be_written(sdk, choice, expected):
    accepts = sdk.compile(tools=[get_weather, ping], tool_choice=choice).accepts
    texts = [WEATHER, call("ping"), "Sunny.", "<toolbar>", call("unknown")]
    assert list(map(accepts, texts)) == expected


def test_a_required_call(sdk):
    result = sdk.generate(PROMPT, tools=[get_weather], tool_choice="required")
    assert (result.value, result.text, result.finish_reason) == (None, "", "tool_calls")
    (made,) = result.tool_calls
    assert (made.name, made.arguments) == ("get_weather", {"city": "Paris"})


@pytest.mark.parametrize("tool", [ping, definition("ping"), definition("ping", {})])
def test_a_tool_without_parameters_needs_no_pass(sdk, tool):
    first, second = (sdk.generate("Hi", tools=[tool], tool_choice="ping") for _ in range(2))
    assert (first.tool_calls[0].arguments, first.stats.passes) == ({}, 0)
    assert first.tool_calls[0].id != second.tool_calls[0].id


@pytest.mark.parametrize("options", [{"tools": [ping], "tool_choice": "none"}, {"tools": []}])
def test_without_a_tool_to_call_the_answer_is_plain(sdk, options):
    assert sdk.generate("Hi", max_tokens=4, **options).text == sdk.generate("Hi", max_tokens=4).text


@pytest.mark.parametrize("schema", [None, Place])
@pytest.mark.parametrize("prefill", ["<tool_", WEATHER[:-3]])
def test_a_call_is_no_text_and_ignores_stop_strings(sdk, schema, prefill):
    options = {"tools": [get_weather], "schema": schema, "prefill": prefill, "stop": '"'}
    *events, result = sdk.stream(PROMPT, **options)
    assert {type(event) for event in events} == {CallStart, CallText, CallDone}
    assert result.tool_calls[0].name == "get_weather"


@pytest.mark.parametrize("prefill", ["It is one of", "<b"])
def test_plain_text_is_streamed_and_may_be_cut(sdk, prefill):
    *events, result = sdk.stream(PROMPT, tools=[ping], prefill=prefill, max_tokens=2)
    assert "".join(event.text for event in events) == result.text == result.value
    assert result.text.startswith(prefill)
    assert (result.finish_reason, result.tool_calls) == ("length", ())


def test_a_plain_answer_has_the_type_of_the_schema(sdk):
    *events, result = sdk.stream(PROMPT, tools=[ping], schema=Place, prefill="{")
    assert isinstance(result.value, Place)
    assert "".join(event.text for event in events if isinstance(event, Text)) == result.text
    assert FieldDone(("city",), result.value.city) in events


@pytest.mark.parametrize("choice", ["auto", "required"])
def test_a_call_is_never_cut(sdk, choice):
    options = {"tools": [get_weather], "tool_choice": choice, "prefill": WEATHER[:-8] + "San Fr"}
    with pytest.raises(TokenLimitError):
        sdk.generate(PROMPT, max_tokens=1, **options)
    closed = sdk.generate(PROMPT, max_tokens=10, on_limit="close", **options)
    assert closed.tool_calls[0].arguments["city"].startswith("San Fr")


@pytest.mark.parametrize("on_limit", ["raise", "close"])
def test_the_start_of_a_calls_tag_is_no_plain_answer(sdk, on_limit):
    asked = [{"role": "user", "content": "Write <tool_call>"}]
    events = sdk.stream(asked, tools=[get_weather], prefill="<", max_tokens=1, on_limit=on_limit)
    with pytest.raises(TokenLimitError) as caught:
        next(events)
    assert caught.value.text == "<tool"


def test_calls_in_a_batch(sdk):
    requests = [Request(PROMPT, tool_choice=name) for name in ("ping", "get_weather")]
    results = sdk.generate_many(requests, tools=[get_weather, ping])
    assert [result.tool_calls[0].name for result in results] == ["ping", "get_weather"]


def positional(x, /): ...


def unresolved(x: "Missing"): ...  # noqa: F821


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"tools": ping}, "must be a list"),
        ({"tools": [3]}, "function or a dict"),
        ({"tools": [{"type": "web_search"}]}, 'must be "function"'),
        ({"tools": [{"function": {}}]}, "name of tool 0"),
        ({"tools": [definition("")]}, "empty"),
        ({"tools": [definition("\ud800")]}, "surrogate"),
        ({"tools": [definition("a", [])]}, "parameters of tool 0"),
        ({"tools": [definition("a", {"type": "string"})]}, "an object"),
        ({"tools": [definition("a", {"title": object()})]}, "not JSON"),
        ({"tools": [ping, definition("a", referring(False))]}, "tool 'a': no value"),
        ({"tools": [ping, ping]}, "two tools"),
        ({"tools": [ping] * (MAX_TOOLS + 1)}, "at most"),
        ({"tools": [positional]}, "positional-only"),
        ({"tools": [unresolved]}, "Missing"),
        ({"tools": [ping], "tool_choice": "pong"}, "pong"),
        ({"tools": [ping], "tool_choice": {"function": {"name": []}}}, "tool_choice"),
        ({"tools": [ping], "tool_choice": 1}, "tool_choice"),
        ({"tool_choice": "required"}, "at least one"),
        ({"tools": [ping], "regex": "a"}, "together"),
    ],
)
def test_bad_tools_are_refused(sdk, options, cause):
    with pytest.raises(ConstraintError, match=cause):
        sdk.generate("Hi", **options)


def test_a_refused_keyword_names_its_tool_and_path(sdk):
    with pytest.raises(UnsupportedSchemaError, match="tool 'a'") as caught:
        sdk.compile(tools=[definition("a", {"properties": {"x": {"$ref": "a.json"}}})])
    assert caught.value.path == "$.properties.x"

import json
import re
from pathlib import Path
from typing import Literal

import openai
import pydantic
import pytest

from tests.server.conftest import CHAT, ask

COUNT = ask("Count from one to ten in words.")


class Booking(pydantic.BaseModel):
    restaurant: Literal["Nori", "Luigi's"]
    party: int = pydantic.Field(ge=1, le=12)
    outside: bool | None


def create(client, messages=COUNT, **options):
    return client.chat.completions.create(model="any", messages=messages, **options)


def json_schema(schema):
    return {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}


def test_models_and_health(client, http, sdk):
    (model,) = client.models.list()
    assert model.id == sdk.model_path.stem
    assert client.models.retrieve(model.id) == model
    with pytest.raises(openai.NotFoundError):
        client.models.retrieve("another")
    assert http.get("/health").json() == {"status": "ok"}


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"temperature": 1.5, "seed": 3, "top_p": 0.95},
        {"stop": ["e"]},
        {"frequency_penalty": -2, "presence_penalty": -2, "logit_bias": {260: 9}},
    ],
)
@pytest.mark.usefixtures("repeatable")
def test_whole_and_streamed_replies_are_the_sdks(client, sdk, options):
    expected = sdk.generate(COUNT, max_tokens=8, **options)
    reply = create(client, max_completion_tokens=8, **options)
    assert reply.choices[0].message.content == expected.text
    assert reply.choices[0].finish_reason == expected.finish_reason
    assert reply.usage.prompt_tokens == expected.stats.prompt_tokens
    assert 0 < reply.usage.completion_tokens <= 8

    *chunks, last = create(
        client, max_tokens=8, stream=True, stream_options={"include_usage": True}, **options
    )
    choices = [chunk.choices[0] for chunk in chunks]
    assert choices[0].delta.role == "assistant"
    assert "".join(choice.delta.content or "" for choice in choices) == expected.text
    assert [choice.finish_reason for choice in choices if choice.finish_reason] == [
        expected.finish_reason
    ]
    assert last.choices == []
    assert last.usage.total_tokens == reply.usage.total_tokens


@pytest.mark.usefixtures("repeatable")
def test_parse_with_a_pydantic_model(client):
    request = {"model": "any", "messages": ask("Table for 4 at Nori"), "response_format": Booking}
    parsed = client.chat.completions.parse(**request).choices[0].message.parsed
    assert isinstance(parsed, Booking)
    with client.chat.completions.stream(**request) as stream:
        assert stream.get_final_completion().choices[0].message.parsed == parsed


def test_keys_keep_the_schemas_order(client):
    for keys in (["working", "answer"], ["answer", "working"]):
        schema = {
            "type": "object",
            "properties": {key: {"type": "boolean"} for key in keys},
            "required": sorted(keys),
        }
        reply = create(client, response_format=json_schema(schema))
        assert list(json.loads(reply.choices[0].message.content)) == keys


def test_json_object_closed_at_the_limit(client):
    reply = create(
        client,
        response_format={"type": "json_object"},
        max_tokens=12,
        extra_body={"on_limit": "close"},
    )
    assert isinstance(json.loads(reply.choices[0].message.content), dict)


def test_half_a_document_is_an_error(client):
    long = json_schema({"type": "array", "items": {"type": "boolean"}, "minItems": 50})
    with pytest.raises(openai.UnprocessableEntityError) as caught:
        create(client, response_format=long, max_tokens=6)
    assert caught.value.code == "token_limit"
    with pytest.raises(openai.APIError, match="max_tokens=6"):
        list(create(client, response_format=long, max_tokens=6, stream=True))


@pytest.mark.parametrize("stream", [False, True])
def test_errors_before_any_text_have_a_status(client, sdk, stream):
    with pytest.raises(openai.BadRequestError, match="root"):
        create(client, stream=stream, extra_body={"grammar": 'reply ::= "aye" | "nay"\n'})
    with pytest.raises(openai.BadRequestError) as caught:
        create(client, ask("a " * sdk.n_ctx), stream=stream)
    assert caught.value.code == "context_length_exceeded"
    assert create(client, max_tokens=1).choices[0].message.content


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("modalities", ["audio"]),
        ("functions", [{"name": "f"}]),
        ("mirostat", 2),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(client, name, value):
    with pytest.raises(openai.BadRequestError) as caught:
        create(client, extra_body={name: value})
    assert (caught.value.param, caught.value.code) == (name, "unsupported_parameter")


def test_neutral_values_are_accepted(client):
    neutral = {"n": 1, "logprobs": False, "presence_penalty": 0.0, "audio": None, "user": "ann"}
    assert create(client, max_tokens=1, tools=[], **neutral).usage.completion_tokens == 1


@pytest.mark.parametrize(
    "body", [b"", b"{", b"[]", b"\xff", b"{}", b"[" * 100_000, b"1" * 5000], ids=lambda b: b[:4]
)
def test_malformed_bodies(http, body):
    reply = http.post(CHAT, content=body, headers={"content-type": "application/json"})
    assert reply.status_code == 400
    assert reply.json()["error"].keys() == {"message", "type", "param", "code"}


def function(name, **properties):
    parameters = {"type": "object", "properties": properties, "required": list(properties)}
    return {"type": "function", "function": {"name": name, "parameters": parameters}}


TOOLS = [function("weather", city={"enum": ["Oslo", "Zürich"]}), function("time")]
WEATHER = ask("What is the weather in Oslo?")


@pytest.mark.parametrize(
    ("choice", "names"),
    [
        ("required", {"weather", "time"}),
        ({"type": "function", "function": {"name": "weather"}}, {"weather"}),
        ({"type": "function", "function": {"name": "time"}}, {"time"}),
    ],
)
def test_tool_calls(client, choice, names):
    request = {"tools": TOOLS, "tool_choice": choice, "parallel_tool_calls": False}
    whole = create(client, WEATHER, **request).choices[0]
    with client.chat.completions.stream(model="any", messages=WEATHER, **request) as stream:
        streamed = stream.get_final_completion().choices[0]
    for reply in (whole, streamed):
        (call,) = reply.message.tool_calls
        assert (reply.finish_reason, reply.message.content or None) == ("tool_calls", None)
        assert call.id
        assert call.function.name in names
        legal = [{}] if call.function.name == "time" else [{"city": "Oslo"}, {"city": "Zürich"}]
        assert json.loads(call.function.arguments) in legal


def test_a_tools_result_goes_back_to_the_model(client):
    message = create(client, WEATHER, tools=TOOLS, tool_choice="required").choices[0].message
    result = {"role": "tool", "tool_call_id": message.tool_calls[0].id, "content": "Rain"}
    reply = create(
        client,
        [*WEATHER, message, result],
        tools=TOOLS,
        tool_choice="none",
        response_format=json_schema({"type": "boolean"}),
    ).choices[0]
    assert (reply.finish_reason, reply.message.tool_calls) == ("stop", None)
    assert reply.message.content in ("true", "false")


def test_tools_with_a_response_format_give_one_or_the_other(client):
    reply = create(client, WEATHER, tools=TOOLS, response_format=json_schema({"type": "boolean"}))
    message = reply.choices[0].message
    assert bool(message.tool_calls) != (message.content in ("true", "false"))


@pytest.mark.parametrize("key", ["input_schema", "inputSchema"])
def test_a_tools_schema_is_read_in_other_vendors_forms(client, key):
    schema = {"type": "object", "properties": {"city": {"const": "Oslo"}}, "required": ["city"]}
    reply = create(client, tools=[{"name": "weather", key: schema}], tool_choice="required")
    assert json.loads(reply.choices[0].message.tool_calls[0].function.arguments) == {"city": "Oslo"}


def test_a_misplaced_schema_is_refused(client):
    schema = {"type": "object", "properties": {"city": {"type": "string"}}}
    with pytest.raises(openai.BadRequestError, match="parameters"):
        create(client, tools=[{"function": {"name": "weather"}, "parameters": schema}])
    with pytest.raises(openai.BadRequestError, match="json_schema"):
        create(client, response_format={**json_schema(schema), "type": "json_object"})


def test_tool_errors(client):
    with pytest.raises(openai.BadRequestError, match="tool_choice"):
        create(client, tools=TOOLS, tool_choice={"type": "function", "function": {"name": "x"}})
    with pytest.raises(openai.BadRequestError, match="tool_choice"):
        create(client, tool_choice="required")
    with pytest.raises(openai.UnprocessableEntityError):
        create(client, tools=TOOLS, tool_choice="required", max_tokens=3, stream=True)


def test_the_guides_example(http):
    guide = (Path(__file__).parents[2] / "docs/reference/server.md").read_text(encoding="utf-8")
    (code,) = re.findall("```python\n(.*?)```", guide, re.DOTALL)
    names = {}
    exec(code.replace(":8080", f":{http.base_url.port}"), names)
    names["client"].close()
    assert isinstance(names["booking"], names["Booking"])

"""Each client, with its default settings, gets a typed answer and completes a tool round trip."""

import asyncio

import agents
import instructor
import openai
import pydantic
import pydantic_ai
import pytest
from langchain_core.messages import HumanMessage
from langchain_openai import ChatOpenAI

from tests.server.conftest import ask


class Person(pydantic.BaseModel):
    name: str
    age: int


class GetTemperature(pydantic.BaseModel):
    """Get the current temperature in a city."""

    city: str


TEXT, ADA = "Extract the person: Ada is 36 years old.", Person(name="Ada", age=36)
WEATHER, DEGREES = "What is the temperature in Oslo?", "17"


def get_temperature(city: str) -> str:
    """Get the current temperature in a city."""
    return f"{DEGREES} degrees" if city == "Oslo" else "unknown city"


@pytest.fixture
def client():
    with openai.OpenAI() as client:
        yield client


def test_openai_chat(client):
    parse = client.chat.completions.parse
    reply = parse(model="local", messages=ask(TEXT), response_format=Person)
    assert reply.choices[0].message.parsed == ADA

    messages, tools = ask(WEATHER), [openai.pydantic_function_tool(GetTemperature)]
    message = parse(model="local", messages=messages, tools=tools).choices[0].message
    (call,) = message.tool_calls
    result = get_temperature(call.function.parsed_arguments.city)
    messages += [message, {"role": "tool", "tool_call_id": call.id, "content": result}]
    assert (
        DEGREES in parse(model="local", messages=messages, tools=tools).choices[0].message.content
    )


def test_openai_responses(client):
    parse = client.responses.parse
    assert parse(model="local", input=TEXT, text_format=Person).output_parsed == ADA

    items, tools = ask(WEATHER), [openai.pydantic_function_tool(GetTemperature)]
    with client.responses.stream(model="local", input=items, tools=tools) as stream:
        (call,) = stream.get_final_response().output
    result = get_temperature(call.parsed_arguments.city)
    items += [call, {"type": "function_call_output", "call_id": call.call_id, "output": result}]
    assert DEGREES in parse(model="local", input=items, tools=tools).output_text


@pytest.mark.parametrize("model", ["openai:local", "openai-chat:local"])
def test_pydantic_ai(model):
    async def use():
        assert (await pydantic_ai.Agent(model, output_type=Person).run(TEXT)).output == ADA
        async with pydantic_ai.Agent(model, tools=[get_temperature]).run_stream(WEATHER) as run:
            assert DEGREES in await run.get_output()

    asyncio.run(use())


def test_openai_agents():
    async def use():
        extractor = agents.Agent("Extractor", output_type=Person)
        assert (await agents.Runner.run(extractor, TEXT)).final_output == ADA
        helper = agents.Agent("Helper", tools=[agents.function_tool(get_temperature)])
        run = agents.Runner.run_streamed(helper, WEATHER)
        assert [event async for event in run.stream_events()]
        assert DEGREES in run.final_output

    asyncio.run(use())


@pytest.mark.parametrize("options", [{}, {"use_responses_api": True}], ids=["chat", "responses"])
def test_langchain(options):
    model = ChatOpenAI(model="local", **options)
    assert model.with_structured_output(Person).invoke(TEXT) == ADA

    model, messages = model.bind_tools([get_temperature]), [HumanMessage(WEATHER)]
    message = model.invoke(messages)
    (call,) = message.tool_calls
    result = get_temperature(**call["args"])
    messages += [message, {"role": "tool", "tool_call_id": call["id"], "content": result}]
    assert DEGREES in model.invoke(messages).text


def test_instructor(client):
    """It runs no tools itself: each typed answer is a forced call."""

    class Temperature(pydantic.BaseModel):
        degrees: int

    create = instructor.from_openai(client).create_with_completion
    person, _ = create(model="local", messages=ask(TEXT), response_model=Person)
    assert (isinstance(person, Person), dict(person)) == (True, dict(ADA))

    wanted, reply = create(model="local", messages=ask(WEATHER), response_model=GetTemperature)
    message = reply.choices[0].message.to_dict()
    result = {
        "tool_call_id": message["tool_calls"][0]["id"],
        "content": get_temperature(wanted.city),
    }
    messages = [*ask(WEATHER), message, {"role": "tool", **result}]
    answer, _ = create(model="local", messages=messages, response_model=Temperature)
    assert answer.degrees == int(DEGREES)

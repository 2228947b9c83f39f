"""`Quote` through every call. The tiny model's weights are random, so it never copies by itself."""

import asyncio
import dataclasses

import pytest

from tests.sdk.support import chat, record
from tokentrie import ExampleError, InputError, Quote

TEXT = 'Table for four at "Chez Zoë", 8pm'
QUOTE = {"type": "string", "x-quote": True}
MAIL = {**QUOTE, "format": "email"}


@dataclasses.dataclass
class Booking:
    restaurant: Quote
    time: Quote


def book(restaurant: Quote, time: Quote):
    """Book a table."""


def quoted(result, text=TEXT):
    return {name: text[start:stop] for name, (start, stop) in result.sources.items()}


def test_every_call_quotes_and_gives_sources(tiny):
    options = {"schema": Booking, "thinking": "off"}
    compiled = tiny.compile(schema=Booking)
    earlier = [*chat("Be brief", "Lupa at noon"), {"role": "assistant", "content": "When?"}]
    results = [
        tiny.generate(TEXT, **options),
        tiny.generate(TEXT, raw=True, constraint=compiled),
        tiny.generate([*earlier, {"role": "user", "content": TEXT}], **options),
        tiny.generate(TEXT, temperature=2, seed=0, speculate=False, **options),
        tiny.generate(TEXT, prefill='{"restaurant": "Chez Z', **options),
        tiny.generate(TEXT, max_tokens=32, on_limit="close", **options),
        [*tiny.stream(TEXT, **options)][-1],
        asyncio.run(tiny.agenerate(TEXT, **options)),
    ]
    for result in results:
        assert quoted(result) == dataclasses.asdict(result.value)
    assert compiled.accepts('{"restaurant": "any", "time": "string"}')


def test_each_of_many_requests_has_its_own_text(tiny):
    texts = ["alpha", " ", "beta"]
    one, blank, other = tiny.generate_many(texts, schema=Quote, return_errors=True)
    assert (one.value, one.sources, other.value) == ("alpha", {"": (0, 5)}, "beta")
    assert isinstance(blank, InputError)


def test_tool_arguments_are_quotes(tiny):
    result = tiny.generate(TEXT, tools=[book], tool_choice="book", thinking="off")
    (call,) = result.tool_calls
    assert quoted(result) == {f"[0].arguments.{key}": each for key, each in call.arguments.items()}


def test_a_tool_with_nothing_to_quote_is_not_called(tiny):
    mail = {"name": "mail", "parameters": record(to=MAIL)}
    options = {"tool_choice": "required", "parallel_tool_calls": False, "thinking": "off"}
    assert tiny.generate(TEXT, tools=[mail, book], **options).tool_calls[0].name == "book"
    result = tiny.generate("To bo@example.org", tools=[mail], **options)
    assert result.tool_calls[0].arguments["to"].startswith("bo@example")
    with pytest.raises(InputError, match="required quote"):
        tiny.generate(TEXT, tools=[mail], **options)
    reply = tiny.generate(TEXT, tools=[mail], schema=Booking, thinking="off")
    assert quoted(reply) == dataclasses.asdict(reply.value)


def test_a_quote_needs_a_user(tiny):
    with pytest.raises(InputError, match="from the user"):
        tiny.generate([{"role": "system", "content": TEXT}], schema=Booking)


def test_a_task_quotes_too(tiny):
    texts = [f"Nori at {hour}pm" for hour in range(1, 7)]
    examples = [(text, {"restaurant": "Nori", "time": text[-3:]}) for text in texts]
    result = tiny.generate(TEXT, task=tiny.learn(examples, schema=Booking, encoder=None))
    assert quoted(result) == dataclasses.asdict(result.value)
    with pytest.raises(ExampleError, match=r"example 6: \$\.restaurant"):
        tiny.learn([*examples, ("Lupa at 1pm", examples[0][1])], schema=Booking, encoder=None)


def test_a_real_model_quotes_the_right_words_and_reuses_its_prompt(sdk):
    sdk.generate("Lupa at noon", schema=Booking)
    result = sdk.generate("Book a table at Nori at 8pm.", schema=Booking)
    assert result.value == Booking("Nori", "8pm")
    assert result.sources == {"restaurant": (16, 20), "time": (24, 27)}
    assert result.stats.prompt_tokens - result.stats.reused_tokens < 25

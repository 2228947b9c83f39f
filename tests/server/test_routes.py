"""What the three routes share, and requests as real clients send them."""

import json

import openai
import pytest

from tests.sdk.support import ADA, INTEGER, STRING, record
from tests.server.conftest import CHAT, ask

pytestmark = pytest.mark.filterwarnings("ignore:deprecated")  # the client says so of completions

ONE = {"type": "json_schema", "schema": {"const": 1}}  # it ends a request without a pass
BODIES = {
    "/chat/completions": {"messages": ask("Hi"), "response_format": ONE},
    "/responses": {"input": "Hi", "text": {"format": ONE}},
    "/completions": {"prompt": "Hi", "response_format": ONE},
}


def content(http, **body):
    reply = http.post(CHAT, json={"model": "local", **body})
    assert reply.status_code == 200, reply.text
    return reply.json()["choices"][0]["message"]["content"]


@pytest.mark.parametrize("root", ["/v1", ""])
def test_routes_with_and_without_v1(http, root):
    for route, body in BODIES.items():
        assert '"1"' in http.post(root + route, json=body).text
    (model,) = http.get(f"{root}/models").json()["data"]
    assert http.get(f"{root}/models/{model['id']}").json() == model


@pytest.mark.parametrize(
    ("method", "path", "status"),
    [("POST", "/v1/embeddings", 404), ("GET", "/", 404), ("GET", "/v1/responses", 405)],
)
def test_any_other_route_says_what_is_supported(http, method, path, status):
    reply = http.request(method, path)
    assert reply.status_code == status
    assert all(each in reply.json()["error"]["message"] for each in (path, *BODIES))


FIELDS = """model messages input instructions prompt max_tokens max_output_tokens temperature top_p
    top_k min_p seed stop n frequency_penalty repeat_penalty logit_bias logprobs top_logprobs
    on_limit stream stream_options response_format text describe tools tool_choice include
    parallel_tool_calls echo grammar grammar_lazy grammar_triggers grammar_after_prefill metadata
    eliza_prefill_plan eliza_span_samplers eliza_token_tree continue_final_message reasoning
    add_generation_prompt chat_template_kwargs reasoning_effort providerOptions \ud800"""
ODD = ["\ud800", -1, float("nan"), 10**30, True, [[]], [{"role": []}], {"type": [], "eliza": 1}]


@pytest.mark.parametrize("route", BODIES)
def test_no_odd_value_is_a_server_error(http, route):
    for name in FIELDS.split():
        for value in ODD:
            body = json.dumps({**BODIES[route], "max_completion_tokens": 1, name: value})
            reply = http.post(route, content=body, headers={"content-type": "application/json"})
            assert reply.status_code in (200, 400), (name, value, reply.text)


def test_the_penalties_that_elizaos_sends_by_default(http):
    messages = [{"role": "system", "content": "You are Pip."}, *ask("Say hello.")]
    penalties = {"frequency_penalty": 0.7, "presence_penalty": 0.7}
    assert content(http, messages=messages, temperature=0.7, max_tokens=24, stop=[], **penalties)


def test_minus_one_is_no_limit(http, sdk, monkeypatch):
    assert content(http, messages=ask("What is 2+2? One word."), max_tokens=-1, stop=" ")
    options, agenerate = {}, sdk.agenerate
    monkeypatch.setattr(sdk, "agenerate", lambda p, **o: options.update(o) or agenerate(p, **o))
    content(http, **BODIES["/chat/completions"], max_tokens=-1, top_k=-1)
    assert options["max_tokens"] >= sdk.n_ctx
    assert options["top_k"] == 0


@pytest.mark.usefixtures("repeatable")
def test_content_parts_in_a_continued_message(http):
    def continued(start):
        messages = [*ask("Name three fruits."), {"role": "assistant", "content": start}]
        return content(http, messages=messages, continue_final_message=True, max_tokens=12)

    text = "Three fruits are apple,"
    assert continued([{"type": "text", "text": text}]) == continued(text) != ""


def test_a_tool_with_zods_email_schema_does_not_block_a_greeting(http):
    pattern = r"^(?!\.)(?!.*\.\.)[\w'+.\-]*[\w+-]@(?:[a-zA-Z\d][a-zA-Z\d\-]*\.)+[a-zA-Z]{2,}$"
    address = {"type": "string", "format": "email", "pattern": pattern}
    to = {"type": "array", "minItems": 1, "items": address}
    functions = [
        {
            "name": "lamp_on",
            "description": "Turn on the lamp in one room.",
            "parameters": record(room=STRING),
        },
        {"name": "send_mail", "description": "Send a mail.", "parameters": record(to=to)},
    ]
    tools = [{"type": "function", "function": function} for function in functions]
    assert content(http, messages=ask("Hello!"), tools=tools, max_tokens=24)


def test_llama_servers_form_of_a_bias(http, sdk):
    (cat,), (dog,) = sdk.tokenize(" cat"), sdk.tokenize(" dog")
    body = {"prompt": "cat cat cat cat cat", "max_tokens": 1}
    for bias, is_cat in (([], True), ([[cat, False]], False), ([[dog, 100]], False)):
        reply = http.post("/completions", json={**body, "logit_bias": bias})
        assert (reply.json()["choices"][0]["text"] == " cat") == is_cat


def test_the_model_is_told_the_schema(client, sdk):
    schema = record(name=STRING, age=INTEGER, adult={"type": "boolean"})
    request = {"model": "local", "messages": ask(ADA), "max_tokens": 40}
    request["response_format"] = {"type": "json_schema", "json_schema": {"schema": schema}}
    counts = []
    for describe in (None, False):
        options = {"on_limit": "close", "describe": describe}
        reply = client.chat.completions.create(**request, extra_body=options)
        options["describe"] = describe is None
        expected = sdk.generate(ask(ADA), schema=schema, max_tokens=40, **options)
        assert reply.usage.prompt_tokens == expected.stats.prompt_tokens
        counts.append(reply.usage.prompt_tokens)
    assert counts[0] != counts[1]


def test_the_model_is_told_what_a_format_is_for(client, sdk):
    schema, purpose = {"const": 1, "description": "A count."}, "What the user owes, in euros."
    both = schema | {"description": f"{purpose} A count."}
    expected, plain = (
        sdk.generate(ask("Hi"), schema=each, describe=True).stats.prompt_tokens
        for each in (both, schema)
    )
    inner, kind = (
        {"name": "debt", "schema": schema, "description": purpose},
        {"type": "json_schema"},
    )
    chat = client.chat.completions.create(
        model="local", messages=ask("Hi"), response_format=kind | {"json_schema": inner}
    )
    response = client.responses.create(model="local", input="Hi", text={"format": kind | inner})
    assert chat.usage.prompt_tokens == response.usage.input_tokens == expected > plain


def test_an_earlier_refusal_is_what_the_assistant_said(http):
    def size(**answer):
        messages = [*ask("Hi"), {"role": "assistant", **answer}, *ask("Why?")]
        reply = http.post(CHAT, json={"messages": messages, "response_format": ONE})
        return reply.json()["usage"]["prompt_tokens"]

    said = "I cannot help with that."
    assert size(content=None, refusal=said) == size(content=said)
    assert size(content=[{"type": "refusal", "refusal": said}]) == size(content=said)
    for wrong in ({"content": None, "refusal": 5}, {"content": [{"type": "refusal"}]}):
        reply = http.post(CHAT, json={"messages": [{"role": "assistant", **wrong}, *ask("Why?")]})
        assert "the refusal of message 0 must be a string" in reply.json()["error"]["message"]


@pytest.mark.usefixtures("repeatable")
def test_probability_and_confidence(client, sdk):
    schema = record(happy={"type": "boolean"})
    expected = sdk.generate(ask(ADA), schema=schema, describe=True)
    answer_format = {"type": "json_schema", "name": "answer", "schema": schema}
    chat = {"model": "local", "messages": ask(ADA), "response_format": answer_format}
    *_, last = client.chat.completions.create(**chat, stream=True)
    response = client.responses.create(model="local", input=ADA, text={"format": answer_format})
    for found in (client.chat.completions.create(**chat).choices[0], last.choices[0], response):
        assert (found.probability, found.confidence) == (expected.probability, expected.confidence)


def test_several_answers_and_their_logprobs(client, sdk):
    request = {"model": "local", "messages": ask("Name an animal."), "max_tokens": 5}
    request |= {"temperature": 2, "seed": 7, "logprobs": True, "top_logprobs": 2, "n": 3}
    whole = client.chat.completions.create(**request)
    with client.chat.completions.stream(**request) as stream:
        chunks = [event.chunk.choices[0] for event in stream if event.type == "chunk"]
    assert [choice.index for choice in whole.choices] == [0, 1, 2]
    assert len({choice.message.content for choice in whole.choices}) == 3
    assert whole.usage.completion_tokens == sum(len(c.logprobs.content) for c in whole.choices)
    for choice in whole.choices:
        own = [chunk for chunk in chunks if chunk.index == choice.index]
        assert own[0].delta.role == "assistant"
        assert own[-1].finish_reason
        streamed = [token for chunk in own if chunk.logprobs for token in chunk.logprobs.content]
        text = "".join(chunk.delta.content or "" for chunk in own)
        for tokens, said in ((streamed, text), (choice.logprobs.content, choice.message.content)):
            assert bytes(byte for token in tokens for byte in token.bytes).decode() == said
            assert all(len(token.top_logprobs) == 2 for token in tokens)


def test_too_many_answers(client):
    with pytest.raises(openai.BadRequestError, match="128"):
        client.chat.completions.create(model="local", messages=ask("Hi"), n=129)
    with pytest.raises(openai.BadRequestError, match="128"):
        client.completions.create(model="local", prompt=["a", "b"], n=65)


def test_completions_continue_each_prompt(client, sdk):
    prompts, request = ["1, 2, 3, 4,", "a b c d e"], {"model": "local", "max_tokens": 2}
    for given in (prompts, [*map(sdk.tokenize, prompts)]):
        reply = client.completions.create(prompt=given, n=2, **request)
        assert [choice.text for choice in reply.choices] == [" 5", " 5", " f g", " f g"]
        assert reply.usage.prompt_tokens == sum(len(sdk.tokenize(each)) for each in prompts)
        assert {choice.finish_reason for choice in reply.choices} == {"length"}
    assert client.completions.create(prompt=prompts[0], echo=True, **request).choices[0].text == (
        "1, 2, 3, 4, 5"
    )


@pytest.mark.parametrize("prompt", ["1, 2, 3,", "It is unbeliev", "Ends in a space "])
def test_a_completion_of_no_tokens(client, http, sdk, prompt):
    for echo in (False, True):
        reply = client.completions.create(model="local", prompt=prompt, max_tokens=0, echo=echo)
        assert (reply.choices[0].text, reply.choices[0].finish_reason) == (prompt * echo, "length")
        assert reply.usage.completion_tokens == 0
        assert reply.usage.prompt_tokens == len(sdk.tokenize(prompt))
    assert http.post(CHAT, json={"messages": ask(prompt), "max_tokens": 0}).status_code == 400


def test_completions_stream_with_logprobs(client, http):
    request = {"model": "local", "prompt": "é: 1, 2, 3, 4,", "max_tokens": 3, "logprobs": 2}
    logprobs = client.completions.create(**request).choices[0].logprobs
    assert (logprobs.tokens, logprobs.text_offset) == ([" ", "5", ","], [14, 15, 16])
    assert logprobs.token_logprobs == [max(top.values()) for top in logprobs.top_logprobs]
    # The client's type has no null finish reason, which OpenAI's own chunks have.
    *lines, done = http.post("/v1/completions", json={**request, "stream": True}).text.split(
        "\n\n"
    )[:-1]
    *chunks, last = (json.loads(line.removeprefix("data: "))["choices"][0] for line in lines)
    assert "".join(chunk["text"] for chunk in chunks) == " 5,"
    assert [at for chunk in chunks for at in chunk["logprobs"]["text_offset"]] == [14, 15, 16]
    assert (last["finish_reason"], done) == ("length", "data: [DONE]")


@pytest.mark.parametrize("fields", [{"suffix": "x"}, {"best_of": 2}, {"echo": True, "logprobs": 0}])
def test_completions_refuse_what_they_cannot_do(client, fields):
    with pytest.raises(openai.BadRequestError) as caught:
        client.completions.create(model="local", prompt="Hi", **fields)
    assert (caught.value.param, caught.value.code) == (min(fields), "unsupported_parameter")


def test_now_turns_notes_on(http):
    schema = record(day={"const": 1}, seconds={"const": 1})
    body = {"messages": ask("zwei Minuten"), "response_format": ONE | {"schema": schema}}

    def size(**more):
        return http.post(CHAT, json=body | more).json()["usage"]["prompt_tokens"]

    now = "2027-03-03T10:00+01:00"
    assert size(now=now) > size() == size(now=now, notes=False) == size(now=now, language="fr")
    assert http.post(CHAT, json=body | {"now": "soon"}).status_code == 400

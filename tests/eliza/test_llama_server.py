"""The exported request fields against a stock llama-server, named by LLAMA_SERVER or on PATH."""

import http.client
import json
import os
import shutil
import socket
import subprocess
import time

import pytest

from tests.eliza.envelopes import LOOSE_PLANNER_CALL, envelope
from tokentrie import eliza
from tokentrie.eliza import Span

SERVER = os.environ.get("LLAMA_SERVER") or shutil.which("llama-server")
TICKET = envelope(Span.enum(["billing", "bugs"], "queue"), Span.boolean("urgent"), Span.number("n"))
MESSAGES = [{"role": "user", "content": "I was charged twice. Answer in JSON."}]

pytestmark = pytest.mark.skipif(not SERVER, reason="no llama-server")


@pytest.fixture(scope="module")
def post(model_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]

    def send(method, path, body=None):
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=120)
        try:
            connection.request(method, path, body and json.dumps(body))
            response = connection.getresponse()
            return response.status, json.load(response)
        finally:
            connection.close()

    def ready():
        try:
            return send("GET", "/health")[0] == 200
        except ConnectionError:
            return False

    def post(path, body):
        status, reply = send("POST", path, body)
        assert status == 200, reply
        return reply

    options = f"--host 127.0.0.1 --port {port} -t 1 -c 512 -np 1".split()
    with subprocess.Popen(
        [SERVER, "-m", model_path, *options], stderr=subprocess.DEVNULL
    ) as server:
        try:
            deadline = time.monotonic() + 120
            while not ready():
                assert server.poll() is None
                assert time.monotonic() < deadline
                time.sleep(0.1)
            yield post
        finally:
            server.terminate()


def chat(post, params):
    body, prefill = eliza.chat_request_body(params, MESSAGES, stock=True)
    reply = post("/v1/chat/completions", body | {"seed": 1, "max_tokens": 100})
    return json.loads(prefill + reply["choices"][0]["message"]["content"])


def is_ticket(answer):
    return list(answer) == ["queue", "urgent", "n"] and answer["queue"] in ("billing", "bugs")


@pytest.mark.parametrize("prefill", [None, '{"queue":"bugs","urg'])
def test_a_harness_schema(post, prefill):
    params = {
        "elizaSchema": eliza.eliza_harness_schema_from_skeleton(TICKET),
        "spanSamplerPlan": eliza.build_span_sampler_plan(TICKET),
        "prefill": prefill,
    }
    assert is_ticket(chat(post, params))


def test_a_planner_call_with_its_own_grammar(post):
    answer = chat(post, eliza.attach_harness_schema(LOOSE_PLANNER_CALL))
    assert list(answer) == ["action", "parameters", "thought"]


def test_a_skeleton_with_nothing_free(post):
    assert chat(post, {"responseSkeleton": envelope(Span.enum(["x"], "a"))}) == {"a": "x"}


@pytest.mark.parametrize("opening", [['{"queue":'], ['{"', 'queue":']])
def test_a_lazy_grammar_takes_over_at_its_trigger(post, opening):
    grammar = eliza.compile_skeleton_to_gbnf([*map(Span.literal, opening), *TICKET.spans[1:]])
    body = {"prompt": 'out\n{"queue":"none"}\n' * 6, "temperature": 0, "n_predict": 100}
    text = post("/completion", body | eliza.grammar_request_fields(grammar, stock=True))["content"]
    prose, brace, rest = text.partition("{")
    assert prose == "out\n"
    assert is_ticket(json.loads(brace + rest))

"""The default model, through its own template."""

import json
import re
from pathlib import Path

import pytest

import tokentrie
from tests.sdk.support import STRING, record
from tests.server.conftest import ask, official_client, running

COUNT = {"type": "integer", "minimum": 0}
UNITS = ("hours", "minutes", "seconds")
LAMP = {
    "name": "lamp_on",
    "description": "Turn on the lamp in one room.",
    "parameters": record(room=STRING),
}
TIMER = {
    "name": "start_timer",
    "description": "Start a timer.",
    "parameters": {
        "type": "object",
        "properties": dict.fromkeys(UNITS, COUNT) | {"label": STRING},
        "required": [],
        "anyOf": [{"required": [unit]} for unit in UNITS],
    },
}


@pytest.fixture(scope="module")
def client(granite):
    with running(granite) as http, official_client(http) as client:
        yield client


def request(text, tool):
    tools = [{"type": "function", "function": tool}]
    return {"model": "local", "messages": ask(text), "tools": tools, "tool_choice": "required"}


def arguments(completion):
    return [json.loads(c.function.arguments) for c in completion.choices[0].message.tool_calls]


def test_one_tool_is_called_twice(client):
    body = request("Turn on the lamps in the kitchen and in the hall.", LAMP)
    rooms = [{"room": "kitchen"}, {"room": "hall"}]
    assert arguments(client.chat.completions.create(**body, parallel_tool_calls=True)) == rooms
    with client.chat.completions.stream(**body) as stream:
        assert arguments(stream.get_final_completion()) == rooms
    assert arguments(client.chat.completions.create(**body, parallel_tool_calls=False)) == rooms[:1]


def test_a_later_optional_argument_may_come_first(client):
    body = request("Set a timer for 5 minutes.", TIMER)
    (made,) = arguments(client.chat.completions.create(**body, max_tokens=60))
    assert (made.get("hours", 0), made["minutes"]) == (0, 5)


def test_the_guide_shows_what_its_examples_print(granite, monkeypatch, capsys):
    monkeypatch.setattr(tokentrie, "SDK", lambda: granite)
    guide, names = (Path(__file__).parents[2] / "docs/reference/tools.md").read_text("utf-8"), {}
    for code in re.findall(r"```python\n(.*?)```", guide, re.DOTALL):
        exec(code, names)
        printed = capsys.readouterr().out.splitlines()
        if shown := re.findall("^# (.*)", code, re.MULTILINE):  # free text is not shown
            assert printed == shown
    assert all(part in names["reply"].text for part in ("Oslo", "4", "Rome", "21"))

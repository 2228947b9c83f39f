"""Calls on what a request rules out. No model is involved."""

import json
from types import SimpleNamespace

import pytest

from tokentrie.constraints.tools.definitions import load_tools, read_arguments
from tokentrie.decode.doubts import Context, Judge
from tokentrie.evidence.request import Request

ROOMS = {"enum": ["hall", "study", "garage", "all"]}
FIELDS = {"room": ROOMS, "door": {"type": "string"}, "except": ROOMS}


def reason(text, arguments, name="unlock", fields=FIELDS):
    schema = {"type": "object", "properties": fields}
    named = load_tools([{"name": name, "parameters": schema}])
    tools = SimpleNamespace(named=named, parameters={name: read_arguments(schema)})
    context, request = Context([text], text), Request(text, None, None)
    judge = Judge(context, tools, {name: 0.5}, request, knows_tools=True)
    return judge.review(name, json.dumps(arguments), [], 1.0).reason


@pytest.mark.parametrize(
    ("text", "barred", "allowed"),
    [
        ("Unlock the hall and all apart from the garage", {"room": "garage"}, {"room": "hall"}),
        ("Unlock everything but the garage", {"room": "all"}, {"room": "hall"}),
        ("Unlock all except the hall and the study", {"room": "study"}, {"room": "garage"}),
        ("Unlock any other than the hall and the study", {"room": "study"}, {"room": "garage"}),
        ("Unlock all rooms except the hall", {}, {"except": "hall"}),
        ("Unlock the front door instead of the back door", {"door": "back"}, {"door": "front"}),
        ("Unlock the hall, no wait, the study", {"room": "hall"}, {"room": "study"}),
        ("Unlock not the hall, the study", {"room": "hall"}, {"room": "study"}),
    ],
)
def test_what_is_ruled_out_is_not_acted_on(text, barred, allowed):
    assert (reason(text, barred), reason(text, allowed)) == ("not_asked", "")

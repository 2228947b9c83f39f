"""Whatever a payload holds, it either loads and works or raises a tokentrie error."""

import copy
import json
import random

import pytest

from tests.eliza.envelopes import LOOSE_PLANNER, LOOSE_PLANNER_CALL
from tokentrie import eliza
from tokentrie.errors import ConstraintError

CALL = LOOSE_PLANNER_CALL | {
    "prefill": '{"action":"SE',
    "elizaSchema": eliza.eliza_harness_schema_from_skeleton(
        LOOSE_PLANNER, long_names={"SEND": "Send it"}, tokenize=lambda text: [1, 2]
    ).to_json(),
    "tokenTrees": {"descriptors": [{"path": "action", "leaves": [{"name": "A", "tokens": [1]}]}]},
}
JUNK = [None, True, -1, 2**80, 1.5, float("nan"), "", "\ud800", "\0", '"', "enum", "{", [], [[]]]
JUNK += [{}, {1: 2}, b"\xff", "[" * 100_000, "root ::=", 'root ::= "\\U00110000', "root"]


def slots(value):
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from slots(value[key])


def test_damaged_calls():
    rng = random.Random(0)
    refused = 0
    for _ in range(1500):
        call = copy.deepcopy(CALL)
        if rng.random() < 0.5:
            del call["grammar"]
        container, key = rng.choice(list(slots(call)))
        container[key] = rng.choice(JUNK)
        try:
            eliza.generate_options(call)
            body, _ = eliza.chat_request_body(call, [])
        except ConstraintError:
            refused += 1
        else:
            json.dumps(body, ensure_ascii=False, allow_nan=False).encode()
    assert 500 < refused < 1400


@pytest.mark.parametrize(
    "kind",
    [
        eliza.Skeleton,
        eliza.SpanSamplerPlan,
        eliza.TokenTreePayload,
        eliza.PrefillPlan,
        eliza.HarnessSchema,
        eliza.GbnfGrammar,
    ],
)
def test_junk_is_refused(kind):
    for junk in JUNK:
        if junk != []:
            with pytest.raises(ConstraintError):
                kind.load(junk)

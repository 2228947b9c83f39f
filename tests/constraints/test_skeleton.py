import json

import pytest

from tests.eliza.envelopes import LOOSE_PLANNER, RESPONSE_HANDLER, envelope
from tokentrie._vocabulary import Vocabulary
from tokentrie.constraints._automaton import Automaton
from tokentrie.constraints.json_rules import new_program
from tokentrie.constraints.skeleton.lowering import lower_skeleton, lower_token_tree
from tokentrie.constraints.skeleton.spans import Skeleton, Span
from tokentrie.constraints.skeleton.token_tree import TokenTreePayload
from tokentrie.errors import ConstraintError

SEND, MESSAGE, SPACE_SEND, END_OF_TEXT, MARKER = range(256, 261)
VOCABULARY = Vocabulary(
    [*(bytes([byte]) for byte in range(256)), b"SEND", b"_MESSAGE", b" SEND", b"", b"<think>"],
    [END_OF_TEXT],
    [MARKER],
)
ACTIONS = {"SEND": [SEND], "SEND_MESSAGE": [SEND, MESSAGE]}


def trees(*descriptors):
    return TokenTreePayload.load(
        [
            {"path": path, "leaves": [{"name": n, "tokens": t} for n, t in leaves.items()]}
            for path, leaves in descriptors
        ]
    )


def start(skeleton, payload=None, **options):
    program = new_program()
    if skeleton is None:
        entry = lower_token_tree(payload, program, **options)
    else:
        entry = lower_skeleton(skeleton, program, payload, **options)
    return Automaton(program, entry, VOCABULARY).start()


def accepts(state, text):
    state = state.after_bytes(text.encode())
    return state is not None and state.may_end


def test_every_form_loads_alike():
    form = RESPONSE_HANDLER.to_json()
    for source in (form, json.dumps(form), form["spans"], list(RESPONSE_HANDLER.spans)):
        assert Skeleton.load(source) == RESPONSE_HANDLER


@pytest.mark.parametrize(
    ("literals", "inside"),
    [
        (['{"a":'], False),
        (['{"a":"'], True),
        (['"a\\"'], True),
        (['"a\\\\"'], False),
        (['"a\\', "", '"'], True),
        (['"a\\', 'n"'], False),
        (['\\"'], True),
    ],
)
def test_literals_leave_a_string_open(literals, inside):
    assert Skeleton([*map(Span.literal, literals), Span.string()]).inside_string()[-1] is inside


def test_an_enum_needs_a_value():
    assert accepts(start(Skeleton([Span("enum", value="x")])), '"x"')
    for values in (None, [], "xy"):
        with pytest.raises(ConstraintError, match="enumValues"):
            Span("enum", enum_values=values)


def test_decisions_report_their_span():
    state = start(LOOSE_PLANNER)
    assert state.after_bytes(b'{"action":"').span == 1
    assert state.after_bytes(b'{"action":"SEND","parameters":[').span == 3
    assert state.after_bytes(b'{"action":"SEND","parameters":1,"thought":"a').span == 5


def test_a_bound_tree_allows_its_own_tokens_and_the_closing_quote():
    state = start(LOOSE_PLANNER, trees(("action", ACTIONS))).after_bytes(b'{"action":"')
    assert list(state.allowed()) == [SEND]
    assert list(state.after(SEND).allowed()) == [ord('"'), MESSAGE]


def test_a_tree_alone_may_end_at_a_leaf_that_another_extends():
    state = start(None, trees(("a", ACTIONS), ("unused", {"x": []}))).after(SEND)
    assert list(state.allowed()) == [MESSAGE, END_OF_TEXT]
    assert state.after(MESSAGE).finished
    assert accepts(start(None, trees(("a", ACTIONS)), exact_tokens=False), "SEND_MESSAGE")
    for payload in (trees(), trees(("a", ACTIONS), ("b", ACTIONS))):
        with pytest.raises(ConstraintError):
            start(None, payload)


def test_array_and_parameter_paths():
    skeleton = envelope(Span.json("contexts"), Span.enum(["SEND", "x"], "mode"))
    payload = trees(("contexts[]", ACTIONS), ("parameters.mode", {"SEND": [SEND]}))
    state = start(skeleton, payload, exact_tokens=False)
    for array in ("[]", '["SEND"]', '["SEND_MESSAGE","SEND", "SEND"]'):
        assert accepts(state, f'{{"contexts":{array},"mode":"SEND"}}')
    for array in ('["x"]', '["SEND",]', '"SEND"'):
        assert not accepts(state, f'{{"contexts":{array},"mode":"SEND"}}')
    assert not accepts(state, '{"contexts":[],"mode":"x"}')


def test_a_leaf_name_is_escaped_in_json():
    state = start(Skeleton([Span.string("s")]), trees(("s", {'9"': list(b'9"')})))
    assert accepts(state, r'"9\""')


def test_a_tree_binds_to_an_enum_that_its_producer_made_a_literal():
    skeleton = envelope(Span.literal('"SEND"', "action"))
    assert accepts(start(skeleton, trees(("action", {"SEND": [SEND]}))), '{"action":"SEND"}')


@pytest.mark.parametrize(
    ("descriptors", "message"),
    [
        ([("verb", ACTIONS)], "matches no span"),
        ([("parameters.action", ACTIONS)], "matches no span"),
        ([("action", {"x": [120]})], "not a value"),
        ([("action[]", ACTIONS)], "cannot bind"),
        ([("parameters", ACTIONS)], "cannot bind"),
        ([("action", ACTIONS), ("action", ACTIONS)], "two token trees"),
    ],
)
def test_trees_that_do_not_fit(descriptors, message):
    with pytest.raises(ConstraintError, match=message):
        start(LOOSE_PLANNER, trees(*descriptors))


def test_check_drops_a_sentencepiece_space():
    spaced = trees(("a", {"SEND": [SPACE_SEND], "SEND_MESSAGE": [SPACE_SEND, MESSAGE]}))
    assert spaced.check(VOCABULARY) == trees(("a", ACTIONS))


@pytest.mark.parametrize(
    "leaves", [{"SEND": [MESSAGE]}, {"SEND": [999]}, {"SEND": [SEND, 259]}, {"<think>": [MARKER]}]
)
def test_check_refuses_another_models_tree(leaves):
    with pytest.raises(ConstraintError, match="another model"):
        trees(("a", leaves)).check(VOCABULARY)

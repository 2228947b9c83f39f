import json

import pytest

from tests.eliza.envelopes import LOOSE_PLANNER, LOOSE_PLANNER_CALL
from tokentrie import eliza
from tokentrie.eliza import Span
from tokentrie.errors import ConstraintError


def test_a_real_call_maps_to_generate_keywords():
    assert eliza.generate_options(json.dumps(LOOSE_PLANNER_CALL)) == {
        "grammar": LOOSE_PLANNER_CALL["grammar"],
        "skeleton": LOOSE_PLANNER,
        "span_samplers": eliza.build_span_sampler_plan(LOOSE_PLANNER),
        "thinking": "off",
    }


def test_a_response_schema_is_the_last_resort():
    call = {"responseSchema": {"type": "string"}, "grammar": " ", "thinking": "sometimes"}
    assert eliza.generate_options(call) == {"schema": {"type": "string"}}
    assert eliza.generate_options(call | {"responseSkeleton": LOOSE_PLANNER}).keys() == {"skeleton"}


def test_no_params():
    assert eliza.generate_options(None) == {}
    assert eliza.resolve_grammar_for_params(None) is None
    assert eliza.resolve_guided_decode_for_params(None) == eliza.GuidedDecode(None, None, None)
    assert eliza.expand_short_name(None, "A") == eliza.canonicalize_short_name(None, "A") == "A"


def test_guided_decoding_is_off_until_asked_for(monkeypatch):
    monkeypatch.delenv("ELIZA_LOCAL_GUIDED_DECODE", raising=False)
    plain = {"responseSkeleton": LOOSE_PLANNER}
    assert eliza.attach_harness_schema(plain).eliza_schema is None
    schema = eliza.attach_harness_schema(LOOSE_PLANNER_CALL).eliza_schema
    assert schema.grammar == LOOSE_PLANNER_CALL["grammar"]
    assert eliza.HarnessSchema.load(json.dumps(schema.to_json())) == schema
    monkeypatch.setenv("ELIZA_LOCAL_GUIDED_DECODE", "1")
    assert eliza.attach_harness_schema(plain).eliza_schema.prefill_plan.prefix == '{"action":'


@pytest.mark.parametrize(
    ("source", "rest"),
    [
        ('root ::= "ab" x\nx ::= "1" | "2"', 'root ::= "" x\nx ::= "1" | "2"'),
        ('# root\nroot ::= "a" "\\x62\\n" ("1" | "2")', '# root\nroot ::= "\\n" ("1" | "2")'),
        ('x ::= [|"]\nroot ::= "abc" [|]', 'x ::= [|"]\nroot ::= "c" [|]'),
        ('root ::= "ab" | "c"', None),
        ('root ::= "ab"+', None),
        ('root ::= "ab" root?', None),
        ('root ::= "a" [b]', None),
        ('root "ab"', None),
    ],
)
def test_a_prefix_is_cut_from_an_explicit_grammar_only_where_that_is_exact(source, rest):
    schema = eliza.eliza_harness_schema_from_skeleton([Span.literal("ab"), Span.number()], source)
    guided = eliza.resolve_guided_decode_for_params({"elizaSchema": schema})
    assert (guided.grammar.source, guided.prefill) == ((rest, "ab") if rest else (source, None))


def test_a_prefill_that_is_not_the_start_of_an_answer():
    call = {"responseSkeleton": LOOSE_PLANNER}
    assert eliza.resolve_guided_decode_for_params(call | {"prefill": "Plan: "}).grammar.lazy
    with pytest.raises(ConstraintError, match="prefill"):
        eliza.resolve_guided_decode_for_params(call | {"prefill": '{"action":"FLY'})


@pytest.mark.parametrize("prefill", ['"a\\', '"\\u00', '"\\ud83d', '"a"1', '"a"[1,'])
def test_an_exported_grammar_cannot_start_inside_an_escape_or_a_value(prefill):
    call = {"responseSkeleton": [Span.string(), Span.json()], "prefill": prefill}
    with pytest.raises(ConstraintError, match=r"escape|whole value"):
        eliza.resolve_guided_decode_for_params(call)


def test_chat_request_body():
    messages = [{"role": "user", "content": "Hi"}]
    body, prefill = eliza.chat_request_body(
        eliza.attach_harness_schema(LOOSE_PLANNER_CALL), messages
    )
    assert prefill == body["eliza_prefill_plan"]["prefix"] == '{"action":'
    assert body["messages"] == [*messages, {"role": "assistant", "content": prefill}]
    assert body["grammar"].startswith('root ::= "" action')
    assert body["chat_template_kwargs"] == {"enable_thinking": False}
    plan = eliza.SpanSamplerPlan.load(body)
    assert plan == eliza.build_span_sampler_plan(LOOSE_PLANNER)

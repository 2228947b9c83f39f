import json
import re

import pytest

from tests.eliza.envelopes import LOOSE_PLANNER_CALL, envelope
from tests.server.conftest import CHAT, ask
from tokentrie import Skeleton, Span, eliza

HELLO = ask("Say hello.")
COLOURS = ["red", "green", "blue", "pink", "grey", "black"]
PAIR = envelope(Span.enum(COLOURS, "a"), Span.enum(COLOURS, "b"))
GUIDED = {"providerOptions": {"eliza": {"guidedDecode": True}}}


def content(http, body, headers=None):
    reply = http.post(CHAT, json={"messages": HELLO, "seed": 1, **body}, headers=headers)
    assert reply.status_code == 200, reply.text
    if not body.get("stream"):
        return reply.json()["choices"][0]["message"]["content"]
    *events, done = re.findall("data: (.*)\n\n", reply.text)
    assert done == "[DONE]"
    return "".join(json.loads(e)["choices"][0]["delta"].get("content", "") for e in events)


def refusal(http, body, status=400):
    reply = http.post(CHAT, json={"messages": HELLO, **body})
    assert reply.status_code == status, reply.text
    return reply.json()["error"]


def built(call, stock=False):
    return eliza.chat_request_body(eliza.attach_harness_schema(call), HELLO, stock=stock)


def continuing(text):
    last = {"role": "assistant", "content": text}
    return {"messages": [*HELLO, last], "continue_final_message": True}


@pytest.mark.parametrize("stock", [False, True])
@pytest.mark.parametrize(
    ("call", "pattern"),
    [
        (LOOSE_PLANNER_CALL, r'\{"action":"\w+","parameters":\{\},"thought":".*"\}'),
        ({"responseSkeleton": PAIR, **GUIDED}, r'\{"a":"\w+","b":"\w+"\}'),
        ({"responseSkeleton": PAIR, "prefill": '{"a":"gre'}, r'\{"a":"gre(y|en)","b":"\w+"\}'),
        ({"responseSkeleton": envelope(Span.enum(["x"], "a")), **GUIDED}, r'\{"a":"x"\}'),
        ({"responseSchema": {"enum": ["ab", "cd"]}, "prefill": '"c'}, '"cd"'),
        ({"grammar": 'root ::= "aaa" [01]', "prefill": "a"}, "aaa[01]"),
        ({"grammar": "root ::= [0-9]{3}", "prefill": "7"}, r"7\d\d"),
    ],
)
def test_bodies_that_the_package_builds(http, call, pattern, stock):
    body, opening = built(call, stock)
    text = content(http, body)
    assert re.fullmatch(pattern, opening + text)
    assert content(http, {**body, "stream": True}) == text


def test_a_grammar_is_taken_to_follow_a_message_that_it_cannot_start_with(http):
    assert content(http, {**continuing("y"), "grammar": 'root ::= "yes" | "no"'}) == "es"
    assert content(http, {**continuing("I say "), "grammar": 'root ::= "no"'}) == "no"


def test_a_plans_prefix_was_cut_unless_the_root_opens_with_it(http):
    plan = eliza.compile_prefill_plan([Span.literal("["), Span.json(), Span.literal("]")])
    body = continuing("[") | eliza.prefill_plan_request_fields(plan)
    assert content(http, body | {"grammar": 'root ::= value "]"\nvalue ::= "[1]"'}) == "[1]]"
    assert content(http, body | {"grammar": 'root ::= "[" value "]"\nvalue ::= "[1]"'}) == "[1]]"


@pytest.mark.usefixtures("repeatable")
def test_free_text_is_continued(http, sdk):
    whole = sdk.generate(HELLO, prefill="Good mor", max_tokens=4).text
    assert "Good mor" + content(http, {**continuing("Good mor"), "max_tokens": 4}) == whole
    assert refusal(http, {"continue_final_message": True})["param"] == "continue_final_message"
    assert refusal(http, {"add_generation_prompt": False})["param"] == "add_generation_prompt"


@pytest.mark.parametrize("stock", [False, True])
@pytest.mark.usefixtures("repeatable")
def test_lazy_grammar(http, sdk, stock):
    free = sdk.generate(HELLO, max_tokens=8).text
    grammar = eliza.GbnfGrammar('root ::= " " [0-9] "#"', lazy=True, triggers=[" "])
    body = eliza.grammar_request_fields(grammar, stock=stock) | {"temperature": 0}
    text = content(http, body)
    assert re.fullmatch(re.escape(free.split(" ")[0]) + r" \d#", text)
    assert content(http, {**body, "stream": True}) == text


def test_triggers_that_are_missed_or_unusable(http):
    body = {"grammar": 'root ::= "@@" [01]', "grammar_lazy": True, "max_tokens": 3}
    word = {"type": "word", "value": "@@"}
    assert refusal(http, body | {"grammar_triggers": [word]}, 422)["code"] == "trigger_missed"
    for triggers in ([], [word, {**word, "value": "@"}], [{**word, "type": 2}]):
        assert refusal(http, body | {"grammar_triggers": triggers})["param"] == "grammar_triggers"


@pytest.mark.parametrize("source", ["plan", "plan with a fixed value", "root", "header"])
@pytest.mark.usefixtures("repeatable")
def test_span_samplers_reach_their_span_and_no_other(http, source):
    fixed = [Span.enum(["x"], "kind")] if "fixed" in source else []
    skeleton = envelope(*fixed, Span.enum(COLOURS, "a"), Span.enum(COLOURS, "b"))
    plan = {"overrides": [{"spanIndex": len(skeleton.spans) - 2, "temperature": 50}]}
    call = {"responseSkeleton": skeleton, "spanSamplerPlan": plan | {"strict": True}}
    body, opening = built(call, stock=True) if source == "root" else built(call | GUIDED)
    headers = {}
    if source == "header":
        headers["x-eliza-span-samplers"] = json.dumps(body.pop("eliza_span_samplers"))
    answers = [
        json.loads(opening + content(http, body | {"temperature": 0, "seed": seed}, headers))
        for seed in range(5)
    ]
    assert len({answer["a"] for answer in answers}) == 1
    assert len({answer["b"] for answer in answers}) > 1


def test_span_samplers_that_cannot_be_applied_fail_only_if_strict(http):
    plan = {"overrides": [{"span_index": 1, "temperature": 0}]}
    loose, strict = ({"eliza_span_samplers": plan | {"strict": flag}} for flag in (False, True))
    unplaced, not_json = {"grammar": 'root ::= "a" | "b"'}, {"grammar": 'root ::= "a=" [xy]'}
    assert content(http, unplaced | loose) in ("a", "b")
    assert refusal(http, unplaced | strict)["param"] == "eliza_span_samplers"
    assert refusal(http, strict)["param"] == "eliza_span_samplers"
    assert content(http, not_json | loose) in ("a=x", "a=y")
    assert "strict" in refusal(http, not_json | strict, 422)["message"]


def tree(sdk, path, *names):
    leaves = [{"name": name, "tokens": sdk.tokenize(name)} for name in names]
    return {"modelId": "any", "descriptors": [{"path": path, "leaves": leaves}]}


def test_token_tree_alone(http, sdk):
    trees = tree(sdk, "action", "WAVE", "WAVE_BACK")
    assert content(http, {"eliza_token_tree": trees}) in ("WAVE", "WAVE_BACK")
    for name in ("providerOptions", "provider_options"):
        assert content(http, {name: {"eliza": {"tokenTrees": trees}}}) in ("WAVE", "WAVE_BACK")
    trees["descriptors"][0]["leaves"][0]["name"] = "OTHER"
    assert "another model" in refusal(http, {"eliza_token_tree": trees})["message"]


def test_token_tree_narrows_a_grammar(http, sdk):
    body, opening = built({"responseSkeleton": PAIR, **GUIDED})
    for name in ("pink", "grey"):
        text = content(http, body | {"eliza_token_tree": tree(sdk, "b", name)})
        assert json.loads(opening + text)["b"] == name
    assert "no span" in refusal(http, body | {"eliza_token_tree": tree(sdk, "c", "x")})["message"]
    refusal(http, body | {"eliza_token_tree": tree(sdk, "b", "mauve")}, 422)


def test_plan_alone_forces_its_runs(http, sdk):
    skeleton = Skeleton([Span.literal('{"a":"'), Span.string("a"), Span.literal('","z":1}')])
    body = eliza.prefill_plan_request_fields(eliza.compile_prefill_plan(skeleton))
    assert content(http, body | {"eliza_token_tree": tree(sdk, "a", "hi")}) == '{"a":"hi","z":1}'
    for count in (0, -1, 10**12):
        wrong = {"eliza_prefill_plan": body["eliza_prefill_plan"] | {"free_count": count}}
        assert refusal(http, wrong)["param"] == "eliza_prefill_plan"


@pytest.mark.parametrize(("enabled", "mode"), [(True, "on"), (False, "off"), (None, "auto")])
def test_enable_thinking(http, sdk, monkeypatch, enabled, mode):
    generate, seen = sdk.agenerate, []

    def spy(prompt, **options):
        seen.append(options["thinking"])
        return generate(prompt, **options, thinking_budget=3)

    monkeypatch.setattr(sdk, "agenerate", spy)
    body = {"chat_template_kwargs": {"enable_thinking": enabled}, "grammar": 'root ::= "ok"'}
    message = http.post(CHAT, json={"messages": HELLO, **body}).json()["choices"][0]["message"]
    assert seen == [mode]
    assert message["content"] == "ok"
    assert ("reasoning_content" in message) == bool(enabled)

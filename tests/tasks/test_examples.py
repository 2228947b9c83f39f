"""What `learn` says of bad examples."""

import pytest

from tests.sdk.support import INTEGER, record
from tests.tasks.conftest import TEAM_EXAMPLES, TEAMS
from tokentrie import ExampleError, ExampleWarning, InputError
from tokentrie.examples.pairs import same

GOOD = ("Two of us", {"party": 2})


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ("just a text", "not a .text, expected. pair"),
        ((None, {"party": 2}), "its text"),
        (("Hi", {"party": "two"}), 'party cannot be "two"'),
        (("Hi", {"party": 99}), "party cannot be 99"),
        (("Hi", {}), "party cannot be left out"),
        (("Hi", {"party": 2, "size": 1}), "size is not a field"),
        (("Hi", {"party": float("nan")}), "not JSON"),
    ],
)
def test_a_bad_example_is_named(bad, message, learn):
    schema = record(party=INTEGER | {"maximum": 20}) | {"additionalProperties": False}
    with pytest.raises(ExampleError, match=f"example 1: .*{message}") as caught:
        learn([GOOD, bad, GOOD, bad], schema=schema)
    assert [problem.index for problem in caught.value.problems] == [1, 3]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ({"args": {"who": "Bob"}}, r"\]\.args is not a field"),
        ({"arguments": {"woh": "Bob"}}, r"arguments\.woh is not a field"),
        ({"arguments": {"who": "bob"}}, 'who cannot be "bob"; it must be one of "Ada", "Bob"$'),
        ({"arguments": {"who": "Bob", "at": "07:30"}}, 'like "07:30:00Z", or .* plain string'),
        ({"arguments": {}}, "who cannot be left out$"),
    ],
)
def test_a_bad_call_is_told_what_to_change(call, message, learn):
    ring = record(who={"enum": ["Ada", "Bob"]}, at={"type": "string", "format": "time"})
    tools = [{"name": "stop", "parameters": record()}, {"name": "ring", "parameters": ring}]
    with pytest.raises(ExampleError, match=message):
        learn([("Hi", []), ("Ring Bob", [{"name": "ring", **call}])], tools=tools)


def test_a_fault_is_sought_in_the_object_that_has_the_tag(learn):
    kinds = [record(kind={"const": name}, **{name: INTEGER}) for name in "ab"]
    with pytest.raises(ExampleError, match='b cannot be "x"'):
        learn([("Hi", {"kind": "b", "b": "x"})], schema={"anyOf": kinds})


@pytest.mark.parametrize(
    ("examples", "options", "message"),
    [
        ([], {"schema": INTEGER}, "no examples"),
        ([], {"choices": [*map(str, range(1001))]}, "too many choices"),
        (TEAM_EXAMPLES, {"choices": list(TEAMS), "encodr": "x"}, "unknown option 'encodr'"),
        (7, {"choices": ["a"]}, "must be a list"),
        ([("Hi", 1), ("hi ", 1)], {"schema": INTEGER}, "at least two"),
        (TEAM_EXAMPLES, {}, "exactly one of"),
        (TEAM_EXAMPLES, {"choices": list(TEAMS), "encoder": False}, "encoder must be"),
        (TEAM_EXAMPLES, {"regex": "a"}, "not regex"),
    ],
)
def test_what_cannot_be_learned_is_refused(examples, options, message, learn):
    with pytest.raises(InputError, match=message):
        learn(examples, **options)


def test_doubtful_examples_give_one_warning(sdk, encoder_path):
    examples = [*TEAM_EXAMPLES, (TEAM_EXAMPLES[0][0], "shipping"), ("I want a job", "careers")]
    with pytest.warns(ExampleWarning, match="example 18: .*same text.*example 19: .*only example"):
        task = sdk.learn(examples, choices=[*TEAMS, "careers", "praise"], encoder=encoder_path)
    assert [problem.index for problem in task.problems] == [18, 19]
    assert len(sdk.rank("Hello", task=task)) == 5


def test_every_example_is_held_out_once(teams):
    assert [(each.text, each.expected) for each in teams.held_out] == TEAM_EXAMPLES


def test_labels_that_mean_nothing_are_not_reported_as_learned(learn):
    """Cross-validation would say otherwise if a held-out example reached its own head."""
    examples = [(text, "ab"[at % 2]) for at, (text, _) in enumerate(TEAM_EXAMPLES)]
    held_out = learn(examples, choices=["a", "b"]).held_out
    assert sum(each.value == each.expected for each in held_out) < 0.8 * len(held_out)
    assert max(each.probability for each in held_out) < 0.9


def test_answers_compare_without_nulls_and_the_order_of_lists():
    assert same({"a": [1, 2], "b": None}, {"a": [2.0, 1]})
    assert not same([1, 1], [1])
    assert not same({"a": True}, {"a": 1})

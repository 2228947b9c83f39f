"""No example's text reaches a task's file unless the caller allows it."""

import pickle

import pytest

from tests.sdk.support import INTEGER, STRING, record
from tests.tasks.conftest import TEAM_EXAMPLES, TEAMS
from tokentrie import ExampleWarning, NoAnswerError, Task, TaskError

MARK = "zqxmark"
NAMES = ["Ada", "Bob", "Cyd", "Dov", "Eli", "Fay", "Gus", "Hal", "Ivo", "Jan"]
NOTES = [(f"{text} {MARK}", team) for text, team in TEAM_EXAMPLES]


def saved(task, tmp_path, **options):
    task.save(path := tmp_path / "one.task", with_encoder=False, **options)
    return path.read_bytes()


@pytest.mark.parametrize(
    ("examples", "schema"),
    [
        (NOTES, {"enum": list(TEAMS)}),
        (
            [
                (f"Call {MARK}{at % 2} now, {name}", f"{MARK}{at % 2}")
                for at, name in enumerate(NAMES)
            ],
            STRING,
        ),
    ],
    ids=["classified", "quoted and recurring"],
)
def test_the_file_holds_none(examples, schema, learn, tmp_path):
    assert MARK.encode() not in saved(learn(examples, schema=schema), tmp_path)


def test_a_mistake_quotes_its_text_but_not_in_the_file(learn, tmp_path):
    twins = [(f"{MARK} pay 5 or 6", 5), (f"{MARK} pay 5  or 6", 6)]  # one must be wrong
    task = learn([*twins, *((f"Pay {n} or {n + 1}", n) for n in range(10, 40, 2))], schema=INTEGER)
    assert any(f"still answers '{MARK} pay 5" in each.message for each in task.problems)
    assert MARK.encode() not in saved(task, tmp_path) + pickle.dumps(task)


@pytest.mark.parametrize(
    ("answer", "schema", "cause"),
    [
        (lambda at, team: {"a": f"q{at}z"}, record(a=STRING | {"maxLength": 4}), "generates a"),
        (lambda at, team: {"a": f"Dear {MARK}, {team}"}, record(a=STRING), "a takes its strings"),
        (lambda at, team: {"a": f"{MARK}!"}, record(a=STRING), "a takes its strings"),
        (lambda at, team: [f"{MARK} {team}"], list[str], "the answer takes"),
        (lambda at, team: {MARK + team: True}, dict[str, bool], "the answer takes"),
    ],
    ids=["generated", "recurring", "fixed", "labels", "keys"],
)
def test_a_task_that_needs_them_says_so(answer, schema, cause, learn, tmp_path):
    examples = [(text, answer(at, team)) for at, (text, team) in enumerate(NOTES[::2])]
    task = learn(examples, schema=schema)
    with pytest.raises(TaskError, match=f"{cause}.*with_examples=True"):
        saved(task, tmp_path)
    assert not [*tmp_path.iterdir()]
    assert MARK.encode() in saved(task, tmp_path, with_examples=True)


def test_values_that_are_left_out_give_no_answer_rather_than_another(learn, tmp_path):
    examples = [(f"Call {name} {n} times", {"name": name, "n": n}) for n, name in enumerate(NAMES)]
    for at, wording in enumerate(["Ring", "Phone", "Dial", "Try"]):
        examples.append((f"{wording} my boss {at} times", {"name": f"Dr {MARK}", "n": at}))
    task = learn(examples, schema=record(name=STRING, n=INTEGER))
    with pytest.warns(ExampleWarning, match="values of name"):
        task.save(path := tmp_path / "one.task")
    assert MARK.encode() not in path.read_bytes()
    assert task.predict("Ring my boss 2 times").value["name"] == f"Dr {MARK}"
    assert Task.load(path).predict("Call Kim 2 times").value["name"] == "Kim"
    with pytest.raises(NoAnswerError):
        Task.load(path).predict("Ring my boss 2 times")

"""Tasks with no language model."""

import json
import os
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.sdk.support import INTEGER, STRING, record
from tests.tasks.conftest import TEAM_EXAMPLES, TEAMS
from tokentrie import (
    SDK,
    CancelledError,
    DeadlineError,
    InputError,
    ModelError,
    NoAnswerError,
    Task,
    TaskError,
)

TEXTS = [text for text, _ in TEAM_EXAMPLES]
CODES = [(text, {"team": team, "code": f"q{at}z"}) for at, (text, team) in enumerate(TEAM_EXAMPLES)]
CODED = record(team={"enum": list(TEAMS)}, code=STRING | {"maxLength": 5})

# It has no way to llama.cpp or to a hub.
BARE = """
import sys
for name in ("llama_cpp", "huggingface_hub", "gguf", "babel", "unicode_rbnf"):
    sys.modules[name] = None
from tokentrie import Task
from tokentrie.cli import main

print(Task.load("one.task").predict(sys.argv[1]).text)
assert main(["generate", "--task", "one.task", sys.argv[1]]) == 0

from starlette.testclient import TestClient
from tokentrie import SDK
from tokentrie.server import create_app

with SDK(preload=False) as sdk:
    client = TestClient(create_app(sdk, tasks={"one": "one.task"}), "http://localhost")
    body = {"model": "one", "messages": [{"role": "user", "content": sys.argv[1]}]}
    print(client.post("/v1/chat/completions", json=body).json()["choices"][0]["message"]["content"])
"""


def essence(result):
    return result.value, result.probability, result.confidence, result.sources


def test_a_copied_file_is_all_that_the_sdk_the_cli_and_the_server_need(learned, tmp_path):
    task, text = learned("trips"), "Three tickets from Exeter to Leeds at 4pm"
    task.save(tmp_path / "one.task")
    environment = os.environ | {"TOKENTRIE_CACHE_DIR": str(tmp_path / "cache")}
    environment["PYTHONPATH"] = os.pathsep.join(filter(None, [os.getcwd(), *sys.path]))
    command = [sys.executable, "-c", BARE, text]
    printed = subprocess.check_output(command, cwd=tmp_path, env=environment, timeout=120)
    assert [*map(json.loads, printed.splitlines())] == [task.predict(text).value] * 3
    assert not (tmp_path / "cache").exists()


def test_every_way_gives_the_same_result(teams, sdk, tmp_path):
    teams.save(tmp_path / "teams.task")
    texts = [f"{text} {other}" for text in TEXTS for other in TEXTS[::3]]
    expected = [essence(teams.predict(text, threads=1)) for text in texts]
    with ThreadPoolExecutor(4) as pool:
        for results in (
            teams.predict_many(iter(texts), threads=2),
            Task.load(tmp_path / "teams.task").predict_many(texts),
            pickle.loads(pickle.dumps(teams)).predict_many(texts),
            sdk.generate_many(texts, task=teams),
            pool.map(lambda text: teams.predict(text, threads=2), texts),
        ):
            assert [*map(essence, results)] == expected


def test_learning_needs_no_model_and_gives_what_the_sdk_does(teams, encoder_path):
    task = Task.learn(TEAM_EXAMPLES, choices=list(TEAMS), encoder=encoder_path)
    assert (task.language, task.held_out) == ("en", teams.held_out)


def test_an_sdk_loads_its_model_only_when_a_request_needs_it(teams, load, encoder_path, tmp_path):
    (tmp_path / "broken.gguf").write_bytes(b"GGUF")
    sdk = load(tmp_path / "broken.gguf", preload=False)
    task = sdk.learn(TEAM_EXAMPLES, choices=list(TEAMS), encoder=encoder_path)
    assert sdk.evaluate(TEAM_EXAMPLES, task=task).accuracy == 1
    assert sdk.rank(TEXTS[0], task=task)[0][0] == list(sdk.stream(TEXTS[0], task=task))[-1].value
    with pytest.raises(ModelError, match=r"broken\.gguf"):
        sdk.generate("Hi", choices=["a", "b"])
    assert sdk.generate(TEXTS[0], task=teams).value == "billing"


def test_a_model_has_its_name_before_it_is_loaded(load, cache_dir, model_path):
    assert load(model_path, preload=False).model_name == model_path.stem
    with SDK("HuggingFaceTB/SmolLM2-135M-Instruct", cache_dir=cache_dir, preload=False) as sdk:
        assert sdk.model_name == model_path.stem


def test_what_needs_a_model_says_so(learn, encoder_path):
    with pytest.raises(InputError, match=r"code can be neither .* sdk\.learn"):
        Task.learn(CODES, schema=CODED, encoder=encoder_path)
    with pytest.raises(InputError, match=r"sdk\.learn"):
        Task.learn(TEAM_EXAMPLES, choices=list(TEAMS), encoder=None)
    with pytest.raises(TaskError, match=r"code is generated.*sdk\.generate"):
        learn(CODES[::5], schema=CODED).predict("Hi")


def test_a_tool_without_examples_needs_no_model(encoder_path):
    tools = [
        {"name": "greet", "parameters": record()},
        {"name": "order_pizza", "description": "Order a pizza", "parameters": record(n=INTEGER)},
    ]
    greetings = ["Hello", "Good morning", "Hi there", "Hey you", "Good evening"]
    examples = [(text, [{"name": "greet", "arguments": {}}]) for text in greetings]
    result = Task.learn(examples, tools=tools, encoder=encoder_path).predict("order pizza")
    assert "order_pizza" not in [call.name for call in result.tool_calls]


def test_a_bad_text_keeps_its_place_among_many(teams):
    texts = [TEXTS[0], None, "a " * 50_001, "a" * 500_001, [{"role": "user", "content": TEXTS[-1]}]]
    first, *errors, last = teams.predict_many(texts, return_errors=True)
    assert (first.value, last.value) == ("billing", "technical")
    assert [type(each) for each in errors] == [InputError] * 3
    with pytest.raises(InputError, match="text 1 of predict_many"):
        teams.predict_many(texts)


def test_one_huge_word_takes_one_pass(teams):
    assert teams.predict("I was charged twice " + "abc" * 70_000).stats.passes == 1


def test_calls_can_be_stopped(teams, encoder_path):
    (cancel := threading.Event()).set()
    for limits, error in (({"cancel": cancel}, CancelledError), ({"timeout": 0}, DeadlineError)):
        with pytest.raises(error):
            teams.predict("Hi", **limits)
        with pytest.raises(error):
            teams.predict_many(TEXTS * 20, return_errors=True, **limits)
        with pytest.raises(error):
            Task.learn(TEAM_EXAMPLES, choices=list(TEAMS), encoder=encoder_path, **limits)
    assert teams.predict(TEXTS[0], timeout=60).value == "billing"


@pytest.mark.parametrize("options", [{"threads": 0}, {"temperature": 1}, {"timeout": "1"}])
def test_a_bad_option_is_named(options, teams):
    with pytest.raises(InputError, match=next(iter(options))):
        teams.predict("Hi", **options)


def test_a_misspelt_option_of_learn_is_no_second_constraint():
    with pytest.raises(InputError, match="unknown option 'encodr'"):
        Task.learn(TEAM_EXAMPLES, choices=list(TEAMS), encodr=None)


def test_a_text_without_a_required_value_has_no_answer(learned):
    with pytest.raises(NoAnswerError) as caught:
        learned("trips").predict("")
    assert (caught.value.reason, pickle.loads(pickle.dumps(caught.value)).fields[0]) == (
        "missing",
        "route.destination",
    )


@pytest.mark.granite
def test_other_languages_get_the_multilingual_encoder():
    topics = {
        "날씨": ["오늘 날씨 어때", "내일 비가 올까", "밖에 많이 추워?", "주말에 눈이 오나요"],
        "음악": ["노래 틀어 줘", "재즈를 듣고 싶어", "다음 곡으로 넘겨", "볼륨을 높여 줘"],
    }
    task = Task.learn([(text, k) for k, each in topics.items() for text in each], choices=[*topics])
    assert (task.language, "multilingual" in task.learned.origins["encoder"].name) == ("ko", True)
    results = task.predict_many(["바람이 세게 불까", "피아노 연주를 들려줘", "Will it rain?"])
    assert [each.value for each in results] == ["날씨", "음악", "날씨"]


LOADED = """
import sys
from tokentrie import Task

Task.load(sys.argv[1]).predict("Three tickets from Exeter to Leeds at 4pm")
print(*(name.removeprefix("tokentrie.tasks.") for name in sys.modules))
"""


def test_a_task_loads_only_the_parts_that_it_uses(learned, teams, tmp_path):
    unused = {"documents", "acting", "beside", "plans.renaming", "plans.commands", "format1"}
    unused |= {"learning", "training", "plans.planning", "conversations.history"}
    for task in (teams, learned("trips")):
        task.save(path := tmp_path / "one.task")
        command = [sys.executable, "-c", LOADED, path]
        loaded = {*subprocess.check_output(command, text=True, timeout=120).split()}
        assert "predictor" in loaded
        assert not unused & loaded

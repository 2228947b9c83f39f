import dataclasses
import pickle
import random
from pathlib import Path

import pytest

from tests.sdk.support import INTEGER, STRING, record
from tests.tasks.conftest import TEAM_EXAMPLES
from tokentrie import InputError, Task, TaskError
from tokentrie.tasks.plans.plan import STORED_NAMES

# Learned with the test model. Never write these again: users keep such files.
KEPT = Path(__file__).with_name("format1-model.task")
KEPT_WITH_ENCODER = Path(__file__).with_name("format1-encoder.task")  # which it only names


@pytest.mark.parametrize("path", [KEPT, KEPT_WITH_ENCODER], ids=["model", "encoder"])
def test_a_task_of_the_first_format_still_answers(path, sdk, encoder_path, monkeypatch):
    monkeypatch.setattr("tokentrie.models.sources.resolve_model", lambda *_, **__: encoder_path)
    result = sdk.generate("Please cancel the three tickets for Oslo", task=path)
    assert result.probability > 0.7
    assert result.value == {"action": "cancel", "city": "Oslo", "tickets": 3}


def test_nodes_keep_the_names_by_which_files_know_them():
    """The kept files have only some of them."""
    assert {
        name: " ".join(field.name for field in dataclasses.fields(kind))
        for kind, name in STORED_NAMES.items()
    } == {
        "Absent": "",
        "Fixed": "value",
        "Written": "is_string",
        "Branch": "head options sees_spans cues",
        "Labels": "head values fewest most otherwise sees_spans",
        "Record": "fields is_list",
        "Quoted": "kind conversions is_list is_closed need otherwise repeats preferences year "
        "wordings command_words head longest leads apart spread shares splits_digits",
        "Tagged": "head body",
        "Items": "head body",
    }


def test_it_answers_with_another_quantization_of_its_model(load, model_path, tmp_path):
    from tokentrie.runtime.library import llama

    params = llama.llama_model_quantize_default_params()
    params.ftype, params.allow_requantize = llama.LLAMA_FTYPE_MOSTLY_Q4_0, True
    assert not llama.llama_model_quantize(bytes(model_path), bytes(tmp_path / "q.gguf"), params)
    result = load(tmp_path / "q.gguf").generate("Book two tickets to Madrid", task=KEPT)
    assert result.value == {"action": "book", "city": "Madrid", "tickets": 2}


def test_another_model_is_refused_and_the_right_one_named(tiny):
    with pytest.raises(TaskError, match="learned with the model HuggingFaceTB/SmolLM2-135M"):
        tiny.generate("Book two tickets", task=KEPT)
    assert tiny.generate("Hi", choices=["a"]).value == "a"


def test_a_saved_task_needs_only_the_model(sdk, learned, load, model_path, tmp_path):
    task, text = learned("home"), "Play Blondie and turn on the bedroom light"
    task.save(tmp_path / "home.task")
    results = [
        sdk.generate(text, task=task),
        load(model_path).generate(text, task=tmp_path / "home.task"),
    ]
    first, second = ([(c.name, c.arguments) for c in each.tool_calls] for each in results)
    assert first == second
    assert results[0].probability == pytest.approx(results[1].probability, abs=1e-3)
    assert pickle.loads(pickle.dumps(task)).fields == task.fields


def test_the_file_holds_no_example_and_no_folder(teams, tmp_path, model_path):
    teams.save(path := tmp_path / "teams.task", with_encoder=False)
    data = path.read_bytes()
    assert not any(text.encode() in data for text, _ in TEAM_EXAMPLES)
    assert bytes(model_path.parent) not in data


def test_odd_examples_of_a_quoted_field_stay_out_of_the_file(learn, tmp_path):
    names = ["Ada", "Bob", "Cyd", "Dov", "Eli", "Fay"]
    examples = [(f"Call {name} secretly", {"name": name, "tries": 1}) for name in names]
    for word, name in [("mum", "Mother"), ("dad", "Father"), ("sis", "Sister")]:
        examples.append((f"Ring {word} secretly", {"name": name, "tries": 1}))
    examples[0][1]["secret key"] = 1
    task = learn(examples, schema=record(name=STRING) | {"additionalProperties": INTEGER})
    task.save(path := tmp_path / "call.task", with_encoder=False)
    assert task.fields == {"name": "quoted", "tries": "fixed"}
    assert b"secret" not in path.read_bytes()


def test_any_damage_is_noticed(tmp_path):
    data, shuffler = KEPT.read_bytes(), random.Random(0)
    places = [*range(0, 64, 3), *shuffler.sample(range(len(data)), 20)]
    flipped = [data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :] for at in places]
    for index, damaged in enumerate([*flipped, *(data[:at] for at in places), data + b"\n"]):
        (path := tmp_path / f"{index}.task").write_bytes(damaged)
        with pytest.raises(TaskError, match=r"damaged|not a task|later release"):
            Task.load(path)


def test_a_file_that_changes_is_read_again(teams, tmp_path):
    Task.load(KEPT).save(path := tmp_path / "one.task")
    assert "schema" in Task.load(path).constraint
    teams.save(path, with_encoder=False)
    assert "choices" in Task.load(path).constraint


def test_a_failed_save_leaves_the_old_file(teams, tmp_path, monkeypatch):
    def fail(_):
        raise OSError(28, "No space left on device")

    (path := tmp_path / "one.task").write_bytes(b"old")
    monkeypatch.setattr("os.fsync", fail)
    with pytest.raises(TaskError, match="No space left"):
        teams.save(path, with_encoder=False)
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"old"]


@pytest.mark.parametrize("name", ["missing.task", "."])
def test_what_is_no_file_is_refused(name, sdk, tmp_path):
    with pytest.raises(TaskError, match=r"cannot read|not a task"):
        sdk.generate("Hi", task=tmp_path / name)


@pytest.mark.parametrize("path", ["a\0.task", "a\ud800.task"], ids=["zero", "surrogate"])
def test_a_path_that_no_file_can_have(path):
    with pytest.raises(InputError, match="not a valid path"):
        Task.load(path)


def test_a_task_of_the_first_format_answers_alone_and_saves_again(
    encoder_path, tmp_path, monkeypatch
):
    monkeypatch.setattr("tokentrie.models.sources.resolve_model", lambda *_, **__: encoder_path)
    task, text = Task.load(KEPT_WITH_ENCODER), "Please cancel the three tickets for Oslo"
    task.save(path := tmp_path / "again.task")
    first, second = task.predict(text), Task.load(path).predict(text)
    assert first.value == second.value == {"action": "cancel", "city": "Oslo", "tickets": 3}
    assert first.probability == second.probability


def test_a_task_outlives_its_file(teams, tmp_path):
    teams.save(path := tmp_path / "teams.task")
    loaded = Task.load(path)
    path.write_bytes(b"")
    assert loaded.predict("I was charged twice").value == "billing"

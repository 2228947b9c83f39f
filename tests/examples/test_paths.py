"""The SDK takes a file in place of examples."""

import pytest

from tests.cli.test_tasks import TEAMS
from tokentrie import ExampleError, InputError, Task, read_examples


@pytest.fixture
def teams(tmp_path):
    (path := tmp_path / "teams.csv").write_text(TEAMS)
    return path


def test_a_file_is_learned_taught_and_evaluated(sdk, encoder_path, teams, tmp_path):
    task = Task.learn(teams, encoder=encoder_path)
    assert set(task.constraint["choices"]) == {"billing", "shipping"}
    more = tmp_path / "nlu.yml"
    more.write_text("nlu:\n- intent: billing\n  examples: |\n    - The [box](thing) is wet\n")
    taught = task.teach(more)
    assert sdk.evaluate(str(more), task=taught).accuracy == 1
    assert sdk.learn(read_examples(teams), encoder=encoder_path).constraint == task.constraint
    assert sdk.evaluate(teams).count == 8


def test_an_error_names_the_files_row(encoder_path, teams):
    with pytest.raises(ExampleError, match=r'^row 6: the answer cannot be "shipping"; it must be'):
        Task.learn(teams, encoder=encoder_path, choices=["billing", "sales"])


@pytest.mark.parametrize("options", [{"colums": "a"}, {"decimal": ";"}, {"text": "body"}])
def test_a_bad_option_is_named(teams, options):
    with pytest.raises(InputError, match=r"colums|decimal|body"):
        read_examples(teams, **options)


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        ('{"text": "Hi", "calls": []}', "under 'expected'; .* read_examples(expected=...)"),
        ("text,day\nSoon,03/05/2025\n", 'read_examples(date_order="day")'),
        ('{"name": "stop", "parameters": {}}', "tools="),
    ],
)
def test_errors_name_keywords_and_not_flags(read, content, advice):
    with pytest.raises(InputError, match=advice.replace("(", r"\(").replace(")", r"\)")) as caught:
        read(content)
    assert " --" not in str(caught.value)

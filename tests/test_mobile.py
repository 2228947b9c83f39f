"""What can be checked of phones on a desktop."""

import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from tests.tiny_models import write_tiny_model

ROOT = Path(__file__).parent.parent
PHONES = ["android", "ios"]
DESKTOP_ONLY = {"gguf", "huggingface-hub", "llguidance", "pydantic", "pyyaml"}

# Only llama-cpp-python's loader and ours see the phone: the standard library would look for its
# own phone modules.
AS_PHONE = """
import builtins, sys, types
import tokentrie

real_platform, real_import = sys.platform, builtins.__import__
phone = types.SimpleNamespace(**{**vars(sys), "platform": sys.argv[1]})

def import_as_phone(name, scope=None, *rest, **named):
    loaders = ("llama_cpp._ctypes_extensions", "tokentrie.runtime.library")
    if name == "sys" and scope and scope.get("__name__") in loaders:
        return phone
    assert (sys.platform, phone.platform) == (real_platform, sys.argv[1])
    return real_import(name, scope, *rest, **named)

builtins.__import__ = import_as_phone
"""
GENERATE = """
with tokentrie.SDK(sys.argv[2], threads=1, kernels=False, cache_dir=sys.argv[3]) as sdk:
    print(sdk.generate("Well?", choices=["yes", "no"]).value)
"""


def python(*arguments, **settings):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, **settings)


def requirements(platform):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    return {
        requirement.name: requirement
        for requirement in map(Requirement, project["dependencies"])
        if not requirement.marker or requirement.marker.evaluate({"sys_platform": platform})
    }


@pytest.mark.parametrize("phone", PHONES)
@pytest.mark.parametrize("desktop", ["linux", "darwin", "win32"])
def test_markers_leave_out_packages_that_phones_lack(phone, desktop):
    assert requirements(desktop).keys() - requirements(phone).keys() == DESKTOP_ONLY


def test_the_termux_recipe_names_every_dependency():
    recipe, needed = (ROOT / "mobile/termux.sh").read_text(), requirements("android")
    assert [name for name in needed if name not in recipe] == []
    assert all(str(bound) in recipe for bound in needed["llama-cpp-python"].specifier)


@pytest.mark.skipif(sys.platform == "win32", reason="phones load libraries as Unix does")
@pytest.mark.parametrize("phone", PHONES)
def test_llama_cpp_loads_where_its_own_loader_refuses(phone, tmp_path):
    assert "Unsupported platform" in python("-c", AS_PHONE + "import llama_cpp", phone).stderr
    model = write_tiny_model(tmp_path / "tiny.gguf")
    run = python("-c", AS_PHONE + GENERATE, phone, model, tmp_path)
    assert run.stdout in ("yes\n", "no\n"), run.stderr


def test_other_platforms_are_still_refused():
    run = python("-c", AS_PHONE + "import tokentrie.runtime.library", "sunos5")
    assert "Unsupported platform" in run.stderr


def test_the_example_app_learns_once_obeys_and_asks_back(model_path, cache_dir, tmp_path):
    expected = {
        "uh, set a timer for 5 minutes": "timer set for 5 min",
        "turn the kitchen light on please": "kitchen lights on",
        "call Marta": "calling Marta",
        "who won the game": "nothing to do",
        "don't call Tom": "nothing to do",
        "turn the light on": "Which room?",
        "hall": "hall lights on",
        "call Tom and turn the light off": "calling Tom; Which room?",
        "bedroom": "bedroom lights off",
        "turn on the loo light": "I don't know that one. Which room?",
    }
    task, written = tmp_path / "voice.task", set()
    for _ in range(2):
        run = python(
            *("-m", "mobile.voice_commands", model_path, "--task", task),
            cwd=ROOT,
            input="\n\n".join(expected),
            env={**os.environ, "TOKENTRIE_CACHE_DIR": str(cache_dir)},
        )
        assert run.stdout.splitlines() == list(expected.values()), run.stderr
        written.add(task.stat().st_mtime_ns)
    assert len(written) == 1

"""What only a real process shows: imports, locales, pipes and signals."""

import json
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

COMMAND = [sys.executable, "-m", "tokentrie"]
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and locales")


def _heed_ctrl_c():
    """Tests that run in a shell's background inherit an ignored SIGINT."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


@pytest.fixture
def start(model_options):
    started = []

    def run(*arguments):
        ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
        process = subprocess.Popen(
            [*COMMAND, "generate", *model_options, *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env={**os.environ, **ascii_only},
            preexec_fn=_heed_ctrl_c if os.name == "posix" else None,
        )
        watchdog = threading.Timer(120, process.kill)
        watchdog.start()
        started.append((process, watchdog))
        return process

    yield run
    for process, watchdog in started:
        watchdog.cancel()
        with process:
            process.kill()


def test_help_does_not_import_llama_cpp():
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], "generate", "--help"]
    run = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--schema" in run.stdout
    assert "tokentrie.cli" in run.stderr
    assert "llama_cpp" not in run.stderr


@posix
def test_a_slow_producer_in_an_ascii_locale_then_a_closed_pipe(start):
    process = start("--jsonl", "--choices", '["déjà"]')
    for name in ("ü", "日本"):
        process.stdin.write(f'{{"prompt": "Hello", "id": "{name}"}}\n'.encode())
        process.stdin.flush()
        record = json.loads(process.stdout.readline())
        assert (record["id"], record["value"]) == (name, "déjà")
    process.stdout.close()
    process.stdin.write(b'"Unread"\n')
    process.stdin.close()
    assert (process.wait(), process.stderr.read()) == (141, b"")


@posix
def test_ctrl_c_while_the_model_writes(start):
    process = start("Count.", "--stream", "--grammar", "root ::= [0-9]{2000}")
    assert process.stdout.read(1).isdigit()
    process.send_signal(signal.SIGINT)
    assert (process.communicate()[1], process.returncode) == (b"", 130)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_under_stdout(tmp_path):
    with open("/dev/full", "wb") as full:
        command = [*COMMAND, "cache", "info", "--cache-dir", tmp_path]
        run = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert run.returncode == 6
    assert len(run.stderr.splitlines()) == 1

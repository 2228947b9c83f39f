"""The systemd unit, with this environment in place of /opt/tokentrie."""

import configparser
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from tests.server.conftest import ask

UNIT = Path(__file__).parents[2] / "service/tokentrie.service"


@pytest.fixture
def unit(tmp_path):
    text = UNIT.read_text(encoding="utf-8").replace("/opt/tokentrie", sys.prefix)
    (path := tmp_path / UNIT.name).write_text(text, encoding="utf-8")
    return path


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd")
def test_systemd_finds_no_fault(unit):
    done = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert unit.name not in done.stdout + done.stderr  # an unknown key is only a warning


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_its_command_serves_until_terminated(unit, model_path, cache_dir, tmp_path):
    parser = configparser.ConfigParser(interpolation=None)
    parser.read(unit, encoding="utf-8")
    service = parser["Service"]
    cache = shutil.copytree(cache_dir, tmp_path / service["CacheDirectory"])
    shutil.rmtree(cache / "constraints", ignore_errors=True)
    settings = service["Environment"].replace("%C", str(tmp_path)).split()
    environment = os.environ | dict(each.split("=", 1) for each in settings)
    options = ["--model", model_path, "--port", "0", "--threads", "1"]
    *command, variable = service["ExecStart"].split()
    assert variable == "$TOKENTRIE_OPTIONS"
    environment["TOKENTRIE_API_KEY"] = "sesame"
    with (
        subprocess.Popen(
            [*command, *options], env=environment, stderr=subprocess.PIPE, text=True
        ) as process,
        httpx.Client(
            headers={"authorization": "Bearer sesame"}, timeout=120, trust_env=False
        ) as http,
    ):
        try:
            url = process.stderr.readline().split()[-1] + "/chat/completions"
            assert url.startswith("http://127.0.0.1:")
            body = {"messages": ask("Hi"), "max_tokens": 2}
            assert http.post(url, json=body).json()["choices"][0]["message"]["content"]
            body |= {"grammar": "root ::= [a-z]{9000}", "max_tokens": 8000, "stream": True}
            with http.stream("POST", url, json=body) as reply:
                process.terminate()
                assert b"model_closed" in reply.read()
            # systemd counts this as a clean exit.
            assert process.wait(int(service["TimeoutStopSec"])) == -signal.SIGTERM
            assert process.stderr.read() == ""
        finally:
            process.kill()
    assert any((cache / "constraints").iterdir())  # they are saved when the SDK closes

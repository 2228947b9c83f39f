import contextlib
import io
import json
import sys
from typing import NamedTuple

import pytest

from tokentrie.cli import main


class Run(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def records(self):
        return [json.loads(line) for line in self.out.split("\n")[:-1]]


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    """Runs a command in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        try:
            code = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            code = stop.code
        return Run(code, *capsys.readouterr())

    return run


@pytest.fixture
def generate(sdk, cli, monkeypatch):
    """`tokentrie generate` on the model that is loaded already."""
    shared = contextlib.nullcontext(sdk)
    monkeypatch.setattr("tokentrie.cli.arguments.SDK", lambda *_, **__: shared)
    return lambda *arguments, **options: cli("generate", *arguments, **options)


@pytest.fixture
def model_options(model_path, cache_dir):
    return ["--model", str(model_path), "--cache-dir", str(cache_dir), "--threads", "1"]

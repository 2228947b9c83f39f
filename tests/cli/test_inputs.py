import io
import random
from pathlib import Path

import pytest

from tokentrie import Skeleton, Span
from tokentrie.cli import inputs
from tokentrie.cli.arguments import build_parser


def constraint(option, source):
    arguments = build_parser().parse_args(["generate", f"--{option}", str(source)])
    return inputs.read_constraint(arguments)[option]


@pytest.mark.parametrize(
    ("option", "text", "expected"),
    [
        ("schema", '{\n"const": "café"\n}\n', {"const": "café"}),
        ("skeleton", '[\n{"kind": "number"}]', Skeleton([Span.number()])),
        ("grammar", 'root ::= a\na ::= "é"\n', 'root ::= a\na ::= "é"\n'),
        ("choices", "yes, café ,no\n", ("yes", "café", "no")),
        ("choices", "no, thanks\n\n café \n", ("no, thanks", "café")),
        ("choices", '"no, thanks",yes', ("no, thanks", "yes")),
        ("choices", 'yes, "say ""no"", then",5" nail', ("yes", 'say "no", then', '5" nail')),
        ("choices", '"no, thanks"\n"5"" nail"\n"a" b\n', ("no, thanks", '5" nail', '"a" b')),
        ("choices", '[" a,b"]', (" a,b",)),
    ],
)
def test_inline_text_and_files_from_any_system_agree(tmp_path, option, text, expected):
    assert constraint(option, text) == expected
    for data in (text.encode(), text.replace("\n", "\r\n").encode("utf-8-sig")):
        (tmp_path / "a,b").write_bytes(data)
        assert constraint(option, tmp_path / "a,b") == expected


@pytest.mark.parametrize(
    ("arguments", "data", "message"),
    [
        (["--schema", "missing.json"], b"", "neither a file nor"),
        (["--choices", "labels.txt"], b"", "neither a file nor"),
        (["--schema", "."], b"", "cannot read"),
        (["--schema", "file"], b'{\n"type": }', "--schema file: not valid JSON"),
        (["--schema", "file"], b"null", "schema"),
        (["--schema", "file"], b"[" * 100_000, "nested too deeply"),
        (["--schema", '{"maximum": NaN}'], b"", "NaN"),
        (["--schema", '{"type": "strung"}'], b"", "type"),
        (["--skeleton", '[{"kind": "colour"}]'], b"", "colour"),
        (["--grammar", "root ::= ("], b"", "--grammar"),
        (["--regex", "("], b"", "--regex"),
        (["--choices", "file"], b"yes;no", "at least two"),
        (["--choices", "file"], b'// labels\n["a", "b"]', "not valid JSON"),
        (["--choices", '"no, thanks,yes'], b"", "quote a choice"),
        (["--choices", '"no" thanks,yes'], b"", "quote a choice"),
        (["--choices", '"no, thanks"'], b"", "at least two"),
        (["--choices", "'no, thanks',yes"], b"", "double quotes"),
        (["--choices", "“no, thanks”,yes"], b"", "double quotes"),
        (["--choices", "[1, 2]"], b"", "each choice"),
        (["--choices", "file"], "é\nb".encode("cp1252"), "UTF-8"),
        (["--choices", "file"], "a\nb".encode("utf-16-le"), "UTF-8"),
        (["--system", "\udcff"], b"", "UTF-8"),
        (["--choices", "a,b", "--regex", "a"], b"", "not allowed with"),
        (["--system", "a", "--raw"], b"", "not allowed with"),
        (["--temperature", "nan"], b"", "temperature"),
        (["--threads", "0"], b"", "threads"),
        (["--jsonl", "missing"], b"", "cannot read missing"),
        (["--jsonl", "file", "prompt"], b"", "in the lines"),
        (["--jsonl", "--timeout", "1"], b"", "--timeout"),
        ([" "], b"", "the prompt is empty"),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_bad_input_is_reported_before_the_model_is_looked_for(cli, arguments, data, message):
    Path("file").write_bytes(data)
    run = cli("generate", "--model", "./missing.gguf", *arguments, stdin=b"Hello")
    assert (run.code, run.out) == (2, "")
    assert message in run.err


def test_lines_are_whole_however_they_arrive(monkeypatch):
    generator = random.Random(0)
    for _ in range(200):
        monkeypatch.setattr(inputs, "_BLOCK_BYTES", generator.randint(1, 9))
        data = bytes(generator.choices(b"ab\n", k=generator.randrange(30)))
        batches = inputs.arriving_lines(io.BytesIO(data))
        assert [line for batch in batches for line in batch] == data.splitlines()

"""The command line's grammar. Options that are left out are None, which the SDK fills in."""

import dataclasses
import os
from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tokentrie import SDK, __version__
from tokentrie.cache import default_cache_dir
from tokentrie.checks import parse_now
from tokentrie.errors import InputError
from tokentrie.models.sources import DEFAULT_MODEL
from tokentrie.options import Settings
from tokentrie.tasks.host import AUTO
from tokentrie.text_files import blaming, parse_json


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="tokentrie", description="Valid, typed answers from a local language model."
    )
    parser.add_argument("--version", action="version", version=f"tokentrie {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary, *parts in (
        ("generate", "answer a prompt, or JSON Lines of them", _generate, _model, _kernels),
        ("learn", "learn a task from labelled examples", _learn, _examples, _model, _kernels),
        ("label", "answer unlabelled texts, to be corrected", _label, _model, _kernels),
        ("eval", "score answers against labelled examples", _eval, _examples, _model, _kernels),
        ("pull", "download and convert a model, and print its path", _pull, _quantization),
        ("serve", "run an OpenAI-compatible server", _serve, _model, _kernels),
        ("cache", "show or empty the cache", _cache),
        ("doctor", "check this device and installation", _doctor),
        ("bench", "time a few requests on this device", _bench, _model),
    ):
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        for add in parts:
            add(command)
        command.add_argument(
            "--cache-dir",
            metavar="DIR",
            help="default: $TOKENTRIE_CACHE_DIR, or the user's cache folder",
        )
    return parser


def cache_root(arguments: Namespace) -> Path:
    given = arguments.cache_dir
    return default_cache_dir() if given is None else Path(os.path.expanduser(given))


def open_sdk(arguments: Namespace, *, repack: bool = True) -> SDK:
    """Commands with a task may never need the language model."""
    return SDK(
        arguments.model,
        n_ctx=arguments.n_ctx,
        threads=arguments.threads,
        n_gpu_layers=arguments.n_gpu_layers,
        cache_dir=cache_root(arguments),
        kernels=arguments.kernels,
        repack=repack and arguments.repack,
        quantization=arguments.quantization,
        preload=arguments.command != "learn" and not getattr(arguments, "task", None),
    )


def settings_of(arguments: Namespace) -> dict[str, Any]:
    """Those that were given, checked before the wait for the model."""
    names = (field.name for field in dataclasses.fields(Settings))
    given = {name: value for name in names if (value := getattr(arguments, name, None)) is not None}
    if "now" in given:
        given["now"] = parse_now(given["now"])
    if "min_probability" in given:
        with blaming("--min-probability"):
            given["min_probability"] = _thresholds(given["min_probability"])
    Settings(**given)
    return given


def _thresholds(text: str) -> object:
    if text.lstrip().startswith("{"):
        return parse_json(text)
    try:
        return float(text)
    except ValueError:
        raise InputError(f"{text!r:.80} is neither a number nor a JSON object") from None


def utf8(argument: str) -> str:
    """Python has decoded the argument by the locale."""
    try:
        return os.fsencode(argument).decode()
    except UnicodeError:
        raise ArgumentTypeError("the text is not UTF-8") from None


_MODEL_HELP = (
    "a GGUF file, a safetensors folder, org/repo[:QUANTIZATION] or org/repo/file.gguf; "
    f"default: {DEFAULT_MODEL}"
)


def _generate(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("prompt", nargs="?", type=utf8, help="read from standard input if absent or -")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--system", type=utf8, metavar="TEXT", help="a system message")
    add("--raw", action="store_true", help="continue the prompt, with no chat template")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--stream", action="store_true", help="print the answer as it is written")
    add("--jsonl", nargs="?", const="-", metavar="FILE", help="JSON Lines in (or stdin) and out")
    parser.add_argument("--stats", action="store_true", help="print counts and times on stderr")
    _constraint(parser, "free text")
    _settings(parser)


def _learn(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("file", nargs="?", metavar="FILE", help="examples, or - for stdin; --choices needs none")
    add("-o", "--output", required=True, metavar="TASK", help="the file to write")
    add("--encoder", default=AUTO, help="a model, or none; default: one for the language")
    add("--language", metavar="CODE", help="such as de or en-GB; default: that of the texts")
    add("--now", metavar="TIME", help="for examples with no now of their own; default: the clock")
    add("--with-examples", action="store_true", help="let the file hold text from the examples")
    add("--link-encoder", action="store_true", help="save the encoder's name, not its weights")
    _constraint(parser, "inferred", learnable=True)


def _label(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="TEXTS", help="one a line, or a file as for learn; - for standard input")
    add("--task", required=True, metavar="FILE", help="what `tokentrie learn` wrote")
    add("-o", "--output", metavar="FILE", help="CSV, or JSON Lines if it ends so; default: stdout")
    add("--top", type=int, metavar="N", help="write only the N that would teach most")
    add("--now", metavar="TIME", help="for texts with no now of their own; default: the clock")
    _texts(parser)


def _eval(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("file", nargs="?", metavar="FILE", help="JSON Lines or CSV; without, the task's own report")
    _constraint(parser, "inferred")
    _settings(parser)


def _texts(parser: ArgumentParser) -> Callable[..., object]:
    add = parser.add_argument_group("reading the file").add_argument
    add("--text", type=utf8, metavar="COLUMN", help="default: text, or the wordiest")
    add("--encoding", metavar="NAME", help="such as cp1252; default: UTF-8 or UTF-16")
    add("--skip-bad", action="store_true", help="go on without the rows that cannot be used")
    return add


def _examples(parser: ArgumentParser) -> None:
    add = _texts(parser)
    add("--expected", type=utf8, action="append", metavar="COLUMN", help="repeat for each field")
    add("--decimal", choices=(".", ","), metavar="MARK", help=". or , where 1,234 leaves it open")
    add("--date-order", choices=("day", "month"), help="which comes first in 03/05/2025")
    add = parser.add_argument_group("report").add_argument
    add("--html", metavar="FILE", help="also write it as a page")
    add("--json", action="store_true", help="print it as JSON")


def _constraint(parser: ArgumentParser, default: str, *, learnable: bool = False) -> None:
    group = parser.add_argument_group(f"constraint (one at most; with none, {default})")
    add = group.add_mutually_exclusive_group().add_argument
    add("--schema", metavar="FILE|JSON", help="a JSON Schema")
    add("--choices", metavar="FILE|A,B,C", help="a list, or a JSON object of descriptions")
    add("--skeleton", metavar="FILE|JSON", help="fixed text with typed gaps")
    add("--tools", metavar="FILE|JSON", help="a list of tools, as OpenAI defines them")
    if learnable:
        add("--teach", dest="task", metavar="TASK", help="teach this task the examples")
    else:
        add("--grammar", metavar="FILE|GBNF", help="a GBNF grammar")
        add("--regex", type=utf8, metavar="PATTERN", help="a pattern for the whole answer")
        add = parser.add_argument_group(
            "task (with it, a constraint has today's names)"
        ).add_argument
        add("--task", metavar="FILE", help="what `tokentrie learn` wrote")
        add("--aliases", metavar="FILE|JSON", help='such as {"living_room": ["lounge"]}')


def _settings(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("dates and times").add_argument
    add("--now", metavar="TIME", help="such as 2027-03-05T14:30; default: the device's clock")
    add("--language", metavar="CODE", help="such as de or en-GB; default: that of the text")
    add("--notes", action=BooleanOptionalAction, help="tell the model what such words stand for")
    parser.add_argument_group("calls").add_argument(
        "--min-probability",
        type=utf8,
        metavar="P|JSON",
        help='withhold calls under P; for single tools, as {"unlock": 0.9}; default: 0.5',
    )
    add = parser.add_argument_group("sampling and limits").add_argument
    add("--temperature", type=float, metavar="T", help="default: 0, the likeliest token")
    add("--top-k", type=int, metavar="K", help="draw from the K likeliest tokens")
    add("--top-p", type=float, metavar="P", help="draw from the likeliest tokens that add up to P")
    add("--min-p", type=float, metavar="P", help="drop tokens under P times the likeliest")
    add("--frequency-penalty", type=float, metavar="X", help="for each use of a token; default: 0")
    add("--presence-penalty", type=float, metavar="X", help="for a token once used; default: 0")
    add("--repeat-penalty", type=float, metavar="X", help="as llama.cpp's; default: 1")
    add("--seed", type=int, metavar="N", help="makes sampling repeatable")
    add("--prefill", type=utf8, metavar="TEXT", help="the start of the answer")
    add("--stop", type=utf8, action="append", metavar="TEXT", help="ends free text; repeatable")
    add("--thinking", choices=("auto", "on", "off"), help="for reasoning models; default: auto")
    add("--thinking-budget", type=int, metavar="N", help=f"default: {Settings().thinking_budget}")
    add("--max-tokens", type=int, metavar="N", help=f"default: {Settings().max_tokens}")
    add("--on-limit", choices=("raise", "close"), help="fail (default), or end the answer validly")
    add("--timeout", type=float, metavar="SECONDS", help="loading the model is not counted")


def _model(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--model", help=_MODEL_HELP)
    _quantization(parser)
    add("--threads", type=int, metavar="N", help="default: the big cores that this process may use")
    add("--n-ctx", type=int, metavar="N", help="the most tokens of prompt and answer together")
    add("--n-gpu-layers", type=int, default=0, metavar="N", help="default: 0; -1 for all")


def _quantization(parser: ArgumentParser) -> None:
    parser.add_argument("--quantization", metavar="TYPE", help="such as Q4_K_M; default: Q8_0")


def _kernels(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--no-kernels", dest="kernels", action="store_false", help="run stock llama.cpp only"
    )
    parser.add_argument(
        "--no-repack", dest="repack", action="store_false", help="leave weights in the mapped file"
    )


def _pull(parser: ArgumentParser) -> None:
    add = parser.add_mutually_exclusive_group().add_argument
    add("name", nargs="?", metavar="MODEL", help=_MODEL_HELP)
    add("--model", help="the same as MODEL")


def _serve(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--task",
        action="append",
        metavar="NAME.task",
        help="serve it as the model NAME; repeatable",
    )
    add("--host", default="127.0.0.1", help="default: %(default)s; beyond loopback, set a key")
    add("--port", type=int, default=8080, help="default: %(default)s")
    add("--api-key", metavar="KEY", help="default: $TOKENTRIE_API_KEY, which `ps` does not show")
    add("--allow-host", action="append", metavar="NAME", help="a Host header to accept; repeatable")


def _cache(parser: ArgumentParser) -> None:
    parser.add_argument("action", choices=("info", "clear"))
    parser.add_argument("--models", action="store_true", help="with clear: remove models too")


def _doctor(parser: ArgumentParser) -> None:
    parser.add_argument("--model", type=Path, metavar="FILE", help="also check this GGUF file")


def _bench(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--requests",
        type=int,
        default=8,
        metavar="N",
        help="timed requests of each kind, from 1 to 8; default: %(default)s",
    )

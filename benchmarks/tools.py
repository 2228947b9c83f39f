"""Tool calls against llama-server --jinja on the same file: how many are right, and how fast."""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import re
import statistics
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import psutil

from benchmarks import device_commands, llama_server
from benchmarks.common import MAX_TOKENS, Json, fresh_sdk, make_parser, progress, report, timed

Engine: TypeAlias = tuple[Callable[[Json], Json], int]
"""What answers a request with its `calls` and maybe a `probability`, and the id of its process."""


def _normal(value: Any) -> Any:
    if isinstance(value, str):
        return re.sub(r"[\s,./_*^-]", "", value).lower()
    return [_normal(item) for item in value] if isinstance(value, list) else value


def _is_option(value: Any, option: Any) -> bool:
    if isinstance(option, dict):
        return isinstance(value, dict) and _has_options(value, option)
    if isinstance(option, list):
        same_length = isinstance(value, list) and len(value) == len(option)
        return same_length and all(map(_is_option, value, option))
    return isinstance(value, bool) == isinstance(option, bool) and _normal(value) == _normal(option)


def _has_options(arguments: Json, options: Json) -> bool:
    return arguments.keys() <= options.keys() and all(
        any(_is_option(arguments[key], each) for each in right) if key in arguments else "" in right
        for key, right in options.items()
    )


def is_right(calls: Sequence[Json], expected: Sequence[Json]) -> bool:
    """Whether the calls are the expected ones, in any order."""
    if not calls or len(calls) != len(expected):
        return len(calls) == len(expected)
    return any(
        calls[0]["name"] == each["name"]
        and _has_options(calls[0]["arguments"], each["options"])
        and is_right(calls[1:], [*expected[:index], *expected[index + 1 :]])
        for index, each in enumerate(expected)
    )


def area_under_curve(right: Sequence[float], wrong: Sequence[float]) -> float | None:
    """The chance that a right answer has a higher probability than a wrong one."""
    pairs = [(a > b) + (a == b) / 2 for a, b in itertools.product(right, wrong)]
    return statistics.mean(pairs) if pairs else None


@contextlib.contextmanager
def ours(setup: Json) -> Iterator[Engine]:
    from tokentrie import TokenLimitError

    def answer(request: Json) -> Json:
        try:
            result = sdk.generate(request["messages"], tools=request["tools"], **options)
        except TokenLimitError:
            return {"calls": None}
        calls = [{"name": call.name, "arguments": call.arguments} for call in result.tool_calls]
        return {"calls": calls, "text": result.text, "probability": result.probability}

    options: Json = {"max_tokens": MAX_TOKENS}
    with (
        tempfile.TemporaryDirectory() as cache,
        fresh_sdk(setup["model"], setup["threads"], cache) as sdk,
    ):
        yield answer, os.getpid()


@contextlib.contextmanager
def peer(setup: Json) -> Iterator[Engine]:
    def answer(request: Json) -> Json:
        body = {"messages": request["messages"], "tools": request["tools"], **options}
        try:
            message = server.post("/v1/chat/completions", body)["choices"][0]["message"]
            made = [call["function"] for call in message.get("tool_calls") or ()]
            calls = [{**each, "arguments": json.loads(each["arguments"])} for each in made]
        except (OSError, ValueError):  # a call that was cut, or that the server cannot parse
            return {"calls": None}
        return {"calls": calls, "text": message.get("content")}

    options = {"max_tokens": MAX_TOKENS, "parallel_tool_calls": True, "temperature": 0}
    options |= {"samplers": ["top_k"], "top_k": 1}
    sizes = {"slots": 1, "context": 4096}
    with contextlib.closing(llama_server.start(setup | sizes, "--jinja")) as server:
        yield answer, server.process.pid


def _cpu_ms(pid: int) -> float:
    return 1e3 * sum(psutil.Process(pid).cpu_times()[:2])


def answer_all(
    engine: contextlib.AbstractContextManager[Engine], requests: list[Json], saved: Path | None
) -> list[Json]:
    """Each answer, with its `ms`. Those in the file `saved` are reused, and new ones added."""
    known: Json = json.loads(saved.read_text()) if saved and saved.exists() else {}
    keys = [json.dumps([request["messages"], request["tools"]]) for request in requests]
    if missing := {key: each for key, each in zip(keys, requests, strict=True) if key not in known}:
        with engine as (answer, pid):
            answer(device_commands.TUNING[0])  # reads the weights in
            for key, request in missing.items():
                before = _cpu_ms(pid)
                ms, found = timed(answer, request)
                known[key] = {**found, "ms": ms, "CPU ms": _cpu_ms(pid) - before}
                if saved:
                    saved.write_text(json.dumps(known))
    return [known[key] for key in keys]


def summary(requests: list[Json], answers: list[Json]) -> Json:
    kinds = [request["kind"] for request in requests]
    right = [
        answer["calls"] is not None and is_right(answer["calls"], request["calls"])
        for request, answer in zip(requests, answers, strict=True)
    ]
    counted = list(itertools.compress(kinds, right))
    chances: dict[bool, list[float]] = {True: [], False: []}
    for answer, is_good in zip(answers, right, strict=True):
        if "probability" in answer:
            chances[is_good].append(answer["probability"])
    return {
        **{kind: f"{counted.count(kind)}/{kinds.count(kind)}" for kind in dict.fromkeys(kinds)},
        "right": statistics.mean(map(float, right)),
        "AUC": area_under_curve(chances[True], chances[False]),
        **{key: statistics.mean(answer[key] for answer in answers) for key in ("ms", "CPU ms")},
    }


def main() -> None:
    parser = make_parser(__doc__, workloads=False)
    parser.add_argument("requests", help='a JSON Lines file, "held-out" or "tuning"')
    parser.add_argument("--llama-server", help="its executable; without it only we are measured")
    parser.add_argument("--server-flags", default="", help="more flags for it")
    parser.add_argument("--every", type=int, default=1, help="take every nth request")
    parser.add_argument("--peer-answers", type=Path, help="a file that keeps them for later runs")
    parser.add_argument("--our-answers", type=Path, help="likewise")
    arguments = parser.parse_args()
    own = {"held-out": device_commands.HELD_OUT, "tuning": device_commands.TUNING}
    if (requests := own.get(arguments.requests)) is None:
        with open(arguments.requests, encoding="utf-8") as lines:
            requests = [json.loads(line) for line in lines]
    requests, setup = requests[:: arguments.every], vars(arguments)
    engines = {"tokentrie": (ours(setup), arguments.our_answers)}
    if arguments.llama_server:
        engines["llama-server"] = peer(setup), arguments.peer_answers
    rows = []
    for name, (engine, saved) in engines.items():
        progress(name)
        rows.append({"engine": name, **summary(requests, answer_all(engine, requests, saved))})
    report(rows, arguments.json)


if __name__ == "__main__":
    main()

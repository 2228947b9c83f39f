"""Where forced runs and warm prompts help least, against the peers' servers."""

from __future__ import annotations

import contextlib
import json
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean, median
from typing import Final

from benchmarks import engines, llama_server
from benchmarks.common import (
    Json,
    add_selection,
    fresh_sdk,
    load_workload,
    make_parser,
    progress,
    report,
)

_ENGINES: Final = (
    *("tokentrie", "llama-server", "ik"),
    *("llama-server-no-flash", "llama-server-ngram-no-flash", "ik-drafts"),
)
_SAMPLED: Final = {"temperature": 0.8, "top_k": 40, "top_p": 0.95, "min_p": 0.05, "seed": 1}
_TOPICS: Final = ("the history of maps", "how bread is made", "life in the deep sea", "glaciers")
_FIRST_ANSWER: Final = """
import json, sys, tokentrie
setup, request = json.load(sys.stdin)
sdk = tokentrie.SDK(setup["model"], threads=setup["threads"], cache_dir=setup["cache"])
print(sdk.generate(request["messages"], choices=request["choices"]).stats.reused_tokens, flush=True)
"""


def _ask(text: str, **options: object) -> Json:
    return {"messages": [{"role": "user", "content": text}], "options": options}


def _long_prompt(number: int) -> Json:
    """About 3,000 tokens on SmolLM2."""
    draw = random.Random(number)
    entries = [
        f"Crate {draw.randrange(1000)} of {draw.choice(('pears', 'nails', 'wool', 'salt'))} "
        f"left by {draw.choice(('rail', 'road', 'sea'))} and weighed {draw.randrange(90)} kilos."
        for _ in range(148)
    ]
    question = "How did the last crate travel?"
    return _ask("\n".join([*entries, question])) | {"choices": ["rail", "road", "sea"]}


def requests_for(case: str, folder: Path, count: int) -> list[Json]:
    """The first is not timed."""
    if case == "sampled-json":
        envelopes = load_workload(folder, "envelope")[: 1 + 2 * count]
        return [request | {"options": _SAMPLED} for request in envelopes]
    if case == "long-prompt":
        requests = [_long_prompt(number) for number in range((count + 1) // 2)]
    else:
        options = {"max_tokens": 300} if case == "free-text" else {"max_tokens": 150, **_SAMPLED}
        requests = [_ask(f"Write a long essay on {topic}.", **options) for topic in _TOPICS[:count]]
    return [_ask("Hello.", max_tokens=2), *requests]


def race(case: str, setup: Json, requests: list[Json], names: list[str]) -> Iterator[Json]:
    requests, room = engines.prepare(setup["model"], requests)
    rows = []
    # A long prompt is fastest with flash attention, and drafts cannot shorten it.
    for engine in [name for name in names if case != "long-prompt" or name in _ENGINES[:3]]:
        outcome = engines.run(engine, setup | room, requests)
        replies = outcome["replies"][1:]
        row: Json = {"case": case, "engine": engine, "ms": fmean(reply["ms"] for reply in replies)}
        row["prompt tokens"] = fmean(request["prompt_size"] for request in requests[1:])
        if case.endswith("text"):  # answers may end early, so tokens are what is compared
            row["ms a token"] = row["ms"] / fmean(reply["tokens"] for reply in replies)
        rows.append(row | {"peak MiB": outcome["peak_mib"]})
        progress(f"{case}, {engine}: {row['ms']:.0f} ms")
    costs = [row["ms a token" if case.endswith("text") else "ms"] for row in rows]
    for row, cost in zip(rows, costs, strict=True):
        yield row | {"times tokentrie's": cost / costs[0]}


def first_answers(setup: Json, requests: list[Json]) -> Iterator[Json]:
    """From process start to answer. The first request only provides the stored prefixes."""
    (first, *requests), room = engines.prepare(setup["model"], requests)
    setup, flags = setup | room, ("--slot-save-path", setup["cache"])
    slot = {"filename": "slot"}
    with fresh_sdk(setup["model"], setup["threads"], setup["cache"]) as sdk:
        if not sdk.warm(first["messages"][:-1], persist=True):
            raise RuntimeError("the prefix was not stored")
    with contextlib.closing(llama_server.start(setup, *flags)) as server:
        server.post("/completion", llama_server.completion(first))
        server.post("/slots/0?action=save", slot)

    def ours(request: Json) -> tuple[float, int]:
        command = [sys.executable, "-c", _FIRST_ANSWER]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            assert process.stdin
            assert process.stdout
            process.stdin.write(json.dumps([setup, request]).encode())
            process.stdin.close()
            reused = int(process.stdout.readline())
            return time.perf_counter(), reused

    def theirs(request: Json, restore: bool) -> tuple[float, int]:
        with contextlib.closing(llama_server.start(setup, *flags)) as server:
            if restore:
                server.post("/slots/0?action=restore", slot)
            reply = server.post("/completion", llama_server.completion(request))
            return time.perf_counter(), reply["timings"]["cache_n"]

    names = ("tokentrie, persisted prefix", "llama-server, cold", "llama-server, restored slot")
    runs: dict[str, list[tuple[float, int]]] = {name: [] for name in names}
    for request in requests:
        for name in names:
            start = time.perf_counter()
            end, reused = ours(request) if name == names[0] else theirs(request, name == names[2])
            runs[name].append((1e3 * (end - start), reused))
    times = {name: median(ms for ms, _ in found) for name, found in runs.items()}
    for name, ms in times.items():
        yield {
            "case": "new-process",
            "engine": name,
            "ms": ms,
            "times tokentrie's": ms / times[names[0]],
            "reused tokens": runs[name][0][1],
        }


def main() -> None:
    parser = make_parser(__doc__)
    engines.add_programs(parser)
    add_selection(parser, "--engines", _ENGINES)
    cases = ("free-text", "long-prompt", "sampled-text", "sampled-json", "new-process")
    add_selection(parser, "--only", cases)
    parser.add_argument("--requests", type=int, default=2, choices=range(1, len(_TOPICS) + 1))
    arguments = parser.parse_args()
    names = [name for name in arguments.engines if engines.can_run(name, arguments)]
    rows: list[Json] = []
    with tempfile.TemporaryDirectory() as cache:
        setup = engines.setup_from(arguments, cache)
        for case in arguments.only:
            if case == "new-process":
                route = load_workload(arguments.workloads, "route")[: 1 + arguments.requests]
                rows += first_answers(setup, route) if arguments.llama_server else ()
            else:
                requests = requests_for(case, arguments.workloads, arguments.requests)
                rows += race(case, setup, requests, names)
    report(rows, arguments.json)


if __name__ == "__main__":
    main()

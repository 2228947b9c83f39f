"""What each feature costs or saves against the plain way to do the same.

Every side has an SDK of its own, so none has seen a request before.
"""

from __future__ import annotations

import contextlib
import functools
import json
import math
import subprocess
import sys
import tempfile
import time
from argparse import Namespace
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from statistics import fmean
from typing import Any, Final

from benchmarks.common import (
    Json,
    add_selection,
    fresh_sdk,
    load_workload,
    make_parser,
    number_prefixes,
    options_of,
    report,
    timed,
    with_text,
)
from benchmarks.llama_server import Server
from benchmarks.passes import Passes
from benchmarks.scoring import closed_object
from tokentrie import SDK, Request
from tokentrie.constraints._automaton import Automaton
from tokentrie.decode.query import common_length

Way = Callable[[Json], Any]

_ROOM: Final[Json] = {"max_tokens": 2048}
_PAUSE: Final = 0.02  # seconds, for the last side's threads to stop spinning


def _roomy(request: Json) -> Json:
    return options_of(request) | _ROOM | request.get("options", {})


class Sides(contextlib.ExitStack):
    """Opens the ways to answer a request."""

    def __init__(self, arguments: Namespace, cache: str) -> None:
        super().__init__()
        self._model, self._threads, self._cache = arguments.model, arguments.threads, cache

    def sdk(self) -> SDK:
        return self.enter_context(fresh_sdk(self._model, self._threads, self._cache))

    def _command(self, *words: str) -> list[str]:
        flags = ["--model", self._model, "--threads", str(self._threads)]
        return [sys.executable, "-m", "tokentrie", *words, *flags, "--cache-dir", self._cache]

    def generate(self) -> Way:
        sdk = self.sdk()
        return lambda r: sdk.generate(r["messages"], **_roomy(r)).text

    def stream(self) -> Way:
        sdk = self.sdk()

        def answer(request: Json) -> Any:
            last: Any = deque(sdk.stream(request["messages"], **_roomy(request)), 1)
            return last[0].text

        return answer

    def bound(self) -> Way:
        sdk = self.sdk()
        if isinstance(sdk.compile(schema=_bounded({"type": "string"})).language, Automaton):
            raise RuntimeError("the bound no longer needs llguidance")
        return lambda r: sdk.generate(r["messages"], schema=_bounded(r["schema"]), **_ROOM).text

    def server(self) -> Way:
        server = self.enter_context(contextlib.closing(Server(self._command("serve"))))

        def answer(request: Json) -> Any:
            body = {"model": "any", "messages": request["messages"], "temperature": 0}
            body |= _ROOM | request.get("options", {}) | {"describe": False}  # as `generate`
            if schema := request.get("schema"):
                form = {"name": "answer", "schema": schema}
                body["response_format"] = {"type": "json_schema", "json_schema": form}
            return server.post("/v1/chat/completions", body)["choices"][0]["message"]["content"]

        return answer

    def jsonl(self) -> Way:
        pipe, command = subprocess.PIPE, self._command("generate", "--jsonl")
        process = self.enter_context(
            subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, text=True)
        )

        def answer(request: Json) -> Any:
            assert process.stdin
            assert process.stdout
            line = {"messages": request["messages"], **_roomy(request)}
            print(json.dumps(line), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())["text"]

        return answer

    def rank(self) -> Way:
        sdk = self.sdk()
        return lambda request: sdk.rank(request["messages"], request["choices"])[0][0]

    def one_by_one(self, *, kernels: bool) -> Way:
        """The whole prompt cached, and one pass for each label."""
        model = Passes(self._model, self._threads, self._cache, kernels=kernels, cells=2048)
        self.callback(model.close)
        vocabulary, cached = model.tokenizer.vocabulary, list[int]()

        def score(label: str) -> float:
            tokens = vocabulary.tokenize(label.encode())
            wanted = [*([token] for token in tokens), vocabulary.end_tokens]
            rows = model.logits([cached[-1], *tokens], len(cached) - 1)
            return sum(
                math.log(sum(math.exp(row[t] - total) for t in options) or sys.float_info.min)
                for row, options in zip(rows, wanted, strict=True)
                for total in [model.everything.log_total(row)]
            )

        def answer(request: Json) -> Any:
            prompt = model.prompt(request)
            shared = common_length(prompt, cached)
            model.feed(prompt[shared:], shared)
            cached[:] = prompt
            return max(request["choices"], key=score)

        return answer


def _bounded(schema: Json) -> Json:
    if "properties" in schema:
        return schema | {"properties": {k: _bounded(v) for k, v in schema["properties"].items()}}
    return schema | {"maxLength": 200} if "string" in schema["type"] else schema


def row(name: str, base: str, size: str, times: Sequence[float], same: Sequence[bool]) -> Json:
    return {
        "feature": name,
        "against": base,
        "input": size,
        "ms": times[1],
        "against ms": times[0],
        "ratio": times[1] / times[0],
        "same answers": f"{sum(same)}/{len(same)}",
    }


def take_turns(ways: dict[str, Way], size: str, requests: Sequence[Json]) -> Iterator[Json]:
    """Compares each way with the first, request by request. Cold requests are not counted."""
    runs: dict[str, list[tuple[float, Any]]] = {name: [] for name in ways}
    order = deque(ways)
    for request in requests:
        order.rotate()
        for name in order:
            time.sleep(_PAUSE)
            run = timed(ways[name], request)
            runs[name] += [] if request["cold"] else [run]
    base, *others = ways
    for name in others if runs[base] else ():
        times = [fmean(ms for ms, _ in runs[side]) for side in (base, name)]
        same = [one[1] == other[1] for one, other in zip(runs[base], runs[name], strict=True)]
        yield row(name, base, size, times, same)


def tenfold(requests: Sequence[Json], number: int) -> Json:
    """Ten messages in one, and ten times the fields."""
    texts = [requests[(10 * number + i) % len(requests)]["messages"][-1] for i in range(10)]
    fields = requests[0]["schema"]["properties"].items()
    schema = closed_object({f"{key}_{i}": value for i in range(10) for key, value in fields})
    joined = with_text(requests[0], " ".join(text["content"] for text in texts))
    return joined | {"schema": schema, "cold": number == 0}


def wrappers(sides: Sides, arguments: Namespace, names: Sequence[str]) -> Iterator[Json]:
    requests = number_prefixes(load_workload(arguments.workloads, "extract"))
    ways = {name: getattr(sides, name)() for name in ("generate", *names)}
    count = sum(request["cold"] for request in requests) + arguments.requests
    yield from take_turns(ways, "usual", requests[:count])
    if arguments.large:
        large = [tenfold(requests, number) for number in range(arguments.large + 1)]
        yield from take_turns(ways, "tenfold", large)


def rank(sides: Sides, arguments: Namespace) -> Iterator[Json]:
    requests = number_prefixes(load_workload(arguments.workloads, "route"))
    count, labels = 2 + arguments.requests // 8, requests[0]["choices"]
    for name, kernels in (("stock kernels", False), ("our kernels", True)):
        ways = {f"one by one, {name}": sides.one_by_one(kernels=kernels), "rank": sides.rank()}
        yield from take_turns(ways, f"{len(labels)} labels", requests[:count])
    if arguments.large:
        more = [f"{label}_{number}" for label in labels for number in range(10)]
        yield from take_turns(ways, f"{len(more)} labels", [requests[count] | {"choices": more}])


def many(sides: Sides, arguments: Namespace) -> Iterator[Json]:
    first, *requests = (
        Request(request["messages"], **options_of(request))
        for request in load_workload(arguments.workloads, "call")[: 1 + 2 * arguments.requests]
    )
    looping, batching = sides.sdk(), sides.sdk()
    for sdk in (looping, batching):
        sdk.generate(first.prompt, **first.options)
    loop, expected = timed(lambda: [looping.generate(r.prompt, **r.options) for r in requests])
    batch, found = timed(functools.partial(batching.generate_many, requests))
    same = [one.text == other.text for one, other in zip(expected, found, strict=True)]
    yield row("generate_many", "a loop", "usual", [loop / len(same), batch / len(same)], same)


def main() -> None:
    parser = make_parser(__doc__)
    add_selection(parser, "--only", ("bound", "stream", "server", "jsonl", "many", "rank"))
    parser.add_argument(
        "--requests", type=int, default=32, help="twice as many for many, an eighth for rank"
    )
    parser.add_argument("--large", type=int, default=2, help="requests of tenfold size")
    arguments = parser.parse_args()
    jobs = [job for job in (many, rank) if job.__name__ in arguments.only]
    if names := [name for name in arguments.only if name not in ("many", "rank")]:
        jobs.insert(0, functools.partial(wrappers, names=names))
    rows: list[Json] = []
    with tempfile.TemporaryDirectory() as cache:
        for job in jobs:
            with Sides(arguments, cache) as sides:
                rows += job(sides, arguments)
    report(rows, arguments.json)


if __name__ == "__main__":
    main()

"""How requests that overlap in time get on: a short one beside a long one, and eight clients."""

from __future__ import annotations

import tempfile
import threading
from argparse import Namespace
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from statistics import fmean
from typing import Final

from benchmarks.common import (
    Json,
    add_selection,
    load_workload,
    make_parser,
    number_prefixes,
    options_of,
    report,
    timed,
)
from benchmarks.features import Sides, Way, row
from tokentrie import Request

CLIENTS: Final = 8
_HEAD_START: Final = 0.3  # seconds for the long answer to get under way


def _long(number: int) -> Json:
    messages = [{"role": "user", "content": f"Write a very long story about lighthouse {number}."}]
    return {"messages": messages, "options": {"max_tokens": 300}}


def _during_long_answers(way: Way, requests: Sequence[Json]) -> list[tuple[float, str]]:
    """One long answer follows another for as long as the requests last."""
    stop = threading.Event()

    def keep_busy() -> None:
        number = 0
        while not stop.is_set():
            way(_long(number := number + 1))

    with ThreadPoolExecutor(1) as pool:
        busy = pool.submit(keep_busy)
        runs = [timed(way, request) for request in requests if not stop.wait(_HEAD_START)]
        stop.set()
        busy.result()
    return runs


def overtaking(sides: Sides, arguments: Namespace) -> Iterator[Json]:
    requests = number_prefixes(load_workload(arguments.workloads, "extract"))
    warm = [request for request in requests if not request["cold"]][: arguments.short]
    for name in ("generate", "server"):
        alone, beside = (getattr(sides, name)() for _ in range(2))
        for way in (alone, beside):
            for request in requests:
                if request["cold"]:
                    way(request)
        runs = [timed(alone, request) for request in warm], _during_long_answers(beside, warm)
        times = [fmean(ms for ms, _ in side) for side in runs]
        same = [one[1] == other[1] for one, other in zip(*runs, strict=True)]
        yield row(f"{name} during a 300-token answer", "alone", "extract", times, same)


def clients(sides: Sides, arguments: Namespace) -> Iterator[Json]:
    for workload in ("call", "extract"):
        first, *requests = load_workload(arguments.workloads, workload)[: 1 + arguments.requests]
        sdk, server = sides.sdk(), sides.server()
        sdk.generate(first["messages"], **options_of(first))
        server(first)
        batch = [Request(request["messages"], **options_of(request)) for request in requests]
        many, expected = timed(sdk.generate_many, batch)
        with ThreadPoolExecutor(CLIENTS) as pool:
            served, found = timed(list, pool.map(server, requests))
        same = [one.text == other for one, other in zip(expected, found, strict=True)]
        times = [many / len(same), served / len(same)]
        yield row(f"{CLIENTS} server clients", "generate_many", workload, times, same)


def main() -> None:
    parser = make_parser(__doc__)
    add_selection(parser, "--only", ("overtaking", "clients"))
    parser.add_argument("--short", type=int, default=12, help="requests that overtake")
    parser.add_argument("--requests", type=int, default=64, help="for the clients")
    arguments = parser.parse_args()
    rows: list[Json] = []
    with tempfile.TemporaryDirectory() as cache:
        for job in (overtaking, clients):
            with Sides(arguments, cache) as sides:
                rows += job(sides, arguments) if job.__name__ in arguments.only else ()
    report(rows, arguments.json)


if __name__ == "__main__":
    main()

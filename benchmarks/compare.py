"""Runs workloads through tokentrie and its peers, one process at a time.

If the JSON file exists and has the same settings, the new runs are added to it.
"""

from __future__ import annotations

import json
import os
import tempfile
from pathlib import Path
from statistics import geometric_mean

from benchmarks import engines
from benchmarks.common import Json, load_workload, make_parser, progress, table, workload_names
from benchmarks.scoring import summarize


def select(requests: list[Json], warm: int, streamed: int, skip: int = 0) -> list[Json]:
    """Every cold request, then warm ones, of which the last few are streamed."""
    cold = [request for request in requests if request["cold"]]
    rest = [request for request in requests[skip:] if not request["cold"]][: warm + streamed]
    plain = len(rest) - min(streamed, max(len(rest) - warm, len(rest) // 3))
    return cold + rest[:plain] + [request | {"streamed": True} for request in rest[plain:]]


def speedups(results: Json) -> Json:
    """For each engine and workload, the best peer's mean over the engine's."""
    ratios: Json = {}
    for workload, runs in results.items():
        peers = [run["mean ms"] for engine, run in runs.items() if engine in engines.PEERS]
        for engine, run in runs.items() if peers else ():
            ratios.setdefault(engine, {})[workload] = min(peers) / run["mean ms"]
    return ratios


def print_tables(results: Json) -> None:
    for workload, runs in results.items():
        rows = [{"engine": engine, **run} for engine, run in runs.items()]
        print(f"### {workload}\n\n{table(rows)}")
    rows = [
        {"engine": engine, **ratios}
        | {
            "geometric mean": geometric_mean(ratios.values())
            if len(ratios) == len(results)
            else None
        }
        for engine, ratios in speedups(results).items()
    ]
    if rows:
        print(f"### Speed against the best peer, warm\n\n{table(rows)}")


def main() -> None:
    names = [*engines.OURS, *engines.PEERS]
    parser = make_parser(__doc__)
    engines.add_programs(parser)
    parser.add_argument("--guidance", type=os.path.abspath, help="a Python that has guidance")
    parser.add_argument("--engines", nargs="*", choices=names, help="default: all that can run")
    parser.add_argument("--only", nargs="+", metavar="WORKLOAD")
    parser.add_argument("--requests", type=int, default=20, help="warm ones in each workload")
    parser.add_argument("--streamed", type=int, default=4, help="more, to time the first field")
    parser.add_argument("--skip", type=int, default=0, help="time none of the first so many")
    arguments = parser.parse_args()
    missing = {name for name in names if not engines.can_run(name, arguments)}
    chosen = (
        [n for n in names if n not in missing] if arguments.engines is None else arguments.engines
    )
    if lacking := missing.intersection(chosen):
        parser.error(f"{min(lacking)} needs --llama-server, --ik-server, --guidance or --labelled")

    settings = {key: vars(arguments)[key] for key in ("threads", "requests", "streamed", "skip")}
    settings |= {"model": Path(arguments.model).name, "isa": os.environ.get("TOKENTRIE_ISA")}
    record: Json = {"settings": settings, "results": {}}
    if arguments.json and arguments.json.exists():
        record = json.loads(arguments.json.read_text())
        if record["settings"] != settings:
            parser.error(f"{arguments.json} was made with {record['settings']}")

    with tempfile.TemporaryDirectory() as cache:
        setup = engines.setup_from(arguments, cache)
        for workload in arguments.only or workload_names(arguments.workloads):
            requests, room = engines.prepare(
                arguments.model, load_workload(arguments.workloads, workload)
            )
            requests = select(requests, arguments.requests, arguments.streamed, arguments.skip)
            for engine in chosen:
                if engine == "learned" and workload not in ("route", "extract"):
                    continue
                python = arguments.guidance if engine == "guidance" else None
                outcome = engines.run(engine, setup | room, requests, python)
                run = summarize(requests, outcome["replies"]) | {"peak MiB": outcome["peak_mib"]}
                record["results"].setdefault(workload, {})[engine] = run
                kernels = " ".join(outcome["replies"][-1].get("kernels", ()))
                progress(f"{workload}, {engine}: {run['mean ms']:.0f} ms {kernels}")
                if arguments.json:
                    arguments.json.write_text(json.dumps(record, indent=1))
    print_tables(record["results"])


if __name__ == "__main__":
    main()

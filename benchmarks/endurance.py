"""Memory and validity over many mixed requests, and speed while another program holds a core."""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import random
import re
import subprocess
import sys
import tempfile
from argparse import Namespace
from collections import Counter
from collections.abc import Callable
from statistics import fmean
from typing import Any, Final

import tokentrie
from benchmarks.common import (
    Json,
    add_selection,
    fresh_sdk,
    load_workload,
    make_parser,
    memory_mib,
    number_prefixes,
    options_of,
    progress,
    table,
    timed,
)
from benchmarks.scoring import closed_object, is_valid, percentile
from tokentrie.eliza import build_token_tree_descriptor

_WORDS: Final = "apple river chair lamp cloud seven north train paper stone café music".split()  # noqa: SIM905
_KINDS: Final = (
    *("schema", "schema", "bounds", "skeleton", "choices", "token_tree"),
    *("regex", "grammar", "tools", "text"),
)
_USES: Final = (*["generate"] * 5, "stream", "stream", "many", "abandon", "error")


def draw_constraint(draw: random.Random, sdk: tokentrie.SDK) -> tuple[Json, Callable[[Any], bool]]:
    """Options, and a judge of the result that owes nothing to tokentrie."""
    kind = draw.choice(_KINDS)
    names = [f"{word}_{draw.randrange(100)}" for word in draw.sample(_WORDS, draw.randint(1, 3))]
    fields: list[Json] = [{"type": "boolean"}, {"enum": names}, {"type": ["string", "null"]}]
    fields += [{"type": "integer"}, {"type": "array", "items": {"type": "number"}}]
    if kind == "bounds":
        most = draw.randint(2, 30)
        fields = [{"type": "integer", "minimum": 1, "maximum": most}]
        fields += [{"type": "string", "maxLength": most}, {"type": "string", "pattern": "^[a-z]+$"}]
    schema = {"schema": closed_object({name: draw.choice(fields) for name in names})}
    if kind in ("schema", "bounds"):
        return schema, lambda result: is_valid(schema, result.text)
    if kind == "tools":
        tool = {"type": "function", "function": {"name": "act", "parameters": schema["schema"]}}
        return (
            {"tools": [tool], "tool_choice": "required"},
            lambda result: (
                bool(result.tool_calls)
                and all(is_valid(schema, json.dumps(call.arguments)) for call in result.tool_calls)
            ),
        )
    if kind == "skeleton":
        span = {"kind": draw.choice(("boolean", "number", "free-string")), "key": names[0]}
        opening, closing = ({"kind": "literal", "value": v} for v in (f'{{"{names[0]}": ', "}"))
        skeleton = {"skeleton": {"spans": [opening, span, closing]}}
        return skeleton, lambda result: is_valid(skeleton, result.text)
    if kind == "choices":
        return {"choices": names}, lambda result: result.text in names
    if kind == "token_tree":
        tree = build_token_tree_descriptor("name", names, sdk.tokenize)
        return {"token_tree": tree}, lambda result: result.text in names
    if kind == "text":
        return {"max_tokens": 8}, lambda result: isinstance(result.text, str)
    pattern = f"({'|'.join(names)})-[0-9]{{2}}"
    grammar = f'root ::= ({" | ".join(f"{name!r}" for name in names)}) "-" [0-9]{{2}}'
    source = pattern if kind == "regex" else grammar.replace("'", '"')
    return {kind: source}, lambda result: bool(re.fullmatch(pattern, result.text))


def one_request(draw: random.Random, sdk: tokentrie.SDK) -> str:
    """Returns what became of it."""
    constraint, judge = draw_constraint(draw, sdk)
    options: Any = {"max_tokens": 72, "on_limit": "close", **constraint}
    options |= {"temperature": draw.choice((0, 0, 0.8)), "seed": draw.randrange(1000)}
    system = {"role": "system", "content": f"You are clerk {draw.randrange(12)}. Answer briefly."}
    prompt = [system, {"role": "user", "content": " ".join(draw.choices(_WORDS, k=5))}]
    use = draw.choice(_USES)
    if use == "abandon":
        list(itertools.islice(sdk.stream(prompt, **options), 2))
        return "abandoned streams"
    if use == "error":
        faults: list[Any] = [{"choices": []}, {"regex": "("}, {"timeout": 0.01}]
        faults += [{"regex": "[a-z]{400}", "max_tokens": 2}]
        with contextlib.suppress(tokentrie.Error):
            sdk.generate(prompt, **draw.choice(faults))
            return "bad requests answered"
        return "bad requests refused"
    try:
        if use == "many":
            results: Any = sdk.generate_many([prompt, prompt[1:]], **options)
        elif use == "stream":
            results = list(sdk.stream(prompt, **options))[-1:]
        else:
            results = [sdk.generate(prompt, **options)]
    except tokentrie.Error as error:
        progress(f"{error!r} for {options}")
        return "unexpected errors"
    if all(map(judge, results)):
        return "valid"
    progress(f"invalid: {[result.text for result in results]} for {options}")
    return "invalid"


def mixed(arguments: Namespace, cache: str) -> list[Json]:
    draw, counts = random.Random(0), Counter({"valid": 0, "invalid": 0, "unexpected errors": 0})
    warm_up, sizes = arguments.warm_up, []
    with fresh_sdk(arguments.model, arguments.threads, cache) as sdk:
        for number in range(1, warm_up + arguments.requests + 1):
            counts[one_request(draw, sdk)] += 1
            sizes.append(memory_mib(os.getpid(), "VmRSS"))
            if number % 100 == 0:
                progress(f"{number} requests: {sizes[-1]:.1f} MiB")
    memory = {f"MiB after {warm_up}": sizes[warm_up - 1], "MiB at the end": sizes[-1]}
    return [{**counts, **memory, "growth %": 100 * (sizes[-1] / sizes[warm_up - 1] - 1)}]


def busy(arguments: Namespace, cache: str) -> list[Json]:
    requests = number_prefixes(load_workload(arguments.workloads, "envelope"))
    rows: list[Json] = []
    for name, threads in (("idle, one thread", 1), ("one core busy, default threads", None)):
        with fresh_sdk(arguments.model, threads, cache) as sdk, contextlib.ExitStack() as stack:
            sdk.generate(requests[0]["messages"], **options_of(requests[0]))
            if threads is None:  # it starts under a running SDK, which has to notice
                spinner = subprocess.Popen([sys.executable, "-c", "while True: pass"])
                stack.enter_context(spinner)
                stack.callback(spinner.kill)
            times = [
                timed(sdk.generate, request["messages"], **options_of(request))[0]
                for request in requests[1 : 1 + arguments.busy_requests]
            ]
        rows.append({"machine": name, "mean ms": fmean(times), "p95 ms": percentile(times, 95)})
    return [row | {"ratio": row["mean ms"] / rows[0]["mean ms"]} for row in rows]


def main() -> int:
    parser = make_parser(__doc__)
    add_selection(parser, "--only", ("mixed", "busy"))
    parser.add_argument("--requests", type=int, default=2000)
    parser.add_argument("--warm-up", type=int, default=1000, help="more, while the caches fill")
    parser.add_argument("--busy-requests", type=int, default=30)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as cache:
        jobs = [job for job in (mixed, busy) if job.__name__ in arguments.only]
        results = {job.__name__: job(arguments, cache) for job in jobs}
    print("\n".join(map(table, results.values())))
    if arguments.json:
        arguments.json.write_text(json.dumps(results, indent=1))
    return any(row["invalid"] or row["unexpected errors"] for row in results.get("mixed", ()))


if __name__ == "__main__":
    sys.exit(main())

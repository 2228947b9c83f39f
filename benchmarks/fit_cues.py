"""Fits the drafter's starting weights to a model's decisions, and prints cue_weights.py.

It answers the first 20 requests of each workload, and 6 of free text. The decisions come from a
running drafter, so the fit varies a little with the present weights and the device's cost curve.
The shipped weights are in tokentrie/decode/drafts/cue_weights.py.
"""

from __future__ import annotations

import argparse
import json
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Final, NamedTuple
from unittest import mock

import numpy as np

from benchmarks.common import SHIPPED, Json, load_workload, options_of, progress, workload_names
from tokentrie import SDK
from tokentrie.decode.drafts import cue_weights
from tokentrie.decode.drafts.guesses import Forecast, Guesser

FREE_TEXT: Final = (
    "Fix the spelling: The comittee will meet on Wensday to discus the new libary.",
    "Explain in two sentences why the sea is salty.",
    "Summarize: The 8:15 train to Leeds is cancelled today. A bus leaves Station Road at 8:40.",
    "Write a short note that thanks Priya for watering the plants.",
    "List three things to pack for a day in the mountains.",
    "Write a Python function that returns the larger of two numbers.",
)
PENALTY: Final = 1.0  # times half the squared weights
SMALLEST: Final = 0.3  # weights nearer to zero are left out
STEPS: Final = 500


class Proposal(NamedTuple):
    cues: list[str]
    offset: float
    """What the cues that name a word or a field had learned by then. They are not fitted."""
    taken: bool


def record(sdk: SDK, requests: Sequence[Json]) -> list[list[Proposal]]:
    """The legal proposals at each decision that the model makes in answering."""
    decisions, learn = [], Guesser.learn

    def watch(self: Guesser, forecast: Forecast | None, token: int, run: tuple[int, ...]) -> None:
        if forecast and forecast.chances:
            weights, proposals = self._experience.weights, []
            for proposed in forecast.chances:
                cues = forecast.cues[proposed]
                general = [cue for cue in cues if isinstance(cue, str)]
                offset = sum(weights.get(cue, 0.0) for cue in cues if not isinstance(cue, str))
                proposals.append(Proposal(general, offset, proposed == token))
            decisions.append(proposals)
        learn(self, forecast, token, run)

    with mock.patch.object(Guesser, "learn", watch):
        for request in requests:
            sdk.generate(request["messages"], **{"on_limit": "close", **options_of(request)})
    return decisions


def fit(decisions: Sequence[Sequence[Proposal]]) -> dict[str, float]:
    """The likeliest weights for `Guesser.forecast`, less the penalty, by AdaGrad."""
    proposals = [proposal for decision in decisions for proposal in decision]
    names, columns = np.unique([cue for p in proposals for cue in p.cues], return_inverse=True)
    rows = np.repeat(range(len(proposals)), [len(p.cues) for p in proposals])
    groups = np.repeat(range(len(decisions)), [len(decision) for decision in decisions])
    offsets, taken = np.array([(p.offset, p.taken) for p in proposals]).T
    weights, squares = np.zeros(len(names)), np.full(len(names), 1e-9)
    for _ in range(STEPS):
        odds = np.exp(offsets + np.bincount(rows, weights[columns], len(proposals)))
        errors = taken - odds / (1 + np.bincount(groups, odds))[groups]
        gradient = np.bincount(columns, errors[rows]) - PENALTY * weights
        squares += gradient**2
        weights += gradient / np.sqrt(squares)
    rounded = zip(names.tolist(), weights.round(1).tolist(), strict=True)
    return {name: weight for name, weight in rounded if abs(weight) >= SMALLEST}


def module_text(weights: dict[str, float]) -> str:
    """cue_weights.py with these weights, quoted as the formatter would."""

    def quoted(cue: str) -> str:
        return repr(cue) if '"' in cue else json.dumps(cue)

    head = Path(cue_weights.__file__).read_text(encoding="utf-8").partition(" = {\n")[0]
    lines = [f"    {quoted(cue)}: {weight},\n" for cue, weight in sorted(weights.items())]
    return f"{head} = {{\n{''.join(lines)}}}\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", type=Path, nargs="?", default=SHIPPED, help="a folder")
    parser.add_argument("--model", required=True, help="a GGUF file")
    parser.add_argument("--requests", type=int, default=20, help="the first of each workload")
    parser.add_argument("--output", type=Path, help="write to this file instead")
    arguments = parser.parse_args()
    folder, decisions = arguments.workloads, []
    workloads = {name: load_workload(folder, name) for name in workload_names(folder)}
    workloads["free text"] = [
        {"messages": text, "options": {"max_tokens": 64}} for text in FREE_TEXT
    ]
    with tempfile.TemporaryDirectory() as cache:
        for name, requests in workloads.items():
            with SDK(arguments.model, cache_dir=cache) as sdk:  # one that has learned nothing
                decisions += record(sdk, requests[: arguments.requests])
            progress(f"{name}: {len(decisions)} decisions so far")
    if not decisions:
        parser.error("nothing was drafted: it takes requests, and a model that is not recurrent")
    text = module_text(fit(decisions))
    if arguments.output:
        arguments.output.write_text(text, encoding="utf-8")
    else:
        print(text, end="")


if __name__ == "__main__":
    main()

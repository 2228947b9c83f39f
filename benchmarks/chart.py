"""Draws the warm latencies of a JSON file from `compare`."""

from __future__ import annotations

import argparse
import json
from pathlib import Path
from typing import Final

from matplotlib import rc_context
from matplotlib.figure import Figure

from benchmarks.common import Json
from benchmarks.engines import PEERS

_SERIES: Final = {  # label: colour, and the engines of which the fastest is shown
    "tokentrie": ("#1769c2", ("tokentrie",)),
    "ik_llama.cpp": ("#374151", ("ik", "ik-drafts")),
    "llama-server": ("#6b7280", [n for n in PEERS if n.startswith("llama-server")]),
    "llama-cpp-python": ("#a8aeb8", ("llama-cpp-python",)),
    "guidance": ("#d4d8de", ("guidance",)),
}


def draw(record: Json) -> Figure:
    results, settings = record["results"], record["settings"]
    figure = Figure(figsize=(7, 1.1 + 0.8 * len(results)), layout="constrained")
    axes = figure.subplots()
    labelled = set()
    for row, runs in enumerate(results.values()):
        times = {
            label: min(found)
            for label, (_, names) in _SERIES.items()
            if (found := [runs[name]["mean ms"] for name in names if name in runs])
        }
        peers = [ms for label, ms in times.items() if label != "tokentrie"]
        height = 0.8 / len(times)
        for index, (label, ms) in enumerate(times.items()):
            y, legend = row - 0.4 + (index + 0.5) * height, "" if label in labelled else label
            bars = axes.barh(y, ms, 0.9 * height, color=_SERIES[label][0], label=legend)
            ours = label == "tokentrie"
            gain = f"  ({min(peers) / ms:.1f}x as fast as the best peer)" if ours and peers else ""
            weight = "bold" if ours else "normal"
            axes.bar_label(bars, [f"{ms:.0f}{gain}"], padding=3, fontsize=8, weight=weight)
            labelled.add(label)
    axes.set_yticks(range(len(results)), list(results))
    axes.set_xticks([])
    axes.invert_yaxis()
    axes.margins(x=0.08, y=0.02)
    axes.tick_params(length=0)
    axes.spines[["top", "right", "bottom"]].set_visible(False)
    model = settings["model"].removesuffix(".gguf")
    title = f"Mean milliseconds for a warm request ({model}, threads: {settings['threads']})"
    axes.set_title(title, loc="left", fontsize=10)
    figure.legend(loc="outside lower center", ncols=4, frameon=False, fontsize=8)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("picture", type=Path, help="an SVG or PNG file")
    arguments = parser.parse_args()
    # Text stays text, and the same figures give the same file.
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "tokentrie"}):
        figure = draw(json.loads(arguments.results.read_text()))
        figure.savefig(arguments.picture, dpi=130, metadata={"Date": None})


if __name__ == "__main__":
    main()

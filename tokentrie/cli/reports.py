"""Shows the report of `learn` or `eval` as text, as JSON or as a page."""

import os
from argparse import Namespace
from pathlib import Path
from typing import Any

from tokentrie import Report
from tokentrie.cli.examples import Examples
from tokentrie.cli.output import to_json
from tokentrie.reports.metrics import Score
from tokentrie.reports.page import as_page
from tokentrie.reports.tables import as_text, by_index, labelled_fields


def show(report: Report, arguments: Namespace, examples: Examples | None) -> None:
    place = examples.place if examples else by_index
    if arguments.html is not None:
        names = (getattr(arguments, "task", None), examples and examples.file)
        title = " on ".join(os.path.basename(name) for name in names if name)
        page = as_page(report, title, place)
        Path(os.path.expanduser(arguments.html)).write_text(page, "utf-8", "backslashreplace")
    print(
        to_json(_data(report, examples)) if arguments.json else as_text(report, place), flush=True
    )


def _data(report: Report, examples: Examples | None) -> dict[str, Any]:
    def shares(scores: dict[str, Score]) -> dict[str, Any]:
        return {
            name: {"precision": each.precision, "recall": each.recall, "f1": each.f1}
            | each._asdict()
            for name, each in scores.items()
        }

    mistakes = [mistake._asdict() for mistake in report.mistakes]
    figures = ("count", "accuracy", "interval", "calibration_error")
    times = ("mean_seconds", "median_seconds", "p95_seconds")
    return {
        **{name: getattr(report, name) for name in (*figures, *times)},
        **({} if report.count else {"accuracy": None}),
        "fields": shares(report.fields),
        "labels": {name: shares(report.labels(name)) for name in labelled_fields(report)},
        "confusions": [each._asdict() for each in report.confusions],
        "curve": [each._asdict() for each in report.curve],
        "mistakes": [{"row": examples.number(m.pop("index")), **m} for m in mistakes if examples],
    }

"""What `SDK.evaluate` and `Task.report` give."""

from collections.abc import Mapping
from typing import Any

from tokentrie.reports.metrics import Confusion, Metrics, Score


class Report(Metrics):
    """How well answers match labelled examples. `SDK.evaluate` and `Task.report` give one.

    Printing it gives a table. An answer is right if all of it equals the expected value; a null
    counts as a key left out, and lists may be in any order.

    Attributes:
        outcomes: Each answer's probability, and whether it is right.
        scores: A `Score`, with `precision`, `recall` and `f1`, for each field. The whole answer
            is "", and `[]` stands for any item of a list.
        matrix: (field, expected, given, count) for every pair of labels, the right ones too.
        mistakes: (index, text, expected, value, probability, error) for each wrong answer, the
            most confident first. They are not saved with a task.
        problems: (index, message) for each expected value that the constraint does not allow.
        seconds: The time of each request. Cross-validation has none.
        is_cross_validated: Whether it comes from learning a task.
        counter_examples: For each kind of text that should get no call, how many held-out ones
            got none, and how many there were.

    >>> examples = [("My bill is too high", "billing")]
    >>> report = sdk.evaluate(examples, choices=["billing", "shipping"])
    >>> report.accuracy, report.fields["billing"].recall
    (1.0, 1.0)
    """

    def html(self, title: str = "Report") -> str:
        """Returns a self-contained page with this `title`. It shows the text of the mistakes."""
        from tokentrie.reports.page import as_page  # it loads jinja2

        return as_page(self, title)

    def __str__(self) -> str:
        from tokentrie.reports.tables import as_text  # a task that only answers prints none

        return as_text(self)

    def __repr__(self) -> str:
        if not self.count:
            return "<Report: nothing was measured>"
        return f"<Report: {self.accuracy:.1%} of {self.count} answers right>"


def to_saved(report: Report) -> dict[str, Any]:
    """What a task's file keeps, which is no example's text."""
    kept = "outcomes", "scores", "matrix", "counter_examples"
    return {name: getattr(report, name) for name in kept}


def from_saved(saved: Mapping[str, Any]) -> Report:
    return Report(
        tuple((chance, right) for chance, right in saved["outcomes"]),
        {name: Score(*counts) for name, counts in saved["scores"].items()},
        tuple(Confusion(*cell) for cell in saved["matrix"]),
        is_cross_validated=True,
        counter_examples={k: tuple(v) for k, v in saved.get("counter_examples", {}).items()},
    )

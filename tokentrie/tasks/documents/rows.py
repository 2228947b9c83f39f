"""The rows of a table in a document: which lines are rows, and which words belong to each."""

import math
import re
from collections.abc import Iterable, Iterator
from typing import Final

from tokentrie.tasks.documents.page import page_of
from tokentrie.tasks.encoder.utterance import Utterance
from tokentrie.tasks.encoder.words import Stretch

_DOUBTED_ROWS: Final = 6
_BY_FORM: Final = 0.7  # the chance of a row which only its neighbours speak for
_FORMS: Final = 3  # of the likeliest rows, which other lines are compared with
_LONGEST_ROW: Final = 300  # characters


def _form(text: Utterance, span: Stretch) -> tuple[str, str]:
    """Patterns for the rest of its line, on each side, with any numbers."""
    page, (start, stop) = page_of(text), text.characters(span)
    low, high = text.characters(page.line_start(page.lines[[span[0], span[1] - 1]] + [0, 1]))

    def pattern(match: re.Match[str]) -> str:
        return r"\d[\d.,]*+" if match[1] else r"\s++" if match[2] else re.escape(match[0])

    sides = text.string[low:start], text.string[stop:high]
    before, after = (re.sub(r"(\d[\d.,]*)|(\s+)|.", pattern, each) for each in sides)
    return before, after


def with_like_lines(text: Utterance, rows: dict[Stretch, float]) -> dict[Stretch, float]:
    """A line in the form of the rows around it is a row too, however strange its name."""
    page, best = page_of(text), sorted(rows, key=rows.__getitem__, reverse=True)
    by_line: dict[int, list[Stretch]] = {}
    for start, stop in best:
        for line in range(page.lines[start], page.lines[stop - 1] + 1):
            by_line.setdefault(line, []).append((start, stop))
    if any(len(each) > 1 for each in by_line.values()):
        return rows
    first, last, rows = min(by_line), max(by_line), dict(rows)
    # The shortest form leaves the most to the name, of which a ranker may have found only a part.
    forms = sorted((_form(text, each) for each in best[:_FORMS]), key=lambda f: len("".join(f)))
    numbers = "".join(forms[0]).count(r"\d[")
    pattern = re.compile(r"(\S.*?)".join(forms[0]))

    def name(line: int) -> Stretch | None:
        start, stop = page.line_start([line, line + 1]).tolist()
        if start == stop or not numbers:
            return None
        low, high = text.characters((start, stop))
        if high - low > _LONGEST_ROW or not (match := pattern.fullmatch(text.string, low, high)):
            return None
        own = [
            at for at in range(start, stop) if match.start(1) <= text.places[at][0] < match.end(1)
        ]
        return (own[0], own[-1] + 1) if page.is_wordy[own].any() else None

    # With one number a row looks like a total, so then only the lines between rows count.
    while numbers > 1 and name(first - 1):
        first -= 1
    while numbers > 1 and name(last + 1):
        last += 1
    for line in range(first, last + 1):
        if not (span := name(line)):
            continue
        if line not in by_line:
            rows[span] = _BY_FORM if numbers > 1 else _BY_FORM**2
        elif (part := by_line[line][0]) != span and span[0] <= part[0] < part[1] <= span[1]:
            rows[span] = _BY_FORM * rows.pop(part)
    return rows


def together(chances: Iterable[float]) -> float:
    """That all rows are right. They share a layout and fail together, so the worst few count."""
    return math.prod(sorted(chances)[:_DOUBTED_ROWS])


def row_words(text: Utterance, words: Stretch, anchors: list[Stretch]) -> Iterator[Stretch]:
    """For each row's leading value, the words among which its other values may be."""
    padded = [(0, words[0]), *anchors, (words[1], 0)]
    for (_, low), (start, stop), (high, _) in zip(padded, anchors, padded[2:], strict=False):
        page = page_of(text)
        first, last = page.line_start([page.lines[start] - 2, page.lines[stop - 1] + 5]).tolist()
        yield max(low, first, start - 40), min(high, last, stop + 60)

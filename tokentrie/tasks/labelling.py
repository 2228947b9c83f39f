"""Orders texts by how much their right answers would teach a task."""

import heapq
import math
import re
from collections.abc import Sequence
from typing import Final

import numpy as np

from tokentrie.tasks.encoder.words import unit
from tokentrie.tasks.heads._views import spelling_row
from tokentrie.tasks.samples import answer_kind

_COMPARED: Final = 3000  # of the least sure texts, since each is compared with every other
_SAME_ANSWER: Final = 0.4  # what it adds to the likeness of two texts' spelling
_PICKED: Final = 500  # past these, a task is better learned again first


def by_worth(
    texts: Sequence[str], answers: Sequence[object], probabilities: Sequence[float]
) -> list[int]:
    """First the unsure texts that are like other unsure ones, and unlike those before.

    Doubt alone would put gibberish at the top, and ten wordings of one question.
    """
    unsure = np.argsort(probabilities, kind="stable")
    compared = unsure[:_COMPARED]
    doubts = 1 - np.array(probabilities, np.float32)[compared]
    rows = np.stack([spelling_row(re.findall(r"\w+", texts[at])) for at in compared])
    rows = unit(rows * np.log((2 + len(rows)) / (1 + np.count_nonzero(rows, 0)), dtype=np.float32))
    kinds = np.array([hash(answer_kind(answers[at])) for at in compared])
    likeness = rows @ rows.T + _SAME_ANSWER * (kinds[:, None] == kinds).astype(np.float32)
    covered, picked = np.zeros_like(doubts), list[int]()
    # Worth only falls as texts are picked, so few need to be weighed again.
    queue = [(-math.inf, at) for at in range(len(rows))]
    while queue and len(picked) < _PICKED:
        at = heapq.heappop(queue)[1]
        worth = float(doubts[at] * ((likeness[at] - covered).clip(0) @ doubts))
        if queue and -worth > queue[0][0]:
            heapq.heappush(queue, (-worth, at))
        else:
            picked.append(int(compared[at]))
            covered = np.maximum(covered, likeness[at])
    return [*dict.fromkeys([*picked, *unsure.tolist()])]

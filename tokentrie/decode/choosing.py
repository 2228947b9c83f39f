"""Picks among choices whole: token by token, "car" could be dragged on to "carrot"."""

from __future__ import annotations

import math
from array import array
from collections.abc import Callable, Sequence
from typing import Final, TypeAlias

from tokentrie._mask import TokenSet
from tokentrie.constraints.matcher import FREE_SPAN
from tokentrie.decode.loop import Writer
from tokentrie.decode.passage import Passage
from tokentrie.decode.query import Job
from tokentrie.decode.sampling import Sampler
from tokentrie.decode.scoring import Scorer, ranked
from tokentrie.result import Stats

MOST_SCORED_CHOICES: Final = 16
"""Longer lists are decoded token by token: scoring them whole would take several more passes."""

MOST_RESCORED_CHOICES: Final = 1000
"""Up to this many are scored whole after all, if the model may have been dragged to its choice."""

_RESCORING_PASSES: Final = 8

Balanced: TypeAlias = Callable[[list[int], Stats], Job[dict[str, float]]]
"""Scores the choices after a prompt, less their priors."""


def can_score(writer: Writer, choices: Sequence[str], lead: bytes, budget: int) -> bool:
    """Whether the choices all fit, however they are spelled."""
    if not 1 < len(choices) <= MOST_RESCORED_CHOICES:
        return False
    room = min(budget, writer.limit - len(writer.tokens) - len(lead))
    if len(choices) > MOST_SCORED_CHOICES:
        return max(map(len, map(str.encode, choices))) + len(lead) <= room
    return all(len(writer.vocabulary.tokenize(choice.encode())) <= room for choice in choices)


def best_choice(
    writer: Writer,
    scorer: Scorer,
    choices: Sequence[str],
    write_one: Callable[[], Job[Passage]],
    *,
    lead: bytes,
    raw: bool,
) -> Job[tuple[str, float]]:
    """With its probability."""
    stats, prompt, best, most_passes = writer.stats, list(writer.tokens), None, math.inf
    probability = 0.0
    earlier = stats.forced_tokens, stats.sampled_tokens
    if len(choices) > MOST_SCORED_CHOICES:
        draft = yield from write_one()
        assert draft.odds
        best, probability = draft.text, draft.odds.probability(writer.tokens)
        dragged = _ends_inside_word(draft) and best.encode() not in writer.vocabulary.spell(prompt)
        most_passes = _RESCORING_PASSES if dragged else 0
    if most_passes:
        scores, chance = yield from scorer.scores(
            prompt, choices, stats, lead=lead, raw=raw, only_best=True, most_passes=most_passes
        )
        probability = chance if scores else probability
        if scores and (winner := max(scores, key=scores.__getitem__)) != best:
            best, spelled = winner, writer.vocabulary.tokenize(winner.encode())
            stats.forced_tokens, stats.sampled_tokens = earlier[0], earlier[1] + len(spelled)
    assert best is not None
    return best, probability


def balanced_choice(writer: Writer, balanced: Balanced, sampler: Sampler) -> Job[tuple[str, float]]:
    """With its probability among the choices."""
    scores = yield from balanced(list(writer.tokens), writer.stats)
    logits, indices = (
        memoryview(array("f", scores.values())),
        TokenSet(range(len(scores)), len(scores)),
    )
    choice = [*scores][sampler.pick(indices, FREE_SPAN, logits, len(writer.tokens))]
    writer.stats.sampled_tokens += len(writer.vocabulary.tokenize(choice.encode()))
    return choice, dict(ranked(scores))[choice]


def _ends_inside_word(draft: Passage) -> bool:
    """Whether the model's last decision did."""
    stop = draft.choices[-1].stop if draft.choices else 0
    return 0 < stop < draft.length and draft.text[stop - 1 : stop + 1].isalpha()

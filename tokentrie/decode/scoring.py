"""Scores choices whole, end token included, evaluating each shared prefix once."""

from __future__ import annotations

import heapq
import math
from collections.abc import Sequence
from typing import Final, NamedTuple

from tokentrie._mask import TokenSet
from tokentrie._trie import Trie
from tokentrie._vocabulary import Vocabulary
from tokentrie.decode.probability import Outlook
from tokentrie.decode.query import MAX_BRANCHES, MAX_LEAVES, Job, Query, common_length
from tokentrie.decode.sampling import bad_logits
from tokentrie.errors import PromptTooLongError
from tokentrie.result import Stats

Path = tuple[int, ...]  # trie nodes from the root, which is left out

_LIKELY_NODES: Final = 12  # in a pass, when most of the trie will turn out not to matter


def _trunk(paths: list[Path]) -> Path:
    first, last = min(paths), max(paths)
    return first[: common_length(list(first), list(last))]


def ranked(scores: dict[str, float]) -> list[tuple[str, float]]:
    """Each choice with its probability among them, best first."""
    top = max(scores.values())
    weights = {choice: math.exp(score - top) for choice, score in scores.items()}
    total = sum(weights.values())
    shares = ((choice, weight / total) for choice, weight in weights.items())
    return sorted(shares, key=lambda pair: -pair[1])


class _Step(NamedTuple):
    tokens: tuple[int]
    parent: int
    wanted: TokenSet | None


class Scores(NamedTuple):
    logs: dict[str, float]
    """Log-probabilities of the choices."""
    probability: float = 0.0
    """Of the best, as `Result.probability` has it. Only with `only_best`."""


class Scorer:
    """`branching` is false for a model that can follow only one path in a pass."""

    def __init__(self, vocabulary: Vocabulary, limit: int, *, branching: bool) -> None:
        self._vocabulary, self._limit, self.branching = vocabulary, limit, branching
        self.everything = TokenSet.from_bitmask(
            b"\xff" * (vocabulary.size // 8 + 1), vocabulary.size
        )
        self._ends = TokenSet(vocabulary.end_tokens, vocabulary.size)

    def ranking(
        self, prompt: list[int], choices: Sequence[str], *, lead: bytes, raw: bool
    ) -> Job[list[tuple[str, float]]]:
        scores, _ = yield from self.scores(prompt, choices, Stats(len(prompt)), lead=lead, raw=raw)
        return ranked({choice: scores[choice] for choice in choices})

    def scores(
        self,
        prompt: list[int],
        choices: Sequence[str],
        stats: Stats,
        *,
        lead: bytes = b"",
        raw: bool = False,
        only_best: bool = False,
        most_passes: float = math.inf,
    ) -> Job[Scores]:
        """Of `lead` and each choice together; none if `most_passes` are too few.

        In `raw` text, all that does not continue a choice ends it.
        With `only_best`, choices that cannot win may be left out.
        """
        spellings = [self._vocabulary.tokenize(lead + choice.encode()) for choice in choices]
        if (longest := len(prompt) + max(map(len, spellings))) > self._limit:
            raise PromptTooLongError(longest, self._limit)
        trie = Trie(spellings)
        empty = spellings.index([]) if [] in spellings else -1  # a trie does not hold it
        scores: dict[str, float] = {}
        # Nodes whose own probability is known, but whose logits are not.
        frontier: dict[Path, float] = {(): 0.0}
        outlooks: dict[Path, Outlook] = {}
        best, winner = -math.inf, Path()
        while frontier:
            if (most_passes := most_passes - 1) < 0:
                return Scores({})
            if only_best:
                seeds = heapq.nlargest(MAX_LEAVES, frontier, key=frontier.__getitem__)
            else:
                seeds = heapq.nsmallest(MAX_LEAVES, frontier)
            paths = self._choose(trie, seeds, _LIKELY_NODES if only_best else MAX_BRANCHES)
            rows = yield self._query(trie, prompt, paths, stats)
            for path, logits in zip(paths, rows, strict=True):
                node, score = path[-1] if path else 0, frontier.pop(path)
                try:
                    total = self.everything.log_total(logits)
                    onward = {c: logits[trie.symbol(c)] - total for c in trie.children(node)}
                    if (index := trie.value(node) if path else empty) >= 0:
                        if raw or not len(self._ends):
                            ending = math.log(max(1 - sum(map(math.exp, onward.values())), 1e-9))
                        else:
                            ending = self._ends.log_total(logits) - total
                        scores[choices[index]] = score + ending
                        best, winner = max((best, winner), (score + ending, path))
                except FloatingPointError:
                    raise bad_logits() from None
                if only_best:
                    outlooks[path] = self._outlook(logits, [*map(trie.symbol, onward)])
                frontier |= {(*path, child): score + step for child, step in onward.items()}
            if only_best:  # a longer text is never likelier than its start
                frontier = {path: score for path, score in frontier.items() if score > best}
        if not only_best:
            return Scores(scores)
        tokens, probability = [*map(trie.symbol, winner)], 1.0
        for at in range(len(winner) + 1):
            given = max(0, len(lead) - len(self._vocabulary.spell(tokens[:at])))
            probability *= outlooks[winner[:at]].chance(tokens, at, self._vocabulary, given)
        return Scores(scores, probability)

    def _outlook(self, logits: memoryview, onward: list[int]) -> Outlook:
        kept = onward or [self.everything.argmax(logits)]
        return Outlook.of(logits, [*kept, *self._ends], set(onward).__contains__)

    def _choose(self, trie: Trie, seeds: list[Path], most: int) -> list[Path]:
        """The first seeds and nodes below them, as many as one pass holds, in trie order."""
        chosen: list[Path] = []
        covered: set[Path] = set()
        parents: set[Path] = set()
        stack = seeds[::-1]
        while stack and len(chosen) < (most if self.branching else 1):
            path = stack.pop()
            added = {path[:length] for length in range(len(path) + 1)} - covered
            above = {step[:-1] for step in added if step}
            trunk = len(_trunk([*chosen, path]))
            size = len(covered) + len(added)
            leaves = size - len(parents | above)
            if chosen and (leaves > MAX_LEAVES or size - trunk > MAX_BRANCHES):
                break
            chosen.append(path)
            covered |= added
            parents |= above
            stack += [(*path, child) for child in reversed(trie.children(path[-1] if path else 0))]
        return sorted(chosen)

    def _query(self, trie: Trie, prompt: list[int], paths: list[Path], stats: Stats) -> Query:
        trunk = _trunk(paths)
        below = sorted(
            {path[:end] for path in paths for end in range(len(trunk) + 1, len(path) + 1)}
        )
        index = {path: number for number, path in enumerate(below)}

        def wanted(path: Path) -> TokenSet | None:
            return self.everything if path in paths else None

        steps = [
            _Step((trie.symbol(path[-1]),), index.get(path[:-1], -1), wanted(path))
            for path in below
        ]
        return Query(prompt + [trie.symbol(node) for node in trunk], wanted(trunk), stats, steps)

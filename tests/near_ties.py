"""`pytest -p tests.near_ties` finds the tests that rest on a near tie in a model's logits.

Rounding differs between processors, so a narrow winner here loses elsewhere. This plugin gives
every narrow greedy decision to the runner-up. A test that then fails needs a clearer question, or
an assertion that holds for either answer. With `--near-ties-seed N` a random half of them is
overturned, which shows other mixtures. Child processes are not reached.
"""

import random

import pytest

from tokentrie._mask import TokenSet
from tokentrie.decode.choosing import MOST_SCORED_CHOICES
from tokentrie.decode.sampling import Sampler
from tokentrie.decode.scoring import Scorer
from tokentrie.result import Stats

NARROW, NARROW_IF_TINY = 0.5, 0.05  # two layers of random weights gather little rounding
TINY_VOCABULARY = 2000

_overturned = {}


def pytest_addoption(parser):
    parser.addoption("--near-ties-seed", help="overturn a random half of the near ties")


@pytest.fixture(autouse=True)
def _overturn_near_ties(request):
    pick, scores, test = Sampler.pick, Scorer.scores, request.node.nodeid

    seed = request.config.getoption("near_ties_seed")

    def is_overturned(pair, margin, vocabulary_size):
        if margin >= (NARROW_IF_TINY if vocabulary_size < TINY_VOCABULARY else NARROW):
            return False
        if seed and random.Random(f"{seed} {sorted(pair)}").random() < 0.5:
            return False
        _overturned.setdefault(test, []).append(margin)
        return True

    def contrary_pick(self, allowed, span, logits, position):
        best = pick(self, allowed, span, logits, position)
        if self._rules.get(span, self._usual).temperature or len(allowed) < 2:
            return best
        second = (allowed - TokenSet([best], len(logits))).argmax(logits)
        margin = logits[best] - logits[second]
        return second if is_overturned((best, second), margin, len(logits)) else best

    def contrary_scores(self, prompt, choices, stats, **options):
        found, chance = yield from scores(self, prompt, choices, stats, **options)
        if options.get("only_best") and len(choices) <= MOST_SCORED_CHOICES:
            options["only_best"] = False  # the runner-up may have been left out
            found, _ = yield from scores(self, prompt, choices, Stats(len(prompt)), **options)
        if len(found) > 1:
            best, second = sorted(found, key=found.get, reverse=True)[:2]
            if is_overturned((best, second), found[best] - found[second], self._vocabulary.size):
                found[best], found[second] = found[second], found[best]
        return found, chance

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Sampler, "pick", contrary_pick)
        patch.setattr(Scorer, "scores", contrary_scores)
        yield


def pytest_terminal_summary(terminalreporter):
    terminalreporter.section("near ties overturned, and the narrowest margin")
    for test, margins in _overturned.items():
        terminalreporter.line(f"{len(margins):4} {min(margins):.3f} {test}")

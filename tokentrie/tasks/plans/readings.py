"""Which of an expression's readings a field takes. Its examples decide what words cannot."""

import datetime
import math
from collections.abc import Mapping, Sequence
from typing import Any, Final, TypeAlias

import numpy as np

from tokentrie.tasks.encoder.words import Floats
from tokentrie.tasks.heads.fitting import minimize
from tokentrie.tasks.settings import READINGS
from tokentrie.values.lattice import Reading

Preferences: TypeAlias = Mapping[str, float]
"""The log odds that each trait adds to a reading."""

WEAK: Final = "weak"
"""A field has this preference if words that may be no number, such as "a", count as one."""

_UNSETTLED: Final = frozenset(
    {"morning", "evening", "by_week", "nearest", "hours", "minutes", "positive", "shifted", "after"}
)
_PARTIAL: Final = frozenset({"range_end", "other_zone"})
"""Readings that leave out some of what was said. A field takes them only if an example did."""
_LONG_AGO: Final = 20  # years


def _traits(reading: Reading, now: datetime.datetime) -> list[str]:
    """Its choices, and where its value lies: dinners are late, and birthdays are past."""
    traits, value = [*reading.choices], reading.value
    if isinstance(value, datetime.date):
        traits.append("ahead" if value.toordinal() >= now.toordinal() else "behind")
        traits += ["this year"] * (value.year == now.year)
        traits += ["long ago"] * (value.year < now.year - _LONG_AGO)
    if isinstance(value, datetime.time | datetime.datetime):
        traits += [f"near {(value.hour + step) % 24}" for step in (-1, 0, 1)]
    return traits


def _priors(readings: Sequence[Reading]) -> list[float]:
    """The log odds of each reading against the first, which is the language's custom."""
    usual = {*readings[0].choices}
    doubts = ([choice in _UNSETTLED for choice in usual - {*each.choices}] for each in readings[1:])
    costs = [READINGS.custom, READINGS.weak_custom]
    return [0.0, *(-sum(costs[is_weak] for is_weak in each or [False]) for each in doubts)]


def choose(
    readings: Sequence[Reading], preferences: Preferences, now: datetime.datetime
) -> tuple[Any, float]:
    """The likeliest value, and its chance. None if the field can take no reading."""
    if not readings or _PARTIAL.intersection(readings[0].choices).difference(preferences):
        return None, 1.0
    if len(readings) == 1:
        return readings[0].value, 1.0
    odds: dict[Any, float] = {}
    for reading, prior in zip(readings, _priors(readings), strict=True):
        score = prior + sum(preferences.get(trait, 0) for trait in _traits(reading, now))
        odds[reading.value] = odds.get(reading.value, 0) + math.exp(min(score, 50))
    best = max(odds, key=odds.__getitem__)
    return best, odds[best] / (sum(odds.values()) or 1)


Evidence: TypeAlias = tuple[Sequence[Reading], Sequence[bool], datetime.datetime]
"""An example's readings, whether each is right, and its clock."""


def _twin(reading: Reading, now: datetime.datetime) -> list[str]:
    """The traits of the value that vaguer words could have been taken for."""
    value = reading.value
    if isinstance(value, datetime.time | datetime.datetime):
        return _traits(Reading(value.replace(hour=(value.hour + 12) % 24)), now)
    swapped = {"ahead": "behind", "behind": "ahead"}
    return [swapped.get(trait, trait) for trait in _traits(Reading(value), now)]


def learn_preferences(evidence: Sequence[Evidence]) -> dict[str, float]:
    meant = [
        (readings[rights.index(True)], now) for readings, rights, now in evidence if any(rights)
    ]
    traits = [{*_traits(*each)} for each in meant]
    seen = set[str]().union(*traits)
    found = dict.fromkeys(sorted(seen & _PARTIAL), 0.0) | _fit(evidence)
    if "long ago" in seen and "ahead" not in seen:  # such as birthdays, for which '35 is 1935
        found["long ago"] = 2 * READINGS.custom
    return found


def _fit(evidence: Sequence[Evidence]) -> dict[str, float]:
    """A conditional logit. An example that leaves no doubt still tells where values tend to lie."""
    contests = []
    for readings, rights, now in evidence:
        if not all(rights):
            traits = [_traits(each, now) for each in readings]
            contests.append((traits, _priors(readings), rights, 1.0))
        elif (twin := _twin(own := Reading(readings[0].value), now)) != _traits(own, now):
            contests.append(
                ([_traits(own, now), twin], [0, 0], [True, False], READINGS.plain_weight)
            )
    names = sorted({trait for traits, *_ in contests for each in traits for trait in each})
    if not names:
        return {}
    shape = len(contests), max(len(traits) for traits, *_ in contests)
    features, priors = np.zeros((*shape, len(names)), np.float32), np.full(shape, -50.0)
    wanted, weights = np.zeros(shape), np.array([weight for *_, weight in contests])
    for row, (traits, own_priors, rights, _) in enumerate(contests):
        features[row, : len(traits)] = [[name in each for name in names] for each in traits]
        priors[row, : len(traits)], wanted[row, : len(traits)] = own_priors, rights
    # Hours and years are a hint, where a choice is a rule.
    is_choice = [not name.startswith(("near", "ahead", "behind", "long")) for name in names]
    penalties = np.where(is_choice, READINGS.choice_penalty, READINGS.hint_penalty)

    def objective(point: Floats) -> tuple[float, Floats]:
        odds = np.exp((features @ point + priors).clip(-60, 60))
        right, whole = (odds * wanted).sum(1, keepdims=True), odds.sum(1, keepdims=True)
        slopes = weights[:, None] * odds * (1 / whole - wanted / right)
        loss = weights @ np.log(whole / right)[:, 0] + penalties @ point**2 / 2
        return loss, (np.tensordot(slopes, features, 2) + penalties * point).astype(np.float32)

    found = minimize(objective, np.zeros(len(names), np.float32), gain=1e-5).tolist()
    return {name: round(weight, 2) for name, weight in zip(names, found, strict=True)}

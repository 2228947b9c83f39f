"""Doubts a call when the text names a thing that the tool's examples do not act on.

A classifier picks the nearest tool, so "set the volume to 20" would set a thermostat.
"""

from __future__ import annotations

import collections
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Final

import numpy as np

from tokentrie.evidence.cues import DETERMINERS
from tokentrie.evidence.names import digest, letters, name_key
from tokentrie.evidence.references import EMPTY, VERBS
from tokentrie.tasks.encoder.utterance import Layer, Utterance
from tokentrie.tasks.encoder.words import Floats, unit
from tokentrie.tasks.heads.calibration import sigmoid
from tokentrie.tasks.heads.fitting import Linear
from tokentrie.tasks.plans.drafts import Command
from tokentrie.tasks.settings import CALLS

_USUAL: Final = 0.5  # of a tool's examples, the share that must name a thing
_MOST: Final = 16  # things for a tool
_STEEPNESS: Final = 20


def _things(text: Utterance, command: Command) -> dict[int, str]:
    """The first word after each determiner that is no value, with a digest of the word before."""
    found, lead, before = dict[int, str](), "", ""
    for at in range(*command.words):
        word = letters(text.words[at])
        if word in DETERMINERS:
            lead = lead or digest([before])
        elif lead and at not in command.values:
            found |= {at: lead} if word.isalpha() else {}
            lead = ""
        before = word
    return found


@dataclass(frozen=True, slots=True)
class ThingDetector:
    heads: Mapping[str, Linear]
    """For each tool whose examples name things, the log odds that a word means one of them."""
    leads: Collection[str]
    """The words, such as verbs, after which the examples name a thing."""
    layer: Layer

    def chance(self, text: Utterance, tool: str, command: Command) -> float:
        """The probability that the command is about a thing that the tool acts on."""
        head = self.heads.get(tool)
        leads = [*_things(text, command).values()] + [
            digest([text.words[at - 1]])
            for at in range(*command.words)[1:]  # "set volume to 20" has no determiner
            if letters(text.words[at - 1]) in VERBS and at not in command.values
            if letters(text.words[at]) not in EMPTY
        ]
        if not head or not any(lead in self.leads for lead in leads):
            return 1
        rows = [
            at + 1 for at in range(*command.words) if letters(text.words[at]) not in DETERMINERS
        ]
        states = unit(text.states[self.layer][rows].astype(np.float32))
        return sigmoid(float((states @ head.weights + head.bias).max()))


def fit_thing_detector(
    seen: Sequence[tuple[Utterance, Command, str]], layer: Layer
) -> ThingDetector:
    """`seen` has the calls of the examples, each with its text and its tool."""
    uses = collections.defaultdict[str, dict[str, list[Floats]]](dict)
    balance, naming = collections.Counter[str](), collections.defaultdict[str, list[bool]](list)
    for text, command, _ in seen:
        things = _things(text, command)
        for at in range(*command.words):
            balance[name_key(text.words[at])] += 3 if at in things else -1
    leads = set[str]()
    for text, command, tool in seen:
        # In "dim the hall to 20", "to" is no thing.
        things = _things(text, command)
        own = [at for at in things if balance[name_key(text.words[at])] > 0]
        leads.update(things[at] for at in own)
        naming[tool].append(bool(own))
        for at in own:
            state = text.states[layer][at + 1].astype(np.float32)
            uses[tool].setdefault(name_key(text.words[at]), []).append(state)
    vectors = {
        tool: unit(np.stack([sum(each) for each in sorted(own.values(), key=len)[-_MOST:]]))
        for tool, own in uses.items()
    }
    every = np.concatenate([*vectors.values()]) if vectors else np.zeros((0, 0))
    if len(every) < 3:
        return ThingDetector({}, [], layer)
    apart = float(np.median((every @ every.T)[np.triu_indices(len(every), 1)]))
    bias = -_STEEPNESS * (apart + CALLS.likeness * (1 - apart))
    heads = {
        tool: Linear(own.T * _STEEPNESS, np.full(len(own), bias, np.float32)).rounded()
        for tool, own in vectors.items()
        if np.mean(naming[tool]) >= _USUAL
    }
    return ThingDetector(heads, sorted(leads - {digest([""])}), layer)

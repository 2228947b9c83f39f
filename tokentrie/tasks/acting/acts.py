"""Classifies a clause's speech act, to tell a request from a question, a report or a refusal."""

from __future__ import annotations

import itertools
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Final

import numpy as np

from tokentrie.evidence.cues import CONTRASTS, DETERMINERS, SWITCHES, is_opposed
from tokentrie.evidence.names import digest, letters
from tokentrie.kernels.dense import product
from tokentrie.tasks.acting.things import ThingDetector
from tokentrie.tasks.encoder.utterance import Layer, Utterance
from tokentrie.tasks.encoder.words import Floats, Stretch
from tokentrie.tasks.heads._views import score
from tokentrie.tasks.heads.classifier import View
from tokentrie.tasks.heads.fitting import Linear
from tokentrie.tasks.plans.drafts import Command

ACTS: Final = (
    *("request", "question", "negated", "reported", "past"),
    *("undone", "deferred", "conditional", "remark"),
)
"""Saved tasks hold weights in this order."""
REQUEST: Final = ACTS.index("request")

_REMARK: Final = ACTS.index("remark")
_OPPOSED: Final = 0.1  # the factor on a call whose clause says "lock" to a tool that unlocks
_STOPPING: Final = re.compile(r"\b((stop|quit) \w+ing|hang up)\b", re.IGNORECASE)
_FAR_REACHING: Final = [
    ACTS.index(each) for each in ("question", "reported", "past", "deferred", "conditional")
]
"""In "if it rains, close the roof and stop the pump", the condition holds for both."""


def kept_states(
    text: Utterance, layer: Layer, words: Stretch, mentioned: Collection[int]
) -> Floats:
    """The encoder's states for a clause's words, less those that the call quotes."""
    rows = [at + 1 for at in range(*words) if at not in mentioned] or [0]
    return text.states[layer][rows].astype(np.float32, copy=False)


def act_views(text: Utterance, layer: Layer, signs: Linear, command: Command) -> list[View]:
    """A clause's features: its words, its pooled states, and its `signs`, max-pooled over words.

    The maximum lets one word, such as "unless", decide the act.
    """
    words, mentioned, *_ = command
    if not any(text.words[at].isalnum() for at in range(*words) if at not in mentioned):
        mentioned = frozenset()  # the whole question may be the argument
    found = product(kept_states(text, layer, words, mentioned), signs.weights).max(0, keepdims=True)
    return [
        [text.words[at] for at in range(*words) if at not in mentioned],
        text.pool(layer, words, mentioned),
        np.maximum(found + signs.bias, 0),
    ]


def opposites(own: Sequence[int], text: Utterance, command: Command) -> set[str]:
    """Digests of the words that ask for the opposite of these `SWITCHES`, each with its verb."""
    said = [letters(text.words[at]) for at in range(*command.words) if at not in command.values]
    if not is_opposed(own, said):
        return set()
    pairs = itertools.pairwise(["", *(w for w in said if w not in DETERMINERS - SWITCHES[0])])
    return {digest(pair) for pair in pairs if is_opposed(own, pair[1:])}


def says_to_stop(text: Utterance, command: Command) -> bool:
    said = (text.words[at] for at in range(*command.words) if at not in command.values)
    return bool(_STOPPING.search(" ".join(said)))


@dataclass(frozen=True, slots=True)
class ActDetector:
    signs: Linear
    """The hidden layer, from a word's state to features that are signs of an act."""
    head: Linear
    layer: Layer
    asking: Mapping[str, list[int]]
    """For each tool, the acts that ask for it. A question asks for one that tells a state."""
    things: ThingDetector
    switches: Mapping[str, list[int]]
    """For each tool, the `SWITCHES` that it stands for, such as "unlock"."""
    excused: Mapping[str, list[str]]
    """For each tool, the `opposites` that its own examples have, such as "release the lock"."""
    stoppers: list[str]
    """The tools whose examples ever stop something. "Stop navigating" asks for no other."""

    def asked(
        self,
        text: Utterance,
        tools: Sequence[str],
        commands: Sequence[Command],
        *,
        is_fragment: bool = False,
    ) -> list[float]:
        """For each call, the chance that the text asks for it. A fragment sounds like a remark."""
        found, in_force, reach, last = [], 1.0, 1.0, (0, 0)
        for tool, command in zip(tools, commands, strict=True):
            if (words := command.words) != last:
                in_force = 1 if letters(text.words[words[0]]) in CONTRASTS else in_force * reach
                last = words
            views = act_views(text, self.layer, self.signs, command)
            chances = np.exp(score(self.head.weights, self.head.bias, views, True)).tolist()
            asking = [*self.asking.get(tool, [REQUEST]), *[_REMARK] * is_fragment]
            asked = in_force * min(sum(chances[act] for act in asking), 1)
            own = self.switches.get(tool)
            if (own and opposites(own, text, command).difference(self.excused[tool])) or (
                command.values and tool not in self.stoppers and says_to_stop(text, command)
            ):
                asked *= _OPPOSED
            found.append(asked)
            reach = 1 - sum(chances[act] for act in _FAR_REACHING if act not in asking)
        return found

"""What learning gives, and a task's file holds."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from tokentrie.tasks.conversations.habits import Habits
from tokentrie.tasks.encoder.origins import Origin
from tokentrie.tasks.encoder.utterance import OUTPUT, Layer, Layers
from tokentrie.tasks.heads.calibration import PlattScaling
from tokentrie.tasks.heads.fitting import Linear
from tokentrie.tasks.heads.scope import ScopeDetector
from tokentrie.tasks.heads.word_features import TaggerLayout
from tokentrie.tasks.plans.plan import Node
from tokentrie.tasks.recall import Recalled
from tokentrie.values.lexicon import Lexicon

if TYPE_CHECKING:
    from tokentrie.tasks.acting.acts import ActDetector


@dataclass(frozen=True, slots=True)
class Learned:
    """All that answers a request."""

    plan: Node
    heads: list[Linear]
    layers: Layers
    """What the taggers see."""
    pooled: list[Layer]
    """What the classifiers see. The scope detector sees the last."""
    scope: ScopeDetector
    correction: PlattScaling
    """Calibrates the heads' chance that all they fill is right."""
    writing: PlattScaling
    """Calibrates the model's chance that all it writes is right."""
    longest: int
    """The most words in an example."""
    shown: list[tuple[str, str]]
    """Texts and their answers, for the model to follow where it writes a field."""
    origins: dict[str, Origin]
    """The encoder or model behind each source in `layers`."""
    lexicon: Lexicon | None
    """The words for values in its language. With none, it reads all the main languages."""
    tagger_layout: TaggerLayout
    acts: ActDetector | None = None
    """Tells whether a call was asked for, if the answers are calls."""
    word_by_word: bool = False
    """Whether each word is tokenized alone, and an encoder runs on llama.cpp, as in format 1."""
    habits: Habits = field(default_factory=Habits)
    recalled: Recalled = field(default_factory=dict)


def layers_read(layers: Layers, pooled: list[Layer]) -> Layers:
    """The layers for taggers and classifiers together, in the order in which they run."""
    both = {*pooled, *((source, layer) for source in layers for layer in layers[source])}
    ordered = sorted(both, key=lambda each: (each[1] == OUTPUT, each))
    return {source: [layer for own, layer in ordered if own == source] for source in layers}

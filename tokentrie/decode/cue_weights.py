"""Starting weights."""

from collections.abc import Hashable

STARTING_WEIGHTS: dict[Hashable, float] = {}

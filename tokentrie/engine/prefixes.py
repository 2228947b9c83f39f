"""Saved states of prompts, kept outside the context: in memory, and on disk when asked."""

from __future__ import annotations

import contextlib
from array import array
from collections.abc import Callable
from dataclasses import dataclass
from typing import Final

from tokentrie.cache import DiskCache, content_key

MAX_SNAPSHOTS: Final = 64


@dataclass(slots=True, eq=False)
class Snapshot:
    tokens: list[int]
    state: memoryview | None
    """None while it is only on disk."""


class Prefixes:
    """`scope` names the model's content and the engine's settings; it may be slow to call."""

    def __init__(self, budget: int, disk: DiskCache, scope: Callable[[], bytes]) -> None:
        self.budget, self._disk, self._scope = budget, disk, scope
        self._in_memory: list[Snapshot] = []  # least recently used first
        self._on_disk: list[Snapshot] | None = None

    def known(self) -> list[Snapshot]:
        if self._on_disk is None:
            self._on_disk = self._read_index() if self._disk.keys("prefixes") else []
        return self._in_memory + self._on_disk

    def state(self, snapshot: Snapshot) -> memoryview | None:
        """None if it is gone or damaged."""
        if snapshot.state is not None:
            self._in_memory.sort(key=lambda other: other is snapshot)
            return snapshot.state
        sections = self._disk.read("prefixes", self._key(snapshot.tokens))
        return sections[0] if sections else None

    def forget(self, snapshot: Snapshot) -> None:
        for snapshots in (self._in_memory, self._on_disk or []):
            if snapshot in snapshots:
                snapshots.remove(snapshot)

    def close(self) -> None:
        self._in_memory = []

    def keep(self, tokens: list[int], state: memoryview, *, covers: bool) -> None:
        """A state that `covers` its own starts takes their place."""
        if len(state) > self.budget:
            return
        kept = [
            old
            for old in self._in_memory
            if old.tokens != (tokens[: len(old.tokens)] if covers else tokens)
        ][1 - MAX_SNAPSHOTS :]
        kept.append(Snapshot(list(tokens), state))
        while sum(len(snapshot.state or b"") for snapshot in kept) > self.budget:
            del kept[0]
        self._in_memory = kept

    def persist(self, tokens: list[int], state: memoryview) -> bool:
        if not self._disk.write("prefixes", self._key(tokens), [state]):
            return False
        # If two processes race here, one of the entries is not found again: a miss, no worse.
        others = [old for old in self._read_index() if old.tokens != tokens]
        self._on_disk = [*others[1 - MAX_SNAPSHOTS :], Snapshot(list(tokens), None)]
        index = [array("i", snapshot.tokens) for snapshot in self._on_disk]
        return self._disk.write("prefixes", self._scope(), index)

    def _key(self, tokens: list[int]) -> bytes:
        return content_key(self._scope(), array("i", tokens).tobytes())

    def _read_index(self) -> list[Snapshot]:
        with contextlib.suppress(ValueError):
            sections = self._disk.read("prefixes", self._scope()) or []
            return [Snapshot(array("i", bytes(section)).tolist(), None) for section in sections]
        return []

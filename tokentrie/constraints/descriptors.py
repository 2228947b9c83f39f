"""Keeps compiled languages by content: in memory, and our own automata on disk as well."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Callable

from tokentrie._automaton import Automaton
from tokentrie._mask import TokenSet
from tokentrie._program import Program
from tokentrie._vocabulary import Vocabulary
from tokentrie.cache import DiskCache, MemoryCache, content_key
from tokentrie.constraints.json_rules import new_program
from tokentrie.constraints.matcher import Language
from tokentrie.errors import ConstraintError


class Descriptors:
    def __init__(self, vocabulary: Vocabulary, disk: DiskCache) -> None:
        from tokentrie import __version__

        self._vocabulary, self._disk = vocabulary, disk
        self._memory: MemoryCache[_Entry] = MemoryCache()
        # Stored programs go stale when the lowering or the shared rules in them change.
        self._scope = content_key(vocabulary.digest, __version__, new_program().dump())

    def get(self, content: object, build: Callable[[], Language]) -> Language:
        """`content` is JSON data that determines the language. The order of its keys counts."""
        try:
            key = content_key(self._scope, json.dumps(content))
        except RecursionError:
            raise ConstraintError("the constraint is nested too deeply") from None
        except (TypeError, ValueError) as error:
            raise ConstraintError(f"the constraint is not JSON data: {error}") from None
        return self._memory.get_or_build(key, lambda: self._load(key) or _Entry(build())).language

    def automaton(self, content: object, lower: Callable[[Program], int]) -> Language:
        def build() -> Automaton:
            program = new_program()
            return Automaton(program, lower(program), self._vocabulary)

        return self.get(content, build)

    def save(self) -> None:
        """Writes the automata that have masks the disk lacks. Requests never wait for this."""
        written = False
        for key, entry in self._memory.items():
            if not isinstance(automaton := entry.language, Automaton):
                continue
            masks = automaton.known_masks()
            if len(masks) > entry.stored_masks:
                entry.stored_masks = len(masks)
                sections = [str(automaton.entry).encode(), automaton.program.dump()]
                for text, allowed in masks:
                    sections += [text, allowed.dump()]
                written |= self._disk.write("constraints", key, sections, trim=False)
        if written:
            self._disk.trim("constraints")

    def _load(self, key: bytes) -> _Entry | None:
        with contextlib.suppress(ValueError, OverflowError):
            entry, code, *masks = self._disk.read("constraints", key) or []
            automaton = Automaton(Program.load(code), int(bytes(entry)), self._vocabulary)
            for text, allowed in zip(masks[::2], masks[1::2], strict=True):
                automaton.adopt_mask(bytes(text), TokenSet.load(allowed, self._vocabulary.size))
            return _Entry(automaton, len(masks) // 2)
        return None


class _Entry:
    __slots__ = ("language", "stored_masks")

    def __init__(self, language: Language, stored_masks: int = 0) -> None:
        self.language, self.stored_masks = language, stored_masks

"""Finds what a `$ref` refers to, within the same schema."""

from contextlib import suppress
from functools import cached_property
from typing import Any, Final
from urllib.parse import unquote

from tokentrie.constraints.schema.keywords import refusal
from tokentrie.constraints.schema.parts import Part
from tokentrie.constraints.schema.shapes import Path
from tokentrie.interrupts import checkpoint

_DATA: Final = ("const", "enum", "default", "examples")


class Document:
    def __init__(self, root: Any) -> None:
        self.root = root

    @cached_property
    def _named(self) -> dict[tuple[str, Path | None], Part]:
        """The schemas that have an address, and by document those that have an anchor."""
        named: dict[tuple[str, Path | None], Part] = {}
        pending: list[tuple[Any, Path, Path]] = [(self.root, (), ())]
        for node, path, home in pending:
            checkpoint()
            if isinstance(node, dict):
                home = path if _starts_document(node) else home
                if address := _address(node):
                    named.setdefault((address, home if address[0] == "#" else None), (node, path))
                if isinstance(anchor := node.get("$anchor"), str):
                    named.setdefault((f"#{anchor}", home), (node, path))
            members = node.items() if isinstance(node, dict) else enumerate(node)
            pending += [
                (value, (*path, key), home)
                for key, value in members
                if isinstance(value, dict | list | tuple) and key not in _DATA
            ]
        return named

    def follow(self, reference: str, path: Path) -> Part:
        node = self.root
        homes: list[Part] = [(node, ())]
        for depth, step in enumerate(path, 1):
            if isinstance(node := node[step], dict):
                homes = [*(() if _starts_document(node) else homes), (node, path[:depth])]
        address, _, fragment = reference.partition("#")
        if address not in ("", _address(homes[0][0])):
            if (address, None) not in self._named:
                raise refusal("$ref", path, f"{reference!r:.200} is not within this schema")
            homes = [self._named[address, None]]
        if fragment[:1] in ("", "/"):
            # A schema that was pasted into another, as an argument often is, keeps its `$defs`.
            for home in [homes[0], *reversed(homes[1:])]:
                with suppress(LookupError, TypeError, ValueError):
                    return _at(home, fragment)
        elif found := self._named.get((f"#{fragment}", homes[0][1])):
            return found
        raise refusal("$ref", path, f"nothing is at {reference!r:.200}")


def _starts_document(schema: dict[str, Any]) -> bool:
    return isinstance(name := schema.get("$id"), str) and name[:1] not in "#/"


def _address(schema: dict[str, Any]) -> str | None:
    name = schema.get("$id", schema.get("id"))
    return name.removesuffix("#") if isinstance(name, str) else None


def _at(home: Part, pointer: str) -> Part:
    target, path = home
    for escaped in unquote(pointer).split("/")[1:]:
        name = escaped.replace("~1", "/").replace("~0", "~")
        step = int(name) if isinstance(target, list | tuple) else name
        target, path = target[step], (*path, step)
    return target, path

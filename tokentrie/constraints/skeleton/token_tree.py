"""Token trees: the names a field may take, each with the tokens that spell it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Final

from tokentrie._trie import Trie
from tokentrie._vocabulary import Vocabulary
from tokentrie.constraints.payload import Record, expect, items, optional, parse, read
from tokentrie.errors import ConstraintError
from tokentrie.interrupts import checkpoint

MAX_TOKEN_ID: Final = 2**31 - 1


@dataclass(frozen=True, slots=True)
class TokenSequence(Record):
    """A leaf of a token tree: a `name`, and the `tokens` that spell it without JSON quotes.

    A leaf without tokens is skipped.
    """

    name: str
    tokens: Sequence[int]
    _WHAT = "a leaf"

    def __post_init__(self) -> None:
        expect(self.name, str, "a leaf's name")
        object.__setattr__(self, "tokens", token_ids(self.tokens, "a leaf's tokens"))


@dataclass(frozen=True, slots=True)
class TokenTreeDescriptor(Record):
    """The `leaves` for the field at `path`, such as "action", "parameters.unit" or "contexts[]"."""

    path: str
    leaves: Sequence[TokenSequence]
    _WHAT = "a token tree descriptor"

    def __post_init__(self) -> None:
        expect(self.path, str, "a descriptor's path")
        leaves = tuple(map(TokenSequence.load, items(self.leaves, "a descriptor's leaves")))
        object.__setattr__(self, "leaves", leaves)

    def check_range(self, vocabulary_size: int) -> None:
        """Raises ConstraintError unless every token id is below `vocabulary_size`."""
        for leaf in self.leaves:
            if max(leaf.tokens, default=0) >= vocabulary_size:
                raise _foreign(leaf, f"uses an id past this model's {vocabulary_size} tokens")


@dataclass(frozen=True, slots=True)
class TokenTreePayload(Record):
    """The token trees of a request, to pass as `token_tree=`.

    Attributes:
        descriptors: A `TokenTreeDescriptor` for each field.
        model_id: Only a label. `generate` checks that the tokens fit its model.

    >>> trees = TokenTreePayload.load({"path": "action", "leaves": [{"name": "go", "tokens": [7]}]})
    >>> trees.descriptors[0].leaves
    (TokenSequence(name='go', tokens=(7,)),)
    """

    descriptors: Sequence[TokenTreeDescriptor]
    model_id: str | None = None

    def __post_init__(self) -> None:
        descriptors = tuple(map(TokenTreeDescriptor.load, items(self.descriptors, "descriptors")))
        object.__setattr__(self, "descriptors", descriptors)
        optional(self.model_id, str, "modelId")

    @classmethod
    def load(cls, source: object) -> TokenTreePayload:
        """Takes as `source` a payload, a descriptor or a list of them, as objects or as JSON."""
        source = parse(source, "the token tree")
        if isinstance(source, TokenTreePayload):
            return source
        if isinstance(source, list | tuple):
            return cls(source)
        if isinstance(source, TokenTreeDescriptor) or (
            isinstance(source, dict) and "leaves" in source
        ):
            return cls([TokenTreeDescriptor.load(source)])
        return cls(*read(source, "the token tree", "descriptors", "model_id"))

    def select(self, *paths: str) -> TokenTreePayload:
        """Returns a payload with only the descriptors at these `paths`."""
        return replace(self, descriptors=[tree for tree in self.descriptors if tree.path in paths])

    def in_use(self) -> list[TokenTreeDescriptor]:
        """The descriptors without their tokenless leaves; those left with none are dropped."""
        kept = [(tree, [leaf for leaf in tree.leaves if leaf.tokens]) for tree in self.descriptors]
        return [replace(tree, leaves=leaves) for tree, leaves in kept if leaves]

    def check(self, vocabulary: Vocabulary) -> TokenTreePayload:
        """Returns the payload to generate with, or raises ConstraintError for another `vocabulary`.

        SentencePiece puts a space before a name that it tokenizes alone. Such leaves come back
        tokenized without it.
        """
        reserved = {*vocabulary.markers, *vocabulary.end_tokens}

        def checked(leaf: TokenSequence) -> TokenSequence:
            checkpoint()
            if any(token in reserved or not vocabulary.piece(token) for token in leaf.tokens):
                raise _foreign(leaf, "uses a control token")
            name, spelled = leaf.name.encode(), vocabulary.spell(leaf.tokens)
            if spelled == name:
                return leaf
            if spelled == b" " + name:
                return TokenSequence(leaf.name, vocabulary.tokenize(name))
            raise _foreign(leaf, f"spells {spelled.decode(errors='replace')!r:.80}")

        trees = self.in_use()
        for tree in trees:
            tree.check_range(vocabulary.size)
        trees = [replace(tree, leaves=list(map(checked, tree.leaves))) for tree in trees]
        return replace(self, descriptors=trees)


def token_ids(value: object, what: str) -> tuple[int, ...]:
    tokens = items(value, what)
    if not all(type(token) is int and 0 <= token <= MAX_TOKEN_ID for token in tokens):
        raise ConstraintError(f"{what} must be integers from 0 to {MAX_TOKEN_ID}")
    return tokens


def index_leaves(leaves: Iterable[TokenSequence]) -> tuple[Trie, list[str]]:
    """A trie of the leaves, and the name for each of its values: the smallest, where they share."""
    names: dict[tuple[int, ...], str] = {}
    for leaf in leaves:
        tokens = tuple(leaf.tokens)
        names[tokens] = min(leaf.name, names.get(tokens, leaf.name))
    return Trie(list(names)), list(names.values())


def _foreign(leaf: TokenSequence, fault: str) -> ConstraintError:
    return ConstraintError(
        f"the token tree was made for another model: its leaf {leaf.name!r:.80} {fault}"
    )

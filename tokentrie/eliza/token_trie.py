"""elizaOS's token-trie functions and binary form, over the engine's flat trie."""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Final

from tokentrie._trie import Trie
from tokentrie.constraints.payload import expect, items, mapping
from tokentrie.constraints.skeleton.token_tree import (
    MAX_TOKEN_ID,
    TokenSequence,
    TokenTreeDescriptor,
    index_leaves,
)
from tokentrie.errors import ConstraintError

MAX_DECODED_TOKENS: Final = 2**22
"""Over all leaves of a binary tree, whose shared prefixes grow quadratically when written out."""

_MAGIC: Final = 0x544B5452
_VERSION: Final = 1
_HEADER: Final = struct.Struct("<III")  # magic, version, path length
_COUNT: Final = struct.Struct("<I")
_NODE: Final = struct.Struct("<iBI")  # token, terminal, child count
_NODE_BYTES: Final = 80  # upstream's estimates for its own objects
_EDGE_BYTES: Final = 16


@dataclass(frozen=True, slots=True)
class TokenTrieNode:
    """A read-only view of one node of the trie that `build_token_trie` makes."""

    trie: Trie = field(repr=False)
    names: Sequence[str] = field(repr=False, compare=False)
    index: int = 0

    @property
    def token_id(self) -> int:
        """The token that leads to this node."""
        return self.trie.symbol(self.index)

    @property
    def children(self) -> dict[int, TokenTrieNode]:
        """The next nodes, by token id."""
        return {
            self.trie.symbol(child): TokenTrieNode(self.trie, self.names, child)
            for child in self.trie.children(self.index)
        }

    @property
    def is_terminal(self) -> bool:
        """Whether a leaf ends here."""
        return self.trie.value(self.index) >= 0

    @property
    def leaf_name(self) -> str | None:
        """The name of the leaf that ends here, or None."""
        return self.names[self.trie.value(self.index)] if self.is_terminal else None


def build_token_trie(leaves: Sequence[object]) -> TokenTrieNode:
    """Returns the root of a trie of `leaves`, which are `TokenSequence`s.

    >>> root = build_token_trie([TokenSequence("run", [5]), TokenSequence("run_fast", [5, 9])])
    >>> step(root, 5).leaf_name, is_unique_continuation(step(root, 5)), count_terminals(root)
    ('run', False, 2)
    """
    return TokenTrieNode(*index_leaves(map(TokenSequence.load, items(leaves, "leaves"))))


def build_token_tree_descriptor(
    path: str,
    names: Sequence[str],
    token_map: Mapping[str, Sequence[int]] | Callable[[str], Sequence[int]],
) -> TokenTreeDescriptor | None:
    """Returns a tree to pass as `token_tree=`, or None if no name has tokens.

    Args:
        path: The field that the tree is for, such as "action".
        names: The values that the field may take.
        token_map: Each name's token ids, as a dict or a function such as `sdk.tokenize`.

    >>> build_token_tree_descriptor("action", ["go"], {"go": [7]}).to_json()
    {'path': 'action', 'leaves': [{'name': 'go', 'tokens': [7]}]}
    """
    lookup = token_map if callable(token_map) else mapping(token_map, "token_map").get
    distinct = sorted({expect(name, str, "a name") for name in items(names, "names")})
    leaves = [TokenSequence(name, tokens) for name in distinct if (tokens := lookup(name))]
    return TokenTreeDescriptor(path, leaves) if leaves else None


def step(node: TokenTrieNode, token_id: int) -> TokenTrieNode | None:
    """Returns the child of `node` for `token_id`, or None if it has none."""
    in_range = 0 <= expect(token_id, int, "token_id") <= MAX_TOKEN_ID
    child = node.trie.child(node.index, token_id) if in_range else -1
    return None if child < 0 else TokenTrieNode(node.trie, node.names, child)


def is_unique_continuation(node: TokenTrieNode) -> bool:
    """Tells whether a leaf ends at `node` and none goes on."""
    return node.is_terminal and not node.trie.children(node.index)


def count_terminals(node: TokenTrieNode) -> int:
    """Returns the number of leaves that end at or under `node`."""
    return len(node.trie.values_under(node.index))


def estimate_trie_bytes(node: TokenTrieNode) -> int:
    """Returns elizaOS's estimate of the memory under `node`. Ours needs 16 bytes a node."""
    last = node.index
    while children := node.trie.children(last):
        last = children[-1]
    edges = last - node.index  # a subtree is contiguous in pre-order
    return (edges + 1) * _NODE_BYTES + edges * _EDGE_BYTES


def serialize_token_tree(descriptor: object) -> bytes:
    """Returns elizaOS's binary form of one `descriptor`. It does not hold the leaves' names."""
    tree = TokenTreeDescriptor.load(descriptor)
    trie, _ = index_leaves(tree.leaves)
    path = tree.path.encode()
    parts = [_HEADER.pack(_MAGIC, _VERSION, len(path)), path, _COUNT.pack(len(trie))]
    for node in range(len(trie)):
        children = trie.children(node)
        parts.append(_NODE.pack(trie.symbol(node), trie.value(node) >= 0, len(children)))
        parts.extend(map(_COUNT.pack, children))
    return b"".join(parts)


def deserialize_token_tree(
    data: bytes, name_of: Callable[[list[int]], str] | None = None
) -> TokenTreeDescriptor:
    """Reads what `serialize_token_tree` wrote.

    Args:
        data: The binary form.
        name_of: Gives a leaf's name from its tokens. By default the ids are joined with commas.
    """
    name_of = name_of or (lambda tokens: ",".join(map(str, tokens)))
    try:
        magic, version, path_length = _HEADER.unpack_from(expect(data, bytes, "a binary tree"))
        if (magic, version) != (_MAGIC, _VERSION):
            raise ConstraintError(f"the data is not a binary token tree of version {_VERSION}")
        path_end = _HEADER.size + path_length
        path = data[_HEADER.size : path_end].decode()
        nodes = _read_nodes(data, path_end)
    except (struct.error, UnicodeDecodeError):
        raise ConstraintError("the binary token tree is cut short or damaged") from None
    leaves = [TokenSequence(name_of(tokens), tokens) for tokens in _terminal_paths(nodes)]
    return TokenTreeDescriptor(path, leaves)


_Nodes = list[tuple[int, int, tuple[int, ...]]]  # token, terminal, children


def _read_nodes(data: bytes, offset: int) -> _Nodes:
    (count,) = _COUNT.unpack_from(data, offset)
    offset += _COUNT.size
    nodes: _Nodes = []
    for index in range(count):
        token, terminal, child_count = _NODE.unpack_from(data, offset)
        children = struct.unpack_from(f"<{child_count}I", data, offset + _NODE.size)
        offset += _NODE.size + child_count * _COUNT.size
        if min(children, default=count) <= index:
            raise ConstraintError("a node of the binary token tree comes before its parent")
        nodes.append((token, terminal, children))
    linked = sorted(child for _, _, children in nodes for child in children)
    if not nodes or linked != list(range(1, count)) or offset != len(data):
        raise ConstraintError("the binary token tree's nodes do not form exactly one tree")
    return nodes


def _terminal_paths(nodes: _Nodes) -> Iterator[list[int]]:
    path: list[int] = []
    pending = [(child, 0) for child in reversed(nodes[0][2])]
    total = 0
    while pending:
        index, depth = pending.pop()
        token, terminal, children = nodes[index]
        path[depth:] = [token]
        if terminal:
            total += len(path)
            if total > MAX_DECODED_TOKENS:
                raise ConstraintError(f"the tree's leaves hold over {MAX_DECODED_TOKENS} tokens")
            yield path.copy()
        pending.extend((child, depth + 1) for child in reversed(children))

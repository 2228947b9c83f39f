import random
import struct

import pytest

from tokentrie import eliza
from tokentrie.eliza import TokenSequence, TokenTreeDescriptor
from tokentrie.errors import ConstraintError


def binary(*nodes):
    body = b"".join(
        struct.pack(f"<iBI{len(children)}I", token, terminal, len(children), *children)
        for token, terminal, children in nodes
    )
    return b"RTKT\1\0\0\0\1\0\0\0p" + struct.pack("<I", len(nodes)) + body


def test_walking_a_trie():
    leaves = {"run": [1], "run_fast": [1, 2], "z": [3], "a": [3], "none": []}
    root = eliza.build_token_trie([{"name": n, "tokens": t} for n, t in leaves.items()])
    run = eliza.step(root, 1)
    assert (root.token_id, root.is_terminal, list(root.children)) == (-1, False, [1, 3])
    assert (run.leaf_name, root.children[3].leaf_name) == ("run", "a")
    assert not eliza.is_unique_continuation(run)
    assert eliza.is_unique_continuation(eliza.step(run, 2))
    assert eliza.step(root, 2) is eliza.step(root, 2**70) is None
    assert (eliza.count_terminals(root), eliza.count_terminals(run)) == (3, 2)
    assert eliza.estimate_trie_bytes(root) == 4 * 80 + 3 * 16
    assert eliza.estimate_trie_bytes(run) == 2 * 80 + 16


def test_an_empty_trie_is_a_bare_root():
    root = eliza.build_token_trie([])
    assert not eliza.is_unique_continuation(root)
    assert (root.children, eliza.count_terminals(root)) == ({}, 0)
    assert eliza.estimate_trie_bytes(root) == 80


def test_descriptors_drop_repeats_and_names_without_tokens():
    tokens = {"b": [2], "a": [1], "empty": []}
    tree = eliza.build_token_tree_descriptor("x[]", ["b", "a", "b", "empty", "missing"], tokens)
    assert tree == TokenTreeDescriptor("x[]", [TokenSequence("a", [1]), TokenSequence("b", [2])])
    assert eliza.build_token_tree_descriptor("x[]", ["a", "b"], tokens.get) == tree
    assert eliza.build_token_tree_descriptor("x", ["empty"], tokens) is None


def test_binary_layout():
    tree = TokenTreeDescriptor("p", [TokenSequence("5,7", [5, 7]), TokenSequence("9", [9])])
    data = binary((-1, 0, [1, 3]), (5, 0, [2]), (7, 1, []), (9, 1, []))
    assert eliza.serialize_token_tree(tree) == data
    assert eliza.deserialize_token_tree(data) == tree
    named = eliza.deserialize_token_tree(data, lambda tokens: "x" * len(tokens))
    assert [leaf.name for leaf in named.leaves] == ["xx", "x"]


def test_binary_round_trip_and_damage():
    rng = random.Random(0)
    for _ in range(100):
        paths = {tuple(rng.choices(range(4), k=rng.randint(1, 4))) for _ in range(8)}
        leaves = [TokenSequence("n", tokens) for tokens in paths]
        data = eliza.serialize_token_tree(TokenTreeDescriptor("é", leaves))
        assert [leaf.tokens for leaf in eliza.deserialize_token_tree(data).leaves] == sorted(paths)
        with pytest.raises(ConstraintError):
            eliza.deserialize_token_tree(data[: rng.randrange(len(data))])


@pytest.mark.parametrize(
    "data",
    [
        binary(),
        binary((-1, 0, [0])),
        binary((-1, 0, [1, 1]), (1, 1, [])),
        binary((-1, 0, [2]), (1, 1, [])),
        binary((-1, 0, [1]), (-5, 1, [])),
        binary((-1, 0, [])) + b"\0",
        binary((-1, 0, []))[:-4] + b"\xff" * 4,
        binary(*[(1, 1, [node + 1]) for node in range(3000)], (1, 1, [])),
        b"JUNK" + binary((-1, 0, []))[4:],
    ],
    ids=range(9),
)
def test_malformed_binary_trees(data):
    with pytest.raises(ConstraintError):
        eliza.deserialize_token_tree(data, lambda tokens: "")

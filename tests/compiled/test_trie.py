import pytest

from tokentrie._trie import Trie
from tokentrie._vocabulary import Vocabulary
from tokentrie.errors import ConstraintError

#         0    1     2      3       4     5     6          7      8        9
PIECES = [b"", b"a", b"ab", b"abc", b"b", b"a", b"<mark>", b"</>", b"\xc3", b"\xa9"]


def small(encode=None):
    return Vocabulary(PIECES, [7], [6], encode)


def test_nodes_lie_in_walk_order():
    trie = Trie([b"b", b"ac", b"", b"ab", b"a"])
    nodes = range(len(trie))
    assert [trie.symbol(node) for node in nodes] == [-1, *b"abcb"]
    assert [trie.value(node) for node in nodes] == [-1, 4, 3, 1, 0]
    assert [trie.children(node) for node in nodes] == [[1, 4], [2, 3], [], [], []]
    assert [trie.child(1, symbol) for symbol in b"abcd"] == [-1, 2, 3, -1]
    assert trie.values_under(1) == [4, 3, 1]


def test_equal_sequences_are_all_kept():
    trie = Trie([[70000], [70000, 5], [70000]])
    assert sorted(trie.values_under(0)) == [0, 1, 2]
    assert trie.value(trie.child(trie.child(0, 70000), 5)) == 1


def test_empty_and_very_deep_tries():
    assert len(Trie([])) == 1
    assert Trie([b"a" * 100_000]).values_under(0) == [0]


def test_bad_arguments_are_refused():
    with pytest.raises(ValueError, match="negative"):
        Trie([[1, -2]])
    for node in (-1, 2):
        with pytest.raises(IndexError):
            Trie([b"a"]).children(node)


def test_load_checks_the_limits():
    data = Trie([b"a", b"b"]).dump()
    assert Trie.load(data, 256, 2).values_under(0) == [0, 1]
    for limits in ((ord("b"), 2), (256, 1)):
        with pytest.raises(ValueError, match="damaged"):
            Trie.load(data, *limits)


@pytest.mark.parametrize("vocabulary", [small(), Vocabulary.load(small().dump())])
def test_vocabulary_lookups(vocabulary):
    assert (vocabulary.size, vocabulary.end_tokens, vocabulary.markers) == (10, (7,), (6,))
    assert vocabulary.spell([3, 0, 6]) == b"abc<mark>"
    assert vocabulary.tokenize("abcabbé".encode()) == [3, 2, 4, 8, 9]
    assert [vocabulary.longest_token(text) for text in (b"abd", b"<mark>", b"")] == [2, -1, -1]
    assert sorted(vocabulary.starting_with(b"ab")) == [2, 3]
    assert sorted(vocabulary.starting_with(b"a")) == [1, 2, 3, 5]
    assert vocabulary.starting_with(b"<") == []
    with pytest.raises(ConstraintError, match="0x7a"):
        vocabulary.tokenize(b"az")
    with pytest.raises(IndexError):
        vocabulary.piece(10)


def test_the_tokenizer_is_trusted_only_when_it_spells_the_text():
    assert small(lambda text: [1, 4]).tokenize(b"ab") == [1, 4]
    assert small(lambda text: [1, 4]).tokenize(b"\xa9ab\xc3") == [9, 1, 4, 8]
    for wrong in ([1], [0, 1, 4], [4, 1]):
        assert small(lambda text, wrong=wrong: wrong).tokenize(b"ab") == [2]
    with pytest.raises(ConstraintError):
        small(lambda text: [6]).tokenize(b"<mark>")


def test_the_digest_covers_pieces_and_roles():
    variants = [
        ([b"a", b"bc", b""], [2], []),
        ([b"ab", b"c", b""], [2], []),
        ([b"a", b"bc", b""], [], [2]),
    ]
    assert len({Vocabulary(*variant).digest for variant in variants * 2}) == 3


@pytest.mark.parametrize("token", [-1, 10])
def test_reserved_tokens_must_exist(token):
    with pytest.raises(ValueError, match="outside the vocabulary"):
        Vocabulary(PIECES, [token])

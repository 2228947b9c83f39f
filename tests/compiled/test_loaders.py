"""Damaged data is refused, or is at least safe to use. Most telling under a sanitizer."""

import contextlib
from random import Random

import numpy as np

from tests.compiled.vocabularies import BPE, automaton_of
from tokentrie._mask import TokenSet
from tokentrie._trie import Trie
from tokentrie._vocabulary import Vocabulary
from tokentrie.constraints._automaton import Automaton
from tokentrie.constraints._program import END, Program
from tokentrie.constraints.skeleton.spans import Span

SPANS = [Span.literal('{"red": '), Span.string(), Span.literal(', "é": '), Span.json()]


def damaged(data, random):
    data = bytearray(data)
    if not data or random.random() < 0.1:
        return bytes(data[: random.randint(0, len(data))])
    for _ in range(random.randint(1, 3)):
        at = random.randrange(len(data)) // 4 * 4
        near = int.from_bytes(data[at : at + 4], "little") + random.randint(-3, 3)
        word = random.choice([near, near, random.randrange(300), 0, -1, 2**31 - 1, 2**31])
        data[at : at + 4] = (word % 2**32).to_bytes(4, "little")
    return bytes(data)


def fuzz(rounds, load, use):
    random, loaded = Random(0), 0
    for _ in range(rounds):
        with contextlib.suppress(ValueError):
            made = load(random)
            loaded += 1
            use(made, random)
    assert rounds / 20 < loaded < rounds


def wander(automaton, random):
    state = automaton.start()
    for _ in range(12):
        assert state.span >= -1
        state = state.forced_run()[1]
        if state is None or not (allowed := list(state.allowed())):
            break
        state = state.after(random.choice(allowed)) or automaton.start()
    automaton.costly_masks()


def test_damaged_tries():
    data = Trie([b"a", b"ab", b"abc", b"b", b"ba", b"ba"]).dump()

    def use(trie, random):
        for node in range(len(trie)):
            assert all(node < child < len(trie) for child in trie.children(node))
            assert all(0 <= value < 6 for value in trie.values_under(node))
            assert -1 <= trie.child(node, ord("b")) < len(trie)

    fuzz(1000, lambda random: Trie.load(damaged(data, random), 256, 6), use)


def test_damaged_token_sets():
    dumps = [TokenSet(range(0, 1301, step), 1301).dump() for step in (1, 2, 100)]
    logits = np.arange(1301, dtype=np.float32)

    def use(tokens, random):
        if len(tokens):
            assert tokens.argmax(logits) == max(tokens)
            assert tokens.sample(logits, random.random(), 100) in tokens

    fuzz(300, lambda random: TokenSet.load(damaged(random.choice(dumps), random), 1301), use)


def test_damaged_vocabularies():
    pieces = [bytes([byte]) for byte in '{}[]":, redé1'.encode()] + [b'{"', b"red", b'": "', b'",']
    whole = Vocabulary([b"", b"<m>", *pieces], [0], [1]).dump()
    original = automaton_of(SPANS)

    def load(random):
        sections, index = list(whole), random.randrange(len(whole))
        sections[index] = damaged(sections[index], random)
        return Vocabulary.load(sections)

    def use(vocabulary, random):
        wander(Automaton(original.program, original.entry, vocabulary), random)

    fuzz(600, load, use)


def test_damaged_programs():
    program = Program()
    loop = program.placeholder()
    item = program.either([program.text(b"red", END), program.tokens([1, 50], END)])
    again = program.call(item, program.byte_range(48, 57, loop), 0)
    program.define(loop, program.either([program.text(b"]}", END), again]))
    entry = program.text(b'{"a": [', loop)

    def load(random):
        return Automaton(Program.load(damaged(program.dump(), random)), entry, BPE)

    fuzz(600, load, wander)

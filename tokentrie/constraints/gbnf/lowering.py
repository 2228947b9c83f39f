"""Compiles GBNF for our own automaton.

Like llama.cpp's, the automaton follows every reading of the text at once. llguidance splits text
into greedy lexemes first, which would change what `root ::= [0-9]+ "1"` means.
"""

from collections import defaultdict
from collections.abc import Container, Iterator
from graphlib import CycleError, TopologicalSorter
from typing import Final

from tokentrie._vocabulary import Vocabulary
from tokentrie.constraints._automaton import Automaton
from tokentrie.constraints._program import END, Program
from tokentrie.constraints.gbnf.syntax import Characters, Choice, Item, Repeat, Tokens, parse_gbnf
from tokentrie.constraints.gbnf.tokens import WithTokens, named_ids, writable_ranges
from tokentrie.constraints.matcher import FREE_SPAN, Language
from tokentrie.errors import ConstraintError
from tokentrie.interrupts import checkpoint

MAX_NODES: Final = 2_000_000
MAX_SHORTEST_ANSWER: Final = 2_000_000  # bytes
MAX_LISTED_TOKENS: Final = 4_000_000

_BEYOND_ASCII: Final = ((0x80, 0xD7FF), (0xE000, 0x10FFFF))
_LAST_OF_LENGTH: Final = (0x7F, 0x7FF, 0xFFFF)  # In UTF-8.


def compile_gbnf(source: str, vocabulary: Vocabulary) -> Language:
    rules = {name: _as_loop(name, choice) for name, choice in parse_gbnf(source).items()}
    rules = {name: rules[name] for name in _reachable(rules)}
    finite = _rules_that_end(rules, empty=False)
    if endless := [name for name in rules if name not in finite]:
        raise ConstraintError(f"the grammar's rule {endless[-1]!r} can never end")
    lengths: dict[str, int] = {}
    for name in finite:
        checkpoint()
        lengths[name] = min(_least_length(rules[name], lengths), MAX_SHORTEST_ANSWER + 1)
    if lengths["root"] > MAX_SHORTEST_ANSWER:
        raise ConstraintError(f"the grammar's shortest answer is over {MAX_SHORTEST_ANSWER} bytes")
    nullable = _rules_that_end(rules, empty=True)
    leading = {name: set(_names(rule, nullable)) for name, rule in rules.items()}
    try:
        TopologicalSorter(leading).prepare()
    except CycleError as error:
        raise ConstraintError(
            f"the grammar's rule {error.args[1][0]!r} is left-recursive, other than by starting "
            "an alternative with its own name"
        ) from None
    builder = _Builder(rules, vocabulary)
    entry = builder.program.call(builder.entries["root"], END, FREE_SPAN)
    automaton = Automaton(builder.program, entry, vocabulary)
    return WithTokens(automaton, vocabulary) if builder.token_sets else automaton


def _as_loop(name: str, choice: Choice) -> Choice:
    """Rewrites `a ::= a x | y` as `a ::= y x*`."""
    tails = [option[1:] for option in choice.options if option[:1] == [name]]
    heads = [option for option in choice.options if option[:1] != [name]]
    return Choice([[Choice(heads), Repeat(Choice(tails), 0, None)]]) if tails else choice


def _names(item: Item, nullable: Container[str] | None = None) -> Iterator[str]:
    """The rules that `item` uses; given the `nullable` rules, those it uses before any text."""
    if isinstance(item, str):
        yield item
    elif isinstance(item, Repeat):
        yield from _names(item.item, nullable)
    elif isinstance(item, Choice):
        for option in item.options:
            for part in option:
                yield from _names(part, nullable)
                if nullable is not None and not _ends(part, nullable, True):
                    break


def _reachable(rules: dict[str, Choice]) -> list[str]:
    order, seen = ["root"], {"root"}
    for name in order:
        checkpoint()
        fresh = [used for used in dict.fromkeys(_names(rules[name])) if used not in seen]
        seen.update(fresh)
        order += fresh
    return order


def _ends(item: Item, known: Container[str], empty: bool) -> bool:
    """Whether `item` matches some text or, with `empty`, the empty text."""
    checkpoint()
    if isinstance(item, str):
        return item in known
    if isinstance(item, Repeat):
        return not item.fewest or _ends(item.item, known, empty)
    if isinstance(item, Choice):
        return any(all(_ends(part, known, empty) for part in option) for option in item.options)
    return not empty or item == b""


def _rules_that_end(rules: dict[str, Choice], *, empty: bool) -> dict[str, None]:
    """Each comes after the rules through which it ends."""
    users = defaultdict(set)
    for name, rule in rules.items():
        checkpoint()
        for used in _names(rule):
            users[used].add(name)
    known: dict[str, None] = {}
    pending = set(rules)
    while pending:
        found = {name for name in pending if _ends(rules[name], known, empty)}
        known |= dict.fromkeys(sorted(found))
        pending = {user for name in found for user in users[name] if user not in known}
    return known


def _least_length(item: Item, lengths: dict[str, int]) -> int:
    """No text of `item` has fewer bytes. A rule that is not in `lengths` counts as empty."""
    if isinstance(item, str):
        return lengths.get(item, 0)
    if isinstance(item, Repeat):
        return item.fewest * _least_length(item.item, lengths)
    if isinstance(item, Choice):
        totals = (sum(_least_length(part, lengths) for part in option) for option in item.options)
        return min(totals, default=0)
    return len(item) if isinstance(item, bytes) else 1


def _utf8_ranges(first: int, last: int) -> Iterator[list[tuple[int, int]]]:
    """Splits a range of characters until each part is a sequence of byte ranges."""
    cuts = list(_LAST_OF_LENGTH)
    for low_bits in (0x3F, 0xFFF, 0x3FFFF)[: len(chr(first).encode()) - 1]:
        if first & low_bits:
            cuts.append(first | low_bits)
        if ~last & low_bits:
            cuts.append((last & ~low_bits) - 1)
    cut = next((cut for cut in cuts if first <= cut < last), None)
    if cut is None:
        yield list(zip(chr(first).encode(), chr(last).encode(), strict=True))
    else:
        yield from _utf8_ranges(first, cut)
        yield from _utf8_ranges(cut + 1, last)


class _Builder:
    def __init__(self, rules: dict[str, Choice], vocabulary: Vocabulary) -> None:
        self.program, self._vocabulary = Program(), vocabulary
        self.token_sets: dict[Tokens, int] = {}
        self._listed = 0
        self.entries = {name: self.program.placeholder() for name in rules}
        self._classes: dict[tuple[tuple[int, int], ...], int] = {}
        for name, rule in rules.items():
            self.program.define(self.entries[name], self._node(rule, END))

    def _call(self, rule: int, then: int) -> int:
        # A call in last place is a jump, so that right recursion does not deepen the stack.
        return rule if then == END else self.program.call(rule, then)

    def _node(self, item: Item, then: int) -> int:
        checkpoint()
        if len(self.program) > MAX_NODES:
            raise ConstraintError("the grammar is too large once its repeats are written out")
        if isinstance(item, bytes):
            return self.program.text(item, then)
        if isinstance(item, str):
            return self._call(self.entries[item], then)
        if isinstance(item, Characters):
            return self._call(self._class(tuple(item.ranges)), then)
        if isinstance(item, Tokens):
            return self._call(self._tokens(item), then)
        if isinstance(item, Repeat):
            return self._repeat(item, then)
        nodes = []
        for option in item.options:
            nodes.append(then)
            for part in reversed(option):
                nodes[-1] = self._node(part, nodes[-1])
        return self.program.either(nodes)

    def _class(self, ranges: tuple[tuple[int, int], ...]) -> int:
        if ranges not in self._classes:
            nodes = []
            for sequence in (each for pair in ranges for each in _utf8_ranges(*pair)):
                nodes.append(END)
                for first, last in reversed(sequence):
                    nodes[-1] = self.program.byte_range(first, last, nodes[-1])
            self._classes[ranges] = self.program.either(nodes)
        return self._classes[ranges]

    def _tokens(self, item: Tokens) -> int:
        if item not in self.token_sets:
            self._listed += (
                self._vocabulary.size
                if item.negated
                else sum(ids.stop - ids.start for ids in item.ids)
            )
            if self._listed > MAX_LISTED_TOKENS:
                raise ConstraintError(f"the grammar names over {MAX_LISTED_TOKENS} tokens")
            vocabulary, program = self._vocabulary, self.program
            ranges = writable_ranges(item, vocabulary)
            nodes = [program.token_range(ids[0], ids[-1], END) for ids in ranges]
            # A character for which the model has no whole token counts as one.
            if item.negated and vocabulary.spell(named_ids(item, vocabulary)).isascii():
                nodes.append(self._class(_BEYOND_ASCII))
            self.token_sets[item] = program.either(nodes)
        return self.token_sets[item]

    def _repeat(self, repeat: Repeat, then: int) -> int:
        program, rule = self.program, self._node(repeat.item, END)
        node = then
        if repeat.most is None:
            node = program.placeholder()
            program.define(node, program.either([then, program.call(rule, node)]))
        for _ in range(repeat.fewest, repeat.most or 0):
            node = program.either([then, self._call(rule, node)])
        for _ in range(repeat.fewest):
            node = self._call(rule, node)
        return node

"""The drafter, without a model: what it guesses, what it learns, and which guesses pay."""

import math
import random
from pathlib import Path

import pytest

from benchmarks.fit_cues import Proposal, fit, module_text
from tests.compiled.vocabularies import BYTES, automaton_of
from tokentrie import Span
from tokentrie._mask import TokenSet
from tokentrie._vocabulary import Vocabulary
from tokentrie.decode.drafts import cue_weights, guesses
from tokentrie.decode.drafts.costs import PassCosts
from tokentrie.decode.drafts.cue_weights import STARTING_WEIGHTS
from tokentrie.decode.drafts.guesses import Experience, Guesser
from tokentrie.decode.drafts.tree import Decision, Drafter
from tokentrie.decode.query import MAX_BRANCH_TOKENS, MAX_BRANCHES, MAX_LEAVES

PIECES = [*BYTES, b"Ada", b" Lovelace", b"Oslo", b"red", b"green", b"blue", b'",', b'"}', b""]
VOCABULARY = Vocabulary(PIECES, [len(PIECES) - 1])
ADA, LOVELACE, OSLO, RED, GREEN, BLUE = range(256, 262)
ANY = TokenSet(range(len(PIECES)), len(PIECES))
COLOURS = TokenSet([RED, GREEN, BLUE], len(PIECES))
KEY = tuple(b'{"name": "')
FREE, LINEAR = PassCosts([1] * 6), PassCosts([1, 2, 4, 8, 16, 32])
SPANS = [
    Span.literal('{"colour": '),
    Span.enum(["red", "green", "blue"]),
    Span.literal(', "ok": '),
    Span.enum(["yes", "no"]),
    Span.literal(', "name": '),
    Span.string(),
    Span.literal("}"),
]


def begin(focus="", experience=None, run=KEY):
    guesser = Guesser(experience or Experience(VOCABULARY), focus)
    guesser.begin(list(b"Answer."), run)
    return guesser


def chances(guesser, allowed=ANY):
    return guesser.forecast(guesser.spot, allowed).chances


def best(guesser, allowed=ANY):
    found = chances(guesser, allowed)
    return max(found, key=found.get)


def decide(guesser, token, allowed=ANY):
    guesser.learn(guesser.forecast(guesser.spot, allowed), token, ())


def grow(costs=FREE, crowd=1, room=99, focus="Ada Lovelace likes green", experience=None):
    run, matcher = automaton_of(SPANS, VOCABULARY).start().forced_run()
    drafter = Drafter(begin(focus, experience, run), costs, VOCABULARY, lambda: crowd)
    root = Decision(matcher)
    return root, drafter.grow(root, 1, room)


def test_a_value_is_copied_from_the_message_and_closed_where_it_ends():
    guesser = begin("this is about Ada Lovelace")
    for token in (ADA, LOVELACE):
        assert best(guesser) == token
        decide(guesser, token)
    assert PIECES[best(guesser)].startswith(b'"')


@pytest.mark.parametrize("colour", [RED, GREEN, BLUE])
def test_the_option_that_the_message_names_is_likeliest(colour):
    assert best(begin(f"paint it {PIECES[colour].decode()}"), COLOURS) == colour


def test_an_earlier_answer_is_guessed_again_and_a_change_of_habit_is_followed():
    experience = Experience(VOCABULARY)
    assert OSLO not in chances(begin("", experience))
    for token in (OSLO, ADA):
        for _ in range(12):
            decide(begin("", experience), token)
        assert chances(begin("", experience))[token] > 0.5


def test_a_cue_that_misses_fades_out_in_that_sdk_alone():
    experience, start = Experience(VOCABULARY), dict(STARTING_WEIGHTS)
    for _ in range(10):
        decide(begin("paint it red", experience), BLUE, COLOURS)
    assert experience.weights["option named"] < start["option named"]
    assert Experience(VOCABULARY).weights == start


def test_what_was_overheard_on_a_wrong_branch_is_proposed():
    guesser = begin()
    guesser.overhear(guesser.spot, OSLO)
    assert best(guesser) == OSLO


@pytest.mark.parametrize("focus", ["", " \n", "é晴😀 \0 1,000", '"Ada", [Oslo]: ' * 300], ids=len)
def test_chances_are_those_of_legal_tokens_after_any_text(focus):
    draw, guesser, proposed = random.Random(0), begin(focus), 0
    likely = [*b' \n",:[1\0\xc3', *range(256, len(PIECES))]
    for _ in range(200):
        allowed = TokenSet(sorted(draw.sample(likely, 9)), len(PIECES))
        found = chances(guesser, allowed)
        assert all(token in allowed and chance > 0 for token, chance in found.items())
        assert sum(found.values()) < 1
        proposed += len(found)
        decide(guesser, draw.choice(list(allowed)), allowed)
    assert proposed > 200


def test_experience_is_bounded_and_keeps_its_general_cues(monkeypatch):
    monkeypatch.setattr(guesses, "_MOST_ENTRIES", 256)
    monkeypatch.setattr(guesses, "_PAST_BYTES", 100)
    draw, experience = random.Random(0), Experience(VOCABULARY)
    for number in range(100):
        guesser = begin(f"word{number} other{number}", experience)
        decide(guesser, RED + number % 3, COLOURS)
        for _ in range(3):
            guesser.learn(None, draw.randrange(256), ())
        experience.trim()
        assert max(len(experience.weights), len(experience.followers)) <= 256
        assert len(experience.past) <= 100
    assert experience.weights.keys() > STARTING_WEIGHTS.keys()


@pytest.mark.parametrize("room", [1, 12, 30, 999])
def test_the_tree_is_legal_in_depth_first_order_and_within_its_limits(room):
    root, tree = grow(room=room)
    assert tree or room < 12
    assert sum(len(guess.tokens) for guess in tree) <= min(room, MAX_BRANCH_TOKENS)
    assert len(tree) <= MAX_BRANCHES
    assert sum(not guess.children for guess in tree) <= MAX_LEAVES
    path = [-1]
    for index, guess in enumerate(tree):
        path[path.index(guess.parent) + 1 :] = [index]
        parent = tree[guess.parent] if guess.parent >= 0 else root
        run, after = parent.matcher.after(guess.tokens[0]).forced_run()
        assert (parent.children[guess.tokens[0]], guess.row) == (guess, index + 1)
        assert (guess.tokens[1:], list(guess.wanted)) == (run, list(after.allowed()))
        assert not after.finished


def test_the_likeliest_guess_comes_first_and_others_follow_it():
    _, tree = grow()
    assert tree[0].tokens[0] == GREEN
    assert tree[1].parent == 0


def test_a_doubtful_guess_is_made_only_where_tokens_are_cheap():
    assert grow(FREE, focus="")[1]
    assert grow(LINEAR, focus="")[1] == []


def test_nothing_is_guessed_in_a_crowded_pass():
    assert grow(crowd=11)[1] == []


def test_costs_are_interpolated_without_their_noise():
    costs = PassCosts([2, 9, 2, 4])  # the pass of two tokens was interrupted
    assert [costs.extra(1, more) for more in (1, 3, 5, 7, 11)] == [0, 0, 0.5, 1, 2]
    assert costs.extra(10_000, 4) == 1


def test_fitting_recovers_the_weights_that_made_the_decisions():
    draw, truth = random.Random(0), {"good": 2.0, "bad": -1.0, "idle": 0.0}
    decisions = []
    for _ in range(2000):
        offered = [(draw.sample(list(truth), draw.randint(1, 2)), draw.random()) for _ in "ab"]
        odds = [math.exp(offset + sum(map(truth.get, cues))) for cues, offset in offered]
        (taken,) = draw.choices(range(3), [*odds, 1])
        decisions.append([Proposal(*pair, n == taken) for n, pair in enumerate(offered)])
    assert fit(decisions) == pytest.approx({"good": 2, "bad": -1}, abs=0.25)


def test_the_fitting_script_writes_the_weights_as_they_are_kept():
    assert module_text(STARTING_WEIGHTS) == Path(cue_weights.__file__).read_text("utf-8")

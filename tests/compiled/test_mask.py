import numpy as np
import pytest

from tokentrie._mask import TokenSet, uniform, use_instruction_set
from tokentrie.kernels.dispatch import instruction_sets

SHAPES = [(1, 1), (31, 7), (33, 33), (1025, 1024), (1025, 1025), (4099, 65), (4099, 3000)]


@pytest.fixture(params=instruction_sets())
def _each_instruction_set(request):
    use_instruction_set(request.param)
    yield
    use_instruction_set(instruction_sets()[0])


everywhere = pytest.mark.usefixtures("_each_instruction_set")


def case(size, count, seed=0):
    """Members, their set, and logits that are NaN for every other token."""
    random = np.random.default_rng(seed)
    members = np.sort(random.permutation(size)[:count])
    logits = np.full(size, np.nan, np.float32)
    logits[members] = 3 * random.standard_normal(count)
    return members, TokenSet(members.tolist(), size), logits


def probabilities(logits, temperature, top_k=0, top_p=1.0, min_p=0.0):
    weights = np.exp((logits.astype(float) - logits.max()) / temperature)
    order = np.argsort(-weights, kind="stable")
    weights[order[top_k or len(order) :]] = 0
    shares = weights[order] / weights.sum()
    weights[order[np.cumsum(shares) - shares >= top_p]] = 0
    weights[weights < min_p] = 0
    return weights / weights.sum()


@pytest.mark.parametrize(("size", "count"), [*SHAPES, (40, 0), (64, 2)])
def test_sets_behave_as_python_sets(size, count):
    members, tokens, _ = case(size, count)
    others, other_tokens, _ = case(size, size // 2, seed=1)
    assert (list(tokens), len(tokens), tokens.is_short) == (members.tolist(), count, count <= 1024)
    assert [token for token in range(-40, size + 40) if token in tokens] == list(tokens)
    assert set(tokens & other_tokens) == set(members) & set(others)
    assert set(tokens - other_tokens) == set(members) - set(others)
    assert list(TokenSet.load(tokens.dump(), size)) == list(tokens)
    assert list(TokenSet.from_bitmask(tokens.bitmask(), size)) == list(tokens)


def test_bits_past_the_vocabulary_are_dropped():
    assert list(TokenSet.from_bitmask(b"\xff" * 8, 35)) == list(range(35))


def test_mismatched_sizes_are_refused():
    for token in (-1, 4):
        with pytest.raises(ValueError, match="outside"):
            TokenSet([token], 4)
    with pytest.raises(ValueError, match="expected 4 logits"):
        TokenSet([1], 4).argmax(np.zeros(3, np.float32))
    with pytest.raises(ValueError, match="different vocabularies"):
        TokenSet([1], 4) & TokenSet([1], 5)
    with pytest.raises(ValueError, match="shorter"):
        TokenSet.from_bitmask(b"\xff", 9)


@everywhere
@pytest.mark.parametrize(("size", "count"), SHAPES)
def test_argmax_and_log_total_equal_numpy(size, count):
    members, tokens, logits = case(size, count)
    assert tokens.argmax(logits) == np.nanargmax(logits)
    expected = np.logaddexp.reduce(logits[members].astype(float))
    assert tokens.log_total(logits) == pytest.approx(expected, abs=1e-4)
    for index in (-1, count // 2, 0):  # each ties with the one before, at a lower id
        logits[members[index]] = 99
        assert tokens.argmax(logits) == members[index]


@everywhere
@pytest.mark.parametrize(("size", "count"), SHAPES)
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_member_that_is_not_finite_raises(size, count, bad):
    for index in (0, count // 2, -1):
        members, tokens, logits = case(size, count)
        logits[members[index]] = bad
        for pick in (tokens.argmax, tokens.log_total):
            with pytest.raises(FloatingPointError):
                pick(logits)
        with pytest.raises(FloatingPointError):
            tokens.sample(logits, 0.5, 1)


@everywhere
@pytest.mark.parametrize("size", [5, 2000])
def test_minus_infinity_is_never_chosen(size):
    tokens, logits = TokenSet(range(size), size), np.full(size, -np.inf, np.float32)
    with pytest.raises(FloatingPointError):
        tokens.argmax(logits)
    logits[3] = -1e30
    assert {tokens.sample(logits, draw, 2) for draw in (0, 0.5, 1 - 1e-16)} == {3}


@everywhere
@pytest.mark.parametrize(("size", "count"), [(70, 37), (1301, 1100)])
@pytest.mark.parametrize(
    "options",
    [
        {"temperature": 1},
        {"temperature": 1e-9},
        {"temperature": 3, "top_k": 5},
        {"temperature": 0.5, "top_k": 5000},
        {"temperature": 2, "top_p": 0.7},
        {"temperature": 2, "top_p": 1e-9},
        {"temperature": 2, "min_p": 0.2},
        {"temperature": 4, "top_k": 12, "top_p": 0.8, "min_p": 0.3},
    ],
    ids=str,
)
def test_evenly_spaced_draws_follow_the_distribution(size, count, options):
    members, tokens, logits = case(size, count)
    expected, draws = np.zeros(size), 100
    expected[members] = probabilities(logits[members], **options)
    drawn = [tokens.sample(logits, (i + 0.5) / draws, **options) for i in range(draws)]
    assert expected[drawn].all()
    assert np.abs(np.bincount(drawn, minlength=size) - draws * expected).max() <= 1.001


@everywhere
def test_filters_apply_in_order():
    tokens, logits = TokenSet([1, 2, 3, 4], 5), np.log(np.float32([99, 0.4, 0.3, 0.2, 0.1]))

    def support(temperature=1, **options):
        return {tokens.sample(logits, i / 50, temperature, **options) for i in range(50)}

    assert support(top_k=2) == {1, 2}  # after the mask
    assert support(top_p=0.5) == {1, 2}
    assert support(top_p=0.5, temperature=0.5) == {1}  # after the temperature
    assert support(top_p=0.5, top_k=2) == {1}  # after top-k
    assert support(top_p=0.5, min_p=0.6) == {1, 2}  # before min-p


def test_uniform_numbers_are_even_and_depend_on_both_arguments():
    draws = [uniform(seed, position) for seed in range(50) for position in range(100)]
    assert len(set(draws)) == len(draws)
    counts, _ = np.histogram(draws, 10, (0, 1))
    assert counts.sum() == len(draws)
    assert np.abs(counts - 500).max() < 80

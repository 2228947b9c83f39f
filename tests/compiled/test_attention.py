import numpy as np
import pytest

from tests.compiled.kernel_tables import attention, variants

pytestmark = pytest.mark.parametrize("instruction_set", variants("attention"))


def case(tokens, heads, kv_heads, size, columns, window=1000):
    """The tokens are the last in the cache, and each sees `window` cells up to its own."""
    random = np.random.default_rng(size)
    queries = 2 * random.standard_normal((tokens, heads, size), np.float32)
    keys, values = random.standard_normal((2, columns, kv_heads, size)).astype(np.float16)
    age = np.arange(columns - tokens, columns)[:, None] - np.arange(columns)
    mask = np.where((age >= 0) & (age < window), 0, -np.inf).astype(np.float16)
    return queries, keys, values, mask


def reference(queries, keys, values, mask):
    group = queries.shape[1] // keys.shape[1]
    keys, values = (array.astype(float).repeat(group, 1) for array in (keys, values))
    scores = np.einsum("thd,chd->thc", queries, keys) * queries.shape[2] ** -0.5 + mask[:, None]
    weights = np.exp(scores - scores.max(2, keepdims=True))
    return np.einsum("thc,chd->thd", weights / weights.sum(2, keepdims=True), values)


@pytest.mark.parametrize("size", [64, 96, 128, 256])
@pytest.mark.parametrize(
    ("tokens", "heads", "kv_heads", "columns", "window"),
    [(1, 1, 1, 1, 9), (1, 6, 2, 131, 999), (7, 5, 1, 37, 9), (19, 2, 2, 23, 999), (2, 17, 1, 9, 1)],
)
def test_outputs_equal_numpy(instruction_set, size, tokens, heads, kv_heads, columns, window):
    operands = case(tokens, heads, kv_heads, size, columns, window)
    assert np.abs(attention(instruction_set, *operands) - reference(*operands)).max() < 1e-4


@pytest.mark.parametrize("sharpness", [0, 1, 4])
def test_a_long_context_loses_no_weight(instruction_set, sharpness):
    queries, keys, values, mask = case(7, 4, 1, 64, 9000, window=9000)
    operands = sharpness * queries, keys, 1 + values, mask
    assert np.abs(attention(instruction_set, *operands) - reference(*operands)).max() < 2e-4


@pytest.mark.parametrize(("heads", "kv_heads"), [(6, 2), (9, 9), (8, 1)])
def test_results_do_not_depend_on_batch_or_threads(instruction_set, heads, kv_heads):
    queries, keys, values, mask = case(18, heads, kv_heads, 64, 145, window=90)
    whole = attention(instruction_set, queries, keys, values, mask)
    for first, stop, threads in [(0, 1, 1), (17, 18, 3), (3, 5, 2), (1, 12, 5), (0, 18, 4)]:
        seen = mask[first:stop, : 145 - 18 + stop]
        part = attention(instruction_set, queries[first:stop], keys, values, seen, threads=threads)
        assert part.tobytes() == whole[first:stop].tobytes()


def test_a_cell_list_reads_scattered_rows_and_no_others(instruction_set):
    queries, keys, values, mask = case(5, 4, 2, 96, 29)
    cells = 1 + np.random.default_rng(0).permutation(60)[:29].astype(np.int32)
    scattered = np.full((2, 61, 2, 96), np.nan, np.float16)
    scattered[:, cells] = keys, values
    listed = attention(instruction_set, queries, *scattered, mask, cells)
    assert listed.tobytes() == attention(instruction_set, queries, keys, values, mask).tobytes()


def test_a_token_that_sees_nothing_gets_zeros(instruction_set):
    queries, keys, values, mask = case(3, 2, 1, 64, 10)
    mask[1] = -np.inf
    outputs = attention(instruction_set, queries, keys, values, mask)
    assert [bool(output.any()) for output in outputs] == [True, False, True]


def test_nan_is_not_hidden(instruction_set):
    queries, keys, values, mask = case(3, 2, 1, 64, 10)
    keys[-1, 0, 3] = np.nan
    outputs = attention(instruction_set, queries, keys, values, mask)
    assert np.isnan(outputs).all((1, 2)).tolist() == [False, False, True]

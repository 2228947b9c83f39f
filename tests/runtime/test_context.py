"""Whole models of many shapes, with our kernels and without."""

import numpy as np
import pytest

from tests.kernels.expected import kernels
from tests.tiny_models import ARCHITECTURES, OTHER_GRAPHS
from tokentrie._mask import TokenSet
from tokentrie.errors import InputError
from tokentrie.runtime import model
from tokentrie.runtime.context import Run

TOKENS = np.random.default_rng(0).integers(6, 256, 90).tolist()
COVERED = {  # of other models, our kernels take every node
    "mamba": {"attention": None},
    "gemma2": {"attention": "none"},
    "qwen3moe": {"matmul": "some"},
}


def logits(sdk, ids=None):
    """After a prefill that wants nothing, a few tokens, and one at a time in a reused graph."""
    context, rows = sdk._session.engine.context, []
    size = context.model.vocabulary_size
    wanted = TokenSet(ids or range(size), size)
    context.clear()
    context.evaluate([Run(TOKENS[:80], 0, [0], None)])
    for start, stop in ((80, 87), (87, 88), (88, 89), (89, 90)):
        (row,) = context.evaluate([Run(TOKENS[start:stop], start, [0], wanted)])
        rows.append(np.array(row)[list(wanted)])
    return np.array(rows)


@pytest.mark.parametrize("architecture", ARCHITECTURES + OTHER_GRAPHS)
def test_kernels_agree_with_stock(load, tiny_path, architecture):
    path = tiny_path(architecture)
    sdk, stock = load(path, repack=True), logits(load(path, kernels=False))
    ids = [3, 200, stock.shape[1] - 1]
    assert stock.shape[1] % 32, "the last group of rows should be ragged"
    few, ours = logits(sdk, ids), logits(sdk)
    assert sdk._session.engine.context.kernels == kernels(**COVERED.get(architecture, {}))
    assert (ours - stock).std() < 0.05 * stock.std()
    np.testing.assert_array_equal(few, ours[:, ids])


def test_stats_tell_of_nodes_that_were_left_to_stock(load, tiny_path):
    def reported(*arguments, **keywords):
        return load(tiny_path(*arguments, **keywords)).generate("x", max_tokens=2).stats.kernels

    assert reported() == kernels()
    assert reported("gemma2") == kernels(attention="none")
    assert reported(matrix_type="F16") == kernels(matmul="none")
    assert reported("gemma2", matrix_type="F16") == ()


def test_longrope_is_that_of_the_full_context_at_any_cache_size(load, tiny_path, monkeypatch):
    path = tiny_path("phi3")
    ours = logits(load(path))
    monkeypatch.setattr(model, "_override_list", lambda _: None)
    plain = load(path)
    assert not np.allclose(logits(plain), ours, atol=0.5)
    plain._session.engine.context.resize(2048)
    np.testing.assert_array_equal(logits(plain), ours)


def test_a_table_of_positions_bounds_the_context(load, tiny_path):
    path = tiny_path("gpt2", context_length=64)
    with pytest.raises(InputError, match="only 64 positions"):
        load(path, n_ctx=65)
    result = load(path).generate("ab", raw=True, regex="[ab]{1,500}c", on_limit="close")
    assert result.text.endswith("c")

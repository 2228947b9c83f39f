import ctypes

import numpy as np
import pytest

from tests.compiled.kernel_tables import variants
from tests.compiled.test_attention import case
from tokentrie._mask import TokenSet
from tokentrie.kernels import _graph
from tokentrie.runtime import ggml
from tokentrie.runtime.kernel_choice import KernelChoice, op_numbers

Q4_1, Q8_0 = 3, 8
each_matmul = pytest.mark.parametrize("name", variants("matmul"))
each_attention = pytest.mark.parametrize("name", variants("attention"))


@pytest.fixture
def space():
    with ggml.Workspace() as workspace:
        yield workspace


def new_hook(name, threads=1, vocabulary_size=0):
    return KernelChoice(name, op_numbers(), True, True).hook(threads, vocabulary_size)


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def distance(ours, stock):
    return (ours - stock).std() / stock.std()


def is_left_alone(hook, node):
    before = ctypes.string_at(node, _graph.LAYOUT["size"])
    hook.offer(node)
    return ctypes.string_at(node, len(before)) == before


@each_matmul
@pytest.mark.parametrize("kind", _graph.WEIGHT_TYPES)
def test_matmul_agrees_with_stock(space, name, kind):
    node = space.matmul(space.tensor(normal(77, 768), kind), space.tensor(normal(11, 768)))
    stock, hook = space.run(node), new_hook(name, threads=2)
    hook.offer(node)
    ours = space.run(node)
    assert hook.ran == ("matmul",)
    assert distance(ours, stock) < 0.015
    for threads in (2, 3):  # more threads than the hook has scratch for, too
        assert space.run(node, threads).tobytes() == ours.tobytes()


@each_matmul
def test_matmuls_in_one_graph_share_only_equal_inputs(space, name):
    first, second = space.tensor(normal(64, 64), Q8_0), space.tensor(normal(96, 64), Q8_0)
    inputs = space.tensor(normal(3, 64))
    shared = space.matmul(first, inputs), space.matmul(second, inputs)
    nodes = [*shared, space.matmul(second, shared[0])]
    stock, hook = [space.run(node) for node in nodes], new_hook(name)
    for node in nodes:
        hook.offer(node)
    for node, expected in zip(nodes, stock, strict=True):
        assert distance(space.run(node), expected) < 0.02


@each_attention
@pytest.mark.parametrize("size", [64, 96, 128, 256])
@pytest.mark.parametrize("listed", [False, True])
def test_attention_agrees_with_stock(space, name, size, listed):
    cells = np.arange(64, dtype=np.int32)[::-1] if listed else None
    node = space.attention(*case(7, 6, 2, size, 64, window=20), cells)
    stock, hook = space.run(node), new_hook(name, threads=2)
    hook.offer(node)
    assert distance(space.run(node, 2), stock) < 0.01
    assert hook.ran == ("attention",)


@each_matmul
def test_other_matmuls_are_left_alone(space, name):
    inputs = space.tensor(normal(2, 64))
    nodes = {
        "floats": space.matmul(space.tensor(normal(64, 64)), inputs),
        "halves": space.matmul(space.tensor(normal(64, 64).astype(np.float16), ggml.F16), inputs),
        "another type": space.matmul(space.tensor(normal(64, 64), Q4_1), inputs),
        "few rows": space.matmul(space.tensor(normal(5, 64), Q8_0), inputs),
        "batched": space.matmul(space.tensor(normal(64, 64), Q8_0), space.tensor(normal(2, 2, 64))),
    }
    assert [label for label, node in nodes.items() if not is_left_alone(new_hook(name), node)] == []


@each_attention
def test_other_attention_is_left_alone(space, name):
    assert not is_left_alone(new_hook(name), space.attention(*case(2, 2, 1, 64, 8), None))
    assert is_left_alone(new_hook(name), space.attention(*case(2, 2, 1, 64, 8), None, soft_cap=30))
    for size in (32, 80, 512):
        assert is_left_alone(new_hook(name), space.attention(*case(2, 2, 1, size, 8), None))


@each_matmul
@pytest.mark.parametrize("label", [b"output.weight", b"token_embd.weight", b"blk.0.ffn_up.weight"])
def test_only_the_output_head_skips_rows(space, name, label):
    size = 1130
    weights = space.tensor(normal(size, 32), Q8_0)
    ctypes.memmove(ggml.call("ggml_get_name", weights), label, len(label))
    node, hook = space.matmul(weights, space.tensor(normal(1, 32))), new_hook(name, 1, size)
    hook.offer(node)
    hook.begin_pass([TokenSet([3], size), TokenSet(range(size), size)])
    whole = space.run(node)
    assert np.isfinite(whole).all()
    hook.begin_pass([TokenSet([3, 500], size), TokenSet([size - 1], size)])
    part = space.run(node)
    assert np.array_equal(part[[3, 500, -1]], whole[[3, 500, -1]])
    assert np.isnan(part[100]) == (not label.startswith(b"blk"))

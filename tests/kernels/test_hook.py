import ctypes
from ctypes import c_bool, c_float, c_int, c_int64, c_size_t, c_void_p

import numpy as np
import pytest

from tests.compiled.kernel_tables import MatmulKernel, variants
from tests.compiled.test_attention import case
from tokentrie._mask import TokenSet
from tokentrie.kernels import _graph
from tokentrie.kernels.dispatch import kernel_address
from tokentrie.runtime import ggml
from tokentrie.runtime.kernel_choice import KernelChoice, op_numbers

Q4_1, Q8_0 = 3, 8
F32_PRECISION, F16_PRECISION, Q8_PRECISION = 10, 20, 30
COMPUTE = 16
SIGNATURES = {
    "ggml_graph_n_nodes": (c_int, c_void_p),
    "ggml_graph_node": (c_void_p, c_void_p, c_int),
    "ggml_scale_inplace": (c_void_p, c_void_p, c_void_p, c_float),
    "ggml_mul_inplace": (c_void_p, c_void_p, c_void_p, c_void_p),
    "ggml_rms_norm_inplace": (c_void_p, c_void_p, c_void_p, c_float),
    "ggml_cpy": (c_void_p, c_void_p, c_void_p, c_void_p),
    "ggml_view_2d": (c_void_p, c_void_p, c_void_p, c_int64, c_int64, c_size_t, c_size_t),
    "ggml_reshape_3d": (c_void_p, c_void_p, c_void_p, *[c_int64] * 3),
    "ggml_prec_set_acc": (c_bool, c_void_p, c_int),
    "ggml_prec_set_src": (c_bool, c_void_p, c_int, c_int),
    "ggml_mul_mat_id": (c_void_p, *[c_void_p] * 4),
}
each_matmul = pytest.mark.parametrize("name", variants("matmul"))
each_attention = pytest.mark.parametrize("name", variants("attention"))


@pytest.fixture
def space(monkeypatch):
    monkeypatch.setattr(ggml, "_SIGNATURES", ggml._SIGNATURES | SIGNATURES)
    with ggml.Workspace() as workspace:
        yield workspace


def new_hook(name, threads=1, vocabulary_size=0):
    return KernelChoice(name, op_numbers(), True, True).hook(threads, vocabulary_size)


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def distance(ours, stock):
    return (ours - stock).std() / stock.std()


def build(space, *nodes, skipped=()):
    """A graph, and its nodes in order. The skipped ones are in it, but are not to be computed."""
    graph = ggml.call("ggml_new_graph", space.context)
    for node in nodes:
        ggml.call("ggml_build_forward_expand", graph, node)
    for node in skipped:
        ctypes.c_int32.from_address(node + _graph.LAYOUT["flags"]).value &= ~COMPUTE
    count = ggml.call("ggml_graph_n_nodes", graph)
    return graph, [ggml.call("ggml_graph_node", graph, index) for index in range(count)]


def run_graph(space, hook, *nodes, skipped=(), threads=1):
    """The last node's result, after the hook has seen every node, as in llama.cpp."""
    graph, ordered = build(space, *nodes, skipped=skipped)
    for node in ordered if hook else ():
        hook.offer(node)
    ggml.call("ggml_graph_compute_with_ctx", space.context, graph, threads)
    return np.frombuffer(space.data(nodes[-1]), np.float32)


def make(space, op, *operands):
    return ggml.call(f"ggml_{op}", space.context, *operands)


def hinted(node, what, *precision):
    assert ggml.call(f"ggml_prec_set_{what}", node, *precision)
    return node


def is_left_alone(space, hook, node):
    build(space, node)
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
@pytest.mark.parametrize("shape", [(3, 1), (2, 5), (2, 3, 2)])
def test_stacked_inputs_and_precision_hints_are_taken(space, name, shape):
    node = space.matmul(space.tensor(normal(40, 64), Q8_0), space.tensor(normal(*shape, 64)))
    hinted(hinted(node, "acc", F32_PRECISION), "src", Q8_PRECISION, 1)
    stock, hook = space.run(node), new_hook(name)
    hook.offer(node)
    assert distance(space.run(node), stock) < 0.015
    assert hook.ran == ("matmul",)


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


@each_matmul
def test_a_matmul_that_is_not_computed_quantizes_nothing_for_the_next(space, name):
    def result(hook):
        weights = space.tensor(normal(64, 64), Q8_0)
        old, new = space.tensor(normal(3, 64)), space.tensor(-normal(3, 64))
        nodes = [space.matmul(weights, inputs) for inputs in (old, new, new)]
        return run_graph(space, hook, *nodes, skipped=nodes[1:2])

    hook = new_hook(name)
    assert distance(result(hook), result(None)) < 0.02
    assert (hook.ran, hook.left) == (("matmul",), ())


@each_matmul
@pytest.mark.parametrize("write", ["in place", "copy", "norm", "to a part", "to their owner"])
def test_inputs_that_were_written_to_are_quantized_again(space, name, write):
    def result(hook):
        weights, whole = space.tensor(normal(64, 64), Q8_0), space.tensor(normal(4, 64))
        part = make(space, "view_2d", whole, 64, 2, 256, 256)
        inputs = part if write == "to their owner" else whole
        if write == "copy":
            writer = make(space, "cpy", space.tensor(-normal(4, 64)), whole)
        elif write == "norm":
            norm = make(space, "rms_norm_inplace", whole, 1e-5)
            writer = make(space, "mul_inplace", norm, space.tensor(normal(64)))
        else:
            writer = make(space, "scale_inplace", part if write == "to a part" else whole, -2)
        before, after = space.matmul(weights, inputs), space.matmul(weights, inputs)
        return run_graph(space, hook, before, writer, after)

    hook = new_hook(name)
    assert distance(result(hook), result(None)) < 0.02
    assert (hook.ran, hook.left) == (("matmul",), ())


@each_matmul
def test_untouched_inputs_are_quantized_once_for_each_type_of_weights(space, name):
    right, quantized = MatmulKernel.from_address(kernel_address("matmul", name)), []
    counting = MatmulKernel.from_buffer_copy(right)
    counting.quantize = type(right.quantize)(
        lambda *task: quantized.append(task) or right.quantize(*task)
    )

    def results(hook):
        inputs, nodes = space.tensor(normal(3, 256)), []
        for kind in sorted(2 * _graph.WEIGHT_TYPES):
            product = space.matmul(space.tensor(normal(64, 256), kind), inputs)
            nodes.append(ggml.call("ggml_scale_inplace", space.context, product, 2))
        run_graph(space, hook, *nodes)
        return np.frombuffer(b"".join(map(space.data, nodes)), np.float32)

    hook = _graph.Hook(op_numbers(), 0, ctypes.addressof(counting), 0, 1)
    assert distance(results(hook), results(None)) < 0.02
    assert len(quantized) == len(_graph.WEIGHT_TYPES)


@each_matmul
def test_the_matmuls_of_experts_count_as_left_to_stock(space, name):
    experts, inputs = space.tensor(normal(2, 64, 64)), space.tensor(normal(3, 1, 64))
    chosen, hook = space.tensor(np.zeros((3, 1), np.int32), ggml.I32), new_hook(name)
    node = ggml.call("ggml_mul_mat_id", space.context, experts, inputs, chosen)
    assert is_left_alone(space, hook, node)
    assert hook.left == ("matmul",)


@pytest.mark.parametrize("shape", [(1, 16), (7, 960), (5, 3, 64), (4, 40)])
@pytest.mark.parametrize("norm_op", ["rms_norm", "rms_norm_inplace"])
@pytest.mark.parametrize("gains", [None, "a row", "every row", "one number", "itself"])
@pytest.mark.parametrize("product_op", ["mul", "mul_inplace"])
@each_matmul
def test_a_norm_and_its_gains_agree_with_numpy(space, name, shape, norm_op, gains, product_op):
    source = 30 * normal(*shape)
    normed = source / np.sqrt((source**2).mean(-1, keepdims=True) + 50)
    factors = {"a row": normal(shape[-1]), "every row": source, "one number": normal(1)}.get(gains)

    def result(threads):
        node = norm = make(space, norm_op, space.tensor(source), 50)
        if gains:
            node = make(space, product_op, norm, norm if factors is None else space.tensor(factors))
        values = run_graph(space, new_hook(name, threads), node, threads=threads)
        assert (ggml.call("ggml_op_desc", norm) == b"CUSTOM") == (shape[-1] % 16 == 0)
        return values

    expected = normed * (1 if not gains else normed if factors is None else factors)
    assert result(1) == pytest.approx(expected.ravel(), rel=1e-5)
    assert result(3).tobytes() == result(1).tobytes()


@each_matmul
def test_gains_are_applied_once_in_each_pass_over_a_graph(space, name):
    norm = make(space, "rms_norm", space.tensor(normal(3, 64)), 1e-5)
    node = make(space, "mul_inplace", norm, space.tensor(normal(64)))
    stock, hook = run_graph(space, None, node), new_hook(name)
    graph, ordered = build(space, node)
    for _ in range(3):
        hook.begin_pass([])
        for shown in ordered:
            hook.offer(shown)
        ggml.call("ggml_graph_compute_with_ctx", space.context, graph, 1)
        assert np.frombuffer(space.data(node), np.float32) == pytest.approx(stock, rel=1e-5)
    assert not ctypes.c_int32.from_address(node + _graph.LAYOUT["flags"]).value & COMPUTE


@each_matmul
def test_a_norm_that_is_also_read_without_its_gains_keeps_its_values(space, name):
    def result(hook):
        norm = make(space, "rms_norm", space.tensor(normal(3, 64)), 1e-5)
        gained = make(space, "mul", norm, space.tensor(normal(64)))
        return run_graph(space, hook, make(space, "mul", gained, norm))

    assert result(new_hook(name)) == pytest.approx(result(None), rel=1e-5)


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
    inputs, stacked = space.tensor(normal(2, 64)), space.tensor(normal(2, 2, 64))
    weights = space.tensor(normal(64, 64), Q8_0)
    halved = ggml.call("ggml_reshape_3d", space.context, weights, 64, 32, 2)
    shuffled = ggml.call("ggml_permute", space.context, stacked, 0, 2, 1, 3)
    nodes = {
        "floats": space.matmul(space.tensor(normal(64, 64)), inputs),
        "halves": space.matmul(space.tensor(normal(64, 64).astype(np.float16), ggml.F16), inputs),
        "another type": space.matmul(space.tensor(normal(64, 64), Q4_1), inputs),
        "few rows": space.matmul(space.tensor(normal(5, 64), Q8_0), inputs),
        "batched": space.matmul(halved, stacked),
        "shuffled": space.matmul(weights, shuffled),
        "precise inputs": hinted(space.matmul(weights, inputs), "src", F16_PRECISION, 1),
    }
    hook = new_hook(name)
    assert [label for label, node in nodes.items() if not is_left_alone(space, hook, node)] == []
    assert hook.left == ("matmul",)


@each_attention
def test_other_attention_is_left_alone(space, name):
    hook = new_hook(name)
    assert not is_left_alone(space, hook, space.attention(*case(2, 2, 1, 64, 8), None))
    assert hook.left == ()
    assert is_left_alone(space, hook, space.attention(*case(2, 2, 1, 64, 8), None, soft_cap=30))
    for size in (32, 80, 512):
        assert is_left_alone(space, hook, space.attention(*case(2, 2, 1, size, 8), None))
    assert hook.left == ("attention",)


@each_matmul
@pytest.mark.parametrize("label", [b"output.weight", b"token_embd.weight", b"blk.0.ffn_up.weight"])
def test_only_the_output_head_skips_rows(space, name, label):
    size = 1130
    weights = space.tensor(normal(size, 32), Q8_0)
    ctypes.memmove(ggml.call("ggml_get_name", weights), label, len(label))
    node, hook = space.matmul(weights, space.tensor(normal(1, 32))), new_hook(name, 1, size)
    build(space, node)
    hook.offer(node)
    hook.begin_pass([TokenSet([3], size), TokenSet(range(size), size)])
    whole = space.run(node)
    assert np.isfinite(whole).all()
    hook.begin_pass([TokenSet([3, 500], size), TokenSet([size - 1], size)])
    part = space.run(node)
    assert np.array_equal(part[[3, 500, -1]], whole[[3, 500, -1]])
    assert np.isnan(part[100]) == (not label.startswith(b"blk"))

import itertools

import numpy as np
import pytest

from tests.compiled.kernel_tables import matmul, variants
from tests.compiled.weights import TYPES, decode, random_weights

pytestmark = [
    pytest.mark.parametrize("instruction_set", variants("matmul")),
    pytest.mark.parametrize("name", TYPES),
]


def case(name, rows, width, tokens, levels=None):
    random = np.random.default_rng(rows)
    packed, matrix = random_weights(name, rows, width, random, levels)
    inputs = random.standard_normal((tokens, width + 3), np.float32)[:, :width]
    return TYPES[name][0], packed, matrix, inputs


@pytest.mark.parametrize(
    ("rows", "blocks", "tokens"), [(32, 1, 1), (33, 3, 7), (95, 17, 40), (47, 41, 13)]
)
def test_products_equal_numpy(instruction_set, name, rows, blocks, tokens):
    length = TYPES[name][1]
    kind, packed, matrix, inputs = case(name, rows, -(-32 * blocks // length) * length, tokens)
    expected = np.einsum("tw,rw->tr", inputs, matrix)
    error = matmul(instruction_set, kind, packed, inputs) - expected
    assert error.std() < 0.015 * expected.std()


def test_all_that_is_lost_is_in_rounding_the_inputs(instruction_set, name):
    """Some inputs close to the given ones must explain every output."""
    width = 544 if TYPES[name][1] == 32 else 768
    kind, packed, matrix, inputs = case(name, width + 200, width, 6)
    inputs[1], inputs[2], inputs[3] = 1, -np.abs(inputs[2]), inputs[3] ** 5
    inputs[4, 37], inputs[5] = 1e4, 1e-20 * inputs[5]
    outputs = matmul(instruction_set, kind, packed, inputs).T
    rounded = np.linalg.solve(matrix.T @ matrix, matrix.T @ outputs)
    assert (np.abs(matrix @ rounded - outputs).max(0) < 1e-5 * np.abs(outputs).max(0)).all()
    assert (np.abs(rounded.T - inputs).max(1) < 0.017 * np.abs(inputs).max(1)).all()


def test_the_largest_weights_and_inputs_overflow_nothing(instruction_set, name):
    kind, packed, matrix, inputs = case(name, 32, 512, 40, levels=[0x00, 0x7F, 0x80, 0xFF])
    inputs = np.abs(inputs) ** np.linspace(0, 2, 40, dtype=np.float32)[:, None]
    inputs[1::2] *= -1
    error = matmul(instruction_set, kind, packed, inputs) - inputs @ matrix.T
    assert (np.abs(error) <= 0.02 * np.abs(inputs) @ np.abs(matrix.T) + 1e-4).all()


def test_results_do_not_depend_on_batch_or_threads(instruction_set, name):
    kind, packed, _, inputs = case(name, 75, 768, 40)
    whole = matmul(instruction_set, kind, packed, inputs)
    for tokens in range(1, 41):
        part = matmul(instruction_set, kind, packed, inputs[-tokens:], threads=1 + tokens % 5)
        assert part.tobytes() == whole[-tokens:].tobytes()


def test_only_wanted_rows_are_computed(instruction_set, name):
    kind, packed, _, inputs = case(name, 203, 256, 3)
    whole = matmul(instruction_set, kind, packed, inputs)
    part = matmul(instruction_set, kind, packed, inputs, threads=2, wanted=np.int32([0, 3, 6]))
    rows = np.r_[0:32, 96:128, 192:203]
    assert np.array_equal(part[:, rows], whole[:, rows])
    assert np.isnan(part[:, np.r_[32:96, 128:160]]).all()


def test_zeros_stay_zero_and_bad_inputs_spoil_only_their_token(instruction_set, name):
    kind, packed, _, inputs = case(name, 32, 256, 4)
    inputs[0], inputs[1, 70], inputs[2, 255] = 0, np.nan, np.inf
    outputs = matmul(instruction_set, kind, packed, inputs)
    assert not outputs[0].any()
    assert not np.isfinite(outputs[1:3]).any()
    assert np.isfinite(outputs[3]).all()


def test_inputs_with_the_signs_of_the_largest_weights_overflow_nothing(instruction_set, name):
    kind, packed, _, inputs = case(name, 32, 256, 32)
    random = np.random.default_rng(0)
    blocks = packed.reshape(-1, TYPES[name][2])
    scales = [at + byte for at in TYPES[name][3] for byte in range(2)]
    extremes = random.choice([0x7F, 0x80] if name == "Q8_0" else [0x0F, 0xF0], blocks.shape)
    extremes[:, scales] = blocks[:, scales]
    blocks[:] = extremes
    matrix = decode(name, blocks).reshape(32, -1)
    sizes = np.abs(inputs) ** np.linspace(0, 2, 32)[:, None]
    inputs = (np.sign(matrix) * sizes).astype(np.float32)
    error = matmul(instruction_set, kind, packed, inputs) - inputs @ matrix.T
    assert (np.abs(error.diagonal()) <= 0.02 * (inputs * matrix).sum(1)).all()


@pytest.mark.parametrize("rows", [32, 33, 47, 64, 65, 128, 203])
def test_few_tokens_get_every_row_as_in_a_large_batch(instruction_set, name, rows):
    kind, packed, _, inputs = case(name, rows, 768, 8)
    whole = matmul(instruction_set, kind, packed, inputs)
    for tokens, threads in itertools.product((1, 2, 3), (1, 2, 7)):
        part = matmul(instruction_set, kind, packed, inputs[:tokens], threads)
        assert part.tobytes() == whole[:tokens].tobytes()


def test_a_thread_that_is_done_takes_what_the_next_has_left(instruction_set, name):
    kind, packed, _, inputs = case(name, 384, 256, 5)
    whole = matmul(instruction_set, kind, packed, inputs)
    leftovers = np.zeros((3, 16), np.int64)
    leftovers[1:, 0] = 2
    part = matmul(instruction_set, kind, packed, inputs, threads=3, leftovers=leftovers)
    done = np.flatnonzero(np.isfinite(part).all(0))
    assert 128 < len(done) <= 128 + 64
    assert done.tolist() == [*range(128), *range(384 - len(done), 256)]
    assert np.array_equal(part[:, done], whole[:, done])
    assert leftovers[:, 0].tolist() == [0, 0, 2]

import numpy as np
import pytest

from tests.compiled.kernel_tables import matmul, variants
from tests.compiled.weights import TYPES, random_weights

pytestmark = [
    pytest.mark.parametrize("instruction_set", variants("matmul")),
    pytest.mark.parametrize("name", TYPES),
]


def case(name, rows, width, tokens):
    random = np.random.default_rng(rows)
    packed, matrix = random_weights(name, rows, width, random)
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
    # Whole numbers that reach 127 in each block lose nothing when the kernel rounds them.
    inputs = np.clip(np.rint(60 * inputs), -127, 127)
    inputs[:, 5::32] = -127
    expected = np.einsum("tw,rw->tr", inputs, matrix)
    error = matmul(instruction_set, kind, packed, inputs) - expected
    assert np.abs(error).max() < 1e-5 * np.abs(expected).max()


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

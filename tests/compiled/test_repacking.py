import ctypes

import numpy as np
import pytest

from tests.compiled.kernel_tables import Matmul, matmul, matmul_table, variants
from tests.compiled.test_matmul import case

REPACKED_Q8_0, GAPS = 108, 4 * 320

pytestmark = [
    pytest.mark.parametrize(
        "instruction_set", [name for name in variants("matmul") if matmul_table(name).repack]
    ),
    pytest.mark.parametrize(("rows", "width"), [(32, 32), (96, 544), (160, 1056)]),
]


def repacked(instruction_set, packed, width):
    """In two calls, the last rows first. The result has the shape of `packed`, and runs on."""
    memory = np.full(packed.size + GAPS + 128, 0xFF, np.uint8)
    out = memory[-memory.ctypes.data % 64 :]
    task = Matmul(weights=packed.ctypes.data, rows=len(packed), width=width)
    task.row_bytes = packed.shape[1]
    for first, stop in ((32, len(packed)), (0, 32)):
        matmul_table(instruction_set).repack(ctypes.byref(task), first, stop, out.ctypes.data)
    assert (out[packed.size + GAPS :] == 0xFF).all()
    return out[: packed.size].reshape(packed.shape)


def test_products_are_the_same_bits_as_from_the_file(instruction_set, rows, width):
    kind, packed, _, inputs = case("Q8_0", rows, width, 40)
    whole = matmul(instruction_set, kind, packed, inputs)
    copy = repacked(instruction_set, packed, width)
    for tokens in (*range(1, 15), 40):
        part = matmul(instruction_set, REPACKED_Q8_0, copy, inputs[:tokens], 1 + tokens % 3)
        assert part.tobytes() == whole[:tokens].tobytes()
    last = matmul(instruction_set, REPACKED_Q8_0, copy, inputs, wanted=np.int32([rows // 32 - 1]))
    assert np.array_equal(last[:, -32:], whole[:, -32:])
    assert np.isnan(last[:, :-32]).all()


def test_every_row_reads_back_exactly(instruction_set, rows, width):
    _, packed, matrix, _ = case("Q8_0", rows, width, 1)
    copy, found = repacked(instruction_set, packed, width), np.empty((rows, width), np.float32)
    task = Matmul(weights=copy.ctypes.data, rows=rows, width=width)
    for row in range(rows):
        matmul_table(instruction_set).read_row(ctypes.byref(task), row, found[row].ctypes.data)
    assert np.array_equal(found, matrix)

"""Random GGUF weight blocks, and the numbers that they stand for."""

import numpy as np

# GGUF's number for the type, weights and bytes in a block, and where its half floats lie.
TYPES = {
    "Q4_0": (2, 32, 18, [0]),
    "Q5_0": (6, 32, 22, [0]),
    "Q8_0": (8, 32, 34, [0]),
    "Q4_K": (12, 256, 144, [0, 2]),
    "Q5_K": (13, 256, 176, [0, 2]),
    "Q6_K": (14, 256, 210, [208]),
    "IQ4_NL": (20, 32, 18, [0]),
    "IQ4_XS": (23, 256, 136, [0]),
}
LEVELS = np.array([-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113])


def random_weights(name, rows, width, random, levels=None):
    """The packed rows and the decoded matrix. With `levels`, each block repeats one such byte."""
    _, length, size, halves = TYPES[name]
    blocks = random.integers(0, 256, (rows * width // length, size), np.uint8)
    if levels:
        blocks[:] = random.choice(levels, (len(blocks), 1))
    for at in halves:
        scales = random.uniform(-0.01, 0.01, (len(blocks), 1))
        blocks[:, at : at + 2] = scales.astype(np.float16).view(np.uint8)
    return blocks.reshape(rows, -1), decode(name, blocks).reshape(rows, width)


def _fields(data, run, bits):
    """Each run of bytes gives the lowest field of every byte, then the next field, and so on."""
    shifts = np.arange(0, 8, bits)[:, None]
    return (data.reshape(len(data), -1, 1, run) >> shifts & (1 << bits) - 1).reshape(len(data), -1)


def decode(name, blocks):
    scale, *minimum = (
        blocks[:, at : at + 2].view(np.float16).astype(float) for at in TYPES[name][3]
    )
    if name == "Q8_0":
        return scale * blocks[:, 2:].view(np.int8)
    if name == "Q4_0":
        return scale * (_fields(blocks[:, 2:], 16, 4) - 8)
    if name == "Q5_0":
        return scale * (_fields(blocks[:, 6:], 16, 4) + 16 * _fields(blocks[:, 2:6], 1, 1) - 16)
    if name == "IQ4_NL":
        return scale * LEVELS[_fields(blocks[:, 2:], 16, 4)]
    if name == "IQ4_XS":
        scales = _fields(blocks[:, 4:8], 1, 4) + 16 * _fields(blocks[:, 2:4], 1, 2) - 32
        return scale * scales.repeat(32, 1) * LEVELS[_fields(blocks[:, 8:], 16, 4)]
    if name == "Q6_K":
        quants = _fields(blocks[:, :128], 64, 4) + 16 * _fields(blocks[:, 128:192], 32, 2) - 32
        return scale * blocks[:, 192:208].view(np.int8).repeat(16, 1) * quants
    first, second, third = (blocks[:, at : at + 4] for at in (4, 8, 12))
    scales = np.hstack([first & 63, third & 15 | first >> 6 << 4]).repeat(32, 1)
    minimums = np.hstack([second & 63, third >> 4 | second >> 6 << 4]).repeat(32, 1)
    quants = _fields(blocks[:, -128:], 32, 4)
    if name == "Q5_K":
        quants += 16 * _fields(blocks[:, 16:48], 32, 1)
    return scale * scales * quants - minimum[0] * minimums

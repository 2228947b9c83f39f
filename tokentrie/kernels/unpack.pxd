# Turns GGUF weight blocks of LANES rows into one common form, with a row in each vector lane.
from libc.stdint cimport uint16_t, uint32_t
from libc.string cimport memcpy

from tokentrie.kernels.simd cimport (
    LANES, WEIGHT_BIAS, f_from_int, f_from_low_half, f_load_half, f_mul, f_set, i_add_bytes, i_and,
    i_even_quads, i_load, i_load_octets, i_load_quads, i_mul, i_odd_quads, i_or, i_sar, i_set,
    i_shl, i_shr, i_zip_high, i_zip_high_pairs, i_zip_low, i_zip_low_pairs, vf, vi,
)


cdef struct Heads:  # what comes before the weights in one block of each row
    uint16_t[LANES] scales
    uint32_t[LANES] fifth_bits


cdef struct Block:  # 32 weights of each row: weight = scale * (byte - WEIGHT_BIAS) + offset
    vi[8] bytes     # four weights in each lane
    vf scale
    vf extra        # the offset for Q4_K and Q5_K; the scale of the last 16 weights for Q6_K


cdef inline void transpose_quads(vi a, vi b, vi c, vi d, vi* words) noexcept nogil:
    words[0] = i_zip_low_pairs(i_zip_low(a, b), i_zip_low(c, d))
    words[1] = i_zip_high_pairs(i_zip_low(a, b), i_zip_low(c, d))
    words[2] = i_zip_low_pairs(i_zip_high(a, b), i_zip_high(c, d))
    words[3] = i_zip_high_pairs(i_zip_high(a, b), i_zip_high(c, d))


cdef inline void load_four(const char* rows, Py_ssize_t stride, vi* words) noexcept nogil:
    """Lane r of words[j] becomes the j-th of four 32-bit words of row r."""
    transpose_quads(
        i_load_quads(rows, 4 * stride), i_load_quads(rows + stride, 4 * stride),
        i_load_quads(rows + 2 * stride, 4 * stride), i_load_quads(rows + 3 * stride, 4 * stride),
        words,
    )


cdef inline void load_eight(const char* rows, Py_ssize_t stride, vi* words) noexcept nogil:
    """Likewise for eight words, with half as many loads for each."""
    cdef vi[8] halves
    cdef int i
    for i in range(2):
        transpose_quads(
            i_load_octets(rows, 4 * stride), i_load_octets(rows + stride, 4 * stride),
            i_load_octets(rows + 2 * stride, 4 * stride),
            i_load_octets(rows + 3 * stride, 4 * stride), halves + 4 * i,
        )
        rows += LANES // 2 * stride
    for i in range(4):
        words[i] = i_even_quads(halves[i], halves[i + 4])
        words[i + 4] = i_odd_quads(halves[i], halves[i + 4])


cdef inline void gather_heads(
    const char* rows, Py_ssize_t stride, Py_ssize_t count, const int block_bytes, Heads* heads,
    const bint five,
) noexcept nogil:
    """Row by row, which also draws the chunk into the first-level cache."""
    cdef Py_ssize_t row, block
    for row in range(LANES):
        for block in range(count):
            memcpy(heads[block].scales + row, rows + block * block_bytes, 2)
            if five:
                memcpy(heads[block].fifth_bits + row, rows + block * block_bytes + 2, 4)
        rows += stride


cdef inline vi each_byte(int value) noexcept nogil:
    return i_set(<int>(<unsigned int>(value & 0xFF) * 0x01010101u))


cdef inline vi field(vi words, int shift, int mask) noexcept nogil:
    """The same bit field of every byte."""
    return i_and(i_shr(words, shift), each_byte(mask))


cdef inline vi centred(vi quants, int zero) noexcept nogil:
    return i_add_bytes(quants, each_byte(WEIGHT_BIAS - zero))


cdef inline vi byte_at(const vi* words, int index) noexcept nogil:
    return i_and(i_shr(words[index // 4], index % 4 * 8), i_set(0xFF))


cdef inline void unpack_q8_0(
    const char* rows, Py_ssize_t stride, const Heads* heads, Block* out
) noexcept nogil:
    """half scale, int8[32]"""
    cdef vi[8] words
    cdef int j
    out.scale = f_load_half(heads.scales)
    load_eight(rows + 2, stride, words)
    for j in range(8):
        out.bytes[j] = centred(words[j], 0)


cdef inline vi fifth_bits(vi bits, int j) noexcept nogil:
    """Spreads bits 4j to 4j + 3 of each lane over bit 4 of its four bytes."""
    return i_and(i_mul(i_and(i_shr(bits, 4 * j), i_set(15)), i_set(0x02040810)), each_byte(16))


cdef inline void unpack_nibbles(
    const char* rows, Py_ssize_t stride, const Heads* heads, Block* out, const bint five
) noexcept nogil:
    """Q4_0 and Q5_0: half scale, 32 fifth bits if `five`, 16 bytes of weights i and i + 16."""
    cdef vi[4] words
    cdef vi quants
    cdef int j
    out.scale = f_load_half(heads.scales)
    load_four(rows + (6 if five else 2), stride, words)
    for j in range(8):
        quants = field(words[j % 4], j // 4 * 4, 15)
        if five:
            quants = i_or(quants, fifth_bits(i_load(heads.fifth_bits), j))
        out.bytes[j] = centred(quants, 16 if five else 8)


cdef inline vi six_bits(const vi* packed, int block, const int offset) noexcept nogil:
    """A block's scale (`offset` 0) or minimum (1), from the 12 bytes of a K super-block."""
    if block < 4:
        return i_and(byte_at(packed, block + 4 * offset), i_set(63))
    return i_or(
        i_and(i_shr(byte_at(packed, block + 4), 4 * offset), i_set(15)),
        i_shl(i_shr(byte_at(packed, block - 4 + 4 * offset), 6), 4),
    )


cdef inline void unpack_k(
    const char* rows, Py_ssize_t stride, Block* out, const bint five
) noexcept nogil:
    """Q4_K and Q5_K: two halves, 12 bytes of scales, 32 of fifth bits if `five`, 128 of nibbles."""
    cdef vi[4] header
    cdef vi[8] high, low
    cdef vi quants
    cdef int pair, block, j
    load_four(rows, stride, header)
    cdef vf scale = f_from_low_half(header[0])
    cdef vf minimum = f_mul(f_from_low_half(i_shr(header[0], 16)), f_set(-1))
    if five:
        load_eight(rows + 16, stride, high)
    rows += 48 if five else 16
    for pair in range(4):
        load_eight(rows + 32 * pair, stride, low)
        for block in range(2 * pair, 2 * pair + 2):
            out[block].scale = f_mul(scale, f_from_int(six_bits(header + 1, block, 0)))
            out[block].extra = f_mul(minimum, f_from_int(six_bits(header + 1, block, 1)))
            for j in range(8):
                quants = field(low[j], block % 2 * 4, 15)
                if five:
                    quants = i_or(quants, i_shl(field(high[j], block, 1), 4))
                out[block].bytes[j] = centred(quants, 0)


cdef inline vf signed_byte_at(const vi* words, int index) noexcept nogil:
    return f_from_int(i_sar(i_shl(words[index // 4], 24 - index % 4 * 8), 24))


cdef inline void unpack_q6_k(const char* rows, Py_ssize_t stride, Block* out) noexcept nogil:
    """128 bytes of nibbles, 64 of bit pairs, int8[16] scales, half scale."""
    cdef vi[4] scales
    cdef vi[8] high
    cdef vi[16] low
    cdef int half, part, j
    load_four(rows + 194, stride, scales)
    cdef vf scale = f_from_low_half(i_shr(scales[3], 16))
    load_four(rows + 192, stride, scales)
    for half in range(2):
        load_eight(rows + 64 * half, stride, low)
        load_eight(rows + 64 * half + 32, stride, low + 8)
        load_eight(rows + 128 + 32 * half, stride, high)
        for part in range(4):
            out.scale = f_mul(scale, signed_byte_at(scales, 8 * half + 2 * part))
            out.extra = f_mul(scale, signed_byte_at(scales, 8 * half + 2 * part + 1))
            for j in range(8):
                out.bytes[j] = centred(
                    i_or(
                        field(low[part % 2 * 8 + j], part // 2 * 4, 15),
                        i_shl(field(high[j], 2 * part, 3), 4),
                    ),
                    32,
                )
            out += 1

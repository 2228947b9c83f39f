# ARM's loop for a lone token, which would not repay unpacking. It multiplies each row where it lies
# in the file, and gives the bits of the loop in matmul_neon.pyx.
from tokentrie.kernels.driver cimport CHUNK, UNPACK_WORK, Pacer, pace, packed_bytes
from tokentrie.kernels.neon cimport (
    START_BITS, VECTORS, Input, i_add_neighbours, i_dot_across, i_high_nibbles, i_share_bits,
    scaled,
)
from tokentrie.kernels.rounding cimport Rounded
from tokentrie.kernels.simd cimport (
    f_fma, f_from_low_half, f_set, i_and, i_load, i_lookup, i_or, i_set, vf, vi,
)
from tokentrie.kernels.tasks cimport IQ4_NL, IQ4_XS, Q4_0, Q4_K, Q5_0, Q5_K, Q6_K, Q8_0
from tokentrie.kernels.unpack cimport (
    HALVED, OFFSET, Block, each_byte, first_word, form_of, iq4_xs_scales, k_scales, nonlinear,
    q6_k_scales, raised, zero_of,
)


cdef struct Rows:  # stands in for their unpacked blocks
    const char* start
    Py_ssize_t stride


cdef inline void set_seeds(Input* x, int weight_type, Rounded block) noexcept nogil:
    """They make up for the weights that are read with `zero_of` their type still added."""
    cdef int quarter = zero_of(weight_type) % 128 // 4
    cdef float first = block.first if form_of(weight_type) == HALVED else block.total
    x.seeds[0] = START_BITS // 4 - quarter * <int>first
    x.seeds[1] = START_BITS // 4 - quarter * <int>(block.total - first)


cdef inline vi nibbles(const char* address, const int high) noexcept nogil:
    return i_high_nibbles(i_load(address)) if high else i_and(i_load(address), each_byte(15))


cdef inline vi spread_bits(const char* address, const int half) noexcept nogil:
    """16 bits, each into bit 4 of a byte."""
    cdef const char* picks = b"\0\0\0\0\0\0\0\0\1\1\1\1\1\1\1\1"
    cdef const char* bits = b"\x01\x02\x04\x08\x10\x20\x40\x80\x01\x02\x04\x08\x10\x20\x40\x80"
    cdef vi owners = i_lookup(i_load(address + 2 * half), i_load(picks))
    return i_and(i_share_bits(owners, i_load(bits)), each_byte(16))


cdef inline vi sixteen(
    const char* row, const int weight_type, const int block, const int half
) noexcept nogil:
    """Half of a block's weights. `block` counts within a super-block; unpack.pxd has layouts."""
    if weight_type == Q8_0:
        return i_load(row + 2 + 16 * half)
    if weight_type == Q4_0:
        return nibbles(row + 2, half)
    if weight_type == Q5_0:
        return i_or(nibbles(row + 6, half), spread_bits(row + 2, half))
    if weight_type in (IQ4_NL, IQ4_XS):
        return nonlinear(nibbles(row + (2 if weight_type == IQ4_NL else 8 + 16 * block), half), 1)
    row += 16 * half
    if weight_type == Q4_K:
        return nibbles(row + 16 + block // 2 * 32, block % 2)
    if weight_type == Q5_K:
        return i_or(
            nibbles(row + 48 + block // 2 * 32, block % 2), raised(i_load(row + 16), block, 1)
        )
    return i_or(
        nibbles(row + block // 4 * 64 + block % 2 * 32, block // 2 % 2),
        raised(i_load(row + 128 + block // 4 * 32), block % 4 * 2, 3),
    )


cdef inline vf add_rows(vf sums, const vi* dots, const Input* x, vf scale) noexcept nogil:
    cdef vi each = i_add_neighbours(
        i_add_neighbours(dots[0], dots[1]), i_add_neighbours(dots[2], dots[3])
    )
    return f_fma(scaled(each, x.base, f_set(x.scale)), scale, sums)


cdef inline vf add_block(
    vf sums, Rows rows, const Input* x, const Block* scales, const int weight_type, const int block
) noexcept nogil:
    cdef bint halved = form_of(weight_type) == HALVED
    cdef vi[4] dots
    cdef int r
    x, scales = x + block, scales + block
    for r in range(4):
        dots[r] = i_dot_across(
            i_set(x.seeds[0]), sixteen(rows.start + r * rows.stride, weight_type, block, 0),
            i_load(x.bytes),
        )
    if halved:
        sums = add_rows(sums, dots, x, scales.scale)
    for r in range(4):
        dots[r] = i_dot_across(
            i_set(x.seeds[1]) if halved else dots[r],
            sixteen(rows.start + r * rows.stride, weight_type, block, 1), i_load(x.bytes + 16),
        )
    sums = add_rows(sums, dots, x, scales.extra if halved else scales.scale)
    return f_fma(scales.extra, f_set(x.total), sums) if form_of(weight_type) == OFFSET else sums


cdef inline vf add_super_block(
    vf sums, Rows rows, const Input* x, const int weight_type
) noexcept nogil:
    cdef Block[8] scales
    if weight_type == Q6_K:
        q6_k_scales(rows.start, rows.stride, scales)
    elif weight_type == IQ4_XS:
        iq4_xs_scales(rows.start, rows.stride, scales)
    else:
        k_scales(rows.start, rows.stride, scales)
    # Spelled out, since a compiler would not unroll so much, and the shifts must be constants.
    sums = add_block(sums, rows, x, scales, weight_type, 0)
    sums = add_block(sums, rows, x, scales, weight_type, 1)
    sums = add_block(sums, rows, x, scales, weight_type, 2)
    sums = add_block(sums, rows, x, scales, weight_type, 3)
    sums = add_block(sums, rows, x, scales, weight_type, 4)
    sums = add_block(sums, rows, x, scales, weight_type, 5)
    sums = add_block(sums, rows, x, scales, weight_type, 6)
    return add_block(sums, rows, x, scales, weight_type, 7)


cdef inline vf add_chunk(
    vf sums, Rows rows, const Input* x, Py_ssize_t count, const int weight_type
) noexcept nogil:
    cdef bint small = weight_type in (Q8_0, Q4_0, Q5_0, IQ4_NL)
    cdef Block scales
    cdef Py_ssize_t b
    for b in range(count if small else count // 8):
        if small:
            scales.scale = f_from_low_half(first_word(rows.start, rows.stride))
            sums = add_block(sums, rows, x + b, &scales, weight_type, 0)
        else:
            sums = add_super_block(sums, rows, x + 8 * b, weight_type)
        rows.start += packed_bytes(weight_type) // (8 if small else 1)
    return sums


cdef inline void point_at_rows(
    int weight_type, const char* rows, Py_ssize_t stride, Py_ssize_t count, void* blocks,
    Pacer* pacer,
) noexcept nogil:
    (<Rows*>blocks)[0] = Rows(rows, stride)


cdef inline void multiply_lone(
    int weight_type, const void* blocks, Py_ssize_t count, const void* inputs, vf* totals,
    Pacer* pacer, Py_ssize_t tokens,
) noexcept nogil:
    """Each call below compiles separately."""
    cdef const Input* x = <const Input*>inputs
    cdef Rows rows
    cdef Py_ssize_t v
    for v in range(VECTORS):
        pace(pacer, count * UNPACK_WORK + (count + v) // VECTORS)
        rows = (<const Rows*>blocks)[v * CHUNK]
        if weight_type == Q8_0:
            totals[v] = add_chunk(totals[v], rows, x, count, Q8_0)
        elif weight_type == Q4_0:
            totals[v] = add_chunk(totals[v], rows, x, count, Q4_0)
        elif weight_type == Q5_0:
            totals[v] = add_chunk(totals[v], rows, x, count, Q5_0)
        elif weight_type == IQ4_NL:
            totals[v] = add_chunk(totals[v], rows, x, count, IQ4_NL)
        elif weight_type == Q4_K:
            totals[v] = add_chunk(totals[v], rows, x, count, Q4_K)
        elif weight_type == Q5_K:
            totals[v] = add_chunk(totals[v], rows, x, count, Q5_K)
        elif weight_type == Q6_K:
            totals[v] = add_chunk(totals[v], rows, x, count, Q6_K)
        else:
            totals[v] = add_chunk(totals[v], rows, x, count, IQ4_XS)

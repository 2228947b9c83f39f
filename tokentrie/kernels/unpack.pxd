# Turns GGUF weight blocks of LANES rows into one common form, with a row in each vector lane.
from tokentrie.kernels.driver cimport UNPACK_WORK, Pacer, pace, packed_bytes
from tokentrie.kernels.simd cimport (
    f_from_byte, f_from_int, f_from_low_half, f_load_halves, f_mul, f_set, i_add, i_add_bytes,
    i_and, i_load_quads, i_lookup, i_mul, i_or, i_sar, i_set, i_shl, i_shr, vf, vi,
)
from tokentrie.kernels.tasks cimport (
    IQ4_NL, IQ4_XS, Q4_0, Q4_K, Q5_0, Q5_K, Q6_K, Q8_0, REPACKED_Q8_0,
)
from tokentrie.kernels.transpose cimport load_eight, load_four


cdef struct Block:  # 32 weights of each row
    vi[8] bytes  # four weights in each lane: signed, or unsigned with `zero_of` their type added
    vf scale
    vf extra


cdef enum Form:  # what a weight is
    SCALED  # scale * byte
    OFFSET  # scale * byte + extra
    HALVED  # scale * byte for the first 16, and extra * byte for the last


cdef inline Form form_of(int weight_type) noexcept nogil:
    return HALVED if weight_type == Q6_K else OFFSET if weight_type in (Q4_K, Q5_K) else SCALED


cdef inline int zero_of(int weight_type) noexcept nogil:
    """The unsigned byte that stands for 0."""
    if weight_type in (Q4_K, Q5_K):
        return 0
    if weight_type in (Q8_0, REPACKED_Q8_0, IQ4_NL, IQ4_XS):
        return 128
    return 8 if weight_type == Q4_0 else 16 if weight_type == Q5_0 else 32


cdef inline vi first_word(const char* rows, Py_ssize_t stride) noexcept nogil:
    cdef vi[4] words
    load_four(rows, stride, words)
    return words[0]


cdef inline vi each_byte(int value) noexcept nogil:
    return i_set(<int>(<unsigned int>(value & 0xFF) * 0x01010101u))


cdef inline vi field(vi words, int shift, int mask) noexcept nogil:
    """The same bit field of every byte."""
    return i_and(i_shr(words, shift), each_byte(mask))


cdef inline vi raised(vi words, int shift, int mask) noexcept nogil:
    """Likewise, but placed above a nibble."""
    return i_and(
        i_shl(words, 4 - shift) if shift < 4 else i_shr(words, shift - 4), each_byte(mask << 4)
    )


cdef inline vi centred(vi quants, int weight_type, bint signs) noexcept nogil:
    return i_add_bytes(quants, each_byte(-zero_of(weight_type))) if signs else quants


cdef inline vi nonlinear(vi nibbles, bint signs) noexcept nogil:
    """The 16 levels of the IQ4 types, from -127 to 113."""
    cdef const char* levels = b"\x81\x98\xad\xbf\xcf\xdd\xea\xf6\x01\x0d\x19\x26\x35\x45\x59\x71"
    return i_lookup(i_add_bytes(i_load_quads(levels, 0), each_byte(0 if signs else 128)), nibbles)


cdef inline void unpack_q8_0(
    const char* rows, Py_ssize_t stride, Block* out, const bint signs
) noexcept nogil:
    """half scale, int8[32]"""
    cdef vi[8] words
    cdef int j
    out.scale = f_load_halves(rows, stride)
    load_eight(rows + 2, stride, words)
    for j in range(8):
        out.bytes[j] = words[j] if signs else i_add_bytes(words[j], each_byte(128))


cdef inline vi fifth_bits(vi bits, int j) noexcept nogil:
    """Spreads bits 4j to 4j + 3 of each lane over bit 4 of its four bytes."""
    return i_and(i_mul(i_and(i_shr(bits, 4 * j), i_set(15)), i_set(0x02040810)), each_byte(16))


cdef inline void unpack_nibbles(
    const char* rows, Py_ssize_t stride, Block* out, const int weight_type, const bint signs
) noexcept nogil:
    """Q4_0, Q5_0, IQ4_NL: half scale, 32 fifth bits if any, 16 bytes of weights i and i + 16."""
    cdef bint five = weight_type == Q5_0
    cdef vi[4] words
    cdef vi fifths = first_word(rows + 2, stride), quants
    cdef int j
    out.scale = f_load_halves(rows, stride)
    load_four(rows + (6 if five else 2), stride, words)
    for j in range(8):
        quants = field(words[j % 4], j // 4 * 4, 15)
        if five:
            quants = i_or(quants, fifth_bits(fifths, j))
        if weight_type == IQ4_NL:
            out.bytes[j] = nonlinear(quants, signs)
        else:
            out.bytes[j] = centred(quants, weight_type, signs)


cdef inline void k_bytes(
    const char* rows, Py_ssize_t stride, Block* out, const bint five
) noexcept nogil:
    """Q4_K and Q5_K: two halves, 12 bytes of scales, 32 of fifth bits if `five`, 128 of nibbles."""
    cdef vi[8] high, low
    cdef vi quants
    cdef int pair, block, j
    if five:
        load_eight(rows + 16, stride, high)
    rows += 48 if five else 16
    for pair in range(4):
        load_eight(rows + 32 * pair, stride, low)
        for block in range(2 * pair, 2 * pair + 2):
            for j in range(8):
                quants = field(low[j], block % 2 * 4, 15)
                out[block].bytes[j] = i_or(quants, raised(high[j], block, 1)) if five else quants


cdef inline void k_header(
    const char* rows, Py_ssize_t stride, vf* scale, vf* minimum, vi* multiples
) noexcept nogil:
    """`multiples` gets bytes: in two words those of `scale`, and in two more those of `minimum`."""
    cdef vi[4] header
    cdef int i
    load_four(rows, stride, header)
    scale[0] = f_from_low_half(header[0])
    minimum[0] = f_mul(f_from_low_half(i_shr(header[0], 16)), f_set(-1))
    for i in range(2):
        multiples[2 * i] = field(header[1 + i], 0, 63)
        multiples[2 * i + 1] = i_or(field(header[3], 4 * i, 15), raised(header[1 + i], 6, 3))


cdef inline void k_block(
    vf scale, vf minimum, const vi* multiples, int block, Block* out
) noexcept nogil:
    out.scale = f_mul(scale, f_from_byte(multiples[block // 4], block % 4))
    out.extra = f_mul(minimum, f_from_byte(multiples[2 + block // 4], block % 4))


cdef inline void k_scales(const char* rows, Py_ssize_t stride, Block* out) noexcept nogil:
    cdef vi[4] multiples
    cdef vf scale, minimum
    cdef int block
    k_header(rows, stride, &scale, &minimum, multiples)
    for block in range(8):
        k_block(scale, minimum, multiples, block, out + block)


cdef inline void q6_k_bytes(
    const char* rows, Py_ssize_t stride, Block* out, const bint signs
) noexcept nogil:
    """128 bytes of nibbles, 64 of bit pairs, int8[16] multiples, half scale."""
    cdef vi[8] high, low
    cdef vi quants
    cdef int half, side, nibble, part, j
    for half in range(2):
        load_eight(rows + 128 + 32 * half, stride, high)
        for side in range(2):
            load_eight(rows + 64 * half + 32 * side, stride, low)
            for nibble in range(2):
                part = 2 * nibble + side
                for j in range(8):
                    quants = i_or(field(low[j], 4 * nibble, 15), raised(high[j], 2 * part, 3))
                    out[4 * half + part].bytes[j] = centred(quants, Q6_K, signs)


cdef inline vf q6_k_header(const char* rows, Py_ssize_t stride, vi* multiples) noexcept nogil:
    """Returns the scale; `multiples` gets four words of signed bytes, one for each 16 weights."""
    load_four(rows + 194, stride, multiples)
    cdef vf scale = f_from_low_half(i_shr(multiples[3], 16))
    load_four(rows + 192, stride, multiples)
    return scale


cdef inline vi signed_byte_at(const vi* words, int index) noexcept nogil:
    return i_sar(i_shl(words[index // 4], 24 - index % 4 * 8), 24)


cdef inline void q6_k_scales(const char* rows, Py_ssize_t stride, Block* out) noexcept nogil:
    cdef vi[4] multiples
    cdef vf scale = q6_k_header(rows, stride, multiples)
    cdef int block
    for block in range(8):
        out[block].scale = f_mul(scale, f_from_int(signed_byte_at(multiples, 2 * block)))
        out[block].extra = f_mul(scale, f_from_int(signed_byte_at(multiples, 2 * block + 1)))


cdef inline void iq4_xs_scales(const char* rows, Py_ssize_t stride, Block* out) noexcept nogil:
    """half scale, the top two bits of 8 block scales, their nibbles, 16 bytes for each block."""
    cdef vi[4] header
    cdef vi multiple
    cdef int block
    load_four(rows, stride, header)
    cdef vf scale = f_from_low_half(header[0])
    for block in range(8):
        multiple = i_or(
            i_and(i_shr(header[1], 4 * block), i_set(15)),
            i_and(i_shr(header[0], 12 + 2 * block), i_set(48)),
        )
        out[block].scale = f_mul(scale, f_from_int(i_add(multiple, i_set(-32))))


cdef inline void iq4_xs_bytes(
    const char* rows, Py_ssize_t stride, Block* out, const bint signs
) noexcept nogil:
    cdef vi[4] words
    cdef int block, j
    for block in range(8):
        load_four(rows + 8 + 16 * block, stride, words)
        for j in range(8):
            out[block].bytes[j] = nonlinear(field(words[j % 4], j // 4 * 4, 15), signs)


cdef inline void unpack_small_block(
    const char* rows, Py_ssize_t stride, Block* out, const int weight_type, const bint signs
) noexcept nogil:
    if weight_type == Q8_0:
        unpack_q8_0(rows, stride, out, signs)
    else:
        unpack_nibbles(rows, stride, out, weight_type, signs)


cdef inline void unpack_small_blocks(
    const char* rows, Py_ssize_t stride, Py_ssize_t count, Block* out, Pacer* pacer,
    const int weight_type, const bint signs,
) noexcept nogil:
    cdef Py_ssize_t size = packed_bytes(weight_type) // 8, b
    for b in range(count):
        pace(pacer, UNPACK_WORK)
        unpack_small_block(rows + size * b, stride, out + b, weight_type, signs)


cdef inline void unpack_super_blocks(
    const char* rows, Py_ssize_t stride, Py_ssize_t count, Block* out, Pacer* pacer,
    const int weight_type, const bint signs,
) noexcept nogil:
    cdef Py_ssize_t size = packed_bytes(weight_type), b
    for b in range(count // 8):
        pace(pacer, 8 * UNPACK_WORK)
        if weight_type == Q6_K:
            q6_k_scales(rows + size * b, stride, out + 8 * b)
            q6_k_bytes(rows + size * b, stride, out + 8 * b, signs)
        elif weight_type == IQ4_XS:
            iq4_xs_scales(rows + size * b, stride, out + 8 * b)
            iq4_xs_bytes(rows + size * b, stride, out + 8 * b, signs)
        else:
            k_scales(rows + size * b, stride, out + 8 * b)
            k_bytes(rows + size * b, stride, out + 8 * b, weight_type == Q5_K)


cdef inline void unpack_blocks(
    int weight_type, const char* rows, Py_ssize_t stride, Py_ssize_t count, Block* out,
    Pacer* pacer, const bint signs,
) noexcept nogil:
    """Fills `count` blocks, with signed bytes if `signs`. Each call below compiles separately."""
    cdef Pacer local = pacer[0]
    if weight_type == Q8_0:
        unpack_small_blocks(rows, stride, count, out, &local, Q8_0, signs)
    elif weight_type == Q4_0:
        unpack_small_blocks(rows, stride, count, out, &local, Q4_0, signs)
    elif weight_type == Q5_0:
        unpack_small_blocks(rows, stride, count, out, &local, Q5_0, signs)
    elif weight_type == IQ4_NL:
        unpack_small_blocks(rows, stride, count, out, &local, IQ4_NL, signs)
    elif weight_type == Q4_K:
        unpack_super_blocks(rows, stride, count, out, &local, Q4_K, signs)
    elif weight_type == Q5_K:
        unpack_super_blocks(rows, stride, count, out, &local, Q5_K, signs)
    elif weight_type == Q6_K:
        unpack_super_blocks(rows, stride, count, out, &local, Q6_K, signs)
    else:
        unpack_super_blocks(rows, stride, count, out, &local, IQ4_XS, signs)
    pacer[0] = local

"""The matmul loop of AVX-512 VNNI and AVX-VNNI, which add four byte products in one step.

For the K types 256 activations share a scale, as in llama.cpp, and it is applied once for them all.
"""

from libc.stdint cimport int8_t, int32_t, uint32_t, uintptr_t
from libc.string cimport memcpy

from tokentrie.kernels.driver cimport (
    CHUNK, Loop, Pacer, inputs_size, pace, pace_repacked, quantize_share, run_repacked_tile,
    run_share, run_tile, scratch_size,
)
from tokentrie.kernels.repacked cimport (
    VECTORS, Repacked, advance, read_row, repack, scale_at, word_at,
)
from tokentrie.kernels.simd cimport (
    LANES, f_fma, f_from_int, f_load, f_max, f_mul, f_set, f_store, i_add, i_and, i_from_float,
    i_load, i_set, i_store, i_store_bytes, vf, vi,
)
from tokentrie.kernels.tasks cimport REPACKED_Q8_0, Matmul, MatmulKernel
from tokentrie.kernels.transpose cimport load_eight
from tokentrie.kernels.unpack cimport (
    HALVED, OFFSET, SCALED, Block, Form, form_of, unpack_blocks, zero_of,
)


cdef extern from "simd.h" nogil:
    vi i_dot(vi total, vi weights, vi inputs)  # each lane's four products, unsigned by signed
    vi i_max(vi a, vi b)
    vf f_div(vf a, vf b)


cdef enum:
    TOKENS = 6


cdef struct Input:  # 32 activations of one token
    int8_t[32] bytes
    float scale        # for the K types, that of a super-block's first block counts
    float total        # of the bytes, for the types with an offset
    int32_t[2] biases  # cancel the weights' zero over the block or, if it is halved, each half


ctypedef fused Weights:
    Block
    Repacked


cdef inline void fold(const vi* vectors, void* out, const bint adds) noexcept nogil:
    """The sum or the maximum of each of LANES vectors. One by one, that takes far longer."""
    cdef vi[8] words
    cdef vi result = i_set(0)
    cdef int i, j
    for i in range(0, LANES, 8):
        load_eight(<const char*>vectors + 4 * i, sizeof(vi), words)
        for j in range(8):
            result = i_add(result, words[j]) if adds else i_max(result, words[j])
    i_store(out, result)


cdef inline vi peak_bits(const float* source, const int count) noexcept nogil:
    """Magnitudes are compared as integers, so that NaN wins."""
    cdef vi top = i_set(0)
    cdef int i
    for i from 0 <= i < count by LANES:
        top = i_max(top, i_and(i_load(source + i), i_set(0x7FFFFFFF)))
    return top


cdef inline void quantize_blocks(
    const float* source, Py_ssize_t count, Input* out, Py_ssize_t tokens, int zero, const Form form
) noexcept nogil:
    """Up to LANES of them."""
    cdef float[LANES] peaks, factors, scales
    cdef vi[LANES] tops
    cdef vi[2][LANES] parts  # of the sums of bytes, by halves of a block if it is halved
    cdef int32_t[2][LANES] sums
    cdef vi rounded
    cdef int b, i, half
    for b in range(LANES):
        tops[b] = parts[0][b] = parts[1][b] = i_set(0)
        if b < count and (form == SCALED or b % 8 == 0):
            tops[b] = peak_bits(source + 32 * b, 32 if form == SCALED else 256)
    fold(tops, peaks, False)
    cdef vf largest = f_load(peaks)
    f_store(factors, f_div(f_set(127), f_max(largest, f_set(1e-30))))
    f_store(scales, f_fma(largest, f_set(0), f_div(largest, f_set(127))))  # infinity becomes NaN
    for b in range(count):
        for i from 0 <= i < 32 by LANES:
            rounded = i_from_float(
                f_mul(f_load(source + 32 * b + i), f_set(factors[b if form == SCALED else b & -8]))
            )
            i_store_bytes(out[b * tokens].bytes + i, rounded)
            half = form == HALVED and i >= 16
            parts[half][b] = i_add(parts[half][b], rounded)
    for half in range(2 if form == HALVED else 1):
        fold(parts[half], sums[half], True)
    for b in range(count):
        out.scale, out.total = scales[b], sums[0][b]
        for half in range(2 if form == HALVED else 1):
            out.biases[half] = -zero * <uint32_t>sums[half][b]
        out += tokens


cdef void quantize_chunk(
    int weight_type, const float* source, Py_ssize_t count, void* inputs, Py_ssize_t token,
    Py_ssize_t tokens,
) noexcept nogil:
    cdef Input* out = <Input*>inputs + token
    cdef int zero = zero_of(weight_type)
    while count > 0:
        if form_of(weight_type) == SCALED:
            quantize_blocks(source, min(count, LANES), out, tokens, zero, SCALED)
        elif form_of(weight_type) == OFFSET:
            quantize_blocks(source, min(count, LANES), out, tokens, zero, OFFSET)
        else:
            quantize_blocks(source, min(count, LANES), out, tokens, zero, HALVED)
        source += 32 * LANES
        out += LANES * tokens
        count -= LANES


cdef void unpack(
    int weight_type, const char* rows, Py_ssize_t stride, Py_ssize_t count, void* blocks,
    Pacer* pacer,
) noexcept nogil:
    unpack_blocks(weight_type, rows, stride, count, <Block*>blocks, pacer, False)


cdef inline void add_word(
    const Weights* block, const Input* inputs, vi* dots, const int tokens, const int j
) noexcept nogil:
    cdef vi[VECTORS] weights
    cdef int32_t word
    cdef int t, v
    for v in range(VECTORS):
        if Weights is Repacked:
            weights[v] = word_at(block, v, j)[0]
        else:
            weights[v] = block[v * CHUNK].bytes[j]
    for t in range(tokens):
        memcpy(&word, inputs[t].bytes + 4 * j, 4)
        for v in range(VECTORS):
            dots[t * VECTORS + v] = i_dot(dots[t * VECTORS + v], weights[v], i_set(word))


cdef inline void add_half(
    const Weights* block, const Input* inputs, vi* dots, const int tokens, const int first
) noexcept nogil:
    """GCC would not unroll a loop."""
    add_word(block, inputs, dots, tokens, first)
    add_word(block, inputs, dots, tokens, first + 1)
    add_word(block, inputs, dots, tokens, first + 2)
    add_word(block, inputs, dots, tokens, first + 3)


cdef inline void accumulate(
    const Weights* block, const Input* inputs, vf* sums, const int tokens, const int first,
    const Form form,
) noexcept nogil:
    """Adds the products of one block or, if it is halved, of the half from word `first`."""
    cdef vi[TOKENS * VECTORS] dots
    cdef vf scale
    cdef int t, v, i
    for i in range(tokens * VECTORS):
        dots[i] = i_set(0 if form == OFFSET else inputs[i // VECTORS].biases[first // 4])
    add_half(block, inputs, dots, tokens, first)
    if form != HALVED:
        add_half(block, inputs, dots, tokens, 4)
    for t in range(tokens):
        for v in range(VECTORS):
            i = t * VECTORS + v
            if Weights is Repacked:
                scale = scale_at(block, v)
            else:
                scale = block[v * CHUNK].extra if first else block[v * CHUNK].scale
                if form == OFFSET:
                    sums[i] = f_fma(block[v * CHUNK].extra, f_set(inputs[t].total), sums[i])
            if form == SCALED:
                scale = f_mul(scale, f_set(inputs[t].scale))
            sums[i] = f_fma(f_from_int(dots[i]), scale, sums[i])


cdef inline void add_blocks(
    const Weights* blocks, Py_ssize_t count, const Input* inputs, vf* totals, Pacer* pacer,
    const int tokens,
) noexcept nogil:
    cdef vf[TOKENS * VECTORS] sums
    cdef Repacked place
    cdef Py_ssize_t b
    cdef int i
    if Weights is Repacked:
        place = blocks[0]
    for i in range(tokens * VECTORS):
        sums[i] = totals[i]
    for b in range(count):
        if Weights is Repacked:
            pace_repacked(pacer, &place, tokens)
            accumulate(&place, inputs + b * tokens, sums, tokens, 0, SCALED)
            advance(&place, 1)
        else:
            pace(pacer, tokens)
            accumulate(blocks + b, inputs + b * tokens, sums, tokens, 0, SCALED)
    for i in range(tokens * VECTORS):
        totals[i] = sums[i]


cdef inline void add_super_blocks(
    const Block* blocks, Py_ssize_t count, const Input* inputs, vf* totals, Pacer* pacer,
    const int tokens, const Form form,
) noexcept nogil:
    cdef vf[TOKENS * VECTORS] sums
    cdef vf scale
    cdef Py_ssize_t first, b
    cdef int i
    for first from 0 <= first < count by 8:
        for i in range(tokens * VECTORS):
            sums[i] = f_set(0)
        for b in range(first, min(first + 8, count)):  # with a fixed count GCC would unroll it
            pace(pacer, tokens)
            accumulate(blocks + b, inputs + b * tokens, sums, tokens, 0, form)
            if form == HALVED:
                accumulate(blocks + b, inputs + b * tokens, sums, tokens, 4, form)
        for i in range(tokens * VECTORS):
            scale = f_set(inputs[first * tokens + i // VECTORS].scale)
            totals[i] = f_fma(sums[i], scale, totals[i])


cdef inline void multiply_fixed(
    int weight_type, const void* blocks, Py_ssize_t count, const Input* inputs, vf* totals,
    Pacer* pacer, const int tokens,
) noexcept nogil:
    cdef Pacer local = pacer[0]
    if weight_type == REPACKED_Q8_0:
        add_blocks(<Repacked*>blocks, count, inputs, totals, &local, tokens)
    elif form_of(weight_type) == HALVED:
        add_super_blocks(<Block*>blocks, count, inputs, totals, &local, tokens, HALVED)
    elif form_of(weight_type) == OFFSET:
        add_super_blocks(<Block*>blocks, count, inputs, totals, &local, tokens, OFFSET)
    else:
        add_blocks(<Block*>blocks, count, inputs, totals, &local, tokens)
    pacer[0] = local


cdef void multiply(
    int weight_type, const void* blocks, Py_ssize_t count, const void* inputs, vf* totals,
    Pacer* pacer, Py_ssize_t tokens,
) noexcept nogil:
    if tokens == 1:
        multiply_fixed(weight_type, blocks, count, <Input*>inputs, totals, pacer, 1)
    elif tokens == 2:
        multiply_fixed(weight_type, blocks, count, <Input*>inputs, totals, pacer, 2)
    elif tokens == 3:
        multiply_fixed(weight_type, blocks, count, <Input*>inputs, totals, pacer, 3)
    elif tokens == 4:
        multiply_fixed(weight_type, blocks, count, <Input*>inputs, totals, pacer, 4)
    elif tokens == 5:
        multiply_fixed(weight_type, blocks, count, <Input*>inputs, totals, pacer, 5)
    else:
        multiply_fixed(weight_type, blocks, count, <Input*>inputs, totals, pacer, TOKENS)


cdef inline Loop loop() noexcept nogil:
    return Loop(VECTORS, TOKENS, sizeof(Block), sizeof(Input), quantize_chunk, unpack, multiply)


cdef size_t quantized_bytes(const Matmul* task) noexcept nogil:
    return inputs_size(loop(), task)


cdef size_t scratch_bytes(const Matmul* task) noexcept nogil:
    return scratch_size(loop(), task)


cdef void quantize(const Matmul* task, int thread, int threads) noexcept nogil:
    quantize_share(loop(), task, thread, threads)


cdef void run(const Matmul* task, int thread, int threads, char* scratch) noexcept nogil:
    if task.weight_type == REPACKED_Q8_0:
        run_share(loop(), run_repacked_tile, task, thread, threads, scratch)
    else:
        run_share(loop(), run_tile, task, thread, threads, scratch)


cdef MatmulKernel table = MatmulKernel(
    quantized_bytes, scratch_bytes, quantize, run, repack, read_row
)
ADDRESS = <uintptr_t>&table

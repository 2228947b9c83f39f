"""The matmul loop of AVX-512 VNNI and AVX-VNNI, which add four byte products in one step.

For the K types 256 activations share a scale, as in llama.cpp, and it is applied once for them all.
"""

from libc.stdint cimport int8_t, int32_t, uintptr_t
from libc.string cimport memcpy

from tokentrie.kernels.driver cimport (
    CHUNK, Loop, Pacer, inputs_size, pace, pace_repacked, quantize_share, run_repacked_tile,
    run_share, run_tile, scratch_size,
)
from tokentrie.kernels.repacked cimport (
    VECTORS, Repacked, advance, read_row, repack, scale_at, word_at,
)
from tokentrie.kernels.rounding cimport Rounded, peak, round_block
from tokentrie.kernels.simd cimport f_fma, f_from_int, f_mul, f_set, i_set, vf, vi
from tokentrie.kernels.tasks cimport REPACKED_Q8_0, Matmul, MatmulKernel
from tokentrie.kernels.unpack cimport (
    HALVED, OFFSET, SCALED, Block, Form, form_of, unpack_blocks, zero_of,
)


cdef extern from "simd.h" nogil:
    vi i_dot(vi total, vi weights, vi inputs)  # each lane's four products, unsigned by signed


cdef enum:
    TOKENS = 6


cdef struct Input:  # 32 activations of one token
    int8_t[32] bytes
    float scale        # for the K types, that of a super-block's first block counts
    float total        # of the bytes
    int32_t[2] biases  # cancel the weights' zero over the block or, if it is halved, each half


ctypedef fused Weights:
    Block
    Repacked


cdef void quantize_chunk(
    int weight_type, const float* source, Py_ssize_t count, void* inputs, Py_ssize_t token,
    Py_ssize_t tokens,
) noexcept nogil:
    cdef Input* out = <Input*>inputs + token
    cdef Input* leader = out
    cdef Rounded block
    cdef Py_ssize_t b
    cdef float largest = 0
    cdef int zero = zero_of(weight_type)
    cdef Form form = form_of(weight_type)
    for b in range(count):
        if form == SCALED or b % 8 == 0:
            leader, largest = out, peak(source + 32 * b, 32 if form == SCALED else 256)
        block = round_block(source + 32 * b, largest, out.bytes)
        out.scale, out.total = block.scale, block.total
        if block.scale != block.scale:
            leader.scale = block.scale
        out.biases[0] = -zero * <int>(block.first if form == HALVED else block.total)
        out.biases[1] = -zero * <int>(block.total - block.first)
        out += tokens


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

"""The matmul loop of 64-bit ARM: plain NEON, its dot products, and i8mm for pairs of tokens.

All three sum the same integers and round at the same steps, so they give the same bits.
"""

from libc.stdint cimport int8_t, int32_t, uintptr_t
from libc.string cimport memcpy

from tokentrie.kernels.driver cimport (
    CHUNK, Loop, Pacer, RunTile, inputs_size, pace, quantize_share, run_share, run_tile,
    scratch_size,
)
from tokentrie.kernels.neon cimport (
    PAIRS_TOKENS, START, VECTORS, Input, f_from_bits, i_dot_sixteen, i_dot_square, i_from_bits,
    i_load_again, scaled,
)
from tokentrie.kernels.neon_lone cimport run_lone_tile, set_seeds
from tokentrie.kernels.rounding cimport Rounded, peak, round_block
from tokentrie.kernels.simd cimport (
    f_fma, f_load, f_set, f_store, i_load, i_zip_high, i_zip_high_pairs, i_zip_low,
    i_zip_low_pairs, vf, vi,
)
from tokentrie.kernels.tasks cimport Matmul, MatmulKernel
from tokentrie.kernels.unpack cimport HALVED, OFFSET, SCALED, Block, Form, form_of, unpack_blocks


cdef enum:
    TOKENS = 8


cdef struct Pair:  # takes the place of two inputs; each array has the tokens by turns
    int8_t[4][2][8] bytes
    float[4] base, scale, total


cdef vf starts = f_set(START)
cdef RunTile run_lone = run_lone_tile  # inlined, its loops would lose registers to the driver


cdef inline float shortened(float scale) noexcept nogil:
    """By two bits, so that its product with START is exact."""
    cdef int32_t bits
    memcpy(&bits, &scale, 4)
    bits &= ~3
    memcpy(&scale, &bits, 4)
    return scale


cdef inline Py_ssize_t paired(Py_ssize_t tokens) noexcept nogil:
    """So many of a group's first tokens run in pairs."""
    return tokens // 2 * 2 * PAIRS_TOKENS


cdef inline void join(Pair* pair, const Input* one, Py_ssize_t side) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(4):
        memcpy(pair.bytes[i][side], one.bytes + 8 * i, 8)
    for i in range(2 * side, 2 * side + 2):
        pair.base[i], pair.scale[i], pair.total[i] = one.base[0], one.scale, one.total


cdef void quantize_chunk(
    int weight_type, const float* source, Py_ssize_t count, void* inputs, Py_ssize_t token,
    Py_ssize_t tokens,
) noexcept nogil:
    cdef Input apart
    cdef Input* place
    cdef Input* out
    cdef Rounded block
    cdef Py_ssize_t b
    for b in range(count):
        place = <Input*>inputs + b * tokens + token
        out = &apart if token < paired(tokens) else place
        block = round_block(source + 32 * b, peak(source + 32 * b, 32), out.bytes)
        out.scale, out.total = shortened(block.scale), block.scale * block.total
        f_store(out.base, f_set(-START * out.scale))
        set_seeds(out, weight_type, block)
        if token < paired(tokens):
            join(<Pair*>(place - token % 2), out, token % 2)


cdef void unpack(
    int weight_type, const char* rows, Py_ssize_t stride, Py_ssize_t count, void* blocks,
    Pacer* pacer,
) noexcept nogil:
    unpack_blocks(weight_type, rows, stride, count, <Block*>blocks, pacer, True)


cdef inline vf add_one(vf sums, const Block* block, const Input* x, const Form form) noexcept nogil:
    cdef vi dots = i_dot_sixteen(i_load_again(&starts), block.bytes, i_load(x.bytes))
    if form == HALVED:
        sums = f_fma(scaled(dots, x.base, f_set(x.scale)), block.scale, sums)
        dots = i_load_again(&starts)
    dots = i_dot_sixteen(dots, block.bytes + 4, i_load(x.bytes + 16))
    sums = f_fma(
        scaled(dots, x.base, f_set(x.scale)), block.extra if form == HALVED else block.scale, sums
    )
    return f_fma(block.extra, f_set(x.total), sums) if form == OFFSET else sums


cdef inline vf halves(vf a, vf b, const int which) noexcept nogil:
    """The first two lanes of each, or the last two."""
    cdef vi x = i_from_bits(a), y = i_from_bits(b)
    return f_from_bits(i_zip_high_pairs(x, y) if which else i_zip_low_pairs(x, y))


cdef inline vf add_pair(
    vf sums, const Block* block, const Pair* x, const int which, const Form form
) noexcept nogil:
    """For the block's first two rows or its last two. `sums` has them for each token in turn."""
    cdef vf scale = halves(block.scale, block.scale, which)
    cdef vf extra = halves(block.extra, block.extra, which)
    cdef vi dots = i_load_again(&starts), a, b
    cdef int j
    for j in range(4):
        if form == HALVED and j == 2:
            sums = f_fma(scaled(dots, x.base, f_load(x.scale)), scale, sums)
            dots, scale = i_load_again(&starts), extra
        a, b = block.bytes[2 * j], block.bytes[2 * j + 1]
        dots = i_dot_square(
            dots, i_load(x.bytes[j]), i_zip_high(a, b) if which else i_zip_low(a, b)
        )
    sums = f_fma(scaled(dots, x.base, f_load(x.scale)), scale, sums)
    return f_fma(extra, f_load(x.total), sums) if form == OFFSET else sums


cdef inline void swap_halves(vf* sums, const int tokens) noexcept nogil:
    """Between a vector for each token and, within pairs, a vector for each two rows."""
    cdef int t
    for t in range(0, tokens, 2):
        sums[t], sums[t + 1] = halves(sums[t], sums[t + 1], 0), halves(sums[t], sums[t + 1], 1)


cdef inline void multiply_fixed(
    const Block* blocks, Py_ssize_t count, const Input* inputs, vf* totals, const int tokens,
    const Form form,
) noexcept nogil:
    cdef vf[TOKENS] sums
    cdef Py_ssize_t b
    cdef int t
    for t in range(tokens):
        sums[t] = totals[t * VECTORS]
    swap_halves(sums, paired(tokens))
    for b in range(count):
        for t in range(paired(tokens)):
            sums[t] = add_pair(sums[t], blocks + b, <Pair*>(inputs + t - t % 2), t % 2, form)
        for t in range(paired(tokens), tokens):
            sums[t] = add_one(sums[t], blocks + b, inputs + t, form)
        inputs += tokens
    swap_halves(sums, paired(tokens))
    for t in range(tokens):
        totals[t * VECTORS] = sums[t]


cdef inline void multiply_form(
    const Block* blocks, Py_ssize_t count, const Input* inputs, vf* totals, Py_ssize_t tokens,
    const Form form,
) noexcept nogil:
    if tokens == 2:  # tokens are shared out evenly, so no group has just one
        multiply_fixed(blocks, count, inputs, totals, 2, form)
    elif tokens == 3:
        multiply_fixed(blocks, count, inputs, totals, 3, form)
    elif tokens == 4:
        multiply_fixed(blocks, count, inputs, totals, 4, form)
    elif tokens == 5:
        multiply_fixed(blocks, count, inputs, totals, 5, form)
    elif tokens == 6:
        multiply_fixed(blocks, count, inputs, totals, 6, form)
    elif tokens == 7:
        multiply_fixed(blocks, count, inputs, totals, 7, form)
    else:
        multiply_fixed(blocks, count, inputs, totals, TOKENS, form)


cdef void multiply(
    int weight_type, const void* blocks, Py_ssize_t count, const void* inputs, vf* totals,
    Pacer* pacer, Py_ssize_t tokens,
) noexcept nogil:
    cdef const Block* rows
    cdef Py_ssize_t v
    for v in range(VECTORS):
        pace(pacer, (count * tokens + v) // VECTORS)
        rows = <const Block*>blocks + v * CHUNK
        if form_of(weight_type) == HALVED:
            multiply_form(rows, count, <Input*>inputs, totals + v, tokens, HALVED)
        elif form_of(weight_type) == OFFSET:
            multiply_form(rows, count, <Input*>inputs, totals + v, tokens, OFFSET)
        else:
            multiply_form(rows, count, <Input*>inputs, totals + v, tokens, SCALED)


cdef inline Loop loop() noexcept nogil:
    return Loop(VECTORS, TOKENS, sizeof(Block), sizeof(Input), quantize_chunk, unpack, multiply)


cdef size_t quantized_bytes(const Matmul* task) noexcept nogil:
    return inputs_size(loop(), task)


cdef size_t scratch_bytes(const Matmul* task) noexcept nogil:
    return scratch_size(loop(), task)


cdef void quantize(const Matmul* task, int thread, int threads) noexcept nogil:
    quantize_share(loop(), task, thread, threads)


cdef void run(const Matmul* task, int thread, int threads, char* scratch) noexcept nogil:
    if task.tokens == 1:
        run_share(loop(), run_lone, task, thread, threads, scratch)
    else:
        run_share(loop(), run_tile, task, thread, threads, scratch)


cdef MatmulKernel table = MatmulKernel(quantized_bytes, scratch_bytes, quantize, run, NULL, NULL)
ADDRESS = <uintptr_t>&table

"""Quantized matrix multiplication for a few tokens at a time.

A tile of weight rows is unpacked into the first-level cache once, and all tokens run over it.
Meanwhile the next tile is prefetched at an even pace, so that up to a dozen or so tokens cost no
more than reading the weights. Every token goes through the same operations in the same order, so
the result does not depend on the batch size.
"""

from libc.stdint cimport int8_t, int32_t, uintptr_t
from libc.string cimport memcpy

from tokentrie.kernels.simd cimport (
    LANES, REGISTERS, WEIGHT_BIAS, f_add, f_fma, f_from_int, f_load, f_max, f_mul, f_set, f_sub,
    f_sum, f_top, i_dot, i_from_float, i_set, i_store_bytes, prefetch_far, vf, vi,
)
from tokentrie.kernels.tasks cimport (
    Q4_0, Q4_K, Q5_0, Q5_K, Q6_K, Q8_0, ROW_GROUP, Matmul, MatmulKernel,
)
from tokentrie.kernels.unpack cimport (
    Block, Heads, gather_heads, unpack_k, unpack_nibbles, unpack_q6_k, unpack_q8_0,
)

cdef enum:
    VECTORS = REGISTERS // 16  # of rows in a tile
    TILE_ROWS = VECTORS * LANES
    TOKENS = 6                 # run together, as many as the registers hold
    CHUNK = 16                 # blocks of each row that are unpacked at a time
    LINE = 64
    UNPACK_WORK = 2            # a vector of rows takes as long to unpack as so many tokens to run

cdef enum:  # in a block of 32 weights, or for the K types a super-block of 256
    Q4_0_BYTES = 18
    Q5_0_BYTES = 22
    Q8_0_BYTES = 34
    Q4_K_BYTES = 144
    Q5_K_BYTES = 176
    Q6_K_BYTES = 210

cdef enum Form:
    SCALED
    OFFSET
    HALVED


cdef struct Input:  # 32 activations of one token
    int8_t[32] bytes
    float scale
    float total          # of the dequantized activations
    int32_t bias         # cancels WEIGHT_BIAS over the block
    int32_t first_bias   # and over its first half


cdef struct Pacer:  # spreads the prefetch of a range over the work that comes before its use
    const char* start
    Py_ssize_t size, done, due
    Py_ssize_t rate  # bytes for each unit of work: one token over one block of the tile


cdef inline void pace(Pacer* pacer, Py_ssize_t work) noexcept nogil:
    pacer.due = min(pacer.due + work * pacer.rate, pacer.size)
    while pacer.done < pacer.due:
        prefetch_far(pacer.start + pacer.done)
        pacer.done += LINE


cdef size_t quantized_bytes(const Matmul* task) noexcept nogil:
    return task.tokens * (task.width // 32) * sizeof(Input)


cdef size_t scratch_bytes(const Matmul* task) noexcept nogil:
    return VECTORS * (CHUNK * sizeof(Block) + task.tokens * sizeof(vf))


cdef inline Py_ssize_t group_size(Py_ssize_t left) noexcept nogil:
    """How many of the tokens left run next. Even groups keep the last one from starving."""
    cdef Py_ssize_t groups = (left + TOKENS - 1) // TOKENS
    return (left + groups - 1) // groups


cdef inline void quantize_block(const float* source, Input* out) noexcept nogil:
    cdef vf top = f_set(0), x, factor
    cdef vf[2] halves
    cdef vi rounded
    cdef int i
    for i from 0 <= i < 32 by LANES:
        x = f_load(source + i)
        top = f_max(top, f_max(x, f_sub(f_set(0), x)))
    cdef float largest = f_top(top)
    factor = f_set(127 / largest if largest > 1e-30 else 0)
    halves[0] = halves[1] = f_set(0)
    for i from 0 <= i < 32 by LANES:
        x = f_load(source + i)
        rounded = i_from_float(f_mul(x, factor))
        i_store_bytes(out.bytes + i, rounded)
        # Adding x * 0 carries a NaN or infinity into the sums, and from there into the scale.
        halves[i // 16] = f_add(halves[i // 16], f_fma(x, f_set(0), f_from_int(rounded)))
    cdef float first = f_sum(halves[0]), total = first + f_sum(halves[1])
    out.scale = largest / 127 + total * 0
    out.total = out.scale * total
    if total == total:
        out.bias, out.first_bias = <int32_t>total * -WEIGHT_BIAS, <int32_t>first * -WEIGHT_BIAS


cdef void quantize(const Matmul* task, int thread, int threads) noexcept nogil:
    """Lays the inputs out as [group][block][token], the order in which they are read.

    Threads split the work as ggml's other ops do, by tokens, so each finds its part in its cache.
    """
    cdef Py_ssize_t blocks = task.width // 32, first = 0, size, token, block
    cdef Py_ssize_t start = blocks * task.tokens * thread // threads
    cdef Py_ssize_t stop = blocks * task.tokens * (thread + 1) // threads
    cdef Input* group
    cdef const float* source
    while first < task.tokens:
        size, group = group_size(task.tokens - first), <Input*>task.quantized + first * blocks
        for token in range(first, first + size):
            source = <const float*>(task.inputs + token * task.input_stride)
            for block in range(max(start - token * blocks, 0), min(stop - token * blocks, blocks)):
                quantize_block(source + 32 * block, group + block * size + token - first)
        first += size


cdef inline void accumulate(
    const Block* block, const Input* inputs, vf* sums, const int tokens, const int first,
    const int stop, const Form form,
) noexcept nogil:
    """Adds the products of words `first` to `stop` of one block."""
    cdef vi[TOKENS * VECTORS] dots
    cdef vi x
    cdef vf scale
    cdef int32_t word
    cdef int t, v, j
    for t in range(tokens):
        word = inputs[t].bias if stop == 8 else inputs[t].first_bias
        for v in range(VECTORS):
            dots[t * VECTORS + v] = i_set(
                0 if WEIGHT_BIAS == 0 else word - inputs[t].first_bias if first else word
            )
    for j in range(first, stop):
        for t in range(tokens):
            memcpy(&word, inputs[t].bytes + 4 * j, 4)
            x = i_set(word)
            for v in range(VECTORS):
                dots[t * VECTORS + v] = i_dot(dots[t * VECTORS + v], block[v * CHUNK].bytes[j], x)
    for t in range(tokens):
        for v in range(VECTORS):
            scale = block[v * CHUNK].extra if first else block[v * CHUNK].scale
            sums[t * VECTORS + v] = f_fma(
                f_from_int(dots[t * VECTORS + v]),
                f_mul(scale, f_set(inputs[t].scale)),
                sums[t * VECTORS + v],
            )
            if form == OFFSET:
                sums[t * VECTORS + v] = f_fma(
                    block[v * CHUNK].extra, f_set(inputs[t].total), sums[t * VECTORS + v]
                )


cdef inline void multiply_fixed(
    const Block* blocks, Py_ssize_t count, const Input* inputs, vf* totals, Pacer* pacer,
    const int tokens, const Form form,
) noexcept nogil:
    cdef vf[TOKENS * VECTORS] sums
    cdef Pacer local = pacer[0]
    cdef Py_ssize_t b
    cdef int i
    for i in range(tokens * VECTORS):
        sums[i] = totals[i]
    for b in range(count):
        pace(&local, tokens)
        if form == HALVED:
            accumulate(blocks + b, inputs + b * tokens, sums, tokens, 0, 4, form)
            accumulate(blocks + b, inputs + b * tokens, sums, tokens, 4, 8, form)
        else:
            accumulate(blocks + b, inputs + b * tokens, sums, tokens, 0, 8, form)
    for i in range(tokens * VECTORS):
        totals[i] = sums[i]
    pacer[0] = local


cdef inline void multiply_form(
    const Block* blocks, Py_ssize_t count, const Input* inputs, vf* totals, Pacer* pacer,
    Py_ssize_t tokens, const Form form,
) noexcept nogil:
    if tokens == 1:
        multiply_fixed(blocks, count, inputs, totals, pacer, 1, form)
    elif tokens == 2:
        multiply_fixed(blocks, count, inputs, totals, pacer, 2, form)
    elif tokens == 3:
        multiply_fixed(blocks, count, inputs, totals, pacer, 3, form)
    elif tokens == 4:
        multiply_fixed(blocks, count, inputs, totals, pacer, 4, form)
    elif tokens == 5:
        multiply_fixed(blocks, count, inputs, totals, pacer, 5, form)
    else:
        multiply_fixed(blocks, count, inputs, totals, pacer, TOKENS, form)


cdef void multiply(
    int weight_type, const Block* blocks, Py_ssize_t count, const Input* inputs, vf* totals,
    Pacer* pacer, Py_ssize_t tokens,
) noexcept nogil:
    if weight_type == Q6_K:
        multiply_form(blocks, count, inputs, totals, pacer, tokens, HALVED)
    elif weight_type == Q4_K or weight_type == Q5_K:
        multiply_form(blocks, count, inputs, totals, pacer, tokens, OFFSET)
    else:
        multiply_form(blocks, count, inputs, totals, pacer, tokens, SCALED)


cdef inline void unpack_small_blocks(
    const char* rows, Py_ssize_t stride, Py_ssize_t count, Block* out, Pacer* pacer, const int size
) noexcept nogil:
    cdef Heads[CHUNK] heads
    cdef Py_ssize_t b
    if count == CHUNK:  # a constant, so that it is unrolled
        gather_heads(rows, stride, CHUNK, size, heads, size == Q5_0_BYTES)
    else:
        gather_heads(rows, stride, count, size, heads, size == Q5_0_BYTES)
    for b in range(count):
        pace(pacer, UNPACK_WORK)
        if size == Q8_0_BYTES:
            unpack_q8_0(rows + size * b, stride, heads + b, out + b)
        else:
            unpack_nibbles(rows + size * b, stride, heads + b, out + b, size == Q5_0_BYTES)


cdef inline void unpack_super_blocks(
    const char* rows, Py_ssize_t stride, Py_ssize_t count, Block* out, Pacer* pacer, const int size
) noexcept nogil:
    cdef Py_ssize_t b
    for b in range(count // 8):
        pace(pacer, 8 * UNPACK_WORK)
        if size == Q6_K_BYTES:
            unpack_q6_k(rows + size * b, stride, out + 8 * b)
        else:
            unpack_k(rows + size * b, stride, out + 8 * b, size == Q5_K_BYTES)


cdef void unpack(
    int weight_type, const char* rows, Py_ssize_t stride, Py_ssize_t count, Block* out, Pacer* pacer
) noexcept nogil:
    cdef Pacer local = pacer[0]
    if weight_type == Q8_0:
        unpack_small_blocks(rows, stride, count, out, &local, Q8_0_BYTES)
    elif weight_type == Q4_0:
        unpack_small_blocks(rows, stride, count, out, &local, Q4_0_BYTES)
    elif weight_type == Q5_0:
        unpack_small_blocks(rows, stride, count, out, &local, Q5_0_BYTES)
    elif weight_type == Q4_K:
        unpack_super_blocks(rows, stride, count, out, &local, Q4_K_BYTES)
    elif weight_type == Q5_K:
        unpack_super_blocks(rows, stride, count, out, &local, Q5_K_BYTES)
    else:
        unpack_super_blocks(rows, stride, count, out, &local, Q6_K_BYTES)
    pacer[0] = local


cdef inline Py_ssize_t chunk_bytes(int weight_type) noexcept nogil:
    if weight_type in (Q4_K, Q5_K, Q6_K):
        return CHUNK // 8 * (
            Q4_K_BYTES if weight_type == Q4_K else Q5_K_BYTES if weight_type == Q5_K else Q6_K_BYTES
        )
    return CHUNK * (
        Q4_0_BYTES if weight_type == Q4_0 else Q5_0_BYTES if weight_type == Q5_0 else Q8_0_BYTES
    )


cdef void run_tile(const Matmul* task, Py_ssize_t row, char* scratch, Pacer* pacer) noexcept nogil:
    cdef const Input* inputs = <const Input*>task.quantized
    cdef const char* weights = task.weights + row * task.row_bytes
    cdef Block* unpacked = <Block*>scratch
    cdef vf* totals = <vf*>(unpacked + VECTORS * CHUNK)
    cdef Py_ssize_t blocks = task.width // 32, first, count, token, size, t, v
    cdef float* outputs = task.outputs + row
    for first from 0 <= first < blocks by CHUNK:
        count = min(blocks - first, CHUNK)
        for v in range(VECTORS):
            unpack(
                task.weight_type, weights + v * LANES * task.row_bytes, task.row_bytes, count,
                unpacked + v * CHUNK, pacer,
            )
        weights += chunk_bytes(task.weight_type)
        token = 0
        while token < task.tokens:
            size = group_size(task.tokens - token)
            # Group by group, so that the outputs' cache misses hide behind the arithmetic.
            for t in range(token, token + size if first == 0 else 0):
                for v in range(VECTORS):
                    totals[t * VECTORS + v] = f_set(0)
                    prefetch_far(outputs + t * task.rows + v * LANES)
            multiply(
                task.weight_type, unpacked, count, inputs + token * blocks + first * size,
                totals + token * VECTORS, pacer, size,
            )
            for t in range(token, token + size if first + count == blocks else 0):
                memcpy(outputs + t * task.rows, totals + t * VECTORS, TILE_ROWS * 4)
            token += size


cdef inline Py_ssize_t first_row(const Matmul* task, Py_ssize_t tile) noexcept nogil:
    """A ragged last tile is moved back to overlap its neighbour."""
    cdef Py_ssize_t row = tile * TILE_ROWS
    if task.wanted:
        row = task.wanted[row // ROW_GROUP] * ROW_GROUP + row % ROW_GROUP
    return min(row, task.rows - TILE_ROWS)


cdef void run(const Matmul* task, int thread, int threads, char* scratch) noexcept nogil:
    cdef Py_ssize_t rows = task.wanted_count * ROW_GROUP if task.wanted else task.rows
    cdef Py_ssize_t tiles = (rows + TILE_ROWS - 1) // TILE_ROWS, tile
    cdef Py_ssize_t first = tiles * thread // threads, stop = tiles * (thread + 1) // threads
    cdef Py_ssize_t tile_bytes = TILE_ROWS * task.row_bytes, blocks = task.width // 32
    cdef Py_ssize_t work = blocks * (VECTORS * UNPACK_WORK + task.tokens)
    cdef Pacer pacer
    for tile in range(first, stop):
        pacer = Pacer(NULL, 0, 0, 0, tile_bytes // work + 1)
        if tile + 1 < stop:
            pacer.start = task.weights + first_row(task, tile + 1) * task.row_bytes
            pacer.size = tile_bytes
        elif task.upcoming:
            pacer.start = task.upcoming + task.upcoming_bytes // threads * thread
            pacer.size = min(tile_bytes, task.upcoming_bytes // threads)
        run_tile(task, first_row(task, tile), scratch, &pacer)


cdef MatmulKernel table = MatmulKernel(quantized_bytes, scratch_bytes, quantize, run)
ADDRESS = <uintptr_t>&table

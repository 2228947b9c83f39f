"""The matmul loops of plain AVX2, which multiplies bytes two by two into shorts.

Weights stay unsigned, and their products are summed in shorts for as long as they fit. The step
that widens the shorts multiplies them too, so it applies an integer scale for free. For the K types
that is each block's own scale, and 256 activations share a float one, as in llama.cpp. For the
others it is a scale for just the activations in that short, which keeps them from overflowing it.
"""

from libc.stdint cimport uintptr_t

from tokentrie.kernels.avx2 cimport (
    i_add_shorts, i_pair_products, i_sar_shorts, i_widen, keep_in_memory, pinned,
)
from tokentrie.kernels.avx2_inputs cimport Graded, Plain, round_graded, round_plain
from tokentrie.kernels.driver cimport (
    CHUNK, LINE, UNPACK_WORK, Loop, Pacer, inputs_of, inputs_size, pace, pace_repacked,
    packed_bytes, quantize_share, run_repacked_tile, run_share, run_tile, scratch_size,
)
from tokentrie.kernels.repacked cimport (
    VECTORS, Repacked, advance, read_row, repack, scale_at, word_at,
)
from tokentrie.kernels.simd cimport (
    LANES, f_fma, f_from_int, f_mul, f_set, i_add, i_load, i_load_quads, i_lookup, i_set, i_store,
    pinned_address, prefetch_far, vf, vi,
)
from tokentrie.kernels.tasks cimport (
    Q4_0, Q4_K, Q5_K, Q6_K, Q8_0, REPACKED_Q8_0, Matmul, MatmulKernel,
)
from tokentrie.kernels.unpack cimport (
    SCALED, Block, form_of, k_bytes, k_header, q6_k_bytes, q6_k_header, unpack_blocks,
    unpack_small_block, zero_of,
)

cdef enum:
    TOKENS = 6
    FEW_TOKENS = 3  # the most that run on rows as they lie in the file


cdef struct Shape:  # of what runs together
    int tokens
    int vectors  # VECTORS of unpacked rows, or 1 of rows as they lie in the file


cdef struct Span:  # a super-block. Its blocks' `scale` and `extra` hold pairs of shorts.
    Block[8] blocks
    vf scale, minimum


ctypedef fused Input:
    Graded
    Plain


ctypedef fused Weights:
    Block
    Repacked


cdef inline vi two_bytes(const vi* words, int low, int high, const bint signs) noexcept nogil:
    """Two bytes of one word of each lane, as shorts."""
    cdef vi starts = i_load_quads(b"\0\0\0\0\4\4\4\4\10\10\10\10\14\14\14\14", 0)
    cdef int picks = 0x800080 | low % 4 << 8 | high % 4 << 24  # 0x80 picks a zero
    if signs:
        return i_sar_shorts(i_lookup(words[low // 4], i_add(starts, i_set(picks))), 8)
    return i_lookup(words[low // 4], i_add(starts, i_set(picks >> 8 | -0x80000000)))


cdef inline void unpack_span(
    const char* rows, Py_ssize_t stride, Span* out, const int weight_type
) noexcept nogil:
    cdef vi[4] multiples
    cdef int b
    if weight_type == Q6_K:
        out.scale = q6_k_header(rows, stride, multiples)
        for b in range(8):
            i_store(&out.blocks[b].scale, two_bytes(multiples, 2 * b, 2 * b, True))
            i_store(&out.blocks[b].extra, two_bytes(multiples, 2 * b + 1, 2 * b + 1, True))
        q6_k_bytes(rows, stride, out.blocks, False)
    else:
        k_header(rows, stride, &out.scale, &out.minimum, multiples)
        for b in range(8):
            i_store(&out.blocks[b].scale, two_bytes(multiples, b, b, False))
        for b in range(0, 8, 2):
            i_store(&out.blocks[b].extra, two_bytes(multiples + 2, b, b + 1, False))
        k_bytes(rows, stride, out.blocks, weight_type == Q5_K)


cdef inline void unpack_spans(
    const char* rows, Py_ssize_t stride, Py_ssize_t count, Span* out, Pacer* pacer,
    const int weight_type,
) noexcept nogil:
    cdef Pacer local = pacer[0]
    for _ in range(count // 8):
        pace(&local, 8 * UNPACK_WORK)
        unpack_span(rows, stride, out, weight_type)
        rows += packed_bytes(weight_type)
        out += 1
    pacer[0] = local


cdef void unpack(
    int weight_type, const char* rows, Py_ssize_t stride, Py_ssize_t count, void* blocks,
    Pacer* pacer,
) noexcept nogil:
    if weight_type == Q4_K:
        unpack_spans(rows, stride, count, <Span*>blocks, pacer, Q4_K)
    elif weight_type == Q5_K:
        unpack_spans(rows, stride, count, <Span*>blocks, pacer, Q5_K)
    elif weight_type == Q6_K:
        unpack_spans(rows, stride, count, <Span*>blocks, pacer, Q6_K)
    else:
        unpack_blocks(weight_type, rows, stride, count, <Block*>blocks, pacer, False)


cdef inline const Block* in_vector(const Block* block, int vector) noexcept nogil:
    return <const Block*>(<const Span*>block + vector * (CHUNK // 8))


cdef inline void clear(void* sums, const Shape shape) noexcept nogil:
    cdef int i
    for i in range(shape.tokens * shape.vectors):
        i_store(<vi*>sums + i, pinned(i_set(0)))  # or it becomes a memset, which is slow to start


cdef inline void sum_word(
    const Weights* block, const Input* inputs, vi* shorts, const Shape shape, const int half,
    const int word, const bint fresh, const bint biased,
) noexcept nogil:
    cdef int j = half + 2 * word if Input is Graded else 4 * half + word, t, v
    cdef vi total
    for t in range(shape.tokens):
        for v in range(shape.vectors):
            if Weights is Repacked:
                total = word_at(block, v, j)[0]
            else:
                total = in_vector(block, v).bytes[j]
            total = i_pair_products(total, i_set(inputs[t].words[j]))
            if not fresh:
                total = i_add_shorts(total, shorts[t * shape.vectors + v])
            elif biased:  # the sum may wrap around on the way, but it ends in range
                total = i_add_shorts(total, i_set(inputs[t].sums.pairs[half]))
            shorts[t * shape.vectors + v] = pinned(total)


cdef inline void sum_half(
    const Weights* block, const Input* inputs, vi* shorts, const Shape shape, const int half,
    const bint fresh, const bint biased,
) noexcept nogil:
    """Adds the products of half a block to shorts[tokens][vectors]. GCC would not unroll a loop."""
    sum_word(block, inputs, shorts, shape, half, 0, fresh, biased)
    sum_word(block, inputs, shorts, shape, half, 1, False, False)
    sum_word(block, inputs, shorts, shape, half, 2, False, False)
    sum_word(block, inputs, shorts, shape, half, 3, False, False)


cdef inline void add_block(
    const Weights* block, const Graded* inputs, vf* sums, const Shape shape, const bint wide
) noexcept nogil:
    cdef vi[TOKENS * VECTORS] shorts, dots
    cdef vf[VECTORS] scales
    cdef vi dot
    cdef int t, v, i
    sum_half(block, inputs, shorts, shape, 0, True, True)
    for i in range(shape.tokens * shape.vectors if wide else 0):
        dots[i] = pinned(i_widen(shorts[i], i_set(inputs[i // shape.vectors].multiples[0])))
    if wide and shape.tokens * shape.vectors > 6:
        keep_in_memory(dots)
    sum_half(block, inputs, shorts, shape, 1, wide, wide)
    for v in range(shape.vectors):
        if Weights is Repacked:
            scales[v] = scale_at(block, v)
        else:
            scales[v] = in_vector(block, v).scale
    for t in range(shape.tokens):
        for v in range(shape.vectors):
            i = t * shape.vectors + v
            dot = i_widen(shorts[i], i_set(inputs[t].multiples[1]))
            dot = i_add(dot, dots[i]) if wide else dot
            sums[i] = f_fma(f_from_int(dot), scales[v], sums[i])
    if shape.tokens * shape.vectors > 2:  # fewer leave registers for them
        keep_in_memory(sums)


cdef inline void add_blocks(
    const char* weights, Py_ssize_t stride, Py_ssize_t count, const Graded* inputs, vf* totals,
    vf* sums, Pacer* pacer, const Shape shape, const int weight_type,
) noexcept nogil:
    cdef Block own
    cdef Repacked place
    cdef bint wide = zero_of(weight_type) == 128
    cdef Py_ssize_t b
    cdef int i
    if weight_type == REPACKED_Q8_0:
        place = (<Repacked*>weights)[0]
    clear(sums, shape)
    for b in range(count):
        if shape.vectors == 1:
            for i in range(LANES // 2):  # a line holds about two blocks
                prefetch_far(weights + (2 * i + b % 2) * stride + 4 * LINE)
            unpack_small_block(weights, stride, &own, weight_type, False)
            weights = pinned_address(weights + packed_bytes(weight_type) // 8)
            add_block(&own, inputs + b * shape.tokens, sums, shape, wide)
        elif weight_type == REPACKED_Q8_0:
            pace_repacked(pacer, &place, shape.tokens)
            add_block(&place, inputs + b * shape.tokens, sums, shape, wide)
            advance(&place, 1)
        else:
            pace(pacer, shape.tokens)
            add_block(<Block*>weights + b, inputs + b * shape.tokens, sums, shape, wide)
    for i in range(shape.tokens * shape.vectors):
        totals[i] = f_fma(sums[i], f_set(inputs[i // shape.vectors].scale), totals[i])


cdef inline void add_words(
    const Block* block, const Plain* inputs, vi* dots, const Shape shape, const int half,
    const int weight_type,
) noexcept nogil:
    cdef vi[TOKENS * VECTORS] shorts
    cdef const Block* own
    cdef vi multiple
    cdef int t, v, i
    sum_half(block, inputs, shorts, shape, half, True, weight_type == Q6_K)
    if weight_type == Q4_K:
        sum_half(block, inputs, shorts, shape, 1, False, False)
    for v in range(shape.vectors):
        own = in_vector(block, v)
        multiple = i_load(&own.extra if half and weight_type == Q6_K else &own.scale)
        for t in range(shape.tokens):
            i = t * shape.vectors + v
            dots[i] = i_add(dots[i], i_widen(shorts[i], multiple))
    if shape.tokens * shape.vectors > 4:
        keep_in_memory(dots)


cdef inline vi offsets_of(const Span* span, const Plain* inputs, const int tokens) noexcept nogil:
    """The blocks' minimums times the sums of their activations."""
    cdef vi[4] parts
    cdef int i
    for i in range(4):
        parts[i] = i_widen(
            i_load(&span.blocks[2 * i].extra), i_set(inputs[2 * i * tokens].sums.pairs[0])
        )
    return i_add(i_add(parts[0], parts[1]), i_add(parts[2], parts[3]))


cdef inline void finish_token(
    const Span* span, const Plain* inputs, vf* totals, const vi* dots, const Shape shape,
    const int weight_type,
) noexcept nogil:
    cdef const Span* own
    cdef vf[VECTORS] sums
    cdef int v
    for v in range(shape.vectors):
        own = <const Span*>in_vector(span.blocks, v)
        sums[v] = f_mul(f_from_int(dots[v]), own.scale)
        if weight_type != Q6_K:
            sums[v] = f_fma(f_from_int(offsets_of(own, inputs, shape.tokens)), own.minimum, sums[v])
        sums[v] = f_fma(sums[v], f_set(inputs.scale), totals[v])
    for v in range(shape.vectors):
        totals[v] = sums[v]


cdef inline void add_spans(
    const char* weights, Py_ssize_t stride, Py_ssize_t count, const Plain* inputs, vf* totals,
    vi* dots, Pacer* pacer, const Shape shape, const int weight_type,
) noexcept nogil:
    cdef Span own
    cdef const Span* span = &own
    cdef int size = packed_bytes(weight_type), b, t, line
    for _ in range(count // 8):
        clear(dots, shape)
        if shape.vectors == 1:
            unpack_span(weights, stride, &own, weight_type)
        else:
            span = <const Span*>weights
        for b in range(8):
            if shape.vectors == 1:  # a span is not read front to back, which hides the stream
                for line in range(size // LINE + 1):
                    prefetch_far(weights + b * stride + 2 * size + LINE * line)
            else:
                pace(pacer, shape.tokens)
            add_words(span.blocks + b, inputs + b * shape.tokens, dots, shape, 0, weight_type)
            if weight_type != Q4_K:
                add_words(span.blocks + b, inputs + b * shape.tokens, dots, shape, 1, weight_type)
        for t in range(shape.tokens):
            finish_token(
                span, inputs + t, totals + t * shape.vectors, dots + t * shape.vectors, shape,
                weight_type,
            )
        weights += size if shape.vectors == 1 else sizeof(Span)
        inputs += 8 * shape.tokens


cdef inline void multiply_fixed(
    int weight_type, const char* weights, Py_ssize_t stride, Py_ssize_t count, const void* inputs,
    vf* totals, Pacer* pacer, const Shape shape,
) noexcept nogil:
    """Once unpacked, Q5_0 is like Q4_0, and the IQ4 types are like Q8_0."""
    cdef vi[TOKENS * VECTORS] dots
    cdef vf[TOKENS * VECTORS] sums
    cdef Pacer local = pacer[0]
    if weight_type == Q4_K:
        add_spans(weights, stride, count, <Plain*>inputs, totals, dots, &local, shape, Q4_K)
    elif weight_type == Q6_K:
        add_spans(weights, stride, count, <Plain*>inputs, totals, dots, &local, shape, Q6_K)
    elif weight_type == Q5_K and shape.vectors > 1:
        add_spans(weights, stride, count, <Plain*>inputs, totals, dots, &local, shape, Q5_K)
    elif weight_type == REPACKED_Q8_0 and shape.vectors > 1:
        add_blocks(weights, 0, count, <Graded*>inputs, totals, sums, &local, shape, REPACKED_Q8_0)
    elif zero_of(weight_type) != 128:
        add_blocks(weights, stride, count, <Graded*>inputs, totals, sums, &local, shape, Q4_0)
    else:
        add_blocks(weights, stride, count, <Graded*>inputs, totals, sums, &local, shape, Q8_0)
    pacer[0] = local


cdef void multiply(
    int weight_type, const void* blocks, Py_ssize_t count, const void* inputs, vf* totals,
    Pacer* pacer, Py_ssize_t tokens,
) noexcept nogil:
    cdef const char* tile = <const char*>blocks
    if tokens == 1:
        multiply_fixed(weight_type, tile, 0, count, inputs, totals, pacer, Shape(1, VECTORS))
    elif tokens == 2:
        multiply_fixed(weight_type, tile, 0, count, inputs, totals, pacer, Shape(2, VECTORS))
    elif tokens == 3:
        multiply_fixed(weight_type, tile, 0, count, inputs, totals, pacer, Shape(3, VECTORS))
    elif tokens == 4:
        multiply_fixed(weight_type, tile, 0, count, inputs, totals, pacer, Shape(4, VECTORS))
    elif tokens == 5:
        multiply_fixed(weight_type, tile, 0, count, inputs, totals, pacer, Shape(5, VECTORS))
    else:
        multiply_fixed(weight_type, tile, 0, count, inputs, totals, pacer, Shape(TOKENS, VECTORS))


cdef inline bint is_direct(const Matmul* task) noexcept nogil:
    """Whether the tokens are too few to repay unpacking a tile."""
    if task.wanted:
        return False
    if task.weight_type in (Q4_K, Q6_K):
        return task.tokens < FEW_TOKENS
    return task.weight_type in (Q8_0, Q4_0) and task.tokens <= FEW_TOKENS


cdef void run_lanes(const Matmul* task, Py_ssize_t row, Py_ssize_t apart) noexcept nogil:
    """Computes LANES rows that are `apart`, and multiplies each block as it is unpacked."""
    cdef Py_ssize_t blocks = task.width // 32, stride = apart * task.row_bytes
    cdef Py_ssize_t first, count, t, lane
    cdef const char* weights = task.weights + row * task.row_bytes
    cdef const char* inputs
    cdef vf[FEW_TOKENS] totals
    cdef Pacer idle = Pacer(NULL, 0, NULL)
    cdef int kind = task.weight_type
    clear(totals, Shape(FEW_TOKENS, 1))
    for first from 0 <= first < blocks by CHUNK:
        inputs, count = inputs_of(loop(task), task, 0, first), min(blocks - first, CHUNK)
        if task.tokens == 1:
            multiply_fixed(kind, weights, stride, count, inputs, totals, &idle, Shape(1, 1))
        elif task.tokens == 2:
            multiply_fixed(kind, weights, stride, count, inputs, totals, &idle, Shape(2, 1))
        else:
            multiply_fixed(kind, weights, stride, count, inputs, totals, &idle, Shape(3, 1))
        weights += CHUNK // 8 * packed_bytes(task.weight_type)
    for t in range(task.tokens):
        for lane in range(LANES):
            task.outputs[t * task.rows + row + lane * apart] = (<float*>&totals[t])[lane]


cdef inline void run_direct(const Matmul* task, int thread, int threads) noexcept nogil:
    """Each lane reads a long run of rows. Memory is fastest with several such streams at once."""
    cdef Py_ssize_t steps = (task.rows + LANES - 1) // LANES, start, apart, row
    cdef Py_ssize_t step = steps * thread // threads, stop = steps * (thread + 1) // threads
    while step < stop:
        apart = min(stop - step, task.rows // LANES)
        apart -= apart % 2 == 0  # or the lanes may fight for one place in the cache
        start = min(step * LANES, task.rows - apart * LANES)
        for row in range(start, start + apart):
            run_lanes(task, row, apart)
        step += apart


cdef inline Loop loop(const Matmul* task) noexcept nogil:
    cdef Py_ssize_t size = sizeof(Span) // 8
    if form_of(task.weight_type) == SCALED:
        return Loop(VECTORS, TOKENS, size, sizeof(Graded), round_graded, unpack, multiply)
    return Loop(VECTORS, TOKENS, size, sizeof(Plain), round_plain, unpack, multiply)


cdef size_t quantized_bytes(const Matmul* task) noexcept nogil:
    return inputs_size(loop(task), task)


cdef size_t scratch_bytes(const Matmul* task) noexcept nogil:
    return scratch_size(loop(task), task)


cdef void quantize(const Matmul* task, int thread, int threads) noexcept nogil:
    quantize_share(loop(task), task, thread, threads)


cdef void run(const Matmul* task, int thread, int threads, char* scratch) noexcept nogil:
    if task.weight_type == REPACKED_Q8_0:
        run_share(loop(task), run_repacked_tile, task, thread, threads, scratch)
    elif is_direct(task):
        run_direct(task, thread, threads)
    else:
        run_share(loop(task), run_tile, task, thread, threads, scratch)


cdef MatmulKernel table = MatmulKernel(
    quantized_bytes, scratch_bytes, quantize, run, repack, read_row
)
ADDRESS = <uintptr_t>&table

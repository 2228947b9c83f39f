"""Attention over a half-precision cache, as two products of float matrices.

A tile holds (token, head) queries of one KV head or, if those are few, of several, whose rows lie
side by side in memory. Keys and then values are converted a block at a time into the first-level
cache. Vectors run along the cells or the dimensions, so a lone query wastes no lanes. Each query
sums over its cells in cache order and a masked cell adds exactly zero, so the result does not
depend on what else is in the batch.
"""

from libc.stdint cimport int32_t, int64_t, uint16_t, uintptr_t
from libc.string cimport memcpy, memset

from tokentrie.kernels.simd cimport (
    LANES, REGISTERS, f_fma, f_from_int, f_load, f_load_half, f_max, f_mul, f_power_of_two, f_set,
    f_store, f_sub, f_top, i_add, i_from_float, i_set, prefetch_far, vf, vi,
)
from tokentrie.kernels.tasks cimport Attention, AttentionKernel
from tokentrie.kernels.transpose cimport load_eight

cdef enum:
    QUERIES = 128      # the most in a tile
    SCORES = 1 << 17   # in a tile, if that can be
    TOGETHER = 6       # queries that share each vector that is loaded
    FEW_QUERIES = 24   # their products are too short to hide all prefetching, so `convert` helps
    CELLS = 4 * LANES  # in a block
    LINE = 64
    MINUS_INFINITY = 0xFC00
    UNIT = 24          # bits of the largest weight; as whole numbers, any order totals them alike
    RUN = 64           # so many of them fit in a lane

cdef float LOWEST = -1e30, LOG2_E = 1.442695041


cdef struct Tile:
    Py_ssize_t kv_head, heads
    Py_ssize_t first, count  # the queries of each KV head, which are numbered token-major
    Py_ssize_t live     # cells that at least one query sees
    int32_t* columns    # [live]
    int32_t* cells      # [live]
    uint16_t* hidden    # [live], not 0 if some query does not see it; then room for as many
    float* block        # keys as [size][CELLS] or values as [CELLS][size], then [LANES][size]
    float* rows         # [heads * count][size]: the queries, and then their outputs
    float* scores       # [heads * count][stride]
    Py_ssize_t stride
    Py_ssize_t next_head, next_cell  # to prefetch


cdef inline Py_ssize_t stride_of(const Attention* task) noexcept nogil:
    """Whole blocks, and a line more so that rows do not fight for one place in the cache."""
    return (task.columns + 63) // 64 * 64 + 16


cdef inline Py_ssize_t group_of(const Attention* task) noexcept nogil:
    return task.heads // task.kv_heads


cdef inline Py_ssize_t most_queries(const Attention* task) noexcept nogil:
    """So that their scores stay in the second-level cache, unless the cells are very many."""
    cdef Py_ssize_t fitting = min(max(SCORES // stride_of(task), 4 * TOGETHER), QUERIES)
    return min(task.tokens * task.heads, fitting)


cdef size_t scratch_bytes(const Attention* task) noexcept nogil:
    cdef Py_ssize_t queries = most_queries(task)
    return 4 * (task.size * (CELLS + LANES + queries) + stride_of(task) * (queries + 3))


cdef inline const uint16_t* mask_of(const Attention* task, Py_ssize_t query) noexcept nogil:
    return <const uint16_t*>(task.mask + query // group_of(task) * task.mask_stride)


cdef void find_cells(const Attention* task, Tile* tile) noexcept nogil:
    cdef Py_ssize_t group = group_of(task), columns = task.columns, live = 0, query, column
    cdef uint16_t* hidden = tile.hidden
    cdef uint16_t* seen = hidden + tile.stride
    cdef const uint16_t* mask
    memset(hidden, 0, 4 * tile.stride)
    for query from tile.first // group * group <= query < tile.first + tile.count by group:
        mask = mask_of(task, query)
        for column in range(columns):
            hidden[column] |= mask[column] == MINUS_INFINITY
            seen[column] |= mask[column] != MINUS_INFINITY
    for column in range(columns):
        if seen[column]:
            tile.cells[live] = task.cells[column] if task.cells else <int32_t>column
            tile.columns[live], hidden[live] = <int32_t>column, hidden[column]
            live += 1
    tile.live = live


cdef inline const char* row_of(
    const Attention* task, const Tile* tile, Py_ssize_t head, Py_ssize_t index
) noexcept nogil:
    """In the order of use: the keys of the live cells, and then their values."""
    if index < tile.live:
        return (
            task.keys + (tile.kv_head + head) * task.key_head_stride
            + tile.cells[index] * task.key_cell_stride
        )
    return (
        task.values + (tile.kv_head + head) * task.value_head_stride
        + tile.cells[min(index - tile.live, tile.live - 1)] * task.value_cell_stride
    )


cdef inline void prefetch_row(const Attention* task, Tile* tile) noexcept nogil:
    """Cell by cell, as they lie in memory."""
    cdef const char* row = row_of(task, tile, tile.next_head, tile.next_cell)
    cdef Py_ssize_t d
    tile.next_head += 1
    if tile.next_head == tile.heads:
        tile.next_head, tile.next_cell = 0, tile.next_cell + 1
    for d from 0 <= d < 2 * task.size by LINE:
        prefetch_far(row + d)


cdef void convert(
    const Attention* task, Tile* tile, Py_ssize_t head, Py_ssize_t first, Py_ssize_t count,
    float* out,
) noexcept nogil:
    cdef Attention own = task[0]  # copies, which the stores below cannot change
    cdef Tile at = tile[0]
    cdef const char* row
    cdef Py_ssize_t index, d
    cdef int i
    for index in range(first, first + count):
        row = row_of(&own, &at, head, index)
        if index % 2 and at.count <= FEW_QUERIES:
            prefetch_row(&own, &at)
        for d from 0 <= d < 2 * own.size by LINE:
            for i from 0 <= i < LINE // 2 by LANES:
                f_store(out + i, f_load_half(row + d + 2 * i))
            out += LINE // 2
    tile.next_head, tile.next_cell = at.next_head, at.next_cell


cdef inline void convert_keys(
    const Attention* task, Tile* tile, Py_ssize_t head, Py_ssize_t first
) noexcept nogil:
    cdef Py_ssize_t size = task.size, d
    cdef float* straight = tile.block + size * CELLS
    cdef vi* turned = <vi*>tile.block
    cdef vi[8] words
    cdef int v, j
    for v in range(CELLS // LANES):  # past the last cell earlier ones stay, which do no harm
        convert(task, tile, head, first, min(tile.live - first, LANES), straight)
        first += LANES
        for d in range(0, size, 8):
            load_eight(<const char*>(straight + d), 4 * size, words)
            for j in range(8):
                turned[(d + j) * (CELLS // LANES) + v] = words[j]


cdef struct Product:  # out[rows][width] += left[rows][depth] * right[depth][width]
    float* out
    const float* left
    const float* right
    Py_ssize_t out_stride, left_stride, depth, width
    bint fresh  # whether `out` counts as zero


cdef inline void multiply_part(
    Product p, Py_ssize_t column, const int rows, const int vectors
) noexcept nogil:
    cdef vf[TOGETHER * 4] sums
    cdef const float* right = p.right + column
    cdef float* out = p.out + column
    cdef Py_ssize_t i
    cdef int r, v
    for r in range(rows):
        for v in range(vectors):
            sums[r * vectors + v] = f_set(0) if p.fresh else f_load(
                out + r * p.out_stride + v * LANES
            )
    for i in range(p.depth):
        for r in range(rows):
            for v in range(vectors):
                sums[r * vectors + v] = f_fma(
                    f_load(right + v * LANES), f_set(p.left[r * p.left_stride + i]),
                    sums[r * vectors + v],
                )
        right += p.width
    for r in range(rows):
        for v in range(vectors):
            f_store(out + r * p.out_stride + v * LANES, sums[r * vectors + v])


cdef inline void multiply_rows(Product p, const int rows) noexcept nogil:
    cdef Py_ssize_t column = 0
    while 4 * rows <= REGISTERS * 3 // 4 and column + 4 * LANES <= p.width:
        multiply_part(p, column, rows, 4)
        column += 4 * LANES
    while column < p.width:
        multiply_part(p, column, rows, 2)
        column += 2 * LANES


cdef void multiply(const Attention* task, Tile* tile, Product p) noexcept nogil:
    """Prefetches a block of rows meanwhile."""
    cdef Py_ssize_t rows = tile.count, size, share
    cdef Py_ssize_t unfetched = CELLS // 2 if rows <= FEW_QUERIES else CELLS
    while rows:
        size = rows if rows <= TOGETHER else (rows + 1) // 2 if rows < 2 * TOGETHER else TOGETHER
        share = unfetched * size // rows
        unfetched -= share
        for _ in range(share):
            prefetch_row(task, tile)
        if size == 1:
            multiply_rows(p, 1)
        elif size == 2:
            multiply_rows(p, 2)
        elif size == 3:
            multiply_rows(p, 3)
        elif size == 4:
            multiply_rows(p, 4)
        elif size == 5:
            multiply_rows(p, 5)
        else:
            multiply_rows(p, TOGETHER)
        p.out += size * p.out_stride
        p.left += size * p.left_stride
        rows -= size


cdef void hide_cells(const Attention* task, const Tile* tile) noexcept nogil:
    cdef Py_ssize_t first = 0, query, i
    cdef const uint16_t* mask
    cdef float* scores
    while first < tile.live and not tile.hidden[first]:
        first += 1
    for query in range(tile.heads * tile.count):
        mask = mask_of(task, tile.first + query % tile.count)
        scores = tile.scores + query * tile.stride
        for i in range(first, tile.live):
            if mask[tile.columns[i]] == MINUS_INFINITY:
                scores[i] = LOWEST
        for i in range(tile.live, (tile.live + CELLS - 1) // CELLS * CELLS):
            scores[i] = LOWEST


cdef inline vf weight_of(vf x) noexcept nogil:
    """2 ** (UNIT + x) for x <= 0, to 4e-6 relative. Far below 0 it is exactly 0. NaN stays NaN."""
    cdef vi whole = i_from_float(f_max(x, f_set(-127 - UNIT)))  # whose power has no bits set
    cdef vf rest = f_sub(f_max(f_set(-127 - UNIT), x), f_from_int(whole))
    cdef vf series = f_fma(rest, f_set(0.0095828), f_set(0.0559064))
    series = f_fma(rest, series, f_set(0.2402410))
    series = f_fma(rest, series, f_set(0.6931242))
    return f_mul(f_fma(rest, series, f_set(1)), f_power_of_two(i_add(whole, i_set(UNIT))))


cdef float exponentiate(float* scores, Py_ssize_t count) noexcept nogil:
    """Turns one query's scores into weights, and returns 1 over their total, or 0."""
    cdef vf top = f_set(LOWEST / 2), shifted, weight
    cdef int32_t[LANES] lanes
    cdef int64_t total = 0
    cdef Py_ssize_t first, i
    cdef vi sums
    for i from 0 <= i < count by 2 * LANES:
        top = f_max(top, f_max(f_load(scores + i), f_load(scores + i + LANES)))
    top = f_set(f_top(top))
    for first from 0 <= first < count by RUN * LANES:
        sums = i_set(0)
        for i from first <= i < min(first + RUN * LANES, count) by LANES:
            shifted = f_sub(f_load(scores + i), top)
            weight = weight_of(shifted)
            f_store(scores + i, weight)
            sums = i_add(sums, i_from_float(weight))
        memcpy(lanes, &sums, sizeof(vi))
        for i in range(LANES):
            total += lanes[i]
    return <float>1 / total if total else 0


cdef inline void scale_row(
    const float* source, float factor, float* out, Py_ssize_t size
) noexcept nogil:
    cdef Py_ssize_t d
    for d from 0 <= d < size by LANES:
        f_store(out + d, f_mul(f_load(source + d), f_set(factor)))


cdef void attend(const Attention* task, Tile* tile) noexcept nogil:
    cdef Py_ssize_t size = task.size, group = group_of(task), queries = tile.heads * tile.count
    cdef Py_ssize_t query, token, head, first, count
    cdef float[QUERIES] factors
    cdef float* outputs[QUERIES]
    cdef const char* source
    cdef float* scores
    cdef float* rows
    for query in range(queries):
        token = (tile.first + query % tile.count) // group
        head = (tile.kv_head + query // tile.count) * group
        head += (tile.first + query % tile.count) % group
        source = task.queries + token * task.query_token_stride + head * task.query_head_stride
        scale_row(<const float*>source, task.scale * LOG2_E, tile.rows + query * size, size)
        outputs[query] = task.outputs + (token * task.heads + head) * size
    tile.next_head, tile.next_cell = 0, CELLS
    for first from 0 <= first < tile.live by CELLS:
        for head in range(tile.heads):
            rows = tile.rows + head * tile.count * size
            scores = tile.scores + head * tile.count * tile.stride + first
            convert_keys(task, tile, head, first)
            multiply(
                task, tile, Product(scores, rows, tile.block, tile.stride, size, size, CELLS, True)
            )
    hide_cells(task, tile)
    for query in range(queries):
        factors[query] = exponentiate(tile.scores + query * tile.stride, tile.live)
    memset(tile.rows, 0, 4 * size * queries)
    for first from 0 <= first < tile.live by CELLS:
        count = min(tile.live - first, CELLS)
        for head in range(tile.heads):
            rows = tile.rows + head * tile.count * size
            scores = tile.scores + head * tile.count * tile.stride + first
            convert(task, tile, head, tile.live + first, count, tile.block)
            multiply(
                task, tile, Product(rows, scores, tile.block, size, tile.stride, count, size, False)
            )
    for query in range(queries):
        scale_row(tile.rows + query * size, factors[query], outputs[query], size)


cdef void run(const Attention* task, int thread, int threads, char* scratch) noexcept nogil:
    # Queries are shared out KV head by KV head, so that a head stays in one cache.
    cdef Py_ssize_t queries = task.tokens * group_of(task), total = queries * task.kv_heads
    cdef Py_ssize_t job = total * thread // threads, stop = total * (thread + 1) // threads
    cdef Py_ssize_t most = most_queries(task), first, count, tiles
    cdef Tile tile
    tile.stride, tile.block = stride_of(task), <float*>scratch
    tile.rows = tile.block + task.size * (CELLS + LANES)
    tile.scores = tile.rows + task.size * most
    tile.columns = <int32_t*>(tile.scores + tile.stride * most)
    tile.cells = tile.columns + tile.stride
    tile.hidden = <uint16_t*>(tile.cells + tile.stride)
    tile.first = tile.count = -1
    memset(tile.block + task.size * CELLS, 0, 4 * task.size * LANES)
    while job < stop:
        tile.kv_head, first = job // queries, job % queries
        count = min(queries - first, stop - job)
        tiles = (count + most - 1) // most
        count = (count + tiles - 1) // tiles
        tile.heads = min(stop - job, most) // count if count == queries else 1
        if first != tile.first or count != tile.count:
            tile.first, tile.count = first, count
            find_cells(task, &tile)
        attend(task, &tile)
        job += tile.heads * count


cdef AttentionKernel table = AttentionKernel(scratch_bytes, run)
ADDRESS = <uintptr_t>&table

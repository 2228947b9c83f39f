"""Attention for a few tokens at a time, over a half-precision cache.

Two vectors hold the (token, head) queries of one KV head, which then share every key and value
read. Each query sums over its cells in cache order and a masked cell adds exactly zero, so the
result does not depend on what else is in the batch.
"""

from libc.stdint cimport int32_t, uint16_t, uint32_t, uintptr_t
from libc.string cimport memset

from tokentrie.kernels.simd cimport (
    LANES, REGISTERS, f_add, f_exp, f_fma, f_load, f_load_half, f_max, f_mul, f_select, f_set,
    f_store, f_sub, prefetch_far, prefetch_near, vf,
)
from tokentrie.kernels.tasks cimport Attention, AttentionKernel

cdef enum:
    MAX_SIZE = 256
    QUERIES = 2 * LANES  # in a tile
    KEYS = 8           # converted together
    SUMS = REGISTERS >> 1  # under way at a time, to hide the latency of the multiply-adds
    AHEAD = 16         # cells between a key's prefetch and its use
    MINUS_INFINITY = 0xFC00

cdef float LOWEST = -1e30


cdef struct Tile:
    Py_ssize_t kv_head, first, count  # queries are numbered token-major within the KV head
    Py_ssize_t live     # cells that at least one query sees
    uint32_t* seen_by   # [live], a bit per query
    int32_t* cells      # [live]
    float* scores       # [live][vectors][LANES]
    bint fetched        # whether an earlier tile has brought this head into the cache


cdef inline Py_ssize_t padded_columns(const Attention* task) noexcept nogil:
    return (task.columns + KEYS + AHEAD + 15) // 16 * 16


cdef size_t scratch_bytes(const Attention* task) noexcept nogil:
    return padded_columns(task) * (QUERIES + 2) * 4


cdef void find_cells(const Attention* task, Tile* tile) noexcept nogil:
    cdef Py_ssize_t group = task.heads // task.kv_heads, columns = task.columns
    cdef Py_ssize_t query = 0, live = 0, token, stop, column
    cdef uint32_t* seen_by = tile.seen_by
    cdef const uint16_t* mask
    cdef uint32_t lanes
    memset(seen_by, 0, columns * 4)
    while query < tile.count:
        token = (tile.first + query) // group
        stop = min((token + 1) * group - tile.first, tile.count)
        lanes = <uint32_t>((1ULL << stop) - (1ULL << query))
        mask = <const uint16_t*>(task.mask + token * task.mask_stride)
        for column in range(columns):
            seen_by[column] |= lanes if mask[column] != MINUS_INFINITY else 0
        query = stop
    for column in range(columns):
        if seen_by[column]:
            tile.cells[live] = task.cells[column] if task.cells else <int32_t>column
            seen_by[live] = seen_by[column]
            live += 1
    tile.live = live
    for column in range(live, live + KEYS + AHEAD):
        tile.cells[column], seen_by[column] = 0, 0


cdef inline Py_ssize_t head_of(
    const Attention* task, const Tile* tile, Py_ssize_t lane
) noexcept nogil:
    cdef Py_ssize_t group = task.heads // task.kv_heads
    return tile.kv_head * group + (tile.first + lane) % group


cdef inline Py_ssize_t token_of(
    const Attention* task, const Tile* tile, Py_ssize_t lane
) noexcept nogil:
    return (tile.first + lane) // (task.heads // task.kv_heads)


cdef inline void convert_keys(
    const Attention* task, const Tile* tile, Py_ssize_t first, float* keys, const Py_ssize_t size
) noexcept nogil:
    cdef const char* all_keys = task.keys + tile.kv_head * task.key_head_stride
    cdef const char* all_values = task.values + tile.kv_head * task.value_head_stride
    cdef const char* key
    cdef Py_ssize_t k, d
    for k in range(KEYS):
        key = all_keys + tile.cells[first + k] * task.key_cell_stride
        for d from 0 <= d < size by LANES:
            f_store(keys + k * size + d, f_load_half(key + 2 * d))
        for d in range(0, 2 * size, 64):
            prefetch_near(all_keys + tile.cells[first + k + AHEAD] * task.key_cell_stride + d)
            if not tile.fetched:
                prefetch_far(all_values + tile.cells[first + k] * task.value_cell_stride + d)


cdef inline void score(
    const Attention* task, Tile* tile, vf* tops, const Py_ssize_t size, const int vectors
) noexcept nogil:
    """Fills `tile.scores`, and `tops` with each query's highest."""
    cdef vf[MAX_SIZE * 2] queries  # [size][vectors]
    cdef float[KEYS * MAX_SIZE] keys
    cdef vf[SUMS] sums
    cdef vf key
    cdef Py_ssize_t lane, first, d
    cdef int together = min(KEYS, SUMS // vectors), part, k, v
    cdef const float* source
    memset(queries, 0, size * vectors * sizeof(vf))
    for lane in range(tile.count):
        source = <const float*>(
            task.queries + token_of(task, tile, lane) * task.query_token_stride
            + head_of(task, tile, lane) * task.query_head_stride
        )
        for d in range(size):
            (<float*>queries)[d * vectors * LANES + lane] = source[d] * task.scale
    for first from 0 <= first < tile.live by KEYS:
        convert_keys(task, tile, first, keys, size)
        for part from 0 <= part < KEYS by together:
            for k in range(together * vectors):
                sums[k] = f_set(0)
            for d in range(size):
                for k in range(together):
                    key = f_set(keys[(part + k) * size + d])
                    for v in range(vectors):
                        sums[k * vectors + v] = f_fma(
                            queries[d * vectors + v], key, sums[k * vectors + v]
                        )
            for k in range(together):
                for v in range(vectors):
                    key = f_select(
                        tile.seen_by[first + part + k] >> v * LANES, sums[k * vectors + v],
                        f_set(LOWEST),
                    )
                    tops[v] = f_max(tops[v], key)
                    f_store(tile.scores + ((first + part + k) * vectors + v) * LANES, key)


cdef inline void exponentiate(
    Tile* tile, const vf* tops, vf* totals, const int vectors
) noexcept nogil:
    cdef vf weight, shifted
    cdef Py_ssize_t i
    cdef int v
    for i in range(tile.live):
        for v in range(vectors):
            shifted = f_sub(f_load(tile.scores + (i * vectors + v) * LANES), tops[v])
            # Adding shifted * 0 carries a NaN through, which f_exp alone would hide.
            weight = f_fma(shifted, f_set(0), f_exp(shifted))
            weight = f_select(tile.seen_by[i] >> v * LANES, weight, f_set(0))
            totals[v] = f_add(totals[v], weight)
            f_store(tile.scores + (i * vectors + v) * LANES, weight)


cdef inline void blend(
    const Attention* task, const Tile* tile, const float* totals, Py_ssize_t stride,
    Py_ssize_t lane, Py_ssize_t d, const int queries, const int vectors,
) noexcept nogil:
    """The outputs of some queries from `lane` on, for some vectors from dimension `d` on."""
    cdef vf[24] sums
    cdef vf[4] value
    cdef vf weight
    cdef const char* all_values = task.values + tile.kv_head * task.value_head_stride + 2 * d
    cdef const float* weights = tile.scores + lane
    cdef const char* row
    cdef Py_ssize_t i
    cdef int q, v
    cdef float* output
    for q in range(queries):
        for v in range(vectors):
            sums[q * vectors + v] = f_set(0)
    for i in range(tile.live):
        row = all_values + tile.cells[i] * task.value_cell_stride
        for v in range(vectors):
            value[v] = f_load_half(row + 2 * v * LANES)
        for q in range(queries):
            weight = f_set(weights[q])
            for v in range(vectors):
                sums[q * vectors + v] = f_fma(value[v], weight, sums[q * vectors + v])
        weights += stride
    for q in range(queries):
        if lane + q < tile.count:
            output = task.outputs + d + task.size * (
                token_of(task, tile, lane + q) * task.heads + head_of(task, tile, lane + q)
            )
            weight = f_set(1 / totals[lane + q] if totals[lane + q] != 0 else 0)
            for v in range(vectors):
                f_store(output + v * LANES, f_mul(sums[q * vectors + v], weight))


cdef inline void blend_row(
    const Attention* task, const Tile* tile, const float* totals, Py_ssize_t stride,
    Py_ssize_t lane, const int queries,
) noexcept nogil:
    cdef Py_ssize_t d = 0
    while REGISTERS > 16 and d + 4 * LANES <= task.size:
        blend(task, tile, totals, stride, lane, d, queries, 4)
        d += 4 * LANES
    while d < task.size:
        blend(task, tile, totals, stride, lane, d, queries, 2)
        d += 2 * LANES


cdef inline void weigh(
    const Attention* task, Tile* tile, vf* totals, const int vectors
) noexcept nogil:
    cdef vf[2] tops, sums
    tops[0] = tops[1] = f_set(LOWEST)
    sums[0] = sums[1] = f_set(0)
    if task.size == 64:
        score(task, tile, tops, 64, vectors)
    elif task.size == 96:
        score(task, tile, tops, 96, vectors)
    elif task.size == 128:
        score(task, tile, tops, 128, vectors)
    else:
        score(task, tile, tops, 256, vectors)
    exponentiate(tile, tops, sums, vectors)
    totals[0], totals[1] = sums[0], sums[1]


cdef void attend(const Attention* task, Tile* tile) noexcept nogil:
    cdef vf[2] totals
    cdef Py_ssize_t lane = 0, stride = QUERIES if tile.count > LANES else LANES, left
    if stride == QUERIES:
        weigh(task, tile, totals, 2)
    else:
        weigh(task, tile, totals, 1)
    while lane < tile.count:
        left = tile.count - lane
        if left > 8 or 4 < left <= 6:
            blend_row(task, tile, <float*>totals, stride, lane, 6)
            lane += 6
        else:
            blend_row(task, tile, <float*>totals, stride, lane, 4)
            lane += 4


cdef void run(const Attention* task, int thread, int threads, char* scratch) noexcept nogil:
    # Work is shared out by vectors of queries, KV head by KV head, so a head stays in one cache.
    cdef Py_ssize_t queries = task.tokens * (task.heads // task.kv_heads)
    cdef Py_ssize_t per_head = (queries + LANES - 1) // LANES, total = per_head * task.kv_heads
    cdef Py_ssize_t job = total * thread // threads, stop = total * (thread + 1) // threads
    cdef Py_ssize_t first, count
    cdef Tile tile
    tile.scores = <float*>scratch
    tile.seen_by = <uint32_t*>(tile.scores + padded_columns(task) * QUERIES)
    tile.cells = <int32_t*>(tile.seen_by + padded_columns(task))
    tile.first = tile.count = tile.kv_head = -1
    while job < stop:
        first = job % per_head * LANES
        count = min(queries - first, QUERIES, (stop - job) * LANES)
        tile.fetched, tile.kv_head = tile.kv_head == job // per_head, job // per_head
        if first != tile.first or count != tile.count:
            tile.first, tile.count = first, count
            find_cells(task, &tile)
        attend(task, &tile)
        job += (count + LANES - 1) // LANES


cdef AttentionKernel table = AttentionKernel(scratch_bytes, run)
ADDRESS = <uintptr_t>&table

"""Attention for a few tokens at a time, over a half-precision cache.

One vector holds LANES (token, head) queries of one KV head, which then share every key and value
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
    KEYS = 8           # scored together, to hide the latency of the multiply-adds
    AHEAD = 16         # cells between a key's prefetch and its use
    MINUS_INFINITY = 0xFC00


cdef struct Tile:
    Py_ssize_t kv_head, first, count  # queries are numbered token-major within the KV head
    Py_ssize_t live     # cells that at least one query sees
    uint32_t* seen_by   # [live], a bit per query
    int32_t* cells      # [live]
    float* scores       # [live][LANES]


cdef inline Py_ssize_t padded_columns(const Attention* task) noexcept nogil:
    return (task.columns + KEYS + AHEAD + 15) // 16 * 16


cdef size_t scratch_bytes(const Attention* task) noexcept nogil:
    return padded_columns(task) * (LANES + 2) * 4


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
        lanes = (1u << stop) - (1u << query)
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


cdef inline vf score(const Attention* task, Tile* tile, const Py_ssize_t size) noexcept nogil:
    """Fills `tile.scores` and returns each query's highest."""
    cdef float[MAX_SIZE * LANES] queries
    cdef float[KEYS * MAX_SIZE] keys
    cdef vf[KEYS] sums
    cdef vf query, top = f_set(-1e30)
    cdef Py_ssize_t group = task.heads // task.kv_heads, lane, number, first, k, d
    cdef const float* source
    cdef const char* all_keys = task.keys + tile.kv_head * task.key_head_stride
    cdef const char* all_values = task.values + tile.kv_head * task.value_head_stride
    cdef const char* key
    memset(queries, 0, size * LANES * 4)
    for lane in range(tile.count):
        number = tile.first + lane
        source = <const float*>(
            task.queries + number // group * task.query_token_stride
            + (tile.kv_head * group + number % group) * task.query_head_stride
        )
        for d in range(size):
            queries[d * LANES + lane] = source[d] * task.scale
    for first from 0 <= first < tile.live by KEYS:
        for k in range(KEYS):
            key = all_keys + tile.cells[first + k] * task.key_cell_stride
            for d from 0 <= d < size by LANES:
                f_store(keys + k * size + d, f_load_half(key + 2 * d))
            for d in range(0, 2 * size, 64):
                prefetch_near(all_keys + tile.cells[first + k + AHEAD] * task.key_cell_stride + d)
                prefetch_far(all_values + tile.cells[first + k] * task.value_cell_stride + d)
        for k in range(KEYS):
            sums[k] = f_set(0)
        for d in range(size):
            query = f_load(queries + d * LANES)
            for k in range(KEYS):
                sums[k] = f_fma(query, f_set(keys[k * size + d]), sums[k])
        for k in range(KEYS):
            sums[k] = f_select(tile.seen_by[first + k], sums[k], f_set(-1e30))
            top = f_max(top, sums[k])
            f_store(tile.scores + (first + k) * LANES, sums[k])
    return top


cdef void exponentiate(Tile* tile, vf top, float* totals) noexcept nogil:
    cdef vf weight, shifted, total = f_set(0)
    cdef Py_ssize_t i
    for i in range(tile.live):
        shifted = f_sub(f_load(tile.scores + i * LANES), top)
        # Adding shifted * 0 carries a NaN through, which f_exp alone would hide.
        weight = f_select(tile.seen_by[i], f_fma(shifted, f_set(0), f_exp(shifted)), f_set(0))
        total = f_add(total, weight)
        f_store(tile.scores + i * LANES, weight)
    f_store(totals, total)


cdef inline void blend(
    const Attention* task, const Tile* tile, const float* totals, Py_ssize_t lane, Py_ssize_t d,
    const int vectors,
) noexcept nogil:
    """The outputs of four queries from `lane` on, for `vectors` vectors from dimension `d` on."""
    cdef vf[16] sums
    cdef vf[4] value
    cdef vf weight
    cdef const char* all_values = task.values + tile.kv_head * task.value_head_stride + 2 * d
    cdef const char* row
    cdef Py_ssize_t group = task.heads // task.kv_heads, i, number
    cdef int q, v
    cdef float* output
    for q in range(4 * vectors):
        sums[q] = f_set(0)
    for i in range(tile.live):
        row = all_values + tile.cells[i] * task.value_cell_stride
        for v in range(vectors):
            value[v] = f_load_half(row + 2 * v * LANES)
        for q in range(4):
            weight = f_set(tile.scores[i * LANES + lane + q])
            for v in range(vectors):
                sums[q * vectors + v] = f_fma(value[v], weight, sums[q * vectors + v])
    for q in range(4):
        if lane + q < tile.count:
            number = tile.first + lane + q
            output = task.outputs + d + task.size * (
                number // group * task.heads + tile.kv_head * group + number % group
            )
            weight = f_set(1 / totals[lane + q] if totals[lane + q] != 0 else 0)
            for v in range(vectors):
                f_store(output + v * LANES, f_mul(sums[q * vectors + v], weight))


cdef void attend(const Attention* task, Tile* tile) noexcept nogil:
    cdef float[LANES] totals
    cdef Py_ssize_t lane, d
    cdef vf top
    if task.size == 64:
        top = score(task, tile, 64)
    elif task.size == 96:
        top = score(task, tile, 96)
    elif task.size == 128:
        top = score(task, tile, 128)
    else:
        top = score(task, tile, 256)
    exponentiate(tile, top, totals)
    for lane in range(0, tile.count, 4):
        d = 0
        while REGISTERS > 16 and d + 4 * LANES <= task.size:
            blend(task, tile, totals, lane, d, 4)
            d += 4 * LANES
        while d < task.size:
            blend(task, tile, totals, lane, d, 2)
            d += 2 * LANES


cdef void run(const Attention* task, int thread, int threads, char* scratch) noexcept nogil:
    cdef Py_ssize_t queries = task.tokens * (task.heads // task.kv_heads)
    cdef Py_ssize_t tiles = (queries + LANES - 1) // LANES, jobs = tiles * task.kv_heads, job
    cdef Tile tile
    tile.scores = <float*>scratch
    tile.seen_by = <uint32_t*>(tile.scores + padded_columns(task) * LANES)
    tile.cells = <int32_t*>(tile.seen_by + padded_columns(task))
    tile.first = -1
    # A thread stays with one KV head for as long as it can, while that head is in its cache.
    for job in range(jobs * thread // threads, jobs * (thread + 1) // threads):
        tile.kv_head = job // tiles
        if tile.first != job % tiles * LANES:
            tile.first = job % tiles * LANES
            tile.count = min(queries - tile.first, LANES)
            find_cells(task, &tile)
        attend(task, &tile)


cdef AttentionKernel table = AttentionKernel(scratch_bytes, run)
ADDRESS = <uintptr_t>&table

# Quantized matrix multiplication for a few tokens at a time: the driver of every inner loop.
#
# A tile of weight rows is unpacked into the first-level cache once, and all tokens run over it.
# Meanwhile the next tile is prefetched at an even pace, so that up to a dozen or so tokens cost no
# more than reading the weights. A loop must give each token the same result whichever tokens run
# with it, so that answers do not depend on the batch size.
from tokentrie.kernels.atomics cimport atomic_fetch_add, atomic_load, atomic_store
from tokentrie.kernels.repacked cimport VECTORS, WORDS, Repacked, block_at, prefetch_planes
from tokentrie.kernels.simd cimport LANES, f_set, f_store, prefetch_far, prefetch_to_write, vf, vi
from tokentrie.kernels.tasks cimport (
    IQ4_NL, Q4_0, Q4_K, Q5_0, Q5_K, Q6_K, Q8_0, ROW_GROUP, Leftover, Matmul,
)

cdef enum:
    CHUNK = 16       # blocks of 32 weights of each row that are unpacked at a time
    LINE = 64
    UNPACK_WORK = 2  # a vector of rows takes as long to unpack as so many tokens to run
    AHEAD = 6        # blocks by which the prefetch of repacked weights runs ahead


cdef struct Pacer:  # spreads the prefetch of a range over the work that comes before its use
    const char* start  # of what is left
    Py_ssize_t rate    # bytes for each unit of work: one token over one block of the tile
    const char* stop   # only for repacked weights


cdef struct Loop:  # what an instruction set supplies; `count` is a number of blocks, up to CHUNK
    Py_ssize_t vectors      # of rows in a tile, which must divide ROW_GROUP
    Py_ssize_t tokens       # the most that run together, as a group
    Py_ssize_t block_bytes  # of one unpacked block of one vector of rows
    Py_ssize_t input_bytes  # of one rounded block of one token
    # Rounds the activations of one token of a group, into the group's `count * tokens` inputs.
    void (*quantize)(
        int weight_type, const float* source, Py_ssize_t count, void* inputs, Py_ssize_t token,
        Py_ssize_t tokens,
    ) noexcept nogil
    # Unpacks one vector of rows, and paces UNPACK_WORK for each block.
    void (*unpack)(
        int weight_type, const char* rows, Py_ssize_t stride, Py_ssize_t count, void* blocks,
        Pacer* pacer,
    ) noexcept nogil
    # Adds blocks[vectors][CHUNK], or those from a `Repacked` on, times inputs to
    # totals[tokens][vectors], and paces `tokens` for each block.
    void (*multiply)(
        int weight_type, const void* blocks, Py_ssize_t count, const void* inputs, vf* totals,
        Pacer* pacer, Py_ssize_t tokens,
    ) noexcept nogil


cdef inline void pace(Pacer* pacer, Py_ssize_t work) noexcept nogil:
    """Equal work takes equally many steps, so the branch is foreseen. A line may come twice."""
    cdef const char* at = pacer.start
    pacer.start += work * pacer.rate
    while at < pacer.start:
        prefetch_far(at)
        at += LINE


cdef inline void pace_repacked(Pacer* pacer, const Repacked* block, Py_ssize_t work) noexcept nogil:
    """The same, where the pacer runs along the first plane."""
    cdef const char* at = pacer.start
    pacer.start += work * pacer.rate
    while at < min(pacer.start, pacer.stop):
        prefetch_planes(block, at)
        prefetch_far(block.scales + 2 * CHUNK * VECTORS * LANES)
        at += LINE


cdef inline Py_ssize_t packed_bytes(int weight_type) noexcept nogil:
    """Of 256 weights in the file: eight blocks, or one super-block."""
    if weight_type in (Q4_0, IQ4_NL, Q4_K):
        return 144
    if weight_type in (Q5_0, Q5_K):
        return 176
    return 272 if weight_type == Q8_0 else 210 if weight_type == Q6_K else 136


cdef inline size_t inputs_size(Loop loop, const Matmul* task) noexcept nogil:
    return task.tokens * (task.width // 32) * loop.input_bytes


cdef inline size_t scratch_size(Loop loop, const Matmul* task) noexcept nogil:
    return loop.vectors * (CHUNK * loop.block_bytes + task.tokens * sizeof(vf))


cdef inline Py_ssize_t group_size(Loop loop, Py_ssize_t left) noexcept nogil:
    """How many of the tokens left run next. The last two groups are even, so neither starves."""
    return left if left <= loop.tokens else min((left + 1) // 2, loop.tokens)


cdef inline char* inputs_of(
    Loop loop, const Matmul* task, Py_ssize_t token, Py_ssize_t block
) noexcept nogil:
    """Those of the group at `token` for the chunk at `block`. They lie in the order of use."""
    cdef Py_ssize_t count = min(task.width // 32 - block, CHUNK)
    return task.quantized + (block * task.tokens + token * count) * loop.input_bytes


cdef inline void quantize_share(
    Loop loop, const Matmul* task, int thread, int threads
) noexcept nogil:
    """Threads take whole chunks of groups, so that no two write to one line.

    Other cores still hold these lines from the last matmul, so each is claimed well beforehand.
    """
    cdef Py_ssize_t blocks = task.width // 32, chunks = (blocks + CHUNK - 1) // CHUNK
    cdef Py_ssize_t start = chunks * task.tokens * thread // threads
    cdef Py_ssize_t stop = chunks * task.tokens * (thread + 1) // threads
    cdef Py_ssize_t first = 0, size, middle, token, block, step = CHUNK * loop.input_bytes, i
    cdef const char* upcoming
    while first < task.tokens:
        size = group_size(loop, task.tokens - first)
        for block from 0 <= block < blocks by CHUNK:
            middle = first * chunks + block // CHUNK * size + size // 2
            if not start <= middle < stop:
                continue
            if block + CHUNK < blocks:
                upcoming = inputs_of(loop, task, first, block + CHUNK)
            else:
                upcoming = inputs_of(loop, task, first + size, 0)
            for token in range(size):
                for i from 0 <= i < (step if middle + size < stop else 0) by LINE:
                    prefetch_to_write(upcoming + token * step + i)
                loop.quantize(
                    task.weight_type,
                    <const float*>(task.inputs + (first + token) * task.input_stride) + 32 * block,
                    min(blocks - block, CHUNK), inputs_of(loop, task, first, block), token, size,
                )
        first += size


cdef inline void run_chunk(
    Loop loop, const Matmul* task, Py_ssize_t row, Py_ssize_t first, const void* blocks,
    char* scratch, Pacer* pacer,
) noexcept nogil:
    """Runs all tokens over the chunk of a tile that starts at block `first`."""
    cdef vf* totals = <vf*>(scratch + loop.vectors * CHUNK * loop.block_bytes)
    cdef float* outputs = task.outputs + row
    cdef Py_ssize_t left = task.width // 32 - first, token = 0, size, t, v
    while token < task.tokens:
        size = group_size(loop, task.tokens - token)
        # Group by group, so that the outputs' cache misses hide behind the arithmetic.
        for t in range(token, token + size if first == 0 else 0):
            for v in range(loop.vectors):
                totals[t * loop.vectors + v] = f_set(0)
                prefetch_to_write(outputs + t * task.rows + v * LANES)
        loop.multiply(
            task.weight_type, blocks, min(left, CHUNK), inputs_of(loop, task, token, first),
            totals + token * loop.vectors, pacer, size,
        )
        for t in range(token, token + size if left <= CHUNK else 0):
            for v in range(loop.vectors):
                f_store(outputs + t * task.rows + v * LANES, totals[t * loop.vectors + v])
        token += size


cdef inline void run_tile(
    Loop loop, const Matmul* task, Py_ssize_t row, char* scratch, Pacer* pacer
) noexcept nogil:
    cdef const char* weights = task.weights + row * task.row_bytes
    cdef Py_ssize_t blocks = task.width // 32, first, v
    for first from 0 <= first < blocks by CHUNK:
        for v in range(loop.vectors):
            loop.unpack(
                task.weight_type, weights + v * LANES * task.row_bytes, task.row_bytes,
                min(blocks - first, CHUNK), scratch + v * CHUNK * loop.block_bytes, pacer,
            )
        weights += CHUNK // 8 * packed_bytes(task.weight_type)
        run_chunk(loop, task, row, first, scratch, scratch, pacer)


cdef inline void run_repacked_tile(
    Loop loop, const Matmul* task, Py_ssize_t row, char* scratch, Pacer* pacer
) noexcept nogil:
    """Of several groups the first reads a chunk, so the prefetch must be that much further on."""
    cdef Py_ssize_t ahead = AHEAD if task.tokens <= loop.tokens else CHUNK + AHEAD // 2, first
    cdef Repacked place
    cdef Py_ssize_t spread = min(task.tokens, 2 * loop.tokens)  # later groups are spared the work
    pacer.rate = (WORDS * sizeof(vi) + spread - 1) // spread
    for first from 0 <= first < task.width // 32 by CHUNK:
        place = block_at(task, task.weights, row, first)
        pacer.start = <const char*>(place.bytes + WORDS * ahead)
        pacer.stop = pacer.start + CHUNK * WORDS * sizeof(vi)
        run_chunk(loop, task, row, first, &place, scratch, pacer)


cdef inline Py_ssize_t first_row(Loop loop, const Matmul* task, Py_ssize_t tile) noexcept nogil:
    """A ragged last tile is moved back to overlap its neighbour."""
    cdef Py_ssize_t row = tile * loop.vectors * LANES
    if task.wanted:
        row = task.wanted[row // ROW_GROUP] * ROW_GROUP + row % ROW_GROUP
    return min(row, task.rows - loop.vectors * LANES)


ctypedef void (*RunTile)(
    Loop loop, const Matmul* task, Py_ssize_t row, char* scratch, Pacer* pacer
) noexcept nogil


cdef inline Py_ssize_t take_tile(Leftover* leftover, Py_ssize_t stop) noexcept nogil:
    """The next of the share that ends at `stop`, or none below that."""
    if atomic_load(&leftover.tiles) <= 0:
        return stop
    return stop - atomic_fetch_add(&leftover.tiles, -1)


cdef inline void run_share(
    Loop loop, RunTile run, const Matmul* task, int thread, int threads, char* scratch
) noexcept nogil:
    """Cores differ in speed, so a thread that has finished helps the next with its last third."""
    cdef Py_ssize_t rows = task.wanted_count * ROW_GROUP if task.wanted else task.rows
    cdef Py_ssize_t tile_rows = loop.vectors * LANES, tile_bytes = tile_rows * task.row_bytes
    cdef Py_ssize_t tiles = (rows + tile_rows - 1) // tile_rows
    cdef Py_ssize_t tile = tiles * thread // threads, stop = tiles * (thread + 1) // threads
    cdef Py_ssize_t offered = (stop - tile) // 3 if threads > 1 else 0, kept = stop - offered
    cdef Py_ssize_t work = task.width // 32 * (loop.vectors * UNPACK_WORK + task.tokens)
    cdef Py_ssize_t rate = tile_bytes // work + 1, owner = thread
    cdef Pacer pacer
    atomic_store(&task.leftovers[thread].tiles, offered)
    while True:
        if tile >= kept:
            tile = take_tile(task.leftovers + owner, stop)
        if tile >= stop:
            if owner != thread or threads == 1:
                return
            owner, kept = (thread + 1) % threads, 0
            stop = tiles * (owner + 1) // threads
            continue
        pacer = Pacer(task.weights, rate, NULL)
        if tile + 1 < stop:
            pacer.start += first_row(loop, task, tile + 1) * task.row_bytes
        elif task.upcoming:
            pacer.start = task.upcoming + task.upcoming_bytes // threads * thread
        else:
            pacer.rate = 0
        run(loop, task, first_row(loop, task, tile), scratch, &pacer)
        tile += 1

# Q8_0 rearranged once, so that the x86 loops multiply it as it lies, with nothing to unpack.
#
# A core reads several streams faster than one. So the bytes of each block of a tile are dealt out
# over four planes, and a fifth holds the scales. Each plane is in the order of use.
from libc.stdint cimport uint8_t, uint16_t
from libc.string cimport memcpy

from tokentrie.kernels.simd cimport (
    LANES, f_load_half, f_store, i_add_bytes, i_set, pinned_address, prefetch_far, vf, vi,
)
from tokentrie.kernels.tasks cimport PLANE_GAP, PLANES, Matmul
from tokentrie.kernels.transpose cimport load_eight

cdef enum:
    VECTORS = 2  # of rows in a tile
    WORDS = 8 * VECTORS // PLANES  # the vectors that each plane has of a block
    Q8_0_BYTES = 34  # of a block in the file: a half scale, and int8[32]


cdef struct Repacked:  # where one block of a tile lies
    vi* bytes         # in the first plane; unsigned, with four weights of a row in each lane
    Py_ssize_t apart  # vectors from one plane to the next
    uint16_t* scales  # [VECTORS][LANES]


cdef inline Repacked block_at(
    const Matmul* task, const char* start, Py_ssize_t row, Py_ssize_t block
) noexcept nogil:
    cdef Py_ssize_t apart = (task.rows * task.width // PLANES + PLANE_GAP) // sizeof(vi)
    cdef Repacked place = Repacked(<vi*>start, apart, <uint16_t*>(<vi*>start + PLANES * apart))
    advance(&place, row // (VECTORS * LANES) * (task.width // 32) + block)
    return place


cdef inline void advance(Repacked* place, Py_ssize_t blocks) noexcept nogil:
    place.bytes += WORDS * blocks
    place.scales += VECTORS * LANES * blocks


cdef inline vi* word_at(const Repacked* place, int vector, int word) noexcept nogil:
    cdef vi* plane = place.bytes + (8 * vector + word) // WORDS * place.apart
    return <vi*>pinned_address(<char*>plane) + word % WORDS


cdef inline vf scale_at(const Repacked* place, int vector) noexcept nogil:
    return f_load_half(place.scales + vector * LANES)


cdef inline void prefetch_planes(const Repacked* place, const char* line) noexcept nogil:
    """A line of the first plane, and those that go with it."""
    cdef int plane
    for plane in range(PLANES):
        prefetch_far(<const vi*>line + plane * place.apart)


cdef inline void repack(
    const Matmul* task, Py_ssize_t first, Py_ssize_t stop, char* out
) noexcept nogil:
    cdef Repacked place = block_at(task, out, first, 0)
    cdef Py_ssize_t stride = task.row_bytes, row, b
    cdef const char* rows
    cdef vi[8] words
    cdef int v, i
    for row from first <= row < stop by VECTORS * LANES:
        for b in range(task.width // 32):
            for v in range(VECTORS):
                rows = task.weights + (row + v * LANES) * stride + b * Q8_0_BYTES
                load_eight(rows + 2, stride, words)
                for i in range(8):
                    word_at(&place, v, i)[0] = i_add_bytes(words[i], i_set(<int>0x80808080u))
                for i in range(LANES):
                    memcpy(place.scales + v * LANES + i, rows + i * stride, 2)
            advance(&place, 1)


cdef inline void read_row(const Matmul* task, Py_ssize_t row, float* out) noexcept nogil:
    cdef Repacked place = block_at(task, task.weights, row, 0)
    cdef int vector = row // LANES % VECTORS, lane = row % LANES, i
    cdef float[LANES] scales
    cdef const uint8_t* word
    for _ in range(task.width // 32):
        f_store(scales, scale_at(&place, vector))
        for i in range(32):
            word = <const uint8_t*>word_at(&place, vector, i // 4) + 4 * lane
            out[i] = scales[lane] * (word[i % 4] - 128)
        advance(&place, 1)
        out += 32

# What callers hand to the kernels. Each compiled kernel module has an `ADDRESS` of its table.
from libc.stdint cimport int32_t, uint32_t


cdef struct LogitKernels:
    # Bit t % 32 of mask[t // 32] selects logit t; bits past `count` are clear.
    # `best` returns -1 if a selected logit is NaN or +inf, or if all are -inf.
    Py_ssize_t (*best)(const float* logits, const uint32_t* mask, Py_ssize_t count) noexcept nogil
    # Writes exp((logit - top) * scale), 0 where masked, up to a multiple of 32; returns the sum.
    float (*weigh)(
        const float* logits, const uint32_t* mask, Py_ssize_t count, float top, float scale,
        float* weights,
    ) noexcept nogil


cdef enum WeightType:  # numbered as in GGUF files
    Q4_0 = 2
    Q5_0 = 6
    Q8_0 = 8
    Q4_K = 12
    Q5_K = 13
    Q6_K = 14
    IQ4_NL = 20
    IQ4_XS = 23


cdef enum:
    ROW_GROUP = 32  # the fewest rows that matmul accepts, and the grain of `wanted`


cdef struct Matmul:
    int weight_type
    const char* weights   # [rows][row_bytes]
    const char* inputs    # [tokens][input_stride], `width` floats each
    float* outputs        # [tokens][rows]
    Py_ssize_t rows, width, tokens, row_bytes, input_stride
    char* quantized       # the inputs again, in a form for this weight type; the threads share it
    const int32_t* wanted  # the row groups to compute, or NULL for all
    Py_ssize_t wanted_count
    const char* upcoming  # the next matrix, to fetch while this one ends; may be NULL
    Py_ssize_t upcoming_bytes


cdef struct MatmulKernel:
    size_t (*quantized_bytes)(const Matmul* task) noexcept nogil
    size_t (*scratch_bytes)(const Matmul* task) noexcept nogil
    # Every thread must have finished `quantize` before any starts `run`.
    void (*quantize)(const Matmul* task, int thread, int threads) noexcept nogil
    void (*run)(const Matmul* task, int thread, int threads, char* scratch) noexcept nogil


cdef struct Attention:
    # Strides are in bytes. Queries and outputs are floats; keys, values and the mask are halves.
    const char* queries
    const char* keys
    const char* values
    const char* mask      # [tokens][columns], 0 or -inf
    const int32_t* cells  # [columns], the cache row of each column; NULL if they are the same
    float* outputs        # [tokens][heads][size]
    Py_ssize_t tokens, heads, kv_heads, size, columns
    Py_ssize_t query_token_stride, query_head_stride, mask_stride
    Py_ssize_t key_cell_stride, key_head_stride, value_cell_stride, value_head_stride
    float scale


cdef struct AttentionKernel:
    size_t (*scratch_bytes)(const Attention* task) noexcept nogil
    void (*run)(const Attention* task, int thread, int threads, char* scratch) noexcept nogil

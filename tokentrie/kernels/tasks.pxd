# What callers hand to the kernels. Each compiled kernel module has an `ADDRESS` of its table.
from libc.stdint cimport int32_t, uint8_t, uint32_t

from tokentrie.kernels.atomics cimport Atomic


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
    REPACKED_Q8_0 = 108  # ours alone: see repacked.pxd


cdef enum:
    ROW_GROUP = 32  # the fewest rows that matmul accepts, and the grain of `wanted`
    PLANES = 4      # of repacked weights
    PLANE_GAP = 320  # bytes after each, so that they do not fight for one place in the cache


cdef struct Leftover:  # the end of one thread's share, which its neighbour may help with
    Atomic tiles  # that nobody has taken yet; not above 0 between tasks
    char[120] apart  # from the next thread's, in the cache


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
    Leftover* leftovers   # [threads]


cdef struct MatmulKernel:
    size_t (*quantized_bytes)(const Matmul* task) noexcept nogil
    size_t (*scratch_bytes)(const Matmul* task) noexcept nogil
    # Every thread must have finished `quantize` before any starts `run`.
    void (*quantize)(const Matmul* task, int thread, int threads) noexcept nogil
    void (*run)(const Matmul* task, int thread, int threads, char* scratch) noexcept nogil
    # Copies whole row groups of Q8_0 into their places in REPACKED_Q8_0, and reads a row of that
    # back. Both are NULL for a loop that multiplies only the file's types.
    void (*repack)(const Matmul* task, Py_ssize_t first, Py_ssize_t stop, char* out) noexcept nogil
    void (*read_row)(const Matmul* task, Py_ssize_t row, float* out) noexcept nogil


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


cdef struct Product:  # of float matrices; strides count floats
    const float* left
    const float* right
    float* result
    Py_ssize_t rows, inner, columns, left_stride, right_stride, result_stride


cdef enum:  # of an encoder's packed weights, which packed.pxd explains
    PANEL = 16        # outputs
    BLOCK = 64        # inputs
    WORDS = 16        # of four bytes, in a block
    WEIGHT_ZERO = 63
    WEIGHT_NORM = 165


cdef struct Tile:  # the weights from one block to one panel
    # Word j of an output holds its weights for the inputs j, j + 16, j + 32 and j + 48.
    uint8_t[WORDS][PANEL][4] words
    float[PANEL] scales


cdef struct Activations:  # one block of one token's activations
    int32_t[WORDS] words
    float scale
    int32_t seed  # what a sum starts from, so that WEIGHT_ZERO cancels


cdef struct Dense:
    const Tile* tiles  # [panels][blocks]
    const float* biases


cdef struct Sublayer:  # attention or feed-forward, and the norm after it
    Dense first  # for attention, a block each of queries, keys and values in turn
    Dense second
    const float* norm  # the gains, then the biases


cdef struct Encoding:  # a pass of a BERT encoder over the tokens of some texts
    const float* norm           # of the embeddings
    const Sublayer* sublayers   # two for each layer
    Py_ssize_t width, inner, head_size, tokens, texts
    float epsilon
    const int32_t* edges        # [texts + 1], where each text's tokens begin
    float* states               # [tokens][width], at first the embeddings
    Activations* inputs             # [width / BLOCK][tokens]
    Activations* hidden             # [max(width, inner) / BLOCK][tokens]
    float** taps                # after so many sublayers, NULL or a place for states of length 1


cdef struct EncoderKernel:
    void (*product)(const Product* task) noexcept nogil
    size_t (*scratch_bytes)(const Encoding* task) noexcept nogil
    # Step 0 is the embeddings' norm, and each sublayer has three more. All shares of a step must
    # be done before the next begins.
    void (*run)(
        const Encoding* task, int step, int share, int shares, char* scratch
    ) noexcept nogil

# ggml's tensors, as far as the graph hook reads them.
from libc.stdint cimport int32_t, int64_t


cdef enum:  # enum ggml_type, ggml_prec and ggml_tensor_flag
    F32 = 0
    F16 = 1
    I32 = 26
    PRECISION_F32 = 10
    PRECISION_Q8 = 30
    COMPUTE = 16


cdef struct Tensor:  # struct ggml_tensor; `runtime.ggml` checks LAYOUT against the library
    int type
    void* buffer
    int64_t[4] ne
    size_t[4] nb
    int op
    int32_t[16] op_params
    int32_t flags
    Tensor* src[10]
    Tensor* view_src
    size_t view_offs
    char* data
    char[64] name
    void* extra
    char[8] padding


cdef inline Tensor* owner(Tensor* tensor) noexcept nogil:
    """Of its memory. In ggml a view of a view points straight at the owner."""
    return tensor.view_src if tensor.view_src else tensor


cdef inline bint unused_from(const Tensor* node, int first_param, int first_source) noexcept nogil:
    cdef int i
    for i in range(first_param, 16):
        if node.op_params[i]:
            return False
    for i in range(first_source, 10):
        if node.src[i]:
            return False
    return True


cdef inline Py_ssize_t rows_of(const Tensor* tensor) noexcept nogil:
    return tensor.ne[1] * tensor.ne[2] * tensor.ne[3]


cdef inline bint evenly_spaced(const Tensor* tensor) noexcept nogil:
    """Whether its rows, through all dimensions, are `nb[1]` apart."""
    return (tensor.ne[2] == 1 or tensor.nb[2] == tensor.nb[1] * tensor.ne[1]) and (
        tensor.ne[3] == 1 or tensor.nb[3] == tensor.nb[1] * tensor.ne[1] * tensor.ne[2]
    )

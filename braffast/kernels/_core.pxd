# The kernels for other Cython modules: `from braffast.kernels._core cimport ...`.
# They are reached through this module at import, so there is nothing to link. See braffast.h.

from libc.stdint cimport int16_t, int32_t, int64_t, uint8_t


cdef extern from "braffast.h" nogil:
    enum:
        BF_PATCH, BF_FILTERS, BF_GABOR_VALUES, BF_TEXTURE_VALUES, BF_MAX_SHRINK, BF_WORKSPACE_BYTES

    ctypedef enum bf_status:
        BF_OK, BF_BAD_ARGUMENT, BF_UNSUPPORTED, BF_NOT_FINITE

    ctypedef enum bf_simd:
        BF_BEST, BF_BASELINE, BF_AVX2, BF_AVX512, BF_NEON

    ctypedef enum bf_boundary:
        BF_WRAP, BF_CONTINUOUS

    ctypedef struct bf_image:
        const uint8_t *pixels
        ptrdiff_t rows, columns, row_stride

    ctypedef struct bf_plan:
        bf_simd simd
        float gains[24]

    ctypedef struct bf_axis:
        double scale
        ptrdiff_t source_start, start, count

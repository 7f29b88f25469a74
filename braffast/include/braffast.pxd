# The kernels for Cython modules: `from braffast cimport bf_describe`. braffast.h documents them.
# Each function is a pointer into braffast's own extension, set when yours is imported, so there
# is nothing to link.

from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t


cdef extern from "braffast.h" nogil:
    enum:
        BF_PATCH, BF_FILTERS, BF_GABOR_VALUES, BF_TEXTURE_VALUES, BF_MOMENT_UNIT, BF_MOMENT_LIMIT
        BF_MAX_PROJECTED, BF_MAX_SHRINK, BF_WORKSPACE_BYTES, BF_WINDOW, BF_CHANNEL_GROUP
        BF_MAX_LAYERS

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

    ctypedef struct bf_layer:
        int32_t channels, kernel, stride

    ctypedef struct bf_network:
        const bf_layer *layers
        ptrdiff_t layer_count
        const int8_t *weights
        const int32_t *biases
        const float *scales


cdef:
    const char *(*bf_status_text "shared_bf_status_text")(bf_status status) noexcept nogil

    bf_status (*bf_plan_init "shared_bf_plan_init")(bf_plan *plan, bf_simd simd) noexcept nogil

    bf_status (*bf_deconvolve "shared_bf_deconvolve")(
        const bf_plan *plan, const bf_image *image, float *haematoxylin,
        float *eosin) noexcept nogil

    bf_status (*bf_describe "shared_bf_describe")(
        const bf_plan *plan, const bf_image *image, bf_boundary boundary, const int32_t *positions,
        ptrdiff_t count, float *out, void *workspace) noexcept nogil

    bf_status (*bf_texture "shared_bf_texture")(
        const bf_plan *plan, const bf_image *image, const int32_t *positions, ptrdiff_t count,
        float *out, void *workspace) noexcept nogil

    bf_status (*bf_run_network "shared_bf_run_network")(
        const bf_plan *plan, const bf_network *network, const bf_image *image,
        const int32_t *corners, const uint16_t *kept, ptrdiff_t count, float *out,
        void *workspace) noexcept nogil

    bf_status (*bf_quality "shared_bf_quality")(
        const bf_plan *plan, const bf_image *image, const int32_t *positions, ptrdiff_t count,
        float *out) noexcept nogil

    bf_status (*bf_gabor_responses "shared_bf_gabor_responses")(
        const bf_plan *plan, const float *plane, ptrdiff_t rows, ptrdiff_t columns,
        ptrdiff_t first_row, ptrdiff_t stop_row, float *out, void *workspace) noexcept nogil

    size_t (*bf_assign_workspace "shared_bf_assign_workspace")(
        ptrdiff_t words, ptrdiff_t dimensions) noexcept nogil

    bf_status (*bf_assign "shared_bf_assign")(
        const bf_plan *plan, const float *vectors, ptrdiff_t count, const float *codebook,
        ptrdiff_t words, ptrdiff_t dimensions, int32_t *codes, void *workspace) noexcept nogil

    bf_status (*bf_project "shared_bf_project")(
        const bf_plan *plan, const float *vectors, ptrdiff_t count, const float *matrix,
        ptrdiff_t dimensions, ptrdiff_t components, float *out, void *workspace) noexcept nogil

    bf_status (*bf_add_moments "shared_bf_add_moments")(
        const bf_plan *plan, const float *vectors, ptrdiff_t count, ptrdiff_t dimensions,
        int64_t *sums) noexcept nogil

    bf_status (*bf_sum_by_code "shared_bf_sum_by_code")(
        const bf_plan *plan, const float *vectors, const double *weights, const int32_t *codes,
        ptrdiff_t count, ptrdiff_t words, ptrdiff_t dimensions, double *sums) noexcept nogil

    bf_status (*bf_window_frequencies "shared_bf_window_frequencies")(
        const int16_t *codes, ptrdiff_t rows, ptrdiff_t columns, const int32_t *corners,
        ptrdiff_t count, ptrdiff_t size, ptrdiff_t words, float *out) noexcept nogil

    bf_status (*bf_shrink_area "shared_bf_shrink_area")(
        const bf_plan *plan, const bf_image *source, const bf_axis *rows, const bf_axis *columns,
        uint8_t *out, ptrdiff_t out_row_stride, void *workspace) noexcept nogil

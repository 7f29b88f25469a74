# cython: boundscheck=False, wraparound=False, initializedcheck=False, auto_pickle=False
"""The thin layer over src_c. Arguments are checked in Python, and trusted here."""

from libc.stdlib cimport free, malloc

from braffast.errors import BraffastError


# The C compiler checks each declaration of braffast.pxd against braffast.h as it sets the pointer.
cdef extern from *:
    """
    #define SHARE(name) shared_##name = name
    #define share_functions() (                                                               \\
        SHARE(bf_status_text), SHARE(bf_plan_init), SHARE(bf_deconvolve), SHARE(bf_describe), \\
        SHARE(bf_texture), SHARE(bf_gabor_responses), SHARE(bf_assign_workspace),             \\
        SHARE(bf_assign), SHARE(bf_project), SHARE(bf_add_moments), SHARE(bf_sum_by_code),    \\
        SHARE(bf_window_frequencies), SHARE(bf_shrink_area), SHARE(bf_quality),               \\
        SHARE(bf_run_network))
    """
    void share_functions()

share_functions()


cdef class Workspace:
    cdef void *memory

    def __cinit__(self, size_t size=BF_WORKSPACE_BYTES):
        self.memory = malloc(size)
        if not self.memory:
            raise MemoryError

    def __dealloc__(self):
        free(self.memory)


cdef int check(bf_status status, str name) except -1:
    if status != BF_OK:
        raise BraffastError(f"{name}: {bf_status_text(status).decode()}.")
    return 0


cdef bf_image image_of(const uint8_t[:, :, :] rgb) noexcept:
    return bf_image(&rgb[0, 0, 0], rgb.shape[0], rgb.shape[1], rgb.strides[0])


cdef const int32_t *first_of(const int32_t[:, ::1] positions) noexcept:
    if positions is None:
        return NULL
    return &positions[0, 0]


cdef class Plan:
    cdef bf_plan plan

    def __init__(self, bf_simd simd):
        check(bf_plan_init(&self.plan, simd), "BRAFFAST_SIMD")

    @property
    def simd(self):
        return <int>self.plan.simd

    @property
    def gains(self):
        return self.plan.gains

    def deconvolve(self, const uint8_t[:, :, :] rgb, float[:, ::1] h, float[:, ::1] e):
        cdef bf_image image = image_of(rgb)
        with nogil:
            status = bf_deconvolve(&self.plan, &image, &h[0, 0], &e[0, 0])
        check(status, "deconvolve")

    def describe(self, const uint8_t[:, :, :] rgb, bf_boundary boundary,
                 const int32_t[:, ::1] positions, float[:, ::1] out):
        cdef bf_image image = image_of(rgb)
        cdef const int32_t *listed = first_of(positions)
        cdef Workspace work = Workspace()
        with nogil:
            status = bf_describe(&self.plan, &image, boundary, listed, out.shape[0], &out[0, 0],
                                 work.memory)
        check(status, "describe")

    def texture(self, const uint8_t[:, :, :] rgb, const int32_t[:, ::1] positions,
                float[:, ::1] out):
        cdef bf_image image = image_of(rgb)
        cdef const int32_t *listed = first_of(positions)
        cdef Workspace work = Workspace()
        with nogil:
            status = bf_texture(&self.plan, &image, listed, out.shape[0], &out[0, 0], work.memory)
        check(status, "texture")

    def run_network(self, const int32_t[:, ::1] layers, const int8_t[::1] weights,
                    const int32_t[::1] biases, const float[::1] scales, const uint8_t[:, :, :] rgb,
                    const int32_t[:, ::1] corners, const uint16_t[::1] kept, float[:, ::1] out):
        cdef bf_network network = bf_network(<const bf_layer *>&layers[0, 0], layers.shape[0],
                                             &weights[0], &biases[0], &scales[0])
        cdef bf_image image = image_of(rgb)
        cdef Workspace work = Workspace()
        with nogil:
            status = bf_run_network(&self.plan, &network, &image, &corners[0, 0], &kept[0],
                                    kept.shape[0], &out[0, 0], work.memory)
        check(status, "run_network")

    def quality(self, const uint8_t[:, :, :] rgb, const int32_t[:, ::1] positions,
                float[:, :, ::1] out):
        cdef bf_image image = image_of(rgb)
        with nogil:
            status = bf_quality(&self.plan, &image, &positions[0, 0], out.shape[2], &out[0, 0, 0])
        check(status, "quality")

    def gabor_responses(self, const float[:, ::1] plane, ptrdiff_t first_row, ptrdiff_t stop_row,
                        float[:, :, ::1] out):
        cdef Workspace work = Workspace()
        with nogil:
            status = bf_gabor_responses(&self.plan, &plane[0, 0], plane.shape[0], plane.shape[1],
                                        first_row, stop_row, &out[0, 0, 0], work.memory)
        check(status, "gabor_responses")

    def assign(self, const float[:, ::1] vectors, const float[:, ::1] codebook, int32_t[::1] out):
        cdef Workspace work = Workspace(bf_assign_workspace(codebook.shape[0], codebook.shape[1]))
        with nogil:
            status = bf_assign(&self.plan, &vectors[0, 0], vectors.shape[0], &codebook[0, 0],
                               codebook.shape[0], codebook.shape[1], &out[0], work.memory)
        check(status, "assign")

    def project(self, const float[:, ::1] vectors, const float[:, ::1] matrix, float[:, ::1] out):
        cdef Workspace work = Workspace()
        with nogil:
            status = bf_project(&self.plan, &vectors[0, 0], vectors.shape[0], &matrix[0, 0],
                                matrix.shape[0], matrix.shape[1], &out[0, 0], work.memory)
        check(status, "project")

    def add_moments(self, const float[:, ::1] vectors, int64_t[:, ::1] sums):
        with nogil:
            status = bf_add_moments(&self.plan, &vectors[0, 0], vectors.shape[0], vectors.shape[1],
                                    &sums[0, 0])
        check(status, "add_moments")

    def sum_by_code(self, const float[:, ::1] vectors, const double[::1] weights,
                    const int32_t[::1] codes, double[:, ::1] sums):
        with nogil:
            status = bf_sum_by_code(&self.plan, &vectors[0, 0], &weights[0], &codes[0],
                                    vectors.shape[0], sums.shape[0], sums.shape[1], &sums[0, 0])
        check(status, "sum_by_code")

    def shrink_area(self, const uint8_t[:, :, :] source, origin, scale, uint8_t[:, :, :] out,
                    out_origin):
        cdef bf_image image = image_of(source)
        cdef bf_axis rows = bf_axis(scale[0], origin[0], out_origin[0], out.shape[0])
        cdef bf_axis columns = bf_axis(scale[1], origin[1], out_origin[1], out.shape[1])
        cdef Workspace work = Workspace()
        with nogil:
            status = bf_shrink_area(&self.plan, &image, &rows, &columns, &out[0, 0, 0],
                                    out.strides[0], work.memory)
        check(status, "shrink_area")


def window_frequencies(const int16_t[:, ::1] codes, const int32_t[:, ::1] corners, ptrdiff_t size,
                       float[:, ::1] out):
    with nogil:
        status = bf_window_frequencies(&codes[0, 0], codes.shape[0], codes.shape[1],
                                       &corners[0, 0], out.shape[0], size, out.shape[1], &out[0, 0])
    check(status, "window_frequencies")

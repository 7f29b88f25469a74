"""From pixels to codewords on braffast's kernels, without the GIL."""

import numpy as np

from libc.stdint cimport int32_t, uint8_t

cimport braffast as bf

cdef bf.bf_plan plan
bf.bf_plan_init(&plan, bf.BF_BEST)


def patch_codes(const uint8_t[:, :, ::1] rgb, const float[:, ::1] codebook):
    """The codeword nearest to each patch's Gabor descriptor, in reading order."""
    if rgb.shape[2] != 3 or codebook.shape[1] != bf.BF_GABOR_VALUES:
        raise ValueError("Give an RGB image, and codewords of 96 values.")
    cdef bf.bf_image image = bf.bf_image(&rgb[0, 0, 0], rgb.shape[0], rgb.shape[1], rgb.strides[0])
    cdef Py_ssize_t count = (image.rows // bf.BF_PATCH) * (image.columns // bf.BF_PATCH)
    cdef Py_ssize_t words = codebook.shape[0]
    cdef size_t size = bf.bf_assign_workspace(words, bf.BF_GABOR_VALUES)
    cdef uint8_t[::1] workspace = np.empty(max(size, <size_t>bf.BF_WORKSPACE_BYTES), np.uint8)
    cdef float[:, ::1] values = np.empty((count, bf.BF_GABOR_VALUES), np.float32)
    cdef int32_t[::1] codes = np.empty(count, np.int32)
    cdef bf.bf_status status

    with nogil:
        status = bf.bf_describe(&plan, &image, bf.BF_WRAP, NULL, count, &values[0, 0],
                                &workspace[0])
        if status == bf.BF_OK:
            status = bf.bf_assign(&plan, &values[0, 0], count, &codebook[0, 0], words,
                                  bf.BF_GABOR_VALUES, &codes[0], &workspace[0])
    if status != bf.BF_OK:
        raise ValueError(bf.bf_status_text(status).decode())
    return np.asarray(codes)

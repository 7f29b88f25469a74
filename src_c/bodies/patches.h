/* Finding patches, and unmixing LANES of them at once with one patch in each lane. */

typedef struct {
    ptrdiff_t y, x;
} corner;

INLINE corner patch_corner(const patch_list *patches, ptrdiff_t i) {
    if (patches->positions)
        return (corner){(ptrdiff_t)patches->positions[2 * i] * BF_PATCH,
                        (ptrdiff_t)patches->positions[2 * i + 1] * BF_PATCH};
    ptrdiff_t across = patches->image->columns / BF_PATCH;
    return (corner){i / across * BF_PATCH, i % across * BF_PATCH};
}

/* Lanes past the end of the list repeat the last patch. */
INLINE void find_patches(const patch_list *patches, ptrdiff_t first,
                         const uint8_t *starts[LANES]) {
    for (int j = 0; j < LANES; j++) {
        corner at = patch_corner(patches, smaller(first + j, patches->count - 1));
        starts[j] = patches->image->pixels + at.y * patches->image->row_stride + 3 * at.x;
    }
}

/* A patch row is short, so the hardware would not fetch the next patches' rows in time. */
INLINE void prefetch_patch_row(const uint8_t *const starts[LANES], ptrdiff_t offset) {
    UNROLL for (int j = 0; j < LANES; j++) {
        __builtin_prefetch(starts[j] + offset + 31, 0, 2);
        __builtin_prefetch(starts[j] + offset + 95, 0, 2);
    }
}

INLINE void unmix_patch_row(const uint8_t *const starts[LANES], ptrdiff_t offset,
                            pair row[BF_PATCH], vec *grey) {
    vec words[3 * BF_PATCH / 4];
    gather_lanes(starts, offset, 3 * BF_PATCH / 4, words, 1);
    for (int x = 0; x < BF_PATCH; x += 4) {
        const vec *three = words + 3 * x / 4;
        ivec channels[12];
        UNROLL for (int i = 0; i < 12; i++) channels[i] = (ivec)three[i / 4] >> i % 4 * 8;
        UNROLL for (int i = 0; i < 4; i += PIXELS_AT_ONCE)
            unmix(channels + 3 * i, PIXELS_AT_ONCE, row + x + i, grey ? grey + x + i : NULL);
    }
}

/* Sharpness and brightness of green in each quadrant of a patch. The loops run along whole rows of
 * 16-bit values, which compilers vectorise with twice as many lanes as a `vec` has. */

enum {
    QUADRANT = BF_PATCH / 2,
    COARSE_STEP = 3,
    PATCHES_AHEAD = 3,
    MEASURED = QUADRANT - COARSE_STEP, /* rows or columns with both coarse neighbours */
    LARGEST_DIFFERENCE = 49            /* so that 2 * MEASURED squares fit 16 bits */
};

/* The green of QUADRANT pixels. No two share a lane in their three vectors: one shuffle will do. */
INLINE void copy_green(const uint8_t *pixels, int16_t *out) {
#if LANES == 4
    for (int x = 0; x < QUADRANT; x++) out[x] = pixels[3 * x + 1];
#else
    const __m128i *parts = (const void *)pixels;
    __m128i second = _mm_setr_epi8(-1, 0, 0, -1, 0, 0, -1, 0, 0, -1, 0, 0, -1, 0, 0, -1);
    __m128i order = _mm_setr_epi8(1, 4, 7, 10, 13, 0, 3, 6, 9, 12, 15, 2, 5, 8, 11, 14);
    __m128i all = _mm_blendv_epi8(_mm_loadu_si128(parts), _mm_loadu_si128(parts + 1), second);
    all = _mm_blendv_epi8(all, _mm_loadu_si128(parts + 2), _mm_srli_si128(second, 1));
    _mm256_storeu_si256((void *)out, _mm256_cvtepu8_epi16(_mm_shuffle_epi8(all, order)));
#endif
}

/* The clipped square of a second difference that is first divided by 2^shift. */
INLINE uint16_t curvature(const int16_t *at, ptrdiff_t step, int shift) {
    int16_t difference = (int16_t)(2 * at[0] - at[-step] - at[step]);
    int16_t size = difference < 0 ? (int16_t)-difference : difference;
    size = (int16_t)((int16_t)(size + (1 << shift) / 2) >> shift);
    size = size < LARGEST_DIFFERENCE ? size : LARGEST_DIFFERENCE;
    return (uint16_t)(size * size);
}

/* The upper or lower two quadrants. Each measure is a row of 4 * count values. A later
 * patch's rows are fetched meanwhile, a few at a time, which doubles the speed from memory. */
INLINE void measure_half(const int16_t *green, int half, float *out, ptrdiff_t count,
                         const uint8_t *later, ptrdiff_t stride) {
    uint16_t fine[BF_PATCH] = {0}, coarse[BF_PATCH] = {0};
    int16_t total[BF_PATCH] = {0}, most[BF_PATCH] = {0};
    NO_UNROLL for (int y = 0; y < MEASURED; y++) {
        const int16_t *row = green + BF_PATCH * (y + (half ? QUADRANT : COARSE_STEP));
        for (int ahead = y; ahead < QUADRANT; ahead += MEASURED) {
            __builtin_prefetch(later + ahead * stride + 31, 0, 2);
            __builtin_prefetch(later + ahead * stride + 95, 0, 2);
        }
        NO_UNROLL for (int x = 0; x < BF_PATCH; x++) {
            fine[x] += curvature(row + x, 1, 0) + curvature(row + x, BF_PATCH, 0);
            coarse[x] += curvature(row + x, COARSE_STEP, 1) +
                         curvature(row + x, COARSE_STEP * BF_PATCH, 1);
            total[x] += row[x];
            most[x] = row[x] > most[x] ? row[x] : most[x];
        }
    }
    for (int side = 0; side < 2; side++) {
        int32_t sums[3] = {0};
        int16_t brightest = 0;
        NO_UNROLL for (int i = 0; i < QUADRANT; i++) {
            int x = side * QUADRANT + i;
            uint16_t inner = x >= COARSE_STEP && x < BF_PATCH - COARSE_STEP ? 0xffff : 0;
            int16_t value = (int16_t)(most[x] & inner);
            sums[0] += fine[x] & inner;
            sums[1] += coarse[x] & inner;
            sums[2] += total[x] & inner;
            brightest = value > brightest ? value : brightest;
        }
        float *quadrant = out + (2 * half + side) * count;
        quadrant[0] = (float)sums[0] * (0.5f / (MEASURED * MEASURED));
        quadrant[4 * count] = (float)sums[1] * (4 * 0.5f / (MEASURED * MEASURED));
        quadrant[8 * count] = (float)sums[2] * (1.0f / (MEASURED * MEASURED));
        quadrant[12 * count] = brightest;
    }
}

static void measure_quality(const patch_list *patches, float *out) {
    const bf_image *image = patches->image;
    ptrdiff_t stride = image->row_stride;
    for (ptrdiff_t i = 0; i < patches->count; i++) {
        corner at = patch_corner(patches, i);
        int16_t green[BF_PATCH * BF_PATCH];
        for (int y = 0; y < BF_PATCH; y++) {
            const uint8_t *row = image->pixels + (at.y + y) * stride + 3 * at.x;
            for (int x = 0; x < BF_PATCH; x += QUADRANT)
                copy_green(row + 3 * x, green + y * BF_PATCH + x);
        }
        corner next = patch_corner(patches, smaller(i + PATCHES_AHEAD, patches->count - 1));
        for (int half = 0; half < 2; half++)
            measure_half(green, half, out + i, patches->count,
                         image->pixels + (next.y + half * QUADRANT) * stride + 3 * next.x, stride);
    }
}

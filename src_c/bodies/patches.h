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

/* What `byte_logs` gives for each byte, as the four bytes of its floats. */
typedef struct {
    _Alignas(ALIGNMENT) uint8_t planes[4][256];
} log_table;

#if LANES == 16
static const log_table *tabulate_logs(const patch_list *patches, log_table *table) {
    if (!patches->has_vbmi) return NULL;
    for (int first = 0; first < 256; first += LANES) {
        ivec bytes = (ivec){0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15} + first;
        vec logs;
        byte_logs(&bytes, 1, &logs);
        for (int k = 0; k < 4; k++)
            _mm_storeu_si128((void *)(table->planes[k] + first),
                             _mm512_cvtepi32_epi8((__m512i)((ivec)logs >> 8 * k)));
    }
    return table;
}

/* The same bits as by the polynomial, in a third of the instructions: AVX-512 VBMI looks up 64
 * bytes at once. The bytes are first put in the order that unpacking them undoes. */
NOINLINE __attribute__((target(TARGET ",avx512vbmi"))) void
unmix_by_table(const vec *words, const log_table *table, pair *restrict row, vec *restrict grey) {
    const __m512i order = _mm512_set4_epi32(0x0f0b0703, 0x0e0a0602, 0x0d090501, 0x0c080400);
    NO_UNROLL for (int x = 0; x < BF_PATCH; x += 4) {
        vec logs[12];
        UNROLL for (int i = 0; i < 3; i++) {
            __m512i bytes = _mm512_shuffle_epi8((__m512i)*words++, order), found[4];
            __mmask64 high = _mm512_movepi8_mask(bytes), low = _knot_mask64(high);
            UNROLL for (int k = 0; k < 4; k++) {
                const __m512i *plane = (const void *)table->planes[k];
                found[k] = _mm512_mask2_permutex2var_epi8(plane[0], bytes, low, plane[1]);
                found[k] = _mm512_mask2_permutex2var_epi8(plane[2], found[k], high, plane[3]);
            }
            __m512i a = _mm512_unpacklo_epi8(found[0], found[1]);
            __m512i b = _mm512_unpacklo_epi8(found[2], found[3]);
            __m512i c = _mm512_unpackhi_epi8(found[0], found[1]);
            __m512i d = _mm512_unpackhi_epi8(found[2], found[3]);
            logs[4 * i] = (vec)_mm512_unpacklo_epi16(a, b);
            logs[4 * i + 1] = (vec)_mm512_unpackhi_epi16(a, b);
            logs[4 * i + 2] = (vec)_mm512_unpacklo_epi16(c, d);
            logs[4 * i + 3] = (vec)_mm512_unpackhi_epi16(c, d);
        }
        unmix(logs, 4, row + x, grey ? grey + x : NULL);
    }
}
#else
#define tabulate_logs(patches, table) ((void)(table), NULL)
#define unmix_by_table(...) (void)0
#endif

INLINE void unmix_patch_row(const uint8_t *const starts[LANES], ptrdiff_t offset,
                            const log_table *table, pair row[BF_PATCH], vec *grey) {
    vec words[3 * BF_PATCH / 4];
    gather_lanes(starts, offset, 3 * BF_PATCH / 4, words, 1);
    if (LANES == 16 && table) {
        unmix_by_table(words, table, row, grey);
        return;
    }
    for (int x = 0; x < BF_PATCH; x += 4) {
        const vec *three = words + 3 * x / 4;
        ivec channels[12];
        UNROLL for (int i = 0; i < 12; i++) channels[i] = (ivec)three[i / 4] >> i % 4 * 8;
        UNROLL for (int i = 0; i < 4; i += PIXELS_AT_ONCE) {
            vec logs[3 * PIXELS_AT_ONCE];
            byte_logs(channels + 3 * i, 3 * PIXELS_AT_ONCE, logs);
            unmix(logs, PIXELS_AT_ONCE, row + x + i, grey ? grey + x + i : NULL);
        }
    }
}

/* Vectors of LANES values, on the compiler's vector extensions. */

typedef float vec __attribute__((vector_size(4 * LANES), may_alias));
typedef int32_t ivec __attribute__((vector_size(4 * LANES), may_alias));

#define INLINE static inline __attribute__((always_inline))
/* A file may build only some of the bodies, and so leave a helper unused. */
#define NOINLINE static __attribute__((noinline, unused))
#define NO_UNROLL _Pragma("GCC unroll 1")
#if defined(BF_NO_UNROLLING) /* for sanitizers, which take minutes over unrolled code */
#define UNROLL
#elif defined(__clang__)
#define UNROLL _Pragma("clang loop unroll(full)")
#else
#define UNROLL _Pragma("GCC unroll 32")
#endif

#define FOUR_LANES(F, a, j) F(a, j), F(a, (j + 1)), F(a, (j + 2)), F(a, (j + 3))
#if LANES == 4
#define EACH_LANE(F, a) FOUR_LANES(F, a, 0)
#elif LANES == 8
#define EACH_LANE(F, a) FOUR_LANES(F, a, 0), FOUR_LANES(F, a, 4)
#else
#define EACH_LANE(F, a) \
    FOUR_LANES(F, a, 0), FOUR_LANES(F, a, 4), FOUR_LANES(F, a, 8), FOUR_LANES(F, a, 12)
#endif

#if LANES == 16 || defined(__aarch64__)
#define REGISTERS 32
#else
#define REGISTERS 16
#endif

/* Lane j of the result is lane INDEX(a, j) of x followed by y. */
#ifdef __clang__
#define SHUFFLE(x, y, INDEX, a) __builtin_shufflevector(x, y, EACH_LANE(INDEX, a))
#else
#define SHUFFLE(x, y, INDEX, a) __builtin_shuffle(x, y, (ivec){EACH_LANE(INDEX, a)})
#endif

#define SAME(a, j) (a)

INLINE vec splat(float value) { return (vec){EACH_LANE(SAME, value)}; }

INLINE ivec splat_int(int32_t value) { return (ivec){EACH_LANE(SAME, value)}; }

INLINE vec to_float(ivec values) { return __builtin_convertvector(values, vec); }

INLINE vec load(const void *from) {
    vec values;
    memcpy(&values, from, sizeof values);
    return values;
}

/* LANES bytes, as floats. */
INLINE vec load_bytes(const uint8_t *from) {
#if LANES == 16
    return to_float((ivec)_mm512_cvtepu8_epi32(_mm_loadu_si128((const void *)from)));
#elif LANES == 8
    return to_float((ivec)_mm256_cvtepu8_epi32(_mm_loadl_epi64((const void *)from)));
#else
    return to_float((ivec){from[0], from[1], from[2], from[3]});
#endif
}

/* The floats at `offsets`, for the lanes where that is under NEARBY. Only AVX-512 can pick them
 * quickly: elsewhere the first three offsets must be 0, 1 and 2. */
#if LANES == 16
enum { NEARBY = 2 * LANES };
INLINE vec load_nearby(const float *from, ivec offsets) {
    return _mm512_permutex2var_ps(load(from), (__m512i)offsets, load(from + LANES));
}
#else
enum { NEARBY = 3 };
INLINE vec load_nearby(const float *from, ivec offsets) { return (void)offsets, load(from); }
#endif

INLINE void store(void *to, vec values) { memcpy(to, &values, sizeof values); }

INLINE ivec choose_int(ivec where, ivec yes, ivec no) { return (where & yes) | (~where & no); }

INLINE vec choose(ivec where, vec yes, vec no) {
    return (vec)choose_int(where, (ivec)yes, (ivec)no);
}

/* Adds `step` where a > b. GCC would make three instructions of AVX-512's masked addition. */
INLINE ivec add_where_above(vec a, vec b, ivec sum, ivec step) {
#if LANES == 16
    __mmask16 where = _mm512_cmp_ps_mask(a, b, _CMP_GT_OQ);
    return (ivec)_mm512_mask_add_epi32((__m512i)sum, where, (__m512i)sum, (__m512i)step);
#else
    return sum + ((a > b) & step);
#endif
}

/* C's vector extensions have no such operator, and GCC makes four instructions of the choice. */
#if LANES == 16
INLINE vec minimum(vec a, vec b) { return _mm512_min_ps(a, b); }
INLINE vec maximum(vec a, vec b) { return _mm512_max_ps(a, b); }
#elif LANES == 8
INLINE vec minimum(vec a, vec b) { return _mm256_min_ps(a, b); }
INLINE vec maximum(vec a, vec b) { return _mm256_max_ps(a, b); }
#else
INLINE vec minimum(vec a, vec b) { return choose(a < b, a, b); }
INLINE vec maximum(vec a, vec b) { return choose(a > b, a, b); }
#endif

INLINE vec absolute(vec x) { return (vec)((ivec)x & 0x7fffffff); }

/* 1 / sqrt(x) to 1e-6, and finite at 0: halving the exponent bits, then two Newton steps. */
INLINE vec inverse_root(vec x) {
    vec y = (vec)(0x5f1ffff9 - ((ivec)x >> 1));
    y *= 1.68191409f - 0.703952253f * x * y * y;
    return y * (1.5f - 0.5f * x * y * y);
}

INLINE vec root(vec x) { return x * inverse_root(x); }

#define PARTNER(step, j) ((j ^ step) % LANES)

/* The sum of all lanes, in every lane. */
INLINE vec lane_total(vec values) {
    if (LANES > 8) values += SHUFFLE(values, values, PARTNER, 8);
    if (LANES > 4) values += SHUFFLE(values, values, PARTNER, 4);
    values += SHUFFLE(values, values, PARTNER, 2);
    return values + SHUFFLE(values, values, PARTNER, 1);
}

#define UPPER(step, j) (j & step ? LANES + j - step : j)
#define LOWER(step, j) (j & step ? LANES + j : j + step)
#define SWAP_BLOCKS(rows, step)                            \
    UNROLL for (int i = 0; i < LANES; i++) {               \
        if (i & step) continue;                            \
        vec upper = rows[i], lower = rows[i | step];       \
        rows[i] = SHUFFLE(upper, lower, UPPER, step);      \
        rows[i | step] = SHUFFLE(upper, lower, LOWER, step); \
    }

INLINE void transpose(vec rows[LANES]) {
#if LANES > 8
    SWAP_BLOCKS(rows, 8)
#endif
#if LANES > 4
    SWAP_BLOCKS(rows, 4)
#endif
    SWAP_BLOCKS(rows, 2)
    SWAP_BLOCKS(rows, 1)
}

/* Only the last `wanted` are stored; where that is a constant, the rest are not computed. */
INLINE void gather_square(const uint8_t *const sources[LANES], ptrdiff_t offset, ptrdiff_t wanted,
                          vec *out, ptrdiff_t step) {
    vec square[LANES];
    UNROLL for (int j = 0; j < LANES; j++) square[j] = load(sources[j] + offset);
    transpose(square);
    UNROLL for (int j = 0; j < LANES; j++)
        if (j >= LANES - wanted) out[j * step] = square[j];
}

/* out[i * step], in lane j, becomes the i-th 32-bit word at sources[j] + offset. */
INLINE void gather_lanes(const uint8_t *const sources[LANES], ptrdiff_t offset, ptrdiff_t words,
                         vec *out, ptrdiff_t step) {
    if (words < LANES) {
        for (ptrdiff_t i = 0; i < words; i++)
            for (int j = 0; j < LANES; j++)
                memcpy((float *)&out[i * step] + j, sources[j] + offset + 4 * i, 4);
        return;
    }
    for (ptrdiff_t first = 0; first + LANES <= words; first += LANES)
        gather_square(sources, offset + 4 * first, LANES, out + first * step, step);
    if (words % LANES) /* overlap, so as never to read past the end */
        gather_square(sources, offset + 4 * (words - LANES), words % LANES,
                      out + (words - LANES) * step, step);
}

/* The same for LANES rows of a packed matrix, from `first`; lanes past `count` repeat the last. */
NOINLINE void gather_rows(const float *matrix, ptrdiff_t columns, ptrdiff_t first, ptrdiff_t count,
                          vec *out, ptrdiff_t step) {
    const uint8_t *sources[LANES];
    for (int j = 0; j < LANES; j++)
        sources[j] = (const uint8_t *)(matrix + smaller(first + j, count - 1) * columns);
    gather_lanes(sources, 0, columns, out, step);
}

/* The reverse, for the first `used` lanes and at least LANES values: lane j fills out[j]. */
INLINE void scatter_lanes(const vec *values, ptrdiff_t count, ptrdiff_t used, float *out,
                          ptrdiff_t stride) {
    for (ptrdiff_t next = 0; next < count; next += LANES) {
        ptrdiff_t first = smaller(next, count - LANES);
        vec square[LANES];
        UNROLL for (int j = 0; j < LANES; j++) square[j] = values[first + j];
        transpose(square);
        UNROLL for (int j = 0; j < LANES; j++)
            if (j < used) store(out + j * stride + first, square[j]);
    }
}

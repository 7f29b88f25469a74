/* Nearest codewords, with one vector in each lane.
 *
 * The search ranks codewords by |c|^2 / 2 - x.c, one multiply-add per value. That form cancels, so
 * where the best two are within its rounding error the lane is settled by plain differences. */

enum { GROUPS = 3, WORDS_AT_ONCE = REGISTERS / 4 };

_Static_assert(GROUPS * LANES <= ASSIGN_MOST_VECTORS && ASSIGN_MOST_WORDS % WORDS_AT_ONCE == 0,
               "bf_assign_workspace must cover the blocks");

typedef struct {
    ptrdiff_t words, dimensions;
    vec *lanes;    /* [dimension][group] */
    float *centre; /* subtracted from both sides, which keeps the cancellation small */
    float *packed; /* per block of words: their halved square norms, then their values by row */
} search;

typedef struct {
    vec best, second;
    ivec code;
} ranking;

static bool pack_codebook(const search *s, const float *restrict codebook) {
    float *restrict centre = s->centre;
    ptrdiff_t dimensions = s->dimensions;
    memset(centre, 0, sizeof(float) * (size_t)dimensions);
    for (ptrdiff_t word = 0; word < s->words; word++)
        for (ptrdiff_t d = 0; d < dimensions; d++)
            centre[d] += codebook[word * dimensions + d] * (1.0f / (float)s->words);
    bool finite = true;
    for (ptrdiff_t first = 0; first < s->words; first += WORDS_AT_ONCE) {
        float *restrict block = s->packed + first * (dimensions + 1);
        float norms[WORDS_AT_ONCE] = {0};
        for (ptrdiff_t d = 0; d < dimensions; d++)
            UNROLL for (int i = 0; i < WORDS_AT_ONCE; i++) {
                ptrdiff_t word = smaller(first + i, s->words - 1);
                float value = codebook[word * dimensions + d] - centre[d];
                block[(d + 1) * WORDS_AT_ONCE + i] = value;
                norms[i] += value * value;
            }
        for (int i = 0; i < WORDS_AT_ONCE; i++) {
            finite &= norms[i] < INFINITY;
            block[i] = first + i < s->words ? norms[i] / 2 : INFINITY;
        }
    }
    return finite;
}

INLINE void rank(ranking *so_far, vec score, ptrdiff_t word) {
    ivec better = score < so_far->best;
    so_far->second = minimum(so_far->second, choose(better, so_far->best, score));
    so_far->best = choose(better, score, so_far->best);
    so_far->code = choose_int(better, splat_int((int32_t)word), so_far->code);
}

/* Meanwhile the `coming` floats from `next` are fetched, a share with each block of words. */
NOINLINE void rank_by_products(const search *s, ranking *restrict rankings, const float *next,
                               ptrdiff_t coming) {
    ptrdiff_t fetched = 0, share = coming * WORDS_AT_ONCE / s->words + 1;
    for (ptrdiff_t first = 0; first < s->words; first += WORDS_AT_ONCE) {
        const float *block = s->packed + first * (s->dimensions + 1);
        for (ptrdiff_t until = smaller(fetched + share, coming); fetched < until; fetched += 16)
            __builtin_prefetch(next + fetched, 0, 2);
        vec scores[GROUPS][WORDS_AT_ONCE];
        UNROLL for (int i = 0; i < WORDS_AT_ONCE; i++)
            UNROLL for (int g = 0; g < GROUPS; g++) scores[g][i] = splat(block[i]);
        const vec *values = s->lanes, *end = values + s->dimensions * GROUPS;
        do {
            block += WORDS_AT_ONCE;
            UNROLL for (int i = 0; i < WORDS_AT_ONCE; i++)
                UNROLL for (int g = 0; g < GROUPS; g++) scores[g][i] -= values[g] * block[i];
        } while ((values += GROUPS) < end);
        UNROLL for (int g = 0; g < GROUPS; g++) {
            ranking so_far = rankings[g];
            UNROLL for (int i = 0; i < WORDS_AT_ONCE; i++) rank(&so_far, scores[g][i], first + i);
            rankings[g] = so_far;
        }
    }
}

NOINLINE ranking rank_by_differences(const search *s, const float *codebook, const vec *values) {
    ranking result = {splat(INFINITY), splat(INFINITY), {0}};
    for (ptrdiff_t first = 0; first < s->words; first += WORDS_AT_ONCE) {
        vec distances[WORDS_AT_ONCE] = {{0}};
        for (ptrdiff_t d = 0; d < s->dimensions; d++)
            UNROLL for (int i = 0; i < WORDS_AT_ONCE; i++) {
                ptrdiff_t word = smaller(first + i, s->words - 1);
                vec difference = values[d * GROUPS] - codebook[word * s->dimensions + d];
                distances[i] += difference * difference;
            }
        UNROLL for (int i = 0; i < WORDS_AT_ONCE; i++) rank(&result, distances[i], first + i);
    }
    return result;
}

INLINE bool any(ivec where) { return lane_total(to_float(where))[0] != 0; }

static bool assign(const float *vectors, ptrdiff_t count, const float *codebook, ptrdiff_t words,
                   ptrdiff_t dimensions, int32_t *codes, void *workspace) {
    float *centre = (float *)((vec *)workspace + GROUPS * dimensions);
    search s = {words, dimensions, workspace, centre, centre + dimensions};
    if (!pack_codebook(&s, codebook)) return false;
    float rounding = 2e-7f * (2 + sqrtf((float)dimensions));
    for (ptrdiff_t first = 0; first < count; first += GROUPS * LANES) {
        ranking rankings[GROUPS];
        vec norms[GROUPS] = {{0}};
        for (int g = 0; g < GROUPS; g++) {
            gather_rows(vectors, dimensions, first + g * LANES, count, s.lanes + g, GROUPS);
            rankings[g] = (ranking){splat(INFINITY), splat(INFINITY), {0}};
        }
        for (ptrdiff_t d = 0; d < dimensions; d++)
            UNROLL for (int g = 0; g < GROUPS; g++) {
                vec value = s.lanes[d * GROUPS + g] -= centre[d];
                norms[g] += value * value;
            }
        ptrdiff_t next = smaller(first + GROUPS * LANES, count);
        rank_by_products(&s, rankings, vectors + next * dimensions,
                         smaller(GROUPS * LANES, count - next) * dimensions);
        for (ptrdiff_t g = 0, at = first; g < GROUPS && at < count; g++, at += LANES) {
            ranking found = rankings[g];
            /* The rivals' norms are bounded by |x|^2 plus the distance, |x|^2 + 2 best. */
            vec error = (norms[g] + found.best) * (2 * rounding);
            ivec doubtful = ~(found.second - found.best > error);
            if (any(doubtful)) {
                gather_rows(vectors, dimensions, at, count, s.lanes + g, GROUPS);
                ranking exact = rank_by_differences(&s, codebook, s.lanes + g);
                if (any(~(exact.best < INFINITY))) return false;
                found.code = choose_int(doubtful, exact.code, found.code);
            }
            memcpy(codes + at, &found.code, sizeof(int32_t) * (size_t)smaller(LANES, count - at));
        }
    }
    return true;
}

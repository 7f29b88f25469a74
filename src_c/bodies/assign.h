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
    float *half_norms, *centred; /* of the codewords, filled up to whole blocks */
} search;

typedef struct {
    vec best, second;
    ivec code;
} ranking;

static bool centre_codebook(const search *s, const float *restrict codebook) {
    float *restrict centre = s->centre;
    ptrdiff_t dimensions = s->dimensions, whole = dimensions / LANES * LANES;
    memset(centre, 0, sizeof(float) * (size_t)dimensions);
    for (ptrdiff_t word = 0; word < s->words; word++)
        for (ptrdiff_t d = 0; d < dimensions; d++)
            centre[d] += codebook[word * dimensions + d] * (1.0f / (float)s->words);
    for (ptrdiff_t word = 0; word < round_up(s->words, WORDS_AT_ONCE); word++) {
        const float *from = codebook + smaller(word, s->words - 1) * dimensions;
        float *restrict to = s->centred + word * dimensions;
        vec squares = {0};
        for (ptrdiff_t d = 0; d < whole; d += LANES) {
            vec values = load(from + d) - load(centre + d);
            store(to + d, values);
            squares += values * values;
        }
        float norm = lane_total(squares)[0];
        for (ptrdiff_t d = whole; d < dimensions; d++) {
            to[d] = from[d] - centre[d];
            norm += to[d] * to[d];
        }
        if (!(norm < INFINITY)) return false;
        s->half_norms[word] = word < s->words ? norm / 2 : INFINITY;
    }
    return true;
}

/* `later` has the higher codes, so it loses a tie. */
INLINE ranking merged(ranking earlier, ranking later) {
    ivec wins = later.best < earlier.best;
    vec loser = maximum(later.best, earlier.best);
    return (ranking){minimum(later.best, earlier.best),
                     minimum(loser, minimum(later.second, earlier.second)),
                     choose_int(wins, later.code, earlier.code)};
}

/* As a tournament, whose matches need not wait for each other. */
INLINE void rank_block(ranking *so_far, const vec scores[WORDS_AT_ONCE], ptrdiff_t first) {
    ranking round[WORDS_AT_ONCE / 2];
    UNROLL for (int i = 0; i < WORDS_AT_ONCE; i += 2) {
        ivec wins = scores[i + 1] < scores[i];
        round[i / 2] = (ranking){minimum(scores[i + 1], scores[i]),
                                 maximum(scores[i + 1], scores[i]), i - wins};
    }
    UNROLL for (int step = 1; step < WORDS_AT_ONCE / 2; step *= 2)
        UNROLL for (int i = 0; i < WORDS_AT_ONCE / 2; i += 2 * step)
            round[i] = merged(round[i], round[i + step]);
    round[0].code += (int32_t)first;
    *so_far = merged(*so_far, round[0]);
}

/* Meanwhile the `coming` floats from `next` are fetched, a share with each block of words. */
NOINLINE void rank_by_products(const search *s, ranking *restrict rankings, const float *next,
                               ptrdiff_t coming) {
    ptrdiff_t fetched = 0, share = coming * WORDS_AT_ONCE / s->words + 1;
    for (ptrdiff_t first = 0; first < s->words; first += WORDS_AT_ONCE) {
        const float *block = s->centred + first * s->dimensions;
        for (ptrdiff_t until = smaller(fetched + share, coming); fetched < until; fetched += 16)
            __builtin_prefetch(next + fetched, 0, 2);
        vec scores[GROUPS][WORDS_AT_ONCE];
        UNROLL for (int i = 0; i < WORDS_AT_ONCE; i++)
            UNROLL for (int g = 0; g < GROUPS; g++) scores[g][i] = splat(s->half_norms[first + i]);
        const vec *values = s->lanes, *end = values + s->dimensions * GROUPS;
        do {
            UNROLL for (int i = 0; i < WORDS_AT_ONCE; i++)
                UNROLL for (int g = 0; g < GROUPS; g++)
                    scores[g][i] -= values[g] * block[i * s->dimensions];
            block++;
        } while ((values += GROUPS) < end);
        UNROLL for (int g = 0; g < GROUPS; g++) rank_block(&rankings[g], scores[g], first);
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
        rank_block(&result, distances, first);
    }
    return result;
}

INLINE bool any(ivec where) { return lane_total(to_float(where))[0] != 0; }

static bool assign(const float *vectors, ptrdiff_t count, const float *codebook, ptrdiff_t words,
                   ptrdiff_t dimensions, int32_t *codes, void *workspace) {
    float *centre = (float *)((vec *)workspace + GROUPS * dimensions);
    float *half_norms = centre + dimensions, *centred = half_norms + round_up(words, WORDS_AT_ONCE);
    search s = {words, dimensions, workspace, centre, half_norms, centred};
    if (!centre_codebook(&s, codebook)) return false;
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

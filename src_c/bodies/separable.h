/* Gabor filtering by one-dimensional passes, a column of LANES x 32 pixels at a time. The pass
 * along the rows comes first: its loads are unaligned, and every filter shares them. */

enum {
    HALO = WIDE_AXIS_RADIUS,
    PADDED = BF_PATCH + 2 * HALO,
    TILE_COLUMNS = 128,
    TILE_STEP = TILE_COLUMNS + 48
};

/* Takes one filter's responses for the column. */
typedef void column_sink(void *target, int filter, const vec responses[BF_PATCH]);

/* Which one-dimensional filter: the axis cosines are numbered by their frequency, from 0. */
enum { ODD = -1, AXIS = 0, EVEN = GAUSSIAN };

/* The pixels k before and after the centre share a tap. The first tap starts the sum. */
INLINE void add_tap(vec *sum, vec before, vec after, const float *taps, int k, int kind) {
    bool odd = kind == ODD;
    if (!odd && kind < EVEN && k % (2 << kind) == 1 << kind) return; /* the cosine is zero here */
    if (odd) after -= before;
    else if (k) after += before;
    if (k == odd) *sum = after * taps[k];
    else *sum += after * taps[k];
}

/* out = taps applied down `in`, which starts `radius` rows above the first output. */
INLINE void filter_down(const vec *restrict in, const float *restrict taps, int radius, int kind,
                        vec *restrict out) {
    enum { AT_ONCE = 4 };
    NO_UNROLL for (int y = 0; y < BF_PATCH; y += AT_ONCE) {
        const vec *centre = in + y + radius;
        vec sums[AT_ONCE];
        UNROLL for (int k = 0; k <= HALO; k++) { /* clang unrolls only a fixed count here */
            if (k < (kind == ODD) || k > radius) continue;
            UNROLL for (int i = 0; i < AT_ONCE; i++)
                add_tap(&sums[i], centre[i - k], centre[i + k], taps, k, kind);
        }
        UNROLL for (int i = 0; i < AT_ONCE; i++) out[y + i] = sums[i];
    }
}

/* out[n][row] = taps[n] applied along each row, for each frequency. AXIS means the axis
 * cosines, and the Gaussian after them. */
INLINE void filter_across(const float *restrict plane, ptrdiff_t step, const half_taps *taps,
                          int radius, int kind, vec (*restrict out)[PADDED]) {
    const int count = FREQUENCIES + (kind == AXIS);
    NO_UNROLL for (int y = 0; y < BF_PATCH + 2 * radius; y += 2) {
        vec sums[2][FREQUENCIES + 1];
        UNROLL for (int k = kind == ODD; k <= radius; k++)
            UNROLL for (int i = 0; i < 2; i++) {
                const float *centre = plane + (y + i - radius) * step;
                UNROLL for (int n = 0; n < count; n++)
                    add_tap(&sums[i][n], load(centre - k), load(centre + k), taps[n], k,
                            kind == AXIS ? n : kind);
            }
        UNROLL for (int i = 0; i < 2; i++)
            UNROLL for (int n = 0; n < count; n++) out[n][y + i] = sums[i][n];
    }
}

INLINE void filter_bandwidth(const separable_taps *taps, int bandwidth, int axis_radius,
                             int diagonal_radius, const float *plane, ptrdiff_t step,
                             column_sink *sink, void *target) {
    vec across[2 * FREQUENCIES][PADDED], first[BF_PATCH], second[BF_PATCH];
    filter_across(plane, step, taps->axis, axis_radius, AXIS, across);
    UNROLL for (int f = 0; f < FREQUENCIES; f++) {
        filter_down(across[f], taps->axis[GAUSSIAN], axis_radius, EVEN, first);
        sink(target, filter_index(f, bandwidth, 0), first);
        filter_down(across[GAUSSIAN], taps->axis[f], axis_radius, f, first);
        sink(target, filter_index(f, bandwidth, 2), first);
    }
    filter_across(plane, step, taps->diagonal_cosine, diagonal_radius, EVEN, across);
    filter_across(plane, step, taps->diagonal_sine, diagonal_radius, ODD, across + FREQUENCIES);
    NO_UNROLL for (int f = 0; f < FREQUENCIES; f++) {
        filter_down(across[f], taps->diagonal_cosine[f], diagonal_radius, EVEN, first);
        filter_down(across[FREQUENCIES + f], taps->diagonal_sine[f], diagonal_radius, ODD, second);
        for (int y = 0; y < BF_PATCH; y++) {
            vec cosines = first[y], sines = second[y];
            first[y] = cosines - sines;
            second[y] = cosines + sines;
        }
        sink(target, filter_index(f, bandwidth, 1), first);
        sink(target, filter_index(f, bandwidth, 3), second);
    }
}

/* `plane` points at the column's top left pixel, with HALO pixels readable on every side. */
NOINLINE void filter_column(const bf_plan *plan, const float *plane, ptrdiff_t step,
                            column_sink *sink, void *target) {
    const separable_taps *taps = bank_of(plan)->taps;
    filter_bandwidth(&taps[0], 0, NARROW_RADIUS, NARROW_RADIUS, plane, step, sink, target);
    filter_bandwidth(&taps[1], 1, WIDE_AXIS_RADIUS, WIDE_DIAGONAL_RADIUS, plane, step, sink,
                     target);
}

/* dcb|abcd|cba */
INLINE ptrdiff_t mirrored(ptrdiff_t i, ptrdiff_t size) {
    if (i >= 0 && i < size) return i;
    if (size == 1) return 0;
    i = (i < 0 ? -i : i) % (2 * size - 2);
    return i < size ? i : 2 * size - 2 - i;
}

INLINE void copy_mirrored(void *to, const void *row, ptrdiff_t size, ptrdiff_t first,
                          ptrdiff_t count, ptrdiff_t item_bytes) {
    if (first >= 0 && first + count <= size) {
        memcpy(to, (const char *)row + first * item_bytes, (size_t)(count * item_bytes));
        return;
    }
    for (ptrdiff_t i = 0; i < count; i++)
        memcpy((char *)to + i * item_bytes,
               (const char *)row + mirrored(first + i, size) * item_bytes, (size_t)item_bytes);
}

typedef struct {
    vec mean[BF_FILTERS], variance[BF_FILTERS];
} column_moments;

typedef struct {
    uint8_t pixels[PADDED + 1][3 * PADDED];
    _Alignas(ALIGNMENT) float stains[2][PADDED][PADDED];
    column_moments columns[BF_PATCH / LANES];
} continuous_workspace;

/* Squares are taken about one of the values, or float32 would lose flat tissue's variance. */
static void take_moments(void *target, int filter, const vec responses[BF_PATCH]) {
    vec sums[4] = {{0}}, squares[4] = {{0}}, pivot = responses[0];
    UNROLL for (int y = 1; y < BF_PATCH; y++) {
        vec offset = responses[y] - pivot;
        sums[y % 4] += offset;
        squares[y % 4] += offset * offset;
    }
    vec shift = (sums[0] + sums[1] + (sums[2] + sums[3])) * (1.0f / BF_PATCH);
    vec square = (squares[0] + squares[1] + (squares[2] + squares[3])) * (1.0f / BF_PATCH);
    column_moments *moments = target;
    moments->mean[filter] = pivot + shift;
    moments->variance[filter] = square - shift * shift;
}

INLINE void pool_columns(const column_moments *columns, float *out) {
    for (int filter = 0; filter < BF_FILTERS; filter++) {
        vec mean = {0}, variance = {0};
        for (int i = 0; i < BF_PATCH / LANES; i++) mean += columns[i].mean[filter];
        mean = lane_total(mean) * (1.0f / BF_PATCH);
        for (int i = 0; i < BF_PATCH / LANES; i++) {
            vec offset = columns[i].mean[filter] - mean;
            variance += columns[i].variance[filter] + offset * offset;
        }
        out[filter] = mean[0];
        out[BF_FILTERS + filter] = lane_total(variance)[0] * (1.0f / BF_PATCH);
    }
}

static void describe_continuous(const bf_plan *plan, const patch_list *patches, float *out,
                                void *workspace) {
    continuous_workspace *work = workspace;
    const bf_image *image = patches->image;
    memset(work->pixels, 0, sizeof work->pixels);
    for (ptrdiff_t i = 0; i < patches->count; i++) {
        corner at = patch_corner(patches, i);
        for (int y = 0; y < PADDED; y++) {
            const uint8_t *row =
                image->pixels + mirrored(at.y + y - HALO, image->rows) * image->row_stride;
            copy_mirrored(work->pixels[y], row, image->columns, at.x - HALO, PADDED, 3);
            __builtin_prefetch(row + 3 * smaller(at.x + 2 * BF_PATCH, image->columns), 0, 2);
            __builtin_prefetch(row + 3 * smaller(at.x + 2 * BF_PATCH + 16, image->columns), 0, 2);
        }
        deconvolve_row((const uint8_t *)work->pixels, PADDED * PADDED, sizeof work->pixels,
                       (float *)work->stains[0], (float *)work->stains[1]);
        for (int stain = 0; stain < 2; stain++) {
            const float *plane = (const float *)work->stains[stain] + HALO * PADDED + HALO;
            for (int x = 0; x < BF_PATCH; x += LANES)
                filter_column(plan, plane + x, PADDED, take_moments, &work->columns[x / LANES]);
            pool_columns(work->columns, out + i * BF_GABOR_VALUES + stain * 2 * BF_FILTERS);
        }
    }
}

/* Responses are gathered into wide rows, since memory takes long runs far faster than short. */
typedef struct {
    float plane[PADDED * TILE_STEP];
    float responses[BF_FILTERS * BF_PATCH * (TILE_COLUMNS + 16)];
} responses_workspace;

_Static_assert(sizeof(responses_workspace) + ALIGNMENT <= BF_WORKSPACE_BYTES, "too small");

static void keep_responses(void *target, int filter, const vec responses[BF_PATCH]) {
    for (int y = 0; y < BF_PATCH; y++)
        store((float *)target + (filter * BF_PATCH + y) * (TILE_COLUMNS + 16), responses[y]);
}

static void gabor_responses(const bf_plan *plan, const float *plane, ptrdiff_t rows,
                            ptrdiff_t columns, ptrdiff_t first_row, ptrdiff_t stop_row, float *out,
                            void *workspace) {
    responses_workspace *work = workspace;
    for (ptrdiff_t top = first_row; top < stop_row; top += BF_PATCH)
        for (ptrdiff_t left = 0; left < columns; left += TILE_COLUMNS) {
            ptrdiff_t width = smaller(TILE_COLUMNS, columns - left);
            for (int y = 0; y < PADDED; y++)
                copy_mirrored(work->plane + y * TILE_STEP,
                              plane + mirrored(top + y - HALO, rows) * columns, columns,
                              left - HALO, round_up(width, LANES) + 2 * HALO, sizeof(float));
            for (ptrdiff_t x = 0; x < width; x += LANES)
                filter_column(plan, work->plane + HALO * TILE_STEP + HALO + x, TILE_STEP,
                              keep_responses, work->responses + x);
            for (int filter = 0; filter < BF_FILTERS; filter++)
                for (ptrdiff_t y = 0; y < smaller(BF_PATCH, stop_row - top); y++)
                    memcpy(out + (filter * rows + top + y) * columns + left,
                           work->responses + (filter * BF_PATCH + y) * (TILE_COLUMNS + 16),
                           sizeof(float) * (size_t)width);
        }
}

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

enum { ROWS_ACROSS = REGISTERS / 16, ROWS_DOWN = 4 };

INLINE int radius_of(int bandwidth, int wave) {
    if (!bandwidth) return NARROW_RADIUS;
    return wave <= GAUSSIAN ? WIDE_AXIS_RADIUS : WIDE_DIAGONAL_RADIUS;
}

/* The pixels k before and after the centre share a tap, and the first tap starts the sum. All the
 * integers are known when compiling, so only the arithmetic is left. */
INLINE void add_tap(vec *sum, vec before, vec after, const filter_bank *bank, int bandwidth,
                    int wave, int k) {
    bool odd = wave >= DIAGONAL_SINE;
    bool at_zero_of_cosine = wave < GAUSSIAN && k % (2 << wave) == 1 << wave;
    if (k < odd || k > radius_of(bandwidth, wave) || at_zero_of_cosine) return;
    if (odd) after -= before;
    else if (k) after += before;
    if (k == odd) *sum = after * bank->taps[bandwidth][wave][k];
    else *sum += after * bank->taps[bandwidth][wave][k];
}

/* Every wave along each row that the pass down will need. Row 0 goes to out[wave][HALO]. */
INLINE void filter_across(const filter_bank *bank, int bandwidth, const float *plane,
                          ptrdiff_t step, vec (*restrict out)[PADDED]) {
    int reach = radius_of(bandwidth, GAUSSIAN);
    NO_UNROLL for (int y = -reach; y < BF_PATCH + reach; y += ROWS_ACROSS) {
        vec sums[ROWS_ACROSS][WAVES];
        /* Too many taps for the registers: hoisted out of the loop, they would spill as vectors. */
        __asm__ volatile("" : "+r"(bank));
        UNROLL for (int k = 0; k <= HALO; k++)
            UNROLL for (int i = 0; i < ROWS_ACROSS; i++) {
                const float *centre = plane + (y + i) * step;
                vec before = load(centre - k), after = load(centre + k);
                UNROLL for (int wave = 0; wave < WAVES; wave++)
                    add_tap(&sums[i][wave], before, after, bank, bandwidth, wave, k);
            }
        UNROLL for (int i = 0; i < ROWS_ACROSS; i++)
            UNROLL for (int wave = 0; wave < WAVES; wave++)
                out[wave][HALO + y + i] = sums[i][wave];
    }
}

INLINE void filter_down(const filter_bank *bank, int bandwidth, int wave, const vec *centre,
                        vec sums[ROWS_DOWN]) {
    UNROLL for (int k = 0; k <= HALO; k++)
        UNROLL for (int i = 0; i < ROWS_DOWN; i++)
            add_tap(&sums[i], centre[i - k], centre[i + k], bank, bandwidth, wave, k);
}

INLINE void filter_bandwidth(const filter_bank *restrict bank, int bandwidth, const float *plane,
                             ptrdiff_t step, column_sink *sink, void *target) {
    vec across[WAVES][PADDED], first[BF_PATCH], second[BF_PATCH];
    filter_across(bank, bandwidth, plane, step, across);
    UNROLL for (int f = 0; f < FREQUENCIES; f++) {
        int axis = AXIS_COSINE + f, cosine = DIAGONAL_COSINE + f, sine = DIAGONAL_SINE + f;
        NO_UNROLL for (int y = 0; y < BF_PATCH; y += ROWS_DOWN) {
            vec a[ROWS_DOWN], b[ROWS_DOWN];
            filter_down(bank, bandwidth, GAUSSIAN, across[axis] + HALO + y, a);
            filter_down(bank, bandwidth, axis, across[GAUSSIAN] + HALO + y, b);
            UNROLL for (int i = 0; i < ROWS_DOWN; i++) first[y + i] = a[i], second[y + i] = b[i];
        }
        sink(target, filter_index(f, bandwidth, 0), first);
        sink(target, filter_index(f, bandwidth, 2), second);
        NO_UNROLL for (int y = 0; y < BF_PATCH; y += ROWS_DOWN) {
            vec even[ROWS_DOWN], odd[ROWS_DOWN];
            filter_down(bank, bandwidth, cosine, across[cosine] + HALO + y, even);
            filter_down(bank, bandwidth, sine, across[sine] + HALO + y, odd);
            UNROLL for (int i = 0; i < ROWS_DOWN; i++) {
                first[y + i] = even[i] - odd[i];
                second[y + i] = even[i] + odd[i];
            }
        }
        sink(target, filter_index(f, bandwidth, 1), first);
        sink(target, filter_index(f, bandwidth, 3), second);
    }
}

/* `plane` points at the column's top left pixel, with HALO pixels readable on every side. */
NOINLINE void filter_column(const bf_plan *plan, const float *plane, ptrdiff_t step,
                            column_sink *sink, void *target) {
    filter_bandwidth(bank_of(plan), 0, plane, step, sink, target);
    filter_bandwidth(bank_of(plan), 1, plane, step, sink, target);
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

/* Area averaging: rows are summed into floats, then each output pixel sums its columns. */

enum { SHRINK_SPAN = 2 * BF_MAX_SHRINK, SHRINK_COLUMNS = 320, ROW_WEIGHT = 1 << 16 };

/* A sample is one colour of one output pixel. Vectors reach past the last one. */
typedef struct {
    float sums[3 * SHRINK_SPAN + 2 * LANES];
    float weights[3 * SHRINK_SPAN + LANES];      /* [tap][sample] */
    int32_t offsets[3 * SHRINK_COLUMNS + LANES]; /* of its first sum, from that of its group */
    float samples[3 * SHRINK_COLUMNS + LANES];
    ptrdiff_t firsts[SHRINK_COLUMNS];
} shrink_workspace;

_Static_assert(sizeof(shrink_workspace) + ALIGNMENT <= BF_WORKSPACE_BYTES, "workspace too small");

typedef struct {
    double low, high;
    ptrdiff_t first, stop; /* the pixels of the large image that the interval touches */
} interval;

INLINE interval covered(const bf_axis *axis, ptrdiff_t index, ptrdiff_t source_size) {
    double low = (double)(axis->start + index) * axis->scale;
    double high = (double)(axis->start + index + 1) * axis->scale;
    double begin = (double)axis->source_start, end = (double)(axis->source_start + source_size);
    low = low > begin ? low : begin;
    high = high < end ? high : end;
    ptrdiff_t whole = (ptrdiff_t)high;
    return (interval){low, high, (ptrdiff_t)low, whole + ((double)whole < high)};
}

/* The share of the interval that lies before `edge`. */
INLINE double share_before(interval span, ptrdiff_t edge) {
    double share = ((double)edge - span.low) / (span.high - span.low);
    return share < 0 ? 0 : share > 1 ? 1 : share;
}

/* Whole-number weights that add up to ROW_WEIGHT keep these sums exact in float32. */
INLINE void sum_rows(const bf_image *source, const bf_axis *rows, interval span, ptrdiff_t left,
                     ptrdiff_t values, float *restrict sums) {
    enum { AT_ONCE = 4 };
    ptrdiff_t stride = source->row_stride;
    int32_t before = 0;
    for (ptrdiff_t y = span.first; y < span.stop; y += AT_ONCE) {
        const uint8_t *row = source->pixels + (y - rows->source_start) * stride + 3 * left;
        ptrdiff_t count = smaller(AT_ONCE, span.stop - y), i = 0;
        float weights[AT_ONCE] = {0};
        for (int k = 0; k < count; k++) {
            int32_t through = (int32_t)(share_before(span, y + k + 1) * ROW_WEIGHT + 0.5);
            weights[k] = (float)(through - before);
            before = through;
        }
        /* With four lanes, the compiler's own vectors for the plain loop are the faster. */
        for (; LANES > 4 && i + LANES <= values; i += LANES) {
            vec sum = y == span.first ? splat(0) : load(sums + i);
            __builtin_prefetch(row + (count + 1) * stride + i);
            __builtin_prefetch(row + (count + 2) * stride + i);
            UNROLL for (int k = 0; k < AT_ONCE; k++)
                if (k < count) sum += load_bytes(row + k * stride + i) * weights[k];
            store(sums + i, sum);
        }
        if (y == span.first) memset(sums + i, 0, sizeof(float) * (size_t)(values - i));
        for (int k = 0; k < count; k++)
            for (ptrdiff_t j = i; j < values; j++)
                sums[j] += weights[k] * (float)row[k * stride + j];
    }
}

/* One vector takes a `group` of pixels. */
INLINE void sum_columns(shrink_workspace *work, ptrdiff_t count, ptrdiff_t taps, int group,
                        uint8_t *restrict out) {
    for (ptrdiff_t x = 0; x < count; x += group) {
        const float *sums = work->sums + work->firsts[x], *weights = work->weights + 3 * x;
        ivec offsets = (ivec)load(work->offsets + 3 * x);
        vec samples = splat(0.5f);
        for (ptrdiff_t t = 0; t < taps; t++)
            samples += load_nearby(sums + 3 * t, offsets) * load(weights + 3 * count * t);
        store(work->samples + 3 * x, samples);
    }
    for (ptrdiff_t i = 0; i < 3 * count; i++) out[i] = (uint8_t)(int32_t)work->samples[i];
}

/* Whether each output pixel has two whole source pixels along this axis. */
INLINE bool halves(const bf_axis *axis, ptrdiff_t source_size) {
    ptrdiff_t first = 2 * axis->start - axis->source_start;
    return axis->scale == 2 && first >= 0 && first + 2 * axis->count <= source_size;
}

/* The commonest case, in whole numbers. */
INLINE void halve_row(const uint8_t *restrict upper, ptrdiff_t stride, ptrdiff_t count,
                      uint8_t *restrict out, uint8_t *restrict means) {
    const uint8_t *lower = upper + stride;
    /* Every square of 2 x 2 is averaged, since that vectorises, and every other one is kept. */
    for (ptrdiff_t i = 0; i < 6 * count - 3; i++)
        means[i] = (uint8_t)((upper[i] + upper[i + 3] + lower[i] + lower[i + 3] + 2) >> 2);
    for (ptrdiff_t x = 0; x < count - 1; x++) memcpy(out + 3 * x, means + 6 * x, 4);
    memcpy(out + 3 * (count - 1), means + 6 * (count - 1), 3);
}

static void shrink_area(const bf_image *source, const bf_axis *rows, const bf_axis *columns,
                        uint8_t *out, ptrdiff_t out_row_stride, void *workspace) {
    if (halves(rows, source->rows) && halves(columns, source->columns)) {
        const uint8_t *corner = source->pixels + 3 * (2 * columns->start - columns->source_start);
        for (ptrdiff_t y = 0; y < rows->count; y++) {
            ptrdiff_t top = 2 * (rows->start + y) - rows->source_start;
            for (ptrdiff_t x = 0; x < columns->count; x += SHRINK_SPAN) {
                const uint8_t *upper = corner + top * source->row_stride + 6 * x;
                ptrdiff_t count = smaller(SHRINK_SPAN, columns->count - x);
                halve_row(upper, source->row_stride, count, out + y * out_row_stride + 3 * x,
                          workspace);
            }
        }
        return;
    }
    shrink_workspace *work = workspace;
    ptrdiff_t taps = (ptrdiff_t)columns->scale + 2;
    ptrdiff_t at_once = smaller(SHRINK_COLUMNS, SHRINK_SPAN / taps);
    int further = (int)((NEARBY / 3 - 1) / (columns->scale + 0.01)); /* pixels within its reach */
    int group = (int)smaller(LANES / 3, 1 + further);
    for (ptrdiff_t done = 0; done < columns->count; done += at_once) {
        ptrdiff_t count = smaller(at_once, columns->count - done);
        ptrdiff_t left = covered(columns, done, source->columns).first;
        ptrdiff_t values = 3 * (covered(columns, done + count - 1, source->columns).stop - left);
        for (ptrdiff_t x = 0; x < count; x++) {
            interval span = covered(columns, done + x, source->columns);
            work->firsts[x] = 3 * (span.first - left);
            int32_t offset = (int32_t)(work->firsts[x] - work->firsts[x - x % group]);
            for (int c = 0; c < 3; c++) work->offsets[3 * x + c] = offset + c;
            for (ptrdiff_t t = 0; t < taps; t++) {
                ptrdiff_t edge = span.first + t;
                double share = share_before(span, edge + 1) - share_before(span, edge);
                float *weights = work->weights + 3 * (count * t + x);
                weights[0] = weights[1] = weights[2] = (float)(share / ROW_WEIGHT);
            }
        }
        store(work->weights + 3 * count * taps, splat(0));
        store(work->offsets + 3 * count, splat(0));
        /* Taps of no weight reach past the sums. */
        ptrdiff_t reach = work->firsts[count - 1] + 3 * taps + 2 * LANES;
        memset(work->sums, 0, sizeof(float) * (size_t)reach);
        for (ptrdiff_t y = 0; y < rows->count; y++) {
            sum_rows(source, rows, covered(rows, y, source->rows), left - columns->source_start,
                     values, work->sums);
            uint8_t *restrict row = out + y * out_row_stride + 3 * done;
            /* Scales under 2 are the usual ones, and a constant unrolls their loop. */
            if (taps == 3)
                sum_columns(work, count, 3, group, row);
            else
                sum_columns(work, count, taps, group, row);
        }
    }
}

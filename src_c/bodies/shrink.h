/* Area averaging: rows are summed into floats, then each output pixel sums its columns. */

enum { SHRINK_SPAN = 2 * BF_MAX_SHRINK, SHRINK_COLUMNS = 512, ROW_WEIGHT = 1 << 16 };

typedef float rgb_vec __attribute__((vector_size(16)));

typedef struct {
    float sums[3 * SHRINK_SPAN + 4];
    float weights[SHRINK_SPAN];
    float pixels[3 * SHRINK_COLUMNS + 1];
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
    int32_t before = 0;
    memset(sums, 0, sizeof(float) * (size_t)values);
    for (ptrdiff_t y = span.first; y < span.stop; y++) {
        const uint8_t *restrict row =
            source->pixels + (y - rows->source_start) * source->row_stride + 3 * left;
        int32_t through = (int32_t)(share_before(span, y + 1) * ROW_WEIGHT + 0.5);
        float weight = (float)(through - before);
        for (ptrdiff_t i = 0; i < values; i++) sums[i] += weight * (float)row[i];
        before = through;
    }
}

static void shrink_area(const bf_image *source, const bf_axis *rows, const bf_axis *columns,
                        uint8_t *out, ptrdiff_t out_row_stride, void *workspace) {
    shrink_workspace *work = workspace;
    ptrdiff_t taps = (ptrdiff_t)columns->scale + 2;
    ptrdiff_t at_once = smaller(SHRINK_COLUMNS, SHRINK_SPAN / taps);
    for (ptrdiff_t done = 0; done < columns->count; done += at_once) {
        ptrdiff_t count = smaller(at_once, columns->count - done);
        ptrdiff_t left = covered(columns, done, source->columns).first;
        ptrdiff_t values = 3 * (covered(columns, done + count - 1, source->columns).stop - left);
        for (ptrdiff_t x = 0; x < count; x++) {
            interval span = covered(columns, done + x, source->columns);
            work->firsts[x] = 3 * (span.first - left);
            for (ptrdiff_t t = 0; t < taps; t++)
                work->weights[x * taps + t] = (float)((share_before(span, span.first + t + 1) -
                                                       share_before(span, span.first + t)) /
                                                      ROW_WEIGHT);
        }
        /* Taps of no weight reach past the sums. */
        memset(work->sums, 0, sizeof(float) * (size_t)(work->firsts[count - 1] + 3 * taps + 1));
        for (ptrdiff_t y = 0; y < rows->count; y++) {
            sum_rows(source, rows, covered(rows, y, source->rows), left - columns->source_start,
                     values, work->sums);
            for (ptrdiff_t x = 0; x < count; x++) {
                rgb_vec pixel = {0.5f, 0.5f, 0.5f, 0.5f}, part;
                for (ptrdiff_t t = 0; t < taps; t++) {
                    memcpy(&part, work->sums + work->firsts[x] + 3 * t, sizeof part);
                    pixel += part * work->weights[x * taps + t];
                }
                memcpy(work->pixels + 3 * x, &pixel, sizeof pixel);
            }
            uint8_t *restrict row = out + y * out_row_stride + 3 * done;
            for (ptrdiff_t i = 0; i < 3 * count; i++) row[i] = (uint8_t)(int32_t)work->pixels[i];
        }
    }
}

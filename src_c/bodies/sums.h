/* Sums over rows of values. Each runs in one fixed order, whatever the batch. */

static void sum_by_code(const float *restrict vectors, const double *restrict weights,
                        const int32_t *restrict codes, ptrdiff_t count, ptrdiff_t dimensions,
                        double *restrict sums) {
    for (ptrdiff_t i = 0; i < count; i++) {
        double *sum = sums + codes[i] * dimensions;
        for (ptrdiff_t d = 0; d < dimensions; d++)
            sum[d] += weights[i] * vectors[i * dimensions + d];
    }
}

static void add_moments(const float *restrict vectors, ptrdiff_t count, ptrdiff_t dimensions,
                        int64_t *restrict sums) {
    for (ptrdiff_t i = 0; i < count; i++)
        for (ptrdiff_t d = 0; d < dimensions; d++) {
            float value = vectors[i * dimensions + d];
            value = fabsf(value) < BF_MOMENT_LIMIT ? value : copysignf(BF_MOMENT_LIMIT, value);
            int32_t units = (int32_t)(value * BF_MOMENT_UNIT + copysignf(0.5f, value));
            sums[d] += units;
            sums[dimensions + d] += (int64_t)units * units;
        }
}

static void project(const float *vectors, ptrdiff_t count, const float *matrix,
                    ptrdiff_t dimensions, ptrdiff_t components, float *out, void *workspace) {
    enum { AT_ONCE = 8 };
    vec *lanes = workspace, *results = lanes + dimensions;
    for (ptrdiff_t first = 0; first < count; first += LANES) {
        gather_rows(vectors, dimensions, first, count, lanes, 1);
        for (ptrdiff_t c = 0; c < components; c += AT_ONCE) {
            vec sums[AT_ONCE] = {{0}};
            for (ptrdiff_t d = 0; d < dimensions; d++)
                UNROLL for (int i = 0; i < AT_ONCE; i++)
                    sums[i] += lanes[d] * matrix[d * components + smaller(c + i, components - 1)];
            UNROLL for (int i = 0; i < AT_ONCE; i++) results[c + i] = sums[i];
        }
        for (ptrdiff_t j = 0; j < smaller(LANES, count - first); j++)
            for (ptrdiff_t c = 0; c < components; c++)
                out[(first + j) * components + c] = ((const float *)results)[c * LANES + j];
    }
}

/* Gabor statistics of patches that wrap around: by Parseval's theorem, each variance is a
 * weighted sum of the patch's power spectrum. */

enum { SPECTRUM_STEP = BF_PATCH + 1 }; /* not a power of two, which would crowd one cache set */

typedef struct {
    pair across[BF_PATCH][SPECTRUM_STEP]; /* [kx][y]: transformed along the rows only */
    vec values[BF_GABOR_VALUES];
    log_table logs;
} wrap_workspace;

_Static_assert(sizeof(wrap_workspace) + ALIGNMENT <= BF_WORKSPACE_BYTES, "workspace too small");

NOINLINE void transform_row(const pair *restrict row, pair *restrict out) {
    fft32(row, out, SPECTRUM_STEP);
}

NOINLINE void transform_column(const pair *restrict column, pair *restrict out) {
    fft32(column, out, 1);
}

/* Add one column of a stain's power spectrum to the variances. A diagonal filter weighs (kx, -ky)
 * as the other diagonal weighs (kx, ky). The axis filters share their envelopes: those that wave
 * down the patch wait in `by_row` until every column is in. */
NOINLINE void add_variances(const filter_bank *bank, int kx, const vec *restrict power,
                            vec (*restrict by_row)[BANDWIDTHS], vec *restrict variances) {
    vec diagonals[SHAPES][2] = {{{0}}}, enveloped[BANDWIDTHS] = {{0}};
    NO_UNROLL for (int ky = 0; ky < HALF_SPECTRUM; ky++) {
        vec up = power[ky], down = power[-ky & (BF_PATCH - 1)], both = up + down;
        UNROLL for (int b = 0; b < BANDWIDTHS; b++) {
            enveloped[b] += both * bank->envelope_power[ky][b];
            by_row[ky][b] += both * bank->envelope_power[kx][b];
        }
        UNROLL for (int shape = 0; shape < SHAPES; shape++) {
            const float *weights = bank->diagonal_power[kx][ky][shape];
            diagonals[shape][0] += up * weights[0];
            diagonals[shape][1] += down * weights[0];
            diagonals[shape][0] += down * weights[1];
            diagonals[shape][1] += up * weights[1];
        }
    }
    UNROLL for (int shape = 0; shape < SHAPES; shape++) {
        variances[4 * shape] += enveloped[shape % BANDWIDTHS] * bank->cosine_power[kx][shape];
        variances[4 * shape + 1] += diagonals[shape][0];
        variances[4 * shape + 3] += diagonals[shape][1];
    }
}

INLINE void add_rows(const filter_bank *bank, vec (*by_row)[BANDWIDTHS], vec *variances) {
    for (int ky = 0; ky < HALF_SPECTRUM; ky++)
        UNROLL for (int shape = 0; shape < SHAPES; shape++)
            variances[4 * shape + 2] +=
                by_row[ky][shape % BANDWIDTHS] * bank->cosine_power[ky][shape];
}

/* Nothing here reads the image, so the `next` patches are fetched meanwhile. */
static void spectrum_statistics(const bf_plan *plan, const uint8_t *const next[LANES],
                                ptrdiff_t stride, wrap_workspace *work) {
    vec *h = work->values, *e = work->values + 2 * BF_FILTERS;
    const filter_bank *bank = bank_of(plan);
    vec h_rows[HALF_SPECTRUM][BANDWIDTHS] = {{{0}}}, e_rows[HALF_SPECTRUM][BANDWIDTHS] = {{{0}}};
    memset(work->values, 0, sizeof work->values);
    for (int kx = 0; kx < HALF_SPECTRUM; kx++) {
        pair column[BF_PATCH], other[BF_PATCH];
        const pair *opposite = column;
        prefetch_patch_row(next, smaller(2 * kx, BF_PATCH - 1) * stride);
        transform_column(work->across[kx], column);
        if (kx % (BF_PATCH / 2)) {
            transform_column(work->across[BF_PATCH - kx], other);
            opposite = other;
        }
        if (kx == 0)
            for (int i = 0; i < BF_FILTERS; i++) {
                h[i] = column[0].h * (plan->gains[i] / (BF_PATCH * BF_PATCH));
                e[i] = column[0].e * (plan->gains[i] / (BF_PATCH * BF_PATCH));
            }
        /* H's spectrum is the conjugate-even part of that of H + iE, and E's the odd part. */
        vec h_power[BF_PATCH], e_power[BF_PATCH];
        for (int ky = 0; ky < BF_PATCH; ky++) {
            pair mirror = opposite[-ky & (BF_PATCH - 1)];
            pair sum = plus(column[ky], mirror), difference = minus(column[ky], mirror);
            h_power[ky] = sum.h * sum.h + difference.e * difference.e;
            e_power[ky] = sum.e * sum.e + difference.h * difference.h;
        }
        if (kx == 0) h_power[0] = e_power[0] = splat(0); /* the mean is no part of the variance */
        prefetch_patch_row(next, smaller(2 * kx + 1, BF_PATCH - 1) * stride);
        add_variances(bank, kx, h_power, h_rows, h + BF_FILTERS);
        add_variances(bank, kx, e_power, e_rows, e + BF_FILTERS);
    }
    add_rows(bank, h_rows, h + BF_FILTERS);
    add_rows(bank, e_rows, e + BF_FILTERS);
}

static void describe_wrap(const bf_plan *plan, const patch_list *patches, float *out,
                          void *workspace) {
    wrap_workspace *work = workspace;
    const log_table *table = tabulate_logs(patches, &work->logs);
    for (ptrdiff_t first = 0; first < patches->count; first += LANES) {
        const uint8_t *starts[LANES], *next[LANES];
        find_patches(patches, first, starts);
        find_patches(patches, first + LANES, next);
        for (int y = 0; y < BF_PATCH; y++) {
            pair row[BF_PATCH];
            unmix_patch_row(starts, y * patches->image->row_stride, table, row, NULL);
            transform_row(row, &work->across[0][y]);
        }
        spectrum_statistics(plan, next, patches->image->row_stride, work);
        scatter_lanes(work->values, BF_GABOR_VALUES, patches->count - first,
                      out + first * BF_GABOR_VALUES, BF_GABOR_VALUES);
    }
}

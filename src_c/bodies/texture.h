/* The texture descriptor, one patch in each lane. It looks at grey optical density at full, half
 * and quarter scale, and nothing in it depends on flips or quarter turns. docs/method.md lists
 * the values. */

enum { HALF = BF_PATCH / 2, QUARTER = BF_PATCH / 4, INNER = HALF - 2, SHAPE_MAPS = 7 };

typedef struct {
    vec full[BF_PATCH * BF_PATCH], half[HALF * HALF], quarter[QUARTER * QUARTER];
    vec detail[HALF * HALF]; /* what halving lost */
    pair stains[HALF * HALF];
    union {
        struct {
            tensor full[341], half[85], quarter[21];
        } tensors;
        vec maps[INNER * INNER][SHAPE_MAPS];
    };
    vec values[BF_TEXTURE_VALUES];
    log_table logs;
} texture_workspace;

_Static_assert(sizeof(texture_workspace) + ALIGNMENT <= BF_WORKSPACE_BYTES, "workspace too small");

INLINE vec mean_of_four(vec a, vec b, vec c, vec d) { return (a + b + (c + d)) * 0.25f; }

NOINLINE void unmix_scales(const uint8_t *const starts[LANES], const uint8_t *const next[LANES],
                           ptrdiff_t stride, const log_table *table, texture_workspace *work) {
    for (int y = 0; y < HALF; y++) {
        pair rows[2][BF_PATCH];
        vec *upper = work->full + 2 * y * BF_PATCH, *lower = upper + BF_PATCH;
        NO_UNROLL for (int i = 0; i < 2; i++) {
            prefetch_patch_row(next, (2 * y + i) * stride);
            unmix_patch_row(starts, (2 * y + i) * stride, table, rows[i], upper + i * BF_PATCH);
        }
        for (int x = 0; x < BF_PATCH; x += 2) {
            const pair *a = rows[0] + x, *b = rows[1] + x;
            int at = y * HALF + x / 2;
            vec mean = mean_of_four(upper[x], upper[x + 1], lower[x], lower[x + 1]);
            work->detail[at] = absolute(upper[x] - mean) + absolute(upper[x + 1] - mean) +
                               (absolute(lower[x] - mean) + absolute(lower[x + 1] - mean));
            work->half[at] = mean;
            work->stains[at] = (pair){mean_of_four(a[0].h, a[1].h, b[0].h, b[1].h),
                                      mean_of_four(a[0].e, a[1].e, b[0].e, b[1].e)};
        }
    }
    for (int y = 0; y < QUARTER; y++)
        for (int x = 0; x < QUARTER; x++) {
            const vec *p = work->half + 2 * y * HALF + 2 * x;
            work->quarter[y * QUARTER + x] = mean_of_four(p[0], p[1], p[HALF], p[HALF + 1]);
        }
}

/* Means of H, E and grey; their slopes on grey; log deviations of H and E. Gives grey's deviation. */
NOINLINE vec colour_values(const texture_workspace *work, vec *out) {
    const float share = 1.0f / (HALF * HALF);
    vec means[3] = {{0}}, squares[3] = {{0}}, products[3] = {{0}};
    for (int i = 0; i < HALF * HALF; i++) {
        means[0] += work->stains[i].h * share;
        means[1] += work->stains[i].e * share;
        means[2] += work->half[i] * share;
    }
    for (int i = 0; i < HALF * HALF; i++) {
        vec offsets[] = {work->stains[i].h - means[0], work->stains[i].e - means[1],
                         work->half[i] - means[2]};
        UNROLL for (int k = 0; k < 3; k++) {
            squares[k] += offsets[k] * offsets[k];
            products[k] += offsets[k] * offsets[2];
        }
    }
    for (int k = 0; k < 3; k++) {
        out[k] = means[k];
        out[3 + k] = products[k] * share / (squares[2] * share + 1e-3f);
        if (k < 2) out[6 + k] = 0.5f * logarithm(squares[k] * share + QUIET);
    }
    return root(squares[2] * share + QUIET);
}

/* Density, slope, Laplacian, ridge strength, blob strength, bend along the slope, and detail. */
INLINE void shape_maps(const vec *p, vec detail, vec maps[SHAPE_MAPS]) {
    gradient g = gradient_at(p, HALF, 0.5f);
    vec gx = g.x * 0.25f, gy = g.y * 0.25f, energy = gx * gx + gy * gy;
    vec across = p[1] + p[-1], down = p[HALF] + p[-HALF], stretch = across - down;
    vec twist = (p[HALF + 1] + p[-HALF - 1] - (p[HALF - 1] + p[-HALF + 1])) * 0.5f;
    maps[0] = p[0];
    maps[1] = root(energy);
    maps[2] = across + down - 4.0f * p[0];
    maps[3] = root(stretch * stretch + twist * twist);
    maps[4] = absolute(maps[2]);
    maps[5] = (stretch * (gx * gx - gy * gy) + 2.0f * twist * gx * gy) / (energy + QUIET);
    maps[6] = detail;
}

/* The maps' means over their deviations, their log deviations, and their correlations. */
NOINLINE vec *shape_values(texture_workspace *work, vec *out) {
    const float share = 1.0f / (INNER * INNER);
    vec means[SHAPE_MAPS] = {{0}}, sums[SHAPE_MAPS][SHAPE_MAPS] = {{{0}}}, inverses[SHAPE_MAPS];
    for (int y = 1; y <= INNER; y++)
        for (int x = 1; x <= INNER; x++) {
            vec maps[SHAPE_MAPS];
            shape_maps(work->half + y * HALF + x, work->detail[y * HALF + x], maps);
            UNROLL for (int k = 0; k < SHAPE_MAPS; k++) {
                work->maps[(y - 1) * INNER + x - 1][k] = maps[k];
                means[k] += maps[k] * share;
            }
        }
    for (int i = 0; i < INNER * INNER; i++) {
        vec offsets[SHAPE_MAPS];
        UNROLL for (int k = 0; k < SHAPE_MAPS; k++) offsets[k] = work->maps[i][k] - means[k];
        UNROLL for (int k = 0; k < SHAPE_MAPS; k++)
            UNROLL for (int j = 0; j < SHAPE_MAPS; j++)
                if (j <= k) sums[k][j] += offsets[k] * offsets[j];
    }
    for (int k = 0; k < SHAPE_MAPS; k++) inverses[k] = inverse_root(sums[k][k] * share + QUIET);
    for (int k = 1; k < SHAPE_MAPS; k++) *out++ = means[k] * inverses[k];
    for (int k = 0; k < SHAPE_MAPS; k++) *out++ = -logarithm(inverses[k]);
    for (int k = 0; k < SHAPE_MAPS; k++)
        for (int j = 0; j < k; j++) *out++ = sums[k][j] * share * inverses[k] * inverses[j];
    return out;
}

NOINLINE vec *pattern_values(const texture_workspace *work, vec threshold, vec *out) {
    pattern_histogram(work->full, BF_PATCH, -threshold, out);
    NO_UNROLL for (int i = 0; i < 2; i++, threshold = -threshold) {
        pattern_histogram(work->half, HALF, -threshold, out + (1 + i) * PATTERN_BINS);
        pattern_histogram(work->quarter, QUARTER, -threshold, out + (3 + i) * PATTERN_BINS);
    }
    return out + 5 * PATTERN_BINS;
}

static vec *orientation_values(texture_workspace *work, vec *out) {
    tensor *full = work->tensors.full, *half = work->tensors.half, *quarter = work->tensors.quarter;
    tensor_pyramid(work->full, BF_PATCH, full);
    out = coherences(full, BF_PATCH, out);
    tensor_pyramid(work->half, HALF, half);
    out = coherences(half, HALF, out);
    tensor_pyramid(work->quarter, QUARTER, quarter);
    out = coherences(quarter, QUARTER, out);
    *out++ = alignment(full, half, 8);
    *out++ = alignment(full, quarter, 4);
    *out++ = alignment(half, quarter, 4);
    *out++ = alignment(full, quarter, 2);
    return out;
}

static void describe_texture(const patch_list *patches, float *out, void *workspace) {
    enum { COLOUR_VALUES = 8 };
    texture_workspace *work = workspace;
    const log_table *table = tabulate_logs(patches, &work->logs);
    for (ptrdiff_t first = 0; first < patches->count; first += LANES) {
        const uint8_t *starts[LANES], *next[LANES];
        find_patches(patches, first, starts);
        find_patches(patches, first + LANES, next);
        unmix_scales(starts, next, patches->image->row_stride, table, work);
        vec deviation = colour_values(work, work->values + BF_TEXTURE_VALUES - COLOUR_VALUES);
        vec *values = pattern_values(work, 0.3f * deviation, work->values);
        shape_values(work, orientation_values(work, values));
        scatter_lanes(work->values, BF_TEXTURE_VALUES, patches->count - first,
                      out + first * BF_TEXTURE_VALUES, BF_TEXTURE_VALUES);
    }
}

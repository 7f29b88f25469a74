/* The kernels that take pixels. */
#include "reference.h"

static void deconvolve_equals_the_reference(const bf_plan *plan) {
    const ptrdiff_t widths[] = {1, 3, 4, 5, 15, 16, 17, 21, 22, 67};
    for (ptrdiff_t w = 0; w < COUNT(widths); w++)
        for (layout kind = PACKED; kind < LAYOUTS; kind++) {
            bf_image image = random_image(3, widths[w], kind);
            ptrdiff_t size = 3 * widths[w];
            float *planes[] = {NEW(float, size), NEW(float, size)};
            CHECK_OK(bf_deconvolve(plan, &image, planes[0], planes[1]));
            for (int stain = 0; stain < 2; stain++) {
                const double *wanted = stain_plane(&image, stain);
                for (ptrdiff_t i = 0; i < size; i++)
                    CHECK(near(planes[stain][i], wanted[i], 1e-5, 1e-5));
            }
        }
}

static void white_has_no_stain(const bf_plan *plan) {
    const uint8_t white[] = {255, 255, 255};
    float h, e;
    CHECK_OK(bf_deconvolve(plan, &(bf_image){white, 1, 1, 3}, &h, &e));
    CHECK(h == 0 && e == 0);
}

static void gains_are_the_sums_of_the_filters(const bf_plan *plan) {
    const double one = 1;
    for (int index = 0; index < BF_FILTERS; index++) {
        gabor filter = gabor_filter(index);
        double sum = response(&filter, &one, 1, 1, 0, 0, BF_CONTINUOUS);
        CHECK(near(plan->gains[index], sum, 1e-6, 1e-7));
    }
}

static void describe_equals_direct_filtering(const bf_plan *plan) {
    const struct {
        ptrdiff_t rows, columns;
        layout kind;
        int32_t position[2];
    } cases[] = {{32, 32, PACKED, {0, 0}}, {69, 101, BOTTOM_UP, {1, 2}}};
    void *workspace = new_workspace(BF_WORKSPACE_BYTES);
    for (ptrdiff_t c = 0; c < COUNT(cases); c++)
        for (bf_boundary boundary = BF_WRAP; boundary <= BF_CONTINUOUS; boundary++) {
            bf_image image = random_image(cases[c].rows, cases[c].columns, cases[c].kind);
            const int32_t *position = cases[c].position;
            float *out = NEW(float, BF_GABOR_VALUES);
            double wanted[BF_GABOR_VALUES];
            CHECK_OK(bf_describe(plan, &image, boundary, position, 1, out, workspace));
            describe_patch(&image, position[0], position[1], boundary, wanted);
            for (int i = 0; i < BF_GABOR_VALUES; i++) CHECK(near(out[i], wanted[i], 1e-3, 1e-5));
        }
}

enum { TEXTURE = BF_CONTINUOUS + 1 };

static bf_status describe(const bf_plan *plan, const bf_image *image, int descriptor,
                          const int32_t *positions, ptrdiff_t count, float *out) {
    void *workspace = new_workspace(BF_WORKSPACE_BYTES);
    if (descriptor == TEXTURE) return bf_texture(plan, image, positions, count, out, workspace);
    return bf_describe(plan, image, (bf_boundary)descriptor, positions, count, out, workspace);
}

static void descriptors_depend_on_neither_the_batch_nor_vbmi(const bf_plan *plan) {
    bf_plan *plain = memcpy(NEW(bf_plan, 1), plan, sizeof *plan);
    plain->has_vbmi = false;
    enum { DOWN = 3, ACROSS = 7, PATCHES = DOWN * ACROSS };
    const ptrdiff_t counts[] = {0, 1, 5, 17};
    for (int descriptor = BF_WRAP; descriptor <= TEXTURE; descriptor++)
        for (layout kind = PACKED; kind < LAYOUTS; kind++) {
            ptrdiff_t values = descriptor == TEXTURE ? BF_TEXTURE_VALUES : BF_GABOR_VALUES;
            ptrdiff_t spare = kind == PADDED ? 3 : 0;
            bf_image image = random_image(DOWN * BF_PATCH + spare, ACROSS * BF_PATCH + spare, kind);
            float *all = NEW(float, PATCHES * values);
            CHECK_OK(describe(plain, &image, descriptor, NULL, PATCHES, all));
            for (ptrdiff_t i = 0; i < PATCHES * values; i++) CHECK(isfinite(all[i]));
            for (ptrdiff_t c = 0; c < COUNT(counts); c++) {
                int32_t *positions = NEW(int32_t, 2 * counts[c]);
                float *some = NEW(float, counts[c] * values);
                for (ptrdiff_t i = 0; i < 2 * counts[c]; i++)
                    positions[i] = random_below(i % 2 ? ACROSS : DOWN);
                CHECK_OK(describe(plan, &image, descriptor, positions, counts[c], some));
                for (ptrdiff_t i = 0; i < counts[c]; i++) {
                    ptrdiff_t place = positions[2 * i] * ACROSS + positions[2 * i + 1];
                    CHECK(same_floats(some + i * values, all + place * values, values));
                }
            }
        }
}

static void texture_holds_the_mean_stains(const bf_plan *plan) {
    enum { MEANS = BF_TEXTURE_VALUES - 8, PIXELS = BF_PATCH * BF_PATCH };
    bf_image image = random_image(BF_PATCH, BF_PATCH, BOTTOM_UP);
    float *out = NEW(float, BF_TEXTURE_VALUES);
    CHECK_OK(describe(plan, &image, TEXTURE, NULL, 1, out));
    for (int stain = 0; stain < 2; stain++) {
        const double *plane = stain_plane(&image, stain);
        double mean = 0;
        for (int i = 0; i < PIXELS; i++) mean += plane[i] / PIXELS;
        CHECK(near(out[MEANS + stain], mean, 1e-4, 1e-5));
    }
}

static void texture_of_a_flat_patch_has_one_pattern(const bf_plan *plan) {
    /* No neighbour is below a pixel, so all eight pass the lowered threshold: bin 8 of 10. */
    bf_image image = random_image(BF_PATCH, BF_PATCH, PACKED);
    float *out = NEW(float, BF_TEXTURE_VALUES);
    memset(pixel_at(&image, 0, 0), 140, 3 * BF_PATCH * BF_PATCH);
    CHECK_OK(describe(plan, &image, TEXTURE, NULL, 1, out));
    for (int bin = 0; bin < 10; bin++) CHECK(near(out[bin], bin == 8, 0, 1e-5));
    for (int i = 0; i < BF_TEXTURE_VALUES; i++) CHECK(isfinite(out[i]));
}

static void texture_ignores_turns_and_the_instruction_set(const bf_plan *plan) {
    bf_image image = random_image(BF_PATCH, BF_PATCH, PADDED);
    bf_image turned = random_image(BF_PATCH, BF_PATCH, PACKED);
    for (int y = 0; y < BF_PATCH; y++)
        for (int x = 0; x < BF_PATCH; x++)
            memcpy(pixel_at(&turned, x, BF_PATCH - 1 - y), pixel_at(&image, y, x), 3);
    bf_plan *baseline = NEW(bf_plan, 1);
    float *out = NEW(float, BF_TEXTURE_VALUES), *wanted = NEW(float, BF_TEXTURE_VALUES);
    CHECK_OK(bf_plan_init(baseline, BF_BASELINE));
    CHECK_OK(describe(baseline, &image, TEXTURE, NULL, 1, wanted));
    CHECK_OK(describe(plan, &turned, TEXTURE, NULL, 1, out));
    for (int i = 0; i < BF_TEXTURE_VALUES; i++) CHECK(near(out[i], wanted[i], 1e-3, 1e-4));
}

static void responses_equal_direct_filtering_strip_by_strip(const bf_plan *plan) {
    const ptrdiff_t shapes[][2] = {{1, 1}, {2, 7}, {35, 17}, {5, 131}};
    void *workspace = new_workspace(BF_WORKSPACE_BYTES);
    for (ptrdiff_t s = 0; s < COUNT(shapes); s++) {
        ptrdiff_t rows = shapes[s][0], columns = shapes[s][1], size = rows * columns;
        float *plane = random_floats(size), *out = NEW(float, BF_FILTERS * size);
        double *exact = NEW(double, size);
        for (ptrdiff_t i = 0; i < size; i++) exact[i] = plane[i];
        for (ptrdiff_t top = 0; top < rows; top += BF_PATCH) {
            ptrdiff_t stop = top + BF_PATCH < rows ? top + BF_PATCH : rows;
            CHECK(isnan(out[top * columns]));
            CHECK_OK(bf_gabor_responses(plan, plane, rows, columns, top, stop, out, workspace));
        }
        for (int index = 0; index < BF_FILTERS; index++) {
            gabor filter = gabor_filter(index);
            for (ptrdiff_t i = 0; i < size; i++) {
                double wanted = response(&filter, exact, rows, columns, i / columns, i % columns,
                                         BF_CONTINUOUS);
                CHECK(near(out[index * size + i], wanted, 1e-4, 1e-5));
            }
        }
    }
}

static void shrink_equals_the_area_average(const bf_plan *plan) {
    const struct {
        ptrdiff_t rows, columns;
        bf_axis down, across;
    } cases[] = {
        {1, 1, {1, 0, 0, 1}, {1, 0, 0, 1}},
        {8, 12, {2, 0, 0, 4}, {4, 0, 0, 3}},
        {23, 31, {3.7, 0, 0, 7}, {1.3, 0, 0, 24}},    /* the last pixels are cut short */
        {14, 19, {2.5, 100, 40, 5}, {3.1, 34, 11, 6}}, /* a part of a larger image */
        {4, 20, {2, 0, 0, 2}, {2, 0, 0, 10}},
        {11, 701, {5.5, 0, 0, 2}, {1.779, 0, 0, 394}}, /* the widest groups of 5 and 4 pixels */
        {3, 701, {1.5, 0, 0, 2}, {1.99, 0, 0, 352}},
        {2, 601, {2, 0, 0, 1}, {1.1, 0, 0, 547}},
        {2, 3 * BF_MAX_SHRINK, {BF_MAX_SHRINK, 0, 0, 1}, {BF_MAX_SHRINK, 0, 0, 3}},
    };
    void *workspace = new_workspace(BF_WORKSPACE_BYTES);
    for (ptrdiff_t c = 0; c < COUNT(cases); c++) {
        const bf_axis *down = &cases[c].down, *across = &cases[c].across;
        bf_image source = random_image(cases[c].rows, cases[c].columns, (layout)(c % LAYOUTS));
        bf_image out = random_image(down->count, across->count, (layout)((c + 2) % LAYOUTS));
        CHECK_OK(bf_shrink_area(plan, &source, down, across, pixel_at(&out, 0, 0), out.row_stride,
                                workspace));
        for (ptrdiff_t y = 0; y < out.rows; y++)
            for (ptrdiff_t i = 0; i < 3 * out.columns; i++) {
                double wanted = area_average(&source, down, across, y, i / 3, (int)(i % 3));
                CHECK(near(pixel_at(&out, y, 0)[i], wanted, 0, 0.51));
            }
    }
}

const test image_tests[] = {TEST(deconvolve_equals_the_reference),
                            TEST(white_has_no_stain),
                            TEST(gains_are_the_sums_of_the_filters),
                            TEST(describe_equals_direct_filtering),
                            TEST(descriptors_depend_on_neither_the_batch_nor_vbmi),
                            TEST(texture_holds_the_mean_stains),
                            TEST(texture_of_a_flat_patch_has_one_pattern),
                            TEST(texture_ignores_turns_and_the_instruction_set),
                            TEST(responses_equal_direct_filtering_strip_by_strip),
                            TEST(shrink_equals_the_area_average),
                            {0}};

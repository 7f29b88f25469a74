/* Bad arguments give a status, and touch nothing out of bounds. */
#include "check.h"

static void plans_name_their_instruction_set(const bf_plan *plan) {
    bf_plan *other = NEW(bf_plan, 1);
    CHECK_OK(bf_plan_init(other, BF_BEST));
    CHECK(other->simd >= plan->simd);
#ifdef __aarch64__
    CHECK(other->simd == BF_NEON);
    CHECK(bf_plan_init(other, BF_AVX2) == BF_UNSUPPORTED);
#else
    CHECK(bf_plan_init(other, BF_NEON) == BF_UNSUPPORTED);
#endif
    CHECK(bf_plan_init(other, (bf_simd)7) == BF_UNSUPPORTED);
    CHECK_REFUSED(bf_plan_init(NULL, BF_BEST));
}

static void every_status_has_its_own_text(const bf_plan *plan) {
    (void)plan;
    for (int a = BF_OK; a <= BF_NOT_FINITE + 1; a++)
        for (int b = BF_OK; b < a; b++)
            CHECK(strcmp(bf_status_text((bf_status)a), bf_status_text((bf_status)b)));
}

static void bad_images_and_patches_are_refused(const bf_plan *plan) {
    bf_image image = random_image(63, 64, PACKED);
    const bf_image *wrong[] = {NULL, &(bf_image){NULL, 32, 32, 96},
                               &(bf_image){image.pixels, -32, 32, 96},
                               &(bf_image){image.pixels, 32, -32, 96}};
    const int32_t outside[][2] = {{1, 0}, {0, 2}, {-1, 0}, {0, -1}, {INT32_MAX, INT32_MAX}};
    float *out = NEW(float, 1);
    void *work = new_workspace(BF_WORKSPACE_BYTES);
    for (ptrdiff_t i = 0; i < COUNT(wrong); i++) {
        CHECK_REFUSED(bf_deconvolve(plan, wrong[i], out, out));
        CHECK_REFUSED(bf_describe(plan, wrong[i], BF_WRAP, NULL, 1, out, work));
        CHECK_REFUSED(bf_texture(plan, wrong[i], NULL, 1, out, work));
        CHECK_REFUSED(bf_quality(plan, wrong[i], NULL, 1, out));
    }
    for (ptrdiff_t i = 0; i < COUNT(outside); i++) {
        CHECK_REFUSED(bf_describe(plan, &image, BF_CONTINUOUS, outside[i], 1, out, work));
        CHECK_REFUSED(bf_texture(plan, &image, outside[i], 1, out, work));
        CHECK_REFUSED(bf_quality(plan, &image, outside[i], 1, out));
    }
    CHECK_REFUSED(bf_deconvolve(NULL, &image, out, out));
    CHECK_REFUSED(bf_deconvolve(plan, &image, NULL, out));
    CHECK_REFUSED(bf_deconvolve(plan, &image, out, NULL));
    CHECK_REFUSED(bf_describe(NULL, &image, BF_WRAP, NULL, 1, out, work));
    CHECK_REFUSED(bf_describe(plan, &image, (bf_boundary)2, NULL, 1, out, work));
    CHECK_REFUSED(bf_describe(plan, &image, BF_WRAP, NULL, 3, out, work));
    CHECK_REFUSED(bf_describe(plan, &image, BF_WRAP, NULL, -1, out, work));
    CHECK_REFUSED(bf_describe(plan, &image, BF_WRAP, NULL, 1, NULL, work));
    CHECK_REFUSED(bf_describe(plan, &image, BF_WRAP, NULL, 1, out, NULL));
    CHECK_REFUSED(bf_texture(NULL, &image, NULL, 1, out, work));
    CHECK_REFUSED(bf_texture(plan, &image, NULL, 3, out, work));
    CHECK_REFUSED(bf_texture(plan, &image, NULL, 1, NULL, work));
    CHECK_REFUSED(bf_texture(plan, &image, NULL, 1, out, NULL));
    CHECK(isnan(*out));
}

static void empty_images_write_nothing(const bf_plan *plan) {
    const ptrdiff_t shapes[][2] = {{0, 0}, {0, 40}, {40, 0}};
    float *out = NEW(float, 1);
    void *work = new_workspace(BF_WORKSPACE_BYTES);
    for (ptrdiff_t s = 0; s < COUNT(shapes); s++) {
        ptrdiff_t rows = shapes[s][0], columns = shapes[s][1];
        bf_image image = {NEW(uint8_t, 1), rows, columns, 3 * columns};
        CHECK_OK(bf_deconvolve(plan, &image, out, out));
        CHECK_OK(bf_describe(plan, &image, BF_WRAP, NULL, 0, out, work));
        CHECK_OK(bf_describe(plan, &image, BF_CONTINUOUS, NULL, 0, out, work));
        CHECK_OK(bf_texture(plan, &image, NULL, 0, out, work));
        CHECK_OK(bf_gabor_responses(plan, NEW(float, 1), rows, columns, 0, rows, out, work));
    }
    CHECK(isnan(*out));
}

static void bad_strips_and_axes_are_refused(const bf_plan *plan) {
    float *plane = random_floats(40), *out = NEW(float, 1);
    void *work = new_workspace(BF_WORKSPACE_BYTES);
    CHECK_REFUSED(bf_gabor_responses(plan, plane, 40, 1, 1, 40, out, work));
    CHECK_REFUSED(bf_gabor_responses(plan, plane, 40, 1, -32, 40, out, work));
    CHECK_REFUSED(bf_gabor_responses(plan, plane, 40, 1, 32, 31, out, work));
    CHECK_REFUSED(bf_gabor_responses(plan, plane, 40, 1, 0, 41, out, work));
    CHECK_REFUSED(bf_gabor_responses(plan, plane, 40, -1, 0, 40, out, work));
    CHECK_REFUSED(bf_gabor_responses(plan, NULL, 40, 1, 0, 40, out, work));
    CHECK_REFUSED(bf_gabor_responses(plan, plane, 40, 1, 0, 40, out, NULL));

    bf_image source = random_image(4, 4, PACKED);
    uint8_t *pixel = NEW(uint8_t, 3);
    const bf_axis good = {4, 0, 0, 1};
    const bf_axis wrong[] = {{0.5, 0, 0, 1}, {NAN, 0, 0, 1}, {BF_MAX_SHRINK + 1, 0, 0, 1},
                             {2, 0, 0, 0},   {2, 0, 0, 3},   {2, 2, 0, 1},
                             {2, -1, 0, 1},  {2, 0, -1, 2}};
    for (ptrdiff_t i = 0; i < COUNT(wrong); i++) {
        CHECK_REFUSED(bf_shrink_area(plan, &source, &wrong[i], &good, pixel, 3, work));
        CHECK_REFUSED(bf_shrink_area(plan, &source, &good, &wrong[i], pixel, 3, work));
    }
    CHECK_REFUSED(bf_shrink_area(plan, NULL, &good, &good, pixel, 3, work));
    CHECK_REFUSED(bf_shrink_area(plan, &source, NULL, &good, pixel, 3, work));
    CHECK_REFUSED(bf_shrink_area(plan, &source, &good, &good, NULL, 3, work));
}

static void bad_vectors_and_codes_are_refused(const bf_plan *plan) {
    float *one = random_floats(1), *out = NEW(float, 1);
    double *sum = NEW(double, 1);
    int32_t *code = NEW(int32_t, 1);
    void *work = new_workspace(BF_WORKSPACE_BYTES);
    CHECK_REFUSED(bf_assign(plan, one, -1, one, 1, 1, code, work));
    CHECK_REFUSED(bf_assign(plan, one, 1, one, 0, 1, code, work));
    CHECK_REFUSED(bf_assign(plan, one, 1, one, 1, 0, code, work));
    CHECK_REFUSED(bf_assign(plan, one, 1, NULL, 1, 1, code, work));
    CHECK_REFUSED(bf_assign(plan, one, 1, one, 1, 1, code, NULL));
    CHECK_REFUSED(bf_project(plan, one, 1, one, BF_MAX_PROJECTED + 1, 1, out, work));
    CHECK_REFUSED(bf_project(plan, one, 1, one, 1, BF_MAX_PROJECTED + 1, out, work));
    CHECK_REFUSED(bf_project(plan, one, 1, one, 1, 0, out, work));
    CHECK_REFUSED(bf_project(plan, one, 1, NULL, 1, 1, out, work));
    CHECK_REFUSED(bf_add_moments(plan, one, -1, 1, NEW(int64_t, 2)));
    CHECK_REFUSED(bf_add_moments(plan, one, 1, 1, NULL));
    CHECK_REFUSED(bf_sum_by_code(plan, one, &(double){1}, &(int32_t){1}, 1, 1, 1, sum));
    CHECK_REFUSED(bf_sum_by_code(plan, one, &(double){1}, &(int32_t){-1}, 1, 1, 1, sum));
    CHECK_REFUSED(bf_sum_by_code(plan, one, NULL, &(int32_t){0}, 1, 1, 1, sum));

    const int16_t first = 0, second = 1;
    const int32_t origin[] = {0, 0}, outside[] = {0, 1};
    CHECK_REFUSED(bf_window_frequencies(&second, 1, 1, origin, 1, 1, 1, out));
    CHECK_REFUSED(bf_window_frequencies(&first, 1, 1, outside, 1, 1, 1, out));
    CHECK_REFUSED(bf_window_frequencies(&first, 1, 1, origin, 1, 0, 1, out));
    CHECK_REFUSED(bf_window_frequencies(&first, 1, 1, origin, 1, 1, 0, out));
    CHECK_REFUSED(bf_window_frequencies(&first, 1, 1, NULL, 1, 1, 1, out));
}

const test argument_tests[] = {TEST(plans_name_their_instruction_set),
                               TEST(every_status_has_its_own_text),
                               TEST(bad_images_and_patches_are_refused),
                               TEST(empty_images_write_nothing),
                               TEST(bad_strips_and_axes_are_refused),
                               TEST(bad_vectors_and_codes_are_refused),
                               {0}};

/* The kernels that take vectors and codes. */
#include "check.h"

static double squared_distance(const float *a, const float *b, ptrdiff_t dimensions) {
    double sum = 0;
    for (ptrdiff_t d = 0; d < dimensions; d++) sum += ((double)a[d] - b[d]) * ((double)a[d] - b[d]);
    return sum;
}

static bf_status assign(const bf_plan *plan, const float *vectors, ptrdiff_t count,
                        const float *codebook, ptrdiff_t words, ptrdiff_t dimensions,
                        int32_t *codes) {
    void *workspace = new_workspace(bf_assign_workspace(words, dimensions));
    return bf_assign(plan, vectors, count, codebook, words, dimensions, codes, workspace);
}

static void assign_equals_brute_force(const bf_plan *plan) {
    const ptrdiff_t shapes[][3] = {{0, 2, 2},   {1, 1, 1},     {7, 3, 2},   {49, 9, 15},
                                   {48, 8, 16}, {101, 128, 96}, {17, 33, 257}};
    for (ptrdiff_t s = 0; s < COUNT(shapes); s++) {
        ptrdiff_t count = shapes[s][0], words = shapes[s][1], size = shapes[s][2];
        float *vectors = random_floats(count * size), *codebook = random_floats(words * size);
        int32_t *codes = NEW(int32_t, count);
        CHECK_OK(assign(plan, vectors, count, codebook, words, size, codes));
        for (ptrdiff_t i = 0; i < count; i++) {
            CHECK(codes[i] >= 0 && codes[i] < words);
            const float *vector = vectors + i * size;
            double chosen = squared_distance(vector, codebook + codes[i] * size, size);
            for (ptrdiff_t word = 0; word < words; word++)
                CHECK(chosen <= squared_distance(vector, codebook + word * size, size) * 1.00001);
        }
    }
}

static void assign_gives_ties_to_the_lowest(const bf_plan *plan) {
    const float codebook[] = {9, 4, 1, 4, 1, 9, 1, 4, 9, 1, 4}, vectors[] = {0, 4.5f, 20};
    int32_t *codes = NEW(int32_t, 3);
    CHECK_OK(assign(plan, vectors, 3, codebook, COUNT(codebook), 1, codes));
    CHECK(codes[0] == 2 && codes[1] == 1 && codes[2] == 0);
}

static void assign_reports_what_is_not_finite(const bf_plan *plan) {
    const float wrong[] = {NAN, INFINITY, -INFINITY};
    for (ptrdiff_t i = 0; i < COUNT(wrong); i++) {
        float *good = random_floats(21 * 3), *bad = random_floats(21 * 3);
        bad[20 * 3 + 1] = wrong[i];
        CHECK(assign(plan, bad, 21, good, 21, 3, NEW(int32_t, 21)) == BF_NOT_FINITE);
        CHECK(assign(plan, good, 21, bad, 21, 3, NEW(int32_t, 21)) == BF_NOT_FINITE);
    }
}

static void project_equals_the_matrix_product(const bf_plan *plan) {
    const ptrdiff_t shapes[][3] = {
        {0, 1, 1},     {1, 1, 1}, {5, 3, 9}, {33, 117, 16}, {2, 5, BF_MAX_PROJECTED},
        {17, BF_MAX_PROJECTED, 3}};
    void *workspace = new_workspace(BF_WORKSPACE_BYTES);
    for (ptrdiff_t s = 0; s < COUNT(shapes); s++) {
        ptrdiff_t count = shapes[s][0], size = shapes[s][1], components = shapes[s][2];
        float *vectors = random_floats(count * size), *matrix = random_floats(size * components);
        float *out = NEW(float, count * components);
        CHECK_OK(bf_project(plan, vectors, count, matrix, size, components, out, workspace));
        for (ptrdiff_t i = 0; i < count; i++)
            for (ptrdiff_t c = 0; c < components; c++) {
                double wanted = 0;
                for (ptrdiff_t d = 0; d < size; d++)
                    wanted += (double)vectors[i * size + d] * matrix[d * components + c];
                CHECK(near(out[i * components + c], wanted, 1e-4, 1e-4));
            }
    }
}

static void moments_are_rounded_clipped_and_added(const bf_plan *plan) {
    enum { SIZE = 19 };
    const int64_t unit = BF_MOMENT_UNIT, limit = BF_MOMENT_LIMIT * unit;
    const float rows[] = {1.5f, -2.6f / BF_MOMENT_UNIT, -1e30f};
    float *vectors = NEW(float, 3 * SIZE);
    int64_t *sums = NEW(int64_t, 2 * SIZE);
    for (int i = 0; i < 3 * SIZE; i++) vectors[i] = rows[i / SIZE];
    for (int i = 0; i < 2 * SIZE; i++) sums[i] = i;
    CHECK_OK(bf_add_moments(plan, vectors, 3, SIZE, sums));
    for (int d = 0; d < SIZE; d++) {
        CHECK(sums[d] == d + 3 * unit / 2 - 3 - limit);
        CHECK(sums[SIZE + d] == SIZE + d + 9 * unit * unit / 4 + 9 + limit * limit);
    }
    vectors[0] = NAN;
    sums[SIZE] = 0;
    CHECK_OK(bf_add_moments(plan, vectors, 1, SIZE, sums));
    CHECK(sums[SIZE] == limit * limit);
}

static void sums_by_code_are_weighted_and_added(const bf_plan *plan) {
    enum { SIZE = 19 };
    const double weights[] = {2, 0.5, -1};
    const int32_t codes[] = {2, 0, 2};
    float *vectors = random_floats(3 * SIZE);
    double *sums = NEW(double, 3 * SIZE);
    for (int i = 0; i < 3 * SIZE; i++) sums[i] = 1;
    CHECK_OK(bf_sum_by_code(plan, vectors, weights, codes, 3, 3, SIZE, sums));
    for (int d = 0; d < SIZE; d++) {
        CHECK(near(sums[d], 1 + 0.5 * vectors[SIZE + d], 0, 1e-14));
        CHECK(sums[SIZE + d] == 1);
        CHECK(near(sums[2 * SIZE + d], 1 + 2.0 * vectors[d] - vectors[2 * SIZE + d], 0, 1e-14));
    }
}

static void windows_count_their_kept_patches(const bf_plan *plan) {
    const int16_t grid[] = {0, 1, 2,
                            0, 0, -1,
                            2, -1, -1};
    const int32_t corners[] = {0, 0, 1, 0, 0, 2, 2, 1};
    const double wanted[] = {0.75, 0.25, 0, 2.0 / 3, 0, 1.0 / 3, 0, 0, 1, 0, 0, 0};
    int16_t *codes = memcpy(allocate(sizeof grid), grid, sizeof grid);
    float *out = NEW(float, COUNT(wanted));
    (void)plan;
    CHECK_OK(bf_window_frequencies(codes, 3, 3, corners, 4, 2, 3, out));
    for (ptrdiff_t i = 0; i < COUNT(wanted); i++) CHECK(near(out[i], wanted[i], 0, 1e-7));
}

const test vector_tests[] = {TEST(assign_equals_brute_force),
                             TEST(assign_gives_ties_to_the_lowest),
                             TEST(assign_reports_what_is_not_finite),
                             TEST(project_equals_the_matrix_product),
                             TEST(moments_are_rounded_clipped_and_added),
                             TEST(sums_by_code_are_weighted_and_added),
                             TEST(windows_count_their_kept_patches),
                             {0}};

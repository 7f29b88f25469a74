/* Runs every test on every instruction set that the machine has. */
#include <stdio.h>

#include "check.h"

static void *allocations[4096];
static int allocated;
static uint64_t seed;
static bool failing;

void fail(const char *file, int line, const char *condition) {
    printf("%s:%d: %s\n", file, line, condition);
    failing = true;
}

void *allocate(size_t bytes) {
    void *memory = malloc(bytes);
    if (!memory || allocated == COUNT(allocations)) abort();
    return allocations[allocated++] = memset(memory, 0xff, bytes);
}

void *new_workspace(size_t bytes) { return NEW(char, bytes + 1) + 1; }

int random_below(int stop) {
    seed = seed * 6364136223846793005u + 1442695040888963407u;
    return (int)((seed >> 33) % (uint64_t)stop);
}

float *random_floats(ptrdiff_t count) {
    float *values = NEW(float, count);
    for (ptrdiff_t i = 0; i < count; i++) values[i] = (float)(random_below(20001) - 10000) / 10000;
    return values;
}

bf_image random_image(ptrdiff_t rows, ptrdiff_t columns, layout kind) {
    ptrdiff_t stride = 3 * columns + (kind == PACKED ? 0 : 5), last_row = (rows - 1) * stride;
    uint8_t *pixels = NEW(uint8_t, last_row + 3 * columns);
    for (ptrdiff_t i = 0; i < last_row + 3 * columns; i++) pixels[i] = (uint8_t)random_below(256);
    if (kind == BOTTOM_UP) return (bf_image){pixels + last_row, rows, columns, -stride};
    return (bf_image){pixels, rows, columns, stride};
}

int main(void) {
    static const char *const names[] = {"", "baseline", "avx2", "avx512", "neon"};
    const test *const lists[] = {image_tests, vector_tests, network_tests, argument_tests};
    static bf_plan plan;
    int passed = 0, failed = 0;
    for (bf_simd simd = BF_BASELINE; simd <= BF_NEON; simd++) {
        if (bf_plan_init(&plan, simd) != BF_OK) continue;
        printf("testing %s\n", names[simd]);
        for (ptrdiff_t i = 0; i < COUNT(lists); i++)
            for (const test *each = lists[i]; each->name; each++) {
                failing = false;
                seed = 1;
                each->run(&plan);
                while (allocated) free(allocations[--allocated]);
                if (failing) printf("FAILED %s\n", each->name);
                failed += failing;
                passed += !failing;
            }
    }
    printf("%d passed, %d failed\n", passed, failed);
    return failed || !passed;
}

/* What the C tests share. Every buffer is on the heap at its exact size, so that AddressSanitizer
 * sees one byte too many. */
#ifndef CHECK_H
#define CHECK_H

#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "braffast.h"

#define COUNT(array) ((ptrdiff_t)(sizeof(array) / sizeof *(array)))

/* These end the test at its first failure. */
#define CHECK(condition)                          \
    do {                                          \
        if (!(condition)) {                       \
            fail(__FILE__, __LINE__, #condition); \
            return;                               \
        }                                         \
    } while (0)
#define CHECK_OK(call) CHECK((call) == BF_OK)
#define CHECK_REFUSED(call) CHECK((call) == BF_BAD_ARGUMENT)

void fail(const char *file, int line, const char *condition);

/* Filled with NaN, and freed when the test ends. */
void *allocate(size_t bytes);
#define NEW(type, count) ((type *)allocate(sizeof(type) * (size_t)(count)))

/* It starts at an odd address, and ends where its allocation does. */
void *new_workspace(size_t bytes);

/* From 0 up to `stop`; every test gets the same sequence. */
int random_below(int stop);
float *random_floats(ptrdiff_t count);

typedef enum { PACKED, PADDED, BOTTOM_UP, LAYOUTS } layout;
bf_image random_image(ptrdiff_t rows, ptrdiff_t columns, layout kind);

static inline uint8_t *pixel_at(const bf_image *image, ptrdiff_t y, ptrdiff_t x) {
    return (uint8_t *)image->pixels + y * image->row_stride + 3 * x;
}

static inline bool near(double value, double wanted, double relative, double absolute) {
    return fabs(value - wanted) <= absolute + relative * fabs(wanted);
}

static inline bool same_floats(const float *a, const float *b, ptrdiff_t count) {
    return memcmp(a, b, sizeof(float) * (size_t)count) == 0;
}

typedef struct {
    const char *name;
    void (*run)(const bf_plan *plan);
} test;

#define TEST(function) {#function, function}

/* Each list ends with a null name. */
extern const test image_tests[], vector_tests[], network_tests[], argument_tests[];

#endif

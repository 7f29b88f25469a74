/* What the dispatcher, the filter bank and the kernel bodies share. */
#ifndef BRAFFAST_INTERNAL_H
#define BRAFFAST_INTERNAL_H

#include <math.h>
#include <stdbool.h>
#include <string.h>

#include "braffast.h"
#include "network_plan.h"

/* Fuse multiplies with adds, which -std=c11 turns off, so that the build needs no flag for it. */
#ifdef __clang__
#pragma clang fp contract(fast)
#else
#pragma GCC optimize("fp-contract=fast")
#endif

#if defined(__x86_64__) || defined(_M_X64)
#define BF_X86 1
#endif

/* Whether the build has a network kernel for dot product instructions. */
#if defined(BF_X86) || (defined(__aarch64__) && (defined(__linux__) || defined(__APPLE__)))
#define BF_DOT_PRODUCT 1
#endif

enum {
    FREQUENCIES = 3,
    BANDWIDTHS = 2,
    SHAPES = FREQUENCIES * BANDWIDTHS, /* each comes in four orientations */
    NARROW_RADIUS = 3,
    WIDE_DIAGONAL_RADIUS = 7,
    WIDE_AXIS_RADIUS = 9,
    HALF_SPECTRUM = BF_PATCH / 2 + 1,
    ALIGNMENT = 64,
    ASSIGN_MOST_VECTORS = 48,
    ASSIGN_MOST_WORDS = 8
};

/* The taps from the centre outwards; the other half is the same, or negated for a sine. */
typedef float half_taps[WIDE_AXIS_RADIUS + 1];

/* A bandwidth's one-dimensional filters. All but the bare envelope come in each frequency. */
enum { AXIS_COSINE = 0, GAUSSIAN = 3, DIAGONAL_COSINE = 4, DIAGONAL_SINE = 7, WAVES = 10 };

typedef struct {
    half_taps taps[BANDWIDTHS][WAVES];
    /* What the power at (kx, ky), both from 0, adds to a variance. An axis filter's weight is
     * cosine_power along its axis times envelope_power across it. */
    float envelope_power[HALF_SPECTRUM][BANDWIDTHS];
    float cosine_power[HALF_SPECTRUM][SHAPES];
    float diagonal_power[HALF_SPECTRUM][HALF_SPECTRUM][SHAPES][2];
} filter_bank;

_Static_assert(sizeof(filter_bank) <= sizeof(((bf_plan *)0)->tables), "the plan holds the bank");

static inline const filter_bank *bank_of(const bf_plan *plan) {
    return (const filter_bank *)plan->tables;
}

static inline int filter_index(int frequency, int bandwidth, int orientation) {
    return (frequency * BANDWIDTHS + bandwidth) * 4 + orientation;
}

static inline ptrdiff_t smaller(ptrdiff_t a, ptrdiff_t b) { return a < b ? a : b; }

static inline ptrdiff_t round_up(ptrdiff_t value, ptrdiff_t step) {
    return (value + step - 1) / step * step;
}

typedef struct {
    const bf_image *image;
    const int32_t *positions;
    ptrdiff_t count;
    bool has_vbmi;
} patch_list;

typedef void network_kernel(network_plan *, const bf_image *, const int32_t *, const uint16_t *,
                            ptrdiff_t, float *);

typedef struct {
    void (*deconvolve)(const bf_image *, float *, float *);
    void (*describe_wrap)(const bf_plan *, const patch_list *, float *, void *);
    void (*describe_continuous)(const bf_plan *, const patch_list *, float *, void *);
    void (*gabor_responses)(const bf_plan *, const float *, ptrdiff_t, ptrdiff_t, ptrdiff_t,
                            ptrdiff_t, float *, void *);
    void (*describe_texture)(const patch_list *, float *, void *);
    bool (*assign)(const float *, ptrdiff_t, const float *, ptrdiff_t, ptrdiff_t, int32_t *,
                   void *);
    void (*project)(const float *, ptrdiff_t, const float *, ptrdiff_t, ptrdiff_t, float *, void *);
    void (*sum_by_code)(const float *, const double *, const int32_t *, ptrdiff_t, ptrdiff_t,
                        double *);
    void (*add_moments)(const float *, ptrdiff_t, ptrdiff_t, int64_t *);
    void (*shrink_area)(const bf_image *, const bf_axis *, const bf_axis *, uint8_t *, ptrdiff_t,
                        void *);
    void (*measure_quality)(const patch_list *, float *);
    network_kernel *run_network;
} kernel_table;

extern const kernel_table bf_kernels_baseline, bf_kernels_avx2, bf_kernels_avx512;
extern network_kernel *const bf_network_by_dot_product;

void bf_fill_filter_bank(bf_plan *plan);

bf_status bf_count_windows(const int16_t *codes, ptrdiff_t rows, ptrdiff_t columns,
                           const int32_t *corners, ptrdiff_t count, ptrdiff_t size,
                           ptrdiff_t words, float *out);

#endif

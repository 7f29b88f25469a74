/* braffast kernels: H&E deconvolution, Gabor statistics and texture per patch, a convolutional
 * network in 8-bit integers, nearest codewords.
 *
 * The caller owns every buffer; nothing is allocated and there is no global state. Any number of
 * threads may share one bf_plan, each with a workspace of its own. Outputs must not overlap inputs.
 * On one instruction set, a result does not depend on how the work is cut into calls.
 * Rows come before columns. Strides count elements of the array's own type.
 */
#ifndef BRAFFAST_H
#define BRAFFAST_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
    BF_PATCH = 32,                /* side of a patch, in pixels */
    BF_FILTERS = 24,              /* by frequency, then bandwidth, then orientation */
    BF_GABOR_VALUES = 96,         /* 24 means and 24 variances of H, then of E */
    BF_TEXTURE_VALUES = 117,      /* local patterns, orientation, curvature and colour */
    BF_WINDOW = 4,                /* side of what a network sees at once, in patches */
    BF_CHANNEL_GROUP = 32,        /* a layer's channels come in groups of this many */
    BF_MAX_LAYERS = 16,
    BF_MOMENT_UNIT = 1 << 12,     /* bf_add_moments counts in steps of one over this */
    BF_MOMENT_LIMIT = 32,         /* and clips values to plus or minus this */
    BF_MAX_PROJECTED = 2048,      /* most dimensions and components of bf_project */
    BF_MAX_SHRINK = 8192,         /* largest scale of bf_shrink_area */
    BF_WORKSPACE_BYTES = 1 << 19  /* at any alignment; its contents do not matter */
};

typedef enum {
    BF_OK = 0,
    BF_BAD_ARGUMENT = 1, /* a null pointer, or a size or position out of range */
    BF_UNSUPPORTED = 2,  /* this processor or build lacks the instruction set */
    BF_NOT_FINITE = 3    /* bf_assign met NaN, infinity or a distance past float32 */
} bf_status;

typedef enum { BF_BEST = 0, BF_BASELINE = 1, BF_AVX2 = 2, BF_AVX512 = 3, BF_NEON = 4 } bf_simd;

typedef enum {
    BF_WRAP = 0,      /* each patch is filtered alone and wraps around */
    BF_CONTINUOUS = 1 /* the whole image is filtered, mirrored at its edge */
} bf_boundary;

/* 8-bit RGB, packed within a row. row_stride may be negative. */
typedef struct {
    const uint8_t *pixels;
    ptrdiff_t rows, columns, row_stride;
} bf_image;

/* The instruction set and the filter bank. Fill it once with bf_plan_init. */
typedef struct {
    bf_simd simd;               /* the one chosen, never BF_BEST */
    float gains[BF_FILTERS];    /* each filter's response to a flat plane of ones */
    float tables[12286];        /* private */
    int has_dot_product;        /* private */
    int has_vbmi;               /* private */
} bf_plan;

const char *bf_status_text(bf_status status);

bf_status bf_plan_init(bf_plan *plan, bf_simd simd);

/* Stain concentrations. haematoxylin and eosin each take rows x columns floats. */
bf_status bf_deconvolve(const bf_plan *plan, const bf_image *image, float *haematoxylin,
                        float *eosin);

/* Describe `count` patches. `positions` holds their (row, column) pairs on the patch grid; NULL
 * means the first `count` in reading order. Patch i goes to out + i * BF_GABOR_VALUES. */
bf_status bf_describe(const bf_plan *plan, const bf_image *image, bf_boundary boundary,
                      const int32_t *positions, ptrdiff_t count, float *out, void *workspace);

/* The same for the texture descriptor. Patch i goes to out + i * BF_TEXTURE_VALUES. */
bf_status bf_texture(const bf_plan *plan, const bf_image *image, const int32_t *positions,
                     ptrdiff_t count, float *out, void *workspace);

/* A convolution, over (kernel - stride + 1) / 2 cells of zeros around the window. */
typedef struct {
    int32_t channels; /* a multiple of BF_CHANNEL_GROUP, up to 1024 */
    int32_t kernel;   /* up to 8; the first layer's is 4 or 8 */
    int32_t stride;   /* up to `kernel`; the product of all strides is BF_PATCH */
} bf_layer;

/* Its input is (255 - pixel) / 2. A layer gives (sum + bias) * scale for each channel, cut to a
 * whole number from 0 to 127; the last layer's results are not cut. The arrays
 * hold one layer after another. A channel's weights run by row, column and input channel, and are
 * stored four at a time: [group of channels][four weights][channel of the group][4]. */
typedef struct {
    const bf_layer *layers;
    ptrdiff_t layer_count;
    const int8_t *weights;
    const int32_t *biases;
    const float *scales;
} bf_network;

/* Run a network on `count` windows, with the same bits on every instruction set. `corners` holds
 * their top left (row, column) on the patch grid. Bit BF_WINDOW * row + column of kept[i] says that
 * this patch of window i counts; one must. The others are never read, and may lie off the image.
 * `out` gets the last layer's channels for each kept patch: window by window, in reading order. A
 * network whose maps of one window do not fit the workspace is a bad argument. */
bf_status bf_run_network(const bf_plan *plan, const bf_network *network, const bf_image *image,
                         const int32_t *corners, const uint16_t *kept, ptrdiff_t count, float *out,
                         void *workspace);

/* Four measures of green in each quadrant of these patches, less a patch's outer 3 px: the mean
 * square of its second differences at a step of 1 px (clipped at 49) and of 3 px (in twos, clipped
 * at 98), its mean and its maximum. `out` is 4 measures x 4 quadrants in reading order x count. */
bf_status bf_quality(const bf_plan *plan, const bf_image *image, const int32_t *positions,
                     ptrdiff_t count, float *out);

/* Filter a packed rows x columns plane, mirrored at its edge. `out` holds BF_FILTERS such planes,
 * of which rows first_row up to stop_row are written. first_row is a multiple of BF_PATCH. */
bf_status bf_gabor_responses(const bf_plan *plan, const float *plane, ptrdiff_t rows,
                             ptrdiff_t columns, ptrdiff_t first_row, ptrdiff_t stop_row,
                             float *out, void *workspace);

/* The workspace that bf_assign needs, in bytes. */
size_t bf_assign_workspace(ptrdiff_t words, ptrdiff_t dimensions);

/* The index of the nearest codeword to each vector; ties go to the lowest. Both are packed. */
bf_status bf_assign(const bf_plan *plan, const float *vectors, ptrdiff_t count,
                    const float *codebook, ptrdiff_t words, ptrdiff_t dimensions, int32_t *codes,
                    void *workspace);

/* out = vectors x matrix, where `matrix` is dimensions x components. */
bf_status bf_project(const bf_plan *plan, const float *vectors, ptrdiff_t count,
                     const float *matrix, ptrdiff_t dimensions, ptrdiff_t components, float *out,
                     void *workspace);

/* Add each dimension's values to sums[d] and their squares to sums[dimensions + d], rounded to
 * whole units so that the order of calls does not matter. The sums hold 2^28 vectors. */
bf_status bf_add_moments(const bf_plan *plan, const float *vectors, ptrdiff_t count,
                         ptrdiff_t dimensions, int64_t *sums);

/* sums[codes[i]] += weights[i] * vectors[i], in order. `sums` is words x dimensions. */
bf_status bf_sum_by_code(const bf_plan *plan, const float *vectors, const double *weights,
                         const int32_t *codes, ptrdiff_t count, ptrdiff_t words,
                         ptrdiff_t dimensions, double *sums);

/* Code frequencies in `count` windows of size x size patches. `codes` is a packed rows x columns
 * grid, negative where a patch was dropped; `corners` holds each window's top left (row, column).
 * `out` is count x words. */
bf_status bf_window_frequencies(const int16_t *codes, ptrdiff_t rows, ptrdiff_t columns,
                                const int32_t *corners, ptrdiff_t count, ptrdiff_t size,
                                ptrdiff_t words, float *out);

/* One axis of bf_shrink_area. Output pixel i averages the interval [i, i + 1) * scale of the
 * large image, as far as the source holds it. */
typedef struct {
    double scale;           /* from 1 to BF_MAX_SHRINK */
    ptrdiff_t source_start; /* where the source begins in the large image */
    ptrdiff_t start, count; /* the output pixels wanted */
} bf_axis;

/* Area averaging of a part of a large image into rows->count x columns->count RGB pixels. */
bf_status bf_shrink_area(const bf_plan *plan, const bf_image *source, const bf_axis *rows,
                         const bf_axis *columns, uint8_t *out, ptrdiff_t out_row_stride,
                         void *workspace);

#ifdef __cplusplus
}
#endif
#endif

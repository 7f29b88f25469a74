/* The public functions: check the arguments, then call the chosen instruction set's kernel. */
#include "internal.h"

#ifdef BF_X86
#include <cpuid.h>

static bool has_all(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

static bf_simd best_simd(void) {
    unsigned a, b, c, d, saved_registers;
    if (!__get_cpuid(1, &a, &b, &c, &d) || !has_all(c, bit_OSXSAVE | bit_AVX | bit_FMA))
        return BF_BASELINE;
    /* The processor may have registers that the operating system does not save. */
    __asm__("xgetbv" : "=a"(saved_registers), "=d"(d) : "c"(0));
    if (!has_all(saved_registers, 0x06) || !__get_cpuid_count(7, 0, &a, &b, &c, &d) ||
        !has_all(b, bit_AVX2))
        return BF_BASELINE;
    bool avx512 = has_all(saved_registers, 0xe6) &&
                  has_all(b, bit_AVX512F | bit_AVX512DQ | bit_AVX512BW | bit_AVX512VL);
    return avx512 ? BF_AVX512 : BF_AVX2;
}

static bool has_vbmi(void) {
    unsigned a, b, c, d;
    return __get_cpuid_count(7, 0, &a, &b, &c, &d) && has_all(c, bit_AVX512VBMI);
}

static bool has_dot_product(bf_simd simd) {
    unsigned a, b, c, d;
    return simd == BF_AVX512 && __get_cpuid_count(7, 0, &a, &b, &c, &d) &&
           has_all(c, bit_AVX512VNNI);
}

static bool can_run(bf_simd simd) { return simd >= BF_BASELINE && simd <= best_simd(); }

static const kernel_table *kernels(const bf_plan *plan) {
    if (plan->simd == BF_AVX512) return &bf_kernels_avx512;
    return plan->simd == BF_AVX2 ? &bf_kernels_avx2 : &bf_kernels_baseline;
}
#else
#if defined(BF_DOT_PRODUCT) && defined(__linux__)
#include <sys/auxv.h>
#endif

/* NEON is part of every 64-bit ARM processor, so there the baseline build is the NEON build. */
static bf_simd best_simd(void) {
#ifdef __ARM_NEON
    return BF_NEON;
#else
    return BF_BASELINE;
#endif
}

static bool has_vbmi(void) { return false; }

static bool has_dot_product(bf_simd simd) {
#if defined(BF_DOT_PRODUCT) && defined(__linux__)
    enum { ASIMDDP = 1 << 20 }; /* older C libraries do not name this bit */
    return simd == BF_NEON && (getauxval(AT_HWCAP) & ASIMDDP);
#elif defined(BF_DOT_PRODUCT) /* every Apple processor that runs macOS */
    return simd == BF_NEON;
#else
    (void)simd;
    return false;
#endif
}

static bool can_run(bf_simd simd) { return simd == BF_BASELINE || simd == best_simd(); }

static const kernel_table *kernels(const bf_plan *plan) {
    (void)plan;
    return &bf_kernels_baseline;
}
#endif

static void *aligned(void *workspace) {
    return (char *)workspace + (-(uintptr_t)workspace & (ALIGNMENT - 1));
}

static bool is_image(const bf_image *image) {
    return image && image->pixels && image->rows >= 0 && image->columns >= 0;
}

static bool are_on_grid(const int32_t *positions, ptrdiff_t count, ptrdiff_t rows,
                        ptrdiff_t columns) {
    for (ptrdiff_t i = 0; i < count; i++) {
        int32_t row = positions[2 * i], column = positions[2 * i + 1];
        if (row < 0 || row >= rows || column < 0 || column >= columns) return false;
    }
    return count >= 0;
}

static bool is_patch_list(const patch_list *patches) {
    if (!is_image(patches->image)) return false;
    ptrdiff_t rows = patches->image->rows / BF_PATCH, columns = patches->image->columns / BF_PATCH;
    if (patches->positions) return are_on_grid(patches->positions, patches->count, rows, columns);
    return patches->count >= 0 && patches->count <= rows * columns;
}

/* Each window must keep a patch, and every kept patch must lie on the image. */
static bool are_windows(const bf_image *image, const int32_t *corners, const uint16_t *kept,
                        ptrdiff_t count) {
    ptrdiff_t rows = image->rows / BF_PATCH, columns = image->columns / BF_PATCH;
    if (!are_on_grid(corners, count, rows, columns)) return false;
    for (ptrdiff_t i = 0; i < count; i++) {
        if (!kept[i]) return false;
        for (int patch = 0; patch < WINDOW_PATCHES; patch++) {
            bool is_inside = patch / BF_WINDOW < rows - corners[2 * i] &&
                             patch % BF_WINDOW < columns - corners[2 * i + 1];
            if (kept[i] >> patch & 1 && !is_inside) return false;
        }
    }
    return true;
}

static bool is_network(const bf_network *network) {
    return network && network->layers && network->weights && network->biases && network->scales;
}

/* Every output pixel must overlap the source. */
static bool is_axis(const bf_axis *axis, ptrdiff_t source_size) {
    if (!axis || !(axis->scale >= 1 && axis->scale <= BF_MAX_SHRINK) || axis->count < 1 ||
        axis->start < 0 || axis->source_start < 0 || source_size < 1)
        return false;
    double first = (double)axis->start, last = first + (double)(axis->count - 1);
    return (first + 1) * axis->scale > (double)axis->source_start &&
           last * axis->scale < (double)axis->source_start + (double)source_size;
}

const char *bf_status_text(bf_status status) {
    switch (status) {
    case BF_OK: return "success";
    case BF_BAD_ARGUMENT: return "a null pointer, or a size or position out of range";
    case BF_UNSUPPORTED: return "this processor or build lacks the instruction set";
    case BF_NOT_FINITE: return "a value is NaN, infinite or too large for float32";
    }
    return "unknown status";
}

bf_status bf_plan_init(bf_plan *plan, bf_simd simd) {
    if (!plan) return BF_BAD_ARGUMENT;
    if (simd == BF_BEST) simd = best_simd();
    if (!can_run(simd)) return BF_UNSUPPORTED;
    plan->simd = simd;
    plan->has_vbmi = simd == BF_AVX512 && has_vbmi();
    plan->has_dot_product = has_dot_product(simd);
    bf_fill_filter_bank(plan);
    return BF_OK;
}

bf_status bf_deconvolve(const bf_plan *plan, const bf_image *image, float *haematoxylin,
                        float *eosin) {
    if (!plan || !is_image(image) || !haematoxylin || !eosin) return BF_BAD_ARGUMENT;
    kernels(plan)->deconvolve(image, haematoxylin, eosin);
    return BF_OK;
}

bf_status bf_describe(const bf_plan *plan, const bf_image *image, bf_boundary boundary,
                      const int32_t *positions, ptrdiff_t count, float *out, void *workspace) {
    patch_list patches = {image, positions, count, plan && plan->has_vbmi};
    if (!plan || !out || !workspace || !is_patch_list(&patches)) return BF_BAD_ARGUMENT;
    if (boundary == BF_WRAP)
        kernels(plan)->describe_wrap(plan, &patches, out, aligned(workspace));
    else if (boundary == BF_CONTINUOUS)
        kernels(plan)->describe_continuous(plan, &patches, out, aligned(workspace));
    else
        return BF_BAD_ARGUMENT;
    return BF_OK;
}

bf_status bf_texture(const bf_plan *plan, const bf_image *image, const int32_t *positions,
                     ptrdiff_t count, float *out, void *workspace) {
    patch_list patches = {image, positions, count, plan && plan->has_vbmi};
    if (!plan || !out || !workspace || !is_patch_list(&patches)) return BF_BAD_ARGUMENT;
    kernels(plan)->describe_texture(&patches, out, aligned(workspace));
    return BF_OK;
}

bf_status bf_run_network(const bf_plan *plan, const bf_network *network, const bf_image *image,
                         const int32_t *corners, const uint16_t *kept, ptrdiff_t count, float *out,
                         void *workspace) {
    network_plan layout;
    if (!plan || !corners || !kept || !out || !workspace || !is_network(network) ||
        !is_image(image) || !are_windows(image, corners, kept, count) ||
        !bf_plan_network(&layout, network, aligned(workspace), BF_WORKSPACE_BYTES - ALIGNMENT))
        return BF_BAD_ARGUMENT;
    network_kernel *run = kernels(plan)->run_network;
#ifdef BF_DOT_PRODUCT
    if (plan->has_dot_product) run = bf_network_by_dot_product;
#endif
    run(&layout, image, corners, kept, count, out);
    return BF_OK;
}

bf_status bf_quality(const bf_plan *plan, const bf_image *image, const int32_t *positions,
                     ptrdiff_t count, float *out) {
    patch_list patches = {image, positions, count, plan && plan->has_vbmi};
    if (!plan || !out || !is_patch_list(&patches)) return BF_BAD_ARGUMENT;
    kernels(plan)->measure_quality(&patches, out);
    return BF_OK;
}

bf_status bf_gabor_responses(const bf_plan *plan, const float *plane, ptrdiff_t rows,
                             ptrdiff_t columns, ptrdiff_t first_row, ptrdiff_t stop_row,
                             float *out, void *workspace) {
    if (!plan || !plane || !out || !workspace || columns < 0 || first_row < 0 ||
        first_row % BF_PATCH || stop_row < first_row || stop_row > rows)
        return BF_BAD_ARGUMENT;
    kernels(plan)->gabor_responses(plan, plane, rows, columns, first_row, stop_row, out,
                                   aligned(workspace));
    return BF_OK;
}

size_t bf_assign_workspace(ptrdiff_t words, ptrdiff_t dimensions) {
    size_t rows = (size_t)round_up(words, ASSIGN_MOST_WORDS) + ASSIGN_MOST_VECTORS + 1;
    return ALIGNMENT + sizeof(float) * rows * ((size_t)dimensions + 1);
}

bf_status bf_assign(const bf_plan *plan, const float *vectors, ptrdiff_t count,
                    const float *codebook, ptrdiff_t words, ptrdiff_t dimensions, int32_t *codes,
                    void *workspace) {
    if (!plan || !vectors || !codebook || !codes || !workspace || count < 0 || words < 1 ||
        words > INT32_MAX - ASSIGN_MOST_WORDS || dimensions < 1)
        return BF_BAD_ARGUMENT;
    bool finite = kernels(plan)->assign(vectors, count, codebook, words, dimensions, codes,
                                        aligned(workspace));
    return finite ? BF_OK : BF_NOT_FINITE;
}

bf_status bf_project(const bf_plan *plan, const float *vectors, ptrdiff_t count,
                     const float *matrix, ptrdiff_t dimensions, ptrdiff_t components, float *out,
                     void *workspace) {
    if (!plan || !vectors || !matrix || !out || !workspace || count < 0 || dimensions < 1 ||
        components < 1 || dimensions > BF_MAX_PROJECTED || components > BF_MAX_PROJECTED)
        return BF_BAD_ARGUMENT;
    kernels(plan)->project(vectors, count, matrix, dimensions, components, out, aligned(workspace));
    return BF_OK;
}

bf_status bf_add_moments(const bf_plan *plan, const float *vectors, ptrdiff_t count,
                         ptrdiff_t dimensions, int64_t *sums) {
    if (!plan || !vectors || !sums || count < 0 || dimensions < 0) return BF_BAD_ARGUMENT;
    kernels(plan)->add_moments(vectors, count, dimensions, sums);
    return BF_OK;
}

bf_status bf_sum_by_code(const bf_plan *plan, const float *vectors, const double *weights,
                         const int32_t *codes, ptrdiff_t count, ptrdiff_t words,
                         ptrdiff_t dimensions, double *sums) {
    if (!plan || !vectors || !weights || !codes || !sums || count < 0 || dimensions < 0)
        return BF_BAD_ARGUMENT;
    for (ptrdiff_t i = 0; i < count; i++)
        if (codes[i] < 0 || codes[i] >= words) return BF_BAD_ARGUMENT;
    kernels(plan)->sum_by_code(vectors, weights, codes, count, dimensions, sums);
    return BF_OK;
}

bf_status bf_window_frequencies(const int16_t *codes, ptrdiff_t rows, ptrdiff_t columns,
                                const int32_t *corners, ptrdiff_t count, ptrdiff_t size,
                                ptrdiff_t words, float *out) {
    if (!codes || !corners || !out || size < 1 || size > 4096 || words < 1 ||
        !are_on_grid(corners, count, rows, columns))
        return BF_BAD_ARGUMENT;
    return bf_count_windows(codes, rows, columns, corners, count, size, words, out);
}

bf_status bf_shrink_area(const bf_plan *plan, const bf_image *source, const bf_axis *rows,
                         const bf_axis *columns, uint8_t *out, ptrdiff_t out_row_stride,
                         void *workspace) {
    if (!plan || !out || !workspace || !is_image(source) || !is_axis(rows, source->rows) ||
        !is_axis(columns, source->columns))
        return BF_BAD_ARGUMENT;
    kernels(plan)->shrink_area(source, rows, columns, out, out_row_stride, aligned(workspace));
    return BF_OK;
}

/* A small convolutional network in 8-bit integers, after Jacob et al. (2018), "Quantization and
 * training of neural networks for efficient integer-arithmetic-only inference".
 *
 * Activations have 7 bits. So they may be read as signed or unsigned, and the sum of two products
 * fits in 16 bits: every instruction set's byte arithmetic is exact, and gives the same sums. */

enum {
    LARGEST_ACTIVATION = 127,
    /* A tile of sums stays in registers while its inputs go by. */
    TILE_CELLS = REGISTERS / 4,
    TILE_VECTORS = 2,
    TILE_CHANNELS = TILE_VECTORS * LANES
};

typedef uint32_t unsigned_vec __attribute__((vector_size(4 * LANES)));

/* Whatever a file's biases are, a sum wraps around and is never undefined. */
INLINE ivec wrapping_sum(ivec a, ivec b) { return (ivec)((unsigned_vec)a + (unsigned_vec)b); }

/* Add to each lane the dot product of its four activations and its four weights. */
INLINE ivec add_dot_products(ivec sums, ivec activations, ivec weights) {
#if defined(HAS_DOT_PRODUCT) && defined(BF_X86)
    /* With the intrinsic, GCC 12 copies each sum to another register and back. */
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(activations), "v"(weights));
    return sums;
#elif defined(HAS_DOT_PRODUCT)
    /* Older compilers offer the intrinsic only if the whole build is for such processors. */
    __asm__("sdot %0.4s, %1.16b, %2.16b" : "+w"(sums) : "w"(activations), "w"(weights));
    return sums;
#elif LANES == 16
    __m512i pairs = _mm512_maddubs_epi16((__m512i)activations, (__m512i)weights);
    return wrapping_sum(sums, (ivec)_mm512_madd_epi16(pairs, _mm512_set1_epi16(1)));
#elif LANES == 8
    __m256i pairs = _mm256_maddubs_epi16((__m256i)activations, (__m256i)weights);
    return wrapping_sum(sums, (ivec)_mm256_madd_epi16(pairs, _mm256_set1_epi16(1)));
#else
    /* A shift to the right gives the upper half of a number, with its sign. A shift to the left
     * before it gives the lower half. */
    typedef int16_t halves __attribute__((vector_size(4 * LANES)));
    typedef uint16_t unsigned_halves __attribute__((vector_size(4 * LANES)));
    halves lower_weights = (halves)((unsigned_halves)weights << 8) >> 8;
    halves lower = ((halves)activations & 0xff) * lower_weights;
    halves upper = ((halves)activations >> 8) * ((halves)weights >> 8);
    ivec pairs = (ivec)(lower + upper);
    return wrapping_sum(sums, (pairs >> 16) + ((ivec)((unsigned_vec)pairs << 16) >> 16));
#endif
}

/* Cut values to 7 bits, which is also the ReLU. Biases hold the half step that rounds them. */
INLINE void store_activations(uint8_t *to, vec values) {
    vec bounded = minimum(maximum(values, splat(0)), splat(LARGEST_ACTIVATION));
    ivec whole = __builtin_convertvector(bounded, ivec);
#if LANES == 16
    _mm_storeu_si128((void *)to, _mm512_cvtepi32_epi8((__m512i)whole));
#elif LANES == 8
    __m128i words = _mm_packs_epi32(_mm256_castsi256_si128((__m256i)whole),
                                    _mm256_extracti128_si256((__m256i)whole, 1));
    _mm_storel_epi64((void *)to, _mm_packus_epi16(words, words));
#else
    for (int j = 0; j < LANES; j++) to[j] = (uint8_t)whole[j];
#endif
}

/* One layer at TILE_CELLS cells, for the TILE_CHANNELS channels from `channel`. */
INLINE void convolve_tile(const network_layer *layer, const network_cell *cells, ptrdiff_t channel,
                          uint8_t *maps) {
    const ptrdiff_t kernel = layer->kernel, span = layer->span, row_bytes = layer->input.row_bytes;
    const ptrdiff_t in_group = channel % BF_CHANNEL_GROUP;
    const int8_t *weights = layer->weights + (channel - in_group) * kernel * span + 4 * in_group;
    const uint8_t *inputs[TILE_CELLS];
    ivec sums[TILE_CELLS][TILE_VECTORS];
    UNROLL for (int c = 0; c < TILE_CELLS; c++) {
        inputs[c] = maps + cells[c].input;
        UNROLL for (int v = 0; v < TILE_VECTORS; v++)
            sums[c][v] = (ivec)load(layer->biases + channel + v * LANES);
    }
    /* Under one row of the kernel, a cell's inputs are `span` bytes in a row. */
    for (ptrdiff_t start = 0; start < kernel * row_bytes; start += row_bytes)
        NO_UNROLL for (ptrdiff_t at = start; at < start + span; at += 4) {
            ivec row[TILE_VECTORS];
            UNROLL for (int v = 0; v < TILE_VECTORS; v++)
                row[v] = (ivec)load(weights + 4 * v * LANES);
            weights += 4 * BF_CHANNEL_GROUP;
            UNROLL for (int c = 0; c < TILE_CELLS; c++) {
                int32_t four;
                memcpy(&four, inputs[c] + at, 4);
                UNROLL for (int v = 0; v < TILE_VECTORS; v++)
                    sums[c][v] = add_dot_products(sums[c][v], splat_int(four), row[v]);
            }
        }
    const bool is_last = layer->is_last;
    UNROLL for (int v = 0; v < TILE_VECTORS; v++) {
        const ptrdiff_t first = channel + v * LANES;
        const vec scales = load(layer->scales + first);
        UNROLL for (int c = 0; c < TILE_CELLS; c++) {
            uint8_t *output = maps + cells[c].output;
            vec scaled = to_float(sums[c][v]) * scales;
            if (is_last)
                store(output + 4 * first, scaled);
            else
                store_activations(output + first, scaled);
        }
    }
}

NOINLINE void convolve(const network_layer *layer, uint8_t *maps) {
    for (ptrdiff_t channel = 0; channel < layer->channels; channel += TILE_CHANNELS)
        for (ptrdiff_t first = 0; first < layer->cell_count; first += TILE_CELLS)
            convolve_tile(layer, layer->cells + first, channel, maps);
}

/* Copy the kept patches as 7-bit darkness, so that white is 0 like all that is left out. */
static void take_pixels(const bf_image *image, const int32_t *corner, unsigned kept,
                        const network_map *map, uint8_t *maps) {
    enum { PATCH_BYTES = 3 * BF_PATCH };
    for (ptrdiff_t patch = 0; patch < WINDOW_PATCHES; patch++) {
        if (!(kept >> patch & 1)) continue;
        ptrdiff_t top = patch / BF_WINDOW * BF_PATCH, left = patch % BF_WINDOW * PATCH_BYTES;
        const uint8_t *from = image->pixels + (ptrdiff_t)corner[1] * PATCH_BYTES + left +
                              ((ptrdiff_t)corner[0] * BF_PATCH + top) * image->row_stride;
        uint8_t *to = maps + map->inside + top * map->row_bytes + left;
        for (ptrdiff_t y = 0; y < BF_PATCH; y++) {
            uint8_t *restrict darkness = to + y * map->row_bytes;
            const uint8_t *restrict pixels = from + y * image->row_stride;
            for (int x = 0; x < PATCH_BYTES; x++) darkness[x] = (uint8_t)(255 - pixels[x]) >> 1;
        }
    }
}

static void run_network(network_plan *plan, const bf_image *image, const int32_t *corners,
                        const uint16_t *kept, ptrdiff_t count, float *out) {
    const network_layer *last = &plan->layers[plan->layer_count - 1];
    for (ptrdiff_t i = 0; i < count; i++) {
        if (i == 0 || kept[i] != kept[i - 1]) bf_keep_patches(plan, kept[i]);
        take_pixels(image, corners + 2 * i, kept[i], &plan->layers[0].input, plan->maps);
        for (const network_layer *layer = plan->layers; layer <= last; layer++)
            convolve(layer, plan->maps);
        for (ptrdiff_t patch = 0; patch < last->cell_count; patch++, out += last->channels)
            memcpy(out, plan->maps + last->cells[patch].output, (size_t)last->output.cell_bytes);
    }
}

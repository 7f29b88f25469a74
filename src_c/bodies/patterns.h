/* Rotation-invariant local patterns: how many of a pixel's 8 neighbours exceed it by a threshold,
 * if they form one arc. Bins 0 to 8 hold those counts, and bin 9 every other pattern. */

enum { PATTERN_BINS = 10, BIN_BITS = 3, MANTISSA_BITS = 23 };

/* 1 << (BIN_BITS * bin), or 0 for bin 9. Each neighbour adds its bit twice, so that a shift rotates
 * the ring, and raises a float's exponent, since SSE2 cannot shift each lane by its own amount. */
INLINE ivec pattern_bit(const vec *pixel, int side, vec threshold) {
    const int ring[8] = {-side - 1, -side, -side + 1, 1, side + 1, side, side - 1, -1};
    vec level = pixel[0] + threshold;
    ivec state = splat_int(127 << MANTISSA_BITS);
    UNROLL for (int k = 0; k < 8; k++) {
        ivec step = splat_int((0x101 << k) + (BIN_BITS << MANTISSA_BITS));
        state = add_where_above(pixel[ring[k]], level, state, step);
    }
    ivec changes = (state ^ state >> 1) & 255;
    changes &= changes - 1;
    changes &= changes - 1;
    ivec bit = __builtin_convertvector((vec)(state & 255 << MANTISSA_BITS), ivec);
    return (changes == 0) & bit;
}

/* The root of each bin's share of the inner pixels. The nine counts live in one word for up to 7
 * pixels, then in two words for two rows. */
INLINE void pattern_histogram(const vec *plane, int side, vec threshold, vec *out) {
    const int inner = side - 2, run = inner % 7 ? 6 : 7, even_bins = 0x071c71c7;
    ivec counts[PATTERN_BINS] = {{0}};
    for (int top = 1; top <= inner; top += 2) {
        ivec halves[2] = {{0}};
        NO_UNROLL for (int y = top; y < top + 2; y++)
            NO_UNROLL for (int x = 1; x <= inner; x += run) {
                ivec packed = {0};
                UNROLL for (int i = 0; i < 7; i++)
                    if (i < run) packed += pattern_bit(plane + y * side + x + i, side, threshold);
                halves[0] += packed & even_bins;
                halves[1] += packed >> BIN_BITS & even_bins;
            }
        UNROLL for (int bin = 0; bin < PATTERN_BINS - 1; bin++)
            counts[bin] += halves[bin % 2] >> bin / 2 * 2 * BIN_BITS & 63;
    }
    counts[PATTERN_BINS - 1] = splat_int(inner * inner);
    for (int bin = 0; bin < PATTERN_BINS - 1; bin++) counts[PATTERN_BINS - 1] -= counts[bin];
    for (int bin = 0; bin < PATTERN_BINS; bin++)
        out[bin] = root(to_float(counts[bin])) * (1.0f / (float)inner);
}

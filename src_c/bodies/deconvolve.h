/* Colour deconvolution: RGB to haematoxylin and eosin. */

/* H and E. The FFT takes the pair as the complex number H + iE. */
typedef struct {
    vec h, e;
} pair;

enum { PIXELS_AT_ONCE = 2 };

#define FLOAT_OCTAVE 8388608.0f /* what doubling a float adds to its bits */

/* log2(x / 256) * FLOAT_OCTAVE. A float's bits are a piecewise linear logarithm, and a minimax
 * polynomial in the mantissa adds the rest to within 3e-7; that is faster than gathering from a
 * table. Powers of two are exact, so white has no density. The `count` polynomials advance
 * together, since each step waits for the one before. */
INLINE void scaled_logs(const vec *x, int count, vec *logs) {
    static const float terms[] = {0.0157679196f, -0.0803069409f, 0.195207968f, -0.326443678f,
                                  0.473713303f,  -0.720606697f,  0.442668735f};
    vec fractions[3 * PIXELS_AT_ONCE], linear[3 * PIXELS_AT_ONCE];
    UNROLL for (int i = 0; i < count; i++) {
        ivec bits = (ivec)x[i];
        fractions[i] = (vec)((bits & 0x007fffff) | 0x3f800000) - 1.0f;
        linear[i] = to_float(bits - 0x43800000);
        logs[i] = splat(terms[0] * FLOAT_OCTAVE);
    }
    UNROLL for (int term = 1; term < 7; term++)
        UNROLL for (int i = 0; i < count; i++)
            logs[i] = logs[i] * fractions[i] + terms[term] * FLOAT_OCTAVE;
    UNROLL for (int i = 0; i < count; i++) logs[i] = logs[i] * fractions[i] + linear[i];
}

/* Turns a scaled logarithm into `value` times the optical density. */
#define FACTOR(value) (float)((value) * -0.6931471805599453 / FLOAT_OCTAVE)

INLINE vec logarithm(vec x) {
    x *= 256.0f;
    scaled_logs(&x, 1, &x);
    return x * FACTOR(-1);
}

/* The scaled logarithms of one more than the low byte of each of `count` words. */
INLINE void byte_logs(const ivec *words, int count, vec *logs) {
    UNROLL for (int i = 0; i < count; i++)
        logs[i] = (vec)((words[i] & 255) | 0x4b000000) - (FLOAT_OCTAVE - 1);
    scaled_logs(logs, count, logs);
}

INLINE vec density(const vec logs[3], double red, double green, double blue) {
#if LANES == 16 /* it is inlined beside a table too, and must round alike there */
    vec sum = _mm512_fmadd_ps(logs[0], splat(FACTOR(red)), logs[1] * FACTOR(green));
    return _mm512_fmadd_ps(logs[2], splat(FACTOR(blue)), sum);
#else
    return logs[0] * FACTOR(red) + logs[1] * FACTOR(green) + logs[2] * FACTOR(blue);
#endif
}

/* `logs` holds red, green and blue for each of `count` pixels. H and E take the first two columns
 * of the inverse of the stain matrix. `grey`, if given, takes luma's weights. */
INLINE void unmix(const vec *logs, int count, pair *out, vec *grey) {
    UNROLL for (int i = 0; i < count; i++) {
        out[i].h = density(logs + 3 * i, 1.7302861191, -0.1996906119, 0.1058789334);
        out[i].e = density(logs + 3 * i, -1.3251487752, 1.1181933627, 0.1964715503);
        if (grey) grey[i] = density(logs + 3 * i, 0.299, 0.587, 0.114);
    }
}

#define WORD_OF(channel, j) ((3 * j + channel) / 4)
#define SHIFT_OF(channel, j) ((3 * j + channel) % 4 * 8)
#define CHANNEL(words, channel) \
    (SHUFFLE(words, words, WORD_OF, channel) >> (ivec){EACH_LANE(SHIFT_OF, channel)})

/* LANES pixels in a row. It loads a third more bytes than they take. */
INLINE pair unmix_run(const uint8_t *pixels) {
    ivec words = (ivec)load(pixels);
    ivec channels[] = {CHANNEL(words, 0), CHANNEL(words, 1), CHANNEL(words, 2)};
    vec logs[3];
    pair stains;
    byte_logs(channels, 3, logs);
    unmix(logs, 1, &stains, NULL);
    return stains;
}

/* `readable` bytes may be loaded from `pixels`. One call site keeps the rounding alike for all. */
NOINLINE void deconvolve_row(const uint8_t *pixels, ptrdiff_t count, ptrdiff_t readable, float *h,
                             float *e) {
    for (ptrdiff_t x = 0; x < count; x += LANES) {
        uint8_t last[4 * LANES];
        const uint8_t *from = pixels + 3 * x;
        size_t used = (size_t)smaller(LANES, count - x);
        if (__builtin_expect(3 * x + 4 * LANES > readable, 0)) {
            memset(last, 0, sizeof last);
            from = memcpy(last, from, 3 * used);
        }
        pair stains = unmix_run(from);
        if (__builtin_expect(used == LANES, 1)) {
            store(h + x, stains.h);
            store(e + x, stains.e);
        } else {
            pair rest = stains;
            memcpy(h + x, &rest.h, 4 * used);
            memcpy(e + x, &rest.e, 4 * used);
        }
    }
}

static void deconvolve(const bf_image *image, float *h, float *e) {
    bool packed = image->row_stride == 3 * image->columns;
    ptrdiff_t rows = packed ? 1 : image->rows;
    ptrdiff_t columns = packed ? image->rows * image->columns : image->columns;
    for (ptrdiff_t y = 0; y < rows; y++)
        deconvolve_row(image->pixels + y * image->row_stride, columns, 3 * columns,
                       h + y * columns, e + y * columns);
}

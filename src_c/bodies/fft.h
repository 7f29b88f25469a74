/* A 32-point complex FFT in every lane. Lanes never mix, so it needs no shuffle. */

INLINE pair plus(pair a, pair b) { return (pair){a.h + b.h, a.e + b.e}; }

INLINE pair minus(pair a, pair b) { return (pair){a.h - b.h, a.e - b.e}; }

/* z * exp(-2 pi i turn / 32). `turn` is known when compiling, so the branches vanish. */
INLINE pair rotate(pair z, int turn) {
    static const float cosines[] = {1.0f,         0.980785280f, 0.923879533f,
                                    0.831469612f, 0.707106781f, 0.555570233f,
                                    0.382683432f, 0.195090322f, 0.0f};
    if (turn & 16) z = (pair){-z.h, -z.e};
    if (turn & 8) z = (pair){z.e, -z.h};
    if (turn % 8 == 0) return z;
    float cosine = cosines[turn % 8], sine = cosines[8 - turn % 8];
    return (pair){z.h * cosine + z.e * sine, z.e * cosine - z.h * sine};
}

INLINE void fft4(const pair *in, int in_step, pair *out, int out_step) {
    pair a = plus(in[0], in[2 * in_step]), b = minus(in[0], in[2 * in_step]);
    pair c = plus(in[in_step], in[3 * in_step]);
    pair d = rotate(minus(in[in_step], in[3 * in_step]), 8);
    out[0] = plus(a, c);
    out[out_step] = plus(b, d);
    out[2 * out_step] = minus(a, c);
    out[3 * out_step] = minus(b, d);
}

INLINE void fft32(const pair *restrict in, pair *restrict out, int out_step) {
    pair eighths[4][8];
    UNROLL for (int n = 0; n < 4; n++) {
        pair even[4], odd[4];
        fft4(in + n, 8, even, 1);
        fft4(in + n + 4, 8, odd, 1);
        UNROLL for (int k = 0; k < 4; k++) {
            pair turned = rotate(odd[k], 4 * k);
            eighths[n][k] = rotate(plus(even[k], turned), n * k);
            eighths[n][k + 4] = rotate(minus(even[k], turned), n * (k + 4));
        }
    }
    UNROLL for (int k = 0; k < 8; k++) fft4(&eighths[0][k], 8, out + k * out_step, 8 * out_step);
}

/* The 24 Gabor filters, as one-dimensional taps and as weights on a patch's power spectrum. */
#include "internal.h"

static const double PI = 3.14159265358979323846;

typedef struct {
    double taps[WIDE_AXIS_RADIUS + 1];
    double energy;
    double spectrum[HALF_SPECTRUM];
} wave;

/* A Gaussian times a cosine or a sine. */
static wave make_wave(double sigma, double frequency, int radius, bool odd) {
    wave result = {{0}, 0, {0}};
    double (*const carrier)(double) = odd ? sin : cos;
    for (int x = 0; x <= radius; x++) {
        double tap = exp(-x * x / (2 * sigma * sigma)) * carrier(2 * PI * frequency * x);
        double copies = x ? 2 : 1;
        result.taps[x] = tap;
        result.energy += copies * tap * tap;
        for (int k = 0; k < HALF_SPECTRUM; k++)
            result.spectrum[k] += copies * tap * carrier(2 * PI * k * x / BF_PATCH);
    }
    return result;
}

static void store_taps(half_taps out, const wave *from, double scale) {
    for (int x = 0; x <= WIDE_AXIS_RADIUS; x++) out[x] = (float)(from->taps[x] * scale);
}

/* One axis's part of Parseval's factor. Index k stands for -k too, unless they are the same; the
 * kernel's stain spectra are twice too large, and it adds up ky and -ky itself. */
static double parseval_factor(int k) {
    return (k % (BF_PATCH / 2) ? 2 : 1) / (sqrt(8) * BF_PATCH * BF_PATCH);
}

static double square(double value) { return value * value; }

static void fill_orientations(bf_plan *plan, int f, int b) {
    filter_bank *bank = (filter_bank *)plan->tables;
    double frequency = 0.75 / (1 << f), sigma = b ? 2 * sqrt(2) : 1;
    int axis_radius = b ? WIDE_AXIS_RADIUS : NARROW_RADIUS;
    int diagonal_radius = b ? WIDE_DIAGONAL_RADIUS : NARROW_RADIUS;
    wave gaussian = make_wave(sigma, 0, axis_radius, false);
    wave axis = make_wave(sigma, frequency, axis_radius, false);
    wave cosine = make_wave(sigma, frequency / sqrt(2), diagonal_radius, false);
    wave sine = make_wave(sigma, frequency / sqrt(2), diagonal_radius, true);
    double axis_scale = 1 / sqrt(axis.energy * gaussian.energy);
    double diagonal_scale = 1 / hypot(cosine.energy, sine.energy);

    store_taps(bank->taps[b][GAUSSIAN], &gaussian, 1);
    store_taps(bank->taps[b][AXIS_COSINE + f], &axis, axis_scale);
    store_taps(bank->taps[b][DIAGONAL_COSINE + f], &cosine, sqrt(diagonal_scale));
    store_taps(bank->taps[b][DIAGONAL_SINE + f], &sine, sqrt(diagonal_scale));

    int shape = f * BANDWIDTHS + b;
    for (int kx = 0; kx < HALF_SPECTRUM; kx++) {
        double factor = parseval_factor(kx);
        bank->envelope_power[kx][b] = (float)(square(gaussian.spectrum[kx]) * factor);
        bank->cosine_power[kx][shape] = (float)(square(axis.spectrum[kx] * axis_scale) * factor);
        for (int ky = 0; ky < HALF_SPECTRUM; ky++) {
            double even = cosine.spectrum[kx] * cosine.spectrum[ky] * diagonal_scale;
            double odd = sine.spectrum[kx] * sine.spectrum[ky] * diagonal_scale;
            float *weights = bank->diagonal_power[kx][ky][shape];
            weights[0] = (float)(square(even + odd) * factor * parseval_factor(ky));
            weights[1] = (float)(square(even - odd) * factor * parseval_factor(ky));
        }
    }
    float *gains = plan->gains + filter_index(f, b, 0);
    gains[0] = gains[2] = (float)(axis.spectrum[0] * gaussian.spectrum[0] * axis_scale);
    gains[1] = gains[3] = (float)(square(cosine.spectrum[0]) * diagonal_scale);
}

void bf_fill_filter_bank(bf_plan *plan) {
    for (int f = 0; f < FREQUENCIES; f++)
        for (int b = 0; b < BANDWIDTHS; b++) fill_orientations(plan, f, b);
}

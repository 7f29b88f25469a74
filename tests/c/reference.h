/* The method in double precision, by direct filtering. It shares nothing with the kernels. */
#include "check.h"

static double determinant(const double *a, const double *b, const double *c) {
    return a[0] * (b[1] * c[2] - b[2] * c[1]) - a[1] * (b[0] * c[2] - b[2] * c[0]) +
           a[2] * (b[0] * c[1] - b[1] * c[0]);
}

/* A packed plane of haematoxylin (0) or eosin (1), by Cramer's rule. */
static double *stain_plane(const bf_image *image, int stain) {
    const double h[] = {0.644211, 0.716556, 0.266844}, e[] = {0.092789, 0.954111, 0.283111};
    const double rest[] = {h[1] * e[2] - h[2] * e[1], h[2] * e[0] - h[0] * e[2],
                           h[0] * e[1] - h[1] * e[0]};
    const double *own = stain ? e : h;
    double length = sqrt(own[0] * own[0] + own[1] * own[1] + own[2] * own[2]);
    double *plane = NEW(double, image->rows * image->columns);
    for (ptrdiff_t i = 0; i < image->rows * image->columns; i++) {
        const uint8_t *pixel = pixel_at(image, i / image->columns, i % image->columns);
        double density[3];
        for (int c = 0; c < 3; c++) density[c] = -log((pixel[c] + 1) / 256.0);
        plane[i] = length * determinant(stain ? h : density, stain ? density : e, rest) /
                   determinant(h, e, rest);
    }
    return plane;
}

typedef struct {
    int radius;
    double taps[19][19];
} gabor;

static gabor gabor_filter(int index) {
    const double pi = acos(-1), frequency = 0.75 / (1 << index / 8), angle = index % 4 * pi / 4;
    bool wide = index / 4 % 2;
    double variance = wide ? 8 : 1, energy = 0;
    gabor filter = {wide ? (index % 2 ? 7 : 9) : 3, {{0}}};
    int radius = filter.radius;
    for (int y = -radius; y <= radius; y++)
        for (int x = -radius; x <= radius; x++) {
            double tap = exp(-(x * x + y * y) / (2 * variance)) *
                         cos(2 * pi * frequency * (x * cos(angle) + y * sin(angle)));
            filter.taps[y + radius][x + radius] = tap;
            energy += tap * tap;
        }
    for (int i = 0; i < 19 * 19; i++) filter.taps[i / 19][i % 19] /= sqrt(energy);
    return filter;
}

/* Where a filter centred on `centre` looks for the pixel at `offset`. */
static ptrdiff_t neighbour(ptrdiff_t centre, int offset, ptrdiff_t size, bf_boundary boundary) {
    if (boundary == BF_WRAP)
        return centre / BF_PATCH * BF_PATCH + (centre + offset + BF_PATCH) % BF_PATCH;
    ptrdiff_t at = centre + offset;
    while (size > 1 && (at < 0 || at >= size)) at = at < 0 ? -at : 2 * (size - 1) - at;
    return size > 1 ? at : 0;
}

static double response(const gabor *filter, const double *plane, ptrdiff_t rows, ptrdiff_t columns,
                       ptrdiff_t y, ptrdiff_t x, bf_boundary boundary) {
    int radius = filter->radius;
    double sum = 0;
    for (int down = -radius; down <= radius; down++) {
        const double *row = plane + neighbour(y, down, rows, boundary) * columns;
        for (int across = -radius; across <= radius; across++)
            sum += filter->taps[down + radius][across + radius] *
                   row[neighbour(x, across, columns, boundary)];
    }
    return sum;
}

static void describe_patch(const bf_image *image, ptrdiff_t row, ptrdiff_t column,
                           bf_boundary boundary, double out[BF_GABOR_VALUES]) {
    enum { PIXELS = BF_PATCH * BF_PATCH };
    for (int stain = 0; stain < 2; stain++, out += 2 * BF_FILTERS) {
        const double *plane = stain_plane(image, stain);
        for (int index = 0; index < BF_FILTERS; index++) {
            gabor filter = gabor_filter(index);
            double sum = 0, squares = 0;
            for (int i = 0; i < PIXELS; i++) {
                double value = response(&filter, plane, image->rows, image->columns,
                                        row * BF_PATCH + i / BF_PATCH,
                                        column * BF_PATCH + i % BF_PATCH, boundary);
                sum += value;
                squares += value * value;
            }
            out[index] = sum / PIXELS;
            out[BF_FILTERS + index] = squares / PIXELS - out[index] * out[index];
        }
    }
}

/* The length of source pixel `at` that lies in output pixel `index`. */
static double overlap(const bf_axis *axis, ptrdiff_t index, ptrdiff_t at) {
    double low = (double)(axis->start + index) * axis->scale - (double)axis->source_start;
    return fmax(0, fmin(low + axis->scale, (double)at + 1) - fmax(low, (double)at));
}

static double area_average(const bf_image *source, const bf_axis *rows, const bf_axis *columns,
                           ptrdiff_t row, ptrdiff_t column, int channel) {
    double sum = 0, area = 0;
    for (ptrdiff_t y = 0; y < source->rows; y++) {
        double height = overlap(rows, row, y);
        for (ptrdiff_t x = 0; height > 0 && x < source->columns; x++) {
            double share = height * overlap(columns, column, x);
            sum += share * pixel_at(source, y, x)[channel];
            area += share;
        }
    }
    return sum / area;
}

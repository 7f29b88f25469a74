/* The network kernel, against plain loops over whole windows. */
#include "check.h"

enum { SIDE = BF_WINDOW * BF_PATCH, WHOLE = 0xffff };

static const bf_layer overlapping[] = {{32, 8, 4}, {64, 3, 2}, {32, 3, 1}, {32, 2, 2}, {64, 4, 2}};
static const bf_layer shallow[] = {{32, 8, 8}, {32, 4, 4}, {96, 1, 1}};

/* With `extreme`, every weight is -128 or 127, which would overflow a careless byte product. */
static bf_network random_network(const bf_layer *layers, ptrdiff_t count, bool extreme) {
    ptrdiff_t weight_count = 0, channel_count = 0, inputs = 3;
    for (ptrdiff_t i = 0; i < count; inputs = layers[i++].channels) {
        weight_count += layers[i].channels * layers[i].kernel * layers[i].kernel * inputs;
        channel_count += layers[i].channels;
    }
    int8_t *weights = NEW(int8_t, weight_count);
    int32_t *biases = NEW(int32_t, channel_count);
    float *scales = NEW(float, channel_count);
    for (ptrdiff_t i = 0; i < weight_count; i++)
        weights[i] = (int8_t)(extreme ? 255 * random_below(2) - 128 : random_below(256) - 128);
    for (ptrdiff_t i = 0; i < channel_count; i++) {
        biases[i] = random_below(40001) - 20000;
        scales[i] = (float)(500 + random_below(1000)) / 1e6f;
    }
    return (bf_network){layers, count, weights, biases, scales};
}

static bool is_kept(unsigned kept, ptrdiff_t y, ptrdiff_t x, ptrdiff_t side) {
    if (y < 0 || x < 0 || y >= side || x >= side) return false;
    return kept >> (y * BF_WINDOW / side * BF_WINDOW + x * BF_WINDOW / side) & 1;
}

static int32_t reference_sum(const bf_layer *layer, const int8_t *weights, ptrdiff_t channel,
                             const float *map, ptrdiff_t side, ptrdiff_t inputs, unsigned kept,
                             ptrdiff_t top, ptrdiff_t left) {
    ptrdiff_t size = layer->kernel * layer->kernel * inputs;
    weights += channel / BF_CHANNEL_GROUP * BF_CHANNEL_GROUP * size + channel % BF_CHANNEL_GROUP * 4;
    int32_t sum = 0;
    for (ptrdiff_t tap = 0; tap < layer->kernel * layer->kernel; tap++) {
        ptrdiff_t y = top + tap / layer->kernel, x = left + tap % layer->kernel;
        if (!is_kept(kept, y, x, side)) continue;
        for (ptrdiff_t c = 0, k = tap * inputs; c < inputs; c++, k++)
            sum += (int32_t)map[(y * side + x) * inputs + c] *
                   weights[k / 4 * 4 * BF_CHANNEL_GROUP + k % 4];
    }
    return sum;
}

/* The last layer's map, with a cell for each patch. */
static float *reference_network(bf_network network, const bf_image *image, const int32_t *corner,
                                unsigned kept) {
    ptrdiff_t side = SIDE, inputs = 3;
    float *map = NEW(float, SIDE * SIDE * 3);
    for (ptrdiff_t i = 0; i < SIDE * SIDE * 3; i++) {
        ptrdiff_t y = i / 3 / SIDE, x = i / 3 % SIDE;
        if (!is_kept(kept, y, x, side)) continue;
        uint8_t *pixel = pixel_at(image, corner[0] * BF_PATCH + y, corner[1] * BF_PATCH + x);
        map[i] = (float)((255 - pixel[i % 3]) / 2);
    }
    for (ptrdiff_t l = 0; l < network.layer_count; l++) {
        const bf_layer *layer = &network.layers[l];
        ptrdiff_t next_side = side / layer->stride, channels = layer->channels;
        ptrdiff_t border = (layer->kernel - layer->stride + 1) / 2;
        float *next = NEW(float, next_side * next_side * channels);
        for (ptrdiff_t i = 0; i < next_side * next_side * channels; i++) {
            ptrdiff_t y = i / channels / next_side, x = i / channels % next_side, c = i % channels;
            if (!is_kept(kept, y, x, next_side)) continue;
            int32_t sum = reference_sum(layer, network.weights, c, map, side, inputs, kept,
                                        y * layer->stride - border, x * layer->stride - border);
            next[i] = (float)(sum + network.biases[c]) * network.scales[c];
            if (l < network.layer_count - 1) next[i] = floorf(fminf(fmaxf(next[i], 0), 127));
        }
        network.weights += channels * layer->kernel * layer->kernel * inputs;
        network.biases += channels;
        network.scales += channels;
        map = next;
        side = next_side;
        inputs = channels;
    }
    return map;
}

static void check_network(const bf_plan *plan, bf_network network, layout kind) {
    /* The third window reaches past the image, where it keeps nothing. */
    const int32_t corners[] = {0, 0, 1, 2, 3, 5, 0, 1};
    const uint16_t kept[] = {WHOLE, 0x9d36, 0x0011, 0x9d36};
    bf_image image = random_image(5 * BF_PATCH, 6 * BF_PATCH, kind);
    ptrdiff_t width = network.layers[network.layer_count - 1].channels, rows = 16 + 9 + 2 + 9;
    float *out = NEW(float, rows * width), *without = NEW(float, rows * width);
    void *work = new_workspace(BF_WORKSPACE_BYTES);
    CHECK_OK(bf_run_network(plan, &network, &image, corners, kept, COUNT(kept), out, work));

    bf_plan *older = NEW(bf_plan, 1); /* as on a processor with no dot product instruction */
    *older = *plan;
    older->has_dot_product = false;
    CHECK_OK(bf_run_network(older, &network, &image, corners, kept, COUNT(kept), without, work));
    CHECK(same_floats(out, without, rows * width));

    for (ptrdiff_t i = 0; i < COUNT(kept); i++) {
        float *wanted = reference_network(network, &image, corners + 2 * i, kept[i]);
        for (int patch = 0; patch < BF_WINDOW * BF_WINDOW; patch++) {
            if (!(kept[i] >> patch & 1)) continue;
            CHECK(same_floats(out, wanted + patch * width, width));
            out += width;
        }
    }
}

static void the_network_gives_the_bits_of_plain_loops(const bf_plan *plan) {
    check_network(plan, random_network(overlapping, COUNT(overlapping), false), PADDED);
    check_network(plan, random_network(shallow, COUNT(shallow), false), BOTTOM_UP);
}

static void the_largest_weights_do_not_saturate(const bf_plan *plan) {
    check_network(plan, random_network(shallow, COUNT(shallow), true), PACKED);
}

static void bad_networks_and_windows_are_refused(const bf_plan *plan) {
    bf_network good = random_network(shallow, COUNT(shallow), false);
    bf_image image = random_image(63, 64, PACKED);
    const int32_t corner[] = {0, 0}, outside[] = {1, 0};
    const uint16_t first = 1, none = 0, below = 0x10, beside = 4;
    float *out = NEW(float, 96);
    void *work = new_workspace(BF_WORKSPACE_BYTES);
    CHECK_OK(bf_run_network(plan, &good, &image, corner, &first, 1, out, work));
    CHECK_REFUSED(bf_run_network(plan, &good, &image, corner, &none, 1, out, work));
    CHECK_REFUSED(bf_run_network(plan, &good, &image, corner, &below, 1, out, work));
    CHECK_REFUSED(bf_run_network(plan, &good, &image, corner, &beside, 1, out, work));
    CHECK_REFUSED(bf_run_network(plan, &good, &image, outside, &first, 1, out, work));
    CHECK_REFUSED(bf_run_network(plan, &good, &image, corner, &first, -1, out, work));
    CHECK_REFUSED(bf_run_network(plan, &good, NULL, corner, &first, 1, out, work));
    CHECK_REFUSED(bf_run_network(plan, NULL, &image, corner, &first, 1, out, work));
    CHECK_REFUSED(bf_run_network(NULL, &good, &image, corner, &first, 1, out, work));
    const bf_layer wrong[][3] = {
        {{48, 8, 8}, {32, 4, 4}, {32, 1, 1}},        /* not whole groups */
        {{0, 8, 8}, {32, 4, 4}, {32, 1, 1}},         /* no channel */
        {{32, 3, 2}, {32, 4, 4}, {32, 4, 4}},        /* a row of 9 bytes */
        {{32, 8, 8}, {32, 2, 4}, {32, 1, 1}},        /* a stride past its kernel */
        {{32, 8, 8}, {32, 4, 0}, {32, 4, 4}},        /* no stride */
        {{32, 8, 8}, {32, 2, 2}, {32, 1, 1}},        /* too many cells for each patch */
        {{32, 8, 8}, {32, 4, 4}, {32, 2, 2}},        /* too few */
        {{32, 8, 8}, {32, INT32_MAX, 4}, {32, 1, 1}},
        {{1024, 4, 4}, {32, 8, 8}, {32, 1, 1}}};     /* past the workspace */
    for (ptrdiff_t i = 0; i < COUNT(wrong); i++) {
        bf_network bad = {wrong[i], 3, good.weights, good.biases, good.scales};
        CHECK_REFUSED(bf_run_network(plan, &bad, &image, corner, &first, 1, out, work));
    }
    good.layer_count = 0;
    CHECK_REFUSED(bf_run_network(plan, &good, &image, corner, &first, 1, out, work));
    good.layer_count = BF_MAX_LAYERS + 1;
    CHECK_REFUSED(bf_run_network(plan, &good, &image, corner, &first, 1, out, work));
}

const test network_tests[] = {TEST(the_network_gives_the_bits_of_plain_loops),
                              TEST(the_largest_weights_do_not_saturate),
                              TEST(bad_networks_and_windows_are_refused),
                              {NULL, NULL}};

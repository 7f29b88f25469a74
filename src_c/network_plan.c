/* The part of running a network that is the same on every instruction set. */
#include "internal.h"

enum { MOST_CHANNELS = 1024, MOST_KERNEL = 8 };

static bool is_layer(const bf_layer *layer, ptrdiff_t input_channels, ptrdiff_t patch_side) {
    return layer->channels > 0 && layer->channels <= MOST_CHANNELS &&
           layer->channels % BF_CHANNEL_GROUP == 0 && layer->stride > 0 &&
           layer->stride <= layer->kernel && layer->kernel <= MOST_KERNEL &&
           patch_side % layer->stride == 0 && layer->kernel * input_channels % 4 == 0;
}

static network_map add_map(network_plan *plan, ptrdiff_t patch_side, ptrdiff_t border,
                           ptrdiff_t cell_bytes) {
    ptrdiff_t side = BF_WINDOW * patch_side + 2 * border, row_bytes = side * cell_bytes;
    ptrdiff_t start = plan->map_bytes;
    plan->map_bytes += round_up(side * row_bytes, ALIGNMENT);
    return (network_map){start, start + border * (row_bytes + cell_bytes), cell_bytes, row_bytes};
}

bool bf_plan_network(network_plan *plan, const bf_network *network, void *workspace,
                     ptrdiff_t bytes) {
    if (network->layer_count < 1 || network->layer_count > BF_MAX_LAYERS) return false;
    plan->layer_count = network->layer_count;
    plan->map_bytes = 0;
    ptrdiff_t input_channels = 3, patch_side = BF_PATCH;
    ptrdiff_t weights = 0, channels = 0, list_bytes = 0; /* of the layers so far */
    for (ptrdiff_t i = 0; i < plan->layer_count; i++) {
        const bf_layer *shape = &network->layers[i];
        if (!is_layer(shape, input_channels, patch_side)) return false;
        ptrdiff_t border = (shape->kernel - shape->stride + 1) / 2;
        network_layer *layer = &plan->layers[i];
        *layer = (network_layer){.channels = shape->channels,
                                 .kernel = shape->kernel,
                                 .stride = shape->stride,
                                 .span = shape->kernel * input_channels,
                                 .patch_side = patch_side / shape->stride,
                                 .is_last = i == plan->layer_count - 1,
                                 .weights = network->weights + weights,
                                 .biases = network->biases + channels,
                                 .scales = network->scales + channels,
                                 .input = add_map(plan, patch_side, border, input_channels),
                                 .cells = (network_cell *)((char *)workspace + list_bytes)};
        if (i > 0) plan->layers[i - 1].output = layer->input;
        patch_side = layer->patch_side;
        input_channels = layer->channels;
        weights += layer->channels * layer->kernel * layer->span;
        channels += layer->channels;
        ptrdiff_t cells = WINDOW_PATCHES * patch_side * patch_side;
        list_bytes += round_up(cells * (ptrdiff_t)sizeof(network_cell), ALIGNMENT);
        if (layer->is_last) layer->output = add_map(plan, patch_side, 0, 4 * layer->channels);
        if (list_bytes + plan->map_bytes > bytes) return false;
    }
    plan->maps = (uint8_t *)workspace + list_bytes;
    return patch_side == 1;
}

static void list_cells(network_layer *layer, unsigned kept) {
    const network_map *input = &layer->input, *output = &layer->output;
    ptrdiff_t side = layer->patch_side, count = 0;
    for (ptrdiff_t patch = 0; patch < WINDOW_PATCHES; patch++) {
        if (!(kept >> patch & 1)) continue;
        ptrdiff_t top = patch / BF_WINDOW * side, left = patch % BF_WINDOW * side;
        for (ptrdiff_t y = top; y < top + side; y++)
            for (ptrdiff_t x = left; x < left + side; x++) {
                ptrdiff_t from = layer->stride * (y * input->row_bytes + x * input->cell_bytes);
                ptrdiff_t to = y * output->row_bytes + x * output->cell_bytes;
                layer->cells[count].input = (int32_t)(input->start + from);
                layer->cells[count].output = (int32_t)(output->inside + to);
                count++;
            }
    }
    layer->cell_count = count;
    for (ptrdiff_t i = count; i < round_up(count, MOST_TILE_CELLS); i++)
        layer->cells[i] = layer->cells[count - 1];
}

void bf_keep_patches(network_plan *plan, unsigned kept) {
    memset(plan->maps, 0, (size_t)plan->map_bytes);
    for (ptrdiff_t i = 0; i < plan->layer_count; i++) list_cells(&plan->layers[i], kept);
}

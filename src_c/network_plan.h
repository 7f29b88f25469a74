/* Where a network's layers keep their inputs in the workspace, and which cells they compute. */
#ifndef BRAFFAST_NETWORK_PLAN_H
#define BRAFFAST_NETWORK_PLAN_H

#include <stdbool.h>

#include "braffast.h"

enum {
    WINDOW_PATCHES = BF_WINDOW * BF_WINDOW,
    MOST_TILE_CELLS = 8 /* that any instruction set computes at once */
};

/* A square of cells, each with its channels side by side, inside a border of zeros. */
typedef struct {
    ptrdiff_t start, inside; /* of the border's first cell and of the window's, in `maps` */
    ptrdiff_t cell_bytes, row_bytes;
} network_map;

/* Where in `maps` a cell's inputs start, and where its outputs go. */
typedef struct {
    int32_t input, output;
} network_cell;

typedef struct {
    ptrdiff_t channels, kernel, stride;
    ptrdiff_t span;       /* the bytes of input under one row of the kernel */
    ptrdiff_t patch_side; /* in cells of the output */
    bool is_last;         /* then its output is floats */
    const int8_t *weights;
    const int32_t *biases;
    const float *scales;
    network_map input, output;
    network_cell *cells; /* those of the kept patches; the last is repeated to fill a tile */
    ptrdiff_t cell_count;
} network_layer;

typedef struct {
    network_layer layers[BF_MAX_LAYERS];
    ptrdiff_t layer_count;
    uint8_t *maps;
    ptrdiff_t map_bytes;
} network_plan;

/* Lay a network out in an aligned workspace of `bytes`. False if its layers are not possible. */
bool bf_plan_network(network_plan *plan, const bf_network *network, void *workspace,
                     ptrdiff_t bytes);

/* List the cells of these patches, and clear the rest, which then acts as the border does. */
void bf_keep_patches(network_plan *plan, unsigned kept);

#endif

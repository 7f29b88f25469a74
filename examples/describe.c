/* Print the 96 Gabor values of every patch of a raw RGB image, one patch to a line.
 *
 *     make -C src_c
 *     cc -Isrc_c examples/describe.c build/c/libbraffast.a -lm -o describe
 *     ./describe ROWS COLUMNS < image.rgb
 */
#include <stdio.h>
#include <stdlib.h>

#include "braffast.h"

static int stop(const char *message) {
    fprintf(stderr, "describe: %s\n", message);
    return 1;
}

int main(int argc, char **argv) {
    if (argc != 3) return stop("usage: describe ROWS COLUMNS < image.rgb");
    long rows = strtol(argv[1], NULL, 10), columns = strtol(argv[2], NULL, 10);
    if (rows < BF_PATCH || columns < BF_PATCH) return stop("the image is smaller than a patch");

    /* The caller owns every buffer. One row of patches is held at a time. */
    static bf_plan plan;
    static char workspace[BF_WORKSPACE_BYTES];
    long across = columns / BF_PATCH;
    uint8_t *pixels = calloc((size_t)columns, 3 * BF_PATCH);
    float(*values)[BF_GABOR_VALUES] = calloc((size_t)across, sizeof *values);
    if (!pixels || !values) return stop("out of memory");
    bf_image strip = {pixels, BF_PATCH, columns, 3 * columns};

    bf_status status = bf_plan_init(&plan, BF_BEST);
    for (long row = 0; status == BF_OK && row < rows / BF_PATCH; row++) {
        if (fread(pixels, 3 * (size_t)columns, BF_PATCH, stdin) != BF_PATCH)
            return stop("the image ends early");
        status = bf_describe(&plan, &strip, BF_WRAP, NULL, across, values[0], workspace);
        for (long patch = 0; status == BF_OK && patch < across; patch++)
            for (int i = 0; i < BF_GABOR_VALUES; i++)
                printf("%.9g%c", values[patch][i], i < BF_GABOR_VALUES - 1 ? ' ' : '\n');
    }
    free(pixels);
    free(values);
    return status == BF_OK ? 0 : stop(bf_status_text(status));
}

/* How well gradients line up, in blocks of 2 to 32 pixels, from the structure tensor. */

#define QUIET 1e-4f /* a squared density below which there is only noise */

/* Sums of gx^2 + gy^2, gx^2 - gy^2 and 2 gx gy. The last two turn with twice the angle. */
typedef struct {
    vec energy, cosine, sine;
} tensor;

typedef struct {
    vec x, y;
} gradient;

/* In units of the side neighbours' weight; the corners weigh `corner` times that. */
INLINE gradient gradient_at(const vec *p, int side, float corner) {
    vec falling = p[side + 1] - p[-side - 1], rising = p[-side + 1] - p[side - 1];
    return (gradient){(falling + rising) * corner + (p[1] - p[-1]),
                      (falling - rising) * corner + (p[side] - p[-side])};
}

/* The tensor of the 2 x 2 block at (top, left), by Scharr's gradient. Edge pixels add nothing. */
INLINE tensor block_tensor(const vec *plane, int side, int top, int left, bool inner) {
    const float square = (10.0f / 32) * (10.0f / 32);
    vec xx = {0}, yy = {0}, xy = {0};
    UNROLL for (int i = 0; i < 4; i++) {
        int y = top + i / 2, x = left + i % 2;
        if (!inner && (y == 0 || x == 0 || y == side - 1 || x == side - 1)) continue;
        gradient g = gradient_at(plane + y * side + x, side, 0.3f);
        xx += g.x * g.x;
        yy += g.y * g.y;
        xy += g.x * g.y;
    }
    return (tensor){(xx + yy) * square, (xx - yy) * square, xy * (2 * square)};
}

/* Where the grid of `across` x `across` blocks starts in a pyramid that runs from 1 x 1 up. */
INLINE int grid_start(int across) { return (across * across - 1) / 3; }

NOINLINE void tensor_pyramid(const vec *plane, int side, tensor *pyramid) {
    int across = side / 2;
    tensor *grid = pyramid + grid_start(across);
    for (int y = 0; y < across; y++)
        for (int x = 0; x < across; x++) {
            if (y > 0 && x > 0 && y < across - 1 && x < across - 1)
                grid[y * across + x] = block_tensor(plane, side, 2 * y, 2 * x, true);
            else
                grid[y * across + x] = block_tensor(plane, side, 2 * y, 2 * x, false);
        }
    for (; across > 1; across /= 2) {
        const tensor *fine = grid;
        grid = pyramid + grid_start(across / 2);
        for (int y = 0; y < across; y += 2)
            for (int x = 0; x < across; x += 2) {
                const tensor *a = fine + y * across + x, *b = a + across;
                grid[y / 2 * (across / 2) + x / 2] =
                    (tensor){a[0].energy + a[1].energy + (b[0].energy + b[1].energy),
                             a[0].cosine + a[1].cosine + (b[0].cosine + b[1].cosine),
                             a[0].sine + a[1].sine + (b[0].sine + b[1].sine)};
            }
    }
}

/* From the smallest blocks up: their mean coherence, and how evenly they share the energy. */
NOINLINE vec *coherences(const tensor *pyramid, int side, vec *out) {
    for (int across = side / 2; across >= 1; across /= 2) {
        const tensor *grid = pyramid + grid_start(across);
        vec coherence = {0}, roots = {0}, energies = {0};
        for (int i = 0; i < across * across; i++) {
            vec energy = grid[i].energy + QUIET, inverse = inverse_root(energy);
            vec directed = root(grid[i].cosine * grid[i].cosine + grid[i].sine * grid[i].sine);
            coherence += directed * (inverse * inverse);
            roots += energy * inverse;
            energies += energy;
        }
        *out++ = coherence / (float)(across * across);
        if (across > 1) *out++ = roots * roots / (energies * (float)(across * across));
    }
    return out;
}

/* Whether two scales point the same way in the same blocks. */
NOINLINE vec alignment(const tensor *fine, const tensor *coarse, int across) {
    vec agreement = {0}, weights = {0};
    for (int i = grid_start(across); i < grid_start(2 * across); i++) {
        vec weight = root(fine[i].energy * coarse[i].energy) + QUIET;
        agreement += (fine[i].cosine * coarse[i].cosine + fine[i].sine * coarse[i].sine) / weight;
        weights += weight;
    }
    return agreement / weights;
}

/* Code frequencies per window. Scattered increments gain nothing from vectors. */
#include "internal.h"

bf_status bf_count_windows(const int16_t *codes, ptrdiff_t rows, ptrdiff_t columns,
                           const int32_t *corners, ptrdiff_t count, ptrdiff_t size,
                           ptrdiff_t words, float *out) {
    for (ptrdiff_t i = 0; i < count; i++, out += words) {
        ptrdiff_t top = corners[2 * i], left = corners[2 * i + 1], kept = 0;
        ptrdiff_t bottom = smaller(top + size, rows), right = smaller(left + size, columns);
        memset(out, 0, sizeof(float) * (size_t)words);
        for (ptrdiff_t row = top; row < bottom; row++)
            for (ptrdiff_t column = left; column < right; column++) {
                int16_t code = codes[row * columns + column];
                if (code >= words) return BF_BAD_ARGUMENT;
                if (code < 0) continue;
                out[code] += 1;
                kept++;
            }
        float share = kept ? 1.0f / (float)kept : 0;
        for (ptrdiff_t word = 0; word < words; word++) out[word] *= share;
    }
    return BF_OK;
}

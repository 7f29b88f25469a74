/* Independent multiply-adds in registers: the most arithmetic that one core can do. */
#ifdef __AVX512F__
enum { LANES = 16, CHAINS = 16 };
#elif defined(__AVX__)
enum { LANES = 8, CHAINS = 12 };
#else
enum { LANES = 4, CHAINS = 12 };
#endif

typedef float vec __attribute__((vector_size(4 * LANES)));

/* Gives the number of floating-point operations done. */
double multiply_add(long rounds, float factor, float *result) {
    vec sums[CHAINS];
    for (int i = 0; i < CHAINS; i++) sums[i] = (vec){0} + (float)i;
    for (long round = 0; round < rounds; round++)
        for (int i = 0; i < CHAINS; i++) sums[i] = sums[i] * factor + factor;
    for (int i = 1; i < CHAINS; i++) sums[0] += sums[i];
    for (int lane = 0; lane < LANES; lane++) *result += sums[0][lane];
    return 2.0 * LANES * CHAINS * (double)rounds;
}

#if defined(__AVX512VNNI__)
/* The same for 8-bit integers. Gives the number of multiply-adds done. */
double multiply_add_bytes(long rounds) {
    vec factors = {1};
    for (long round = 0; round < rounds; round++)
        __asm__ volatile(".irp sum, 16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n\t"
                         "vpdpbusd %0, %0, %%zmm\\sum\n\t.endr"
                         :
                         : "x"(factors)
                         : "xmm16", "xmm17", "xmm18", "xmm19", "xmm20", "xmm21", "xmm22", "xmm23",
                           "xmm24", "xmm25", "xmm26", "xmm27", "xmm28", "xmm29", "xmm30", "xmm31");
    return 4.0 * LANES * CHAINS * (double)rounds;
}
#endif

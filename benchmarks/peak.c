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

#ifdef __AVX2__
#ifdef __AVX512VNNI__
#define DOT_PRODUCT "vpdpbusd %1, %1, %0"
#else
/* Without VNNI, bytes reach a 32-bit sum in three steps. */
#define DOT_PRODUCT "vpmaddubsw %1, %1, %2\n\tvpmaddwd %1, %2, %2\n\tvpaddd %2, %0, %0"
#endif

/* The same for 8-bit integers. Gives the number of multiply-adds done. */
double multiply_add_bytes(long rounds) {
    vec factors = {1}, sums[CHAINS] = {0}, scratch = {0};
    for (long round = 0; round < rounds; round++)
#pragma GCC unroll 16
        for (int i = 0; i < CHAINS; i++)
            __asm__ volatile(DOT_PRODUCT : "+v"(sums[i]), "+v"(factors), "+v"(scratch));
    return 4.0 * LANES * CHAINS * (double)rounds;
}
#endif

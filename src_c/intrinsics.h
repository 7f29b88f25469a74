/* The x86 intrinsics of every instruction set that a kernel is built for. */
#include <immintrin.h>

/* Up to version 18, clang-cl declares only those that its command line turns on. */
#if defined(__clang__) && defined(_MSC_VER)
#include <smmintrin.h>
#include <avxintrin.h>
#include <avx2intrin.h>
#include <avx512fintrin.h>
#include <avx512bwintrin.h>
#include <avx512vbmiintrin.h>
#endif

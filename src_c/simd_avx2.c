/* The kernels built for AVX2. The target is set here, so the build needs no flag per file. */
#include "internal.h"

#ifdef BF_X86
#include "intrinsics.h"

#define LANES 8
#define TARGET "avx2,fma"
#define KERNEL_TABLE bf_kernels_avx2
#include "bodies/all.h"
#endif

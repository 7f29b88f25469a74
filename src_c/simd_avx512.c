/* The kernels built for AVX-512. The target is set here, so the build needs no flag per file. */
#include "internal.h"

#ifdef BF_X86
#include "intrinsics.h"

#define LANES 16
#define TARGET "avx2,fma,avx512f,avx512dq,avx512bw,avx512vl"
#define KERNEL_TABLE bf_kernels_avx512
#include "bodies/all.h"
#endif

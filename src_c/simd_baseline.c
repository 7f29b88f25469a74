/* The kernels with four lanes: SSE2 on x86-64, NEON on 64-bit ARM. */
#include "internal.h"

#define LANES 4
#define KERNEL_TABLE bf_kernels_baseline
#include "bodies/all.h"

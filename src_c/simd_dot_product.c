/* The network alone, built for processors that multiply and add four bytes in one instruction:
 * AVX-512 VNNI on x86-64, and the dot product extension of NEON. */
#include "internal.h"

#ifdef BF_DOT_PRODUCT
#ifdef BF_X86
#include "intrinsics.h"

#define LANES 16
#define TARGET "avx2,fma,avx512f,avx512dq,avx512bw,avx512vl,avx512vnni"
#else
#define LANES 4
#if defined(__ARM_FEATURE_DOTPROD) /* the whole build may use it */
#elif defined(__clang__)
#define TARGET "dotprod"
#else
#define TARGET "arch=armv8.2-a+dotprod"
#endif
#endif
#define HAS_DOT_PRODUCT
#include "bodies/target.h"

BEGIN_TARGET
#include "bodies/vector.h"

#include "bodies/network.h"
END_TARGET

network_kernel *const bf_network_by_dot_product = run_network;
#endif

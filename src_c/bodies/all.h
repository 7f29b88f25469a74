/* Every kernel body, for the LANES, TARGET and KERNEL_TABLE of the including file. */
#define PRAGMA_TEXT(text) _Pragma(#text)
#define PRAGMA(text) PRAGMA_TEXT(text)

#if defined(TARGET) && defined(__clang__)
PRAGMA(clang attribute push(__attribute__((target(TARGET))), apply_to = function))
#elif defined(TARGET)
/* GCC's generic tuning copies short rows with slow string instructions. */
PRAGMA(GCC target(TARGET, "tune=icelake-server"))
#endif

#include "vector.h"

#include "assign.h"
#include "sums.h"
#include "deconvolve.h"
#include "patches.h"
#include "fft.h"
#include "wrap.h"
#include "separable.h"
#include "patterns.h"
#include "orientation.h"
#include "texture.h"
#include "shrink.h"
#include "quality.h"

#if defined(TARGET) && defined(__clang__)
#pragma clang attribute pop
#endif

const kernel_table KERNEL_TABLE = {
    deconvolve, describe_wrap, describe_continuous, gabor_responses, describe_texture,
    assign,     project,       sum_by_code,         add_moments,     shrink_area,
    measure_quality};

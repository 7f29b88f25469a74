/* Every kernel body, for the LANES, TARGET and KERNEL_TABLE of the including file. */
#include "target.h"

BEGIN_TARGET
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
#include "network.h"
END_TARGET

const kernel_table KERNEL_TABLE = {
    deconvolve, describe_wrap, describe_continuous, gabor_responses, describe_texture,
    assign,     project,       sum_by_code,         add_moments,     shrink_area,
    measure_quality, run_network};

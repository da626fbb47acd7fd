// Hides the maths functions of _Float32 and its like, which are most of <math.h>.
#include_next <bits/libc-header-start.h>

#undef __GLIBC_USE_IEC_60559_TYPES_EXT
#define __GLIBC_USE_IEC_60559_TYPES_EXT 0

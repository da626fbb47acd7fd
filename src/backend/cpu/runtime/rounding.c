// Arithmetic in the rounding modes other than the host's, and rounding to 16-bit formats.
#include "arithmetic.h"

#include <fenv.h>
#include <math.h>

static const int HOST_MODES[] = {FE_TONEAREST, FE_DOWNWARD, FE_UPWARD, FE_TOWARDZERO};

// The volatile copies keep the compiler from moving the operation out from between the two changes of mode.
#define DEFINE_ROUNDING(type, root, fused)                                                                             \
    type cubreak_round_##type(Rounding mode, Arithmetic operation, type first, type second, type third) {              \
        volatile type a = first, b = second, c = third, result;                                                        \
        fesetround(HOST_MODES[mode]);                                                                                  \
        switch (operation) {                                                                                           \
        case ADD: result = a + b; break;                                                                               \
        case MULTIPLY: result = a * b; break;                                                                          \
        case DIVIDE: result = a / b; break;                                                                            \
        case ROOT: result = root(a); break;                                                                            \
        default: result = fused(a, b, c); break;                                                                       \
        }                                                                                                              \
        fesetround(FE_TONEAREST);                                                                                      \
        return result;                                                                                                 \
    }                                                                                                                  \
                                                                                                                       \
    type cubreak_convert_##type(Rounding mode, long double exact) {                                                    \
        volatile long double value = exact;                                                                            \
        fesetround(HOST_MODES[mode]);                                                                                  \
        volatile type result = value;                                                                                  \
        fesetround(FE_TONEAREST);                                                                                      \
        return result;                                                                                                 \
    }

DEFINE_ROUNDING(f32, sqrtf, fmaf)
DEFINE_ROUNDING(f64, sqrt, fma)

u32 cubreak_narrow(long double value, Format format, Rounding mode) {
    union {
        long double value;
        struct {
            u64 fraction;
            u16 exponent : 15, is_negative : 1;
        };
    } parts = {value};
    u32 sign = parts.is_negative << 15, infinity = infinity_of(format);
    if (parts.exponent == 0x7fff) return parts.fraction << 1 ? 0x7fff : sign | infinity;
    if (parts.fraction == 0) return sign;

    int exponent = parts.exponent - 16383 + (infinity >> format >> 1);
    int dropped = 63 - format + (exponent < 1 ? 1 - exponent : 0);
    if (dropped > 65) dropped = 65;
    u128 fraction = parts.fraction, half = (u128)1 << (dropped - 1), rest = fraction & (2 * half - 1);
    u64 bits = (fraction >> dropped) + (exponent < 1 ? 0 : (u64)(exponent - 1) << format);

    int is_away = mode == (sign ? DOWNWARD : UPWARD);
    bits += mode == NEAREST ? rest > half || (rest == half && bits & 1) : is_away && rest;
    if (bits >= infinity) bits = mode == NEAREST || is_away ? infinity : infinity - 1;
    return sign | bits;
}

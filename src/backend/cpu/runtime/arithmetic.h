// What the expressions of forms/ are made of. Values travel as 64 bits, whatever their type.
// No system header is included, since this is compiled again for each module.
#pragma once

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned u32;
typedef unsigned long u64;
typedef unsigned __int128 u128;
typedef signed char s8;
typedef short s16;
typedef int s32;
typedef long s64;
typedef __int128 s128;
typedef float f32;
typedef double f64;

#define INLINE static inline __attribute__((always_inline, unused))
#define OUTLINE static __attribute__((noinline, unused))
#define COLD __attribute__((cold, noinline))
#define EXPORT __attribute__((visibility("default")))
#define LIKELY(condition) __builtin_expect_with_probability(!!(condition), 1, 0.995)
#define UNLIKELY(condition) __builtin_expect_with_probability(!!(condition), 0, 0.995)

// In the order of x86's rounding control.
typedef enum { NEAREST, DOWNWARD, UPWARD, TOWARD_ZERO } Rounding;
typedef enum { ADD, MULTIPLY, DIVIDE, ROOT, FUSED } Arithmetic;
// Each is the number of bits in its fraction.
typedef enum { BF16 = 7, F16 = 10 } Format;

EXPORT __attribute__((const)) f32 cubreak_round_f32(Rounding, Arithmetic, f32, f32, f32);
EXPORT __attribute__((const)) f64 cubreak_round_f64(Rounding, Arithmetic, f64, f64, f64);
EXPORT __attribute__((const)) f32 cubreak_convert_f32(Rounding, long double);
EXPORT __attribute__((const)) f64 cubreak_convert_f64(Rounding, long double);
EXPORT __attribute__((const)) u32 cubreak_narrow(long double, Format, Rounding);

// Integers

// Division by zero gives all ones.
INLINE u64 div_unsigned(u64 a, u64 b) { return b ? a / b : ~0ul; }
INLINE u64 rem_unsigned(u64 a, u64 b) { return b ? a % b : ~0ul; }
INLINE u64 div_signed(s64 a, s64 b) { return b == 0 ? ~0ul : b == -1 ? -(u64)a : (u64)(a / b); }
INLINE u64 rem_signed(s64 a, s64 b) { return b == 0 ? ~0ul : b == -1 ? 0 : (u64)(a % b); }
INLINE u64 clamp(s128 value, s128 low, s128 high) { return value < low ? low : value > high ? high : value; }
INLINE u32 saturate_s32(s64 value) { return clamp(value, -0x80000000l, 0x7fffffff); }
INLINE u32 bit_length(u64 a) { return a ? 64 - __builtin_clzl(a) : 0; }
INLINE u64 low_bits(u32 count) { return count >= 64 ? ~0ul : (1ul << count) - 1; }

INLINE u64 reverse_bits(u64 a) {
    a = (a & 0x5555555555555555) << 1 | (a >> 1 & 0x5555555555555555);
    a = (a & 0x3333333333333333) << 2 | (a >> 2 & 0x3333333333333333);
    return __builtin_bswap64((a & 0x0f0f0f0f0f0f0f0f) << 4 | (a >> 4 & 0x0f0f0f0f0f0f0f0f));
}

INLINE u32 find_top_bit(u64 a, u32 bits, int is_signed, int gives_shift) {
    u32 length = bit_length(is_signed && (s64)a < 0 ? ~a : a);
    return length == 0 ? ~0u : gives_shift ? bits - length : length - 1;
}

// The 32-bit forms look at one byte of the position and of the length.
INLINE u64 extract_field(u64 a, u32 start, u32 length, u32 bits, int is_signed) {
    if (bits == 32) start &= 255, length &= 255;
    if (length == 0) return 0;
    u32 kept = start >= bits ? 0 : length < bits - start ? length : bits - start;
    u64 field = kept ? a >> start & low_bits(kept) : 0;
    int is_negative = is_signed && a >> (kept ? start + kept - 1 : bits - 1) & 1;
    return is_negative ? field | ~low_bits(kept) : field;
}

INLINE u64 insert_field(u64 field, u64 into, u32 start, u32 length, u32 bits) {
    if (bits == 32) start &= 255, length &= 255;
    if (start >= bits) return into;
    u64 mask = low_bits(length) << start;
    return (into & ~mask) | (field << start & mask);
}

INLINE u32 bit_mask(u32 start, u32 length, int is_clamped) {
    if (!is_clamped) start &= 31, length &= 31;
    return start >= 32 ? 0 : low_bits(length) << start;
}

OUTLINE u32 find_nth_bit(u32 mask, u32 base, s32 offset) {
    if (offset == 0) return base < 32 && mask >> base & 1 ? base : ~0u;
    s32 step = offset < 0 ? -1 : 1;
    for (u32 at = base; at < 32; at += step) {
        if (mask >> at & 1 && (offset -= step) == 0) return at;
    }
    return ~0u;
}

INLINE u32 look_up_bits(u32 a, u32 b, u32 c, u32 table) {
    u32 result = 0;
    for (int row = 0; row < 8; row++) {
        if (table >> row & 1) result |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
    }
    return result;
}

INLINE u32 permute_bytes(u32 a, u32 b, u32 selector) {
    u64 both = (u64)b << 32 | a;
    u32 result = 0;
    for (int at = 0; at < 32; at += 8, selector >>= 4) {
        s8 byte = both >> (selector & 7) * 8;
        result |= (u32)(u8)(selector & 8 ? byte >> 7 : byte) << at;
    }
    return result;
}

// Of the `width`-bit parts of `a` and the bytes of `b`.
INLINE u32 dot_product(u32 a, u32 width, int is_a_signed, u32 b, int is_b_signed) {
    u32 sum = 0;
    for (u32 part = 0; part < 32 / width; part++) {
        sum += extract_field(a, part * width, width, 32, is_a_signed) * extract_field(b, part * 8, 8, 32, is_b_signed);
    }
    return sum;
}

// Floating point

INLINE f32 to_f32(u32 bits) {
    return (union {
               u32 bits;
               f32 value;
           }){bits}
        .value;
}
INLINE f64 to_f64(u64 bits) {
    return (union {
               u64 bits;
               f64 value;
           }){bits}
        .value;
}
INLINE u32 from_f32(f32 value) {
    return (union {
               f32 value;
               u32 bits;
           }){value}
        .bits;
}
INLINE u64 from_f64(f64 value) {
    return (union {
               f64 value;
               u64 bits;
           }){value}
        .bits;
}
INLINE u32 flush_f32(u32 bits) { return bits & 0x7f800000 ? bits : bits & 0x80000000; }
INLINE u64 flush_f64(u64 bits) { return bits & 0x7fful << 52 ? bits : bits & 1ul << 63; }
INLINE int is_nan_f64(u64 bits) { return bits << 1 > 0x7fful << 53; }

// A result that only reaches the least normal value by being rounded as a subnormal is flushed. Twice the result tells.
#define FLUSH_TINY(result, doubled)                                                                                    \
    ({                                                                                                                 \
        f32 own = result;                                                                                              \
        UNLIKELY(__builtin_fabsf(own) == 0x1p-126f) && __builtin_fabsf(doubled) < 0x1p-125f ? own * 0 : own;           \
    })

// Every single-precision NaN that a GPU computes is this one. The `asm` keeps the test a branch, off the critical path.
INLINE u32 result_f32(f32 value) {
    if (UNLIKELY(value != value)) {
        value = to_f32(0x7fffffff);
        __asm__ volatile("" : "+x"(value));
    }
    return from_f32(value);
}

OUTLINE __attribute__((const, cold)) f64 first_nan(u64 first, u64 second, u64 third) {
    u64 chosen = is_nan_f64(first) ? first : is_nan_f64(second) ? second : is_nan_f64(third) ? third : 0xffful << 52;
    return to_f64(chosen | 1ul << 51);
}

INLINE u64 result_f64(f64 value, u64 first, u64 second, u64 third) {
    return from_f64(LIKELY(value == value) ? value : first_nan(first, second, third));
}

INLINE u32 single_of_double(f32 value, u64 source) {
    return is_nan_f64(source) ? (source >> 32 & 0x80000000) | 0x7fc00000 | (source >> 29 & 0x3fffff) : from_f32(value);
}

INLINE f64 saturate(f64 value) { return value > 1 ? 1 : value > 0 ? value : 0; }
INLINE f64 rectify(f64 value) { return value <= 0 ? 0 : value; }

INLINE f64 minimum(f64 a, f64 b, int keeps_nan) {
    if (UNLIKELY(__builtin_isunordered(a, b))) return (a != a) == keeps_nan ? a : b;
    return a == b ? to_f64(from_f64(a) | from_f64(b)) : a < b ? a : b;
}

INLINE f64 maximum(f64 a, f64 b, int keeps_nan) { return -minimum(-a, -b, keeps_nan); }

INLINE f64 with_sign_of_product(f64 magnitude, f64 a, f64 b) {
    return to_f64(from_f64(magnitude) | ((from_f64(a) ^ from_f64(b)) & 1ul << 63));
}

// `div.approx` multiplies by a reciprocal, which is zero if it would be subnormal.
INLINE f32 divide_quickly(f32 a, f32 b) {
    return __builtin_fabsf(b) > 0x1p126f ? a * __builtin_copysignf(0, b) : a / b;
}

// `rcp.approx.ftz.f64` and `rsqrt.approx.ftz.f64` read and write only the high 32 bits.
INLINE f64 high_word(f64 value) { return to_f64(from_f64(value) >> 32 << 32); }
INLINE u64 coarse_f64(f64 value) { return value != value ? 0x7ffffffful << 32 : flush_f64(from_f64(high_word(value))); }

INLINE f64 round_to_whole(f64 value, Rounding mode) {
    switch (mode) {
    case NEAREST: return __builtin_nearbyint(value);
    case DOWNWARD: return __builtin_floor(value);
    case UPWARD: return __builtin_ceil(value);
    default: return __builtin_trunc(value);
    }
}

// A NaN gives zero, or only the top bit if either type has 64 bits.
INLINE u64 to_signed(f64 whole, u32 bits, int is_from_double) {
    u64 lowest = ~low_bits(bits - 1);
    if (UNLIKELY(whole != whole)) return is_from_double || bits == 64 ? lowest : 0;
    return whole <= (f64)(s64)lowest ? lowest : whole >= -(f64)(s64)lowest ? ~lowest : (u64)(s64)whole;
}

INLINE u64 to_unsigned(f64 whole, u32 bits, int is_from_double) {
    u64 top = 1ul << (bits - 1);
    if (UNLIKELY(whole != whole)) return is_from_double || bits == 64 ? top : 0;
    return whole <= 0 ? 0 : whole >= 2 * (f64)top ? low_bits(bits) : (u64)whole;
}

// In global memory, and only there, subnormal floats are flushed and a double's NaN is left as it is.
INLINE u32 atomic_add_f32(u32 old, u32 added, int is_in_shared) {
    if (is_in_shared) return result_f32(to_f32(old) + to_f32(added));
    return flush_f32(result_f32(to_f32(flush_f32(old)) + to_f32(flush_f32(added))));
}

INLINE u64 atomic_add_f64(u64 old, u64 added, int is_in_shared) {
    if (!is_in_shared && (is_nan_f64(added) || is_nan_f64(old))) return is_nan_f64(added) ? added : old;
    return result_f64(to_f64(old) + to_f64(added), added, old, old);
}

// Half and bf16

INLINE u32 infinity_of(Format format) { return 0x7fff >> format << format; }
INLINE u32 pack_halves(u32 low, u32 high) { return high << 16 | (u16)low; }
INLINE u32 flush_half(u16 bits, Format format) { return bits & infinity_of(format) ? bits : bits & 0x8000; }
INLINE u32 keep_finite(u16 bits, Format format) { return bits - ((bits & 0x7fffu) == infinity_of(format)); }

INLINE f64 widen(u16 bits, Format format) {
    if (format == BF16) return to_f32((u32)bits << 16);
    u32 sign = (bits & 0x8000u) << 16, rest = (bits & 0x7fffu) << 13;
    return (bits & 0x7c00) == 0x7c00 ? to_f32(sign | 0x7f800000 | rest) : to_f32(sign | rest) * 0x1p112;
}

// As FLUSH_TINY does.
OUTLINE __attribute__((const)) u32 narrow_flushed(f64 value, Format format) {
    u32 bits = cubreak_narrow(value, format, NEAREST);
    return (cubreak_narrow(2 * value, format, NEAREST) & 0x7fff) < 2u << format ? bits & 0x8000 : bits;
}

// Only a double's NaN keeps its sign and its payload.
INLINE u32 half_of_double(u32 bits, u64 source, Format format) {
    if (!is_nan_f64(source)) return bits;
    return (source >> 48 & 0x8000) | infinity_of(format) | ((source | 1ul << 51) >> (52 - format) & low_bits(format));
}

// a * b + c for an exact product, with the last bit set if anything was lost, so that rounding it again is harmless.
OUTLINE __attribute__((const)) f64 fused_to_odd(f64 a, f64 b, f64 c) {
    f64 product = a * b, sum = product + c;
    f64 part = sum - product, lost = (product - (sum - part)) + (c - part);
    if (!__builtin_isfinite(sum) || lost == 0 || from_f64(sum) & 1) return sum;
    return to_f64(from_f64(sum) + ((lost > 0) == (sum > 0) ? 1 : -1));
}

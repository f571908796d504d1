/* What holdall asks of the compiler beyond C11. GCC and Clang both have it. */
#pragma once

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "holdall stores tensors and FFI data as little-endian bytes, and needs a little-endian machine"
#endif

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define ALWAYS_INLINE inline __attribute__((always_inline))
#define OUT_OF_LINE __attribute__((noinline))
/* In a short loop that fills or copies. It would become a string instruction, which takes long to start. */
#define KEEP_AS_LOOP __asm__ volatile("")

#define COLD __attribute__((cold, noinline))
#define PRINTF_LIKE(format_index, first_index) __attribute__((format(printf, format_index, first_index)))

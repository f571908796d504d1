/* Each real dtype widens exactly to float32 or to float64, its pivot, and narrows from it. So two loops for each dtype,
 * and those between the pivots, serve every pair. What they cannot do goes element by element: complex numbers,
 * integers beyond 2^51, and the wording of a refusal. */
#include "core/tensor/conversion.h"

#include "core/tensor/conversion_loops.h"
#include "core/tensor/dtype.h"
#include "core/tensor/element.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

enum {
    BLOCK = 1024 /* elements, whose pivots stay in the first cache */
};

typedef struct range {
    double least, most; /* both 0 for a dtype that is no integer */
} range;

static const range ranges[DTYPE_COUNT] = {
    [HOLDALL_BOOL] = {0, 1},
    [HOLDALL_INT8] = {INT8_MIN, INT8_MAX},
    [HOLDALL_INT16] = {INT16_MIN, INT16_MAX},
    [HOLDALL_INT32] = {INT32_MIN, INT32_MAX},
    [HOLDALL_INT64] = {-0x1p63, 0x1p63},
    [HOLDALL_UINT8] = {0, UINT8_MAX},
    [HOLDALL_UINT16] = {0, UINT16_MAX},
    [HOLDALL_UINT32] = {0, UINT32_MAX},
    [HOLDALL_UINT64] = {0, 0x1p64},
};

static bool is_integer(holdall_dtype dtype)
{
    return ranges[dtype].most > 0;
}

static bool is_complex(holdall_dtype dtype)
{
    return dtype == HOLDALL_COMPLEX64 || dtype == HOLDALL_COMPLEX128;
}

bool conversion_may_refuse(holdall_dtype to, holdall_dtype from)
{
    if (to == from) return false;
    if (!is_integer(to)) return to == HOLDALL_FLOAT8_E4M3 || (is_complex(from) && !is_complex(to));
    return !is_integer(from) || ranges[from].least < ranges[to].least || ranges[from].most > ranges[to].most;
}

static holdall_dtype pivot_of(holdall_dtype dtype)
{
    return dtype == HOLDALL_FLOAT32 || holdall_dtype_size(dtype) < sizeof(float) ? HOLDALL_FLOAT32 : HOLDALL_FLOAT64;
}

/* Whether the loops can narrow all of these pivots to a dtype. */
static ALWAYS_INLINE bool can_narrow(holdall_dtype dtype, holdall_dtype pivot, const void *in, size_t count)
{
    range bounds = ranges[dtype];
    if (!is_integer(dtype)) return dtype != HOLDALL_FLOAT8_E4M3 || floats_fit_e4m3(in, count);
    return pivot == HOLDALL_FLOAT32 ? floats_are_integers(in, count, bounds.least, bounds.most)
                                    : doubles_are_integers(in, count, bounds.least, bounds.most);
}

/* Returns false for a block that must go element by element. */
static ALWAYS_INLINE bool convert_block(holdall_dtype to, void *out, holdall_dtype from, const void *in, size_t count,
                                        bool has_f16c)
{
    _Alignas(64) float floats[BLOCK];
    _Alignas(64) double doubles[BLOCK];
    holdall_dtype first = pivot_of(from), last = pivot_of(to);
    if (is_complex(to) || is_complex(from)) return false;
    if (from != first) {
        void *next = out && to == first ? out : first == HOLDALL_FLOAT32 ? (void *)floats : doubles;
        if (!widen(from, next, in, count, has_f16c)) return false;
        in = next;
    }
    if (first != last) {
        void *next = out && to == last ? out : last == HOLDALL_FLOAT32 ? (void *)floats : doubles;
        if (last == HOLDALL_FLOAT64)
            floats_to_doubles(next, in, count);
        else if (to == last)
            doubles_to_floats(next, in, count);
        else
            doubles_to_odd_floats(next, in, count);
        in = next;
    }
    if (to == last) return true;
    bool is_checked = out && holdall_dtype_size(to) < sizeof(int64_t); /* a valid int64 may yet be beyond the loops */
    if (!is_checked && !can_narrow(to, last, in, count)) return false;
    if (out) narrow(to, out, in, count, has_f16c);
    return true;
}

static OUT_OF_LINE holdall_status convert_each(holdall_dtype to, uint8_t *out, holdall_dtype from, const uint8_t *in,
                                               size_t count, holdall_error *error)
{
    uint8_t discarded[DTYPE_MAX_SIZE];
    size_t to_size = holdall_dtype_size(to), from_size = holdall_dtype_size(from);
    for (size_t i = 0; i < count; i++) {
        element value = element_load(from, in + i * from_size);
        if (!element_store(to, out ? out + i * to_size : discarded, &value)) return element_refusal(to, &value, error);
    }
    return HOLDALL_OK;
}

static ALWAYS_INLINE holdall_status convert(holdall_dtype to, uint8_t *out, holdall_dtype from, const uint8_t *in,
                                            size_t count, bool has_f16c, holdall_error *error)
{
    size_t to_size = holdall_dtype_size(to), from_size = holdall_dtype_size(from);
    holdall_status status = HOLDALL_OK;
    for (size_t done = 0; done < count && status == HOLDALL_OK; done += BLOCK) {
        size_t part = count - done < BLOCK ? count - done : BLOCK;
        uint8_t *target = out ? out + done * to_size : NULL;
        const uint8_t *source = in + done * from_size;
        if (!convert_block(to, target, from, source, part, has_f16c))
            status = convert_each(to, target, from, source, part, error);
    }
    return status;
}

holdall_status conversion_run_portably(holdall_dtype to, void *out, holdall_dtype from, const void *in, size_t count,
                                       holdall_error *error)
{
    return convert(to, out, from, in, count, false, error);
}

#ifdef __x86_64__

static bool has_avx2_and_f16c;

/* Once, as CPUID takes microseconds in a virtual machine. */
__attribute__((constructor)) static void ask_processor(void)
{
    unsigned a, b, c, d;
    __builtin_cpu_init();
    has_avx2_and_f16c = __builtin_cpu_supports("avx2") && __get_cpuid(1, &a, &b, &c, &d) && (c & bit_F16C);
}

static WITH_AVX2 holdall_status run_with_avx2(holdall_dtype to, void *out, holdall_dtype from, const void *in,
                                              size_t count, holdall_error *error)
{
    return convert(to, out, from, in, count, true, error);
}

#endif

holdall_status conversion_run(holdall_dtype to, void *out, holdall_dtype from, const void *in, size_t count,
                              holdall_error *error)
{
#ifdef __x86_64__
    if (has_avx2_and_f16c) return run_with_avx2(to, out, from, in, count, error);
#endif
    return conversion_run_portably(to, out, from, in, count, error);
}

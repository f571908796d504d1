/* Moves elements between strided views: gather, fill, copy and clone. */
#include <inttypes.h>
#include <string.h>

#include "core/error.h"
#include "core/os/pages.h"
#include "core/tensor/dtype.h"
#include "core/tensor/storage.h"
#include "core/tensor/tensor.h"

enum {
    MOST_REPEATED_WRITES = 1 << 28, /* a tiny view that overlaps itself can have years' worth of elements */
    FILL_BLOCK = 16 << 10           /* bytes of a pattern that stay in the cache while it is repeated */
};

/* A place in a view's row-major order. Dimensions that continue one another are merged, innermost first, so that a
 * run, the rest of the innermost, is as long as it can be. */
typedef struct cursor {
    uint8_t *at;
    int rank;
    int64_t shape[HOLDALL_MAX_RANK], steps[HOLDALL_MAX_RANK], index[HOLDALL_MAX_RANK];
} cursor;

static void cursor_start_row(cursor *place, void *data, int64_t count, size_t size)
{
    place->at = data;
    place->rank = 1;
    place->shape[0] = count;
    place->steps[0] = (int64_t)size;
    place->index[0] = 0;
}

/* The tensor is not empty. Returns the number of elements to visit, which is less if it `skips_repeats` of stride 0. */
static int64_t cursor_start(cursor *place, const holdall_tensor *tensor, bool skips_repeats)
{
    const int64_t *shape = holdall_tensor_shape(tensor), *strides = holdall_tensor_strides(tensor);
    size_t size = holdall_dtype_size(holdall_tensor_dtype(tensor));
    int64_t count = 1;
    cursor_start_row(place, holdall_tensor_data(tensor), 1, size);
    for (int i = holdall_tensor_rank(tensor) - 1; i >= 0; i--) {
        if (shape[i] == 1 || (skips_repeats && strides[i] == 0)) continue;
        int last = place->rank - 1;
        int64_t step = strides[i] * (int64_t)size;
        if (step != place->steps[last] * place->shape[last]) {
            if (count > 1) last = place->rank++;
            place->shape[last] = 1;
            place->steps[last] = step;
            place->index[last] = 0;
        }
        place->shape[last] *= shape[i];
        count *= shape[i];
    }
    return count;
}

static int64_t cursor_run(const cursor *place)
{
    return place->shape[0] - place->index[0];
}

/* Past the last element, it starts again. */
static void cursor_advance(cursor *place, int64_t count)
{
    for (int i = 0; i < place->rank && count > 0; i++) {
        int64_t index = place->index[i] + count;
        count = index < place->shape[i] ? 0 : index == place->shape[i] ? 1 : index / place->shape[i];
        index -= count * place->shape[i];
        place->at += (index - place->index[i]) * place->steps[i];
        place->index[i] = index;
    }
}

static int64_t least(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static ALWAYS_INLINE void move_each(uint8_t *to, int64_t to_step, const uint8_t *from, int64_t from_step, int64_t count,
                                    size_t size)
{
    for (int64_t i = 0; i < count; i++)
        memcpy(to + i * to_step, from + i * from_step, size);
}

static void repeat(uint8_t *to, const uint8_t *pattern, int64_t count, size_t size)
{
    int64_t total = count * (int64_t)size, block;
    memcpy(to, pattern, size);
    for (int64_t done = (int64_t)size; done < total; done += block) {
        block = least(least(done, FILL_BLOCK), total - done);
        memcpy(to + done, to, (size_t)block);
    }
}

static void move_run(const cursor *to, const cursor *from, int64_t count, size_t size)
{
    int64_t to_step = to->steps[0], from_step = from->steps[0];
    if (to_step == (int64_t)size && from_step == to_step) {
        memcpy(to->at, from->at, (size_t)count * size);
        return;
    }
    if (to_step == (int64_t)size && from_step == 0) {
        repeat(to->at, from->at, count, size);
        return;
    }
    switch (size) { /* a constant size makes each memcpy one instruction */
    case 1: move_each(to->at, to_step, from->at, from_step, count, 1); break;
    case 2: move_each(to->at, to_step, from->at, from_step, count, 2); break;
    case 4: move_each(to->at, to_step, from->at, from_step, count, 4); break;
    case 8: move_each(to->at, to_step, from->at, from_step, count, 8); break;
    default: move_each(to->at, to_step, from->at, from_step, count, DTYPE_MAX_SIZE); break;
    }
}

/* The two do not overlap. */
static void move(cursor *to, cursor *from, int64_t count, size_t size)
{
    for (int64_t run; count > 0; count -= run) {
        run = least(count, least(cursor_run(to), cursor_run(from)));
        move_run(to, from, run, size);
        cursor_advance(to, run);
        cursor_advance(from, run);
    }
}

void tensor_gather(const holdall_tensor *tensor, int64_t first, int64_t count, void *out)
{
    if (count == 0) return;
    size_t size = holdall_dtype_size(holdall_tensor_dtype(tensor));
    cursor to, from;
    cursor_start_row(&to, out, count, size);
    cursor_start(&from, tensor, false);
    cursor_advance(&from, first);
    move(&to, &from, count, size);
}

/* Refuses endless work, and readies a storage that is about to be written whole. */
static holdall_status prepare_writes(const holdall_tensor *tensor, int64_t count, holdall_error *error)
{
    const holdall_storage *storage = holdall_tensor_storage(tensor);
    size_t size = holdall_dtype_size(holdall_tensor_dtype(tensor)), total = holdall_storage_size(storage);
    tensor_span span = tensor_span_of(tensor);
    int64_t places = (int64_t)((span.end - span.begin) / size);
    if (count - places > MOST_REPEATED_WRITES)
        return error_set(error, HOLDALL_TOO_LARGE,
                         "%" PRId64 " writes to a view that overlaps itself in %" PRId64 " elements; narrow it first",
                         count, places);
    if (storage_kind_of(storage) == STORAGE_PRIVATE && (uint64_t)count >= total / size)
        pages_prefer_huge(holdall_storage_data(storage), total);
    return HOLDALL_OK;
}

holdall_status tensor_fill(holdall_tensor *tensor, const element *value, holdall_error *error)
{
    holdall_dtype dtype = holdall_tensor_dtype(tensor);
    uint8_t pattern[DTYPE_MAX_SIZE];
    holdall_status status = tensor_check_writable(tensor, error);
    if (status != HOLDALL_OK) return status;
    if (!element_store(dtype, pattern, value)) return element_refusal(dtype, value, error);
    if (holdall_tensor_count(tensor) == 0) return HOLDALL_OK;
    cursor to, from;
    int64_t count = cursor_start(&to, tensor, true);
    cursor_start_row(&from, pattern, count, 0);
    status = prepare_writes(tensor, count, error);
    if (status == HOLDALL_OK) move(&to, &from, count, holdall_dtype_size(dtype));
    return status;
}

holdall_status holdall_tensor_fill(holdall_tensor *tensor, double value, holdall_error *error)
{
    return tensor_fill(tensor, &(element){ELEMENT_REAL, .real = value}, error);
}

/* `to` is contiguous. */
static holdall_status convert(holdall_tensor *to, const holdall_tensor *from, holdall_error *error)
{
    holdall_dtype to_dtype = holdall_tensor_dtype(to), from_dtype = holdall_tensor_dtype(from);
    size_t size = holdall_dtype_size(to_dtype);
    uint8_t *out = holdall_tensor_data(to);
    if (holdall_tensor_count(from) == 0) return HOLDALL_OK;
    cursor place;
    for (int64_t left = cursor_start(&place, from, false), run; left > 0; left -= run) {
        run = cursor_run(&place);
        for (int64_t i = 0; i < run; i++, out += size) {
            element value = element_load(from_dtype, place.at + i * place.steps[0]);
            if (!element_store(to_dtype, out, &value)) return element_refusal(to_dtype, &value, error);
        }
        cursor_advance(&place, run);
    }
    return HOLDALL_OK;
}

static holdall_status clone_as(const holdall_tensor *tensor, holdall_dtype dtype, holdall_tensor **made,
                               holdall_error *error)
{
    holdall_tensor *clone;
    holdall_status status = tensor_new_on(storage_new_uninitialised, dtype, holdall_tensor_rank(tensor),
                                          holdall_tensor_shape(tensor), &clone, error);
    if (status != HOLDALL_OK) return status;
    if (dtype == holdall_tensor_dtype(tensor))
        tensor_gather(tensor, 0, holdall_tensor_count(tensor), holdall_tensor_data(clone));
    else
        status = convert(clone, tensor, error);
    if (status == HOLDALL_OK)
        *made = clone;
    else
        holdall_tensor_release(clone);
    return status;
}

holdall_status holdall_tensor_new_clone(const holdall_tensor *tensor, holdall_tensor **made, holdall_error *error)
{
    return clone_as(tensor, holdall_tensor_dtype(tensor), made, error);
}

/* By address, as two storages may wrap the same memory. */
static bool may_overlap(const holdall_tensor *a, const holdall_tensor *b)
{
    uintptr_t a_base = (uintptr_t)holdall_storage_data(holdall_tensor_storage(a));
    uintptr_t b_base = (uintptr_t)holdall_storage_data(holdall_tensor_storage(b));
    tensor_span a_span = tensor_span_of(a), b_span = tensor_span_of(b);
    return a_base + a_span.begin < b_base + b_span.end && b_base + b_span.begin < a_base + a_span.end;
}

static holdall_status check_same_shape(const holdall_tensor *to, const holdall_tensor *from, holdall_error *error)
{
    int to_rank = holdall_tensor_rank(to), from_rank = holdall_tensor_rank(from);
    const int64_t *to_shape = holdall_tensor_shape(to), *from_shape = holdall_tensor_shape(from);
    if (to_rank == from_rank && memcmp(to_shape, from_shape, (size_t)to_rank * sizeof *to_shape) == 0)
        return HOLDALL_OK;
    char to_text[SHAPE_TEXT_SIZE], from_text[SHAPE_TEXT_SIZE];
    return error_set(error, HOLDALL_INVALID, "cannot copy the shape [%s] into the shape [%s]",
                     tensor_shape_text(from_rank, from_shape, from_text),
                     tensor_shape_text(to_rank, to_shape, to_text));
}

holdall_status holdall_tensor_copy(holdall_tensor *to, const holdall_tensor *from, holdall_error *error)
{
    holdall_dtype dtype = holdall_tensor_dtype(to);
    int64_t count = holdall_tensor_count(to);
    holdall_status status = tensor_check_writable(to, error);
    if (status == HOLDALL_OK) status = check_same_shape(to, from, error);
    if (status == HOLDALL_OK) status = prepare_writes(to, count, error);
    if (status != HOLDALL_OK || count == 0) return status;

    size_t size = holdall_dtype_size(dtype);
    bool converts = dtype != holdall_tensor_dtype(from);
    if (!converts && tensor_is_contiguous(to) && tensor_is_contiguous(from)) {
        memmove(holdall_tensor_data(to), holdall_tensor_data(from), (size_t)count * size);
        return HOLDALL_OK;
    }
    /* Converting aside leaves `to` as it was when an element is refused. */
    holdall_tensor *aside = NULL;
    if (converts || may_overlap(to, from)) status = clone_as(from, dtype, &aside, error);
    if (status != HOLDALL_OK) return status;
    cursor target, source;
    cursor_start(&target, to, false);
    cursor_start(&source, aside ? aside : from, false);
    move(&target, &source, count, size);
    holdall_tensor_release(aside);
    return HOLDALL_OK;
}

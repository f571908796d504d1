#include "th.h"

#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

static atomic_int live_blocks;
static _Thread_local jmp_buf refusal;
static _Thread_local const char *reason;

void *THAlloc(ptrdiff_t size)
{
    void *block = calloc(1, size ? (size_t)size : 1);
    if (!block) abort();
    live_blocks++;
    return block;
}

void th_free(void *block)
{
    live_blocks -= block != NULL;
    free(block);
}

int th_take_live_blocks(void)
{
    return atomic_exchange(&live_blocks, 0);
}

static void *allocate_data(void *context, ptrdiff_t size)
{
    (void)context;
    return THAlloc(size);
}

static void release_data(void *context, void *data)
{
    (void)context;
    th_free(data);
}

static const th_allocator ALLOCATOR = {allocate_data, NULL, release_data};

th_tensor *THByteTensor_new(void)
{
    th_tensor *tensor = THAlloc(sizeof *tensor);
    atomic_init(&tensor->references, 1);
    return tensor;
}

th_storage *THByteStorage_new(void)
{
    th_storage *storage = THAlloc(sizeof *storage);
    *storage = (th_storage){
        .references = 1, .flags = TH_COUNTS_REFERENCES | TH_RESIZES | TH_RELEASES_DATA, .allocator = &ALLOCATOR};
    return storage;
}

void th_retain(th_storage *storage)
{
    atomic_fetch_add(&storage->references, 1);
}

void THByteStorage_free(th_storage *storage)
{
    while (storage && atomic_fetch_sub(&storage->references, 1) == 1) {
        th_storage *whole = storage->flags & TH_IS_PART ? storage->whole : NULL;
        if (storage->flags & TH_RELEASES_DATA) storage->allocator->release(storage->context, storage->data);
        th_free(storage);
        storage = whole;
    }
}

void _THError(const char *file, int line, const char *format, ...) /* NOLINT: see the header */
{
    (void)file, (void)line;
    reason = format;
    longjmp(refusal, 1);
}

static void *move(const th_storage *storage, ptrdiff_t old_size, ptrdiff_t size)
{
    if (storage->allocator->reallocate) return storage->allocator->reallocate(storage->context, storage->data, size);
    void *moved = storage->allocator->allocate(storage->context, size);
    if (old_size) memcpy(moved, storage->data, (size_t)(old_size < size ? old_size : size));
    storage->allocator->release(storage->context, storage->data);
    return moved;
}

const char *th_resize(th_storage *storage, ptrdiff_t count, ptrdiff_t element_size)
{
    if (setjmp(refusal)) return reason;
    storage->data = move(storage, storage->count * element_size, count * element_size);
    storage->count = count;
    return NULL;
}

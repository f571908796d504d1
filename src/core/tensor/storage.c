/* The life of every storage, and the private, foreign and sliced kinds. */
#include "core/tensor/storage.h"

#include <stdlib.h>
#include <string.h>

#include "core/error.h"
#include "core/os/available_memory.h"
#include "core/os/pages.h"
#include "core/tensor/storage_record.h"

enum {
    OWN_MAPPING_FROM = 1 << 20 /* malloc may keep a freed block, but a mapping always returns to the system */
};

static holdall_storage *enrol(holdall_storage *record, const holdall_storage *model)
{
    memcpy(record, model, sizeof *record);
    atomic_init(&record->references, 1);
    storage_registry_add(record);
    return record;
}

holdall_status storage_record_new(const holdall_storage *model, holdall_storage **storage, holdall_error *error)
{
    holdall_storage *record = malloc(sizeof *record);
    if (!record) return error_no_memory(error);
    *storage = enrol(record, model);
    return HOLDALL_OK;
}

static holdall_status no_memory_for(size_t size, holdall_error *error)
{
    return error_set(error, HOLDALL_NO_MEMORY, "not enough memory for a storage of %zu bytes", size);
}

/* The bytes follow the record, in one block. */
static holdall_status new_small(size_t size, bool zeroed, holdall_storage **storage, holdall_error *error)
{
    size_t total = sizeof(holdall_storage) + STORAGE_ALIGNMENT - 1 + size;
    holdall_storage *record = zeroed ? calloc(1, total) : malloc(total);
    if (!record) return no_memory_for(size, error);
    uint8_t *data = (uint8_t *)(record + 1);
    data += -(uintptr_t)data % STORAGE_ALIGNMENT;
    *storage = enrol(record, &(holdall_storage){.data = data, .size = size});
    return HOLDALL_OK;
}

static void unmap(void *context)
{
    holdall_storage *storage = context;
    pages_unmap(storage->data, storage->size);
}

static holdall_status new_large(size_t size, holdall_storage **storage, holdall_error *error)
{
    holdall_storage *record = malloc(sizeof *record);
    if (!record) return no_memory_for(size, error);
    void *data = pages_map(size);
    if (!data) {
        free(record);
        return no_memory_for(size, error);
    }
    *storage = enrol(record, &(holdall_storage){.data = data, .size = size, .release = unmap, .context = record});
    return HOLDALL_OK;
}

holdall_status holdall_storage_new(size_t size, holdall_storage **storage, holdall_error *error)
{
    return size < OWN_MAPPING_FROM ? new_small(size, true, storage, error) : new_large(size, storage, error);
}

holdall_status storage_new_uninitialised(size_t size, holdall_storage **storage, holdall_error *error)
{
    if (size < OWN_MAPPING_FROM) return new_small(size, false, storage, error);
    if (!available_memory_allows(size)) return no_memory_for(size, error);
    holdall_status status = new_large(size, storage, error);
    if (status == HOLDALL_OK) pages_prepare((*storage)->data, size);
    return status;
}

static holdall_status wrap(holdall_storage *model, holdall_storage **storage, holdall_error *error)
{
    static _Alignas(STORAGE_ALIGNMENT) uint8_t nothing;
    if (!model->data && model->size > 0)
        return error_set(error, HOLDALL_INVALID, "the address of %zu bytes to wrap is null", model->size);
    if (model->size > PTRDIFF_MAX) return error_set(error, HOLDALL_INVALID, "no block has %zu bytes", model->size);
    if (!model->data) model->data = &nothing;
    model->kind = STORAGE_FOREIGN;
    return storage_record_new(model, storage, error);
}

holdall_status holdall_storage_wrap(void *data, size_t size, holdall_release release, void *context,
                                    holdall_storage **storage, holdall_error *error)
{
    holdall_storage model = {.data = data, .size = size, .release = release, .context = context};
    return wrap(&model, storage, error);
}

holdall_status holdall_storage_wrap_read_only(const void *data, size_t size, holdall_release release, void *context,
                                              holdall_storage **storage, holdall_error *error)
{
    holdall_storage model = {
        .data = (uint8_t *)data, .size = size, .read_only = true, .release = release, .context = context};
    return wrap(&model, storage, error);
}

static void release_parent(void *context)
{
    holdall_storage *parent = context;
    atomic_fetch_sub(&parent->slices, 1);
    holdall_storage_release(parent);
}

holdall_status storage_new_slice(holdall_storage *parent, size_t offset, size_t size, bool read_only,
                                 holdall_storage **storage, holdall_error *error)
{
    if (offset > parent->size || size > parent->size - offset)
        return error_set(error, HOLDALL_INVALID, "%zu bytes at offset %zu are outside a storage of %zu bytes", size,
                         offset, parent->size);
    holdall_storage *root = parent->parent ? parent->parent : parent;
    holdall_storage model = {.data = parent->data + offset,
                             .size = size,
                             .kind = parent->kind,
                             .read_only = read_only || parent->read_only,
                             .release = release_parent,
                             .context = root,
                             .parent = root};
    holdall_status status = storage_record_new(&model, storage, error);
    if (status == HOLDALL_OK) atomic_fetch_add(&holdall_storage_retain(root)->slices, 1);
    return status;
}

holdall_storage *holdall_storage_retain(holdall_storage *storage)
{
    atomic_fetch_add_explicit(&storage->references, 1, memory_order_relaxed);
    return storage;
}

bool storage_try_retain(holdall_storage *storage)
{
    size_t count = atomic_load(&storage->references);
    while (count > 0)
        if (atomic_compare_exchange_weak(&storage->references, &count, count + 1)) return true;
    return false;
}

size_t storage_references(const holdall_storage *storage)
{
    return atomic_load(&storage->references);
}

void holdall_storage_release(holdall_storage *storage)
{
    if (!storage || atomic_fetch_sub_explicit(&storage->references, 1, memory_order_acq_rel) != 1) return;
    storage_registry_remove(storage);
    if (storage->release) storage->release(storage->context);
    free(storage);
}

void *holdall_storage_data(const holdall_storage *storage)
{
    return storage->data;
}

size_t holdall_storage_size(const holdall_storage *storage)
{
    return storage->size;
}

bool holdall_storage_is_read_only(const holdall_storage *storage)
{
    return storage->read_only;
}

const char *storage_kind_name(storage_kind kind)
{
    static const char *const names[] = {"private", "shared", "mapped", "foreign"};
    return names[kind];
}

storage_kind storage_kind_of(const holdall_storage *storage)
{
    return storage->kind;
}

uint64_t storage_serial(const holdall_storage *storage)
{
    return storage->serial;
}

void **storage_borrowers(holdall_storage *storage)
{
    return &storage->borrowers;
}

void *storage_foreign_context(const holdall_storage *storage, holdall_release release)
{
    return storage->kind == STORAGE_FOREIGN && storage->release == release ? storage->context : NULL;
}

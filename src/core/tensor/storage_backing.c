/* The kinds of storage that another process can map: shared memory and files. */
#include "core/error.h"
#include "core/os/region.h"
#include "core/tensor/storage_record.h"

_Static_assert((int)REGION_ALIGNMENT == (int)STORAGE_ALIGNMENT, "shared storages are aligned as all others");

/* Takes over a reference to the region, even on failure. */
static holdall_status new_in_region(region *mapping, const storage_backing *place, holdall_storage **storage,
                                    holdall_error *error)
{
    size_t available = region_size(mapping);
    holdall_status status;
    if (place->offset > available || place->size > available - place->offset) {
        status = error_set(error, HOLDALL_CORRUPT, "a storage lies outside the memory that was shared");
    } else {
        holdall_storage model = {.data = region_data(mapping) + place->offset,
                                 .size = (size_t)place->size,
                                 .kind = place->kind,
                                 .read_only = place->read_only || place->kind == STORAGE_MAPPED,
                                 .release = region_release,
                                 .context = mapping};
        status = storage_record_new(&model, storage, error);
    }
    if (status != HOLDALL_OK) region_release(mapping);
    return status;
}

holdall_status holdall_storage_new_shared(size_t size, holdall_storage **storage, holdall_error *error)
{
    region *mapping;
    size_t offset;
    holdall_status status = region_allocate(size, &mapping, &offset, error);
    if (status != HOLDALL_OK) return status;
    storage_backing place = {.kind = STORAGE_SHARED, .offset = offset, .size = size};
    return new_in_region(mapping, &place, storage, error);
}

holdall_status storage_map_file(int descriptor, const char *path, holdall_storage **storage, holdall_error *error)
{
    region *mapping;
    holdall_status status = region_map_file(descriptor, path, &mapping, error);
    if (status != HOLDALL_OK) return status;
    storage_backing place = {.kind = STORAGE_MAPPED, .size = region_size(mapping)};
    return new_in_region(mapping, &place, storage, error);
}

void storage_expect_random_access(holdall_storage *mapping)
{
    region_expect_random_access(mapping->context);
}

static region *region_of(const holdall_storage *storage)
{
    return (storage->parent ? storage->parent : storage)->context;
}

holdall_storage *storage_copy_on_write(const holdall_storage *storage)
{
    if (storage->kind != STORAGE_MAPPED) return NULL;
    region *mapping = region_of(storage);
    uint8_t *data;
    void *pages = region_map_private(mapping, (size_t)(storage->data - region_data(mapping)), storage->size, &data);
    if (!pages) return NULL;
    holdall_storage *made;
    if (holdall_storage_wrap(data, storage->size, region_unmap_private, pages, &made, NULL) == HOLDALL_OK) return made;
    region_unmap_private(pages);
    return NULL;
}

static bool has_region(storage_kind kind)
{
    return kind == STORAGE_SHARED || kind == STORAGE_MAPPED;
}

holdall_status storage_map_backing(const storage_backing *backing, holdall_storage **storage, holdall_error *error)
{
    if (!has_region(backing->kind)) return error_set(error, HOLDALL_CORRUPT, "a shared storage is of no known kind");
    region *mapping;
    file_identity file = storage_backing_file(backing);
    holdall_status status = region_map_identified(&file, &mapping, error);
    return status != HOLDALL_OK ? status : new_in_region(mapping, backing, storage, error);
}

holdall_status storage_find_backing(const holdall_storage *storage, storage_backing *backing, holdall_error *error)
{
    if (!has_region(storage->kind))
        return error_set(error, HOLDALL_UNSENDABLE, "no other process can map a %s storage",
                         storage_kind_name(storage->kind));
    region *mapping = region_of(storage);
    file_identity file;
    holdall_status status = region_describe(mapping, &file, error);
    uint64_t offset = (uint64_t)(storage->data - region_data(mapping));
    *backing = (storage_backing){storage->kind, file.descriptor, file.device,   file.inode,
                                 file.size,     offset,          storage->size, storage->read_only};
    return status;
}

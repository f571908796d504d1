/* A region is the one mapping of a memfd or a file, in which shared and mapped storages lie. It is reference-counted,
 * and safe to use from any thread. The caller releases every `*made`. */
#ifndef HOLDALL_CORE_OS_REGION_H
#define HOLDALL_CORE_OS_REGION_H

#include "core/tensor/storage.h"

typedef struct region region;

/* Reserves `size` zeroed bytes of shared memory, at `*offset` in a region that other small blocks may share. */
holdall_status region_allocate(size_t size, region **made, size_t *offset, holdall_error *error);

/* As storage_map_file and storage_map_backing. */
holdall_status region_map_file(int descriptor, const char *path, region **made, holdall_error *error);
holdall_status region_map_backing(const storage_backing *backing, region **made, holdall_error *error);

/* Fills all of `backing` that is the same for each storage in the region. Fails as storage_find_backing. */
holdall_status region_describe(region *mapping, storage_backing *backing, holdall_error *error);

uint8_t *region_data(const region *mapping);
size_t region_size(const region *mapping);

/* A holdall_release. */
void region_release(void *mapping);

#endif

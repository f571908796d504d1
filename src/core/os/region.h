/* A region is the one mapping of a memfd or a file, in which shared and mapped storages lie. It is reference-counted,
 * and safe to use from any thread. The caller releases every `*made`. */
#pragma once

#include "core/os/file.h"

enum {
    REGION_ALIGNMENT = 64 /* of what region_allocate reserves */
};

typedef struct region region;

/* Reserves `size` zeroed bytes of shared memory, at `*offset` in a region that other small blocks may share. */
holdall_status region_allocate(size_t size, region **made, size_t *offset, holdall_error *error);

/* How many regions this process has. */
size_t region_count(void);

/* Says how many the process has that will get this one's blocks. It may keep those that this one has let go, so
 * region_allocate spares its descriptors too. */
void region_set_receivers_count(size_t count);

/* Each maps a whole file, whose descriptor stays the caller's. The first maps it read-only, and keeps `path` to open it
 * again. The second gives HOLDALL_EXPIRED unless it is the file described, and a memfd is sealed. */
holdall_status region_map_file(int descriptor, const char *path, region **made, holdall_error *error);
holdall_status region_map_identified(const file_identity *file, region **made, holdall_error *error);

/* The region that has that file open, or null. The caller releases it. */
region *region_find(const file_identity *file);

/* Lends a descriptor of the region's file. HOLDALL_UNSENDABLE if that was removed or replaced. */
holdall_status region_describe(region *mapping, file_identity *file, holdall_error *error);

/* Turns read-ahead off, for a region that no other thread has yet. */
void region_expect_random_access(region *mapping);

/* Maps a part of the region's file again, copy-on-write, and returns what region_unmap_private takes. Returns null if
 * the file was removed or replaced, or the process has too many mappings. */
void *region_map_private(region *mapping, size_t offset, size_t size, uint8_t **data);
void region_unmap_private(void *context);

uint8_t *region_data(const region *mapping);
size_t region_size(const region *mapping);

/* A holdall_release. */
void region_release(void *mapping);

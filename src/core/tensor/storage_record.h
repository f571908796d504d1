/* The inside of a storage, for the files that implement storages and no others. */
#pragma once

#include <stdatomic.h>

#include "core/tensor/storage_registry.h"

struct holdall_storage {
    atomic_size_t references;
    uint8_t *data;
    size_t size;
    storage_kind kind;
    bool read_only;
    holdall_release release; /* gives the bytes back; may be null */
    void *context;
    holdall_storage *parent; /* of a slice; never a slice itself */
    atomic_size_t slices;    /* how many of the references are slices' */
    void *borrowers;

    /* The registry's part. */
    holdall_storage *older, *newer;
    uint64_t serial;
    storage_origin origin;
    atomic_bool has_source;
    _Atomic uint64_t seen_by[STORAGE_OBSERVERS / 64];
};

/* Makes a storage of the bytes that `model` describes. On failure they are still the caller's. */
holdall_status storage_record_new(const holdall_storage *model, holdall_storage **storage, holdall_error *error);

void storage_registry_add(holdall_storage *storage);
void storage_registry_remove(holdall_storage *storage);

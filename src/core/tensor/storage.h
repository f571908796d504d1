/* The kinds of storage, and what the library's own modules may ask of one. Safe to use from any thread.
 * The caller releases every `*storage`. storage_registry.h lists the live ones. */
#pragma once

#include "core/os/file.h"

enum {
    STORAGE_ALIGNMENT = 64
};

typedef enum storage_kind {
    STORAGE_PRIVATE,
    STORAGE_SHARED, /* in a sealed memfd: holdall_storage_new_shared */
    STORAGE_MAPPED, /* a file, read-only */
    STORAGE_FOREIGN
} storage_kind;

/* "private", "shared", "mapped" or "foreign". */
const char *storage_kind_name(storage_kind kind);

/* A slice has its parent's kind. */
storage_kind storage_kind_of(const holdall_storage *storage);

/* Counts from 1 in the order of making, and is never used again. */
uint64_t storage_serial(const holdall_storage *storage);

/* Other threads may change it at any time. */
size_t storage_references(const holdall_storage *storage);

/* Adds a reference, unless the last one is already gone. For a weak pointer that the release callback clears: the
 * callback runs under no lock of ours, and before the storage is freed. */
bool storage_try_retain(holdall_storage *storage);

/* A private storage for a caller that writes every byte at once. Refuses more than the memory that is left. */
holdall_status storage_new_uninitialised(size_t size, holdall_storage **storage, holdall_error *error);

/* Makes `size` bytes of `parent` a storage of their own, which keeps the parent alive. It is read-only if asked, or if
 * the parent is. A range outside the parent is HOLDALL_INVALID. */
holdall_status storage_new_slice(holdall_storage *parent, size_t offset, size_t size, bool read_only,
                                 holdall_storage **storage, holdall_error *error);

/* Maps the whole of an open regular file, read-only. The descriptor stays the caller's, and none is kept: `path` names
 * the file in errors, and is how storage_find_backing opens it again. */
holdall_status storage_map_file(int descriptor, const char *path, holdall_storage **storage, holdall_error *error);

/* Turns read-ahead off for what storage_map_file has just made. */
void storage_expect_random_access(holdall_storage *mapping);

/* A writable, foreign storage with the bytes of a mapped one, of which only the pages that are written take memory.
 * Returns null if it is of another kind, or cannot be mapped again. */
holdall_storage *storage_copy_on_write(const holdall_storage *storage);

/* The context of a foreign storage that was wrapped with `release`; null for any other storage, and for a slice. */
void *storage_foreign_context(const holdall_storage *storage, holdall_release release);

/* Where the Torch7 bridge, under its own lock, keeps its list of those that borrow the bytes. It starts as null. */
void **storage_borrowers(holdall_storage *storage);

/* Where another process finds a storage's bytes. */
typedef struct storage_backing {
    storage_kind kind; /* shared or mapped */
    int descriptor;
    uint64_t device, inode, file_size; /* of the memfd or the file, which may hold many storages */
    uint64_t offset, size;
    bool read_only;
} storage_backing;

static inline file_identity storage_backing_file(const storage_backing *backing)
{
    return (file_identity){backing->descriptor, backing->kind == STORAGE_SHARED, backing->device, backing->inode,
                           backing->file_size};
}

/* Lends a descriptor that stays open while the storage lives. HOLDALL_UNSENDABLE says that there is none, so that the
 * bytes must be copied: the storage is private or foreign, or its file was removed or replaced. */
holdall_status storage_find_backing(const holdall_storage *storage, storage_backing *backing, holdall_error *error);

/* Maps what a peer described. `descriptor` is one of this process, open for writing too if the kind is shared, and
 * stays the caller's. It must have the device, inode, size and seals described, or the result is HOLDALL_EXPIRED; a
 * range outside it is HOLDALL_CORRUPT. All storages of one file share one mapping and one descriptor. */
holdall_status storage_map_backing(const storage_backing *backing, holdall_storage **storage, holdall_error *error);

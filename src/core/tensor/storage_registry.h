/* The list of the process's live storages, and where each came from. Safe to use from any thread. */
#pragma once

#include "core/tensor/storage.h"

enum {
    STORAGE_OBSERVERS = 256
};

typedef struct storage_origin {
    uint64_t thread; /* the one that made the storage */
    char source[60]; /* where a Lua state first had it, or "" if no Lua code was running */
    int line;
} storage_origin;

typedef struct storage_entry {
    uint64_t serial;
    const void *data;
    size_t size;
    size_t references; /* one for each tensor on it, however many hold that tensor, and each holdall_storage_retain */
    storage_kind kind;
    bool read_only;
    bool is_in_c_heap;
    storage_origin origin;
} storage_entry;

/* Lists the live storages, oldest first. One that only its slices keep alive is left out, as they stand for it.
 * The caller frees `*entries`. */
holdall_status storage_registry_snapshot(storage_entry **entries, size_t *count, holdall_error *error);

/* The serial number of the newest storage that was ever made, or 0. */
uint64_t storage_registry_last_serial(void);

/* The calling thread's number, as in an origin. Never 0, and never used again. */
uint64_t storage_registry_thread(void);

/* Only the first call of storage_set_source for a storage counts. */
bool storage_has_source(const holdall_storage *storage);
void storage_set_source(holdall_storage *storage, const char *source, int line);

/* An observer, such as a Lua state, tells the storages that are new to it from those that it has seen. Once
 * STORAGE_OBSERVERS are open, the next gets -1, to which every storage is new each time. A storage that a closed
 * observer saw may count as seen by a later one. */
int storage_observer_open(void);
void storage_observer_close(int observer);
bool storage_first_sight(holdall_storage *storage, int observer);

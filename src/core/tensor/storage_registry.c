#include "core/tensor/storage_registry.h"

#include <stdlib.h>
#include <string.h>

#include "core/error.h"
#include "core/os/thread.h"
#include "core/tensor/storage_record.h"

FORK_SAFE_MUTEX(lock)

static holdall_storage *newest;
static size_t live_count;
static uint64_t last_serial;
static bool observers[STORAGE_OBSERVERS];

uint64_t storage_registry_thread(void)
{
    static _Atomic uint64_t last_thread;
    static _Thread_local uint64_t number;
    if (!number) number = atomic_fetch_add(&last_thread, 1) + 1;
    return number;
}

void storage_registry_add(holdall_storage *storage)
{
    storage->origin.thread = storage_registry_thread();
    mutex_lock(&lock);
    storage->serial = ++last_serial;
    storage->older = newest;
    if (newest) newest->newer = storage;
    newest = storage;
    live_count++;
    mutex_unlock(&lock);
}

void storage_registry_remove(holdall_storage *storage)
{
    mutex_lock(&lock);
    if (storage->older) storage->older->newer = storage->newer;
    *(storage->newer ? &storage->newer->older : &newest) = storage->older;
    live_count--;
    mutex_unlock(&lock);
}

uint64_t storage_registry_last_serial(void)
{
    mutex_lock(&lock);
    uint64_t serial = last_serial;
    mutex_unlock(&lock);
    return serial;
}

/* Fills the array from its end, and returns the first entry. */
static storage_entry *list_backwards(storage_entry *entry)
{
    for (const holdall_storage *storage = newest; storage; storage = storage->older) {
        size_t slices = atomic_load(&storage->slices), references = atomic_load(&storage->references);
        if (references <= slices) continue;
        *--entry = (storage_entry){.serial = storage->serial,
                                   .data = storage->data,
                                   .size = storage->size,
                                   .references = references - slices,
                                   .kind = storage->kind,
                                   .read_only = storage->read_only,
                                   .is_in_c_heap = storage->kind == STORAGE_PRIVATE && !storage->release,
                                   .origin = storage->origin};
    }
    return entry;
}

holdall_status storage_registry_snapshot(storage_entry **entries, size_t *count, holdall_error *error)
{
    mutex_lock(&lock);
    storage_entry *list = malloc((live_count + 1) * sizeof *list);
    if (list) {
        storage_entry *first = list_backwards(list + live_count);
        *count = (size_t)(list + live_count - first);
        *entries = memmove(list, first, *count * sizeof *list);
    }
    mutex_unlock(&lock);
    return list ? HOLDALL_OK : error_no_memory(error);
}

bool storage_has_source(const holdall_storage *storage)
{
    return atomic_load_explicit(&storage->has_source, memory_order_relaxed);
}

void storage_set_source(holdall_storage *storage, const char *source, int line)
{
    if (atomic_exchange(&storage->has_source, true)) return;
    mutex_lock(&lock);
    storage->origin.line = line;
    memcpy(storage->origin.source, source, strnlen(source, sizeof storage->origin.source - 1));
    mutex_unlock(&lock);
}

int storage_observer_open(void)
{
    mutex_lock(&lock);
    int observer = STORAGE_OBSERVERS - 1;
    while (observer >= 0 && observers[observer])
        observer--;
    if (observer >= 0) observers[observer] = true;
    mutex_unlock(&lock);
    return observer;
}

void storage_observer_close(int observer)
{
    if (observer < 0) return;
    mutex_lock(&lock);
    observers[observer] = false;
    mutex_unlock(&lock);
}

bool storage_first_sight(holdall_storage *storage, int observer)
{
    if (observer < 0) return true;
    _Atomic uint64_t *word = &storage->seen_by[observer / 64];
    uint64_t bit = UINT64_C(1) << observer % 64;
    if (atomic_load_explicit(word, memory_order_relaxed) & bit) return false;
    atomic_fetch_or_explicit(word, bit, memory_order_relaxed);
    return true;
}

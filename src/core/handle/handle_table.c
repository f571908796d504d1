#include "core/handle/handle_table.h"

#include "core/collections/buffer.h"
#include "core/error.h"
#include "core/handle/shared_message.h"
#include "core/os/lending.h"
#include "core/os/process.h"
#include "core/os/thread.h"

typedef struct entry {
    holdall_message *message; /* null in a free slot */
    holdall_storage *shared;
    handle named;
    bool once;
    size_t next_free;
} entry;

FORK_SAFE_MUTEX(lock)

static buffer entries;
static size_t used, first_free; /* the last free slot leads to the one past the end */

/* These three are called under the lock. */

static entry *look_up(handle_key key)
{
    if (key.slot >= BUFFER_COUNT(entry, &entries)) return NULL;
    entry *found = &BUFFER_ITEMS(entry, &entries)[key.slot];
    return found->message && found->named.key.token == key.token ? found : NULL;
}

static bool put_in(entry *added)
{
    bool is_full = first_free == BUFFER_COUNT(entry, &entries);
    if (is_full && !buffer_extend(&entries, sizeof(entry))) return false;
    entry *slot = &BUFFER_ITEMS(entry, &entries)[first_free];
    added->named.key.slot = first_free;
    first_free = is_full ? first_free + 1 : slot->next_free;
    *slot = *added;
    used++;
    return true;
}

static entry take_out(entry *found)
{
    entry taken = *found;
    *found = (entry){.next_free = first_free};
    first_free = taken.named.key.slot;
    if (--used == 0) {
        buffer_free(&entries);
        first_free = 0;
    }
    return taken;
}

static holdall_status name_entry(entry *added, holdall_error *error)
{
    handle *named = &added->named;
    named->process = process_id();
    while (named->key.token == 0) {
        const char *failure = process_random_bytes(&named->key.token, sizeof named->key.token);
        if (failure) return error_set(error, HOLDALL_IO, "cannot get random bytes for a handle: %s", failure);
    }
    named->is_shared = added->shared != NULL;
    if (!added->shared) return HOLDALL_OK;
    holdall_status status = lending_start(error);
    return status != HOLDALL_OK ? status : storage_find_backing(added->shared, &named->shared, error);
}

holdall_status handle_table_add(holdall_message *message, holdall_storage *shared, bool once, handle_key *key,
                                holdall_error *error)
{
    entry added = {.message = message, .shared = shared, .once = once};
    holdall_status status = name_entry(&added, error);
    if (status != HOLDALL_OK) return status;
    mutex_lock(&lock);
    bool is_in = put_in(&added);
    mutex_unlock(&lock);
    if (!is_in) return error_no_memory(error);
    /* Nobody knows the token yet, so nobody can have taken the entry out. */
    if (once) holdall_message_retain(message);
    if (shared) shared_message_address(holdall_storage_retain(shared), &added.named);
    *key = added.named.key;
    return HOLDALL_OK;
}

void handle_table_remove(handle_key key)
{
    mutex_lock(&lock);
    entry *found = look_up(key), taken = found ? take_out(found) : (entry){0};
    mutex_unlock(&lock);
    /* A forked child has the same shared message, and has no say over its parent's handle. */
    if (taken.shared && taken.named.process == process_id()) shared_message_address(taken.shared, NULL);
    holdall_storage_release(taken.shared);
    if (taken.once) holdall_message_release(taken.message);
}

bool handle_table_describe(handle_key key, handle *named)
{
    mutex_lock(&lock);
    const entry *found = look_up(key);
    if (found) *named = found->named;
    mutex_unlock(&lock);
    return found != NULL;
}

uint64_t handle_table_shared_serial(handle_key key)
{
    mutex_lock(&lock);
    const entry *found = look_up(key);
    uint64_t serial = found && found->shared ? storage_serial(found->shared) : 0;
    mutex_unlock(&lock);
    return serial;
}

holdall_message *handle_table_find(const handle *named)
{
    holdall_message *message = NULL;
    mutex_lock(&lock);
    entry *found = look_up(named->key);
    if (found && handle_equals(&found->named, named))
        message = found->once ? take_out(found).message : holdall_message_retain(found->message);
    mutex_unlock(&lock);
    return message;
}

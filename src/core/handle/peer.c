#include "core/handle/peer.h"

#include "core/handle/shared_message.h"
#include "core/os/lending.h"

/* Many storages lie in one file, so the last file stays open. */
typedef struct peer {
    uint64_t process;
    int theirs, ours; /* its descriptors; -1 for none */
} peer;

static void close_file(peer *sender)
{
    file_close(sender->ours);
    sender->theirs = sender->ours = -1;
}

static holdall_status map_storage(void *context, const storage_backing *backing, holdall_storage **storage,
                                  holdall_error *error)
{
    peer *sender = context;
    if (sender->theirs != backing->descriptor) {
        close_file(sender);
        file_identity file = storage_backing_file(backing);
        holdall_status status = lending_borrow(sender->process, &file, &sender->ours, error);
        if (status != HOLDALL_OK) return status == HOLDALL_EXPIRED ? handle_expired(error) : status;
        sender->theirs = backing->descriptor;
    }
    storage_backing here = *backing;
    here.descriptor = sender->ours;
    return storage_map_backing(&here, storage, error);
}

holdall_status peer_fetch(const handle *named, holdall_message **message, holdall_error *error)
{
    peer sender = {named->process, -1, -1};
    holdall_storage *shared = NULL;
    holdall_status status = map_storage(&sender, &named->shared, &shared, error);
    if (status == HOLDALL_OK) status = shared_message_read(shared, named, map_storage, &sender, message, error);
    holdall_storage_release(shared);
    close_file(&sender);
    return status;
}

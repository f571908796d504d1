#include "core/handle/peer.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/error.h"
#include "core/handle/shared_message.h"

/* Many storages lie in one file, so the last file stays open. */
typedef struct peer {
    uint64_t process;
    int theirs, ours; /* its descriptors; -1 for none */
} peer;

#ifdef O_PATH

static holdall_status cannot_open(uint64_t process, holdall_error *error)
{
    int code = errno;
    if (code == ENOENT || code == ESRCH) return handle_expired(error);
    const char *advice = code == EMFILE ? "release shared storages, or raise ulimit -n"
                                        : "it must be of the same user, and must not have changed its privileges";
    return error_set(error, HOLDALL_IO, "cannot open the memory of process %" PRIu64 ": %s; %s", process,
                     strerror(code), advice);
}

/* The number may by now stand for a pipe or a device, which opening could block on or disturb. O_PATH only finds the
 * file, and what is then opened is the very file that was looked at. */
static holdall_status open_file(peer *sender, const storage_backing *backing, holdall_error *error)
{
    char path[64];
    (void)snprintf(path, sizeof path, "/proc/%" PRIu64 "/fd/%d", sender->process, backing->descriptor);
    int found = open(path, O_PATH | O_CLOEXEC);
    if (found < 0) return cannot_open(sender->process, error);
    holdall_status status = HOLDALL_OK;
    struct stat file;
    if (fstat(found, &file) == 0 && S_ISREG(file.st_mode) && file.st_dev == backing->device &&
        file.st_ino == backing->inode) {
        (void)snprintf(path, sizeof path, "/proc/self/fd/%d", found);
        sender->ours = open(path, (backing->kind == STORAGE_SHARED ? O_RDWR : O_RDONLY) | O_CLOEXEC | O_NONBLOCK);
        if (sender->ours < 0) status = cannot_open(sender->process, error);
    } else {
        status = handle_expired(error);
    }
    (void)close(found);
    return status;
}

#else

static holdall_status open_file(peer *sender, const storage_backing *backing, holdall_error *error)
{
    (void)sender, (void)backing;
    return error_set(error, HOLDALL_INCOMPATIBLE,
                     "handles between processes need Linux; send the result of holdall.encode");
}

#endif

static void close_file(peer *sender)
{
    if (sender->ours >= 0) (void)close(sender->ours);
    sender->theirs = sender->ours = -1;
}

static holdall_status map_storage(void *context, const storage_backing *backing, holdall_storage **storage,
                                  holdall_error *error)
{
    peer *sender = context;
    if (sender->theirs != backing->descriptor) {
        close_file(sender);
        holdall_status status = open_file(sender, backing, error);
        if (status != HOLDALL_OK) return status;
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

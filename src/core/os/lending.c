#include "core/os/lending.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/error.h"
#include "core/os/clock.h"
#include "core/os/process.h"
#include "core/os/region.h"
#include "core/os/socket.h"
#include "core/os/thread.h"

static holdall_status cannot_open(uint64_t process, int code, holdall_error *error)
{
    if (code == ENOENT || code == ESRCH || code == ECONNREFUSED) return HOLDALL_EXPIRED;
    const char *advice = code == EMFILE      ? "release shared storages, or raise ulimit -n"
                         : code == ETIMEDOUT ? "it may have been suspended"
                                             : "it must be of the same user, and must not have changed its privileges";
    return error_set(error, HOLDALL_IO, "cannot open the memory of process %" PRIu64 ": %s; %s", process,
                     strerror(code), advice);
}

#if defined __linux__ && !defined HOLDALL_NO_PROC

holdall_status lending_start(holdall_error *error)
{
    (void)error;
    return HOLDALL_OK;
}

/* The number may by now stand for a pipe or a device, which opening could block on or disturb. O_PATH only finds the
 * file, and what is then opened is the very file that was looked at. */
holdall_status lending_borrow(uint64_t process, const file_identity *file, int *descriptor, holdall_error *error)
{
    char path[64];
    (void)snprintf(path, sizeof path, "/proc/%" PRIu64 "/fd/%d", process, file->descriptor);
    int found = open(path, O_PATH | O_CLOEXEC);
    if (found < 0) return cannot_open(process, errno, error);
    holdall_status status = HOLDALL_EXPIRED;
    file_identity there;
    if (file_identify(found, &there) && file_is_same(&there, file)) {
        (void)snprintf(path, sizeof path, "/proc/self/fd/%d", found);
        *descriptor = open(path, (file->is_memfd ? O_RDWR : O_RDONLY) | O_CLOEXEC | O_NONBLOCK);
        status = *descriptor < 0 ? cannot_open(process, errno, error) : HOLDALL_OK;
    }
    (void)close(found);
    return status;
}

#else

/* A borrower connects and sends this. It gets a descriptor, or the end of the stream if there is no such region. */
typedef struct request {
    uint64_t is_memfd, device, inode, size;
} request;

enum {
    SECONDS_TO_ASK = 5,
    SECONDS_TO_ANSWER = 30,
    MILLISECONDS_BETWEEN_TRIES = 10
};

FORK_SAFE_MUTEX(lock)

static int listener = -1;
static char own_path[FILE_PATH_SIZE];

static bool find_path(uint64_t process, char path[FILE_PATH_SIZE])
{
#ifdef __APPLE__
    char space[FILE_PATH_SIZE / 2];
    const char *folder = confstr(_CS_DARWIN_USER_TEMP_DIR, space, sizeof space) > 0 ? space : NULL;
#else
    const char *folder = getenv("XDG_RUNTIME_DIR");
#endif
    errno = ENOENT;
    return folder && snprintf(path, FILE_PATH_SIZE, "%s/holdall-%" PRIu64, folder, process) < FILE_PATH_SIZE;
}

static void answer(int borrower)
{
    request asked;
    if (!socket_wait(borrower, clock_now() + SECONDS_TO_ASK) || !socket_receive(borrower, &asked, sizeof asked)) return;
    file_identity file = {-1, asked.is_memfd != 0, asked.device, asked.inode, asked.size};
    region *mapping = region_find(&file);
    if (!mapping) return;
    if (region_describe(mapping, &file, NULL) == HOLDALL_OK) socket_send_descriptor(borrower, file.descriptor);
    region_release(mapping);
}

static void *serve(void *context)
{
    for (;;) {
        int borrower = socket_accept(listener);
        if (borrower < 0) {
            (void)poll(NULL, 0, MILLISECONDS_BETWEEN_TRIES); /* descriptors have run out, for now */
            continue;
        }
        answer(borrower);
        socket_shut(borrower, false); /* a fork may have it too */
        file_close(borrower);
    }
    return context;
}

/* A fork has no thread to answer, and lends under its own number. */
static void stop_listening(void)
{
    file_close(listener);
    listener = -1;
}

__attribute__((constructor)) static void watch_forks(void)
{
    (void)pthread_atfork(NULL, NULL, stop_listening);
}

/* What a crash leaves is a name that refuses connections, until another process has the same number. */
__attribute__((destructor)) static void remove_socket(void)
{
    if (listener >= 0) (void)unlink(own_path);
}

static const char *start_thread(void)
{
    if (!find_path(process_id(), own_path)) return "the user has no folder for sockets";
    (void)unlink(own_path);
    listener = socket_listen(own_path);
    if (listener < 0) return strerror(errno);
    thread_id server;
    const char *failure = thread_start(&server, serve, NULL);
    if (failure) {
        remove_socket();
        stop_listening();
    } else {
        thread_release(server, false);
    }
    return failure;
}

holdall_status lending_start(holdall_error *error)
{
    mutex_lock(&lock);
    const char *failure = listener < 0 ? start_thread() : NULL;
    mutex_unlock(&lock);
    return failure ? error_set(error, HOLDALL_IO, "cannot share with other processes: %s", failure) : HOLDALL_OK;
}

/* Returns 0, or what errno would be. */
static int ask(int lender, const file_identity *file, int *descriptor)
{
    request asked = {file->is_memfd, file->device, file->inode, file->size};
    if (!socket_send(lender, &asked, sizeof asked, NULL, 0)) return ESRCH;
    if (!socket_wait(lender, clock_now() + SECONDS_TO_ANSWER)) return ETIMEDOUT;
    if (!socket_receive_descriptor(lender, descriptor)) return ENOENT;
    return *descriptor < 0 ? EMFILE : 0;
}

holdall_status lending_borrow(uint64_t process, const file_identity *file, int *descriptor, holdall_error *error)
{
    char path[FILE_PATH_SIZE];
    int lender = find_path(process, path) ? socket_connect(path) : -1;
    int code = lender < 0 ? errno : ask(lender, file, descriptor);
    file_close(lender);
    return code ? cannot_open(process, code, error) : HOLDALL_OK;
}

#endif

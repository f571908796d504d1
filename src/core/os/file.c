#include "core/os/file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/error.h"

/* Without O_NONBLOCK, opening a pipe would wait for a writer. With it, a file that is leased fails to open. */
static int open_unless_pipe(const char *path, int access)
{
    int flags = access | O_CLOEXEC | O_NONBLOCK | O_NOCTTY;
    for (;;) {
        int descriptor = open(path, flags);
        if (descriptor < 0 && errno == EWOULDBLOCK && (flags & O_NONBLOCK))
            flags &= ~O_NONBLOCK;
        else if (descriptor >= 0 || errno != EINTR)
            return descriptor;
    }
}

const char *file_open(const char *path, bool is_writable, int *descriptor, uint64_t *size)
{
    *descriptor = open_unless_pipe(path, is_writable ? O_RDWR : O_RDONLY);
    struct stat facts;
    if (*descriptor < 0 || fstat(*descriptor, &facts) != 0) return strerror(errno);
    if (S_ISDIR(facts.st_mode)) return "it is a directory";
    if (!S_ISREG(facts.st_mode)) return "it is a pipe or a device; copy its bytes to a file first";
    *size = (uint64_t)facts.st_size;
    return NULL;
}

const char *file_read(int descriptor, uint64_t offset, uint8_t *out, size_t size, size_t *done)
{
    for (*done = 0; *done < size;) {
        ssize_t count = pread(descriptor, out + *done, size - *done, (off_t)(offset + *done));
        if (count == 0) break;
        if (count < 0 && errno != EINTR) return strerror(errno);
        if (count > 0) *done += (size_t)count;
    }
    return NULL;
}

void file_measure(int descriptor, uint64_t *size)
{
    struct stat facts;
    if (descriptor >= 0 && fstat(descriptor, &facts) == 0) *size = (uint64_t)facts.st_size;
}

void file_expect_random_access(int descriptor)
{
    (void)posix_fadvise(descriptor, 0, 0, POSIX_FADV_RANDOM);
}

bool file_is_absent_or_empty(const char *path)
{
    struct stat facts;
    return stat(path, &facts) == 0 ? facts.st_size == 0 : errno == ENOENT;
}

bool file_real_path(const char *path, char real[FILE_PATH_SIZE])
{
    _Static_assert(FILE_PATH_SIZE >= PATH_MAX, "realpath writes that much");
    return realpath(path, real) != NULL;
}

void file_close(int descriptor)
{
    if (descriptor >= 0) (void)close(descriptor);
}

bool file_is(int descriptor, const file_identity *file)
{
    struct stat facts;
    return fstat(descriptor, &facts) == 0 && S_ISREG(facts.st_mode) && facts.st_dev == file->device &&
           facts.st_ino == file->inode && (uint64_t)facts.st_size == file->size;
}

#ifdef O_PATH

static holdall_status cannot_open(uint64_t process, holdall_error *error)
{
    int code = errno;
    if (code == ENOENT || code == ESRCH) return HOLDALL_EXPIRED;
    const char *advice = code == EMFILE ? "release shared storages, or raise ulimit -n"
                                        : "it must be of the same user, and must not have changed its privileges";
    return error_set(error, HOLDALL_IO, "cannot open the memory of process %" PRIu64 ": %s; %s", process,
                     strerror(code), advice);
}

/* The number may by now stand for a pipe or a device, which opening could block on or disturb. O_PATH only finds the
 * file, and what is then opened is the very file that was looked at. */
holdall_status file_open_of_process(uint64_t process, const file_identity *file, int *descriptor, holdall_error *error)
{
    char path[64];
    (void)snprintf(path, sizeof path, "/proc/%" PRIu64 "/fd/%d", process, file->descriptor);
    int found = open(path, O_PATH | O_CLOEXEC);
    if (found < 0) return cannot_open(process, error);
    holdall_status status = HOLDALL_EXPIRED;
    if (file_is(found, file)) {
        (void)snprintf(path, sizeof path, "/proc/self/fd/%d", found);
        *descriptor = open(path, (file->is_memfd ? O_RDWR : O_RDONLY) | O_CLOEXEC | O_NONBLOCK);
        status = *descriptor < 0 ? cannot_open(process, error) : HOLDALL_OK;
    }
    (void)close(found);
    return status;
}

#else

holdall_status file_open_of_process(uint64_t process, const file_identity *file, int *descriptor, holdall_error *error)
{
    (void)process, (void)file, (void)descriptor;
    return error_set(error, HOLDALL_INCOMPATIBLE,
                     "handles between processes need Linux; send the result of holdall.encode");
}

#endif

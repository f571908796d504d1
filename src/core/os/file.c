#include "core/os/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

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
        ssize_t count = pread(descriptor, out + *done, file_step(size - *done), (off_t)(offset + *done));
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
#ifdef __APPLE__
    (void)fcntl(descriptor, F_RDAHEAD, 0);
#else
    (void)posix_fadvise(descriptor, 0, 0, POSIX_FADV_RANDOM);
#endif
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

bool file_identify(int descriptor, file_identity *file)
{
    struct stat facts;
    if (fstat(descriptor, &facts) != 0) return false;
    *file = (file_identity){descriptor, false, (uint64_t)facts.st_dev, facts.st_ino, (uint64_t)facts.st_size};
    if (!S_ISREG(facts.st_mode)) errno = ENODEV;
    return S_ISREG(facts.st_mode);
}

#include "core/os/memfd.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "core/error.h"
#include "core/os/available_memory.h"

static holdall_status failure(int code, size_t size, holdall_error *error)
{
    if (code == ENOSYS)
        return error_set(error, HOLDALL_INCOMPATIBLE,
                         "memory shared between processes needs memfd, which this system or build lacks; use threads, "
                         "or send the result of holdall.encode");
    if (code == ENOMEM || code == ENOSPC)
        return error_set(error, HOLDALL_NO_MEMORY, "not enough memory for %zu shared bytes", size);
    const char *advice = code == EMFILE ? "; release shared storages, or raise ulimit -n" : "";
    return error_set(error, HOLDALL_IO, "cannot make shared memory: %s%s", strerror(code), advice);
}

#if defined(MFD_ALLOW_SEALING) && defined(F_ADD_SEALS) && !defined(HOLDALL_NO_MEMFD)

enum {
    SEALS = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL,
    RESERVE_AT_ONCE = 16 << 20 /* a signal undoes a whole call, and a long one might never get through */
};

holdall_status memfd_new(size_t size, int *descriptor, holdall_error *error)
{
    struct rlimit limit;
    if (size > PTRDIFF_MAX) return failure(ENOMEM, size, error);
    /* Going past RLIMIT_FSIZE raises SIGXFSZ. */
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && size > limit.rlim_cur) return failure(EFBIG, size, error);
    int made = memfd_create("holdall", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (made < 0) return failure(errno, size, error);
    if (ftruncate(made, (off_t)size) != 0 || fcntl(made, F_ADD_SEALS, SEALS) != 0) {
        int code = errno;
        (void)close(made);
        return failure(code, size, error);
    }
    *descriptor = made;
    return HOLDALL_OK;
}

holdall_status memfd_reserve(int descriptor, size_t offset, size_t size, holdall_error *error)
{
    if (!available_memory_allows(size)) return failure(ENOMEM, size, error);
    for (size_t done = 0; done < size;) {
        size_t step = size - done < RESERVE_AT_ONCE ? size - done : RESERVE_AT_ONCE;
        if (fallocate(descriptor, 0, (off_t)(offset + done), (off_t)step) == 0)
            done += step;
        else if (errno != EINTR)
            return failure(errno, size, error);
    }
    return HOLDALL_OK;
}

bool memfd_identify(int descriptor, file_identity *file)
{
    int seals = fcntl(descriptor, F_GET_SEALS);
    return seals >= 0 && (seals & SEALS) == SEALS && file_identify(descriptor, file);
}

#elif defined(__APPLE__) && !defined(HOLDALL_NO_MEMFD)

#include <inttypes.h>
#include <libproc.h>
#include <stdio.h>
#include <stdlib.h>

/* Here the size of POSIX shared memory is set once and for all, in whole pages. It has no inode, so a random name
 * stands in for one. That is unlinked at once, but the kernel still tells it to whoever has a descriptor. */
#define NAME_PREFIX "/holdall."

holdall_status memfd_new(size_t size, int *descriptor, holdall_error *error)
{
    if (size > PTRDIFF_MAX) return failure(ENOMEM, size, error);
    uint64_t inode;
    char name[sizeof NAME_PREFIX + 2 * sizeof inode];
    arc4random_buf(&inode, sizeof inode);
    (void)snprintf(name, sizeof name, NAME_PREFIX "%" PRIx64, inode);
    int made = shm_open(name, O_RDWR | O_CREAT | O_EXCL, S_IRUSR | S_IWUSR); /* which closes on exec */
    if (made < 0) return failure(errno, size, error);
    if (shm_unlink(name) != 0 || ftruncate(made, (off_t)size) != 0) {
        int code = errno;
        (void)close(made);
        return failure(code, size, error);
    }
    *descriptor = made;
    return HOLDALL_OK;
}

/* It is memory like any other, with no file system that could fill up. */
holdall_status memfd_reserve(int descriptor, size_t offset, size_t size, holdall_error *error)
{
    (void)descriptor, (void)offset;
    return available_memory_allows(size) ? HOLDALL_OK : failure(ENOMEM, size, error);
}

bool memfd_identify(int descriptor, file_identity *file)
{
    struct pshm_fdinfo facts;
    if (proc_pidfdinfo(getpid(), descriptor, PROC_PIDFDPSHMINFO, &facts, sizeof facts) != sizeof facts) return false;
    const char *name = facts.pshminfo.pshm_name;
    uint64_t size = (uint64_t)facts.pshminfo.pshm_stat.vst_size;
    if (size == 0 || strncmp(name, NAME_PREFIX, strlen(NAME_PREFIX)) != 0) return false;
    *file = (file_identity){descriptor, true, 0, strtoull(name + strlen(NAME_PREFIX), NULL, 16), size};
    return true;
}

#else

holdall_status memfd_new(size_t size, int *descriptor, holdall_error *error)
{
    (void)descriptor;
    return failure(ENOSYS, size, error);
}

holdall_status memfd_reserve(int descriptor, size_t offset, size_t size, holdall_error *error)
{
    (void)descriptor, (void)offset;
    return failure(ENOSYS, size, error);
}

bool memfd_identify(int descriptor, file_identity *file)
{
    (void)descriptor, (void)file;
    return false;
}

#endif

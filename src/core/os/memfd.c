#include "core/os/memfd.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "core/error.h"
#include "core/os/available_memory.h"

static holdall_status unsupported(holdall_error *error)
{
    return error_set(error, HOLDALL_INCOMPATIBLE,
                     "memory shared between processes needs memfd, which this system or build lacks; use threads, or "
                     "send the result of holdall.encode");
}

#if defined(MFD_ALLOW_SEALING) && defined(F_ADD_SEALS) && !defined(HOLDALL_NO_MEMFD)

enum {
    SEALS = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL,
    RESERVE_AT_ONCE = 16 << 20 /* a signal undoes a whole call, and a long one might never get through */
};

static holdall_status failure(int code, size_t size, holdall_error *error)
{
    if (code == ENOSYS) return unsupported(error);
    if (code == ENOMEM || code == ENOSPC)
        return error_set(error, HOLDALL_NO_MEMORY, "not enough memory for %zu shared bytes", size);
    const char *advice = code == EMFILE ? "; release shared storages, or raise ulimit -n" : "";
    return error_set(error, HOLDALL_IO, "cannot make shared memory: %s%s", strerror(code), advice);
}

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

bool memfd_is_sealed(int descriptor)
{
    int seals = fcntl(descriptor, F_GET_SEALS);
    return seals >= 0 && (seals & SEALS) == SEALS;
}

#else

holdall_status memfd_new(size_t size, int *descriptor, holdall_error *error)
{
    (void)size, (void)descriptor;
    return unsupported(error);
}

holdall_status memfd_reserve(int descriptor, size_t offset, size_t size, holdall_error *error)
{
    (void)descriptor, (void)offset, (void)size;
    return unsupported(error);
}

bool memfd_is_sealed(int descriptor)
{
    (void)descriptor;
    return false;
}

#endif

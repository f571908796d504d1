#include "core/os/process.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/random.h>
#include <unistd.h>

enum {
    USUAL_WIDTH = 80
};

static atomic_uint forks;

static void count_fork(void)
{
    forks++;
}

__attribute__((constructor)) static void watch_forks(void)
{
    (void)pthread_atfork(NULL, NULL, count_fork);
}

#ifdef __APPLE__
/* Threads and storages may outlive the Lua state that loaded this code. Elsewhere the linker's -z nodelete says so. */
__attribute__((constructor)) static void stay_loaded(void)
{
    process_keep_library(&forks);
}
#endif

unsigned process_fork_count(void)
{
    return forks;
}

uint64_t process_id(void)
{
    return (uint64_t)getpid();
}

const char *process_random_bytes(void *bytes, size_t size)
{
    return getentropy(bytes, size) == 0 ? NULL : strerror(errno);
}

const char *process_library_path(const void *address)
{
    Dl_info library;
    return dladdr(address, &library) ? library.dli_fname : NULL;
}

void process_keep_library(const void *address)
{
    const char *path = process_library_path(address);
    void *library = path ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE) : NULL;
    if (library) dlclose(library);
}

/* ISO C has no cast from `void *` to a function pointer, hence the copy. */
bool process_find_function(const char *name, void *pointer)
{
    void *address = dlsym(RTLD_DEFAULT, name);
    if (!address) return false;
    process_keep_library(address);
    memcpy(pointer, (const void *)&address, sizeof address);
    return true;
}

int process_terminal_width(int descriptor)
{
    struct winsize size;
    if (!isatty(descriptor)) return 0;
    return ioctl(descriptor, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : USUAL_WIDTH;
}

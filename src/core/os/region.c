#include "core/os/region.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/error.h"
#include "core/os/memfd.h"

/* Small blocks are cut one after another from an arena, to save descriptors. A range is never used twice, as a peer
 * may still have it; the arena's memory returns with its last block. */
enum {
    LARGEST_PACKED = 1 << 20,
    SMALLEST_ARENA = 1 << 20,
    BLOCKS_PER_ARENA = 64 /* at least, of the size that opened it */
};

struct region {
    uint8_t *data;
    size_t size;
    storage_kind kind;
    uint64_t device, inode;
    char *path; /* of a file that this process opened by name */

    /* Under the lock. */
    int descriptor; /* -1 for such a file, until a peer needs it */
    size_t references;
    region *next, **link;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static region *regions, *arena;
static size_t arena_used;

static void lock(void)
{
    pthread_mutex_lock(&mutex);
}

static void unlock(void)
{
    pthread_mutex_unlock(&mutex);
}

/* The rest of the arena is the parent's to hand out. */
static void unlock_in_child(void)
{
    arena = NULL;
    unlock();
}

__attribute__((constructor)) static void prepare_for_forks(void)
{
    (void)pthread_atfork(lock, unlock, unlock_in_child);
}

static holdall_status cannot_map(const char *name, holdall_error *error)
{
    holdall_status status = errno == ENOMEM ? HOLDALL_NO_MEMORY : HOLDALL_IO;
    return error_set(error, status, "cannot map %s: %s", name, strerror(errno));
}

/* No mapping can be empty. */
static size_t mapped_size(size_t size)
{
    return size ? size : 1;
}

/* Maps all of a file, and keeps no descriptor. Called under the lock. Returns null and sets errno on failure. */
static region *map(int descriptor, storage_kind kind)
{
    struct stat file;
    if (fstat(descriptor, &file) != 0) return NULL;
    size_t size = (size_t)file.st_size;
    if (!S_ISREG(file.st_mode) || (uint64_t)file.st_size > PTRDIFF_MAX) {
        errno = S_ISREG(file.st_mode) ? ENOMEM : ENODEV;
        return NULL;
    }
    int access = kind == STORAGE_SHARED ? PROT_READ | PROT_WRITE : PROT_READ;
    void *data = mmap(NULL, mapped_size(size), access, MAP_SHARED, descriptor, 0);
    if (data == MAP_FAILED) return NULL;
    region *made = malloc(sizeof *made);
    if (!made) {
        (void)munmap(data, mapped_size(size));
        errno = ENOMEM;
        return NULL;
    }
    *made = (region){data, size, kind, file.st_dev, file.st_ino, NULL, -1, 1, regions, &regions};
    if (regions) regions->link = &made->next;
    regions = made;
    return made;
}

/* The same, but the region takes over the descriptor, which is closed on failure. */
static holdall_status adopt(int descriptor, storage_kind kind, region **made, holdall_error *error)
{
    region *mapping = descriptor < 0 ? NULL : map(descriptor, kind);
    if (!mapping) {
        holdall_status status = cannot_map(kind == STORAGE_SHARED ? "shared memory" : "a shared file", error);
        if (descriptor >= 0) (void)close(descriptor);
        return status;
    }
    mapping->descriptor = descriptor;
    *made = mapping;
    return HOLDALL_OK;
}

static holdall_status new_shared(size_t size, region **made, holdall_error *error)
{
    int descriptor;
    holdall_status status = memfd_new(size, &descriptor, error);
    return status != HOLDALL_OK ? status : adopt(descriptor, STORAGE_SHARED, made, error);
}

static holdall_status cut_from_arena(size_t size, region **made, size_t *offset, holdall_error *error)
{
    size += -size % STORAGE_ALIGNMENT;
    if (arena && size <= arena->size - arena_used) {
        arena->references++;
    } else {
        size_t capacity = size * BLOCKS_PER_ARENA;
        holdall_status status = new_shared(capacity > SMALLEST_ARENA ? capacity : SMALLEST_ARENA, &arena, error);
        if (status != HOLDALL_OK) return status;
        arena_used = 0;
    }
    *made = arena;
    *offset = arena_used;
    arena_used += size;
    return HOLDALL_OK;
}

holdall_status region_allocate(size_t size, region **made, size_t *offset, holdall_error *error)
{
    *offset = 0;
    lock();
    holdall_status status =
        size <= LARGEST_PACKED ? cut_from_arena(mapped_size(size), made, offset, error) : new_shared(size, made, error);
    unlock();
    if (status != HOLDALL_OK) return status;
    status = memfd_reserve((*made)->descriptor, *offset, size, error);
    if (status != HOLDALL_OK) region_release(*made);
    return status;
}

holdall_status region_map_file(int descriptor, const char *path, region **made, holdall_error *error)
{
    char *absolute = realpath(path, NULL); /* without it the file is still mapped, and is copied to a peer */
    if (!absolute && errno == ENOMEM) return error_no_memory(error);
    lock();
    *made = map(descriptor, STORAGE_MAPPED);
    holdall_status status = *made ? HOLDALL_OK : cannot_map(path, error);
    if (*made)
        (*made)->path = absolute;
    else
        free(absolute);
    unlock();
    return status;
}

static bool is_the_file(int descriptor, const storage_backing *backing)
{
    struct stat file;
    return fstat(descriptor, &file) == 0 && S_ISREG(file.st_mode) && file.st_dev == backing->device &&
           file.st_ino == backing->inode && (uint64_t)file.st_size == backing->file_size;
}

/* Only a region with a descriptor will do, so that the storage can be passed on. */
static region *find(const storage_backing *backing)
{
    for (region *known = regions; known; known = known->next)
        if (known->inode == backing->inode && known->device == backing->device && known->kind == backing->kind &&
            known->size == backing->file_size && known->descriptor >= 0)
            return known;
    return NULL;
}

holdall_status region_map_backing(const storage_backing *backing, region **made, holdall_error *error)
{
    if (!is_the_file(backing->descriptor, backing) ||
        (backing->kind == STORAGE_SHARED && !memfd_is_sealed(backing->descriptor)))
        return error_set(error, HOLDALL_EXPIRED, "the sender no longer has the memory that it shared; share it again");
    holdall_status status = HOLDALL_OK;
    lock();
    *made = find(backing);
    if (*made)
        (*made)->references++;
    else
        status = adopt(fcntl(backing->descriptor, F_DUPFD_CLOEXEC, 0), backing->kind, made, error);
    unlock();
    return status;
}

static holdall_status reopen(region *mapping, const storage_backing *backing, holdall_error *error)
{
    if (!mapping->path) return error_set(error, HOLDALL_UNSENDABLE, "a mapped file has no name");
    int descriptor = open(mapping->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (descriptor < 0 && (errno == EMFILE || errno == ENFILE))
        return error_set(error, HOLDALL_IO, "cannot share %s: %s", mapping->path, strerror(errno));
    if (descriptor >= 0 && is_the_file(descriptor, backing)) {
        mapping->descriptor = descriptor;
        return HOLDALL_OK;
    }
    if (descriptor >= 0) (void)close(descriptor);
    return error_set(error, HOLDALL_UNSENDABLE, "%s was removed or replaced after it was mapped", mapping->path);
}

holdall_status region_describe(region *mapping, storage_backing *backing, holdall_error *error)
{
    *backing = (storage_backing){
        .kind = mapping->kind, .device = mapping->device, .inode = mapping->inode, .file_size = mapping->size};
    lock();
    holdall_status status = mapping->descriptor < 0 ? reopen(mapping, backing, error) : HOLDALL_OK;
    backing->descriptor = mapping->descriptor;
    unlock();
    return status;
}

uint8_t *region_data(const region *mapping)
{
    return mapping->data;
}

size_t region_size(const region *mapping)
{
    return mapping->size;
}

void region_release(void *mapping)
{
    region *ended = mapping;
    lock();
    bool last = --ended->references == 0;
    if (last) {
        *ended->link = ended->next;
        if (ended->next) ended->next->link = ended->link;
        if (arena == ended) arena = NULL;
    }
    unlock();
    if (!last) return;
    (void)munmap(ended->data, mapped_size(ended->size));
    if (ended->descriptor >= 0) (void)close(ended->descriptor);
    free(ended->path);
    free(ended);
}

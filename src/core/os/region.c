#include "core/os/region.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "core/error.h"
#include "core/os/memfd.h"
#include "core/os/process.h"
#include "core/os/thread.h"

/* Small blocks are cut one after another from an arena, to save descriptors. A range is never used twice, as a peer
 * may still have it; the arena's memory returns with its last block. So a large block has a memfd of its own, until
 * regions have taken their share of the descriptors. */
enum {
    LARGEST_SMALL = 1 << 20,
    LARGEST_PACKED = 64 << 20,
    DESCRIPTOR_SHARE = 4, /* one in so many */
    SMALLEST_ARENA = 1 << 20,
    BLOCKS_PER_ARENA = 64, /* at least, of the size that opened it */
    MOST_PRIVATE = 30000   /* Linux allows a process 65,530 mappings, and malloc needs some */
};

struct region {
    uint8_t *data;
    size_t size;
    bool is_memfd;
    uint64_t device, inode;
    char *path; /* of a file that this process opened by name */

    /* Under the lock. */
    int descriptor; /* -1 for such a file, until a peer needs it */
    size_t references;
    region *next, **link;
    bool is_random; /* set before anyone else has the region */
};

FORK_SAFE_MUTEX(lock)

typedef struct arena {
    region *mapping;
    region *kept; /* retained while the receiver is short of descriptors, so that later blocks share it too */
    size_t used;
    unsigned forks; /* after a fork, the rest of the arena is the parent's to hand out */
} arena;

static region *regions;
static atomic_size_t own_count, receivers_count;
static arena small_blocks, large_blocks;

static holdall_status cannot_map(const char *name, holdall_error *error)
{
    if (errno == ENOMEM) return error_set(error, HOLDALL_NO_MEMORY, "not enough memory to map %s", name);
    return error_set(error, HOLDALL_IO, "cannot map %s: %s", name, strerror(errno));
}

/* No mapping can be empty. */
static size_t mapped_size(size_t size)
{
    return size ? size : 1;
}

static bool identify(int descriptor, bool is_memfd, file_identity *file)
{
    return is_memfd ? memfd_identify(descriptor, file) : file_identify(descriptor, file);
}

static bool is_file(int descriptor, const file_identity *file)
{
    file_identity found;
    return identify(descriptor, file->is_memfd, &found) && file_is_same(&found, file);
}

/* Maps all of a file, and keeps no descriptor. Called under the lock. Returns null and sets errno on failure. */
static region *map(int descriptor, bool is_memfd)
{
    file_identity file;
    if (!identify(descriptor, is_memfd, &file)) return NULL;
    size_t size = (size_t)file.size;
    if (file.size > PTRDIFF_MAX) {
        errno = ENOMEM;
        return NULL;
    }
    int access = is_memfd ? PROT_READ | PROT_WRITE : PROT_READ;
    void *data = mmap(NULL, mapped_size(size), access, MAP_SHARED, descriptor, 0);
    if (data == MAP_FAILED) return NULL;
    region *made = malloc(sizeof *made);
    if (!made) {
        (void)munmap(data, mapped_size(size));
        errno = ENOMEM;
        return NULL;
    }
    *made = (region){data, size, is_memfd, file.device, file.inode, NULL, -1, 1, regions, &regions, false};
    if (regions) regions->link = &made->next;
    regions = made;
    own_count++;
    return made;
}

/* The same, but the region takes over the descriptor, which is closed on failure. */
static holdall_status adopt(int descriptor, bool is_memfd, region **made, holdall_error *error)
{
    region *mapping = descriptor < 0 ? NULL : map(descriptor, is_memfd);
    if (!mapping) {
        holdall_status status = cannot_map(is_memfd ? "shared memory" : "a shared file", error);
        file_close(descriptor);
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
    return status != HOLDALL_OK ? status : adopt(descriptor, true, made, error);
}

static holdall_status cut_from(arena *open, size_t size, region **made, size_t *offset, holdall_error *error)
{
    size += -size % REGION_ALIGNMENT;
    if (open->mapping && open->forks == process_fork_count() && size <= open->mapping->size - open->used) {
        open->mapping->references++;
    } else {
        size_t capacity = size * BLOCKS_PER_ARENA > SMALLEST_ARENA ? size * BLOCKS_PER_ARENA : SMALLEST_ARENA;
        holdall_status status = new_shared(capacity, &open->mapping, error);
        if (status != HOLDALL_OK) return status;
        open->used = 0;
        open->forks = process_fork_count();
    }
    *made = open->mapping;
    *offset = open->used;
    open->used += size;
    return HOLDALL_OK;
}

size_t region_count(void)
{
    return own_count;
}

static bool descriptors_are_scarce(void)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_NOFILE, &limit) == 0 && own_count + receivers_count >= limit.rlim_cur / DESCRIPTOR_SHARE;
}

/* Retains `mapping`, which may be null, in place of what the arena kept. */
static void keep(arena *open, region *mapping)
{
    mutex_lock(&lock);
    region *earlier = open->kept;
    open->kept = mapping;
    if (mapping) mapping->references++;
    mutex_unlock(&lock);
    if (earlier) region_release(earlier);
}

void region_set_receivers_count(size_t count)
{
    if (atomic_exchange(&receivers_count, count) <= count || (count > 0 && descriptors_are_scarce())) return;
    keep(&small_blocks, NULL);
    keep(&large_blocks, NULL);
}

/* Null for a block that gets a memfd of its own. */
static arena *arena_for(size_t size)
{
    if (size <= LARGEST_SMALL) return &small_blocks;
    return size <= LARGEST_PACKED && descriptors_are_scarce() ? &large_blocks : NULL;
}

holdall_status region_allocate(size_t size, region **made, size_t *offset, holdall_error *error)
{
    *offset = 0;
    mutex_lock(&lock);
    arena *open = arena_for(size);
    holdall_status status =
        open ? cut_from(open, mapped_size(size), made, offset, error) : new_shared(size, made, error);
    mutex_unlock(&lock);
    if (status != HOLDALL_OK) return status;
    status = memfd_reserve((*made)->descriptor, *offset, size, error);
    if (status != HOLDALL_OK)
        region_release(*made);
    else if (open && receivers_count > 0 && descriptors_are_scarce())
        keep(open, *made);
    return status;
}

holdall_status region_map_file(int descriptor, const char *path, region **made, holdall_error *error)
{
    char *absolute = realpath(path, NULL); /* without it the file is still mapped, and is copied to a peer */
    if (!absolute && errno == ENOMEM) return error_no_memory(error);
    mutex_lock(&lock);
    *made = map(descriptor, false);
    holdall_status status = *made ? HOLDALL_OK : cannot_map(path, error);
    if (*made)
        (*made)->path = absolute;
    else
        free(absolute);
    mutex_unlock(&lock);
    return status;
}

/* Only a region with a descriptor will do, so that the storage can be passed on. Called under the lock. */
static region *find_and_retain(const file_identity *file)
{
    for (region *known = regions; known; known = known->next) {
        if (known->inode == file->inode && known->device == file->device && known->is_memfd == file->is_memfd &&
            known->size == file->size && known->descriptor >= 0) {
            known->references++;
            return known;
        }
    }
    return NULL;
}

region *region_find(const file_identity *file)
{
    mutex_lock(&lock);
    region *found = find_and_retain(file);
    mutex_unlock(&lock);
    return found;
}

holdall_status region_map_identified(const file_identity *file, region **made, holdall_error *error)
{
    if (!is_file(file->descriptor, file))
        return error_set(error, HOLDALL_EXPIRED, "the sender no longer has the memory that it shared; share it again");
    mutex_lock(&lock);
    *made = find_and_retain(file);
    holdall_status status =
        *made ? HOLDALL_OK : adopt(fcntl(file->descriptor, F_DUPFD_CLOEXEC, 0), file->is_memfd, made, error);
    mutex_unlock(&lock);
    return status;
}

static holdall_status reopen(region *mapping, const file_identity *file, holdall_error *error)
{
    if (!mapping->path) return error_set(error, HOLDALL_UNSENDABLE, "a mapped file has no name");
    int descriptor = open(mapping->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (descriptor < 0 && (errno == EMFILE || errno == ENFILE))
        return error_set(error, HOLDALL_IO, "cannot share %s: %s", mapping->path, strerror(errno));
    if (descriptor >= 0 && is_file(descriptor, file)) {
        mapping->descriptor = descriptor;
        return HOLDALL_OK;
    }
    file_close(descriptor);
    return error_set(error, HOLDALL_UNSENDABLE, "%s was removed or replaced after it was mapped", mapping->path);
}

holdall_status region_describe(region *mapping, file_identity *file, holdall_error *error)
{
    *file = (file_identity){-1, mapping->is_memfd, mapping->device, mapping->inode, mapping->size};
    mutex_lock(&lock);
    holdall_status status = mapping->descriptor < 0 ? reopen(mapping, file, error) : HOLDALL_OK;
    file->descriptor = mapping->descriptor;
    mutex_unlock(&lock);
    return status;
}

void region_expect_random_access(region *mapping)
{
    mapping->is_random = true;
    (void)madvise(mapping->data, mapped_size(mapping->size), MADV_RANDOM);
}

/* Returns a descriptor of the region's own file for the caller to close, or -1. */
static int open_again(region *mapping)
{
    mutex_lock(&lock);
    int descriptor = mapping->descriptor < 0 ? -1 : fcntl(mapping->descriptor, F_DUPFD_CLOEXEC, 0);
    mutex_unlock(&lock);
    uint64_t size;
    if (descriptor < 0 && mapping->path) (void)file_open(mapping->path, false, &descriptor, &size);
    file_identity file; /* which may have grown */
    if (descriptor >= 0 && file_identify(descriptor, &file) && file.device == mapping->device &&
        file.inode == mapping->inode)
        return descriptor;
    file_close(descriptor);
    return -1;
}

typedef struct private_pages {
    void *start;
    size_t size;
} private_pages;

static atomic_int private_count;

void *region_map_private(region *mapping, size_t offset, size_t size, uint8_t **data)
{
    size_t lead = offset % (size_t)sysconf(_SC_PAGESIZE);
    private_pages *pages = atomic_load(&private_count) < MOST_PRIVATE ? malloc(sizeof *pages) : NULL;
    if (!pages) return NULL;
    int descriptor = open_again(mapping);
    pages->size = lead + size;
    pages->start = descriptor < 0 ? MAP_FAILED
                                  : mmap(NULL, pages->size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE,
                                         descriptor, (off_t)(offset - lead));
    file_close(descriptor);
    if (pages->start == MAP_FAILED) {
        free(pages);
        return NULL;
    }
    if (mapping->is_random) (void)madvise(pages->start, pages->size, MADV_RANDOM);
    atomic_fetch_add(&private_count, 1);
    *data = (uint8_t *)pages->start + lead;
    return pages;
}

void region_unmap_private(void *context)
{
    private_pages *pages = context;
    (void)munmap(pages->start, pages->size);
    atomic_fetch_sub(&private_count, 1);
    free(pages);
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
    mutex_lock(&lock);
    bool last = --ended->references == 0;
    if (last) {
        *ended->link = ended->next;
        if (ended->next) ended->next->link = ended->link;
        own_count--;
        if (small_blocks.mapping == ended) small_blocks.mapping = NULL;
        if (large_blocks.mapping == ended) large_blocks.mapping = NULL;
    }
    mutex_unlock(&lock);
    if (!last) return;
    (void)munmap(ended->data, mapped_size(ended->size));
    file_close(ended->descriptor);
    free(ended->path);
    free(ended);
}

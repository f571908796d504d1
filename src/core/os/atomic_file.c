#include "core/os/atomic_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/os/file.h"
#include "core/os/permissions.h"

/* Opens a folder that we may enter, but perhaps not list. */
#ifndef O_SEARCH
#define O_SEARCH O_PATH
#endif

enum {
    MAX_LINKS = 40,
    MAX_NAME_TRIES = 1000,
    SHORT_PATH = 64
};

/* The functions that return a bool leave the reason for a failure in errno. */
static bool fail_with(int reason)
{
    errno = reason;
    return false;
}

/* Moves `folder` to the one that holds `path`, and makes `target` the last part of that. Changes `path`. */
static bool enter_folder_of(atomic_file *file, char *path)
{
    char *slash = strrchr(path, '/'), *last = slash ? slash + 1 : path;
    if (*last == '\0') return fail_with(slash ? EISDIR : ENOENT);
    memcpy(file->target, last, strlen(last) + 1);
    *last = '\0';
    int from = file->folder;
    int folder = openat(from >= 0 ? from : AT_FDCWD, slash ? path : ".", O_SEARCH | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0) return false;
    if (from >= 0) close(from);
    file->folder = folder;
    return true;
}

/* Follows links by hand, as the last may lead to a file that is not there yet. */
static bool find_target(atomic_file *file, const char *path)
{
    char step[sizeof file->target];
    if (strlen(path) >= sizeof step) return fail_with(ENAMETOOLONG);
    memcpy(step, path, strlen(path) + 1);
    for (int links = 0; links <= MAX_LINKS; links++) {
        if (!enter_folder_of(file, step)) return false;
        ssize_t length = readlinkat(file->folder, file->target, step, sizeof step - 1);
        if (length < 0) return errno == EINVAL || errno == ENOENT;
        step[length] = '\0';
    }
    return fail_with(ELOOP);
}

static void path_of_descriptor(int descriptor, char path[SHORT_PATH])
{
    (void)snprintf(path, SHORT_PATH, "/proc/self/fd/%d", descriptor);
}

static bool create_unnamed(atomic_file *file, mode_t mode)
{
#ifdef O_TMPFILE
    char path[SHORT_PATH];
    int descriptor = openat(file->folder, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
    if (descriptor < 0) return false;
    path_of_descriptor(descriptor, path);
    if (access(path, F_OK) != 0) { /* it could never be given a name */
        close(descriptor);
        return false;
    }
    file->descriptor = descriptor;
    return true;
#else
    (void)file, (void)mode;
    return false;
#endif
}

static bool link_as(const atomic_file *file, const char *name)
{
    char path[SHORT_PATH];
    path_of_descriptor(file->descriptor, path);
    return linkat(AT_FDCWD, path, file->folder, name, AT_SYMLINK_FOLLOW) == 0;
}

/* Links the unnamed file under the temporary name, or creates the file there if there is none yet. */
static bool take_name(atomic_file *file, mode_t mode)
{
    if (file->descriptor < 0) {
        file->descriptor = openat(file->folder, file->temporary, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode);
        return file->descriptor >= 0;
    }
    return link_as(file, file->temporary);
}

static bool take_free_name(atomic_file *file, mode_t mode)
{
    static atomic_uint names_made;
    for (int tries = 0; tries < MAX_NAME_TRIES; tries++) {
        (void)snprintf(file->temporary, sizeof file->temporary, ".holdall-%ld-%u.tmp", (long)getpid(),
                       atomic_fetch_add(&names_made, 1));
        if (take_name(file, mode)) return true;
        if (errno != EEXIST && errno != EINTR) break;
    }
    file->temporary[0] = '\0';
    return false;
}

static void start(atomic_file *file)
{
    struct rlimit limit;
    *file = (atomic_file){.folder = -1, .descriptor = -1};
    file->size_limit = getrlimit(RLIMIT_FSIZE, &limit) == 0 ? limit.rlim_cur : RLIM_INFINITY;
}

const char *atomic_file_lock(const atomic_file *file)
{
    bool is_taken = flock(file->descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    return is_taken ? "another writer has it open; close that one first" : NULL;
}

const char *atomic_file_reopen(atomic_file *file, const char *path, uint64_t *size)
{
    start(file);
    const char *failure = file_open(path, true, &file->descriptor, size);
    if (!failure) failure = atomic_file_lock(file);
    if (failure) return failure;
    off_t end = lseek(file->descriptor, 0, SEEK_END); /* the last writer may have gone on until the lock was ours */
    *size = (uint64_t)end;
    return end < 0 ? strerror(errno) : NULL;
}

const char *atomic_file_truncate(const atomic_file *file, uint64_t size)
{
    return ftruncate(file->descriptor, (off_t)size) == 0 ? NULL : strerror(errno);
}

const char *atomic_file_create(atomic_file *file, const char *path)
{
    start(file);
    struct stat old;
    bool replaces = stat(path, &old) == 0;
    if (replaces && S_ISDIR(old.st_mode)) return "it is a directory, and only a regular file can be replaced";
    if (replaces && !S_ISREG(old.st_mode)) return "it is a pipe or a device, and only a regular file can be replaced";
    bool allowed = replaces ? faccessat(AT_FDCWD, path, W_OK, AT_EACCESS) == 0 : errno == ENOENT;
    mode_t mode = S_IRUSR | S_IWUSR | (replaces ? 0 : S_IRGRP | S_IWGRP | S_IROTH | S_IWOTH);
    if (!allowed || !find_target(file, path) || !(create_unnamed(file, mode) || take_free_name(file, mode)))
        return strerror(errno);
    if (replaces) permissions_inherit(file->descriptor, path, &old);
    return NULL;
}

void atomic_file_close(const atomic_file *file)
{
    if (file->descriptor >= 0) close(file->descriptor);
    if (file->temporary[0]) (void)unlinkat(file->folder, file->temporary, 0);
    if (file->folder >= 0) close(file->folder);
}

const char *atomic_file_write(const atomic_file *file, uint64_t offset, const uint8_t *bytes, size_t size)
{
    if (offset + size > file->size_limit) return strerror(EFBIG); /* the write would raise SIGXFSZ */
    for (size_t done = 0; done < size;) {
        ssize_t count = pwrite(file->descriptor, bytes + done, file_step(size - done), (off_t)(offset + done));
        if (count > 0)
            done += (size_t)count;
        else if (count == 0 || errno != EINTR)
            return strerror(count == 0 ? ENOSPC : errno);
    }
    return NULL;
}

static bool sync_descriptor(int descriptor)
{
#ifdef F_FULLFSYNC
    if (fcntl(descriptor, F_FULLFSYNC) == 0) return true; /* macOS's fsync leaves the data in the drive's cache */
#endif
    while (fsync(descriptor) != 0)
        if (errno != EINTR) return errno == EINVAL; /* this file system cannot sync */
    return true;
}

const char *atomic_file_sync(const atomic_file *file)
{
    return sync_descriptor(file->descriptor) ? NULL : strerror(errno);
}

/* By now the new file is in place, so a failure here is not one of the save. */
static void sync_folder(const atomic_file *file)
{
    int folder = openat(file->folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0) return;
    (void)sync_descriptor(folder);
    close(folder);
}

/* A link cannot replace a file, so only then does an unnamed one need a temporary name. */
static bool take_target(atomic_file *file)
{
    if (!file->temporary[0] && link_as(file, file->target)) return true;
    bool named = file->temporary[0] || take_free_name(file, 0);
    return named && renameat(file->folder, file->temporary, file->folder, file->target) == 0;
}

const char *atomic_file_publish(atomic_file *file)
{
    if (!take_target(file)) return strerror(errno);
    file->temporary[0] = '\0';
    sync_folder(file);
    return NULL;
}

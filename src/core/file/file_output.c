#include "core/file/file_output.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/tensor/gather.h"

enum {
    BUFFER_SIZE = 256 << 10,
    MAX_LINKS = 40,
    MAX_NAME_TRIES = 1000,
    SHORT_PATH = 64
};

struct file_output {
    int folder, descriptor;     /* -1 until they are open */
    char target[PATH_MAX];      /* relative to `folder` */
    char temporary[SHORT_PATH]; /* likewise; empty while the file has no name, or has its own */
    uint64_t flushed, size_limit;
    size_t buffered;
    progress work;
    uint8_t bytes[BUFFER_SIZE];
    char name[];
};

/* The static functions that return a bool leave the reason for a failure in errno. */
static holdall_status report(const file_output *output, bool succeeded, holdall_error *error)
{
    if (succeeded) return HOLDALL_OK;
    return error_set(error, HOLDALL_IO, "cannot write %s: %s", output->name, strerror(errno));
}

static bool fail_with(int reason)
{
    errno = reason;
    return false;
}

/* Opening */

/* Moves `folder` to the one that holds `path`, and makes `target` the last part of that. Changes `path`. */
static bool enter_folder_of(file_output *output, char *path)
{
    char *slash = strrchr(path, '/'), *last = slash ? slash + 1 : path;
    if (*last == '\0') return fail_with(slash ? EISDIR : ENOENT);
    memcpy(output->target, last, strlen(last) + 1);
    *last = '\0';
    int from = output->folder;
    int folder = openat(from >= 0 ? from : AT_FDCWD, slash ? path : ".", O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0) return false;
    if (from >= 0) close(from);
    output->folder = folder;
    return true;
}

/* Follows links by hand, as the last may lead to a file that is not there yet. */
static bool find_target(file_output *output, const char *path)
{
    char step[PATH_MAX];
    if (strlen(path) >= sizeof step) return fail_with(ENAMETOOLONG);
    memcpy(step, path, strlen(path) + 1);
    for (int links = 0; links <= MAX_LINKS; links++) {
        if (!enter_folder_of(output, step)) return false;
        ssize_t length = readlinkat(output->folder, output->target, step, sizeof step - 1);
        if (length < 0) return errno == EINVAL || errno == ENOENT;
        step[length] = '\0';
    }
    return fail_with(ELOOP);
}

static void path_of_descriptor(int descriptor, char path[SHORT_PATH])
{
    (void)snprintf(path, SHORT_PATH, "/proc/self/fd/%d", descriptor);
}

static bool create_unnamed(file_output *output, mode_t mode)
{
    char path[SHORT_PATH];
    int descriptor = openat(output->folder, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
    if (descriptor < 0) return false;
    path_of_descriptor(descriptor, path);
    if (access(path, F_OK) != 0) { /* it could never be given a name */
        close(descriptor);
        return false;
    }
    output->descriptor = descriptor;
    return true;
}

/* Links the unnamed file under the temporary name, or creates the file there if there is none yet. */
static bool take_name(file_output *output, mode_t mode)
{
    if (output->descriptor < 0) {
        output->descriptor = openat(output->folder, output->temporary, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode);
        return output->descriptor >= 0;
    }
    char path[SHORT_PATH];
    path_of_descriptor(output->descriptor, path);
    return linkat(AT_FDCWD, path, output->folder, output->temporary, AT_SYMLINK_FOLLOW) == 0;
}

static bool take_free_name(file_output *output, mode_t mode)
{
    static atomic_uint names_made;
    for (int tries = 0; tries < MAX_NAME_TRIES; tries++) {
        (void)snprintf(output->temporary, sizeof output->temporary, ".holdall-%ld-%u.tmp", (long)getpid(),
                       atomic_fetch_add(&names_made, 1));
        if (take_name(output, mode)) return true;
        if (errno != EEXIST && errno != EINTR) break;
    }
    output->temporary[0] = '\0';
    return false;
}

/* Only root may keep the owner, and some file systems have no modes: neither is worth losing the data for. */
static void inherit_permissions(int descriptor, const struct stat *old)
{
    mode_t mode = old->st_mode & ACCESSPERMS;
    if (fchown(descriptor, old->st_uid, old->st_gid) != 0 && fchown(descriptor, (uid_t)-1, old->st_gid) != 0)
        mode &= ~(mode_t)S_IRWXG | (mode & S_IRWXO) << 3; /* our own group must not gain what the old one had */
    (void)fchmod(descriptor, mode);
}

static holdall_status create(file_output *output, const char *path, holdall_error *error)
{
    struct stat old;
    bool replaces = stat(path, &old) == 0;
    if (replaces && !S_ISREG(old.st_mode))
        return error_set(error, HOLDALL_IO, "cannot write %s: it is %s, and only a regular file can be replaced",
                         output->name, S_ISDIR(old.st_mode) ? "a directory" : "a pipe or a device");
    bool allowed = replaces ? faccessat(AT_FDCWD, path, W_OK, AT_EACCESS) == 0 : errno == ENOENT;
    mode_t mode = replaces ? S_IRUSR | S_IWUSR : DEFFILEMODE;
    bool created =
        allowed && find_target(output, path) && (create_unnamed(output, mode) || take_free_name(output, mode));
    if (created && replaces) inherit_permissions(output->descriptor, &old);
    return report(output, created, error);
}

holdall_status file_output_new(const char *path, const char *name, file_output **output, holdall_error *error)
{
    file_output *made = malloc(sizeof *made + strlen(name) + 1);
    if (!made) return error_no_memory(error);
    struct rlimit limit;
    made->size_limit = getrlimit(RLIMIT_FSIZE, &limit) == 0 ? limit.rlim_cur : RLIM_INFINITY;
    made->folder = made->descriptor = -1;
    made->temporary[0] = '\0';
    made->flushed = made->buffered = 0;
    made->work = (progress){0};
    memcpy(made->name, name, strlen(name) + 1);
    holdall_status status = create(made, path, error);
    if (status == HOLDALL_OK)
        *output = made;
    else
        file_output_free(made);
    return status;
}

void file_output_free(file_output *output)
{
    if (!output) return;
    if (output->descriptor >= 0) close(output->descriptor);
    if (output->temporary[0]) (void)unlinkat(output->folder, output->temporary, 0);
    if (output->folder >= 0) close(output->folder);
    free(output);
}

/* Writing */

progress *file_output_progress(file_output *output)
{
    return &output->work;
}

uint64_t file_output_size(const file_output *output)
{
    return output->flushed + output->buffered;
}

static bool write_at(const file_output *output, uint64_t offset, const uint8_t *bytes, size_t size)
{
    if (offset + size > output->size_limit) return fail_with(EFBIG); /* the system's answer is a fatal signal */
    for (size_t done = 0; done < size;) {
        ssize_t count = pwrite(output->descriptor, bytes + done, size - done, (off_t)(offset + done));
        if (count > 0)
            done += (size_t)count;
        else if (count == 0)
            return fail_with(ENOSPC);
        else if (errno != EINTR)
            return false;
    }
    return true;
}

static holdall_status flush(file_output *output, holdall_error *error)
{
    size_t size = output->buffered;
    if (!write_at(output, output->flushed, output->bytes, size)) return report(output, false, error);
    output->flushed += size;
    output->buffered = 0;
    return progress_add(&output->work, size, error);
}

/* Returns the number of bytes put in `out`, which is less than `room` only at the stream's end. */
typedef size_t (*stream_reader)(void *stream, uint8_t *out, size_t room);

static holdall_status drain(file_output *output, stream_reader source, void *stream, checksum *sum,
                            holdall_error *error)
{
    for (;;) {
        uint8_t *space = output->bytes + output->buffered;
        size_t size = source(stream, space, BUFFER_SIZE - output->buffered);
        if (sum) checksum_add(sum, space, size);
        output->buffered += size;
        if (output->buffered < BUFFER_SIZE) return HOLDALL_OK;
        holdall_status status = flush(output, error);
        if (status != HOLDALL_OK) return status;
    }
}

static size_t read_gathered(void *stream, uint8_t *out, size_t room)
{
    return gather_read(stream, out, room);
}

holdall_status file_output_write(file_output *output, const void *bytes, size_t size, holdall_error *error)
{
    gather stream;
    gather_start(&stream, bytes, size, NULL, 0);
    return drain(output, read_gathered, &stream, NULL, error);
}

holdall_status file_output_write_tensor(file_output *output, const holdall_tensor *tensor, checksum *sum,
                                        holdall_error *error)
{
    gather stream;
    gather_start_tensor(&stream, tensor);
    return drain(output, read_gathered, &stream, sum, error);
}

static size_t read_planned(void *stream, uint8_t *out, size_t room)
{
    return copy_plan_stream_read(stream, out, room);
}

holdall_status file_output_write_planned(file_output *output, const copy_plan *plan, size_t storage, checksum *sum,
                                         holdall_error *error)
{
    copy_plan_stream stream;
    copy_plan_stream_start(&stream, plan, storage);
    return drain(output, read_planned, &stream, sum, error);
}

holdall_status file_output_rewrite_start(file_output *output, const void *bytes, size_t size, holdall_error *error)
{
    holdall_status status = flush(output, error);
    return status == HOLDALL_OK ? report(output, write_at(output, 0, bytes, size), error) : status;
}

/* Finishing */

static bool sync_descriptor(int descriptor)
{
    while (fsync(descriptor) != 0)
        if (errno != EINTR) return errno == EINVAL; /* this file system cannot sync */
    return true;
}

holdall_status file_output_sync(file_output *output, holdall_error *error)
{
    holdall_status status = flush(output, error);
    return status == HOLDALL_OK ? report(output, sync_descriptor(output->descriptor), error) : status;
}

/* By now the new file is in place, so a failure here is not one of the save. */
static void sync_folder(const file_output *output)
{
    int folder = openat(output->folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0) return;
    (void)sync_descriptor(folder);
    close(folder);
}

holdall_status file_output_publish(file_output *output, holdall_error *error)
{
    holdall_status status = file_output_sync(output, error);
    if (status != HOLDALL_OK) return status;
    bool named = output->temporary[0] || take_free_name(output, 0);
    if (!named || renameat(output->folder, output->temporary, output->folder, output->target) != 0)
        return report(output, false, error);
    output->temporary[0] = '\0';
    sync_folder(output);
    return HOLDALL_OK;
}

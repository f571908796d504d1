#include "core/os/wakeup.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "core/error.h"

/* The pipe holds at most this one byte, and both its ends are ours, so neither call can fail in a way that matters. */
static bool put_byte(const doorbell *bell)
{
    return write(bell->pipe[1], "", 1) == 1;
}

static bool take_byte(const doorbell *bell)
{
    char byte;
    return read(bell->pipe[0], &byte, 1) == 1;
}

holdall_status doorbell_descriptor(doorbell *bell, int *descriptor, holdall_error *error)
{
    if (!bell->is_open) {
        if (pipe2(bell->pipe, O_CLOEXEC | O_NONBLOCK) != 0)
            return error_set(error, HOLDALL_IO, "cannot make a descriptor for the pool: %s", strerror(errno));
        bell->is_open = true;
        if (bell->rings > 0) put_byte(bell);
    }
    *descriptor = bell->pipe[0];
    return HOLDALL_OK;
}

void doorbell_ring(doorbell *bell)
{
    if (bell->rings++ == 0 && bell->is_open) put_byte(bell);
}

size_t doorbell_clear(doorbell *bell)
{
    size_t rings = bell->rings;
    bell->rings = 0;
    if (rings > 0 && bell->is_open) take_byte(bell);
    return rings;
}

void doorbell_close(doorbell *bell)
{
    if (!bell->is_open) return;
    bell->is_open = false;
    close(bell->pipe[0]);
    close(bell->pipe[1]);
}

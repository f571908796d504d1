#include "core/os/wakeup.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "core/error.h"

/* The pipe holds at most this one byte, and both its ends are ours, so neither call can fail in a way that matters. */
static bool put_byte(const wakeup *self)
{
    return write(self->pipe[1], "", 1) == 1;
}

static bool take_byte(const wakeup *self)
{
    char byte;
    return read(self->pipe[0], &byte, 1) == 1;
}

static bool make_pipe(int ends[2])
{
#ifdef __APPLE__
    if (pipe(ends) != 0) return false;
    for (int i = 0; i < 2; i++) {
        (void)fcntl(ends[i], F_SETFD, FD_CLOEXEC);
        (void)fcntl(ends[i], F_SETFL, O_NONBLOCK);
    }
    return true;
#else
    return pipe2(ends, O_CLOEXEC | O_NONBLOCK) == 0;
#endif
}

holdall_status wakeup_descriptor(wakeup *self, int *descriptor, holdall_error *error)
{
    if (!self->is_open) {
        if (!make_pipe(self->pipe))
            return error_set(error, HOLDALL_IO, "cannot make a descriptor to watch: %s", strerror(errno));
        self->is_open = true;
        if (self->signals > 0) put_byte(self);
    }
    *descriptor = self->pipe[0];
    return HOLDALL_OK;
}

void wakeup_signal(wakeup *self)
{
    if (self->signals++ == 0 && self->is_open) put_byte(self);
}

size_t wakeup_clear(wakeup *self)
{
    size_t signals = self->signals;
    self->signals = 0;
    if (signals > 0 && self->is_open) take_byte(self);
    return signals;
}

void wakeup_close(wakeup *self)
{
    if (!self->is_open) return;
    self->is_open = false;
    close(self->pipe[0]);
    close(self->pipe[1]);
}

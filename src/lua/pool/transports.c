#include "lua/pool/transports.h"

#include <stdlib.h>
#include <string.h>

#include "core/error.h"
#include "core/os/signals.h"
#include "core/remote/process_worker.h"
#include "lua/pool/job_loop.h"
#include "lua/pool/relay_loop.h"

typedef struct launch {
    worker *record;
    worker_settings settings;
    signal_mask for_programs;
    char texts[];
} launch;

static void *serve(void *context)
{
    launch *self = context;
    const worker_settings *settings = &self->settings;
    signals_set_program_mask(&self->for_programs);
    if (settings->queue)
        relay_loop_run(worker_scheduler(self->record), settings);
    else if (settings->script)
        process_worker_serve(self->record, settings->script, settings->compact, settings->copies_storages);
    else
        job_loop_run(worker_source(self->record), self->record, settings->path, settings->cpath, settings->prelude,
                     settings->copies_storages);
    signals_set_program_mask(NULL);
    scheduler_release(worker_scheduler(self->record));
    holdall_message_release(settings->queue);
    free(self);
    return NULL;
}

static size_t size_of(const char *text)
{
    return text ? strlen(text) + 1 : 0;
}

static const char *keep(char **space, const char *text)
{
    size_t size = size_of(text);
    *space += size;
    return text ? memcpy(*space - size, text, size) : NULL;
}

holdall_status transport_start(worker *record, const worker_settings *settings, thread_id *started,
                               holdall_error *error)
{
    launch *self = malloc(sizeof *self + size_of(settings->path) + size_of(settings->cpath) +
                          size_of(settings->script) + size_of(settings->prelude));
    if (!self) return error_no_memory(error);
    *self = (launch){.record = record, .settings = *settings};
    char *space = self->texts;
    self->settings.path = keep(&space, settings->path);
    self->settings.cpath = keep(&space, settings->cpath);
    self->settings.script = keep(&space, settings->script);
    self->settings.prelude = keep(&space, settings->prelude);
    signals_get_program_mask(&self->for_programs);

    scheduler *pool = scheduler_retain(worker_scheduler(record));
    if (settings->queue) holdall_message_retain(settings->queue);
    const char *failure = thread_start(started, serve, self);
    if (!failure) return HOLDALL_OK;
    scheduler_release(pool);
    holdall_message_release(settings->queue);
    free(self);
    return error_set(error, HOLDALL_TOO_LARGE, "cannot start another thread: %s; ask for fewer workers", failure);
}

#include "core/pool/job.h"

#include <math.h>
#include <stdlib.h>

void job_set_fault(job *failed, const holdall_error *error)
{
    if (!failed->fault) failed->fault = malloc(sizeof *failed->fault);
    if (failed->fault) *failed->fault = *error;
}

void job_empty(job *ended)
{
    holdall_message_release(ended->routine);
    holdall_message_release(ended->request);
    holdall_message_release(ended->outcome);
    free(ended->fault);
    ended->routine = ended->request = ended->outcome = NULL;
    ended->fault = NULL;
}

void job_source_refuse(job_source *source, const holdall_error *error)
{
    job *next;
    double series;
    for (job_event event; (event = source->take(source, INFINITY, &next, &series)) != EVENT_CLOSED;) {
        if (event != EVENT_JOB) continue;
        job_set_fault(next, error);
        source->finish(source, next);
    }
}

#include "core/pool/job.h"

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

/* The transport of worker processes, in the worker: its jobs and its channels come from the owner. */
#pragma once

#include "core/pool/job.h"

/* Call it once, in a process that process_worker.c started. From then on that ends at once when its owner does. */
holdall_status owner_line_open(bool compact, job_source **source, holdall_error *error);

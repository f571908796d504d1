/* A file that holds what holdall.encode returned. */
#pragma once

#include "core/file/file_input.h"

/* Gives the message, which the caller releases. The budget is as for envelope_read_tensors. */
holdall_status envelope_read_file(file_input *input, uint64_t *budget, holdall_message **message, holdall_error *error);

/* The same with no copy, for a caller that reads no element: the storages have their sizes, but other bytes. */
holdall_status envelope_outline_file(file_input *input, holdall_message **message, holdall_error *error);

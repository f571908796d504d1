/* A message as one self-contained string: header, directory, storages and graph. docs/format.md has the layout. */
#pragma once

#include "core/message/copy_plan.h"
#include "core/message/wire.h"

enum {
    ENVELOPE_HEADER_SIZE = 16
};

/* Fills in the header of a message without tensors, whose graph already stands behind it. `size` counts both. */
void envelope_seal_plain(uint8_t *bytes, size_t size);

/* What envelope_write would write, however large. */
uint64_t envelope_size(const message_parts *parts, const copy_plan *plan);

/* `bytes` has room for envelope_size, which is at most WIRE_MAX_STRING. */
void envelope_write(const message_parts *parts, const copy_plan *plan, uint8_t *bytes);

/* Whether the bytes start as an envelope does, however they go on. */
bool envelope_is_start(const uint8_t *bytes, size_t size);

/* Makes the length and the checksum fit the bytes, so that a test's damage gets past them. Needs a whole header. */
void envelope_repair(uint8_t *bytes, size_t size);

/* The sections of a string that passed envelope_open. It borrows the string. */
typedef struct envelope {
    const uint8_t *tensors;  /* the directory and the storages */
    size_t tensors_size;     /* 0 if there are none */
    const uint8_t *storages; /* the bytes of all of them in a row */
    size_t storages_size;
    const uint8_t *graph;
    size_t graph_size; /* at least 1 */
} envelope;

/* Checks the length, the checksum and the version. Allocates nothing. */
holdall_status envelope_open(const uint8_t *bytes, size_t size, envelope *sections, holdall_error *error);

/* Reads the directory, and no storage, into an empty `contents`, which the caller frees, also after a failure. */
holdall_status envelope_read_directory(const envelope *sections, directory *contents, holdall_error *error);

/* Copies the storages out, and appends a holdall_tensor pointer for each view to `tensors`. The caller releases those,
 * also after a failure. What is allocated is first taken off `*budget`; HOLDALL_TOO_LARGE if that is too small. */
holdall_status envelope_read_tensors(const envelope *sections, uint64_t *budget, buffer *tensors, holdall_error *error);

/* A directory_source that copies the storages out, whose context is the address of `envelope.storages` or of a copy. */
holdall_status envelope_copy_storage(void *context, size_t index, uint64_t size, holdall_storage **storage,
                                     holdall_error *error);

/* A message as one self-contained string: header, directory, storages and graph. docs/format.md has the layout. */
#ifndef HOLDALL_CORE_ENVELOPE_H
#define HOLDALL_CORE_ENVELOPE_H

#include "core/layout.h"

enum {
    ENVELOPE_HEADER_SIZE = 16,
    ENVELOPE_MAX_SIZE = 0x7fffff00 - 1 /* the longest string that LuaJIT makes */
};

/* Fills in the header of a message without tensors, whose graph already stands behind it. `size` counts both. */
void envelope_seal_plain(uint8_t *bytes, size_t size);

/* What envelope_write would write, however large. */
uint64_t envelope_size(const message_parts *parts, const layout *plan);

/* `bytes` has room for envelope_size, which is at most ENVELOPE_MAX_SIZE. */
void envelope_write(const message_parts *parts, const layout *plan, uint8_t *bytes);

/* The sections of a string that passed envelope_open. It borrows the string. */
typedef struct envelope {
    const uint8_t *tensors; /* the directory and the storages */
    size_t tensors_size;    /* 0 if there are none */
    const uint8_t *graph;
    size_t graph_size; /* at least 1 */
} envelope;

/* Checks the length, the checksum and the version. Allocates nothing. */
holdall_status envelope_open(const uint8_t *bytes, size_t size, envelope *sections, holdall_error *error);

/* Copies the storages out, and appends a holdall_tensor pointer for each view to `tensors`. The caller releases those,
 * also after a failure. What is allocated is first taken off `*budget`; HOLDALL_TOO_LARGE if that is too small. */
holdall_status envelope_read_tensors(const envelope *sections, uint64_t *budget, buffer *tensors, holdall_error *error);

#endif

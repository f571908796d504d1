/* holdall's own file: a header, aligned storages, then an index of the directory, the graph and the storages'
 * checksums. docs/file-format.md has the layout. */
#pragma once

#include "core/file/file_input.h"
#include "core/file/file_output.h"
#include "core/message/directory.h"
#include "core/message/message.h"

#define CONTAINER_MAGIC "\x89holdall"

/* Offsets in the header. */
enum {
    CONTAINER_HEADER_CHECKSUM_AT = 8,
    CONTAINER_VERSION_AT = 16, /* the header's checksum covers from here */
    CONTAINER_STATE_AT = 20,
    CONTAINER_FILE_SIZE_AT = 24,
    CONTAINER_INDEX_OFFSET_AT = 32,
    CONTAINER_DIRECTORY_SIZE_AT = 40,
    CONTAINER_GRAPH_SIZE_AT = 48,
    CONTAINER_INDEX_CHECKSUM_AT = 56,
    CONTAINER_HEADER_SIZE = 64
};

enum {
    CONTAINER_VERSION = 2,
    CONTAINER_ALIGNMENT = 64,
    CONTAINER_CHECKSUM_SIZE = 8
};

typedef enum container_state {
    CONTAINER_UNCLOSED = 0,
    CONTAINER_CLOSED = 1
} container_state;

/* The zeros that follow a storage. */
static inline size_t container_padding(uint64_t storage_size)
{
    return (size_t)(-storage_size % CONTAINER_ALIGNMENT);
}

/* Where the storages end. It cannot overflow for a directory that was read or planned. */
static inline uint64_t container_index_offset(const directory *contents)
{
    uint64_t offset = CONTAINER_HEADER_SIZE;
    for (size_t i = 0; i < directory_storage_count(contents); i++)
        offset += directory_storage_size(contents, i) + container_padding(directory_storage_size(contents, i));
    return offset;
}

static inline uint64_t container_header_checksum(const uint8_t header[CONTAINER_HEADER_SIZE])
{
    return checksum_of(header + CONTAINER_VERSION_AT, CONTAINER_HEADER_SIZE - CONTAINER_VERSION_AT);
}

/* Writing, in bounded memory. The caller publishes the output. */

/* Writes a whole container to an empty output. */
holdall_status container_write(file_output *output, const message_parts *parts, bool compact, holdall_error *error);

/* The same in steps: begin; append each storage, and pad it; write the index; close. */
holdall_status container_begin(file_output *output, holdall_error *error);
holdall_status container_pad(file_output *output, holdall_error *error);

typedef struct container_index {
    const directory *contents;
    const uint8_t *graph;
    size_t graph_size;
    const uint64_t *checksums; /* one for each storage */
} container_index;

/* Appends the index, and gives the header that closes the file, for file_output_rewrite. */
holdall_status container_write_index(file_output *output, const container_index *index,
                                     uint8_t header[CONTAINER_HEADER_SIZE], holdall_error *error);

/* Reading, of bytes that nobody vouches for. */

/* Whether the bytes start as a container does, however they go on. */
bool container_is_start(const uint8_t *bytes, size_t size);

/* Gives the message, which the caller releases. With `mapped`, its storages lie on a mapping of the file, and are
 * neither read nor checked. What is allocated is first taken off `*budget`; HOLDALL_TOO_LARGE if that is too small. */
holdall_status container_read(file_input *input, bool mapped, uint64_t *budget, holdall_message **message,
                              holdall_error *error);

/* Checks every byte against its checksum, and holds no storage in memory. */
holdall_status container_verify(file_input *input, holdall_error *error);

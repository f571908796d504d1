/* A shared message is a message laid out in one shared storage, for other processes to open:
 *
 *     header, a place for each storage, directory, graph, snapshots
 *
 * A place says where a storage's bytes are: in shared memory or a file of the sender's, or among the snapshots. Both
 * sides are on one machine, so numbers are in its own byte order. */
#pragma once

#include "core/handle/handle.h"

enum {
    SHARED_MESSAGE_VERSION = 1
};

typedef struct shared_message_header {
    char addressee[HANDLE_TEXT_SIZE]; /* the text of the one handle that opens it; zeros once that has expired */
    uint64_t version;
    uint64_t place_count, directory_size, graph_size;
} shared_message_header;

typedef struct shared_message_place {
    uint64_t kind; /* a storage_kind: shared, mapped, or private for a snapshot, which has only an offset */
    uint64_t descriptor, device, inode, file_size;
    uint64_t offset;
    uint64_t read_only;
} shared_message_place;

/* Copies the graph, and each storage that no other process can map: HOLDALL_TOO_LARGE if that is more than
 * `max_bytes`. The result is good while the message lives. The caller releases `*shared`. */
holdall_status shared_message_write(const holdall_message *message, bool compact, uint64_t max_bytes,
                                    holdall_storage **shared, holdall_error *error);

/* The same in private memory, for a caller who sends the bytes and the descriptors on. No handle opens it. */
holdall_status shared_message_write_private(const holdall_message *message, bool compact, holdall_storage **block,
                                            holdall_error *error);

/* Makes a message in which each storage that no other process can map is a copy: HOLDALL_TOO_LARGE if those and the
 * graph are more than `max_bytes`. The caller releases `*snapshot`. */
holdall_status shared_message_snapshot(holdall_message *message, bool compact, uint64_t max_bytes,
                                       holdall_message **snapshot, holdall_error *error);

/* Makes a message for an audit of what shared_message_write copies: each tensor that a peer would map is an empty one
 * there. The caller releases `*copied`. */
holdall_status shared_message_list_copies(const holdall_message *message, holdall_message **copied,
                                          holdall_error *error);

/* Says which handle opens the shared message; with null, none does. */
void shared_message_address(holdall_storage *shared, const handle *named);

/* Maps a storage of the sender's, for the caller to release. */
typedef holdall_status (*shared_message_mapper)(void *context, const storage_backing *backing,
                                                holdall_storage **storage, holdall_error *error);

/* Reads bytes that nobody vouches for, and reaches outside them only through `map`. HOLDALL_EXPIRED unless they are
 * addressed to `named`. The snapshots are read-only slices of `shared`. The caller releases `*message`. */
holdall_status shared_message_read(holdall_storage *shared, const handle *named, shared_message_mapper map,
                                   void *context, holdall_message **message, holdall_error *error);

/* The same for what shared_message_write_private made. `map` is called in the order of the places. */
holdall_status shared_message_read_private(holdall_storage *block, bool is_writable, shared_message_mapper map,
                                           void *context, holdall_message **message, holdall_error *error);

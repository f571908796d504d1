/* The sender can still write to a shared message, so nothing in it is read twice. */
#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "core/error.h"
#include "core/handle/shared_message.h"
#include "core/message/directory.h"

typedef struct unpacking {
    holdall_storage *shared;
    const uint8_t *places;
    shared_message_mapper map;
    void *context;
    bool is_writable;
} unpacking;

static holdall_status damaged(const char *what, holdall_error *error)
{
    return error_set(error, HOLDALL_CORRUPT, "the shared message is damaged: %s", what);
}

static bool sections_fit(const shared_message_header *header, uint64_t room)
{
    if (header->place_count > room / sizeof(shared_message_place)) return false;
    room -= header->place_count * sizeof(shared_message_place);
    return header->directory_size <= room && header->graph_size <= room - header->directory_size &&
           header->graph_size > 0;
}

static holdall_status read_header(const holdall_storage *shared, const handle *named, shared_message_header *header,
                                  holdall_error *error)
{
    size_t size = holdall_storage_size(shared);
    if (size < sizeof *header) return handle_expired(error);
    memcpy(header, holdall_storage_data(shared), sizeof *header);
    char text[HANDLE_TEXT_SIZE] = {0};
    if (named) handle_format(named, text);
    if (memcmp(text, header->addressee, sizeof text) != 0) return handle_expired(error);
    if (header->version != SHARED_MESSAGE_VERSION)
        return error_set(error, HOLDALL_INCOMPATIBLE,
                         "the sender shares messages in version %" PRIu64 ", and this holdall in %d; use the same one",
                         header->version, SHARED_MESSAGE_VERSION);
    return sections_fit(header, size - sizeof *header) ? HOLDALL_OK : damaged("its parts do not fit in it", error);
}

static holdall_status find_storage(void *context, size_t index, uint64_t size, holdall_storage **storage,
                                   holdall_error *error)
{
    const unpacking *state = context;
    shared_message_place place;
    memcpy(&place, state->places + index * sizeof place, sizeof place);
    if (place.kind == STORAGE_PRIVATE) {
        size_t room = holdall_storage_size(state->shared);
        if (place.offset > room || size > room - place.offset) return damaged("a snapshot lies outside it", error);
        return storage_new_slice(state->shared, place.offset, size, !state->is_writable, storage, error);
    }
    if ((place.kind != STORAGE_SHARED && place.kind != STORAGE_MAPPED) || place.descriptor > INT_MAX)
        return damaged("a storage has an impossible place", error);
    storage_backing backing = {(storage_kind)place.kind, (int)place.descriptor, place.device, place.inode,
                               place.file_size,          place.offset,          size,         place.read_only != 0};
    return state->map(state->context, &backing, storage, error);
}

static holdall_status unpack(unpacking state, const handle *named, holdall_message **message, holdall_error *error)
{
    holdall_storage *shared = state.shared;
    shared_message_header header = {0};
    holdall_status status = read_header(shared, named, &header, error);
    if (status != HOLDALL_OK) return status;
    const uint8_t *bytes = holdall_storage_data(shared);
    state.places = bytes + sizeof header;
    size_t directory_at = sizeof header + header.place_count * sizeof(shared_message_place);

    directory contents = {0};
    status = directory_read(bytes + directory_at, header.directory_size, directory_at, &contents, error);
    if (status == HOLDALL_OK && directory_storage_count(&contents) != header.place_count)
        status = damaged("its directory and its places disagree", error);
    if (status == HOLDALL_OK)
        status = directory_make_message(&contents, find_storage, &state, bytes + directory_at + header.directory_size,
                                        header.graph_size, message, error);
    directory_free(&contents);
    return status;
}

holdall_status shared_message_read(holdall_storage *shared, const handle *named, shared_message_mapper map,
                                   void *context, holdall_message **message, holdall_error *error)
{
    return unpack((unpacking){.shared = shared, .map = map, .context = context}, named, message, error);
}

holdall_status shared_message_read_private(holdall_storage *block, bool is_writable, shared_message_mapper map,
                                           void *context, holdall_message **message, holdall_error *error)
{
    return unpack((unpacking){block, NULL, map, context, is_writable}, NULL, message, error);
}

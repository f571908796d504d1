#include "core/remote/frame.h"

#include <stdlib.h>
#include <string.h>

#include "core/collections/buffer.h"
#include "core/error.h"
#include "core/handle/shared_message.h"
#include "core/os/region.h"
#include "core/os/socket.h"

enum {
    SHORT_GRAPH = 2048
};

static holdall_status gone(holdall_error *error)
{
    return error_set(error, HOLDALL_CRASHED, "the other process of the pool has ended");
}

/* Sending */

static bool list_descriptors(const holdall_storage *block, buffer *descriptors)
{
    const shared_message_header *header = holdall_storage_data(block);
    const shared_message_place *places = (const void *)(header + 1);
    int last = -1;
    for (size_t i = 0; i < header->place_count; i++) {
        if (places[i].kind == STORAGE_PRIVATE || (int)places[i].descriptor == last) continue;
        last = (int)places[i].descriptor;
        if (!buffer_append(descriptors, &last, sizeof last)) return false;
    }
    return true;
}

static bool write_frame(const line *to, frame header, const void *body, const buffer *numbers,
                        const buffer *descriptors)
{
    header.channel_count = BUFFER_COUNT(uint64_t, numbers);
    header.descriptor_count = (uint32_t)BUFFER_COUNT(int, descriptors);
    if (to->write_lock) mutex_lock(to->write_lock);
    bool is_sent = socket_send(to->socket, &header, sizeof header, body, header.size);
    for (size_t i = 0; i < header.descriptor_count && is_sent; i++)
        is_sent = socket_send_descriptor(to->socket, BUFFER_ITEMS(int, descriptors)[i]);
    is_sent = is_sent && socket_send(to->socket, numbers->data, numbers->size, NULL, 0);
    if (to->write_lock) mutex_unlock(to->write_lock);
    return is_sent;
}

holdall_status frame_send(const line *to, frame header, const holdall_message *message, holdall_error *error)
{
    message_parts parts = message ? *message_contents(message) : (message_parts){0};
    holdall_storage *block = NULL;
    buffer numbers = {0}, descriptors = {0};
    holdall_status status = HOLDALL_OK;
    if (parts.tensor_count > 0) status = shared_message_write_private(message, to->compact, &block, error);
    if (block && !list_descriptors(block, &descriptors)) status = error_no_memory(error);
    for (size_t i = 0; i < parts.channel_count && status == HOLDALL_OK; i++) {
        uint64_t *number = buffer_extend(&numbers, sizeof *number);
        status = number ? to->name_channel(to->context, parts.channels[i], number, error) : error_no_memory(error);
    }
    header.region_count = region_count();
    header.has_tensors = block != NULL;
    header.size = block ? holdall_storage_size(block) : parts.graph_size;
    const void *body = block ? holdall_storage_data(block) : parts.graph;
    if (status == HOLDALL_OK && !write_frame(to, header, body, &numbers, &descriptors)) status = gone(error);
    holdall_storage_release(block);
    buffer_free(&numbers);
    buffer_free(&descriptors);
    return status;
}

holdall_status frame_answer(const line *to, frame header, const holdall_message *message, const holdall_error *fault)
{
    holdall_error error;
    if (!fault) {
        holdall_status status = frame_send(to, header, message, &error);
        if (status == HOLDALL_OK || status == HOLDALL_CRASHED) return status;
        fault = &error;
    }
    header.status = fault->status;
    header.size = strlen(fault->message);
    return write_frame(to, header, fault->message, &(buffer){0}, &(buffer){0}) ? HOLDALL_OK : HOLDALL_CRASHED;
}

/* Receiving. All of a frame is read, whatever fails. */

typedef struct reception {
    int socket;
    bool is_gone;
    size_t descriptors_left;
    int theirs, ours; /* the latest; -1 for none */
} reception;

static bool receive(reception *state, void *bytes, size_t size)
{
    state->is_gone = state->is_gone || !socket_receive(state->socket, bytes, size);
    return !state->is_gone;
}

static void next_descriptor(reception *state)
{
    file_close(state->ours);
    state->ours = -1;
    if (state->descriptors_left == 0) return;
    state->descriptors_left--;
    state->is_gone = state->is_gone || !socket_receive_descriptor(state->socket, &state->ours);
}

static holdall_status map_storage(void *context, const storage_backing *backing, holdall_storage **storage,
                                  holdall_error *error)
{
    reception *state = context;
    if (state->theirs != backing->descriptor) next_descriptor(state);
    state->theirs = backing->descriptor;
    if (state->ours < 0)
        return error_set(error, HOLDALL_IO,
                         "no descriptor is left for a storage; release shared storages, or raise ulimit -n");
    storage_backing here = *backing;
    here.descriptor = state->ours;
    return storage_map_backing(&here, storage, error);
}

static holdall_status receive_with_tensors(reception *state, const frame *header, holdall_message **message,
                                           holdall_error *error)
{
    holdall_storage *block = NULL;
    holdall_status status = storage_new_uninitialised(header->size, &block, error);
    if (receive(state, block ? holdall_storage_data(block) : NULL, header->size) && block)
        status = shared_message_read_private(block, header->is_writable, map_storage, state, message, error);
    holdall_storage_release(block);
    while (state->descriptors_left > 0 || state->ours >= 0)
        next_descriptor(state);
    return status;
}

static holdall_status receive_graph(reception *state, size_t size, holdall_message **message, holdall_error *error)
{
    uint8_t short_graph[SHORT_GRAPH], *graph = size <= sizeof short_graph ? short_graph : malloc(size);
    holdall_status status = graph ? HOLDALL_OK : error_no_memory(error);
    if (receive(state, graph, size) && graph)
        status = message_new(&(message_parts){.graph = graph, .graph_size = size}, message, error);
    if (graph != short_graph) free(graph);
    return status;
}

static holdall_status receive_error(reception *state, const frame *header, holdall_error *error)
{
    *error = (holdall_error){.status = (holdall_status)header->status};
    state->is_gone = header->size >= sizeof error->message;
    receive(state, error->message, header->size);
    return error->status;
}

/* Every number is looked up, even after a failure, as it may stand for a reference. None is before all are read: a
 * release may write to the line, which the sender does not read meanwhile. */
static holdall_status receive_channels(reception *state, const line *from, size_t count, holdall_status status,
                                       holdall_message **message, holdall_error *error)
{
    uint64_t *numbers = calloc(count, sizeof *numbers);
    channel **channels = (channel **)calloc(count, sizeof(channel *));
    if (!numbers || !channels) status = error_no_memory(error);
    if (receive(state, numbers, count * sizeof *numbers) && numbers && channels) {
        for (size_t i = 0; i < count; i++) {
            holdall_status found = from->find_channel(from->context, numbers[i], &channels[i], error);
            if (found != HOLDALL_OK) status = found;
        }
        if (status == HOLDALL_OK && *message) status = message_add_channels(message, channels, count, error);
        for (size_t i = 0; i < count; i++)
            channel_release(channels[i]);
    }
    free(numbers);
    free((void *)channels);
    return status;
}

holdall_status frame_receive(const line *from, frame *header, holdall_message **message, holdall_error *error)
{
    reception state = {.socket = from->socket, .theirs = -1, .ours = -1};
    *message = NULL;
    if (!receive(&state, header, sizeof *header)) return gone(error);
    state.descriptors_left = header->descriptor_count;
    holdall_status status = HOLDALL_OK;
    if (header->status != HOLDALL_OK)
        status = receive_error(&state, header, error);
    else if (header->has_tensors)
        status = receive_with_tensors(&state, header, message, error);
    else if (header->size > 0)
        status = receive_graph(&state, header->size, message, error);
    if (header->channel_count > 0)
        status = receive_channels(&state, from, header->channel_count, status, message, error);
    if (state.is_gone) status = gone(error);
    if (status == HOLDALL_OK) return status;
    holdall_message_release(*message);
    *message = NULL;
    return status;
}

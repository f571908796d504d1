#include "core/file/records.h"

#include <inttypes.h>
#include <string.h>

#include "core/message/wire.h"
#include "core/os/file.h"

/* The header */

static holdall_status read_sealed_header(file_input *input, uint8_t *bytes, holdall_error *error)
{
    enum {
        TRIES = 8
    }; /* a writer may be replacing it just now */
    size_t size = input->size < RECORDS_HEADER_SIZE ? input->size : RECORDS_HEADER_SIZE;
    for (int i = 0; i < TRIES; i++) {
        holdall_status status = file_input_read(input, 0, size, bytes, NULL, error);
        if (status != HOLDALL_OK) return status;
        if (size < sizeof RECORDS_MAGIC - 1 || memcmp(bytes, RECORDS_MAGIC, sizeof RECORDS_MAGIC - 1) != 0)
            return error_set(error, HOLDALL_CORRUPT, "%s is not a file of records; try holdall.load", input->name);
        if (size < RECORDS_HEADER_SIZE) return file_input_require(input, 0, RECORDS_HEADER_SIZE, error);
        if (big_endian_load(bytes + RECORDS_CHECKSUM_AT, 8) == records_header_checksum(bytes)) return HOLDALL_OK;
    }
    return error_set(error, HOLDALL_CORRUPT, "%s is damaged: the checksum of its header does not match", input->name);
}

static bool is_possible(const records_header *header)
{
    if (header->end < RECORDS_HEADER_SIZE || header->count > header->end / RECORDS_ENTRY_SIZE) return false;
    int last = header->count ? records_slot_of(header->count - 1).block : -1;
    if (last >= RECORDS_MAX_BLOCKS) return false;
    for (int i = 0; i <= last; i++)
        if (header->blocks[i] < RECORDS_HEADER_SIZE || header->blocks[i] > header->end ||
            records_block_size(i) > header->end - header->blocks[i])
            return false;
    return true;
}

holdall_status records_read_header(file_input *input, records_header *header, holdall_error *error)
{
    uint8_t bytes[RECORDS_HEADER_SIZE] = {0};
    holdall_status status = read_sealed_header(input, bytes, error);
    if (status != HOLDALL_OK) return status;
    uint64_t version = big_endian_load(bytes + RECORDS_VERSION_AT, 8);
    if (version > RECORDS_VERSION)
        return error_set(error, HOLDALL_INCOMPATIBLE,
                         "%s has records of version %" PRIu64 ", and this holdall reads up to %d; use a newer one",
                         input->name, version, RECORDS_VERSION);
    records_header stated = {
        big_endian_load(bytes + RECORDS_COUNT_AT, 8), big_endian_load(bytes + RECORDS_END_AT, 8), {0}};
    for (size_t i = 0; i < RECORDS_MAX_BLOCKS; i++)
        stated.blocks[i] = big_endian_load(bytes + RECORDS_BLOCKS_AT + 8 * i, 8);
    if (version == 0 || !is_possible(&stated))
        return error_set(error, HOLDALL_CORRUPT, "%s has an impossible header", input->name);
    if (stated.end > input->size) file_measure(input->descriptor, &input->size); /* it may have grown meanwhile */
    status = file_input_require(input, 0, stated.end, error);
    if (status == HOLDALL_OK) *header = stated;
    return status;
}

/* The index */

static holdall_status read_entry(file_input *input, const records_header *header, uint64_t number, records_entry *entry,
                                 holdall_error *error)
{
    uint8_t bytes[RECORDS_ENTRY_SIZE] = {0};
    holdall_status status =
        file_input_read(input, records_entry_offset(header, number), sizeof bytes, bytes, NULL, error);
    *entry = (records_entry){big_endian_load(bytes, 8), big_endian_load(bytes + 8, 8)};
    return status;
}

holdall_status records_read_digest(file_input *input, const records_header *header, uint64_t count, uint64_t *digest,
                                   holdall_error *error)
{
    records_entry entry = {0};
    holdall_status status = count ? read_entry(input, header, count - 1, &entry, error) : HOLDALL_OK;
    *digest = entry.digest;
    return status;
}

/* One record */

typedef struct reader {
    file_input *input;
    records_request *request;
    records_entry entry;
    uint64_t next, end; /* the offsets of the next byte, and past all records */
    buffer front;
    size_t directory_size, graph_size;
    directory contents;
    checksum *sum;
} reader;

static holdall_status refuse(const reader *state, const char *fault, holdall_error *error)
{
    return error_set(error, HOLDALL_CORRUPT, "%s is damaged: record %" PRIu64 ", at byte %" PRIu64 ", %s",
                     state->input->name, state->request->number + 1, state->entry.offset, fault);
}

/* Moves past the next bytes. */
static holdall_status pass(reader *state, uint64_t size, holdall_error *error)
{
    if (state->next > state->end || size > state->end - state->next)
        return refuse(state, "reaches past the end", error);
    state->next += size;
    return HOLDALL_OK;
}

static holdall_status take(reader *state, size_t size, void *out, holdall_error *error)
{
    holdall_status status = pass(state, size, error);
    return status == HOLDALL_OK ? file_input_read(state->input, state->next - size, size, out, NULL, error) : status;
}

static holdall_status read_front(reader *state, holdall_error *error)
{
    uint8_t head[RECORDS_HEAD_SIZE] = {0};
    holdall_status status = take(state, sizeof head, head, error);
    if (status != HOLDALL_OK) return status;
    state->directory_size = big_endian_load(head + 8, 4);
    state->graph_size = big_endian_load(head + 12, 4);
    size_t size = state->directory_size + state->graph_size;
    if (state->graph_size == 0 || state->graph_size > WIRE_MAX_GRAPH_SIZE || size > state->end - state->next)
        return refuse(state, "has an impossible size", error);
    if (size > state->request->budget)
        return error_set(error, HOLDALL_TOO_LARGE, "record %" PRIu64 " of %s needs %zu bytes; raise max_bytes",
                         state->request->number + 1, state->input->name, size);
    state->request->budget -= size;
    uint8_t *front = buffer_extend(&state->front, sizeof head + size);
    if (!front) return error_no_memory(error);
    memcpy(front, head, sizeof head);
    status = take(state, size, front + sizeof head, error);
    if (status == HOLDALL_OK &&
        big_endian_load(head, 8) != records_front_checksum(front, sizeof head + size, state->request->number))
        return refuse(state, "does not match its checksum", error);
    return status;
}

static holdall_status read_directory(reader *state, holdall_error *error)
{
    state->sum = checksum_new();
    if (!state->sum) return error_no_memory(error);
    records_request *request = state->request;
    holdall_status status = directory_read(state->front.data + RECORDS_HEAD_SIZE, state->directory_size,
                                           state->entry.offset + RECORDS_HEAD_SIZE, &state->contents, error);
    return status == HOLDALL_OK ? directory_charge(&state->contents, !request->mapped, &request->budget, error)
                                : status;
}

/* A storage that is mapped is read too. That checks it, and brings its pages in by a few large reads. */
static holdall_status next_storage(void *context, size_t index, uint64_t size, holdall_storage **storage,
                                   holdall_error *error)
{
    (void)index;
    reader *state = context;
    state->next += -state->next % RECORDS_ALIGNMENT;
    uint64_t offset = state->next;
    holdall_status status = pass(state, size, error);
    if (status != HOLDALL_OK) return status;
    if (!state->request->mapped) return file_input_load(state->input, offset, size, state->sum, storage, error);
    status = file_input_scan(state->input, offset, size, state->sum, error);
    return status == HOLDALL_OK ? file_input_map(state->input, offset, size, storage, error) : status;
}

static holdall_status check_end(reader *state, holdall_error *error)
{
    uint8_t bytes[8] = {0};
    holdall_status status = state->sum ? take(state, sizeof bytes, bytes, error) : HOLDALL_OK;
    if (status != HOLDALL_OK) return status;
    uint64_t sum = big_endian_load(bytes, sizeof bytes);
    if (state->sum && sum != checksum_finish(state->sum))
        return refuse(state, "has tensors that do not match their checksum", error);
    records_request *request = state->request;
    if (!request->is_in_order) return HOLDALL_OK;
    if (state->entry.offset < request->end ||
        state->entry.digest != records_next_digest(request->digest, big_endian_load(state->front.data, 8), sum))
        return refuse(state, "does not match the index", error);
    request->end = state->next;
    request->digest = state->entry.digest;
    return HOLDALL_OK;
}

holdall_status records_read(file_input *input, const records_header *header, records_request *request,
                            holdall_message **message, holdall_error *error)
{
    reader state = {.input = input, .request = request, .end = header->end};
    holdall_message *made = NULL;
    holdall_status status = read_entry(input, header, request->number, &state.entry, error);
    state.next = state.entry.offset;
    if (status == HOLDALL_OK) status = read_front(&state, error);
    if (status == HOLDALL_OK && state.directory_size) status = read_directory(&state, error);
    if (status == HOLDALL_OK)
        status = directory_make_message(&state.contents, next_storage, &state,
                                        state.front.data + RECORDS_HEAD_SIZE + state.directory_size, state.graph_size,
                                        &made, error);
    if (status == HOLDALL_OK) status = check_end(&state, error);
    if (status == HOLDALL_OK)
        *message = made;
    else
        holdall_message_release(made);
    buffer_free(&state.front);
    directory_free(&state.contents);
    checksum_free(state.sum);
    return status;
}

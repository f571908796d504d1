#include "core/file/envelope_file.h"

#include <inttypes.h>
#include <stdlib.h>

#include "core/message/envelope.h"

typedef struct file_reader {
    file_input *input;
    envelope sections;
    directory contents;
} file_reader;

static holdall_status open_file(file_reader *state, const uint8_t *bytes, holdall_error *error)
{
    holdall_status status = envelope_open(bytes, state->input->size, &state->sections, error);
    return status == HOLDALL_OK ? envelope_read_directory(&state->sections, &state->contents, error) : status;
}

/* Frees what the reader holds, and names the file in a fault. */
static holdall_status close_file(file_reader *state, holdall_status status, const holdall_error *fault,
                                 holdall_error *error)
{
    directory_free(&state->contents);
    return status == HOLDALL_OK ? status : error_set(error, status, "%s: %s", state->input->name, error_detail(fault));
}

static holdall_status copy_message(file_input *input, const uint8_t *bytes, uint64_t *budget, holdall_message **message,
                                   holdall_error *error)
{
    file_reader state = {.input = input};
    holdall_error fault;
    holdall_status status = open_file(&state, bytes, &fault);
    if (status == HOLDALL_OK) status = directory_charge(&state.contents, true, budget, &fault);
    if (status == HOLDALL_OK)
        status = directory_make_message(&state.contents, envelope_copy_storage, &state.sections.storages,
                                        state.sections.graph, state.sections.graph_size, message, &fault);
    return close_file(&state, status, &fault, error);
}

holdall_status envelope_read_file(file_input *input, uint64_t *budget, holdall_message **message, holdall_error *error)
{
    if (input->size > *budget)
        return error_set(error, HOLDALL_TOO_LARGE, "%s has %" PRIu64 " bytes; raise max_bytes", input->name,
                         input->size);
    uint8_t *bytes = malloc(input->size + 1); /* never 0 bytes */
    if (!bytes) return error_no_memory(error);
    holdall_status status = file_input_read(input, 0, input->size, bytes, NULL, error);
    if (status == HOLDALL_OK) status = copy_message(input, bytes, budget, message, error);
    free(bytes);
    return status;
}

/* A storage's own place in the file is not aligned, and the start of the mapping is. */
static holdall_status map_stand_in(void *input, size_t index, uint64_t size, holdall_storage **storage,
                                   holdall_error *error)
{
    (void)index;
    return file_input_map(input, 0, size, storage, error);
}

holdall_status envelope_outline_file(file_input *input, holdall_message **message, holdall_error *error)
{
    holdall_storage *whole;
    holdall_status status = file_input_map(input, 0, input->size, &whole, error);
    if (status != HOLDALL_OK) return status;
    file_reader state = {.input = input};
    holdall_error fault;
    status = open_file(&state, holdall_storage_data(whole), &fault);
    if (status == HOLDALL_OK)
        status = directory_make_message(&state.contents, map_stand_in, input, state.sections.graph,
                                        state.sections.graph_size, message, &fault);
    holdall_storage_release(whole);
    return close_file(&state, status, &fault, error);
}

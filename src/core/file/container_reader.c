#include "core/file/container.h"

#include <inttypes.h>

#include "core/big_endian.h"
#include "core/message/wire.h"

/* What the header says. */
typedef struct frame {
    uint64_t file_size, index_offset, directory_size, graph_size, index_checksum;
} frame;

typedef struct reader {
    file_input *input;
    frame stated;
    buffer index;
    directory contents;
    checksum *sum;
    uint64_t next_storage; /* an offset */
} reader;

static void close_reader(reader *state)
{
    buffer_free(&state->index);
    directory_free(&state->contents);
    checksum_free(state->sum);
}

/* The header */

bool container_is_start(const uint8_t *bytes, size_t size)
{
    size_t magic_size = sizeof CONTAINER_MAGIC - 1;
    return size > 0 && memcmp(bytes, CONTAINER_MAGIC, size < magic_size ? size : magic_size) == 0;
}

static frame frame_of(const uint8_t header[CONTAINER_HEADER_SIZE])
{
    return (frame){
        .file_size = big_endian_load(header + CONTAINER_FILE_SIZE_AT, 8),
        .index_offset = big_endian_load(header + CONTAINER_INDEX_OFFSET_AT, 8),
        .directory_size = big_endian_load(header + CONTAINER_DIRECTORY_SIZE_AT, 8),
        .graph_size = big_endian_load(header + CONTAINER_GRAPH_SIZE_AT, 8),
        .index_checksum = big_endian_load(header + CONTAINER_INDEX_CHECKSUM_AT, 8),
    };
}

static bool parts_fit(const frame *stated)
{
    return stated->index_offset >= CONTAINER_HEADER_SIZE && stated->index_offset <= stated->file_size &&
           stated->directory_size <= stated->file_size - stated->index_offset && stated->graph_size > 0 &&
           stated->graph_size <= WIRE_MAX_GRAPH_SIZE &&
           stated->graph_size <= stated->file_size - stated->index_offset - stated->directory_size;
}

static uint64_t checksums_offset(const frame *stated)
{
    return stated->index_offset + stated->directory_size + stated->graph_size;
}

static bool directory_fits(const frame *stated, const directory *contents)
{
    return container_index_offset(contents) == stated->index_offset &&
           directory_storage_count(contents) * CONTAINER_CHECKSUM_SIZE == stated->file_size - checksums_offset(stated);
}

static holdall_status refuse_damage(const file_input *input, const char *part, uint64_t start, uint64_t end,
                                    holdall_error *error)
{
    return error_set(error, HOLDALL_CORRUPT,
                     "%s is damaged: the checksum of %s does not match, between byte %" PRIu64 " and %" PRIu64,
                     input->name, part, start, end);
}

static holdall_status check_header(const file_input *input, const uint8_t *header, holdall_error *error)
{
    uint64_t version = big_endian_load(header + CONTAINER_VERSION_AT, 4);
    uint64_t state = big_endian_load(header + CONTAINER_STATE_AT, 4);
    frame stated = frame_of(header);
    if (big_endian_load(header + CONTAINER_HEADER_CHECKSUM_AT, 8) != container_header_checksum(header))
        return refuse_damage(input, "the header", CONTAINER_HEADER_CHECKSUM_AT, CONTAINER_HEADER_SIZE, error);
    if (version > CONTAINER_VERSION)
        return error_set(error, HOLDALL_INCOMPATIBLE,
                         "%s has format version %" PRIu64 ", and this holdall reads up to %d; use a newer one",
                         input->name, version, CONTAINER_VERSION);
    if (state == CONTAINER_UNCLOSED)
        return error_set(error, HOLDALL_CORRUPT,
                         "%s was never closed: its appender has stopped, or is still at work, at byte %" PRIu64
                         "; call close() after the last row",
                         input->name, input->size);
    if (version == 0 || state != CONTAINER_CLOSED || !parts_fit(&stated))
        return error_set(error, HOLDALL_CORRUPT, "%s has an impossible header, from byte %d on", input->name,
                         CONTAINER_VERSION_AT);
    if (input->size < stated.file_size)
        return error_set(error, HOLDALL_CORRUPT, "%s is cut short at byte %" PRIu64 " of %" PRIu64, input->name,
                         input->size, stated.file_size);
    if (input->size > stated.file_size)
        return error_set(error, HOLDALL_CORRUPT,
                         "%s has trailing bytes: the value ends at byte %" PRIu64 " of %" PRIu64, input->name,
                         stated.file_size, input->size);
    return HOLDALL_OK;
}

static holdall_status read_header(reader *state, holdall_error *error)
{
    file_input *input = state->input;
    uint8_t header[CONTAINER_HEADER_SIZE];
    size_t size = input->size < sizeof header ? input->size : sizeof header;
    holdall_status status = file_input_read(input, 0, size, header, NULL, error);
    if (status != HOLDALL_OK) return status;
    if (!container_is_start(header, size))
        return error_set(error, HOLDALL_CORRUPT, "%s is %s", input->name, size ? "not a holdall file" : "empty");
    if (size < sizeof header)
        return error_set(error, HOLDALL_CORRUPT, "%s is cut short at byte %zu, in its header", input->name, size);
    state->stated = frame_of(header);
    return check_header(input, header, error);
}

/* The index */

static holdall_status read_index(reader *state, uint64_t *budget, holdall_error *error)
{
    file_input *input = state->input;
    const frame *stated = &state->stated;
    size_t size = stated->file_size - stated->index_offset;
    if (size > *budget)
        return error_set(error, HOLDALL_TOO_LARGE, "the graph and directory of %s need %zu bytes; raise max_bytes",
                         input->name, size);
    *budget -= size;
    uint8_t *index = buffer_extend(&state->index, size);
    state->sum = checksum_new();
    if (!index || !state->sum) return error_no_memory(error);
    holdall_status status = file_input_read(input, stated->index_offset, size, index, state->sum, error);
    if (status != HOLDALL_OK) return status;
    if (checksum_finish(state->sum) != stated->index_checksum)
        return refuse_damage(input, "the index", stated->index_offset, stated->file_size, error);
    status = directory_read(index, stated->directory_size, stated->index_offset, &state->contents, error);
    if (status == HOLDALL_OK && !directory_fits(stated, &state->contents))
        return error_set(error, HOLDALL_CORRUPT, "the directory at byte %" PRIu64 " of %s does not fit its storages",
                         stated->index_offset, input->name);
    return status;
}

/* The caller closes `*state`, also after a failure. */
static holdall_status open_reader(file_input *input, uint64_t *budget, reader *state, holdall_error *error)
{
    *state = (reader){.input = input, .next_storage = CONTAINER_HEADER_SIZE};
    holdall_status status = read_header(state, error);
    return status == HOLDALL_OK ? read_index(state, budget, error) : status;
}

/* The storages */

/* Returns the offset of the next storage, and moves past it. */
static uint64_t pass_storage(reader *state, uint64_t size)
{
    uint64_t offset = state->next_storage;
    state->next_storage += size + container_padding(size);
    return offset;
}

/* Compares what was added to the sum with a storage's checksum, and checks the padding. */
static holdall_status check_storage(reader *state, size_t index, uint64_t offset, uint64_t size, holdall_error *error)
{
    static const uint8_t zeros[CONTAINER_ALIGNMENT] = {0};
    const uint8_t *checksums = state->index.data + state->stated.directory_size + state->stated.graph_size;
    if (checksum_finish(state->sum) != big_endian_load(checksums + index * CONTAINER_CHECKSUM_SIZE, 8))
        return refuse_damage(state->input, "a storage", offset, offset + size, error);
    uint8_t padding[CONTAINER_ALIGNMENT];
    holdall_status status = file_input_read(state->input, offset + size, container_padding(size), padding, NULL, error);
    if (status == HOLDALL_OK && memcmp(padding, zeros, container_padding(size)) != 0)
        return error_set(error, HOLDALL_CORRUPT, "%s is damaged: the padding at byte %" PRIu64 " is not zero",
                         state->input->name, offset + size);
    return status;
}

static holdall_status load_storage(void *context, size_t index, uint64_t size, holdall_storage **storage,
                                   holdall_error *error)
{
    reader *state = context;
    uint64_t offset = pass_storage(state, size);
    holdall_status status = file_input_load(state->input, offset, size, state->sum, storage, error);
    if (status != HOLDALL_OK) return status;
    status = check_storage(state, index, offset, size, error);
    if (status != HOLDALL_OK) holdall_storage_release(*storage);
    return status;
}

static holdall_status map_storage(void *context, size_t index, uint64_t size, holdall_storage **storage,
                                  holdall_error *error)
{
    (void)index;
    reader *state = context;
    return file_input_map(state->input, pass_storage(state, size), size, storage, error);
}

holdall_status container_read(file_input *input, bool mapped, uint64_t *budget, holdall_message **message,
                              holdall_error *error)
{
    reader state;
    holdall_status status = open_reader(input, budget, &state, error);
    if (status == HOLDALL_OK) status = directory_charge(&state.contents, !mapped, budget, error);
    if (status == HOLDALL_OK) {
        const uint8_t *graph = state.index.data + state.stated.directory_size;
        status = directory_make_message(&state.contents, mapped ? map_storage : load_storage, &state, graph,
                                        state.stated.graph_size, message, error);
    }
    close_reader(&state);
    return status;
}

static holdall_status scan_storage(reader *state, size_t index, holdall_error *error)
{
    uint64_t size = directory_storage_size(&state->contents, index), offset = pass_storage(state, size);
    holdall_status status = file_input_scan(state->input, offset, size, state->sum, error);
    return status == HOLDALL_OK ? check_storage(state, index, offset, size, error) : status;
}

holdall_status container_verify(file_input *input, holdall_error *error)
{
    reader state;
    uint64_t budget = UINT64_MAX;
    holdall_status status = open_reader(input, &budget, &state, error);
    for (size_t i = 0; i < directory_storage_count(&state.contents) && status == HOLDALL_OK; i++)
        status = scan_storage(&state, i, error);
    close_reader(&state);
    return status;
}

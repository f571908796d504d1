#include "core/file/container.h"

#include <stdlib.h>

#include "core/big_endian.h"
#include "core/message/copy_plan.h"

/* Completes a header whose fields after the state are filled in. */
static void seal_header(uint8_t header[CONTAINER_HEADER_SIZE], container_state state)
{
    memcpy(header, CONTAINER_MAGIC, sizeof CONTAINER_MAGIC - 1);
    big_endian_store(header + CONTAINER_VERSION_AT, 4, CONTAINER_VERSION);
    big_endian_store(header + CONTAINER_STATE_AT, 4, state);
    big_endian_store(header + CONTAINER_HEADER_CHECKSUM_AT, 8, container_header_checksum(header));
}

holdall_status container_begin(file_output *output, holdall_error *error)
{
    uint8_t header[CONTAINER_HEADER_SIZE] = {0};
    seal_header(header, CONTAINER_UNCLOSED);
    return file_output_write(output, header, sizeof header, error);
}

holdall_status container_pad(file_output *output, holdall_error *error)
{
    static const uint8_t zeros[CONTAINER_ALIGNMENT] = {0};
    return file_output_write(output, zeros, container_padding(file_output_size(output)), error);
}

static uint64_t size_of_index(const directory *contents, size_t graph_size)
{
    return contents->written_size + graph_size + directory_storage_count(contents) * CONTAINER_CHECKSUM_SIZE;
}

static holdall_status write_summed(file_output *output, const void *bytes, size_t size, checksum *sum,
                                   holdall_error *error)
{
    checksum_add(sum, bytes, size);
    return file_output_write(output, bytes, size, error);
}

static holdall_status write_index_parts(file_output *output, const container_index *index, checksum *sum,
                                        holdall_error *error)
{
    uint8_t *listing = malloc(index->contents->written_size);
    if (!listing) return error_no_memory(error);
    directory_write(index->contents, listing);
    holdall_status status = write_summed(output, listing, index->contents->written_size, sum, error);
    free(listing);
    if (status == HOLDALL_OK) status = write_summed(output, index->graph, index->graph_size, sum, error);
    for (size_t i = 0; i < directory_storage_count(index->contents) && status == HOLDALL_OK; i++) {
        uint8_t bytes[CONTAINER_CHECKSUM_SIZE];
        big_endian_store(bytes, sizeof bytes, index->checksums[i]);
        status = write_summed(output, bytes, sizeof bytes, sum, error);
    }
    return status;
}

holdall_status container_write_index(file_output *output, const container_index *index,
                                     uint8_t header[CONTAINER_HEADER_SIZE], holdall_error *error)
{
    checksum *sum = checksum_new();
    if (!sum) return error_no_memory(error);
    big_endian_store(header + CONTAINER_INDEX_OFFSET_AT, 8, file_output_size(output));
    holdall_status status = write_index_parts(output, index, sum, error);
    big_endian_store(header + CONTAINER_FILE_SIZE_AT, 8, file_output_size(output));
    big_endian_store(header + CONTAINER_DIRECTORY_SIZE_AT, 8, index->contents->written_size);
    big_endian_store(header + CONTAINER_GRAPH_SIZE_AT, 8, index->graph_size);
    big_endian_store(header + CONTAINER_INDEX_CHECKSUM_AT, 8, checksum_finish(sum));
    seal_header(header, CONTAINER_CLOSED);
    checksum_free(sum);
    return status;
}

static holdall_status write_storages(file_output *output, const copy_plan *plan, uint64_t *checksums,
                                     holdall_error *error)
{
    checksum *sum = checksum_new();
    if (!sum) return error_no_memory(error);
    holdall_status status = HOLDALL_OK;
    for (size_t i = 0; i < directory_storage_count(copy_plan_directory(plan)) && status == HOLDALL_OK; i++) {
        status = file_output_write_planned(output, plan, i, sum, error);
        checksums[i] = checksum_finish(sum);
        if (status == HOLDALL_OK) status = container_pad(output, error);
    }
    checksum_free(sum);
    return status;
}

static holdall_status write_planned(file_output *output, const message_parts *parts, const copy_plan *plan,
                                    holdall_error *error)
{
    const directory *contents = copy_plan_directory(plan);
    uint64_t *checksums = calloc(directory_storage_count(contents) + 1, sizeof *checksums); /* never 0 bytes */
    if (!checksums) return error_no_memory(error);
    container_index index = {contents, parts->graph, parts->graph_size, checksums};
    uint8_t header[CONTAINER_HEADER_SIZE];
    file_output_progress(output)->total = container_index_offset(contents) + size_of_index(contents, parts->graph_size);
    holdall_status status = container_begin(output, error);
    if (status == HOLDALL_OK) status = write_storages(output, plan, checksums, error);
    if (status == HOLDALL_OK) status = container_write_index(output, &index, header, error);
    if (status == HOLDALL_OK) status = file_output_rewrite(output, 0, header, sizeof header, error);
    free(checksums);
    return status;
}

holdall_status container_write(file_output *output, const message_parts *parts, bool compact, holdall_error *error)
{
    copy_plan *plan = NULL;
    holdall_status status = copy_plan_new(parts, compact, &plan, error);
    if (status == HOLDALL_OK) status = write_planned(output, parts, plan, error);
    copy_plan_free(plan);
    return status;
}

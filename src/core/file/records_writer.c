#include "core/file/records.h"

#include <stdlib.h>
#include <string.h>

#include "core/os/file.h"

enum {
    MOST_PENDING = 4096
};

struct records_writer {
    file_output *output;
    checksum *sum;
    buffer front; /* scratch for a record's head, directory and graph */
    records_header header;
    uint64_t flushed_count, digest;
    size_t pending; /* the last entries, which are all of one block */
    uint8_t entries[MOST_PENDING * RECORDS_ENTRY_SIZE];
};

static void seal_header(const records_header *header, uint8_t bytes[RECORDS_HEADER_SIZE])
{
    memset(bytes, 0, RECORDS_HEADER_SIZE);
    memcpy(bytes, RECORDS_MAGIC, sizeof RECORDS_MAGIC - 1);
    big_endian_store(bytes + RECORDS_VERSION_AT, 8, RECORDS_VERSION);
    big_endian_store(bytes + RECORDS_COUNT_AT, 8, header->count);
    big_endian_store(bytes + RECORDS_END_AT, 8, header->end);
    for (size_t i = 0; i < RECORDS_MAX_BLOCKS; i++)
        big_endian_store(bytes + RECORDS_BLOCKS_AT + 8 * i, 8, header->blocks[i]);
    big_endian_store(bytes + RECORDS_CHECKSUM_AT, 8, records_header_checksum(bytes));
}

static holdall_status create(records_writer *writer, const char *path, const char *name, holdall_error *error)
{
    uint8_t bytes[RECORDS_HEADER_SIZE];
    writer->header.end = sizeof bytes;
    seal_header(&writer->header, bytes);
    holdall_status status = file_output_new(path, name, &writer->output, error);
    if (status == HOLDALL_OK) status = file_output_lock(writer->output, error);
    if (status == HOLDALL_OK) status = file_output_write(writer->output, bytes, sizeof bytes, error);
    return status == HOLDALL_OK ? file_output_publish(writer->output, error) : status;
}

/* No reader looks past the header's end, so what is torn can go. */
static holdall_status resume(records_writer *writer, const char *path, const char *name, holdall_error *error)
{
    file_input present;
    records_header *header = &writer->header;
    holdall_status status = file_output_reopen(path, name, &writer->output, &present, error);
    if (status == HOLDALL_OK) status = records_read_header(&present, header, error);
    if (status == HOLDALL_OK) status = records_read_digest(&present, header, header->count, &writer->digest, error);
    writer->flushed_count = header->count;
    return status == HOLDALL_OK ? file_output_move_end(writer->output, header->end, error) : status;
}

holdall_status records_writer_new(const char *path, const char *name, bool appends, records_writer **writer,
                                  holdall_error *error)
{
    records_writer *made = calloc(1, sizeof *made);
    if (!made) return error_no_memory(error);
    made->sum = checksum_new();
    bool resumes = appends && !file_is_absent_or_empty(path);
    holdall_status status = made->sum ? (resumes ? resume : create)(made, path, name, error) : error_no_memory(error);
    if (status == HOLDALL_OK)
        *writer = made;
    else
        records_writer_free(made);
    return status;
}

void records_writer_free(records_writer *writer)
{
    if (!writer) return;
    file_output_free(writer->output);
    checksum_free(writer->sum);
    buffer_free(&writer->front);
    free(writer);
}

uint64_t records_writer_count(const records_writer *writer)
{
    return writer->header.count;
}

uint64_t records_writer_digest(const records_writer *writer)
{
    return writer->digest;
}

static holdall_status write_entries(records_writer *writer, holdall_error *error)
{
    size_t count = writer->pending;
    if (count == 0) return HOLDALL_OK;
    writer->pending = 0;
    uint64_t offset = records_entry_offset(&writer->header, writer->header.count - count);
    return file_output_rewrite(writer->output, offset, writer->entries, count * RECORDS_ENTRY_SIZE, error);
}

static holdall_status make_room_for_entry(records_writer *writer, holdall_error *error)
{
    records_slot slot = records_slot_of(writer->header.count);
    if (slot.index != 0) return writer->pending == MOST_PENDING ? write_entries(writer, error) : HOLDALL_OK;
    holdall_status status = write_entries(writer, error);
    uint64_t start = writer->header.blocks[slot.block] = file_output_size(writer->output);
    return status == HOLDALL_OK ? file_output_move_end(writer->output, start + records_block_size(slot.block), error)
                                : status;
}

/* `contents` is null for a record without tensors. */
static holdall_status compose_front(records_writer *writer, const message_parts *parts, const directory *contents,
                                    holdall_error *error)
{
    size_t directory_size = contents ? contents->written_size : 0;
    if (directory_size > UINT32_MAX) return error_set(error, HOLDALL_TOO_LARGE, "a record has too many tensors");
    writer->front.size = 0;
    uint8_t *front = buffer_extend(&writer->front, RECORDS_HEAD_SIZE + directory_size + parts->graph_size);
    if (!front) return error_no_memory(error);
    big_endian_store(front + 8, 4, directory_size);
    big_endian_store(front + 12, 4, parts->graph_size);
    if (contents) directory_write(contents, front + RECORDS_HEAD_SIZE);
    memcpy(front + RECORDS_HEAD_SIZE + directory_size, parts->graph, parts->graph_size);
    big_endian_store(front, 8, records_front_checksum(front, writer->front.size, writer->header.count));
    return HOLDALL_OK;
}

static holdall_status write_storages(records_writer *writer, const copy_plan *plan, uint64_t *sum, holdall_error *error)
{
    static const uint8_t zeros[RECORDS_ALIGNMENT] = {0};
    file_output *output = writer->output;
    holdall_status status = HOLDALL_OK;
    for (size_t i = 0; i < directory_storage_count(copy_plan_directory(plan)) && status == HOLDALL_OK; i++) {
        status = file_output_write(output, zeros, -file_output_size(output) % RECORDS_ALIGNMENT, error);
        if (status == HOLDALL_OK) status = file_output_write_planned(output, plan, i, writer->sum, error);
    }
    uint8_t bytes[8];
    *sum = checksum_finish(writer->sum);
    big_endian_store(bytes, sizeof bytes, *sum);
    return status == HOLDALL_OK ? file_output_write(output, bytes, sizeof bytes, error) : status;
}

static holdall_status write_record(records_writer *writer, const copy_plan *plan, holdall_error *error)
{
    holdall_status status = make_room_for_entry(writer, error);
    uint64_t offset = file_output_size(writer->output), sum = 0;
    if (status == HOLDALL_OK) status = file_output_write(writer->output, writer->front.data, writer->front.size, error);
    if (status == HOLDALL_OK && plan) status = write_storages(writer, plan, &sum, error);
    if (status != HOLDALL_OK) return status;
    writer->digest = records_next_digest(writer->digest, big_endian_load(writer->front.data, 8), sum);
    uint8_t *entry = writer->entries + writer->pending++ * RECORDS_ENTRY_SIZE;
    big_endian_store(entry, 8, offset);
    big_endian_store(entry + 8, 8, writer->digest);
    writer->header.count++;
    return HOLDALL_OK;
}

holdall_status records_add(records_writer *writer, const message_parts *parts, bool compact, holdall_error *error)
{
    copy_plan *plan = NULL;
    holdall_status status = parts->tensor_count ? copy_plan_new(parts, compact, &plan, error) : HOLDALL_OK;
    if (status == HOLDALL_OK) status = compose_front(writer, parts, plan ? copy_plan_directory(plan) : NULL, error);
    if (status == HOLDALL_OK) status = write_record(writer, plan, error);
    copy_plan_free(plan);
    return status;
}

holdall_status records_flush(records_writer *writer, holdall_error *error)
{
    if (writer->flushed_count == writer->header.count) return HOLDALL_OK;
    uint8_t bytes[RECORDS_HEADER_SIZE];
    writer->flushed_count = writer->header.count;
    writer->header.end = file_output_size(writer->output);
    seal_header(&writer->header, bytes);
    holdall_status status = write_entries(writer, error);
    /* The header must not reach the disk before what it vouches for. */
    if (status == HOLDALL_OK) status = file_output_sync(writer->output, error);
    if (status == HOLDALL_OK) status = file_output_rewrite(writer->output, 0, bytes, sizeof bytes, error);
    return status == HOLDALL_OK ? file_output_sync(writer->output, error) : status;
}

/* A file of messages that is appended to, and read at any position: a header that says how many are complete, the
 * records, and among them index blocks of doubling size. docs/file-format.md has the layout. */
#pragma once

#include "core/big_endian.h"
#include "core/file/file_output.h"

#define RECORDS_MAGIC "\x89records"

enum {
    RECORDS_VERSION = 1,
    RECORDS_HEADER_SIZE = 512, /* one sector, which a disk writes whole or not at all */
    RECORDS_CHECKSUM_AT = 8,
    RECORDS_VERSION_AT = 16, /* the header's checksum covers from here */
    RECORDS_COUNT_AT = 24,
    RECORDS_END_AT = 32,
    RECORDS_BLOCKS_AT = 40,
    RECORDS_MAX_BLOCKS = 48,
    RECORDS_FIRST_BLOCK = 64, /* entries */
    RECORDS_ENTRY_SIZE = 16,  /* an offset and a digest */
    RECORDS_HEAD_SIZE = 16,   /* a checksum, and the sizes of the directory and the graph */
    RECORDS_ALIGNMENT = 64
};

/* What the header says. */
typedef struct records_header {
    uint64_t count, end;
    uint64_t blocks[RECORDS_MAX_BLOCKS]; /* offsets */
} records_header;

typedef struct records_entry {
    uint64_t offset;
    uint64_t digest; /* of this record and all before it */
} records_entry;

/* Where a record has its entry. Records are numbered from 0 here. */
typedef struct records_slot {
    int block;
    uint64_t index;
} records_slot;

static inline records_slot records_slot_of(uint64_t number)
{
    int block = 63 - __builtin_clzll(number / RECORDS_FIRST_BLOCK + 1);
    return (records_slot){block, number + RECORDS_FIRST_BLOCK - ((uint64_t)RECORDS_FIRST_BLOCK << block)};
}

static inline uint64_t records_block_size(int block)
{
    return (uint64_t)RECORDS_FIRST_BLOCK * RECORDS_ENTRY_SIZE << block;
}

static inline uint64_t records_entry_offset(const records_header *header, uint64_t number)
{
    records_slot slot = records_slot_of(number);
    return header->blocks[slot.block] + slot.index * RECORDS_ENTRY_SIZE;
}

static inline uint64_t records_header_checksum(const uint8_t bytes[RECORDS_HEADER_SIZE])
{
    return checksum_of(bytes + RECORDS_VERSION_AT, RECORDS_HEADER_SIZE - RECORDS_VERSION_AT);
}

/* Of a head, directory and graph. The number goes in, so that a damaged index cannot lead to another record. */
static inline uint64_t records_front_checksum(const uint8_t *front, size_t size, uint64_t number)
{
    return checksum_of(front + 8, size - 8) ^ number;
}

static inline uint64_t records_next_digest(uint64_t digest, uint64_t front_checksum, uint64_t storages_checksum)
{
    uint8_t bytes[24];
    big_endian_store(bytes, 8, digest);
    big_endian_store(bytes + 8, 8, front_checksum);
    big_endian_store(bytes + 16, 8, storages_checksum);
    return checksum_of(bytes, sizeof bytes);
}

/* Writing */

typedef struct records_writer records_writer;

/* Replaces the file at once or, with `appends`, goes on behind its last flushed record. The caller frees `*writer`. */
holdall_status records_writer_new(const char *path, const char *name, bool appends, records_writer **writer,
                                  holdall_error *error);

/* Does not flush. Accepts null. */
void records_writer_free(records_writer *writer);

/* After HOLDALL_IO from either of these, the writer can only be freed. Any other failure changes nothing. */
holdall_status records_add(records_writer *writer, const message_parts *parts, bool compact, holdall_error *error);
holdall_status records_flush(records_writer *writer, holdall_error *error);

/* Gives the number of records, flushed or not. */
uint64_t records_writer_count(const records_writer *writer);
uint64_t records_writer_digest(const records_writer *writer);

/* Reading, of bytes that nobody vouches for. */

holdall_status records_read_header(file_input *input, records_header *header, holdall_error *error);

/* The digest of the first `count` records, which the header has. It is 0 for none. */
holdall_status records_read_digest(file_input *input, const records_header *header, uint64_t count, uint64_t *digest,
                                   holdall_error *error);

typedef struct records_request {
    uint64_t number; /* below the header's count */
    bool mapped;
    uint64_t budget; /* what is allocated is taken off it */
    /* For a pass over all records, which also checks the index: */
    bool is_in_order;
    uint64_t end, digest; /* of the record before, and then of this one */
} records_request;

/* Checks all of one record, and gives its message, which the caller releases. */
holdall_status records_read(file_input *input, const records_header *header, records_request *request,
                            holdall_message **message, holdall_error *error);

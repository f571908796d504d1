#include "core/message/envelope.h"

#include <inttypes.h>

#include "core/big_endian.h"
#include "core/checksum.h"
#include "core/error.h"
#include "core/message/wire_reader.h"
#include "core/message/wire_writer.h"
#include "core/tensor/storage.h"

/* Offsets in the header. */
enum {
    LENGTH_AT = 1,
    TYPE_AT = 5,
    CHECKSUM_AT = 6, /* the length counts from here */
    VERSION_AT = 14, /* the checksum covers from here */
    FLAGS_AT = 15
};

enum {
    EXT_32 = 0xc9,
    EXTENSION_TYPE = 'h',
    VERSION = 2,
    HAS_TENSORS = 1
};

/* Writing */

void envelope_repair(uint8_t *bytes, size_t size)
{
    big_endian_store(bytes + LENGTH_AT, 4, size - CHECKSUM_AT);
    big_endian_store(bytes + CHECKSUM_AT, 8, checksum_of(bytes + VERSION_AT, size - VERSION_AT));
}

static void seal(uint8_t *bytes, size_t size, uint8_t flags)
{
    bytes[0] = EXT_32;
    bytes[TYPE_AT] = EXTENSION_TYPE;
    bytes[VERSION_AT] = VERSION;
    bytes[FLAGS_AT] = flags;
    envelope_repair(bytes, size);
}

void envelope_seal_plain(uint8_t *bytes, size_t size)
{
    seal(bytes, size, 0);
}

static uint64_t size_as_bin(uint64_t size)
{
    return size + (size <= UINT8_MAX ? 2 : size <= UINT16_MAX ? 3 : 5);
}

uint64_t envelope_size(const message_parts *parts, const copy_plan *plan)
{
    uint64_t size = ENVELOPE_HEADER_SIZE + parts->graph_size;
    if (parts->tensor_count == 0) return size;
    return size + size_as_bin(copy_plan_directory(plan)->written_size) + size_as_bin(copy_plan_storage_bytes(plan));
}

static uint8_t *write_tensors(const copy_plan *plan, uint8_t *cursor)
{
    const directory *contents = copy_plan_directory(plan);
    pack_bin(&cursor, contents->written_size);
    directory_write(contents, cursor);
    cursor += contents->written_size;
    pack_bin(&cursor, copy_plan_storage_bytes(plan));
    for (size_t i = 0; i < directory_storage_count(contents); i++) {
        copy_plan_write(plan, i, cursor);
        cursor += directory_storage_size(contents, i);
    }
    return cursor;
}

void envelope_write(const message_parts *parts, const copy_plan *plan, uint8_t *bytes)
{
    uint8_t *cursor = bytes + ENVELOPE_HEADER_SIZE;
    if (parts->tensor_count > 0) cursor = write_tensors(plan, cursor);
    pack_bytes(&cursor, parts->graph, parts->graph_size);
    seal(bytes, (size_t)(cursor - bytes), parts->tensor_count > 0 ? HAS_TENSORS : 0);
}

/* Reading */

bool envelope_is_start(const uint8_t *bytes, size_t size)
{
    return size > 0 && bytes[0] == EXT_32 && (size <= TYPE_AT || bytes[TYPE_AT] == EXTENSION_TYPE);
}

static uint64_t stated_size(const uint8_t *bytes)
{
    return big_endian_load(bytes + LENGTH_AT, 4) + CHECKSUM_AT;
}

/* Says what is wrong with bytes whose start or length is. */
static COLD holdall_status refuse_frame(const uint8_t *bytes, size_t size, holdall_error *error)
{
    if (size == 0) return error_set(error, HOLDALL_CORRUPT, "the input is empty");
    if (!envelope_is_start(bytes, size)) {
        size_t at = bytes[0] == EXT_32 ? TYPE_AT : 0;
        return error_set(error, HOLDALL_CORRUPT,
                         "the input is not what holdall.encode writes: it has 0x%02x at byte %zu", bytes[at], at);
    }
    if (size <= ENVELOPE_HEADER_SIZE && (size <= TYPE_AT || stated_size(bytes) <= size))
        return error_set(error, HOLDALL_CORRUPT, "the input is cut short at byte %zu, before its value starts", size);
    uint64_t stated = stated_size(bytes);
    if (size < stated)
        return error_set(error, HOLDALL_CORRUPT, "the input is cut short at byte %zu of %" PRIu64, size, stated);
    return error_set(error, HOLDALL_CORRUPT, "the input has trailing bytes: the value ends at byte %" PRIu64 " of %zu",
                     stated, size);
}

static bool read_bin(wire_reader *reader, const uint8_t **bytes, size_t *size)
{
    wire_token token;
    if (wire_read(reader, &token) != WIRE_BINARY) return false;
    *bytes = token.bytes;
    *size = token.count;
    return true;
}

/* Moves the directory and the storages out of what `graph` covers so far. */
static holdall_status find_tensors(envelope *sections, holdall_error *error)
{
    enum {
        VALUES = 3
    };
    const uint8_t *start = sections->graph, *listing;
    size_t listing_size;
    wire_reader reader = wire_reader_start(start, sections->graph_size, VALUES);
    if (sections->graph_size < VALUES || !read_bin(&reader, &listing, &listing_size) ||
        !read_bin(&reader, &sections->storages, &sections->storages_size))
        return error_set(error, HOLDALL_CORRUPT, "a directory and storages should start at byte %d, and do not",
                         ENVELOPE_HEADER_SIZE);
    sections->tensors = start;
    sections->tensors_size = (size_t)(reader.at - start);
    sections->graph = reader.at;
    sections->graph_size -= sections->tensors_size;
    return HOLDALL_OK;
}

holdall_status envelope_open(const uint8_t *bytes, size_t size, envelope *sections, holdall_error *error)
{
    if (UNLIKELY(size <= ENVELOPE_HEADER_SIZE || !envelope_is_start(bytes, size) || stated_size(bytes) != size))
        return refuse_frame(bytes, size, error);
    if (UNLIKELY(big_endian_load(bytes + CHECKSUM_AT, 8) != checksum_of(bytes + VERSION_AT, size - VERSION_AT)))
        return error_set(error, HOLDALL_CORRUPT,
                         "the checksum does not match: something changed between byte %d and %zu", CHECKSUM_AT, size);
    if (UNLIKELY(bytes[VERSION_AT] > VERSION))
        return error_set(error, HOLDALL_INCOMPATIBLE,
                         "the input has format version %d at byte %d, and this holdall reads up to %d; use a newer one",
                         bytes[VERSION_AT], VERSION_AT, VERSION);
    if (UNLIKELY(bytes[VERSION_AT] == 0 || bytes[FLAGS_AT] > HAS_TENSORS))
        return error_set(error, HOLDALL_CORRUPT, "an impossible version or flag, at byte %d", VERSION_AT);
    *sections = (envelope){.graph = bytes + ENVELOPE_HEADER_SIZE, .graph_size = size - ENVELOPE_HEADER_SIZE};
    return bytes[FLAGS_AT] ? find_tensors(sections, error) : HOLDALL_OK;
}

holdall_status envelope_read_directory(const envelope *sections, directory *contents, holdall_error *error)
{
    if (sections->tensors_size == 0) return HOLDALL_OK;
    wire_reader reader = wire_reader_start(sections->tensors, sections->tensors_size, 1);
    const uint8_t *listing = sections->tensors;
    size_t listing_size = 0;
    read_bin(&reader, &listing, &listing_size);
    uint64_t origin = ENVELOPE_HEADER_SIZE + (uint64_t)(listing - sections->tensors), total = 0;
    holdall_status status = directory_read(listing, listing_size, origin, contents, error);
    if (status != HOLDALL_OK) return status;
    if (directory_view_count(contents) == 0)
        return error_set(error, HOLDALL_CORRUPT, "the directory of tensors is empty, at byte %" PRIu64, origin);
    for (size_t i = 0; i < directory_storage_count(contents); i++)
        total += directory_storage_size(contents, i);
    if (total != sections->storages_size)
        return error_set(error, HOLDALL_CORRUPT,
                         "the directory at byte %" PRIu64 " lists %" PRIu64 " bytes of storages, and %zu follow it",
                         origin, total, sections->storages_size);
    return HOLDALL_OK;
}

holdall_status envelope_copy_storage(void *context, size_t index, uint64_t size, holdall_storage **storage,
                                     holdall_error *error)
{
    (void)index;
    const uint8_t **cursor = context;
    holdall_status status = storage_new_uninitialised(size, storage, error);
    if (status == HOLDALL_OK && size > 0) memcpy(holdall_storage_data(*storage), *cursor, size);
    *cursor += size;
    return status;
}

holdall_status envelope_read_tensors(const envelope *sections, uint64_t *budget, buffer *tensors, holdall_error *error)
{
    directory contents = {0};
    const uint8_t *cursor = sections->storages;
    holdall_status status = envelope_read_directory(sections, &contents, error);
    if (status == HOLDALL_OK) status = directory_charge(&contents, true, budget, error);
    if (status == HOLDALL_OK)
        status = directory_make_tensors(&contents, envelope_copy_storage, &cursor, tensors, error);
    directory_free(&contents);
    return status;
}

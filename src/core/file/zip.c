#include "core/file/zip.h"

#include <minizip/unzip.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

enum {
    WINDOW_SIZE = 1024,
    PART_SIZE = 256 << 10,
    LONGEST_NAME = 65535,
    FLAG_ENCRYPTED = 1
};

/* What minizip reads from. It asks for a byte at a time, hence the window. */
typedef struct cursor {
    file_input input; /* a copy that reports no progress */
    uint64_t position, window_offset;
    size_t window_size;
    holdall_status status; /* the first failure */
    holdall_error *error;
    uint8_t window[WINDOW_SIZE];
} cursor;

static voidpf open_cursor(voidpf opaque, const void *name, int mode)
{
    (void)name, (void)mode;
    return opaque;
}

static uLong read_cursor(voidpf opaque, voidpf stream, void *out, uLong size)
{
    (void)stream;
    cursor *at = opaque;
    uLong done = 0;
    for (; done < size && at->position < at->input.size && at->status == HOLDALL_OK; done++, at->position++) {
        if (at->position - at->window_offset >= at->window_size) {
            uint64_t left = at->input.size - at->position;
            at->window_offset = at->position;
            at->window_size = left < WINDOW_SIZE ? left : WINDOW_SIZE;
            at->status = file_input_read(&at->input, at->position, at->window_size, at->window, NULL, at->error);
        }
        ((uint8_t *)out)[done] = at->window[at->position - at->window_offset];
    }
    return done;
}

static ZPOS64_T tell_cursor(voidpf opaque, voidpf stream)
{
    (void)stream;
    return ((const cursor *)opaque)->position;
}

static long seek_cursor(voidpf opaque, voidpf stream, ZPOS64_T offset, int origin)
{
    (void)stream;
    cursor *at = opaque;
    at->position = offset + (origin == ZLIB_FILEFUNC_SEEK_END   ? at->input.size
                             : origin == ZLIB_FILEFUNC_SEEK_CUR ? at->position
                                                                : 0);
    return at->position <= at->input.size ? 0 : -1;
}

static int close_cursor(voidpf opaque, voidpf stream)
{
    (void)opaque, (void)stream;
    return 0;
}

/* minizip asks only after a read has come short. */
static int has_failed(voidpf opaque, voidpf stream)
{
    (void)opaque, (void)stream;
    return 1;
}

static holdall_status refuse(const cursor *at)
{
    if (at->status != HOLDALL_OK) return at->status;
    return error_set(at->error, HOLDALL_CORRUPT,
                     "%s is a zip archive that is cut short, or whose directory is damaged; copy or download it again",
                     at->input.name);
}

/* A little-endian number. Bytes past the end are 0. */
static uint64_t number_at(cursor *at, uint64_t offset, int width)
{
    uint8_t bytes[8] = {0};
    uint64_t number = 0;
    at->position = offset;
    (void)read_cursor(at, NULL, bytes, (uLong)width);
    while (width-- > 0)
        number = number << 8 | bytes[width];
    return number;
}

/* Finds the member's bytes from its entry in the directory. On 64-bit machines minizip 1.1 overlooks Zip64's field,
 * which has the numbers that did not fit, so that is read here. */
static bool locate(cursor *at, uint64_t entry, const unz_file_info64 *facts, zip_member *member)
{
    enum {
        SIZE_AT = 24,
        PACKED_SIZE_AT = 20,
        OFFSET_AT = 42,
        ENTRY_SIZE = 46,
        LOCAL_SIZE = 30,
        ZIP64_FIELD = 1
    };
    uint64_t field = entry + ENTRY_SIZE + facts->size_filename, end = field + facts->size_file_extra;
    while (field < end && number_at(at, field, 2) != ZIP64_FIELD)
        field += 4 + number_at(at, field + 2, 2);
    uint64_t numbers[] = {SIZE_AT, PACKED_SIZE_AT, OFFSET_AT}, next = field + 4;
    for (int i = 0; i < 3; i++) {
        numbers[i] = number_at(at, entry + numbers[i], 4);
        if (numbers[i] != UINT32_MAX || next + 8 > end) continue;
        numbers[i] = number_at(at, next, 8);
        next += 8;
    }
    uint64_t local = numbers[2];
    if (number_at(at, entry, 4) != 0x02014b50 || number_at(at, local, 4) != 0x04034b50) return false;
    member->size = numbers[0];
    member->packed_size = numbers[1];
    member->offset = local + LOCAL_SIZE + number_at(at, local + 26, 2) + number_at(at, local + 28, 2);
    return true;
}

/* Takes the member's bytes off `*unclaimed`, so that members that overlap cannot multiply the work. */
static holdall_status list_member(unzFile archive, cursor *at, uint64_t *unclaimed, zip_listing *listing)
{
    unz_file_info64 facts;
    if (!buffer_reserve(&listing->names, LONGEST_NAME)) return error_no_memory(at->error);
    char *name = (char *)listing->names.data + listing->names.size;
    if (unzGetCurrentFileInfo64(archive, &facts, name, LONGEST_NAME, NULL, 0, NULL, 0) != UNZ_OK) return refuse(at);
    bool is_deflated = facts.compression_method == Z_DEFLATED;
    if ((facts.flag & FLAG_ENCRYPTED) || (!is_deflated && facts.compression_method != 0))
        return error_set(
            at->error, HOLDALL_INCOMPATIBLE,
            "%s is a zip archive that is encrypted, or packed by a method other than deflate; zip it again",
            at->input.name);
    zip_member member = {listing->names.size,     facts.size_filename, 0,          facts.compressed_size,
                         facts.uncompressed_size, (uint32_t)facts.crc, is_deflated};
    if (!locate(at, unzGetOffset64(archive), &facts, &member)) return refuse(at);
    if (file_input_require(&at->input, member.offset, member.packed_size, NULL) != HOLDALL_OK ||
        member.packed_size > *unclaimed || (!is_deflated && member.size != member.packed_size))
        return refuse(at);
    *unclaimed -= member.packed_size;
    listing->names.size += member.name_size;
    return buffer_append(&listing->members, &member, sizeof member) ? HOLDALL_OK : error_no_memory(at->error);
}

holdall_status zip_list(file_input *input, zip_listing *listing, holdall_error *error)
{
    cursor at = {.input = *input, .error = error};
    at.input.work = (progress){0};
    zlib_filefunc64_def access = {open_cursor, read_cursor,  NULL,       tell_cursor,
                                  seek_cursor, close_cursor, has_failed, &at};
    unzFile archive = unzOpen2_64("", &access);
    if (!archive) return refuse(&at);
    unz_global_info64 totals = {0};
    uint64_t unclaimed = input->size;
    holdall_status status = unzGetGlobalInfo64(archive, &totals) == UNZ_OK ? HOLDALL_OK : refuse(&at);
    for (uint64_t i = 0; i < totals.number_entry && status == HOLDALL_OK; i++) {
        bool is_found = (i == 0 ? unzGoToFirstFile(archive) : unzGoToNextFile(archive)) == UNZ_OK;
        status = is_found ? list_member(archive, &at, &unclaimed, listing) : refuse(&at);
    }
    (void)unzClose(archive);
    return status == HOLDALL_OK ? at.status : status;
}

void zip_listing_free(zip_listing *listing)
{
    buffer_free(&listing->members);
    buffer_free(&listing->names);
}

uint32_t zip_crc(uint32_t crc, const void *bytes, size_t size)
{
    return size ? (uint32_t)crc32_z(crc, bytes, size) : crc;
}

/* Returns Z_BUF_ERROR once it needs more input, or more room than `size`. zlib counts in 32 bits. */
static int inflate_part(z_stream *stream, uint64_t size)
{
    int outcome;
    do {
        uint64_t room = size - stream->total_out;
        stream->avail_out = room < UINT32_MAX ? (uInt)room : UINT32_MAX;
        outcome = inflate(stream, Z_NO_FLUSH);
    } while (outcome == Z_OK);
    return outcome;
}

holdall_status zip_unpack(file_input *input, const zip_member *member, uint8_t *out, bool *is_whole,
                          holdall_error *error)
{
    z_stream stream = {0};
    uint8_t *part = malloc(PART_SIZE), nothing;
    if (!part || inflateInit2(&stream, -MAX_WBITS) != Z_OK) {
        free(part);
        return error_no_memory(error);
    }
    stream.next_out = out ? out : &nothing;
    holdall_status status = HOLDALL_OK;
    uint32_t crc = 0;
    int outcome = Z_BUF_ERROR;
    for (uint64_t done = 0; done < member->packed_size && outcome == Z_BUF_ERROR && !stream.avail_in;
         done += PART_SIZE) {
        size_t size = member->packed_size - done < PART_SIZE ? member->packed_size - done : PART_SIZE;
        status = file_input_read(input, member->offset + done, size, part, NULL, error);
        if (status != HOLDALL_OK) break;
        if (member->is_deflated) {
            stream.next_in = part;
            stream.avail_in = (uInt)size;
            outcome = inflate_part(&stream, member->size);
        } else {
            crc = zip_crc(crc, part, size);
        }
    }
    *is_whole = member->is_deflated ? outcome == Z_STREAM_END && stream.total_out == member->size &&
                                          zip_crc(0, out, member->size) == member->crc
                                    : crc == member->crc;
    (void)inflateEnd(&stream);
    free(part);
    return outcome == Z_MEM_ERROR ? error_no_memory(error) : status;
}

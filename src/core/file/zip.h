/* Zip archives that nobody vouches for: minizip reads the directory, and zlib inflates. */
#pragma once

#include "core/collections/buffer.h"
#include "core/file/file_input.h"

typedef struct zip_member {
    size_t name_at, name_size;    /* in the listing's names */
    uint64_t offset, packed_size; /* of its bytes, which the input has */
    uint64_t size;                /* as it claims */
    uint32_t crc;
    bool is_deflated;
} zip_member;

/* A zeroed listing is empty and valid. */
typedef struct zip_listing {
    buffer members; /* zip_member */
    buffer names;
} zip_listing;

/* The members' bytes are together no more than the input's. The caller frees the listing, also after a failure. */
holdall_status zip_list(file_input *input, zip_listing *listing, holdall_error *error);
void zip_listing_free(zip_listing *listing);

/* Tells whether a member has the size and the CRC that it claims. A deflated one is unpacked to `out`, which has that
 * size; a stored one is only read. */
holdall_status zip_unpack(file_input *input, const zip_member *member, uint8_t *out, bool *is_whole,
                          holdall_error *error);

/* Goes on from the CRC of the bytes before, which is 0 for none. */
uint32_t zip_crc(uint32_t crc, const void *bytes, size_t size);

/* Makes a container's stated size and every checksum that can be found fit its bytes, so that damage gets past them. */
#pragma once

#include "core/big_endian.h"
#include "core/file/container.h"

static inline void repair_storage_checksums(uint8_t *bytes, size_t size, uint64_t index, uint64_t directory_size)
{
    directory contents = {0};
    if (directory_read(bytes + index, directory_size, 0, &contents, NULL) == HOLDALL_OK &&
        container_index_offset(&contents) == index &&
        directory_storage_count(&contents) <= (size - index) / CONTAINER_CHECKSUM_SIZE) {
        const uint8_t *storage = bytes + CONTAINER_HEADER_SIZE;
        uint8_t *checksums = bytes + size - directory_storage_count(&contents) * CONTAINER_CHECKSUM_SIZE;
        for (size_t i = 0; i < directory_storage_count(&contents); i++) {
            uint64_t storage_size = directory_storage_size(&contents, i);
            big_endian_store(checksums + i * CONTAINER_CHECKSUM_SIZE, 8, checksum_of(storage, storage_size));
            storage += storage_size + container_padding(storage_size);
        }
    }
    directory_free(&contents);
}

static inline void container_repair(uint8_t *bytes, size_t size)
{
    if (size < CONTAINER_HEADER_SIZE) return;
    big_endian_store(bytes + CONTAINER_FILE_SIZE_AT, 8, size);
    uint64_t index = big_endian_load(bytes + CONTAINER_INDEX_OFFSET_AT, 8);
    uint64_t directory_size = big_endian_load(bytes + CONTAINER_DIRECTORY_SIZE_AT, 8);
    if (index >= CONTAINER_HEADER_SIZE && index <= size && directory_size <= size - index) {
        repair_storage_checksums(bytes, size, index, directory_size);
        big_endian_store(bytes + CONTAINER_INDEX_CHECKSUM_AT, 8, checksum_of(bytes + index, size - index));
    }
    big_endian_store(bytes + CONTAINER_HEADER_CHECKSUM_AT, 8, container_header_checksum(bytes));
}

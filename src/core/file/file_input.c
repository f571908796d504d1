#include "core/file/file_input.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "core/tensor/storage.h"

enum {
    PART_SIZE = 256 << 10 /* small enough to be still in the cache for the checksum */
};

static holdall_status fail(const file_input *input, const char *reason, holdall_error *error)
{
    return error_set(error, HOLDALL_IO, "cannot read %s: %s", input->name, reason);
}

holdall_status file_input_open(const char *path, const char *name, file_input *input, holdall_error *error)
{
    *input = (file_input){.path = path, .name = name};
    const char *failure = file_open(path, false, &input->descriptor, &input->size);
    input->work.total = input->size;
    return failure ? fail(input, failure, error) : HOLDALL_OK;
}

file_input file_input_of_bytes(const void *bytes, size_t size, const char *name)
{
    return (file_input){.name = name, .size = size, .work.total = size, .descriptor = -1, .bytes = bytes};
}

void file_input_expect_random_access(file_input *input)
{
    input->is_random = true;
    file_expect_random_access(input->descriptor);
}

void file_input_close(file_input *input)
{
    file_close(input->descriptor);
    holdall_storage_release(input->mapping);
    input->descriptor = -1;
    input->mapping = NULL;
}

holdall_status file_input_require(const file_input *input, uint64_t offset, uint64_t size, holdall_error *error)
{
    if (offset <= input->size && size <= input->size - offset) return HOLDALL_OK;
    return error_set(error, HOLDALL_CORRUPT,
                     "%s is cut short at byte %" PRIu64 ": it should have %" PRIu64 " bytes from byte %" PRIu64 " on",
                     input->name, input->size, size, offset);
}

static holdall_status read_part(const file_input *input, uint64_t offset, size_t size, uint8_t *out,
                                holdall_error *error)
{
    if (input->bytes) {
        memcpy(out, input->bytes + offset, size);
        return HOLDALL_OK;
    }
    size_t done;
    const char *failure = file_read(input->descriptor, offset, out, size, &done);
    if (failure) return fail(input, failure, error);
    if (done == size) return HOLDALL_OK;
    return error_set(error, HOLDALL_CORRUPT, "%s was cut short at byte %" PRIu64 " while it was being read",
                     input->name, offset + done);
}

holdall_status file_input_read(file_input *input, uint64_t offset, size_t size, void *out, checksum *sum,
                               holdall_error *error)
{
    holdall_status status = file_input_require(input, offset, size, error);
    for (size_t done = 0; done < size && status == HOLDALL_OK; done += PART_SIZE) {
        size_t part_size = size - done < PART_SIZE ? size - done : PART_SIZE;
        uint8_t *part = (uint8_t *)out + done;
        status = read_part(input, offset + done, part_size, part, error);
        if (status != HOLDALL_OK) break;
        if (sum) checksum_add(sum, part, part_size);
        status = progress_add(&input->work, part_size, error);
    }
    return status;
}

holdall_status file_input_scan(file_input *input, uint64_t offset, uint64_t size, checksum *sum, holdall_error *error)
{
    uint8_t *scratch = malloc(size < PART_SIZE ? size + 1 : PART_SIZE); /* never 0 bytes */
    if (!scratch) return error_no_memory(error);
    holdall_status status = file_input_require(input, offset, size, error);
    for (uint64_t done = 0; done < size && status == HOLDALL_OK; done += PART_SIZE) {
        size_t part_size = size - done < PART_SIZE ? size - done : PART_SIZE;
        status = file_input_read(input, offset + done, part_size, scratch, sum, error);
    }
    free(scratch);
    return status;
}

holdall_status file_input_load(file_input *input, uint64_t offset, uint64_t size, checksum *sum,
                               holdall_storage **storage, holdall_error *error)
{
    holdall_storage *made = NULL;
    holdall_status status = file_input_require(input, offset, size, error);
    if (status == HOLDALL_OK) status = storage_new_uninitialised(size, &made, error);
    if (status == HOLDALL_OK) status = file_input_read(input, offset, size, holdall_storage_data(made), sum, error);
    if (status == HOLDALL_OK)
        *storage = made;
    else
        holdall_storage_release(made);
    return status;
}

holdall_status file_input_map(file_input *input, uint64_t offset, uint64_t size, holdall_storage **storage,
                              holdall_error *error)
{
    holdall_status status = file_input_require(input, offset, size, error);
    if (status == HOLDALL_OK && !input->mapping) {
        status = storage_map_file(input->descriptor, input->path, &input->mapping, error);
        if (status == HOLDALL_OK && input->is_random) storage_expect_random_access(input->mapping);
    }
    return status == HOLDALL_OK ? storage_new_slice(input->mapping, offset, size, true, storage, error) : status;
}

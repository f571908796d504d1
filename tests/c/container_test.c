/* The container's parser, on bytes in memory. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>
#include <xxhash.h>

#include "../container_repair.h"
#include "core/big_endian.h"

#define GRAPH "\x92\xd4\x02\x00\xd4\x02\x01"
#define DIRECTORY "\x92\x92\x03\x40\x92\x95\x00\x05\x00\x03\x01\x95\x01\x05\x00\x40\x01"

enum {
    INDEX_AT = 192,
    CHECKSUMS_AT = INDEX_AT + sizeof DIRECTORY - 1 + sizeof GRAPH - 1,
    SIZE = CHECKSUMS_AT + 16
};

static uint8_t sample[SIZE + 1]; /* two uint8 tensors: 3 ones, and 64 twos */
static holdall_error error;

static int save_sample(void **state)
{
    (void)state;
    holdall_tensor *tensors[2];
    for (int i = 0; i < 2; i++) {
        int64_t count = i ? 64 : 3;
        assert_int_equal(holdall_tensor_new(HOLDALL_UINT8, 1, &count, &tensors[i], NULL), HOLDALL_OK);
        memset(holdall_tensor_data(tensors[i]), i + 1, (size_t)count);
    }
    char path[] = "/tmp/holdall-XXXXXX";
    close(mkstemp(path));
    file_output *output;
    message_parts parts = {(const uint8_t *)GRAPH, sizeof GRAPH - 1, tensors, 2, NULL, 0};
    assert_int_equal(file_output_new(path, path, &output, NULL), HOLDALL_OK);
    assert_int_equal(container_write(output, &parts, true, NULL), HOLDALL_OK);
    assert_int_equal(file_output_progress(output)->total, SIZE);
    assert_int_equal(file_output_publish(output, NULL), HOLDALL_OK);
    file_output_free(output);
    holdall_tensor_release(tensors[0]);
    holdall_tensor_release(tensors[1]);

    file_input input;
    assert_int_equal(file_input_open(path, path, &input, NULL), HOLDALL_OK);
    assert_int_equal(input.size, SIZE);
    assert_int_equal(file_input_read(&input, 0, SIZE, sample, NULL, NULL), HOLDALL_OK);
    file_input_close(&input);
    return unlink(path);
}

static holdall_status load(const uint8_t *bytes, size_t size)
{
    file_input input = file_input_of_bytes(bytes, size, "it");
    uint64_t budget = UINT64_MAX;
    holdall_message *message = NULL;
    holdall_status status = container_read(&input, false, &budget, &message, &error);
    holdall_message_release(message);
    return status;
}

static void expect_refusal(const uint8_t *bytes, size_t size, const char *text)
{
    file_input input = file_input_of_bytes(bytes, size, "it");
    holdall_error verdict;
    assert_int_not_equal(load(bytes, size), HOLDALL_OK);
    if (!strstr(error.message, text)) fail_msg("no \"%s\" in: %s", text, error.message);
    assert_int_not_equal(container_verify(&input, &verdict), HOLDALL_OK);
    assert_string_equal(verdict.message, error.message);
}

static void a_file_has_the_documented_bytes(void **state)
{
    (void)state;
    uint8_t expected[SIZE] = "\x89holdall";
    big_endian_store(expected + 16, 4, 2);
    big_endian_store(expected + 20, 4, 1);
    big_endian_store(expected + 24, 8, SIZE);
    big_endian_store(expected + 32, 8, INDEX_AT);
    big_endian_store(expected + 40, 8, sizeof DIRECTORY - 1);
    big_endian_store(expected + 48, 8, sizeof GRAPH - 1);
    memset(expected + 64, 1, 3);
    memset(expected + 128, 2, 64);
    memcpy(expected + INDEX_AT, DIRECTORY GRAPH, CHECKSUMS_AT - INDEX_AT);
    big_endian_store(expected + CHECKSUMS_AT, 8, XXH3_64bits(expected + 64, 3));
    big_endian_store(expected + CHECKSUMS_AT + 8, 8, XXH3_64bits(expected + 128, 64));
    big_endian_store(expected + 56, 8, XXH3_64bits(expected + INDEX_AT, SIZE - INDEX_AT));
    big_endian_store(expected + 8, 8, XXH3_64bits(expected + 16, 48));
    assert_memory_equal(sample, expected, SIZE);
    assert_int_equal(load(sample, SIZE), HOLDALL_OK);
}

static void every_changed_bit_is_found(void **state)
{
    (void)state;
    for (size_t bit = 0; bit < 8 * (size_t)SIZE; bit++) {
        sample[bit / 8] ^= 1 << bit % 8;
        expect_refusal(sample, SIZE, bit < 64 ? "corrupt: it is not a holdall file" : "corrupt: it is damaged");
        sample[bit / 8] ^= 1 << bit % 8;
    }
}

static void every_wrong_length_is_found(void **state)
{
    (void)state;
    expect_refusal(sample, 0, "corrupt: it is empty");
    for (size_t size = 1; size < SIZE; size++)
        expect_refusal(sample, size, "corrupt: it is cut short at byte");
    expect_refusal(sample, SIZE + 1, "corrupt: it has trailing bytes: the value ends at byte 232 of 233");
}

static void expect_refusal_with(size_t offset, unsigned width, uint64_t number, const char *text)
{
    uint8_t bytes[SIZE];
    memcpy(bytes, sample, SIZE);
    big_endian_store(bytes + offset, width, number);
    container_repair(bytes, SIZE);
    expect_refusal(bytes, SIZE, text);
}

static void wrong_fields_under_right_checksums_are_refused(void **state)
{
    (void)state;
    expect_refusal_with(CONTAINER_VERSION_AT, 4, 3, "incompatible: it has format version 3");
    expect_refusal_with(CONTAINER_VERSION_AT, 4, 0, "impossible header");
    expect_refusal_with(CONTAINER_STATE_AT, 4, 0, "never closed");
    expect_refusal_with(CONTAINER_STATE_AT, 4, 2, "impossible header");
    for (size_t field = CONTAINER_INDEX_OFFSET_AT; field <= CONTAINER_GRAPH_SIZE_AT; field += 8) {
        expect_refusal_with(field, 8, 0, "corrupt");
        expect_refusal_with(field, 8, SIZE, "impossible header");
        expect_refusal_with(field, 8, UINT64_MAX, "impossible header");
    }
    expect_refusal_with(CONTAINER_GRAPH_SIZE_AT, 8, sizeof GRAPH, "does not fit its storages");
    expect_refusal_with(INDEX_AT + 3, 1, 65, "does not fit its storages");
}

static void repair_lets_changed_elements_pass(void **state)
{
    (void)state;
    uint8_t bytes[SIZE];
    memcpy(bytes, sample, SIZE);
    bytes[130] = 9;
    expect_refusal(bytes, SIZE, "the checksum of a storage does not match, between byte 128 and 192");
    container_repair(bytes, SIZE);
    assert_int_equal(load(bytes, SIZE), HOLDALL_OK);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_has_the_documented_bytes),
        cmocka_unit_test(every_changed_bit_is_found),
        cmocka_unit_test(every_wrong_length_is_found),
        cmocka_unit_test(wrong_fields_under_right_checksums_are_refused),
        cmocka_unit_test(repair_lets_changed_elements_pass),
    };
    return cmocka_run_group_tests(tests, save_sample, NULL);
}

/* The frame of a string, and the directory that all frames share. */
#include <malloc.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>
#include <msgpack.h>
#include <xxhash.h>

#include "core/big_endian.h"
#include "core/checksum.h"
#include "core/message/envelope.h"

#define BYTES(literal) (const uint8_t *)(literal), sizeof(literal) - 1

static holdall_error error;

static void release_all(buffer *tensors)
{
    for (size_t i = 0; i < BUFFER_COUNT(holdall_tensor *, tensors); i++)
        holdall_tensor_release(BUFFER_ITEMS(holdall_tensor *, tensors)[i]);
    buffer_free(tensors);
}

/* Reads a copy that has no byte to spare, so that a sanitizer sees any overrun. */
static holdall_status read_string(const uint8_t *bytes, size_t size, uint64_t budget)
{
    uint8_t *copy = memcpy(malloc(size + (size == 0)), bytes, size);
    envelope sections;
    buffer tensors = {0};
    holdall_status status = envelope_open(copy, size, &sections, &error);
    if (status == HOLDALL_OK) status = envelope_read_tensors(&sections, &budget, &tensors, &error);
    release_all(&tensors);
    free(copy);
    return status;
}

static void expect_refusal(const uint8_t *bytes, size_t size, const char *text)
{
    assert_int_not_equal(read_string(bytes, size, UINT64_MAX), HOLDALL_OK);
    if (!strstr(error.message, text)) fail_msg("no \"%s\" in: %s", text, error.message);
}

/* The string of one uint8 tensor that counts upwards. */
static buffer string_of_tensor(int64_t count)
{
    holdall_tensor *tensor;
    assert_int_equal(holdall_tensor_new(HOLDALL_UINT8, 1, &count, &tensor, NULL), HOLDALL_OK);
    for (int64_t i = 0; i < count; i++)
        ((uint8_t *)holdall_tensor_data(tensor))[i] = (uint8_t)i;
    message_parts parts = {BYTES("\xd4\x02\x00"), &tensor, 1, NULL, 0};
    copy_plan *plan;
    buffer string = {0};
    assert_int_equal(copy_plan_new(&parts, true, &plan, NULL), HOLDALL_OK);
    envelope_write(&parts, plan, buffer_extend(&string, envelope_size(&parts, plan)));
    copy_plan_free(plan);
    holdall_tensor_release(tensor);
    return string;
}

static void append_bin(buffer *string, const uint8_t *bytes, size_t size)
{
    uint8_t header[5] = {0xc6};
    big_endian_store(header + 1, 4, size);
    assert_true(buffer_append(string, header, sizeof header) && buffer_append(string, bytes, size));
}

/* A string with a right checksum around any directory, and storages of zeros. */
static buffer string_of_directory(const uint8_t *listing, size_t size, size_t storage_bytes)
{
    static const uint8_t zeros[64];
    buffer string = {0};
    assert_true(buffer_append(&string, BYTES("\xc9????h????????\x01\x01")));
    append_bin(&string, listing, size);
    append_bin(&string, zeros, storage_bytes);
    assert_true(buffer_append(&string, BYTES("\xc0")));
    envelope_repair(string.data, string.size);
    return string;
}

static void a_string_has_the_documented_bytes(void **state)
{
    (void)state;
    static const char rest[] = "\x02\x01"
                               "\xc4\x0a\x92\x91\x03\x91\x95\x00\x05\x00\x03\x01"
                               "\xc4\x03\x00\x01\x02"
                               "\xd4\x02\x00";
    buffer string = string_of_tensor(3);
    assert_int_equal(string.size, 14 + sizeof rest - 1);
    assert_memory_equal(string.data, "\xc9\x00\x00\x00\x1eh", 6);
    assert_int_equal(big_endian_load(string.data + 6, 8), XXH3_64bits(rest, sizeof rest - 1));
    assert_memory_equal(string.data + 14, rest, sizeof rest - 1);
    buffer_free(&string);
}

static void the_planned_size_is_one_whole_messagepack_value(void **state)
{
    (void)state;
    static const int64_t counts[] = {0, 127, 128, 255, 256, 65535, 65536};
    for (size_t i = 0; i < sizeof counts / sizeof *counts; i++) {
        buffer string = string_of_tensor(counts[i]);
        msgpack_unpacked value;
        msgpack_unpacked_init(&value);
        size_t read = 0;
        assert_int_equal(msgpack_unpack_next(&value, (char *)string.data, string.size, &read), MSGPACK_UNPACK_SUCCESS);
        assert_int_equal(read, string.size);
        assert_int_equal(read_string(string.data, string.size, UINT64_MAX), HOLDALL_OK);
        msgpack_unpacked_destroy(&value);
        buffer_free(&string);
    }
}

static void the_checksum_is_the_same_at_once_and_in_parts(void **state)
{
    (void)state;
    buffer string = string_of_tensor(5000);
    checksum *sum = checksum_new();
    for (size_t size = 0; size < 5000; size += 1 + size / 16) {
        checksum_add(sum, string.data, size / 3);
        checksum_add(sum, string.data + size / 3, size - size / 3);
        assert_int_equal(checksum_finish(sum), XXH3_64bits(string.data, size));
        assert_int_equal(checksum_of(string.data, size), XXH3_64bits(string.data, size));
    }
    checksum_free(sum);
    buffer_free(&string);
}

static void errors_say_what_the_bytes_look_like(void **state)
{
    (void)state;
    buffer string = string_of_tensor(3);
    size_t size = string.size;
    expect_refusal(string.data, 0, "corrupt: the input is empty");
    for (size_t cut = 1; cut < size; cut++)
        expect_refusal(string.data, cut, "corrupt: the input is cut short at byte");
    expect_refusal(BYTES("return { 1, 2, 3, 4, 5 }"), "not what holdall.encode writes: it has 0x72 at byte 0");
    assert_true(buffer_append(&string, "\n", 1));
    expect_refusal(string.data, size + 1, "trailing bytes: the value ends at byte 36 of 37");
    string.data[14] = 3;
    expect_refusal(string.data, size, "checksum");
    envelope_repair(string.data, size);
    expect_refusal(string.data, size, "incompatible: the input has format version 3");
    buffer_free(&string);
}

static void every_changed_bit_is_found(void **state)
{
    (void)state;
    buffer string = string_of_tensor(300);
    for (size_t bit = 0; bit < 8 * string.size; bit++) {
        string.data[bit / 8] ^= 1 << bit % 8;
        assert_int_equal(read_string(string.data, string.size, UINT64_MAX), HOLDALL_CORRUPT);
        string.data[bit / 8] ^= 1 << bit % 8;
    }
    buffer_free(&string);
}

static void a_wrong_directory_under_a_right_checksum_is_refused(void **state)
{
    (void)state;
    static const struct {
        const uint8_t *listing;
        size_t size;
        const char *text;
    } cases[] = {
        {BYTES(""), "no bytes, at byte 21"},
        {BYTES("\x91\x90"), "a malformed start"},
        {BYTES("\x92\x01\x90"), "no list of sizes"},
        {BYTES("\x92\xdd\xff\xff\xff\xff\x90"), "no list of sizes"},
        {BYTES("\x92\x91\xff\x90"), "an impossible size of a storage, at byte 23"},
        {BYTES("\x92\x92\x08\xcf\x7f\xff\xff\xff\xff\xff\xff\xff\x90"), "an impossible size"},
        {BYTES("\x92\x91\x08\xc0"), "no list of views"},
        {BYTES("\x92\x90\x90"), "is empty"},
        {BYTES("\x92\x92\x08\x00\x91\x93\x00\x05\x00"), "a storage with no view"},
        {BYTES("\x92\x91\x08\x91\x94\x00\x05\x00\x01"), "a malformed view, at byte 25"},
        {BYTES("\x92\x91\x08\x91\x93\x00\x05\xc0"), "a malformed view"},
        {BYTES("\x92\x91\x08\x91\x93\x01\x05\x00"), "a view of no storage"},
        {BYTES("\x92\x91\x08\x91\x93\x00\x11\x00"), "an unknown dtype"},
        {BYTES("\x92\x91\x08\x91\x93\x00\x05\x00\x00"), "trailing bytes, at byte 29"},
        {BYTES("\x92\x91\x09\x91\x93\x00\x05\x00"), "lists 9 bytes of storages, and 8 follow"},
        {BYTES("\x92\x91\x08\x91\x93\x00\x05\x08"), "corrupt: view 0"},         /* past the end */
        {BYTES("\x92\x91\x08\x91\x93\x00\x05\xff"), "corrupt: view 0"},         /* before the start */
        {BYTES("\x92\x91\x08\x91\x93\x00\x0d\x02"), "corrupt: view 0"},         /* misaligned */
        {BYTES("\x92\x91\x08\x91\x95\x00\x05\x00\x02\xff"), "corrupt: view 0"}, /* runs backwards out of it */
        {BYTES("\x92\x91\x08\x91\x95\x00\x05\x00\xff\x01"), "corrupt: view 0"}, /* a negative size */
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        buffer string = string_of_directory(cases[i].listing, cases[i].size, 8);
        expect_refusal(string.data, string.size, cases[i].text);
        buffer_free(&string);
    }
}

static void the_budget_is_checked_before_a_storage_is_made(void **state)
{
    (void)state;
    buffer string = string_of_tensor(10000);
    assert_int_equal(read_string(string.data, string.size, 10000), HOLDALL_TOO_LARGE);
    assert_int_equal(read_string(string.data, string.size, 11000), HOLDALL_OK);
    buffer_free(&string);
}

static size_t bytes_in_use(void)
{
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

/* An empty storage with an empty view is the most that a byte of input can ask for. */
static void tiny_tensors_take_no_more_than_is_charged_or_128_times_their_bytes(void **state)
{
    (void)state;
    if (getenv("HOLDALL_SANITIZED")) skip(); /* its allocator keeps no such count */
    directory contents = {0};
    for (size_t i = 0; i < 128; i++)
        assert_true(
            buffer_append(&contents.storage_sizes, &(uint64_t){0}, sizeof(uint64_t)) &&
            directory_add_view(&contents, (directory_view){.storage = i, .rank = 1}, &(int64_t){0}, &(int64_t){0}));
    directory_measure(&contents);
    uint8_t listing[1024];
    directory_write(&contents, listing);
    buffer string = string_of_directory(listing, contents.written_size, 0), tensors = {0};
    directory_free(&contents);

    envelope sections;
    uint64_t budget = 128 * string.size;
    size_t before = bytes_in_use();
    assert_int_equal(envelope_open(string.data, string.size, &sections, NULL), HOLDALL_OK);
    assert_int_equal(envelope_read_tensors(&sections, &budget, &tensors, NULL), HOLDALL_OK);
    assert_in_range(bytes_in_use() - before, 1, 128 * string.size - budget);
    assert_int_equal(envelope_read_directory(&sections, &contents, NULL), HOLDALL_OK);
    assert_in_range(bytes_in_use() - before, 1, 128 * string.size);
    directory_free(&contents);
    release_all(&tensors);
    buffer_free(&string);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_string_has_the_documented_bytes),
        cmocka_unit_test(the_planned_size_is_one_whole_messagepack_value),
        cmocka_unit_test(the_checksum_is_the_same_at_once_and_in_parts),
        cmocka_unit_test(errors_say_what_the_bytes_look_like),
        cmocka_unit_test(every_changed_bit_is_found),
        cmocka_unit_test(a_wrong_directory_under_a_right_checksum_is_refused),
        cmocka_unit_test(the_budget_is_checked_before_a_storage_is_made),
        cmocka_unit_test(tiny_tensors_take_no_more_than_is_charged_or_128_times_their_bytes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* The buffer and the two maps. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "core/collections/address_map.h"
#include "core/os/pages.h"

enum {
    COUNT = 5000
};

static void a_buffer_keeps_its_items_as_it_grows(void **state)
{
    (void)state;
    buffer items = {0};
    assert_true(buffer_append(&items, NULL, 0));
    for (int i = 0; i < COUNT; i++)
        assert_true(buffer_append(&items, &i, sizeof i));
    assert_int_equal(BUFFER_COUNT(int, &items), COUNT);
    for (int i = 0; i < COUNT; i++)
        assert_int_equal(BUFFER_ITEMS(int, &items)[i], i);
    buffer_free(&items);
    assert_true(!items.data && items.size == 0 && items.capacity == 0);
}

static void a_buffer_keeps_its_items_as_it_becomes_a_mapping_and_moves(void **state)
{
    (void)state;
    buffer items = {0};
    const uint32_t count = PAGES_WORTH_HUGE + 1;
    for (uint32_t i = 0; i < count; i++)
        assert_true(buffer_append(&items, &i, sizeof i));
    assert_true(buffer_grow(&items, 1, 1));
    assert_false(buffer_reserve(&items, PTRDIFF_MAX / 2));
    uint32_t wrong = 0;
    for (uint32_t i = 0; i < count; i++)
        wrong += BUFFER_ITEMS(uint32_t, &items)[i] != i;
    assert_int_equal(wrong, 0);
    buffer_free(&items);
}

static void a_ceiling_limits_spare_room_and_never_the_request(void **state)
{
    (void)state;
    buffer bytes = {0};
    assert_true(buffer_grow(&bytes, 10, 20));
    assert_int_equal(bytes.capacity, 20);
    assert_true(buffer_grow(&bytes, 30, 20));
    assert_int_equal(bytes.capacity, 30);
    buffer_free(&bytes);
}

static void a_size_that_would_overflow_changes_nothing(void **state)
{
    (void)state;
    buffer bytes = {0};
    assert_true(buffer_append(&bytes, "kept", 4));
    buffer before = bytes;
    assert_null(buffer_extend(&bytes, SIZE_MAX - 1));
    assert_false(buffer_reserve(&bytes, PTRDIFF_MAX));
    assert_memory_equal(&bytes, &before, sizeof bytes);
    buffer_free(&bytes);
}

static identity_entry *find(identity_map *map, uint64_t key)
{
    assert_true(identity_map_reserve(map));
    return identity_map_find(map, key);
}

static void a_map_finds_keys_of_any_spacing_until_it_is_cleared(void **state)
{
    (void)state;
    identity_map map = {0};
    for (unsigned shift = 0; shift <= 48; shift += 4) {
        for (uint64_t i = 0; i < COUNT; i++) {
            identity_entry *entry = find(&map, i << shift);
            assert_false(identity_map_holds(&map, entry));
            identity_map_fill(&map, entry, i << shift, (uint32_t)i);
        }
        for (uint64_t i = 0; i < COUNT; i++) {
            const identity_entry *entry = find(&map, i << shift);
            assert_true(identity_map_holds(&map, entry));
            assert_int_equal(entry->number, i);
        }
        identity_map_clear(&map);
    }
    identity_map_free(&map);
}

static void old_keys_stay_gone_when_the_generation_wraps(void **state)
{
    (void)state;
    identity_map map = {0};
    identity_map_fill(&map, find(&map, 16), 16, 1);
    map.generation = UINT32_MAX;
    for (uint64_t key = 32; key <= 64; key += 16) {
        identity_map_fill(&map, find(&map, key), key, 2);
        identity_map_clear(&map);
        assert_false(identity_map_holds(&map, find(&map, 16)));
    }
    identity_map_free(&map);
}

static void every_address_has_a_slot_of_its_own_until_the_map_is_cleared(void **state)
{
    (void)state;
    const uint64_t first = UINT64_C(0x7f0000000008), spacings[] = {64, 72, 8192, UINT64_C(1) << 30};
    address_map map = {0};
    for (size_t s = 0; s < sizeof spacings / sizeof *spacings; s++) {
        for (uint32_t i = 0; i < 3000; i++) {
            uint32_t *slot = address_map_slot(&map, first + i * spacings[s]);
            assert_int_equal(*slot, 0);
            *slot = i + 1;
        }
        for (uint32_t i = 0; i < 3000; i++)
            assert_int_equal(*address_map_slot(&map, first + i * spacings[s]), i + 1);
        address_map_clear(&map);
    }
    address_map_free(&map);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_buffer_keeps_its_items_as_it_grows),
        cmocka_unit_test(a_buffer_keeps_its_items_as_it_becomes_a_mapping_and_moves),
        cmocka_unit_test(a_ceiling_limits_spare_room_and_never_the_request),
        cmocka_unit_test(a_size_that_would_overflow_changes_nothing),
        cmocka_unit_test(a_map_finds_keys_of_any_spacing_until_it_is_cleared),
        cmocka_unit_test(every_address_has_a_slot_of_its_own_until_the_map_is_cleared),
        cmocka_unit_test(old_keys_stay_gone_when_the_generation_wraps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

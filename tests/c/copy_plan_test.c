/* Compaction against an oracle that visits every byte of every element. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include <cmocka.h>

#include "core/message/copy_plan.h"

enum {
    MAX_VIEWS = 8,
    MAX_RANK = 6,
    STORAGE_SIZE = 8192,
    ROUNDS = 3000,
    UNREACHED = -1
};

static uint64_t seed;

/* From `low` to `high`, both included. */
static int64_t pick(int64_t low, int64_t high)
{
    seed = seed * 6364136223846793005U + 1442695040888963407U;
    return low + (int64_t)((seed >> 33) % (uint64_t)(high - low + 1));
}

/* Views */

typedef struct view {
    holdall_dtype dtype;
    int rank;
    int64_t offset, shape[MAX_RANK], strides[MAX_RANK]; /* all in elements */
} view;

static holdall_dtype any_dtype(void)
{
    static const holdall_dtype dtypes[] = {HOLDALL_UINT8, HOLDALL_INT16, HOLDALL_FLOAT32, HOLDALL_FLOAT64,
                                           HOLDALL_COMPLEX128};
    return dtypes[pick(0, 4)];
}

static view row_major(int rank, int64_t longest)
{
    view whole = {.dtype = any_dtype(), .rank = rank, .offset = pick(0, 20)};
    for (int64_t i = rank - 1, stride = 1; i >= 0; stride *= whole.shape[i--]) {
        whole.shape[i] = pick(1, longest);
        whole.strides[i] = stride;
    }
    return whole;
}

static view narrowed(view part, int dimension, int64_t first, int64_t length)
{
    part.offset += first * part.strides[dimension];
    part.shape[dimension] = length;
    return part;
}

static view sliced(view part, int dimension)
{
    int64_t first = pick(0, part.shape[dimension] - 1), step = pick(1, 3);
    part = narrowed(part, dimension, first, pick(1, (part.shape[dimension] - 1 - first) / step + 1));
    part.strides[dimension] *= step;
    return part;
}

static view block_of(view part)
{
    for (int i = 0; i < part.rank; i++)
        part = sliced(part, i);
    return part;
}

static view with_dimension(view part, int64_t size, int64_t stride)
{
    part.shape[part.rank] = size;
    part.strides[part.rank++] = stride;
    return part;
}

static view windows_over(view part, int dimension)
{
    int64_t size = pick(1, part.shape[dimension]), step = pick(1, 4), stride = part.strides[dimension];
    part.shape[dimension] = (part.shape[dimension] - size) / step + 1;
    part.strides[dimension] *= step;
    return with_dimension(part, size, stride);
}

/* The same elements: repeated by a stride of 0, transposed and reversed. */
static view disguised(view part)
{
    if (pick(0, 3) == 0) part = with_dimension(part, pick(1, 3), 0);
    for (int i = 0; i < part.rank; i++) {
        int other = (int)pick(i, part.rank - 1);
        int64_t size = part.shape[other], stride = part.strides[other];
        part.shape[other] = part.shape[i];
        part.strides[other] = part.strides[i];
        bool reversed = pick(0, 2) == 0;
        if (reversed) part.offset += (size - 1) * stride;
        part.shape[i] = size;
        part.strides[i] = reversed ? -stride : stride;
    }
    return part;
}

/* The oracle */

typedef struct scene {
    holdall_storage *storage;
    holdall_tensor *tensors[MAX_VIEWS];
    size_t count;
} scene;

/* Leaves out a view that does not fit. */
static bool add(scene *views, view part)
{
    size_t offset = (size_t)part.offset * holdall_dtype_size(part.dtype);
    bool fits = holdall_tensor_new_view(views->storage, part.dtype, offset, part.rank, part.shape, part.strides,
                                        &views->tensors[views->count], NULL) == HOLDALL_OK;
    views->count += fits;
    return fits;
}

static int64_t offset_of_element(const holdall_tensor *tensor, int64_t number)
{
    int64_t elements = 0;
    for (int i = holdall_tensor_rank(tensor) - 1; i >= 0; number /= holdall_tensor_shape(tensor)[i--])
        elements += number % holdall_tensor_shape(tensor)[i] * holdall_tensor_strides(tensor)[i];
    return (int64_t)holdall_tensor_offset(tensor) +
           elements * (int64_t)holdall_dtype_size(holdall_tensor_dtype(tensor));
}

/* Reads the planned storage in parts of awkward sizes. */
static holdall_status stream_storage(void *plan, size_t index, uint64_t size, holdall_storage **storage,
                                     holdall_error *error)
{
    assert_int_equal(holdall_storage_new(size, storage, error), HOLDALL_OK);
    uint8_t part[100], *out = holdall_storage_data(*storage);
    copy_plan_stream stream;
    copy_plan_stream_start(&stream, plan, index);
    size_t done = 0, room, got;
    do {
        room = (size_t)pick(1, sizeof part);
        got = copy_plan_stream_read(&stream, part, room);
        assert_true(done + got <= size);
        memcpy(out + done, part, got);
        done += got;
    } while (got == room);
    assert_int_equal(done, size);
    return HOLDALL_OK;
}

/* Which byte became which. */
typedef struct moves {
    int16_t to[STORAGE_SIZE], from[STORAGE_SIZE];
    size_t reached;
} moves;

static void follow_bytes(const holdall_tensor *old, const holdall_tensor *new, moves *seen)
{
    const uint8_t *old_bytes = holdall_storage_data(holdall_tensor_storage(old));
    const uint8_t *new_bytes = holdall_storage_data(holdall_tensor_storage(new));
    int64_t size = (int64_t)holdall_dtype_size(holdall_tensor_dtype(old));
    assert_int_equal(holdall_tensor_count(new), holdall_tensor_count(old));
    for (int64_t number = 0; number < holdall_tensor_count(old); number++) {
        int64_t from = offset_of_element(old, number), to = offset_of_element(new, number);
        assert_int_equal(to % size, 0);
        for (int64_t end = from + size; from < end; from++, to++) {
            if (seen->to[from] == UNREACHED && seen->from[to] == UNREACHED) {
                seen->to[from] = (int16_t)to;
                seen->from[to] = (int16_t)from;
                seen->reached++;
            }
            if (seen->to[from] != to || old_bytes[from] != new_bytes[to]) fail_msg("byte %d went astray", (int)from);
        }
    }
}

/* Checks values, overlaps and alignment, releases the views, and returns the number of bytes written in vain. */
static size_t check_and_clear(scene *views)
{
    static moves seen;
    memset(&seen, UNREACHED, sizeof seen);
    seen.reached = 0;
    copy_plan *plan;
    buffer copies = {0};
    assert_int_equal(
        copy_plan_new(&(message_parts){.tensors = views->tensors, .tensor_count = views->count}, true, &plan, NULL),
        HOLDALL_OK);
    size_t written = copy_plan_storage_bytes(plan);
    assert_true(written <= STORAGE_SIZE);
    assert_int_equal(directory_storage_count(copy_plan_directory(plan)), views->count > 0);
    assert_int_equal(directory_make_tensors(copy_plan_directory(plan), stream_storage, plan, &copies, NULL),
                     HOLDALL_OK);
    for (size_t i = 0; i < views->count; i++) {
        holdall_tensor *copy = BUFFER_ITEMS(holdall_tensor *, &copies)[i];
        follow_bytes(views->tensors[i], copy, &seen);
        holdall_tensor_release(copy);
        holdall_tensor_release(views->tensors[i]);
    }
    views->count = 0;
    buffer_free(&copies);
    copy_plan_free(plan);
    return written - seen.reached;
}

/* Tries many scenes of one family. `padding` is what each view after the first may add. */
static void check_family(void (*compose)(scene *), size_t padding)
{
    scene views = {0};
    seed = 1;
    assert_int_equal(holdall_storage_new(STORAGE_SIZE, &views.storage, NULL), HOLDALL_OK);
    for (int i = 0; i < STORAGE_SIZE; i++)
        ((uint8_t *)holdall_storage_data(views.storage))[i] = (uint8_t)pick(1, 255);
    for (int round = 0; round < ROUNDS; round++) {
        compose(&views);
        assert_true(views.count > 0);
        size_t allowed = padding == SIZE_MAX ? SIZE_MAX : padding * (views.count - 1), wasted = check_and_clear(&views);
        if (wasted > allowed) fail_msg("round %d wrote %zu bytes that no view reaches", round, wasted);
    }
    holdall_storage_release(views.storage);
}

#define FAMILY(name, padding)                                                                                          \
    static void compose_##name(scene *views);                                                                          \
    static void name(void **state)                                                                                     \
    {                                                                                                                  \
        (void)state;                                                                                                   \
        check_family(compose_##name, padding);                                                                         \
    }                                                                                                                  \
    static void compose_##name(scene *views)

FAMILY(a_block_and_its_transposes_take_only_their_elements, 0)
{
    view block = block_of(row_major((int)pick(0, 3), 7));
    for (int64_t i = pick(1, 3); i > 0; i--)
        add(views, disguised(block));
}

FAMILY(sliding_windows_take_each_element_once, 0)
{
    view windows = windows_over(block_of(row_major(2, 20)), 0);
    add(views, disguised(pick(0, 1) ? windows_over(windows, 1) : windows));
}

/* Cuts one dimension into bands, and takes a block from some of them. */
static void add_bands(scene *views, view whole, int dimension)
{
    int64_t first = pick(0, whole.shape[dimension] - 1);
    while (first < whole.shape[dimension] && views->count < MAX_VIEWS) {
        int64_t length = pick(1, (whole.shape[dimension] - first + 1) / 2);
        view block = block_of(narrowed(whole, dimension, first, length));
        add(views, disguised(pick(0, 2) ? block : windows_over(block, (int)pick(0, whole.rank - 1))));
        first += length + pick(0, 4);
    }
}

FAMILY(rows_take_nothing_from_between_them, 0)
{
    add_bands(views, row_major(2, 20), 0);
}

FAMILY(parts_of_columns_take_nothing_from_between_them, 0)
{
    add_bands(views, row_major(2, 20), 1);
}

FAMILY(blocks_in_different_slabs_take_nothing_from_between_them, 0)
{
    add_bands(views, row_major(3, 7), (int)pick(0, 2));
}

FAMILY(overlapping_ranges_of_columns_take_each_column_once, 0)
{
    view whole = row_major((int)pick(2, 3), 7);
    int last = whole.rank - 1;
    for (int64_t i = pick(1, 4); i > 0; i--) {
        int64_t first = pick(0, whole.shape[last] - 1);
        add(views, disguised(narrowed(whole, last, first, pick(1, whole.shape[last] - first))));
    }
}

FAMILY(fields_of_records_take_their_bytes_and_stay_aligned, 15)
{
    int64_t record_size = 16 * pick(1, 8), records = pick(1, 50);
    for (int64_t at = 0; at < record_size; at += 16) {
        view field = {.dtype = any_dtype()};
        int64_t size = (int64_t)holdall_dtype_size(field.dtype);
        field.offset = at / size + pick(0, 16 / size - 1);
        add(views, disguised(with_dimension(field, records, record_size / size)));
    }
}

FAMILY(empty_tensors_take_nothing, 0)
{
    view whole = row_major(2, 20);
    add(views, narrowed(block_of(whole), (int)pick(0, 1), 0, 0));
    if (pick(0, 1)) add(views, block_of(whole));
}

FAMILY(any_blocks_of_one_tensor_keep_their_values_and_overlaps, SIZE_MAX)
{
    view whole = row_major((int)pick(1, 3), 7);
    for (int64_t i = pick(2, MAX_VIEWS); i > 0; i--)
        add(views, disguised(block_of(whole)));
}

FAMILY(any_views_of_any_dtypes_keep_their_values_and_overlaps, SIZE_MAX)
{
    int64_t pitch = 16 * pick(1, 20), edge = pick(0, 1) * (STORAGE_SIZE - 600);
    for (size_t count = (size_t)pick(1, MAX_VIEWS); views->count < count;) {
        view part = {.dtype = any_dtype()};
        int64_t size = (int64_t)holdall_dtype_size(part.dtype);
        part.offset = (edge + pick(0, 600)) / size;
        for (int64_t i = pick(0, 3); i > 0; i--)
            part = with_dimension(part, pick(1, 5), pick(0, 2) * pitch / size + (pick(0, 1) ? pick(-3, 3) : 0));
        add(views, disguised(part));
    }
}

/* Particular cases */

static copy_plan *plan_of(const scene *views, bool compact)
{
    copy_plan *plan;
    message_parts parts = {.tensors = views->tensors, .tensor_count = views->count};
    assert_int_equal(copy_plan_new(&parts, compact, &plan, NULL), HOLDALL_OK);
    return plan;
}

static uint64_t planned_bytes(const scene *views, bool compact)
{
    copy_plan *plan = plan_of(views, compact);
    uint64_t size = copy_plan_storage_bytes(plan);
    copy_plan_free(plan);
    return size;
}

static void clear(scene *views)
{
    while (views->count > 0)
        holdall_tensor_release(views->tensors[--views->count]);
    holdall_storage_release(views->storage);
}

static void a_storage_is_whole_if_it_is_bare_or_compaction_is_off(void **state)
{
    (void)state;
    scene views = {0};
    assert_int_equal(holdall_storage_new(800, &views.storage, NULL), HOLDALL_OK);
    add(&views, (view){HOLDALL_FLOAT64, 1, 3, {10}, {10}});
    assert_int_equal(planned_bytes(&views, true), 80);
    assert_int_equal(planned_bytes(&views, false), 800);

    add(&views, (view){HOLDALL_FLOAT64, 1, 0, {100}, {1}});
    copy_plan *plan = plan_of(&views, true);
    const directory_view *bare = &BUFFER_ITEMS(directory_view, &copy_plan_directory(plan)->views)[1];
    assert_int_equal(copy_plan_storage_bytes(plan), 800);
    assert_int_equal(bare->offset, 0);
    assert_int_equal(directory_dimensions(copy_plan_directory(plan), bare)[1], 1);
    copy_plan_free(plan);
    clear(&views);
}

static void planning_neither_reads_nor_counts_through_elements(void **state)
{
    (void)state;
    int64_t side = 1 << 16;
    size_t size = (size_t)(side * side);
    void *forbidden = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    assert_ptr_not_equal(forbidden, MAP_FAILED);
    scene views = {0};
    assert_int_equal(holdall_storage_wrap(forbidden, size, NULL, NULL, &views.storage, NULL), HOLDALL_OK);
    add(&views, (view){HOLDALL_UINT8, 3, 0, {side, side / 2, side}, {side, 1, 0}});
    add(&views, (view){HOLDALL_UINT8, 1, side - 7, {side}, {side}});
    assert_int_equal(planned_bytes(&views, true), size / 2 + (size_t)side);
    clear(&views);
    munmap(forbidden, size);
}

static void storages_are_numbered_by_their_first_views(void **state)
{
    (void)state;
    holdall_tensor *made[3];
    for (int i = 0; i < 3; i++)
        assert_int_equal(holdall_tensor_new(HOLDALL_UINT8, 1, (int64_t[]){i + 1}, &made[i], NULL), HOLDALL_OK);
    copy_plan *plan = plan_of(&(scene){.tensors = {made[1], made[2], made[1], made[0]}, .count = 4}, true);
    static const uint64_t sizes[] = {2, 3, 1};
    assert_int_equal(directory_storage_count(copy_plan_directory(plan)), 3);
    assert_memory_equal(copy_plan_directory(plan)->storage_sizes.data, sizes, sizeof sizes);
    copy_plan_free(plan);
    for (int i = 0; i < 3; i++)
        holdall_tensor_release(made[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_block_and_its_transposes_take_only_their_elements),
        cmocka_unit_test(sliding_windows_take_each_element_once),
        cmocka_unit_test(rows_take_nothing_from_between_them),
        cmocka_unit_test(parts_of_columns_take_nothing_from_between_them),
        cmocka_unit_test(blocks_in_different_slabs_take_nothing_from_between_them),
        cmocka_unit_test(overlapping_ranges_of_columns_take_each_column_once),
        cmocka_unit_test(fields_of_records_take_their_bytes_and_stay_aligned),
        cmocka_unit_test(empty_tensors_take_nothing),
        cmocka_unit_test(any_blocks_of_one_tensor_keep_their_values_and_overlaps),
        cmocka_unit_test(any_views_of_any_dtypes_keep_their_values_and_overlaps),
        cmocka_unit_test(a_storage_is_whole_if_it_is_bare_or_compaction_is_off),
        cmocka_unit_test(planning_neither_reads_nor_counts_through_elements),
        cmocka_unit_test(storages_are_numbered_by_their_first_views),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* The two innermost axes make a plane, which goes tile by tile: gathered in the source's order, converted, and
 * scattered in the target's. A step that has nothing to do is left out. */
#include "core/tensor/transfer.h"

#include <stdlib.h>
#include <string.h>

#include "core/compiler.h"
#include "core/tensor/conversion.h"
#include "core/tensor/transposition.h"

enum {
    TILE_BYTES = 16 << 10, /* stays in the first cache */
    TILE_SIDE = 64,
    SHORT_ROW = 8, /* elements that are not worth a loop of their own */
    TINY_PLANE = 24,
    PICKS_AHEAD = 16
};

typedef struct axis {
    int64_t count;
    int64_t to, from; /* steps, in bytes */
} axis;

typedef struct plan {
    holdall_dtype to_dtype, from_dtype;
    int64_t to_size, from_size;
    bool transposes; /* the first axis is the target's densest, and not the source's */
    int64_t tile_width, tile_height;
    int rank;
    axis axes[HOLDALL_MAX_RANK + 2]; /* innermost first */
} plan;

/* Rows of elements in memory. */
typedef struct grid {
    uint8_t *at;
    int64_t across, down; /* steps, in bytes */
    const int64_t *picks; /* if not null, the offsets of the rows */
} grid;

static int64_t least(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

/* Planning */

static void insert_axis(plan *order, int place, axis added)
{
    for (int i = order->rank++; i > place; i--)
        order->axes[i] = order->axes[i - 1];
    order->axes[place] = added;
}

static axis remove_axis(plan *order, int place)
{
    axis removed = order->axes[place];
    for (int i = place + 1; i < order->rank; i++)
        order->axes[i - 1] = order->axes[i];
    order->rank--;
    return removed;
}

/* Puts the target's densest axes first. Returns false if it may overlap itself, so that the order matters. */
static bool sort_axes(plan *order)
{
    for (int i = 1; i < order->rank; i++) {
        int place = i;
        while (place > 0 && llabs(order->axes[place - 1].to) > llabs(order->axes[i].to))
            place--;
        if (place < i) insert_axis(order, place, remove_axis(order, i));
    }
    int64_t reach = order->to_size;
    for (int i = 0; i < order->rank; i++) {
        if (llabs(order->axes[i].to) < reach) return false;
        reach += llabs(order->axes[i].to) * (order->axes[i].count - 1);
    }
    return true;
}

/* In row-major order, without the picked dimension and those along which nothing changes. */
static void list_axes(plan *order, const holdall_tensor *to, const transfer_source *from)
{
    const int64_t *shape = holdall_tensor_shape(to), *strides = holdall_tensor_strides(to);
    order->rank = 0;
    for (int i = holdall_tensor_rank(to) - 1; i >= 0; i--) {
        if (shape[i] == 1 || (strides[i] == 0 && from->strides[i] == 0) || (from->picks && i == from->dimension))
            continue;
        order->axes[order->rank++] = (axis){shape[i], strides[i] * order->to_size, from->strides[i] * order->from_size};
    }
}

/* Joins the axes that continue one another on both sides. */
static void merge_axes(plan *order)
{
    for (int i = order->rank - 1; i > 0; i--) {
        axis *inner = &order->axes[i - 1], outer = order->axes[i];
        if (outer.to == inner->to * inner->count && outer.from == inner->from * inner->count)
            inner->count *= remove_axis(order, i).count;
    }
}

/* It is the source's densest, unless that is the first. But a batch of tiny planes goes along its longest axis. */
static void choose_second_axis(plan *order)
{
    const axis *axes = order->axes;
    int densest = 0, longest = 1;
    for (int i = 1; i < order->rank; i++) {
        if (axes[i].from != 0 && llabs(axes[i].from) < llabs(axes[densest].from)) densest = i;
        if (axes[i].count > axes[longest].count) longest = i;
    }
    int second = densest > 0 ? densest : 1;
    if (axes[0].count * axes[second].count < TINY_PLANE) second = longest;
    order->transposes = densest > 0;
    if (second > 1) insert_axis(order, 1, remove_axis(order, second));
}

static void choose_plane(plan *order, const holdall_tensor *to, const transfer_source *from)
{
    axis single = {1, order->to_size, order->from_size};
    list_axes(order, to, from);
    bool is_any_order = sort_axes(order);
    if (!is_any_order) list_axes(order, to, from);
    merge_axes(order);
    if (order->rank == 0) insert_axis(order, 0, single);
    if (from->picks) {
        axis picked = {holdall_tensor_shape(to)[from->dimension],
                       holdall_tensor_strides(to)[from->dimension] * order->to_size, 0};
        if (picked.count > 1 && llabs(picked.to) < llabs(order->axes[0].to)) insert_axis(order, 0, single);
        insert_axis(order, 1, picked);
    } else if (is_any_order && order->rank > 1) {
        choose_second_axis(order);
    } else {
        insert_axis(order, 1, single);
    }
}

static bool needs_tiles(const plan *order)
{
    return order->transposes || order->to_dtype != order->from_dtype;
}

static void choose_tiles(plan *order)
{
    int64_t width = order->axes[0].count, height = order->axes[1].count;
    int64_t room = TILE_BYTES / (order->to_size > order->from_size ? order->to_size : order->from_size);
    order->tile_width = least(width, order->transposes ? room / least(height, TILE_SIDE) : room);
    order->tile_height = least(height, room / order->tile_width);
}

/* Moving bytes */

/* An item is one `piece`, or its first and last piece cover it. A constant piece needs no call to memcpy. */
static ALWAYS_INLINE void move_item(uint8_t *to, const uint8_t *from, size_t size, size_t piece)
{
    memcpy(to, from, piece);
    if (size != piece) memcpy(to + size - piece, from + size - piece, piece);
}

static ALWAYS_INLINE void move_each(uint8_t *to, int64_t to_step, const uint8_t *from, int64_t from_step,
                                    const int64_t *picks, int64_t count, size_t size, size_t piece)
{
    if (!picks) {
#pragma GCC unroll 4
        for (int64_t i = 0; i < count; i++)
            move_item(to + i * to_step, from + i * from_step, size, piece);
        return;
    }
    for (int64_t i = 0; i < count; i++) {
        if (i + PICKS_AHEAD < count) __builtin_prefetch(from + picks[i + PICKS_AHEAD]);
        move_item(to + i * to_step, from + picks[i], size, piece);
    }
}

/* Moves items of any size, each an element or a whole row. */
static void move_items(uint8_t *to, int64_t to_step, const uint8_t *from, int64_t from_step, const int64_t *picks,
                       int64_t count, int64_t size)
{
#define MOVE_EACH(size, piece) move_each(to, to_step, from, from_step, picks, count, (size_t)(size), (size_t)(piece))
    switch (size) {
    case 1: MOVE_EACH(1, 1); break;
    case 2: MOVE_EACH(2, 2); break;
    case 3: MOVE_EACH(3, 2); break;
    case 4: MOVE_EACH(4, 4); break;
    case 8: MOVE_EACH(8, 8); break;
    default:
        if (size < 8)
            MOVE_EACH(size, 4);
        else if (size <= 16)
            MOVE_EACH(size, 8);
        else if (size <= 32)
            MOVE_EACH(size, 16);
        else if (size <= 64)
            MOVE_EACH(size, 32);
        else
            MOVE_EACH(size, size);
    }
}

static void repeat(uint8_t *to, const uint8_t *pattern, int64_t count, int64_t size)
{
    int64_t total = count * size, block;
    memcpy(to, pattern, (size_t)size);
    for (int64_t done = size; done < total; done += block) {
        block = least(least(done, TILE_BYTES), total - done);
        memcpy(to + done, to, (size_t)block);
    }
}

static uint8_t *row_of(grid rows, int64_t row)
{
    return rows.at + (rows.picks ? rows.picks[row] : row * rows.down);
}

static void move_rows(grid to, grid from, int64_t width, int64_t height, int64_t size)
{
    if (to.across == size && from.across == size) {
        move_items(to.at, to.down, from.at, from.down, from.picks, height, width * size);
        return;
    }
    for (int64_t row = 0; row < height; row++) {
        if (to.across == size && from.across == 0 && width > SHORT_ROW)
            repeat(row_of(to, row), row_of(from, row), width, size);
        else
            move_items(row_of(to, row), to.across, row_of(from, row), from.across, NULL, width, size);
    }
}

/* Tiles */

static grid flipped(grid rows)
{
    return (grid){rows.at, rows.down, rows.across, NULL};
}

static grid dense(uint8_t *at, int64_t width, int64_t size)
{
    return (grid){at, size, width * size, NULL};
}

static bool is_dense(grid rows, int64_t width, int64_t height, int64_t size)
{
    return !rows.picks && rows.across == size && (height == 1 || rows.down == width * size);
}

/* `from` is dense. */
static void scatter(const plan *order, grid to, grid from, int64_t width, int64_t height)
{
    int64_t size = order->to_size;
    if (order->transposes && to.down == size && least(width, height) * size >= TRANSPOSITION_BYTES)
        transposition_run(to.at, to.across, from.at, from.down, width, height, size);
    else if (order->transposes && height >= least(width, SHORT_ROW))
        move_rows(flipped(to), flipped(from), height, width, size);
    else
        move_rows(to, from, width, height, size);
}

/* In a transposition, the rows run along the second axis. */
static holdall_status move_tile(const plan *order, grid to, grid from, int64_t width, int64_t height, bool writes,
                                holdall_error *error)
{
    _Alignas(64) uint8_t gathered[TILE_BYTES], converted[TILE_BYTES];
    if (!is_dense(from, width, height, order->from_size)) {
        move_rows(dense(gathered, width, order->from_size), from, width, height, order->from_size);
        from = dense(gathered, width, order->from_size);
    }
    if (order->to_dtype != order->from_dtype) {
        uint8_t *out = !writes ? NULL : is_dense(to, width, height, order->to_size) ? to.at : converted;
        holdall_status status =
            conversion_run(order->to_dtype, out, order->from_dtype, from.at, (size_t)(width * height), error);
        if (status != HOLDALL_OK || out != converted) return status;
        from = dense(converted, width, order->to_size);
    }
    scatter(order, to, from, width, height);
    return HOLDALL_OK;
}

static grid part_of(grid rows, int64_t column, int64_t row)
{
    rows.at += column * rows.across + row * rows.down;
    if (rows.picks) rows.picks += row;
    return rows;
}

static holdall_status move_plane(const plan *order, grid to, grid from, bool writes, holdall_error *error)
{
    int64_t columns = order->axes[0].count, rows = order->axes[1].count;
    if (!needs_tiles(order)) {
        move_rows(to, from, columns, rows, order->to_size);
        return HOLDALL_OK;
    }
    for (int64_t row = 0; row < rows; row += order->tile_height) {
        for (int64_t column = 0; column < columns; column += order->tile_width) {
            int64_t width = least(order->tile_width, columns - column), height = least(order->tile_height, rows - row);
            grid target = part_of(to, column, row), source = part_of(from, column, row);
            holdall_status status =
                order->transposes ? move_tile(order, flipped(target), flipped(source), height, width, writes, error)
                                  : move_tile(order, target, source, width, height, writes, error);
            if (status != HOLDALL_OK) return status;
        }
    }
    return HOLDALL_OK;
}

/* Unless it `writes`, it only looks for an element that would be refused. */
static holdall_status move_planes(const plan *order, int outermost, grid to, grid from, bool writes,
                                  holdall_error *error)
{
    if (outermost == 1) return move_plane(order, to, from, writes, error);
    axis along = order->axes[outermost];
    for (int64_t left = along.count;; to.at += along.to, from.at += along.from) {
        holdall_status status = move_planes(order, outermost - 1, to, from, writes, error);
        if (status != HOLDALL_OK || --left == 0) return status;
    }
}

holdall_status transfer_run(const holdall_tensor *to, const transfer_source *from, holdall_error *error)
{
    if (holdall_tensor_count(to) == 0) return HOLDALL_OK;
    plan order; /* not zeroed: that would take as long as a small copy */
    order.to_dtype = holdall_tensor_dtype(to);
    order.from_dtype = from->dtype;
    order.transposes = false;
    order.to_size = (int64_t)holdall_dtype_size(order.to_dtype);
    order.from_size = (int64_t)holdall_dtype_size(order.from_dtype);
    choose_plane(&order, to, from);
    if (needs_tiles(&order)) choose_tiles(&order);

    grid target = {holdall_tensor_data(to), order.axes[0].to, order.axes[1].to, NULL};
    grid source = {(uint8_t *)from->data, order.axes[0].from, order.axes[1].from, from->picks};
    holdall_status status = HOLDALL_OK;
    if (conversion_may_refuse(order.to_dtype, order.from_dtype))
        status = move_planes(&order, order.rank - 1, target, source, false, error);
    return status != HOLDALL_OK ? status : move_planes(&order, order.rank - 1, target, source, true, error);
}

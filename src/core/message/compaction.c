#include "core/message/compaction.h"

#include <stdlib.h>

enum {
    MAX_DEPTH = 16 /* of groups within groups, which keeps the work at n log n whatever the views */
};

typedef struct packer {
    compaction *plan;
    int64_t storage_size;
    int64_t packed_size;
    bool out_of_memory;
} packer;

/* Views that are placed together. */
typedef struct group {
    compaction_view *views;
    size_t count;
    int depth;
} group;

typedef struct interval {
    int64_t start, end;
} interval;

/* The part of the storage that a group is given. */
typedef struct box {
    int64_t alignment; /* the largest element's size: all bytes move by multiples of it */
    int64_t origin;    /* the offset of position 0 in the first row */
    int64_t rows;
    interval run; /* the positions that are copied from each row */
    int rank;
    gather_axis axes[HOLDALL_MAX_RANK];
} box;

static void place(packer *state, group members);

/* Arithmetic */

static int64_t larger(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static int64_t modulo(int64_t number, int64_t divisor)
{
    int64_t rest = number % divisor;
    return rest < 0 ? rest + divisor : rest;
}

static int64_t round_up(int64_t number, int64_t multiple)
{
    return number + modulo(-number, multiple);
}

static int64_t greatest_common_divisor(int64_t a, int64_t b)
{
    while (b != 0) {
        int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

/* One view */

static int64_t element_size(const compaction_view *view)
{
    return (int64_t)holdall_dtype_size(holdall_tensor_dtype(view->tensor));
}

static int64_t steps_along(const compaction_view *view, int dimension)
{
    return holdall_tensor_shape(view->tensor)[dimension] - 1;
}

/* The bytes between neighbours, whichever way they run; 0 where the dimension does not move. */
static int64_t step_size(const compaction_view *view, int dimension)
{
    if (steps_along(view, dimension) == 0) return 0;
    return llabs(holdall_tensor_strides(view->tensor)[dimension]) * element_size(view);
}

static bool runs_backwards(const compaction_view *view, int dimension)
{
    return holdall_tensor_strides(view->tensor)[dimension] < 0;
}

static void start_from_span(compaction_view *view)
{
    view->position = (int64_t)holdall_tensor_offset(view->tensor);
    view->extent = element_size(view);
    view->row = 0;
    view->unsettled = 0;
    for (int i = 0; i < holdall_tensor_rank(view->tensor); i++) {
        int64_t reach = steps_along(view, i) * step_size(view, i);
        if (reach != 0) view->unsettled |= UINT32_C(1) << i;
        if (runs_backwards(view, i)) view->position -= reach;
        view->extent += reach;
    }
}

/* The unsettled dimensions that move by whole rows of `pitch`, and how many bytes they reach. */
static uint32_t dimensions_across_rows(const compaction_view *view, int64_t pitch, int64_t *reach)
{
    uint32_t found = 0;
    *reach = 0;
    for (uint32_t rest = view->unsettled; rest; rest &= rest - 1) {
        int i = __builtin_ctz(rest);
        if (step_size(view, i) % pitch != 0) continue;
        found |= UINT32_C(1) << i;
        *reach += steps_along(view, i) * step_size(view, i);
    }
    return found;
}

/* The columns that the view covers in rows of `pitch` that start at position 0. The end may be past the pitch. */
static interval columns_of(const compaction_view *view, int64_t pitch)
{
    int64_t reach, start = view->position % pitch;
    dimensions_across_rows(view, pitch, &reach);
    return (interval){start, start + view->extent - reach};
}

/* Rows and columns */

static interval hull(group members)
{
    interval all = {INT64_MAX, 0};
    for (const compaction_view *view = members.views; view < members.views + members.count; view++) {
        if (view->position < all.start) all.start = view->position;
        all.end = larger(all.end, view->position + view->extent);
    }
    return all;
}

/* The largest unsettled step that is no multiple of `pitch`, or of all if that is 0. Returns 0 if there is none. */
static int64_t largest_step_within(group members, int64_t pitch)
{
    int64_t largest = 0;
    for (const compaction_view *view = members.views; view < members.views + members.count; view++) {
        for (uint32_t rest = view->unsettled; rest; rest &= rest - 1) {
            int64_t step = step_size(view, __builtin_ctz(rest));
            if (pitch == 0 || step % pitch != 0) largest = larger(largest, step);
        }
    }
    return largest;
}

static int by_key(const void *a, const void *b)
{
    int64_t first = ((const compaction_view *)a)->key, second = ((const compaction_view *)b)->key;
    return (first > second) - (first < second);
}

/* Finds a column that no view straddles. With rows that start there, each view has the same columns in all its rows. */
static bool find_first_column(group members, int64_t pitch, int64_t *first_column)
{
    int64_t covered = 0;
    for (compaction_view *view = members.views; view < members.views + members.count; view++) {
        interval columns = columns_of(view, pitch);
        view->key = columns.start;
        covered = larger(covered, columns.end - pitch); /* what wraps around covers the first columns */
    }
    qsort(members.views, members.count, sizeof *members.views, by_key);
    for (const compaction_view *view = members.views; view < members.views + members.count; view++) {
        interval columns = columns_of(view, pitch);
        *first_column = columns.start;
        if (columns.start >= covered) return true;
        covered = larger(covered, columns.end);
    }
    return false;
}

/* Returns the largest pitch that makes rows of the group, or 0. Each try is at most half the one before. */
static int64_t find_pitch(group members, int64_t *first_column)
{
    int64_t pitch = 0, step;
    while ((step = largest_step_within(members, pitch)) != 0) {
        pitch = greatest_common_divisor(pitch, step);
        if (find_first_column(members, pitch, first_column)) return pitch;
    }
    return 0;
}

/* Adds an axis for the group's rows to the box, and leaves each view with its columns. */
static bool add_axis(box *part, group members, int64_t pitch, int64_t first_column)
{
    interval all = hull(members);
    int64_t start = all.start - modulo(all.start - first_column, pitch);
    int64_t count = (all.end - 1 - start) / pitch + 1, rows;
    if (part->rank == HOLDALL_MAX_RANK || __builtin_mul_overflow(part->rows, count, &rows)) return false;
    part->axes[part->rank++] = (gather_axis){count, pitch};
    part->origin += start;
    part->rows = rows;
    for (compaction_view *view = members.views; view < members.views + members.count; view++) {
        int64_t reach;
        view->unsettled &= ~dimensions_across_rows(view, pitch, &reach);
        view->extent -= reach;
        view->row = view->row * count + (view->position - start) / pitch;
        view->position = (view->position - start) % pitch;
    }
    return true;
}

/* Boxes */

/* Takes the run from the views' columns, and widens it so that every element stays aligned. */
static void close_box(box *part, group members)
{
    part->run = hull(members);
    part->run.start -= modulo(part->origin + part->run.start, part->alignment);
    if (part->rank > 0) part->run.end = part->run.start + round_up(part->run.end - part->run.start, part->alignment);
}

/* A box has corners that no view reaches, and they may lie outside the storage. */
static bool can_be_copied(const box *part, int64_t storage_size, int64_t size_limit)
{
    int64_t end = part->origin + part->run.end;
    for (int i = 0; i < part->rank; i++) {
        if (part->axes[i].pitch % part->alignment != 0) return false;
        end += (part->axes[i].count - 1) * part->axes[i].pitch;
    }
    return part->origin + part->run.start >= 0 && end <= storage_size &&
           part->rows <= size_limit / (part->run.end - part->run.start);
}

/* A step belongs to the outermost axis whose pitch divides it. */
static int64_t packed_step(const box *part, int64_t step)
{
    int64_t packed_pitch = part->rows * (part->run.end - part->run.start);
    for (int i = 0; i < part->rank; i++) {
        packed_pitch /= part->axes[i].count;
        if (step % part->axes[i].pitch == 0) return step / part->axes[i].pitch * packed_pitch;
    }
    return step;
}

static void move_view(const compaction_view *view, const box *part, int64_t destination)
{
    int64_t offset = destination + view->row * (part->run.end - part->run.start) + view->position - part->run.start;
    for (int i = 0; i < holdall_tensor_rank(view->tensor); i++) {
        if (step_size(view, i) == 0) continue;
        int64_t step = packed_step(part, step_size(view, i));
        if (runs_backwards(view, i)) offset += steps_along(view, i) * step;
        view->strides[i] = (runs_backwards(view, i) ? -step : step) / element_size(view);
    }
    *view->offset = (uint64_t)offset;
}

static void pack_box(packer *state, const box *part, group members)
{
    int64_t destination = round_up(state->packed_size, part->alignment), run_size = part->run.end - part->run.start;
    compaction_piece piece = {
        .padding = (size_t)(destination - state->packed_size),
        .source = (size_t)(part->origin + part->run.start),
        .run_size = (size_t)run_size,
        .first_axis = BUFFER_COUNT(gather_axis, &state->plan->axes),
        .rank = part->rank,
    };
    if (!buffer_append(&state->plan->pieces, &piece, sizeof piece) ||
        !buffer_append(&state->plan->axes, part->axes, (size_t)part->rank * sizeof *part->axes))
        state->out_of_memory = true;
    for (size_t i = 0; i < members.count; i++)
        move_view(&members.views[i], part, destination);
    state->packed_size = destination + part->rows * run_size;
}

/* Makes the box with no axes: the group's span. */
static void start_box(box *part, group members)
{
    part->alignment = part->rows = 1;
    part->origin = part->rank = 0;
    for (compaction_view *view = members.views; view < members.views + members.count; view++) {
        start_from_span(view);
        part->alignment = larger(part->alignment, element_size(view));
    }
    close_box(part, members);
}

/* Groups */

/* The number of views from `first` on that overlap in a chain. They are sorted by position. */
static size_t count_overlapping(group members, size_t first)
{
    int64_t end = members.views[first].position + members.views[first].extent;
    size_t next = first + 1;
    for (; next < members.count && members.views[next].position < end; next++)
        end = larger(end, members.views[next].position + members.views[next].extent);
    return next - first;
}

/* Views with no position in common share no byte, so each chain of them can go its own way. */
static bool place_apart(packer *state, group members)
{
    if (members.count == 1 || members.depth == MAX_DEPTH) return false;
    for (size_t i = 0; i < members.count; i++)
        members.views[i].key = members.views[i].position;
    qsort(members.views, members.count, sizeof *members.views, by_key);
    for (size_t first = 0, count; first < members.count; first += count) {
        count = count_overlapping(members, first);
        if (count == members.count) return false;
        place(state, (group){members.views + first, count, members.depth + 1});
    }
    return true;
}

/* Refines the span in `part`, an axis at a time, until the group falls apart or no pitch is left. */
static bool place_strided(packer *state, box *part, group members)
{
    int64_t span = part->run.end - part->run.start, pitch, first_column = 0;
    do {
        if (place_apart(state, members)) return true;
        pitch = find_pitch(members, &first_column);
    } while (pitch != 0 && add_axis(part, members, pitch, first_column));
    close_box(part, members);
    if (!can_be_copied(part, state->storage_size, span)) return false;
    pack_box(state, part, members);
    return true;
}

static void place(packer *state, group members)
{
    box part;
    start_box(&part, members);
    int64_t size_before = state->packed_size;
    int64_t size_with_span = round_up(size_before, part.alignment) + part.run.end - part.run.start;
    size_t pieces_before = state->plan->pieces.size, axes_before = state->plan->axes.size;
    if (place_strided(state, &part, members) && state->packed_size < size_with_span) return;

    state->packed_size = size_before;
    state->plan->pieces.size = pieces_before;
    state->plan->axes.size = axes_before;
    start_box(&part, members);
    pack_box(state, &part, members);
}

bool compaction_add(compaction *plan, compaction_view *views, size_t count, uint64_t *packed_size)
{
    packer state = {.plan = plan, .storage_size = (int64_t)holdall_storage_size(holdall_tensor_storage(views->tensor))};
    place(&state, (group){views, count, 0});
    *packed_size = (uint64_t)state.packed_size;
    return !state.out_of_memory;
}

bool compaction_add_whole(compaction *plan, size_t size)
{
    compaction_piece piece = {.run_size = size};
    return buffer_append(&plan->pieces, &piece, sizeof piece);
}

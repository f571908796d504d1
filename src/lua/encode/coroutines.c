/* The part of the encoder that writes coroutines. A stack is read at one go, from the innermost frame out, onto the
 * work stack, where the outermost is then on top. So a hook may resume the coroutine, and the copy is still of one
 * moment. */
#include "core/message/frame_label.h"
#include "lua/encode/encoder.h"
#include "lua/encode/stepping.h"
#include "lua/vm/loops.h"

/* What a NOTE_COROUTINE has to write. */
typedef enum piece {
    PIECE_FRAME,          /* the start of the last of `frame_starts` */
    PIECE_PROTECTED_CALL, /* with so many items */
    PIECE_FUNCTION,       /* a frame's, which lies below the note */
    PIECE_CAPTURED,       /* the upvalue of the function below the note */
    PIECE_KEYS            /* the start of a list of so many */
} piece;

enum {
    PIECE_BITS = 3
};

/* In `frame_starts` it follows the frame's label. */
typedef struct frame_start {
    uint32_t instruction, value_count, label_size;
} frame_start;

typedef struct refusal {
    const char *what, *advice;
} refusal;

static const refusal running = {"a running coroutine", "send it from outside, once it has yielded"};
static const refusal foreign = {"a coroutine that C code has suspended or prepared",
                                "send it while it waits in coroutine.yield, or leave it out"};
static const refusal unknown_frame = {"a coroutine with a frame that cannot be rebuilt",
                                      "have it yield from plain Lua code, or leave it out"};
static const refusal lost_loop = {"a coroutine in a loop over a table that has lost the loop's key",
                                  "add no keys to a table while looping over it"};
static const refusal stepping = {"a coroutine whose code or iterator steps through a table by calling `next`",
                                 "no copy of a table keeps its order, so loop with `for` and `pairs`, or over a list"};

static void schedule_piece(encoder *e, piece kind, size_t count)
{
    encoder_schedule(e, ENCODER_NOTE(NOTE_COROUTINE, count << PIECE_BITS | kind));
}

/* A frame while its variables are scheduled, from the last slot down. Its label grows towards the front. */
typedef struct frame_draft {
    const coroutine_call *call;
    const call_site *site;
    uint8_t *front;
    uint8_t label[FRAME_LABEL_HEADER + SITE_SLOTS * sizeof(frame_variable)];
} frame_draft;

static void prepend(frame_draft *draft, uint32_t first, uint32_t second)
{
    *--draft->front = (uint8_t)second;
    *--draft->front = (uint8_t)first;
}

static const refusal *schedule_variable(encoder *e, frame_draft *draft, uint32_t slot)
{
    word value = draft->call->slots[slot];
    if (!loop_slot_is_value(value)) return &unknown_frame;
    slot_role role = frame_role_of(draft->site, slot);
    if (slot_set_has(&draft->call->captured, slot)) {
        if (role != SLOT_VALUE || !slot_set_has(&draft->site->capturable, slot)) return &unknown_frame;
        word model = codec_state_word(e->state, &e->heap, POLICY_CELL_MODEL);
        encoder_schedule(e, value);
        encoder_schedule(e, coroutine_hold_cell(e->heap.L, model, draft->call, slot));
        schedule_piece(e, PIECE_CAPTURED, 0);
        role = SLOT_CAPTURED;
    } else {
        if (role == SLOT_COUNTER && word_kind_of(value) < KIND_INTEGER) return &unknown_frame;
        encoder_schedule(e, value);
    }
    prepend(draft, slot, role);
    return NULL;
}

/* Schedules the table and the keys of a loop over `pairs` whose variables start at `slot`, and nothing for another. */
static loop_kind schedule_loop(encoder *e, frame_draft *draft, uint32_t slot)
{
    const word *variables = draft->call->slots + slot;
    size_t start = e->work.size;
    encoder_reserve_work(e, 1);
    loop_kind kind = loop_remaining_keys(&e->heap, &e->state->coroutines.facts, variables, &e->work);
    if (kind != LOOP_OVER_KEYS) return kind;
    schedule_piece(e, PIECE_KEYS, (e->work.size - start) / sizeof(word) - 1);
    prepend(draft, slot + 1, SLOT_VALUE);
    prepend(draft, slot, SLOT_KEYS);
    return kind;
}

static const refusal *schedule_variables(encoder *e, frame_draft *draft)
{
    slot_set needed = frame_needs(draft->site, draft->call->extent);
    for (uint32_t slot = draft->call->extent; slot-- > 0;) {
        if (!slot_set_has(&needed, slot) && !slot_set_has(&draft->call->captured, slot)) continue;
        loop_kind loop =
            slot_set_has(&draft->site->iterators, slot - 2) ? schedule_loop(e, draft, slot - 2) : LOOP_ORDINARY;
        if (loop == LOOP_LOST) return &lost_loop;
        if (loop == LOOP_OVER_KEYS) {
            slot -= 2;
            continue;
        }
        const refusal *fault = schedule_variable(e, draft, slot);
        if (fault) return fault;
    }
    return NULL;
}

static const refusal *schedule_frame(encoder *e, const coroutine_call *call)
{
    frame_draft draft;
    draft.call = call;
    draft.site = coroutine_state_site(&e->state->coroutines, &e->heap, call->function, call->instruction);
    uint8_t *end = draft.front = draft.label + sizeof draft.label;
    if (!draft.site || !frame_waits_at(draft.site, call->wait, call->extent)) return &unknown_frame;
    if (stepping_is_in_frame(&e->state->coroutines, &e->heap, call, draft.site)) return &stepping;
    const refusal *fault = schedule_variables(e, &draft);
    if (fault) return fault;
    frame_start start = {call->instruction, (uint32_t)((size_t)(end - draft.front) / sizeof(frame_variable)), 0};
    for (uint32_t i = call->argument_count; draft.site->reads_varargs && i > draft.site->parameter_count; i--) {
        encoder_schedule(e, call->arguments[i - 1]);
        start.value_count++;
    }
    encoder_schedule(e, call->function);
    schedule_piece(e, PIECE_FUNCTION, 0);
    schedule_piece(e, PIECE_FRAME, 0);
    prepend(&draft, call->wait, call->extent);
    start.label_size = (uint32_t)(end - draft.front);
    uint8_t *saved = encoder_extend(e, &e->frame_starts, start.label_size + sizeof start);
    memcpy(saved, draft.front, start.label_size);
    memcpy(saved + start.label_size, &start, sizeof start);
    return NULL;
}

/* A body that is `yield` itself, or that ended in a tail call of it, has no frame. */
static const refusal *schedule_frames(encoder *e, word thread, size_t *count)
{
    coroutine_call call = coroutine_innermost(thread);
    for (;; ++*count) {
        call_kind kind = coroutine_read_caller(&e->state->coroutines.facts, thread, &call);
        if (kind == CALL_NONE) return NULL;
        if (kind == CALL_XPCALL) encoder_schedule(e, call.function);
        if (kind == CALL_PCALL || kind == CALL_XPCALL) schedule_piece(e, PIECE_PROTECTED_CALL, kind == CALL_XPCALL);
        const refusal *fault = kind == CALL_UNKNOWN ? &unknown_frame
                               : kind == CALL_LUA   ? schedule_frame(e, &call)
                                                    : NULL;
        if (fault) return fault;
    }
}

static void write_thread(encoder *e, word thread)
{
    size_t work_size = e->work.size, starts_size = e->frame_starts.size, count = 1;
    coroutine_phase phase = coroutine_phase_of(&e->state->coroutines.facts, thread);
    const refusal *fault = phase == PHASE_RUNNING ? &running : phase == PHASE_FOREIGN ? &foreign : NULL;
    if (phase == PHASE_SUSPENDED) fault = schedule_frames(e, thread, &count);
    if (fault) {
        e->work.size = work_size;
        e->frame_starts.size = starts_size;
        encoder_write_blocker(e, thread, fault->what, fault->advice);
        return;
    }
    encoder_add_object(e, thread);
    if (phase == PHASE_SUSPENDED) {
        encoder_write_form(e, WIRE_COROUTINE, 0, count);
    } else {
        encoder_write_form(e, WIRE_IDLE_COROUTINE, 0, phase == PHASE_NEW ? 2 : 1);
        if (phase == PHASE_NEW) encoder_schedule(e, coroutine_body(thread));
    }
    word environment = coroutine_environment(thread);
    bool is_global = environment == codec_state_word(e->state, &e->heap, POLICY_GLOBAL_TABLE);
    encoder_schedule_at(e, is_global ? WORD_NIL : environment, PLACE_ENVIRONMENT);
}

bool encoder_takes_coroutine(encoder *e, word object)
{
    bool is_thread = word_is(object, KIND_THREAD);
    return e->heap.tuned && (is_thread || coroutine_may_be_wrapper(object)) &&
           coroutine_state_open(&e->state->coroutines, &e->heap) &&
           (is_thread || coroutine_unwrap(&e->state->coroutines.facts, object) != WORD_NIL);
}

void encoder_write_coroutine(encoder *e, word object)
{
    if (word_is(object, KIND_THREAD)) {
        write_thread(e, object);
        return;
    }
    encoder_add_object(e, object);
    encoder_write_form(e, WIRE_WRAPPED_COROUTINE, 0, 1);
    encoder_schedule(e, coroutine_unwrap(&e->state->coroutines.facts, object));
}

static void write_frame_start(encoder *e)
{
    frame_start start;
    memcpy(&start, e->frame_starts.data + e->frame_starts.size - sizeof start, sizeof start);
    e->frame_starts.size -= sizeof start + start.label_size;
    encoder_count_object(e, WORD_NIL);
    encoder_write_form(e, WIRE_FRAME, start.instruction, FRAME_FIRST_VALUE + (size_t)start.value_count);
    encoder_write_label(e, (const char *)e->frame_starts.data + e->frame_starts.size, start.label_size);
}

/* A frame keeps the code that it runs. So a function that has a name is written by value too, as an object of its own
 * that only frames refer to. */
static void write_running_function(encoder *e, word function)
{
    word key = WORD(KIND_CELL, function & WORD_PAYLOAD);
    const identity_entry *entry = encoder_find(e, key);
    if (identity_map_holds(&e->numbers, entry)) {
        encoder_write_reference(e, entry->number);
        return;
    }
    bool has_name = encoder_names_function(e, function);
    uint32_t number, as_value = *encoder_object_slot(e, function);
    if (!has_name && encoder_find_object(e, function, &number)) {
        encoder_write_reference(e, number);
    } else {
        number = (uint32_t)BUFFER_COUNT(word, &e->objects);
        encoder_write_function(e, function);
        if (has_name) *encoder_object_slot(e, function) = as_value;
    }
    identity_map_fill(&e->numbers, encoder_find(e, key), key, number);
}

/* The variable's value lies on the work stack, and stays there if it starts a new cell. */
static void write_captured(encoder *e, word holder)
{
    uint32_t *number_plus_one = encoder_cell_slot(e, heap_cell(&e->heap, holder, 1));
    if (*number_plus_one != 0) {
        encoder_next_work(e);
        e->progress.may_hold_cycle |= e->progress.open_acyclic > 0;
        encoder_write_mark(e, WIRE_CELL, *number_plus_one - 1);
        return;
    }
    *number_plus_one = ++e->progress.cell_count;
    heap_start_anchoring(&e->heap);
    heap_anchor(&e->heap, &holder, 1); /* or another cell could get this one's address */
}

static void write_list_start(encoder *e, size_t count)
{
    encoder_count_object(e, WORD_NIL);
    uint8_t *cursor = encoder_reserve(e, WIRE_MAX_HEADER);
    pack_array(&cursor, count);
    encoder_commit(e, cursor);
}

void encoder_continue_coroutine(encoder *e, uint32_t argument)
{
    uint32_t count = argument >> PIECE_BITS;
    switch ((piece)(argument % (1U << PIECE_BITS))) {
    case PIECE_FRAME: write_frame_start(e); break;
    case PIECE_FUNCTION: write_running_function(e, encoder_next_work(e)); break;
    case PIECE_CAPTURED: write_captured(e, encoder_next_work(e)); break;
    case PIECE_KEYS: write_list_start(e, count); break;
    case PIECE_PROTECTED_CALL:
        encoder_count_object(e, WORD_NIL);
        encoder_write_form(e, WIRE_PROTECTED_CALL, 0, count);
        break;
    }
}

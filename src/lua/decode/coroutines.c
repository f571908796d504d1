/* The part of the decoder that rebuilds coroutines. Each has one of the decoder's frames, however many Lua frames it
 * has, and its values go straight onto its own stack. */
#include "core/message/frame_label.h"
#include "lua/decode/decoder.h"
#include "lua/vm/loops.h"

enum {
    THREAD_COST = 512,
    CAPTURE_COST = 160
};

/* What the value that is being read will be. */
typedef enum awaited {
    AWAIT_WRAPPED,
    AWAIT_ENVIRONMENT,
    AWAIT_BODY,
    AWAIT_HANDLER,
    AWAIT_FUNCTION,
    AWAIT_VARARG,
    AWAIT_VARIABLE
} awaited;

/* A coroutine that is being built. The label loses its varargs and variables as they are read. */
typedef struct revival {
    coroutine_builder build;
    const call_site *site;
    frame_label label;
    const frame_variable *first_variable;
    uint32_t instruction;
    bool is_idle;
} revival;

static revival *top_revival(const decoder *d)
{
    return (revival *)(void *)(d->revivals.data + d->revivals.size) - 1;
}

static word await(decoder *d, awaited next)
{
    decoder_top(d)->detail = (uint8_t)next;
    return VALUE_PENDING;
}

static wire_kind peek(const decoder *d, wire_token *token)
{
    wire_reader ahead = d->reader;
    return wire_read(&ahead, token);
}

/* A name, a hook or the option `replace` can put anything in these places, so the bytes need not be at fault. */
static void check_kind(const decoder *d, word value, word_kind kind, const char *what)
{
    if (!word_is(value, kind))
        raise_status(d->heap.L, HOLDALL_INCOMPATIBLE,
                     "a coroutine cannot go on, as %s is of another type here; check what is registered or replaced",
                     what);
}

/* Variables */

/* Makes the next slot a cell. Returns false if it is a new one, whose value is yet to be read. */
static bool read_captured(decoder *d)
{
    decoder_prepare_call(d, WORD_NIL);
    decoder_charge(d, CAPTURE_COST);
    revival *top = top_revival(d);
    coroutine_add(d->heap.L, &top->build, WORD_NIL);
    word model = codec_state_word(d->state, &d->heap, POLICY_CELL_MODEL);
    word holder =
        decoder_keep(d, coroutine_capture_last(d->heap.L, &d->state->coroutines.facts, &top->build, model, top->site));
    wire_token mark;
    if (peek(d, &mark) != WIRE_MARK || mark.tag != WIRE_CELL) {
        decoder_add_cell(d, holder, 1);
        return false;
    }
    wire_read(&d->reader, &mark);
    decoder_cell user = decoder_cell_at(d, mark.argument);
    if (coroutine_is_open_upvalue(user.function, user.slot)) decoder_corrupt(d, FRAME_CELL_TWICE);
    coroutine_set_last(&top->build, heap_upvalue(&d->heap, user.function, user.slot));
    for (;; user = BUFFER_ITEMS(decoder_cell, &d->cell_sharers)[user.latest_sharer - 1]) {
        decoder_join_cell(d, user.function, user.slot, holder, 1);
        if (user.latest_sharer == 0) return true;
    }
}

/* Returns false unless the next value is a number. */
static bool read_number(decoder *d, revival *top)
{
    wire_reader ahead = d->reader;
    wire_token token;
    wire_kind kind = wire_read(&ahead, &token);
    word number;
    if (!decoder_number_of(d->makes_integers, kind, &token, &number)) return false;
    d->reader = ahead;
    coroutine_add(d->heap.L, &top->build, number);
    return true;
}

static void take_variable(decoder *d, revival *top, word value)
{
    slot_role role = top->label.variables->role;
    if (role == SLOT_TABLE || role == SLOT_KEYS) check_kind(d, value, KIND_TABLE, "a table that it is working on");
    if (role == SLOT_CAPTURED)
        coroutine_set_last(&top->build, value);
    else
        coroutine_add(d->heap.L, &top->build, value);
    top->label.variables++;
    top->label.variable_count--;
}

/* Frames */

static word open_frame(decoder *d, revival *top, const wire_token *form)
{
    const char *fault = frame_label_read(&d->reader, form, &top->label);
    if (fault) decoder_corrupt(d, fault);
    decoder_charge(d, 2 * sizeof(word) * ((uint64_t)top->label.extent + top->label.vararg_count + 4));
    top->first_variable = top->label.variables;
    top->instruction = form->argument;
    wire_token token;
    wire_kind kind = peek(d, &token);
    if (!(kind == WIRE_FORM && token.tag == WIRE_FUNCTION) && !(kind == WIRE_MARK && token.tag == WIRE_REFERENCE))
        decoder_misplaced(d, PLACE_RUNNING, WORD_NIL);
    return await(d, AWAIT_FUNCTION);
}

static word finish(decoder *d, revival *top)
{
    coroutine_finish(d->heap.L, &top->build, top->is_idle ? WORD_NIL : d->state->coroutines.builtins[BUILTIN_YIELD]);
    d->revivals.size -= sizeof *top;
    return decoder_close(d);
}

static word next_frame(decoder *d, revival *top)
{
    while (decoder_top(d)->remaining > 0) {
        decoder_top(d)->remaining--;
        if (top->is_idle) return await(d, AWAIT_BODY);
        wire_token form;
        if (wire_read(&d->reader, &form) != WIRE_FORM) decoder_misplaced(d, PLACE_FRAME, WORD_NIL);
        decoder_admit(d, WIRE_FORM, &form, PLACE_FRAME);
        decoder_add_object(d, DECODER_NOTE(NOTE_UNBORN, 0));
        if (form.tag == WIRE_FRAME) return open_frame(d, top, &form);
        if (form.count > 0) return await(d, AWAIT_HANDLER);
        coroutine_add_protected_call(d->heap.L, &top->build, d->state->coroutines.builtins[BUILTIN_PCALL], WORD_NIL);
    }
    return finish(d, top);
}

static word next_variable(decoder *d, revival *top)
{
    lua_State *L = d->heap.L;
    for (; top->label.variable_count > 0; top->label.variable_count--, top->label.variables++) {
        frame_variable variable = *top->label.variables;
        coroutine_skip_to(L, &top->build, variable.slot);
        bool may_be_number = variable.role == SLOT_VALUE || variable.role == SLOT_COUNTER;
        if (variable.role == SLOT_CAPTURED ? read_captured(d) : may_be_number && read_number(d, top)) continue;
        if (variable.role == SLOT_COUNTER) decoder_corrupt(d, FRAME_WRONG_COUNTER);
        return await(d, AWAIT_VARIABLE);
    }
    coroutine_skip_to(L, &top->build, top->label.extent);
    if (d->makes_integers) coroutine_match_counters(&top->build, top->site);
    for (const frame_variable *each = top->first_variable; each < top->label.variables; each++)
        if (each->role == SLOT_KEYS) loop_rebuild(&d->heap, &top->build, each->slot, d->state->coroutines.iterator);
    coroutine_leave(L, &d->state->coroutines.facts, &top->build, top->instruction, top->label.wait);
    return next_frame(d, top);
}

static word next_vararg(decoder *d, revival *top)
{
    if (top->label.vararg_count > 0) return await(d, AWAIT_VARARG);
    coroutine_end_varargs(d->heap.L, &top->build, top->site);
    return next_variable(d, top);
}

/* A function of the receiver's may be other code by now, and its bytecode is not the decoder's to change. */
static bool came_by_value(decoder *d, word function)
{
    if (!heap_is_lua_function(&d->heap, function)) return false;
    for (size_t i = BUFFER_COUNT(decoder_prototype, &d->prototypes); i-- > 0;)
        if (vm_prototype(BUFFER_ITEMS(decoder_prototype, &d->prototypes)[i].maker) == vm_prototype(function))
            return true;
    return false;
}

static word take_function(decoder *d, revival *top, word function)
{
    if (!came_by_value(d, function)) decoder_misplaced(d, PLACE_RUNNING, WORD_NIL);
    top->site = coroutine_state_site(&d->state->coroutines, &d->heap, function, top->instruction);
    if (!top->site || !frame_label_fits(&top->label, top->site)) decoder_corrupt(d, FRAME_MISFIT);
    if (!loop_despecialize(d->heap.L, function, top->site))
        raise_status(d->heap.L, HOLDALL_INCOMPATIBLE, "a coroutine waits in a loop that this LuaJIT cannot go on with");
    coroutine_enter(d->heap.L, &top->build, function, top->site);
    return next_vararg(d, top);
}

/* Coroutines */

static void set_environment(decoder *d, word thread, word environment)
{
    if (environment == WORD_NIL) environment = codec_state_word(d->state, &d->heap, POLICY_GLOBAL_TABLE);
    if (!word_is(environment, KIND_TABLE)) decoder_misplaced(d, PLACE_THREAD_GLOBALS, environment);
    heap_set_environment(&d->heap, thread, environment);
}

static word take_wrapped(decoder *d, word thread)
{
    check_kind(d, thread, KIND_THREAD, "what coroutine.wrap was given");
    heap_push(&d->heap, decoder_top(d)->target);
    heap_push(&d->heap, thread);
    lua_setupvalue(d->heap.L, -2, 1);
    heap_drop(&d->heap, 1);
    return decoder_close(d);
}

word decoder_continue_coroutine(decoder *d, word value)
{
    awaited role = (awaited)decoder_top(d)->detail;
    if (role == AWAIT_WRAPPED) return take_wrapped(d, value);
    revival *top = top_revival(d);
    switch (role) {
    case AWAIT_FUNCTION: return take_function(d, top, value);
    case AWAIT_VARARG:
        coroutine_add(d->heap.L, &top->build, value);
        top->label.vararg_count--;
        return next_vararg(d, top);
    case AWAIT_VARIABLE: take_variable(d, top, value); return next_variable(d, top);
    case AWAIT_BODY:
        check_kind(d, value, KIND_FUNCTION, "its body");
        coroutine_add(d->heap.L, &top->build, value);
        break;
    case AWAIT_HANDLER:
        check_kind(d, value, KIND_FUNCTION, "the handler of its xpcall");
        coroutine_add_protected_call(d->heap.L, &top->build, d->state->coroutines.builtins[BUILTIN_XPCALL], value);
        break;
    default: set_environment(d, top->build.thread, value);
    }
    return next_frame(d, top);
}

word decoder_open_coroutine(decoder *d, const wire_token *form)
{
    lua_State *L = d->heap.L;
    if (!coroutine_state_open(&d->state->coroutines, &d->heap))
        raise_status(
            L, HOLDALL_INCOMPATIBLE,
            "a coroutine cannot be rebuilt %s; load it on a 64-bit LuaJIT 2.1 with GC64, without HOLDALL_PORTABLE",
            d->heap.tuned ? "in this LuaJIT" : "on the portable path");
    decoder_check_depth(d);
    decoder_charge(d, THREAD_COST);
    if (UNLIKELY(!d->state->has_policy)) {
        decoder_prepare_call(d, WORD_NIL);
        codec_state_load_policy(L, d->state);
    }
    bool is_wrapper = form->tag == WIRE_WRAPPED_COROUTINE;
    if (is_wrapper) {
        coroutine_push_builtin(L, &d->state->coroutines.facts, BUILTIN_WRAPPER);
    } else {
        revival started = {.build = coroutine_start(L), .is_idle = form->tag == WIRE_IDLE_COROUTINE};
        *(revival *)decoder_extend(d, &d->revivals, sizeof started) = started;
    }
    word object = heap_pop(&d->heap);
    decoder_add_object(d, object);
    decoder_open(d, FRAME_COROUTINE, object, form->count - 1, 0);
    return await(d, is_wrapper ? AWAIT_WRAPPED : AWAIT_ENVIRONMENT);
}

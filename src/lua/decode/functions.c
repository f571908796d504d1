/* The part of the decoder that rebuilds Lua functions. A closure has the prototype of a cached factory, and cells like
 * those of the policy's one cell maker. The factory's own cells would give wrong results once the closures are hot:
 * traces fold them into constants, or take cells of two origins to be distinct. The tuned path copies a closure that
 * was made so; the portable one calls the factory, and joins each upvalue to a new cell. */
#include "lua/decode/decoder.h"

enum {
    CLOSURE_COST = 64,
    CELL_COST = 128 /* with the function that brings it on the portable path */
};

/* The items of a holdall.Factory. */
enum {
    FACTORY_FUNCTION = 1,
    FACTORY_UPVALUE_COUNT,
    FACTORY_MODEL
};

/* Reads the next token only if it has this tag, which may stand at this place. */
static ALWAYS_INLINE bool accept(decoder *d, wire_tag tag, wire_place place, wire_token *token)
{
    wire_reader ahead = d->reader;
    wire_kind kind = tag < WIRE_FIRST_FORM ? WIRE_MARK : WIRE_FORM;
    if (wire_read(&ahead, token) != kind || token->tag != tag) return false;
    d->reader = ahead;
    if (tag != WIRE_REFERENCE) decoder_admit(d, kind, token, place);
    return true;
}

/* Reads the next token only if it refers to an object of this note, and gives the note's argument. */
static ALWAYS_INLINE bool accept_reference(decoder *d, decoder_note note, uint32_t *argument)
{
    wire_reader start = d->reader;
    wire_token token;
    if (accept(d, WIRE_REFERENCE, PLACE_NONE, &token)) {
        word object = decoder_object(d, token.argument);
        *argument = (uint32_t)(object >> 8);
        if (object == DECODER_NOTE(note, *argument)) return true;
    }
    d->reader = start;
    return false;
}

static word find_factory(decoder *d, const wire_token *form)
{
    lua_State *L = d->heap.L;
    wire_token labels[WIRE_MAX_LABELS];
    decoder_read_labels(d, form, labels);
    wire_token sender = labels[0], dump = labels[1];
    if (UNLIKELY(!d->state->has_policy)) decoder_prepare_call(d, WORD_NIL);
    codec_state_push(L, d->state, POLICY_FACTORIES);
    lua_pushlstring(L, (const char *)dump.bytes, dump.count);
    lua_rawget(L, -2);
    word factory = heap_pop(&d->heap);
    heap_drop(&d->heap, 1);
    if (factory != WORD_NIL) return factory;
    decoder_prepare_call(d, WORD_NIL);
    codec_state_push(L, d->state, POLICY_FACTORY);
    lua_pushlstring(L, (const char *)dump.bytes, dump.count);
    lua_pushlstring(L, (const char *)sender.bytes, sender.count);
    lua_call(L, 2, 1);
    return heap_pop(&d->heap);
}

static decoder_prototype read_prototype(decoder *d)
{
    uint32_t index;
    if (accept_reference(d, NOTE_PROTOTYPE, &index)) return BUFFER_ITEMS(decoder_prototype, &d->prototypes)[index];
    wire_token form;
    if (!accept(d, WIRE_PROTOTYPE, PLACE_PROTOTYPE, &form)) decoder_misplaced(d, PLACE_PROTOTYPE, WORD_NIL);
    decoder_add_object(d, DECODER_NOTE(NOTE_PROTOTYPE, BUFFER_COUNT(decoder_prototype, &d->prototypes)));
    word factory = find_factory(d, &form);
    word maker = heap_get_item(&d->heap, factory, d->heap.tuned ? FACTORY_MODEL : FACTORY_FUNCTION);
    decoder_prototype code = {decoder_keep(d, maker),
                              (uint32_t)word_to_int(heap_get_item(&d->heap, factory, FACTORY_UPVALUE_COUNT))};
    return *(decoder_prototype *)decoder_extend(d, &d->prototypes, sizeof code) = code;
}

static OUT_OF_LINE word make_closure_by_api(decoder *d, decoder_prototype code)
{
    lua_State *L = d->heap.L;
    heap_push(&d->heap, code.maker);
    lua_call(L, 0, 1);
    for (int slot = 1; slot <= (int)code.upvalue_count; slot++) {
        codec_state_push(L, d->state, POLICY_CELL);
        lua_call(L, 0, 1);
        lua_upvaluejoin(L, -2, slot, -1, 1);
        lua_pop(L, 1);
    }
    return heap_pop(&d->heap);
}

/* Upvalues */

void decoder_join_cell(decoder *d, word function, int slot, word owner, int owners_slot)
{
    if (d->heap.tuned && vm_share_cell(function, slot, owner, owners_slot)) return;
    if (d->heap.tuned && vm_origins_differ(function, slot, owner, owners_slot))
        coroutine_state_interpret(&d->state->coroutines, &d->heap, function);
    heap_push(&d->heap, function);
    heap_push(&d->heap, owner);
    lua_upvaluejoin(d->heap.L, -2, slot, -1, owners_slot);
    heap_drop(&d->heap, 2);
}

static void join_earlier_cell(decoder *d, word function, int slot, uint32_t number)
{
    decoder_cell earlier = decoder_cell_at(d, number), sharer = {function, slot, earlier.latest_sharer};
    *(decoder_cell *)decoder_extend(d, &d->cell_sharers, sizeof sharer) = sharer;
    BUFFER_ITEMS(decoder_cell, &d->cells)
    [number].latest_sharer = (uint32_t)BUFFER_COUNT(decoder_cell, &d->cell_sharers);
    word identity = heap_cell(&d->heap, earlier.function, earlier.slot);
    for (int other = 1; other < slot; other++)
        if (heap_cell(&d->heap, function, other) == identity)
            decoder_corrupt(d, "a function that has one upvalue twice");
    decoder_join_cell(d, function, slot, earlier.function, earlier.slot);
}

static ALWAYS_INLINE void set_upvalue(decoder *d, word function, int slot, word value)
{
    if (d->heap.tuned && vm_store_upvalue(function, slot, value)) return;
    heap_push(&d->heap, function);
    heap_push(&d->heap, value);
    lua_setupvalue(d->heap.L, -2, slot);
    heap_drop(&d->heap, 1);
}

/* The policy gives a function whose first upvalue is the local. */
static COLD void join_local(decoder *d, word function, int slot, const wire_token *form)
{
    decoder_admit(d, WIRE_FORM, form, PLACE_UPVALUE);
    word holder = decoder_read_leaf(d, form);
    heap_push(&d->heap, function);
    heap_push(&d->heap, holder);
    lua_upvaluejoin(d->heap.L, -2, slot, -1, 1);
    heap_drop(&d->heap, 2);
}

/* Goes on to the next upvalue that has a value to wait for, and returns whether there is one. Its cell is listed first,
 * as that value may share it. */
static bool find_open_upvalue(decoder *d, frame *function)
{
    while (function->remaining > 0) {
        function->remaining--;
        int slot = (int)++function->extra;
        wire_reader ahead = d->reader;
        wire_token token;
        wire_kind kind = wire_read(&ahead, &token);
        if (kind == WIRE_MARK && token.tag == WIRE_CELL) {
            d->reader = ahead;
            join_earlier_cell(d, function->target, slot, token.argument);
            continue;
        }
        decoder_charge(d, CELL_COST);
        decoder_add_cell(d, function->target, slot);
        if (UNLIKELY(kind == WIRE_FORM && token.tag == WIRE_LOCAL)) {
            d->reader = ahead;
            join_local(d, function->target, slot, &token);
            continue;
        }
        word number;
        if (!decoder_number_of(d->makes_integers, kind, &token, &number)) return true;
        d->reader = ahead;
        set_upvalue(d, function->target, slot, number);
    }
    return false;
}

static void set_environment(decoder *d, word function, word environment)
{
    if (!word_is(environment, KIND_TABLE)) decoder_misplaced(d, PLACE_ENVIRONMENT, environment);
    heap_set_environment(&d->heap, function, environment);
}

word decoder_continue_function(decoder *d, word value)
{
    frame *top = decoder_top(d);
    if (top->kind == FRAME_UPVALUE)
        set_upvalue(d, top->target, (int)top->extra, value);
    else if (value != WORD_NIL)
        set_environment(d, top->target, value);
    top->kind = FRAME_UPVALUE;
    return find_open_upvalue(d, top) ? VALUE_PENDING : decoder_close(d);
}

/* Globals */

static void define_global(decoder *d, const frame *top, word value, wire_tag mark)
{
    lua_State *L = d->heap.L;
    codec_state_push(L, d->state, POLICY_DEFINE);
    decoder_push_session(d);
    heap_push(&d->heap, top->target);
    heap_push(&d->heap, top->extra);
    heap_push(&d->heap, value);
    lua_pushinteger(L, mark);
    lua_call(L, 5, 0);
}

/* Goes on to the next global that has a value to wait for. */
static word next_global(decoder *d, frame *top)
{
    while (top->remaining > 0) {
        top->remaining--;
        top->extra = decoder_read_name(d, PLACE_NAME);
        wire_token mark;
        if (!accept(d, WIRE_ASSIGNED_GLOBAL, PLACE_GLOBAL, &mark) &&
            !accept(d, WIRE_RECEIVERS_GLOBAL, PLACE_GLOBAL, &mark))
            return VALUE_PENDING;
        define_global(d, top, WORD_NIL, mark.tag);
    }
    return decoder_close(d);
}

word decoder_continue_globals(decoder *d, word value)
{
    frame *top = decoder_top(d);
    if (value == WORD_NIL) decoder_misplaced(d, PLACE_GLOBAL, value);
    define_global(d, top, value, WIRE_REFERENCE);
    return next_global(d, top);
}

static word open_globals(decoder *d, const wire_token *form)
{
    size_t overlay_count = BUFFER_COUNT(word, &d->overlays);
    if (form->argument > overlay_count) decoder_corrupt(d, "a wrong list of globals");
    decoder_prepare_call(d, WORD_NIL);
    if (form->argument == overlay_count) {
        codec_state_push(d->heap.L, d->state, POLICY_OVERLAY);
        decoder_push_session(d);
        lua_call(d->heap.L, 1, 1);
        word overlay = decoder_keep(d, heap_pop(&d->heap));
        *(word *)decoder_extend(d, &d->overlays, sizeof overlay) = overlay;
    }
    decoder_add_object(d, DECODER_NOTE(NOTE_GLOBALS, form->argument));
    decoder_open(d, FRAME_GLOBAL, BUFFER_ITEMS(word, &d->overlays)[form->argument], form->count / 2, 0);
    return next_global(d, decoder_top(d));
}

void decoder_check_overlays(decoder *d)
{
    for (size_t i = 0; i < BUFFER_COUNT(word, &d->overlays); i++) {
        codec_state_push(d->heap.L, d->state, POLICY_CHECK_OVERLAY);
        decoder_push_session(d);
        heap_push(&d->heap, BUFFER_ITEMS(word, &d->overlays)[i]);
        lua_pushvalue(d->heap.L, -4);
        lua_call(d->heap.L, 3, 0);
    }
}

/* Functions */

static bool accept_nil(decoder *d)
{
    wire_reader ahead = d->reader;
    wire_token token;
    if (wire_read(&ahead, &token) != WIRE_NIL) return false;
    d->reader = ahead;
    return true;
}

/* A function needs no frame if it runs in _G, and its upvalues are numbers or were met before. */
word decoder_open_function(decoder *d, const wire_token *form)
{
    decoder_check_depth(d);
    size_t number = decoder_add_object(d, WORD_NIL);
    decoder_prototype code = read_prototype(d);
    if (form->count - 2 != code.upvalue_count) decoder_corrupt(d, "a function that does not fit its prototype");
    decoder_charge(d, CLOSURE_COST + code.upvalue_count * sizeof(word));
    word function = d->heap.tuned ? vm_new_closure(d->heap.L, code.maker) : make_closure_by_api(d, code);
    BUFFER_ITEMS(word, &d->objects)[number] = decoder_keep(d, function);
    if (!accept_nil(d)) return decoder_open(d, FRAME_FUNCTION, function, code.upvalue_count, 0);
    frame rest = {.target = function, .remaining = code.upvalue_count};
    return find_open_upvalue(d, &rest) ? decoder_open(d, FRAME_UPVALUE, function, rest.remaining, rest.extra)
                                       : function;
}

word decoder_start_function(decoder *d)
{
    decoder_top(d)->kind = FRAME_ENVIRONMENT;
    uint32_t overlay;
    wire_token globals;
    if (accept_reference(d, NOTE_GLOBALS, &overlay)) return BUFFER_ITEMS(word, &d->overlays)[overlay];
    return accept(d, WIRE_GLOBALS, PLACE_ENVIRONMENT, &globals) ? open_globals(d, &globals) : VALUE_PENDING;
}

/* The part of the assembly that rebuilds Lua functions. A closure has the prototype of a cached factory, and cells like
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

/* A cell is known by the first function that has it. */
typedef struct cell {
    word function;
    int slot;
} cell;

/* Reads the next token only if it is this mark, or this form. */
static ALWAYS_INLINE bool accept(assembly *a, wire_kind kind, wire_tag tag, wire_token *token)
{
    wire_reader ahead = a->reader;
    if (wire_read(&ahead, token) != kind || token->tag != tag) return false;
    a->reader = ahead;
    return true;
}

/* Reads the next token only if it refers to an object of this note, and gives the note's argument. */
static ALWAYS_INLINE bool accept_reference(assembly *a, assembly_note note, uint32_t *argument)
{
    wire_reader start = a->reader;
    wire_token token;
    if (accept(a, WIRE_MARK, WIRE_REFERENCE, &token)) {
        word object = assembly_object(a, token.argument);
        *argument = (uint32_t)(object >> 8);
        if (object == ASSEMBLY_NOTE(note, *argument)) return true;
    }
    a->reader = start;
    return false;
}

static word find_factory(assembly *a)
{
    lua_State *L = a->heap.L;
    wire_token sender = assembly_read_label(a), dump = assembly_read_label(a);
    if (UNLIKELY(!a->state->has_policy)) assembly_prepare_call(a, WORD_NIL);
    codec_state_push(L, a->state, POLICY_FACTORIES);
    lua_pushlstring(L, (const char *)dump.bytes, dump.count);
    lua_rawget(L, -2);
    word factory = heap_pop(&a->heap);
    heap_drop(&a->heap, 1);
    if (factory != WORD_NIL) return factory;
    assembly_prepare_call(a, WORD_NIL);
    codec_state_push(L, a->state, POLICY_FACTORY);
    lua_pushlstring(L, (const char *)dump.bytes, dump.count);
    lua_pushlstring(L, (const char *)sender.bytes, sender.count);
    lua_call(L, 2, 1);
    return heap_pop(&a->heap);
}

static assembly_prototype read_prototype(assembly *a)
{
    uint32_t index;
    if (accept_reference(a, NOTE_PROTOTYPE, &index)) return BUFFER_ITEMS(assembly_prototype, &a->prototypes)[index];
    wire_token form;
    if (!accept(a, WIRE_FORM, WIRE_PROTOTYPE, &form) || form.count != 2 || form.argument != 0)
        assembly_corrupt(a, "a function without a prototype");
    assembly_add_object(a, ASSEMBLY_NOTE(NOTE_PROTOTYPE, BUFFER_COUNT(assembly_prototype, &a->prototypes)));
    word factory = find_factory(a);
    word maker = heap_get_item(&a->heap, factory, a->heap.tuned ? FACTORY_MODEL : FACTORY_FUNCTION);
    assembly_prototype code = {assembly_keep(a, maker),
                               (uint32_t)word_to_int(heap_get_item(&a->heap, factory, FACTORY_UPVALUE_COUNT))};
    return *(assembly_prototype *)assembly_extend(a, &a->prototypes, sizeof code) = code;
}

static OUT_OF_LINE word make_closure_by_api(assembly *a, assembly_prototype code)
{
    lua_State *L = a->heap.L;
    heap_push(&a->heap, code.maker);
    lua_call(L, 0, 1);
    for (int slot = 1; slot <= (int)code.upvalue_count; slot++) {
        codec_state_push(L, a->state, POLICY_CELL);
        lua_call(L, 0, 1);
        lua_upvaluejoin(L, -2, slot, -1, 1);
        lua_pop(L, 1);
    }
    return heap_pop(&a->heap);
}

/* Upvalues */

static void join_earlier_cell(assembly *a, word function, int slot, uint32_t number)
{
    if (number >= BUFFER_COUNT(cell, &a->cells)) assembly_corrupt(a, "a reference to no upvalue");
    cell earlier = BUFFER_ITEMS(cell, &a->cells)[number];
    word identity = heap_cell(&a->heap, earlier.function, earlier.slot);
    for (int other = 1; other < slot; other++)
        if (heap_cell(&a->heap, function, other) == identity)
            assembly_corrupt(a, "a function that has one upvalue twice");
    if (a->heap.tuned && vm_share_cell(function, slot, earlier.function, earlier.slot)) return;
    heap_push(&a->heap, function);
    heap_push(&a->heap, earlier.function);
    lua_upvaluejoin(a->heap.L, -2, slot, -1, earlier.slot);
    heap_drop(&a->heap, 2);
}

static ALWAYS_INLINE void set_upvalue(assembly *a, word function, int slot, word value)
{
    if (a->heap.tuned && vm_store_upvalue(function, slot, value)) return;
    heap_push(&a->heap, function);
    heap_push(&a->heap, value);
    lua_setupvalue(a->heap.L, -2, slot);
    heap_drop(&a->heap, 1);
}

/* Goes on to the next upvalue that has a value to wait for, and returns whether there is one. Its cell is listed first,
 * as that value may share it. */
static bool find_open_upvalue(assembly *a, frame *function)
{
    while (function->remaining > 0) {
        function->remaining--;
        int slot = (int)++function->extra;
        wire_reader ahead = a->reader;
        wire_token token;
        wire_kind kind = wire_read(&ahead, &token);
        if (kind == WIRE_MARK && token.tag == WIRE_CELL) {
            a->reader = ahead;
            join_earlier_cell(a, function->target, slot, token.argument);
            continue;
        }
        assembly_charge(a, CELL_COST);
        *(cell *)assembly_extend(a, &a->cells, sizeof(cell)) = (cell){function->target, slot};
        word number;
        if (!assembly_number_of(kind, &token, &number)) return true;
        a->reader = ahead;
        set_upvalue(a, function->target, slot, number);
    }
    return false;
}

static void set_environment(assembly *a, word function, word environment)
{
    if (!word_is(environment, KIND_TABLE)) assembly_corrupt(a, "an environment that is no table");
    heap_push(&a->heap, function);
    heap_push(&a->heap, environment);
    lua_setfenv(a->heap.L, -2);
    heap_drop(&a->heap, 1);
}

word assembly_continue_function(assembly *a, word value)
{
    frame *top = assembly_top(a);
    if (top->kind == FRAME_UPVALUE)
        set_upvalue(a, top->target, (int)top->extra, value);
    else if (value != WORD_NIL)
        set_environment(a, top->target, value);
    top->kind = FRAME_UPVALUE;
    return find_open_upvalue(a, top) ? VALUE_PENDING : assembly_close(a);
}

/* Globals */

static void define_global(assembly *a, const frame *top, word value, wire_tag mark)
{
    lua_State *L = a->heap.L;
    codec_state_push(L, a->state, POLICY_DEFINE);
    heap_push(&a->heap, top->target);
    heap_push(&a->heap, top->extra);
    heap_push(&a->heap, value);
    lua_pushinteger(L, mark);
    lua_call(L, 4, 0);
}

/* Goes on to the next global that has a value to wait for. */
static word next_global(assembly *a, frame *top)
{
    while (top->remaining > 0) {
        top->remaining--;
        top->extra = assembly_read_name(a);
        wire_token mark;
        if (!accept(a, WIRE_MARK, WIRE_ASSIGNED_GLOBAL, &mark) && !accept(a, WIRE_MARK, WIRE_RECEIVERS_GLOBAL, &mark))
            return VALUE_PENDING;
        define_global(a, top, WORD_NIL, mark.tag);
    }
    return assembly_close(a);
}

word assembly_continue_globals(assembly *a, word value)
{
    frame *top = assembly_top(a);
    if (value == WORD_NIL) assembly_corrupt(a, "a global without a value");
    define_global(a, top, value, WIRE_REFERENCE);
    return next_global(a, top);
}

static word open_globals(assembly *a, const wire_token *form)
{
    size_t overlay_count = BUFFER_COUNT(word, &a->overlays);
    if (form->count % 2 != 0 || form->argument > overlay_count) assembly_corrupt(a, "a wrong list of globals");
    assembly_prepare_call(a, WORD_NIL);
    if (form->argument == overlay_count) {
        codec_state_push(a->heap.L, a->state, POLICY_OVERLAY);
        lua_call(a->heap.L, 0, 1);
        word overlay = assembly_keep(a, heap_pop(&a->heap));
        *(word *)assembly_extend(a, &a->overlays, sizeof overlay) = overlay;
    }
    assembly_add_object(a, ASSEMBLY_NOTE(NOTE_GLOBALS, form->argument));
    assembly_open(a, FRAME_GLOBAL, BUFFER_ITEMS(word, &a->overlays)[form->argument], form->count / 2, 0);
    return next_global(a, assembly_top(a));
}

void assembly_check_overlays(assembly *a)
{
    for (size_t i = 0; i < BUFFER_COUNT(word, &a->overlays); i++) {
        codec_state_push(a->heap.L, a->state, POLICY_CHECK_OVERLAY);
        heap_push(&a->heap, BUFFER_ITEMS(word, &a->overlays)[i]);
        lua_call(a->heap.L, 1, 0);
    }
}

/* Functions */

static bool accept_nil(assembly *a)
{
    wire_reader ahead = a->reader;
    wire_token token;
    if (wire_read(&ahead, &token) != WIRE_NIL) return false;
    a->reader = ahead;
    return true;
}

/* A function needs no frame if it runs in _G, and its upvalues are numbers or were met before. */
word assembly_open_function(assembly *a, const wire_token *form)
{
    assembly_require_trust(a, "a function");
    if (form->count < 2) assembly_corrupt(a, "a function of the wrong size");
    assembly_check_depth(a);
    size_t number = assembly_add_object(a, WORD_NIL);
    assembly_prototype code = read_prototype(a);
    if (form->count - 2 != code.upvalue_count) assembly_corrupt(a, "a function that does not fit its prototype");
    assembly_charge(a, CLOSURE_COST + code.upvalue_count * sizeof(word));
    word function = a->heap.tuned ? vm_new_closure(a->heap.L, code.maker) : make_closure_by_api(a, code);
    BUFFER_ITEMS(word, &a->objects)[number] = assembly_keep(a, function);
    if (!accept_nil(a)) return assembly_open(a, FRAME_FUNCTION, function, code.upvalue_count, 0);
    frame rest = {.target = function, .remaining = code.upvalue_count};
    return find_open_upvalue(a, &rest) ? assembly_open(a, FRAME_UPVALUE, function, rest.remaining, rest.extra)
                                       : function;
}

word assembly_start_function(assembly *a)
{
    assembly_top(a)->kind = FRAME_ENVIRONMENT;
    uint32_t overlay;
    wire_token globals;
    if (accept_reference(a, NOTE_GLOBALS, &overlay)) return BUFFER_ITEMS(word, &a->overlays)[overlay];
    return accept(a, WIRE_FORM, WIRE_GLOBALS, &globals) ? open_globals(a, &globals) : VALUE_PENDING;
}

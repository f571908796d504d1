/* The part of the assembly that rebuilds Lua functions. A closure comes from its prototype's cached factory, and then
 * every upvalue is joined to a cell from the policy's one cell maker. Any cheaper way gives wrong results once the
 * closures are hot: traces fold the factory's own cells into constants, or take cells of two origins to be distinct. */
#include "lua/codec/assembly.h"

enum {
    CLOSURE_COST = 64,
    CELL_COST = 128 /* with the function that brings it */
};

typedef struct prototype {
    word factory;
    uint32_t upvalue_count;
} prototype;

/* A cell is known by the first function that has it. */
typedef struct cell {
    word function;
    int slot;
} cell;

/* Reads the next token only if it is this mark, or this form. */
static bool accept(assembly *a, wire_kind kind, wire_tag tag, wire_token *token)
{
    wire_reader ahead = a->reader;
    if (wire_read(&ahead, token) != kind || token->tag != tag) return false;
    a->reader = ahead;
    return true;
}

/* Reads the next token only if it refers to an object of this note, and gives the note's argument. */
static bool accept_reference(assembly *a, assembly_note note, uint32_t *argument)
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

/* The policy's list of the factory and its count of upvalues. */
static word find_factory(assembly *a)
{
    lua_State *L = a->heap.L;
    wire_token sender = assembly_read_label(a), dump = assembly_read_label(a);
    codec_state_push(L, a->state, POLICY_FACTORIES);
    lua_pushlstring(L, (const char *)dump.bytes, dump.count);
    lua_rawget(L, -2);
    word factory = heap_pop(&a->heap);
    heap_drop(&a->heap, 1);
    if (factory != WORD_NIL) return factory;
    codec_state_push(L, a->state, POLICY_FACTORY);
    lua_pushlstring(L, (const char *)dump.bytes, dump.count);
    lua_pushlstring(L, (const char *)sender.bytes, sender.count);
    lua_call(L, 2, 1);
    return heap_pop(&a->heap);
}

static prototype read_prototype(assembly *a)
{
    uint32_t index;
    if (accept_reference(a, NOTE_PROTOTYPE, &index)) return BUFFER_ITEMS(prototype, &a->prototypes)[index];
    wire_token form;
    if (!accept(a, WIRE_FORM, WIRE_PROTOTYPE, &form) || form.count != 2 || form.argument != 0)
        assembly_corrupt(a, "a function without a prototype");
    assembly_add_object(a, ASSEMBLY_NOTE(NOTE_PROTOTYPE, BUFFER_COUNT(prototype, &a->prototypes)));
    word factory = find_factory(a);
    prototype code = {assembly_keep(a, heap_get_item(&a->heap, factory, 1)),
                      (uint32_t)word_to_int(heap_get_item(&a->heap, factory, 2))};
    return *(prototype *)assembly_extend(a, &a->prototypes, sizeof code) = code;
}

/* Upvalues */

static void join_earlier_cell(assembly *a, word function, int slot, uint32_t number)
{
    lua_State *L = a->heap.L;
    if (number >= BUFFER_COUNT(cell, &a->cells)) assembly_corrupt(a, "a reference to no upvalue");
    cell earlier = BUFFER_ITEMS(cell, &a->cells)[number];
    word identity = heap_cell(&a->heap, earlier.function, earlier.slot);
    for (int other = 1; other < slot; other++)
        if (heap_cell(&a->heap, function, other) == identity)
            assembly_corrupt(a, "a function that has one upvalue twice");
    heap_push(&a->heap, function);
    heap_push(&a->heap, earlier.function);
    lua_upvaluejoin(L, -2, slot, -1, earlier.slot);
    heap_drop(&a->heap, 2);
}

static void join_new_cell(assembly *a, word function, int slot)
{
    lua_State *L = a->heap.L;
    assembly_charge(a, CELL_COST);
    *(cell *)assembly_extend(a, &a->cells, sizeof(cell)) = (cell){function, slot};
    heap_push(&a->heap, function);
    codec_state_push(L, a->state, POLICY_CELL);
    lua_call(L, 0, 1);
    lua_upvaluejoin(L, -2, slot, -1, 1);
    heap_drop(&a->heap, 2);
}

/* Goes on to the next upvalue that has a value to wait for. Its cell is made first, as that value may share it. */
static word next_upvalue(assembly *a, frame *top)
{
    top->kind = FRAME_UPVALUE;
    while (top->remaining > 0) {
        top->remaining--;
        int slot = (int)++top->extra;
        wire_token mark;
        if (!accept(a, WIRE_MARK, WIRE_CELL, &mark)) {
            join_new_cell(a, top->target, slot);
            return VALUE_PENDING;
        }
        join_earlier_cell(a, top->target, slot, mark.argument);
    }
    return assembly_close(a);
}

word assembly_continue_function(assembly *a, word value)
{
    lua_State *L = a->heap.L;
    frame *top = assembly_top(a);
    if (top->kind == FRAME_ENVIRONMENT && value == WORD_NIL) return next_upvalue(a, top);
    if (top->kind == FRAME_ENVIRONMENT && !word_is(value, KIND_TABLE))
        assembly_corrupt(a, "an environment that is no table");
    heap_push(&a->heap, top->target);
    heap_push(&a->heap, value);
    if (top->kind == FRAME_ENVIRONMENT)
        lua_setfenv(L, -2);
    else
        lua_setupvalue(L, -2, (int)top->extra);
    heap_drop(&a->heap, 1);
    return next_upvalue(a, top);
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

word assembly_open_function(assembly *a, const wire_token *form)
{
    assembly_require_trust(a, "a function");
    if (form->count < 2) assembly_corrupt(a, "a function of the wrong size");
    assembly_check_depth(a);
    assembly_prepare_call(a, WORD_NIL);
    size_t number = assembly_add_object(a, WORD_NIL);
    prototype code = read_prototype(a);
    if (form->count - 2 != code.upvalue_count) assembly_corrupt(a, "a function that does not fit its prototype");
    assembly_charge(a, CLOSURE_COST + code.upvalue_count * sizeof(word));
    heap_push(&a->heap, code.factory);
    lua_call(a->heap.L, 0, 1);
    word function = BUFFER_ITEMS(word, &a->objects)[number] = assembly_keep(a, heap_pop(&a->heap));
    return assembly_open(a, FRAME_FUNCTION, function, code.upvalue_count, 0);
}

word assembly_start_function(assembly *a)
{
    assembly_top(a)->kind = FRAME_ENVIRONMENT;
    uint32_t overlay;
    wire_token globals;
    if (accept_reference(a, NOTE_GLOBALS, &overlay)) return BUFFER_ITEMS(word, &a->overlays)[overlay];
    return accept(a, WIRE_FORM, WIRE_GLOBALS, &globals) ? open_globals(a, &globals) : VALUE_PENDING;
}

/* The part of the assembly that has the policy make values: names, FFI data, tensors, and objects with hooks. */
#include <lauxlib.h>

#include "lua/decode/decoder.h"
#include "lua/raise.h"
#include "lua/tensor/tensor_object.h"

enum {
    SMALL_OBJECT_COST = 96 /* a userdata or cdata, without its payload */
};

void assembly_prepare_call(assembly *a, word current)
{
    if (!a->is_anchoring) {
        heap_start_anchoring(&a->heap);
        heap_anchor(&a->heap, BUFFER_ITEMS(word, &a->objects), BUFFER_COUNT(word, &a->objects));
        heap_anchor(&a->heap, BUFFER_ITEMS(word, &a->shape_keys), BUFFER_COUNT(word, &a->shape_keys));
        for (const frame *open = BUFFER_ITEMS(frame, &a->frames); open <= assembly_top(a); open++)
            if (open->kind == FRAME_VALUE && word_is(open->extra, KIND_STRING)) heap_anchor(&a->heap, &open->extra, 1);
        for (size_t i = 0; i < BUFFER_COUNT(assembly_prototype, &a->prototypes); i++)
            heap_anchor(&a->heap, &BUFFER_ITEMS(assembly_prototype, &a->prototypes)[i].maker, 1);
        a->is_anchoring = true;
    }
    assembly_keep(a, current);
    heap_resume(&a->heap);
}

static void push_session(assembly *a)
{
    lua_State *L = a->heap.L;
    if (lua_isnil(L, ASSEMBLY_SESSION)) {
        lua_createtable(L, 0, 4);
        lua_pushboolean(L, a->options->trusted);
        lua_setfield(L, -2, "trusted");
        if (a->options->tensors != TENSORS_AS_SENT) {
            lua_pushstring(L, a->options->tensors == TENSORS_TORCH ? "torch" : "holdall");
            lua_setfield(L, -2, "tensors");
        }
        lua_replace(L, ASSEMBLY_SESSION);
    }
    lua_pushvalue(L, ASSEMBLY_SESSION);
}

/* Pushes a function of the policy, and the two arguments that they all start with. */
static void start_call(assembly *a, policy_entry function, wire_tag tag)
{
    codec_state_push(a->heap.L, a->state, function);
    push_session(a);
    lua_pushinteger(a->heap.L, tag);
}

wire_token assembly_read_label(assembly *a)
{
    wire_token label;
    if (wire_read(&a->reader, &label) != WIRE_BINARY) assembly_corrupt(a, "a label of the wrong type");
    assembly_charge(a, SMALL_OBJECT_COST + 2 * (uint64_t)label.count);
    return label;
}

/* Leaves the value, or nil and what is wrong, on the stack. */
static void call_leaf(assembly *a, const wire_token *form)
{
    lua_State *L = a->heap.L;
    if (form->count == 0 || form->count > WIRE_MAX_LABELS) assembly_corrupt(a, "a form of the wrong size");
    assembly_prepare_call(a, WORD_NIL);
    raise_unless_stack_fits(L, (int)form->count + 3);
    start_call(a, POLICY_LEAF, form->tag);
    for (uint32_t i = 0; i < form->count; i++) {
        wire_token label = assembly_read_label(a);
        lua_pushlstring(L, (const char *)label.bytes, label.count);
    }
    lua_call(L, (int)form->count + 2, 2);
}

word assembly_read_leaf(assembly *a, const wire_token *form)
{
    if (form->tag == WIRE_MODULE) assembly_require_trust(a, "a module's name");
    if (form->tag == WIRE_FFI_ARRAY) assembly_require_trust(a, "an FFI array, which has no bounds checks,");
    if (form->tag == WIRE_TORCH_CLASS) assembly_require_trust(a, "a Torch7 class");
    call_leaf(a, form);
    if (lua_isnil(a->heap.L, -2)) assembly_corrupt(a, luaL_optstring(a->heap.L, -1, "a name of nothing"));
    lua_pop(a->heap.L, 1);
    word value = heap_pop(&a->heap);
    assembly_add_object(a, value);
    return value;
}

static bool covers_its_storage(const holdall_tensor *tensor)
{
    size_t size = holdall_dtype_size(holdall_tensor_dtype(tensor));
    return holdall_tensor_rank(tensor) == 1 && holdall_tensor_offset(tensor) == 0 &&
           (holdall_tensor_strides(tensor)[0] == 1 || holdall_tensor_count(tensor) <= 1) &&
           (size_t)holdall_tensor_count(tensor) == holdall_storage_size(holdall_tensor_storage(tensor)) / size;
}

word assembly_read_tensor(assembly *a, const wire_token *mark)
{
    lua_State *L = a->heap.L;
    if (mark->argument != a->tensors_used || a->tensors_used == a->tensor_count)
        assembly_corrupt(a, "a tensor that is not the directory's next");
    holdall_tensor *tensor = a->tensors[a->tensors_used++];
    bool is_storage = mark->tag == WIRE_STORAGE || mark->tag == WIRE_TORCH_STORAGE;
    if (is_storage && !covers_its_storage(tensor)) assembly_corrupt(a, "a storage whose view is not all of it");
    bool was_torch = mark->tag == WIRE_TORCH_TENSOR || mark->tag == WIRE_TORCH_STORAGE;
    assembly_charge(a, SMALL_OBJECT_COST);
    assembly_prepare_call(a, WORD_NIL);
    if (a->options->tensors == TENSORS_TORCH || (was_torch && a->options->trusted)) {
        start_call(a, POLICY_TENSOR, mark->tag);
        holdall_tensor **slot = tensor_object_prepare(L);
        *slot = holdall_tensor_retain(tensor);
        lua_call(L, 3, 1);
    } else {
        tensor_object_push(L, tensor, is_storage ? ROLE_STORAGE : ROLE_TENSOR);
    }
    word value = heap_pop(&a->heap);
    assembly_add_object(a, value);
    return value;
}

word assembly_open_hooked(assembly *a, const wire_token *form)
{
    if (form->tag == WIRE_TORCH_OBJECT || form->tag == WIRE_TORCH_DEFINITION)
        assembly_require_trust(a, "an object of a Torch7 class");
    if (form->count != 2) assembly_corrupt(a, "a form of the wrong size");
    assembly_check_depth(a);
    assembly_prepare_call(a, WORD_NIL);
    size_t number = assembly_add_object(a, ASSEMBLY_NOTE(NOTE_UNBORN, 0));
    assembly_open(a, FRAME_CLASS, WORD_NIL, 0, number);
    assembly_top(a)->detail = (uint8_t)form->tag;
    return VALUE_PENDING;
}

static word *hooked_object(const assembly *a, const frame *top)
{
    return BUFFER_ITEMS(word, &a->objects) + top->extra;
}

/* The policy makes no object yet where one hook restores it. */
static word take_class(assembly *a, frame *top, word class)
{
    top->target = assembly_keep(a, class);
    top->kind = FRAME_STATE;
    start_call(a, POLICY_CREATE, (wire_tag)top->detail);
    heap_push(&a->heap, class);
    lua_call(a->heap.L, 3, 1);
    word object = assembly_keep(a, heap_pop(&a->heap));
    if (object != WORD_NIL) *hooked_object(a, top) = object;
    return VALUE_PENDING;
}

static word take_state(assembly *a, const frame *top, word state)
{
    word *object = hooked_object(a, top);
    assembly_keep(a, state);
    start_call(a, POLICY_COMPLETE, (wire_tag)top->detail);
    heap_push(&a->heap, top->target);
    heap_push(&a->heap, word_is(*object, KIND_NOTE) ? WORD_NIL : *object);
    heap_push(&a->heap, state);
    lua_call(a->heap.L, 5, 1);
    *object = assembly_keep(a, heap_pop(&a->heap));
    assembly_close(a);
    return *object;
}

word assembly_continue_hooked(assembly *a, word value)
{
    frame *top = assembly_top(a);
    return top->kind == FRAME_CLASS ? take_class(a, top, value) : take_state(a, top, value);
}

/* The part of the decoder that has the policy make values: names, FFI data, tensors, and objects with hooks. */
#include <lauxlib.h>

#include "lua/decode/decoder.h"
#include "lua/raise.h"
#include "lua/tensor/tensor_object.h"

enum {
    SMALL_OBJECT_COST = 96 /* a userdata or cdata, without its payload */
};

void decoder_prepare_call(decoder *d, word current)
{
    if (!d->is_anchoring) {
        heap_start_anchoring(&d->heap);
        heap_anchor(&d->heap, BUFFER_ITEMS(word, &d->objects), BUFFER_COUNT(word, &d->objects));
        heap_anchor(&d->heap, BUFFER_ITEMS(word, &d->shape_keys), BUFFER_COUNT(word, &d->shape_keys));
        for (const frame *open = BUFFER_ITEMS(frame, &d->frames); open <= decoder_top(d); open++)
            if (open->kind == FRAME_VALUE && word_is(open->extra, KIND_STRING)) heap_anchor(&d->heap, &open->extra, 1);
        for (size_t i = 0; i < BUFFER_COUNT(decoder_prototype, &d->prototypes); i++)
            heap_anchor(&d->heap, &BUFFER_ITEMS(decoder_prototype, &d->prototypes)[i].maker, 1);
        d->is_anchoring = true;
    }
    decoder_keep(d, current);
    heap_resume(&d->heap);
}

static void push_session(decoder *d)
{
    lua_State *L = d->heap.L;
    if (lua_isnil(L, DECODER_SESSION)) {
        lua_createtable(L, 0, 4);
        lua_pushboolean(L, d->options->trusted);
        lua_setfield(L, -2, "trusted");
        if (d->options->tensors != TENSORS_AS_SENT) {
            lua_pushstring(L, d->options->tensors == TENSORS_TORCH ? "torch" : "holdall");
            lua_setfield(L, -2, "tensors");
        }
        lua_replace(L, DECODER_SESSION);
    }
    lua_pushvalue(L, DECODER_SESSION);
}

/* Pushes a function of the policy, and the two arguments that they all start with. */
static void start_call(decoder *d, policy_entry function, wire_tag tag)
{
    codec_state_push(d->heap.L, d->state, function);
    push_session(d);
    lua_pushinteger(d->heap.L, tag);
}

wire_token decoder_read_label(decoder *d)
{
    wire_token label;
    if (wire_read(&d->reader, &label) != WIRE_BINARY) decoder_corrupt(d, "a label of the wrong type");
    decoder_charge(d, SMALL_OBJECT_COST + 2 * (uint64_t)label.count);
    return label;
}

/* Leaves the value, or nil and what is wrong, on the stack. */
static void call_leaf(decoder *d, const wire_token *form)
{
    lua_State *L = d->heap.L;
    if (form->count == 0 || form->count > WIRE_MAX_LABELS) decoder_corrupt(d, "a form of the wrong size");
    decoder_prepare_call(d, WORD_NIL);
    raise_unless_stack_fits(L, (int)form->count + 3);
    start_call(d, POLICY_LEAF, form->tag);
    for (uint32_t i = 0; i < form->count; i++) {
        wire_token label = decoder_read_label(d);
        lua_pushlstring(L, (const char *)label.bytes, label.count);
    }
    lua_call(L, (int)form->count + 2, 2);
}

word decoder_read_leaf(decoder *d, const wire_token *form)
{
    if (form->tag == WIRE_MODULE) decoder_require_trust(d, "a module's name");
    if (form->tag == WIRE_FFI_ARRAY) decoder_require_trust(d, "an FFI array, which has no bounds checks,");
    if (form->tag == WIRE_TORCH_CLASS) decoder_require_trust(d, "a Torch7 class");
    call_leaf(d, form);
    if (lua_isnil(d->heap.L, -2)) decoder_corrupt(d, luaL_optstring(d->heap.L, -1, "a name of nothing"));
    lua_pop(d->heap.L, 1);
    word value = heap_pop(&d->heap);
    decoder_add_object(d, value);
    return value;
}

static bool covers_its_storage(const holdall_tensor *tensor)
{
    size_t size = holdall_dtype_size(holdall_tensor_dtype(tensor));
    return holdall_tensor_rank(tensor) == 1 && holdall_tensor_offset(tensor) == 0 &&
           (holdall_tensor_strides(tensor)[0] == 1 || holdall_tensor_count(tensor) <= 1) &&
           (size_t)holdall_tensor_count(tensor) == holdall_storage_size(holdall_tensor_storage(tensor)) / size;
}

word decoder_read_tensor(decoder *d, const wire_token *mark)
{
    lua_State *L = d->heap.L;
    if (mark->argument != d->tensors_used || d->tensors_used == d->tensor_count)
        decoder_corrupt(d, "a tensor that is not the directory's next");
    holdall_tensor *tensor = d->tensors[d->tensors_used++];
    bool is_storage = mark->tag == WIRE_STORAGE || mark->tag == WIRE_TORCH_STORAGE;
    if (is_storage && !covers_its_storage(tensor)) decoder_corrupt(d, "a storage whose view is not all of it");
    bool was_torch = mark->tag == WIRE_TORCH_TENSOR || mark->tag == WIRE_TORCH_STORAGE;
    decoder_charge(d, SMALL_OBJECT_COST);
    decoder_prepare_call(d, WORD_NIL);
    if (d->options->tensors == TENSORS_TORCH || (was_torch && d->options->trusted)) {
        start_call(d, POLICY_TENSOR, mark->tag);
        holdall_tensor **slot = tensor_object_prepare(L);
        *slot = holdall_tensor_retain(tensor);
        lua_call(L, 3, 1);
    } else {
        tensor_object_push(L, tensor, is_storage ? ROLE_STORAGE : ROLE_TENSOR);
    }
    word value = heap_pop(&d->heap);
    decoder_add_object(d, value);
    return value;
}

word decoder_open_hooked(decoder *d, const wire_token *form)
{
    if (form->tag == WIRE_TORCH_OBJECT || form->tag == WIRE_TORCH_DEFINITION)
        decoder_require_trust(d, "an object of a Torch7 class");
    if (form->count != 2) decoder_corrupt(d, "a form of the wrong size");
    decoder_check_depth(d);
    decoder_prepare_call(d, WORD_NIL);
    size_t number = decoder_add_object(d, DECODER_NOTE(NOTE_UNBORN, 0));
    decoder_open(d, FRAME_CLASS, WORD_NIL, 0, number);
    decoder_top(d)->detail = (uint8_t)form->tag;
    return VALUE_PENDING;
}

static word *hooked_object(const decoder *d, const frame *top)
{
    return BUFFER_ITEMS(word, &d->objects) + top->extra;
}

/* The policy makes no object yet where one hook restores it. */
static word take_class(decoder *d, frame *top, word class)
{
    top->target = decoder_keep(d, class);
    top->kind = FRAME_STATE;
    start_call(d, POLICY_CREATE, (wire_tag)top->detail);
    heap_push(&d->heap, class);
    lua_call(d->heap.L, 3, 1);
    word object = decoder_keep(d, heap_pop(&d->heap));
    if (object != WORD_NIL) *hooked_object(d, top) = object;
    return VALUE_PENDING;
}

static word take_state(decoder *d, const frame *top, word state)
{
    word *object = hooked_object(d, top);
    decoder_keep(d, state);
    start_call(d, POLICY_COMPLETE, (wire_tag)top->detail);
    heap_push(&d->heap, top->target);
    heap_push(&d->heap, word_is(*object, KIND_NOTE) ? WORD_NIL : *object);
    heap_push(&d->heap, state);
    lua_call(d->heap.L, 5, 1);
    *object = decoder_keep(d, heap_pop(&d->heap));
    decoder_close(d);
    return *object;
}

word decoder_continue_hooked(decoder *d, word value)
{
    frame *top = decoder_top(d);
    return top->kind == FRAME_CLASS ? take_class(d, top, value) : take_state(d, top, value);
}

/* The part of the decoder that has the policy make values: names, FFI data, tensors, and objects with hooks. */
#include <lauxlib.h>

#include "core/tensor/tensor.h"
#include "lua/bindings.h"
#include "lua/decode/decoder.h"
#include "lua/message/channel_object.h"
#include "lua/raise.h"
#include "lua/tensor/tensor_object.h"

enum {
    SMALL_OBJECT_COST = 96, /* a userdata or cdata, without its payload */
    MOST_PAUSES = 64        /* each costs a look at every open frame */
};

static void anchor_from(decoder *d, const buffer *words, size_t first)
{
    size_t count = BUFFER_COUNT(word, words);
    if (first < count) heap_anchor(&d->heap, BUFFER_ITEMS(word, words) + first, count - first);
}

void decoder_prepare_call(decoder *d, word current)
{
    if (!d->is_anchoring) {
        heap_start_anchoring(&d->heap);
        anchor_from(d, &d->objects, d->anchored_objects);
        anchor_from(d, &d->shape_keys, d->anchored_keys);
        for (const frame *open = BUFFER_ITEMS(frame, &d->frames); open <= decoder_top(d); open++)
            if (open->kind == FRAME_VALUE && word_is(open->extra, KIND_STRING)) heap_anchor(&d->heap, &open->extra, 1);
        for (size_t i = 0; i < BUFFER_COUNT(decoder_prototype, &d->prototypes); i++)
            heap_anchor(&d->heap, &BUFFER_ITEMS(decoder_prototype, &d->prototypes)[i].maker, 1);
        d->is_anchoring = true;
    }
    decoder_keep(d, current);
    heap_resume(&d->heap);
}

void decoder_pause_again(decoder *d)
{
    if (!d->heap.tuned || ++d->pauses > MOST_PAUSES) return;
    d->anchored_objects = BUFFER_COUNT(word, &d->objects);
    d->anchored_keys = BUFFER_COUNT(word, &d->shape_keys);
    d->is_anchoring = false;
    heap_pause(&d->heap);
}

void decoder_push_session(decoder *d)
{
    lua_State *L = d->heap.L;
    if (lua_isnil(L, DECODER_SESSION)) {
        lua_createtable(L, 0, 4);
        binding_set_boolean(L, "trusted", d->options->trusted);
        if (d->options->is_job) binding_set_boolean(L, "is_job", true);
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
    decoder_push_session(d);
    lua_pushinteger(d->heap.L, tag);
}

void decoder_read_labels(decoder *d, const wire_token *form, wire_token labels[WIRE_MAX_LABELS])
{
    const uint8_t *start = d->reader.at;
    const char *fault = grammar_read_labels(&d->reader, form, labels);
    if (fault) decoder_corrupt(d, fault);
    decoder_charge(d, form->count * SMALL_OBJECT_COST + 2 * (uint64_t)(d->reader.at - start));
}

/* Pops what the policy has made, and puts it among the objects. A string that it makes is no name, so a note stands in.
 */
static word take_made(decoder *d, size_t number)
{
    word value = decoder_keep(d, heap_pop(&d->heap)), note = DECODER_NOTE(NOTE_MADE, BUFFER_COUNT(word, &d->made));
    *(word *)decoder_extend(d, &d->made, sizeof value) = value;
    if (value != WORD_NIL) BUFFER_ITEMS(word, &d->objects)[number] = word_is(value, KIND_STRING) ? note : value;
    return value;
}

/* The list at the top of the stack has the offset and size of each float. */
static void learn_cdata(decoder *d, word model, wire_tag tag, const uint8_t *start, const wire_token *bytes)
{
    lua_State *L = d->heap.L;
    size_t floats = lua_objlen(L, -1);
    if (!d->heap.tuned || !lua_istable(L, -1) || floats > MOST_KNOWN_FLOATS || bytes->count > UINT16_MAX ||
        !vm_can_make_cdata(model, bytes->bytes, bytes->count))
        return;
    known_cdata *known = &d->cdata[d->cdata_count++ % KNOWN_CDATA];
    *known = (known_cdata){
        start, (uint32_t)(bytes->bytes - start), bytes->count, vm_ctype_of(model), (uint8_t)tag, (uint8_t)floats, {0}};
    for (size_t i = 0; i < floats; i++) {
        lua_rawgeti(L, -1, (int)i + 1);
        lua_rawgeti(L, -1, 1);
        lua_rawgeti(L, -2, 2);
        known->float_ends[i] = (uint16_t)(lua_tointeger(L, -2) + lua_tointeger(L, -1) - 1);
        lua_pop(L, 3);
    }
}

/* Returns nil, and reads nothing, for FFI data of a new type, or with a float that may be a NaN. */
static ALWAYS_INLINE word read_known_cdata(decoder *d, const wire_token *form)
{
    for (unsigned i = 0; i < d->cdata_count && i < KNOWN_CDATA; i++) {
        const known_cdata *known = &d->cdata[i];
        size_t size = (size_t)known->labels_size + known->size;
        if (known->tag != form->tag || size - form->count > d->reader.spare ||
            memcmp(d->reader.at, known->labels, known->labels_size) != 0)
            continue;
        const uint8_t *bytes = d->reader.at + known->labels_size;
        for (unsigned each = 0; each < known->float_count; each++)
            if ((bytes[known->float_ends[each]] & 0x7f) == 0x7f) return WORD_NIL;
        decoder_charge(d, form->count * SMALL_OBJECT_COST + 2 * size);
        d->reader = (wire_reader){d->reader.at + size, d->reader.spare - (size - form->count)};
        word made = vm_new_cdata(d->heap.L, known->type, bytes, known->size);
        decoder_add_object(d, made);
        return made;
    }
    return WORD_NIL;
}

/* Pushes what is registered under the name, or returns false. */
static bool push_registered(decoder *d, const wire_token *name)
{
    if (!d->state->has_policy) return false;
    word key = key_cache_make(&d->state->keys, &d->heap, name->bytes, name->count);
    word value = heap_get(&d->heap, codec_state_word(d->state, &d->heap, POLICY_VALUES), key);
    if (value != WORD_NIL) heap_push(&d->heap, value);
    return value != WORD_NIL;
}

word decoder_read_leaf(decoder *d, const wire_token *form)
{
    word value = read_known_cdata(d, form);
    if (value != WORD_NIL) return value;
    lua_State *L = d->heap.L;
    const uint8_t *start = d->reader.at;
    wire_token labels[WIRE_MAX_LABELS];
    if (form->count == 0) __builtin_unreachable(); /* by the grammar */
    decoder_read_labels(d, form, labels);
    if (form->tag == WIRE_REGISTERED && push_registered(d, labels))
        return take_made(d, decoder_add_object(d, WORD_NIL));
    bool was_anchoring = d->is_anchoring;
    decoder_prepare_call(d, WORD_NIL);
    raise_unless_stack_fits(L, (int)form->count + 5);
    start_call(d, POLICY_LEAF, form->tag);
    for (uint32_t i = 0; i < form->count; i++)
        lua_pushlstring(L, (const char *)labels[i].bytes, labels[i].count);
    lua_call(L, (int)form->count + 2, 2);
    if (grammar_tags[form->tag].type == TYPE_CDATA) { /* the bytes alone fix its type */
        value = decoder_object(d, (uint32_t)decoder_add_object(d, heap_word_at(&d->heap, lua_gettop(L) - 1)));
        learn_cdata(d, value, form->tag, start, &labels[form->count - 1]);
        lua_pop(L, 2);
    } else {
        lua_pop(L, 1);
        value = take_made(d, decoder_add_object(d, WORD_NIL));
    }
    if (!was_anchoring) decoder_pause_again(d);
    return value;
}

/* Torch7's copy of a storage counts towards max_bytes, but not towards the bound that follows from the input's size. */
static void charge_copy(decoder *d, uint64_t bytes)
{
    uint64_t spare = d->options->max_bytes - d->allowance, granted = bytes < spare ? bytes : spare;
    d->allowance += granted;
    decoder_charge(d, bytes - granted);
}

word decoder_read_tensor(decoder *d, const wire_token *mark)
{
    lua_State *L = d->heap.L;
    if (mark->argument != d->tensors_used || d->tensors_used == d->tensor_count)
        decoder_corrupt(d, "a tensor that is not the directory's next");
    holdall_tensor *tensor = d->tensors[d->tensors_used++];
    bool is_storage = grammar_tags[mark->tag].type == TYPE_STORAGE;
    if (is_storage && !tensor_covers_storage(tensor)) decoder_corrupt(d, "a storage whose view is not all of it");
    bool was_torch = mark->tag == WIRE_TORCH_TENSOR || mark->tag == WIRE_TORCH_STORAGE;
    decoder_charge(d, SMALL_OBJECT_COST);
    decoder_prepare_call(d, WORD_NIL);
    if (d->options->tensors == TENSORS_TORCH || (was_torch && d->options->trusted)) {
        start_call(d, POLICY_TENSOR, mark->tag);
        holdall_tensor **slot = tensor_object_prepare(L);
        *slot = holdall_tensor_retain(tensor);
        lua_pushnumber(L, (lua_Number)(d->options->max_bytes - d->allowance + d->budget));
        lua_call(L, 4, 2);
        charge_copy(d, (uint64_t)lua_tonumber(L, -1));
        lua_pop(L, 1);
    } else {
        tensor_object_push(L, tensor, is_storage ? ROLE_STORAGE : ROLE_TENSOR);
    }
    word value = heap_pop(&d->heap);
    decoder_add_object(d, value);
    return value;
}

word decoder_read_channel(decoder *d, const wire_token *mark)
{
    if (mark->argument >= d->parts->channel_count) decoder_corrupt(d, "a channel that the message lacks");
    decoder_charge(d, SMALL_OBJECT_COST);
    decoder_prepare_call(d, WORD_NIL);
    channel_object_push(d->heap.L, d->parts->channels[mark->argument]);
    return decoder_keep(d, heap_pop(&d->heap));
}

/* The policy makes no object yet where one hook restores it. */
static word take_class(decoder *d, frame *top, word class)
{
    top->target = decoder_keep(d, class);
    top->kind = FRAME_STATE;
    start_call(d, POLICY_CREATE, (wire_tag)top->detail);
    heap_push(&d->heap, class);
    lua_call(d->heap.L, 3, 1);
    take_made(d, top->extra);
    return VALUE_PENDING;
}

word decoder_open_hooked(decoder *d, const wire_token *form)
{
    decoder_check_depth(d);
    decoder_prepare_call(d, WORD_NIL);
    decoder_open(d, FRAME_CLASS, WORD_NIL, 0, decoder_add_object(d, DECODER_NOTE(NOTE_UNBORN, 0)));
    decoder_top(d)->detail = (uint8_t)form->tag;
    wire_place class = grammar_tags[form->tag].items[0];
    return class == PLACE_CLASS ? VALUE_PENDING : take_class(d, decoder_top(d), decoder_read_name(d, class));
}

static word take_state(decoder *d, const frame *top, word state)
{
    decoder_keep(d, state);
    start_call(d, POLICY_COMPLETE, (wire_tag)top->detail);
    heap_push(&d->heap, top->target);
    heap_push(&d->heap, top->detail == WIRE_RESTORED ? WORD_NIL : decoder_referent(d, (uint32_t)top->extra));
    heap_push(&d->heap, state);
    lua_call(d->heap.L, 5, 1);
    word object = take_made(d, top->extra);
    decoder_close(d);
    return object;
}

word decoder_continue_hooked(decoder *d, word value)
{
    frame *top = decoder_top(d);
    wire_place place = grammar_tags[top->detail].items[top->kind == FRAME_STATE];
    if (place != PLACE_ITEM && !word_is(value, KIND_TABLE)) decoder_misplaced(d, place, value);
    return top->kind == FRAME_STATE ? take_state(d, top, value) : take_class(d, top, value);
}

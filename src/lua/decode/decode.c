#include "lua/decode/decode.h"

#include <lauxlib.h>
#include <stdlib.h>

#include "core/message/envelope.h"
#include "lua/decode/decoder.h"
#include "lua/raise.h"
#include "lua/tensor/pressure.h"

enum {
    MOST_GROWTH = 128,
    FREE_BYTES = 1 << 20,
    MOST_UNPAID_BYTES = 32 << 20
};

/* One call. What it holds is freed after the protected part, however that ends. */
typedef struct decoding {
    assembly *assembly;
    message_parts parts;
    const uint8_t *origin;
    size_t input_size;
    const envelope *sections; /* where the tensors have yet to be copied out of a string */
    buffer copied_tensors;
    holdall_message *message;
} decoding;

static void copy_tensors(lua_State *L, decoding *call)
{
    pressure_add(L, call->sections->tensors_size);
    holdall_error error;
    if (envelope_read_tensors(call->sections, &call->assembly->budget, &call->copied_tensors, &error) != HOLDALL_OK)
        raise_error(L, &error);
    call->parts.tensors = BUFFER_ITEMS(holdall_tensor *, &call->copied_tensors);
    call->parts.tensor_count = BUFFER_COUNT(holdall_tensor *, &call->copied_tensors);
    for (size_t i = 0; i < call->parts.tensor_count; i++)
        pressure_exempt(L, holdall_tensor_storage(call->parts.tensors[i]));
}

/* What is built during a pause costs the collector one step, however much it is. So that a loop which only decodes
 * stays bounded, the bytes are counted while the collector is behind, and once they are many it catches up. */
static void pay_collector(assembly *a)
{
    uint64_t *unpaid = &a->state->unpaid_bytes;
    if (!a->heap.tuned || !heap_collector_is_behind(&a->heap)) {
        *unpaid = 0;
    } else if (*unpaid < MOST_UNPAID_BYTES) {
        lua_pushliteral(a->heap.L, ""); /* takes the step, if one is due */
        heap_drop(&a->heap, 1);
    } else {
        size_t bytes = (size_t)*unpaid;
        *unpaid = 0;
        pressure_add(a->heap.L, bytes);
    }
}

static int decode(lua_State *L, void *context)
{
    decoding *call = context;
    assembly *a = call->assembly;
    /* Data never passes the bound. Upvalues may, and trusted input could allocate anything by running code. */
    uint64_t bound = a->options->trusted ? UINT64_MAX : MOST_GROWTH * (uint64_t)call->input_size + FREE_BYTES;
    a->budget = a->allowance = a->options->max_bytes < bound ? a->options->max_bytes : bound;
    if (call->sections) copy_tensors(L, call);
    a->reader = wire_reader_start(call->parts.graph, call->parts.graph_size, 1);
    a->origin = call->origin;
    a->collisions.input_size = a->graph_size = call->parts.graph_size;
    a->tensors = call->parts.tensors;
    a->tensor_count = call->parts.tensor_count;
    a->tensors_used = a->wrappers = 0;
    a->is_anchoring = false;

    heap_open(&a->heap, L, a->state->tuned, false);
    pay_collector(a);
    heap_pause(&a->heap);
    word value = assembly_run(a);
    if (a->reader.spare != 0) assembly_corrupt(a, "more bytes follow the value, which ends");
    if (a->tensors_used != a->tensor_count) assembly_corrupt(a, "a tensor is not used by the value, which ends");
    heap_push(&a->heap, value);
    if (a->overlays.size > 0) assembly_check_overlays(a);
    return 1;
}

#define FOR_EACH_BUFFER(a, action)                                                                                     \
    (action(&(a)->frames), action(&(a)->objects), action(&(a)->shapes), action(&(a)->shape_keys),                      \
     action(&(a)->shape_places), action(&(a)->prototypes), action(&(a)->cells), action(&(a)->overlays))

static void dispose_of_assembly(void *scratch)
{
    assembly *a = scratch;
    FOR_EACH_BUFFER(a, buffer_free);
    heap_free(&a->heap);
    free(a);
}

static void finish_assembly(assembly *a)
{
    a->state->unpaid_bytes += a->allowance - a->budget;
    heap_resume(&a->heap);
    if (a->collisions.chain_lengths) collision_guard_free(&a->collisions);
    size_t held = 0;
#define EMPTY(items) (held += (items)->capacity, (items)->size = 0)
    FOR_EACH_BUFFER(a, EMPTY);
    codec_spare_return(a->state, &a->state->assembly, (codec_spare){a, dispose_of_assembly}, held);
}

static void run(lua_State *L, codec_state *state, decoding *call, const decode_options *options)
{
    raise_unless_stack_fits(L, 2 * LUA_MINSTACK);
    codec_state_push_runner(L, state);
    lua_pushnil(L);
    assembly *a = call->assembly = codec_spare_take(L, &state->assembly, sizeof *a);
    a->state = state;
    a->options = options;
    if (call->message) holdall_message_retain(call->message); /* a hook may release the caller's */
    int status = codec_state_run(L, state, decode, call, ASSEMBLY_SESSION, 1);
    finish_assembly(a);
    holdall_message_release(call->message);
    if (call->sections) {
        for (size_t i = 0; i < BUFFER_COUNT(holdall_tensor *, &call->copied_tensors); i++)
            holdall_tensor_release(BUFFER_ITEMS(holdall_tensor *, &call->copied_tensors)[i]);
        buffer_free(&call->copied_tensors);
    }
    if (status != 0) codec_state_raise(L, status);
}

void decoder_push_string(lua_State *L, const uint8_t *bytes, size_t size, const decode_options *options)
{
    envelope sections;
    holdall_error error;
    if (envelope_open(bytes, size, &sections, &error) != HOLDALL_OK) raise_error(L, &error);
    decoding call = {.parts = {sections.graph, sections.graph_size, NULL, 0},
                     .origin = bytes,
                     .input_size = size,
                     .sections = sections.tensors_size > 0 ? &sections : NULL};
    run(L, codec_state_get(L), &call, options);
}

void decoder_push_message(lua_State *L, codec_state *state, holdall_message *message, const decode_options *options)
{
    const message_parts *parts = message_contents(message);
    decoding call = {.parts = *parts, .origin = parts->graph, .input_size = parts->graph_size, .message = message};
    if (parts->graph_size == 0) raise_status(L, HOLDALL_CORRUPT, "the message has no value in it");
    run(L, state, &call, options);
}

#include "lua/decode/decode.h"

#include <lauxlib.h>
#include <stdlib.h>

#include "core/message/envelope.h"
#include "lua/decode/collector.h"
#include "lua/decode/decoder.h"
#include "lua/raise.h"
#include "lua/tensor/origin.h"
#include "lua/tensor/pressure.h"

enum {
    MOST_GROWTH = 128,
    FREE_BYTES = 1 << 20
};

/* One call. What it holds is freed after the protected part, however that ends. */
typedef struct decoding {
    decoder *decoder;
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
    CALL_OR_RAISE(L, envelope_read_tensors, call->sections, &call->decoder->budget, &call->copied_tensors);
    call->parts.tensors = BUFFER_ITEMS(holdall_tensor *, &call->copied_tensors);
    call->parts.tensor_count = BUFFER_COUNT(holdall_tensor *, &call->copied_tensors);
    origin_note(L, call->parts.tensors, call->parts.tensor_count);
    for (size_t i = 0; i < call->parts.tensor_count; i++)
        pressure_exempt(L, holdall_tensor_storage(call->parts.tensors[i]));
}

static int decode(lua_State *L, void *context)
{
    decoding *call = context;
    decoder *d = call->decoder;
    /* Data never passes the bound. Upvalues may, and trusted input could allocate anything by running code. */
    uint64_t bound = d->options->trusted ? UINT64_MAX : MOST_GROWTH * (uint64_t)call->input_size + FREE_BYTES;
    d->budget = d->allowance = d->options->max_bytes < bound ? d->options->max_bytes : bound;
    if (call->sections) copy_tensors(L, call);
    d->reader = wire_reader_start(call->parts.graph, call->parts.graph_size, 1);
    d->origin = call->origin;
    d->collisions.input_size = d->graph_size = call->parts.graph_size;
    d->parts = &call->parts;
    d->tensors = call->parts.tensors;
    d->tensor_count = call->parts.tensor_count;
    d->tensors_used = d->wrappers = 0;
    d->is_anchoring = false;
    d->makes_integers = d->state->has_integers || !d->state->tuned;
    d->anchored_objects = d->anchored_keys = d->pauses = d->cdata_count = 0;

    heap_open(&d->heap, L, d->state->tuned, false);
    collector_pause(&d->heap, d->state);
    word value = decoder_run(d);
    if (d->reader.spare != 0) decoder_corrupt(d, "more bytes follow the value, which ends");
    if (d->tensors_used != d->tensor_count) decoder_corrupt(d, "a tensor is not used by the value, which ends");
    heap_push(&d->heap, value);
    if (d->overlays.size > 0) decoder_check_overlays(d);
    return 1;
}

#define FOR_EACH_BUFFER(d, action)                                                                                     \
    (action(&(d)->frames), action(&(d)->objects), action(&(d)->shapes), action(&(d)->shape_keys),                      \
     action(&(d)->shape_places), action(&(d)->prototypes), action(&(d)->cells), action(&(d)->overlays),                \
     action(&(d)->made), action(&(d)->cell_sharers), action(&(d)->revivals))

static void dispose_of_decoder(void *scratch)
{
    decoder *d = scratch;
    FOR_EACH_BUFFER(d, buffer_free);
    heap_free(&d->heap);
    free(d);
}

static void finish_decoder(decoder *d)
{
    collector_resume(&d->heap, d->state, d->allowance - d->budget);
    if (d->collisions.chain_lengths) collision_guard_free(&d->collisions);
    size_t held = 0;
#define EMPTY(items) (held += (items)->capacity, (items)->size = 0)
    FOR_EACH_BUFFER(d, EMPTY);
    codec_spare_return(d->state, &d->state->spare_decoder, (codec_spare){d, dispose_of_decoder}, held);
}

static void run(lua_State *L, codec_state *state, decoding *call, const decode_options *options)
{
    raise_unless_stack_fits(L, 2 * LUA_MINSTACK);
    codec_state_push_runner(L, state);
    lua_pushnil(L);
    decoder *d = call->decoder = codec_spare_take(L, &state->spare_decoder, sizeof *d);
    d->state = state;
    d->options = options;
    if (call->message) holdall_message_retain(call->message); /* a hook may release the caller's */
    int status = codec_state_run(L, state, decode, call, DECODER_SESSION, 1);
    finish_decoder(d);
    holdall_message_release(call->message);
    if (call->sections) {
        for (size_t i = 0; i < BUFFER_COUNT(holdall_tensor *, &call->copied_tensors); i++)
            holdall_tensor_release(BUFFER_ITEMS(holdall_tensor *, &call->copied_tensors)[i]);
        buffer_free(&call->copied_tensors);
    }
    if (status != 0) codec_state_raise(L, status);
}

void decode_string(lua_State *L, codec_state *state, const uint8_t *bytes, size_t size, const decode_options *options)
{
    envelope sections;
    CALL_OR_RAISE(L, envelope_open, bytes, size, &sections);
    decoding call = {.parts = {.graph = sections.graph, .graph_size = sections.graph_size},
                     .origin = bytes,
                     .input_size = size,
                     .sections = sections.tensors_size > 0 ? &sections : NULL};
    run(L, state, &call, options);
}

void decode_message(lua_State *L, codec_state *state, holdall_message *message, const decode_options *options)
{
    const message_parts *parts = message_contents(message);
    decoding call = {.parts = *parts, .origin = parts->graph, .input_size = parts->graph_size, .message = message};
    if (parts->graph_size == 0) raise_status(L, HOLDALL_CORRUPT, "the message has no value in it");
    run(L, state, &call, options);
}

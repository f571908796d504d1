#include "lua/torch/torch_carrier.h"

#include <lauxlib.h>
#include <stdlib.h>

#include "core/os/process.h"
#include "core/tensor/storage.h"
#include "core/tensor/tensor.h"
#include "lua/bindings.h"
#include "lua/message/message_object.h"
#include "lua/raise.h"
#include "lua/tensor/tensor_object.h"
#include "lua/torch/torch_object.h"

/* The context of the allocator of an empty torch.CharStorage. */
typedef struct carrier {
    holdall_message *message;
    lua_Number ticket, thread;
} carrier;

static void release_carrier(void *context, void *data)
{
    (void)data;
    holdall_message_release(((carrier *)context)->message);
    free(context);
}

static const th_allocator CARRIER_ALLOCATOR = {.release = release_carrier};

/* torch_carrier(message, ticket, thread) */
static int new_carrier(lua_State *L)
{
    lua_Number ticket = luaL_checknumber(L, 2), thread = luaL_checknumber(L, 3);
    th_storage **slot = torch_object_prepare_storage(L, HOLDALL_INT8);
    th_storage *storage = *slot = torch_object_runtime(L)->new_storage();
    torch_object_complete(L);
    holdall_message *message = message_object_check(L, 1);
    carrier *contents = malloc(sizeof *contents);
    if (!contents) raise_no_memory(L);
    *contents = (carrier){holdall_message_retain(message), ticket, thread};
    storage->flags = TH_COUNTS_REFERENCES | TH_RELEASES_DATA;
    storage->allocator = &CARRIER_ALLOCATOR;
    storage->context = contents;
    return 1;
}

/* torch_open_carrier(value, empties) returns what it was made of, or nothing if the value is no full carrier. */
static int open_carrier(lua_State *L)
{
    torch_object object;
    if (!torch_object_test(L, 1, &object) || object.tensor || object.storage->allocator != &CARRIER_ALLOCATOR) return 0;
    bool empties = lua_toboolean(L, 2);
    carrier *contents = object.storage->context;
    holdall_message **slot = message_object_push(L);
    if (!contents->message) return 0;
    *slot = empties ? contents->message : holdall_message_retain(contents->message);
    if (empties) contents->message = NULL;
    lua_pushnumber(L, contents->ticket);
    lua_pushnumber(L, contents->thread);
    return 3;
}

/* The context of the empty storage of a tensor of ours. */
typedef struct token {
    void *object;
    holdall_release release;
} token;

static void release_token(void *context)
{
    const token *self = context;
    self->release(self->object);
    free(context);
}

static const token *token_of(const holdall_tensor *tensor)
{
    return storage_foreign_context(holdall_tensor_storage(tensor), release_token);
}

bool torch_carrier_is_token(const holdall_tensor *tensor)
{
    return token_of(tensor) != NULL;
}

static uintptr_t check_address(lua_State *L, int index)
{
    return (uintptr_t)luaL_checknumber(L, index);
}

/* torch_token(object, retain, release) takes three addresses. */
static int new_token(lua_State *L)
{
    /* NOLINTBEGIN(performance-no-int-to-ptr): only the FFI knows these addresses */
    token model = {(void *)check_address(L, 1), (holdall_release)check_address(L, 3)};
    void (*retain)(void *) = (void (*)(void *))check_address(L, 2);
    process_keep_library((const void *)check_address(L, 3));
    /* NOLINTEND(performance-no-int-to-ptr) */
    holdall_tensor **slot = tensor_object_prepare(L);
    token *self = malloc(sizeof *self);
    if (!self) raise_no_memory(L);
    *self = model;

    holdall_error error;
    holdall_storage *storage;
    if (holdall_storage_wrap(NULL, 0, release_token, self, &storage, &error) != HOLDALL_OK) {
        free(self);
        raise_error(L, &error);
    }
    retain(model.object);
    holdall_status status = tensor_new_covering(storage, HOLDALL_UINT8, slot, &error);
    holdall_storage_release(storage);
    if (status != HOLDALL_OK) raise_error(L, &error);
    return 1;
}

/* torch_redeem(value) returns the object of a token, or nothing for any other value. */
static int redeem_token(lua_State *L)
{
    holdall_tensor *tensor;
    tensor_object_test(L, 1, &tensor);
    const token *self = tensor ? token_of(tensor) : NULL;
    if (!self) return 0;
    lua_pushnumber(L, (lua_Number)(uintptr_t)self->object);
    return 1;
}

const luaL_Reg torch_carrier_functions[] = {{"torch_carrier", new_carrier},
                                            {"torch_open_carrier", open_carrier},
                                            {"torch_token", new_token},
                                            {"torch_redeem", redeem_token},
                                            {NULL, NULL}};

/* What another process would read through a handle, kept inside the harness: no input can name what is opened. */
#include <string.h>

#include "core/handle/peer.h"
#include "core/handle/shared_message.h"
#include "host.h"
#include "lua/message/message_object.h"
#include "lua/raise.h"
#include "lua/tensor/tensor_object.h"

holdall_status __wrap_peer_fetch(const handle *named, holdall_message **message, holdall_error *error);

/* The linker puts this in place of the one function that opens another process's files. */
holdall_status __wrap_peer_fetch(const handle *named, holdall_message **message, holdall_error *error)
{
    (void)named, (void)message;
    return handle_expired(error);
}

/* Whichever file the shared message names, it gets the harness's own. The kind and the range are as it says. */
static holdall_status map_own_memory(void *own, const storage_backing *backing, holdall_storage **storage,
                                     holdall_error *error)
{
    storage_backing here;
    holdall_status status = storage_find_backing(own, &here, error);
    if (status != HOLDALL_OK) return status;
    here.kind = backing->kind;
    here.offset = backing->offset;
    here.size = backing->size;
    here.read_only = backing->read_only;
    return storage_map_backing(&here, storage, error);
}

/* pack_shared(message) -> its shared message's bytes, less the addressee */
static int pack_shared(lua_State *L)
{
    holdall_storage *shared;
    holdall_error error;
    if (shared_message_write(message_object_check(L, 1), true, UINT64_MAX, &shared, &error) != HOLDALL_OK)
        raise_error(L, &error);
    const char *bytes = holdall_storage_data(shared);
    lua_pushlstring(L, bytes + HANDLE_TEXT_SIZE, holdall_storage_size(shared) - HANDLE_TEXT_SIZE);
    holdall_storage_release(shared);
    return 1;
}

/* unpack_shared(bytes, shared_tensor) -> a message. The addressee is put in front, as a checksum would be repaired. */
static int unpack_shared(lua_State *L)
{
    static const handle named = {.process = 1, .key = {1, 1}};
    size_t size;
    const char *bytes = luaL_checklstring(L, 1, &size);
    holdall_storage *own = holdall_tensor_storage(tensor_object_check(L, 2, ROLE_TENSOR)), *shared;
    holdall_message **message = message_object_push(L);
    holdall_error error;
    if (holdall_storage_new(HANDLE_TEXT_SIZE + size, &shared, &error) != HOLDALL_OK) raise_error(L, &error);
    char *text = holdall_storage_data(shared);
    handle_format(&named, text);
    memcpy(text + HANDLE_TEXT_SIZE, bytes, size);
    holdall_status status = shared_message_read(shared, &named, map_own_memory, own, message, &error);
    holdall_storage_release(shared);
    if (status != HOLDALL_OK) raise_error(L, &error);
    return 1;
}

void shared_messages_open(lua_State *L)
{
    static const luaL_Reg functions[] = {{"pack_shared", pack_shared}, {"unpack_shared", unpack_shared}, {NULL, NULL}};
    luaL_setfuncs(L, functions, 0);
}

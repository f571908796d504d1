/* What holdall.live needs to know of storages, of the objects that hold them, and of the C heap. */
#include <lauxlib.h>
#include <stdlib.h>

#include "core/os/c_heap.h"
#include "core/tensor/storage_registry.h"
#include "core/tensor/tensor.h"
#include "lua/bindings.h"
#include "lua/live/holder.h"
#include "lua/raise.h"
#include "lua/state/codec_state.h"
#include "lua/state/holders.h"
#include "lua/tensor/tensor_object.h"
#include "lua/vm/self_test.h"

static void free_entries(void *entries)
{
    free(*(storage_entry **)entries);
}

static void push_entry(lua_State *L, const storage_entry *entry)
{
    lua_createtable(L, 0, 8);
    binding_set_number(L, "id", entry->serial);
    binding_set_number(L, "bytes", entry->size);
    binding_set_number(L, "references", entry->references);
    lua_pushstring(L, storage_kind_name(entry->kind));
    lua_setfield(L, -2, "kind");
    binding_set_number(L, "data", (uintptr_t)entry->data);
    binding_set_boolean(L, "is_in_c_heap", entry->is_in_c_heap);
    binding_set_boolean(L, "made_here", entry->origin.thread == storage_registry_thread());
    if (!entry->origin.source[0]) return;
    lua_pushfstring(L, entry->origin.line > 0 ? "%s:%d" : "%s", entry->origin.source, entry->origin.line);
    lua_setfield(L, -2, "source");
}

/* live_storages() -> a list of holdall.StorageEntry, oldest first */
static int live_storages(lua_State *L)
{
    storage_entry **entries = binding_push_scratch(L, sizeof(storage_entry *), free_entries);
    size_t count;
    CALL_OR_RAISE(L, storage_registry_snapshot, entries, &count);
    lua_newtable(L);
    for (size_t i = 0; i < count; i++) {
        push_entry(L, &(*entries)[i]);
        lua_rawseti(L, -2, (int)i + 1);
    }
    free(*entries);
    *entries = NULL;
    return 1;
}

static int last_storage_id(lua_State *L)
{
    lua_pushnumber(L, (lua_Number)storage_registry_last_serial());
    return 1;
}

/* Reads before it allocates, since that may run the finalizer that frees the tensor. */
static void push_tensor(lua_State *L, const holdall_tensor *tensor)
{
    const holdall_storage *storage = holdall_tensor_storage(tensor);
    uint64_t address = (uintptr_t)tensor, references = tensor_references(tensor);
    uint64_t serial = storage_serial(storage);
    lua_createtable(L, 0, 4);
    binding_set_number(L, "address", address);
    binding_set_number(L, "references", references);
    binding_set_number(L, "storage", serial);
}

static void push_message(lua_State *L, int index, const holdall_message *message)
{
    uint64_t address = (uintptr_t)message, references = message_references(message);
    size_t count = message_contents(message)->tensor_count;
    uint64_t shared = holder_shared_serial(L, index);
    lua_createtable(L, (int)count, 3);
    binding_set_number(L, "address", address);
    binding_set_number(L, "references", references);
    if (shared) binding_set_number(L, "shared", shared);
    for (size_t i = 0; i < count && holder_message(L, index); i++) {
        push_tensor(L, message_contents(message)->tensors[i]);
        lua_rawseti(L, -2, (int)i + 1);
    }
}

/* holding(value) -> the holdall.Held that the value has a reference to, if any. The value may be garbage whose
 * finalizer is due. */
static int holding(lua_State *L)
{
    holdall_tensor *tensor = NULL;
    const holdall_message *message = holder_message(L, 1);
    if (message)
        push_message(L, 1, message);
    else if (tensor_object_test(L, 1, &tensor) != ROLE_NONE && tensor)
        push_tensor(L, tensor);
    else
        lua_pushnil(L);
    return 1;
}

/* main_thread() -> what Lua has no way to name. It is this function's upvalue, unless a coroutine loaded holdall. */
static int main_thread(lua_State *L)
{
    lua_pushvalue(L, lua_upvalueindex(1));
    lua_State *thread = lua_isnil(L, -1) && vm_is_known(L) ? vm_main_thread(L) : NULL;
    if (thread) {
        lua_pushthread(thread);
        lua_xmove(thread, L, 1);
    }
    return 1;
}

/* c_heap_bytes() -> how much malloc has handed out, beside Lua's own heap if that comes from malloc too; or nil */
static int c_heap_bytes(lua_State *L)
{
    enum {
        PROBE_BYTES = 100000
    };
    codec_state_drop_spares(codec_state_get(L)); /* which would pass for a leak */
    void *context;
    lua_Alloc allocate = lua_getallocf(L, &context);
    uint64_t bytes, with_probe;
    void *probe = allocate(context, NULL, 0, PROBE_BYTES);
    if (!probe) raise_no_memory(L);
    bool is_known = c_heap_measure(&with_probe);
    allocate(context, probe, PROBE_BYTES, 0);
    if (!is_known || !c_heap_measure(&bytes)) return 0;
    lua_Number lua_heap = lua_gc(L, LUA_GCCOUNT, 0) * 1024.0 + lua_gc(L, LUA_GCCOUNTB, 0);
    bool has_lua_heap = with_probe >= bytes + PROBE_BYTES && with_probe < bytes + 2 * PROBE_BYTES;
    lua_pushnumber(L, (lua_Number)bytes - (has_lua_heap ? lua_heap : 0));
    return 1;
}

const luaL_Reg census_functions[] = {{"live_storages", live_storages},
                                     {"last_storage_id", last_storage_id},
                                     {"holding", holding},
                                     {"c_heap_bytes", c_heap_bytes},
                                     {NULL, NULL}};

void census_binding_open(lua_State *L)
{
    holders_push(L);
    lua_setfield(L, -2, "holders");

    if (!lua_pushthread(L)) {
        lua_pop(L, 1);
        lua_pushnil(L);
    }
    lua_pushcclosure(L, main_thread, 1);
    lua_setfield(L, -2, "main_thread");
}

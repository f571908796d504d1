/* Converts between Torch7's tensors and ours, for the modules under holdall.torch. */
#include <lauxlib.h>
#include <math.h>
#include <string.h>

#include "core/tensor/storage.h"
#include "core/tensor/tensor.h"
#include "core/torch/torch_tensor.h"
#include "lua/bindings.h"
#include "lua/raise.h"
#include "lua/tensor/origin.h"
#include "lua/tensor/pressure.h"
#include "lua/tensor/tensor_object.h"
#include "lua/torch/torch_carrier.h"
#include "lua/torch/torch_object.h"

static holdall_status lend_storage(const torch_runtime *runtime, const torch_object *source, torch_purpose purpose,
                                   holdall_tensor **tensor, holdall_error *error)
{
    holdall_storage *storage;
    holdall_status status = torch_storage_lend(runtime, source->storage, source->dtype, purpose, &storage, error);
    if (status != HOLDALL_OK) return status;
    status = tensor_new_covering(storage, source->dtype, tensor, error);
    holdall_storage_release(storage);
    return status;
}

/* Turns the tensor object at the top of the stack into one that a program may keep. Torch7 has counted its bytes. */
static void present(lua_State *L, holdall_tensor *view, tensor_role role)
{
    origin_note(L, &view, 1);
    pressure_exempt(L, holdall_tensor_storage(view));
    if (role == ROLE_TENSOR) return;
    tensor_object_push(L, view, role);
    tensor_object_release(L, -2);
}

/* Pushes an empty tensor object: the one in the upvalue, unless that is in use. */
static holdall_tensor **prepare_transient(lua_State *L)
{
    holdall_tensor **slot = (holdall_tensor **)lua_touserdata(L, lua_upvalueindex(1));
    if (*slot) return tensor_object_prepare(L);
    lua_pushvalue(L, lua_upvalueindex(1));
    return slot;
}

/* torch_lend(value, purpose, is_transient) returns a tensor of ours and whether the value is a storage; or false and
 * why there can be none; or nothing for a value that is not Torch7's. The caller releases a transient one at once, and
 * then forgets it. */
static int lend(lua_State *L)
{
    static const char *const purposes[] = {
        [TORCH_TO_SHARE] = "share", [TORCH_TO_COPY] = "copy", [TORCH_TO_VIEW] = "view", NULL};
    torch_purpose purpose = (torch_purpose)luaL_checkoption(L, 2, NULL, purposes);
    torch_object source;
    if (!torch_object_test(L, 1, &source)) return 0;
    const torch_runtime *runtime = torch_object_runtime(L);
    holdall_tensor **slot = lua_toboolean(L, 3) ? prepare_transient(L) : tensor_object_prepare(L);
    holdall_error error;
    holdall_status status = source.tensor
                                ? torch_tensor_lend(runtime, source.tensor, source.dtype, purpose, slot, &error)
                                : lend_storage(runtime, &source, purpose, slot, &error);
    if (status == HOLDALL_INVALID) {
        lua_pushboolean(L, false);
        lua_pushstring(L, error_detail(&error));
        return 2;
    }
    if (status != HOLDALL_OK) raise_error(L, &error);
    if (purpose == TORCH_TO_VIEW) present(L, *slot, source.tensor ? ROLE_TENSOR : ROLE_STORAGE);
    lua_pushboolean(L, !source.tensor);
    return 2;
}

static void count_arrival(lua_State *L, const holdall_tensor *tensor)
{
    holdall_storage *storage = holdall_tensor_storage(tensor);
    th_storage *origin = torch_storage_origin(storage, holdall_tensor_dtype(tensor));
    if (origin)
        pressure_add(L, torch_storage_count_arrival(origin));
    else
        pressure_add_storage(L, storage);
}

/* Pushes an object with the same view as `source`, of `storage`, and lends its tensor. */
static holdall_tensor *push_moved(lua_State *L, const holdall_tensor *source, holdall_storage *storage)
{
    holdall_tensor **slot = tensor_object_prepare(L);
    CALL_OR_RAISE(L, torch_tensor_move, source, storage, slot);
    return *slot;
}

/* torch_pin(tensor, is_storage) turns what a message holds into a view of ours that a program may keep. */
static int pin(lua_State *L)
{
    tensor_role role = lua_toboolean(L, 2) ? ROLE_STORAGE : ROLE_TENSOR;
    holdall_tensor *source = tensor_object_check(L, 1, ROLE_NONE);
    holdall_dtype dtype = holdall_tensor_dtype(source);
    th_storage *origin = torch_storage_origin(holdall_tensor_storage(source), dtype);
    if (!origin) {
        tensor_object_push(L, source, role);
        return 1;
    }
    count_arrival(L, source);
    holdall_tensor **slot = tensor_object_prepare(L);
    holdall_error error;
    holdall_storage *storage;
    if (torch_storage_pin(origin, &storage, &error) != HOLDALL_OK) raise_error(L, &error);
    holdall_status status = role == ROLE_STORAGE ? tensor_new_covering(storage, dtype, slot, &error)
                                                 : torch_tensor_move(source, storage, slot, &error);
    holdall_storage_release(storage);
    if (status != HOLDALL_OK) raise_error(L, &error);
    present(L, *slot, role);
    return 1;
}

static void push_borrower(lua_State *L, const holdall_tensor *source, bool is_storage, torch_purpose purpose)
{
    const torch_runtime *runtime = torch_object_runtime(L);
    holdall_dtype dtype = holdall_tensor_dtype(source);
    holdall_error error;
    holdall_status status =
        is_storage ? torch_storage_borrow(runtime, holdall_tensor_storage(source), dtype, purpose,
                                          torch_object_prepare_storage(L, dtype), &error)
                   : torch_tensor_borrow(runtime, source, purpose, torch_object_push_tensor(L, dtype), &error);
    if (status != HOLDALL_OK) raise_error(L, &error);
    if (is_storage) torch_object_complete(L);
}

typedef struct copy_request {
    const holdall_storage *storage;
    double *room; /* the bytes that may still be copied */
} copy_request;

static holdall_status copy_storage(lua_State *L, const void *recipe, holdall_tensor **made, holdall_error *error)
{
    (void)L;
    enum {
        WORTH_MAPPING = 4096
    }; /* a page that is written takes as much */
    const copy_request *request = recipe;
    int64_t size = (int64_t)holdall_storage_size(request->storage);
    holdall_storage *pages = size > WORTH_MAPPING ? storage_copy_on_write(request->storage) : NULL;
    if (pages) {
        holdall_status covered = tensor_new_covering(pages, HOLDALL_UINT8, made, error);
        holdall_storage_release(pages);
        return covered;
    }
    if ((double)size > *request->room)
        return error_set(error, HOLDALL_TOO_LARGE,
                         "the copies that Torch7 needs of read-only storages take too much memory; raise max_bytes");
    holdall_status status = tensor_new_on(storage_new_uninitialised, HOLDALL_UINT8, 1, &size, made, error);
    if (status != HOLDALL_OK) return status;
    if (size) memcpy(holdall_tensor_data(*made), holdall_storage_data(request->storage), (size_t)size);
    *request->room -= (double)size;
    return HOLDALL_OK;
}

/* Lends a writable copy of a storage, which the table at `copies` keeps so that it is made once. */
static holdall_storage *writable_copy(lua_State *L, const copy_request *request, int copies)
{
    lua_pushnumber(L, (lua_Number)storage_serial(request->storage));
    lua_pushvalue(L, -1);
    lua_rawget(L, copies);
    holdall_tensor *copy;
    tensor_object_test(L, -1, &copy);
    lua_pop(L, 1);
    if (copy) return holdall_tensor_storage(copy);
    copy = tensor_object_make(L, holdall_storage_size(request->storage), copy_storage, request);
    lua_rawset(L, copies);
    return holdall_tensor_storage(copy);
}

/* torch_borrow(tensor, is_storage, copies, max_bytes) turns what a message holds into Torch7's tensor or storage, and
 * also returns how many bytes it copied. Torch7 would write to read-only bytes, so it gets a copy of those, or of a
 * file a copy-on-write mapping. */
static int borrow(lua_State *L)
{
    luaL_checktype(L, 3, LUA_TTABLE);
    holdall_tensor *source = tensor_object_check(L, 1, ROLE_NONE);
    holdall_storage *storage = holdall_tensor_storage(source);
    if (torch_carrier_is_token(source)) {
        tensor_object_push(L, source, ROLE_TENSOR);
        return 1;
    }
    double allowed = fmin(luaL_checknumber(L, 4), (double)holdall_storage_size(storage)), room = allowed;
    if (holdall_storage_is_read_only(storage))
        source = push_moved(L, source, writable_copy(L, &(copy_request){storage, &room}, 3));
    else
        count_arrival(L, source);
    push_borrower(L, source, lua_toboolean(L, 2), TORCH_TO_SHARE);
    lua_pushnumber(L, allowed - room);
    return 2;
}

/* torch_unwrap(tensor) */
static int unwrap(lua_State *L)
{
    lua_settop(L, 1);
    holdall_tensor *source;
    bool is_storage = tensor_object_test(L, 1, &source) == ROLE_STORAGE;
    source = tensor_object_pin(L, 1);
    if (holdall_storage_is_read_only(holdall_tensor_storage(source)))
        raise_argument(L, 1, "Torch7 has no read-only tensors; unwrap a clone");
    push_borrower(L, source, is_storage, TORCH_TO_VIEW);
    tensor_object_release(L, 2);
    return 1;
}

const luaL_Reg torch_functions[] = {
    {"torch_pin", pin}, {"torch_borrow", borrow}, {"torch_unwrap", unwrap}, {NULL, NULL}};

void torch_binding_open(lua_State *L)
{
    tensor_object_prepare(L);
    lua_pushcclosure(L, lend, 1);
    lua_setfield(L, -2, "torch_lend");
}

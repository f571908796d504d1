#include "lua/tensor/loans.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "lua/bindings.h"
#include "lua/raise.h"

#define LENDER_METATABLE "holdall.lender"

typedef struct loan loan;

/* What a state shares with the storages that it lent. */
typedef struct lender {
    atomic_size_t references; /* the state's, and one for each storage */
    _Atomic(loan *) ended;
    lua_State *to_close;
} lender;

struct loan {
    lender *from;
    loan *next;
};

/* A userdata in the registry, whose environment maps each open loan to its owner. */
typedef struct lender_object {
    lender *shared; /* null before the first loan, and once the state is closing */
    size_t open;
    bool has_reminder;
} lender_object;

static char registry_key;

static void lender_release(lender *self)
{
    if (!self || atomic_fetch_sub(&self->references, 1) != 1) return;
    if (self->to_close) lua_close(self->to_close);
    for (loan *each = atomic_load(&self->ended), *next; each; each = next) {
        next = each->next;
        free(each);
    }
    free(self);
}

static void end_loan(void *context)
{
    loan *ended = context;
    lender *from = ended->from;
    ended->next = atomic_load(&from->ended);
    while (!atomic_compare_exchange_weak(&from->ended, &ended->next, ended))
        continue;
    lender_release(from);
}

/* Pushes the state's object, or nil. */
static lender_object *push_lender(lua_State *L)
{
    lua_pushlightuserdata(L, &registry_key);
    lua_rawget(L, LUA_REGISTRYINDEX);
    return lua_touserdata(L, -1);
}

static lender_object *lender_of(lua_State *L)
{
    lender_object *object = push_lender(L);
    lua_pop(L, 1);
    return object;
}

/* Pops a value, and makes it the owner of the loan. */
static void set_owner(lua_State *L, loan *key)
{
    push_lender(L);
    lua_getfenv(L, -1);
    lua_pushlightuserdata(L, key);
    lua_pushvalue(L, -4);
    lua_rawset(L, -3);
    lua_pop(L, 3);
}

void loans_collect(lua_State *L)
{
    lender_object *object = lender_of(L);
    if (!object || !object->shared) return;
    for (loan *each = atomic_exchange(&object->shared->ended, NULL), *next; each; each = next) {
        next = each->next;
        lua_pushnil(L);
        set_owner(L, each);
        object->open--;
        free(each);
    }
}

bool loans_are_open(lua_State *L)
{
    const lender_object *object = lender_of(L);
    return object && object->shared && object->open > 0;
}

static void set_reminder(lua_State *L);

static int remind(lua_State *L)
{
    lender_of(L)->has_reminder = false;
    loans_collect(L);
    if (loans_are_open(L)) set_reminder(L);
    return 0;
}

/* A reminder is garbage whose finalizer collects the loans that other threads have ended, once in each cycle. */
static void set_reminder(lua_State *L)
{
    static const userdata_type type = {"holdall.reminder", .finalizer = remind};
    if (lender_of(L)->has_reminder) return;
    binding_push_userdata(L, 0, &type);
    lender_of(L)->has_reminder = true;
    lua_pop(L, 1);
}

static lender *take_reference(lender_object *object)
{
    lender *shared = object ? object->shared : NULL;
    if (shared) object->shared = NULL;
    return shared;
}

static int collect_lender(lua_State *L)
{
    lender_release(take_reference(luaL_checkudata(L, 1, LENDER_METATABLE)));
    return 0;
}

static lender_object *need_lender(lua_State *L)
{
    static const userdata_type type = {LENDER_METATABLE, .finalizer = collect_lender};
    if (!lender_of(L)) {
        lua_pushlightuserdata(L, &registry_key);
        binding_push_userdata(L, sizeof(lender_object), &type);
        lua_newtable(L);
        lua_setfenv(L, -2);
        lender_of(L) ? lua_pop(L, 2) : lua_rawset(L, LUA_REGISTRYINDEX); /* a finalizer may have made one */
    }
    lender_object *object = lender_of(L);
    if (object->shared) return object;
    if (!(object->shared = calloc(1, sizeof(lender)))) raise_no_memory(L);
    atomic_init(&object->shared->references, 1);
    return object;
}

static void free_held(void *scratch)
{
    free(*(loan **)scratch);
}

holdall_storage *loans_new_storage(lua_State *L, int owner, void *data, size_t size, bool read_only)
{
    lender_object *object = need_lender(L);
    loans_collect(L);
    loan **held = (loan **)binding_push_scratch(L, sizeof(loan *), free_held);
    set_reminder(L);
    loan *made = *held = malloc(sizeof *made);
    if (!made) raise_no_memory(L);
    lua_pushvalue(L, owner);
    set_owner(L, made);
    *held = NULL;
    lua_pop(L, 1);

    *made = (loan){.from = object->shared};
    atomic_fetch_add(&made->from->references, 1);
    object->open++;
    holdall_storage *storage;
    holdall_error error;
    holdall_status status = read_only ? holdall_storage_wrap_read_only(data, size, end_loan, made, &storage, &error)
                                      : holdall_storage_wrap(data, size, end_loan, made, &storage, &error);
    if (status == HOLDALL_OK) return storage;
    end_loan(made);
    raise_error(L, &error);
}

void loans_close_state(lua_State *L)
{
    lender *shared = take_reference(lender_of(L));
    if (shared) shared->to_close = L;
    shared ? lender_release(shared) : lua_close(L);
}

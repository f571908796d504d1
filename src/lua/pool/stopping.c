#include "lua/pool/stopping.h"

#include "lua/raise.h"

static _Thread_local stopper *own;

int stopping_is_due(void)
{
    return own && worker_is_stopping(own->record);
}

void stopping_check(lua_State *L)
{
    if (stopping_is_due()) raise_status(L, HOLDALL_CANCELLED, "the job was stopped");
}

waiter *stopping_waiter(void)
{
    return own ? &own->sleep : NULL;
}

/* An error in the middle of holdall's own code, or of a builtin that it called, could leave its tables half changed. */
static bool is_jobs_code(lua_State *L, lua_Debug *frame)
{
    lua_getinfo(L, "Sf", frame);
    lua_getfenv(L, -1);
    bool is_ours = lua_topointer(L, -1) == own->own_globals;
    lua_pop(L, 2);
    return !is_ours && frame->linedefined >= 0;
}

static void on_instruction(lua_State *L, lua_Debug *frame)
{
    if (!stopping_is_due())
        lua_sethook(L, NULL, 0, 0);
    else if (is_jobs_code(L, frame))
        stopping_check(L);
}

static void on_signal(void *context)
{
    stopper *self = context;
    if (self->hook.L && worker_is_stopping(self->record)) signal_hook_set(&self->hook);
}

static void interrupt(void *context)
{
    stopper *self = context;
    signals_interrupt(&self->target);
    waiter_wake(&self->sleep);
}

bool stopping_begin(stopper *self, worker *record)
{
    *self = (stopper){.record = record, .target = {.handle = on_signal, .context = self}};
    if (!waiter_init(&self->sleep)) return false;
    own = self;
    signals_accept_interrupts(&self->target);
    worker_set_interrupt(record, interrupt, self);
    return true;
}

void stopping_attach(stopper *self, lua_State *L, bool tuned, int index)
{
    signal_hook_prepare(&self->hook, L, tuned, on_instruction);
    lua_getfenv(L, index);
    self->own_globals = lua_topointer(L, -1);
    lua_pop(L, 1);
}

void stopping_end(stopper *self)
{
    worker_set_interrupt(self->record, NULL, NULL);
    signals_accept_interrupts(NULL);
    own = NULL;
    waiter_destroy(&self->sleep);
}

/* What the public API does not show of the heap: true sizes, prototypes, traces, and the VM's own roots. It only reads,
 * and follows only what the collector follows from a live object, so it is safe in any phase of a cycle. The collector
 * must be held back from inspector_open on. */
#pragma once

#include <lua.h>

#include "core/collections/buffer.h"
#include "lua/vm/word.h"

#define KIND_TRACE KIND_CELL /* LJ_TTRACE */

enum {
    INSPECTOR_MACHINE_ROOTS = 3
};

/* A zeroed one is valid, and closed. */
typedef struct inspector {
    lua_State *L, *main_thread;
    const void *globals, *ctypes;
    word machine_roots[INSPECTOR_MACHINE_ROOTS]; /* io's input and output, and the table of ffi.gc; each may be nil */
    buffer traces;                               /* their addresses by number, once one is needed */
} inspector;

/* For a VM that passed vm_is_known. Checks the further structures that this module reads, and returns false if they
 * are not as declared. May raise for lack of memory. */
bool inspector_open(inspector *vm, lua_State *L);

void inspector_close(inspector *vm);

/* The bytes that the collector counts for an object, but for a closure's cells. */
size_t inspector_size(const inspector *vm, word object);

/* The same for what belongs to no object: the table of strings, C types, and the VM's state and buffers. */
size_t inspector_own_size(const inspector *vm);

bool inspector_is_buffer(word userdata);
bool inspector_is_finalized(word userdata);
uint32_t inspector_cdata_type(word cdata);

/* `trace` is the target's number, if it is a trace. */
typedef void (*inspector_visitor)(void *context, word target, const char *step, uint32_t trace);

/* Visits what a prototype, a trace or a string.buffer refers to; or for nil, the names of C types. May raise. */
void inspector_visit(inspector *vm, word object, inspector_visitor visit, void *context);

/* Visits every userdata whose finalizer is yet to run, garbage included. */
void inspector_visit_unfinalized(const inspector *vm, inspector_visitor visit, void *context);

/* Starts to load an object, and in the second stage a table's parts. */
void inspector_prefetch(word soon, word later);

#include "lua/vm/inspector.h"

#include <lauxlib.h>
#include <stdatomic.h>

#include "lua/vm/access.h"
#include "lua/vm/self_test.h"

enum {
    BASE_METATABLES = 14,   /* GCROOT_BASEMT_NUM - GCROOT_BASEMT + 1 */
    MOST_STATE_WORDS = 96,  /* that lie between `strempty` and `gcroot` */
    STATE_BYTES = 9 * 1024, /* about sizeof(GG_State), with the compiler's first buffers */
    CTYPES_BYTES = 480,     /* about sizeof(CTState) */
    BUFFER_USERDATA = 3,    /* UDTYPE_BUFFER */
    BUFFER_IS_COPY_ON_WRITE = 2,
    BUFFER_IS_BORROWED = 4,
    CTYPE_SHIFT = 28,        /* CTSHIFT_NUM */
    CTYPE_LAST_SIZED = 5,    /* CT_HASSIZE */
    CTYPE_ATTRIBUTE = 8,     /* CT_ATTRIB */
    CTYPE_OF_INT64 = 11,     /* CTID_INT64 */
    TRACE_TRUE = 0x8000 - 3, /* REF_TRUE: the constants of a trace lie below it */
    TRACE_SNAPSHOT_BYTES = 12
};

/* How far the opcodes of constants are from IR_KPRI. */
enum {
    CONSTANT_OBJECT = 2,                                        /* IR_KGC */
    WIDE_CONSTANTS = 1 << 2 | 1 << 3 | 1 << 4 | 1 << 6 | 1 << 7 /* ir_isk64 */
};

static word word_of(const void *object)
{
    return object ? WORD(((const vm_header *)object)->kind, (uintptr_t)object) : WORD_NIL;
}

/* Sizes */

static size_t table_size(const vm_table *table)
{
    size_t size = sizeof *table + (table->header.inner_slots & 0x7f) * sizeof(word);
    if ((int8_t)table->header.inner_slots <= 0) size += table->array_size * sizeof(word);
    return size + (table->node_mask ? ((size_t)table->node_mask + 1) * sizeof(vm_node) : 0);
}

static size_t cdata_size(const vm_ctypes *ctypes, const vm_cdata *cdata)
{
    if (cdata->colour & VM_VARIABLE_SIZE) {
        const vm_cdata_prefix *prefix = (const vm_cdata_prefix *)cdata - 1;
        return (size_t)prefix->length + prefix->extra;
    }
    const vm_ctype *type = &ctypes->types[cdata->type];
    while (type->info >> CTYPE_SHIFT == CTYPE_ATTRIBUTE)
        type = &ctypes->types[(uint16_t)type->info];
    return sizeof *cdata + (type->info >> CTYPE_SHIFT <= CTYPE_LAST_SIZED ? type->size : sizeof(void *));
}

static const vm_buffer *buffer_in(const vm_userdata *userdata)
{
    bool is_buffer = userdata->header.builtin == BUFFER_USERDATA && userdata->length == sizeof(vm_buffer);
    return is_buffer ? (const vm_buffer *)(userdata + 1) : NULL;
}

static size_t userdata_size(const vm_userdata *userdata)
{
    const vm_buffer *text = buffer_in(userdata);
    bool owns_text = text && !(text->flags & (BUFFER_IS_COPY_ON_WRITE | BUFFER_IS_BORROWED));
    return sizeof *userdata + userdata->length + (owns_text ? text->end - text->start : 0);
}

/* The main thread ends where the collector's state begins. */
static size_t thread_size(const inspector *vm, const vm_thread *thread)
{
    size_t header = (size_t)((char *)thread->collector - (char *)vm->main_thread);
    return header + ((const vm_thread_stack *)(thread + 1))->size * sizeof(word);
}

size_t inspector_size(const inspector *vm, word object)
{
    const void *address = vm_object(object);
    const vm_header *header = address;
    const vm_trace *trace = address;
    switch (word_kind_of(object)) {
    case KIND_TABLE: return table_size(address);
    case KIND_STRING: return sizeof(vm_string) + (((const vm_string *)address)->length + (size_t)4) / 4 * 4;
    case KIND_FUNCTION: return sizeof(vm_closure) + (header->cell_count + (header->builtin != 0U)) * sizeof(word);
    case KIND_PROTOTYPE: return ((const vm_code *)address)->size;
    case KIND_CDATA: return cdata_size(vm->ctypes, address);
    case KIND_USERDATA: return userdata_size(address);
    case KIND_THREAD: return thread_size(vm, address);
    default: return trace->entries + trace->entry_count * sizeof(uint32_t) - (uintptr_t)trace;
    }
}

size_t inspector_own_size(const inspector *vm)
{
    const vm_globals *globals = vm->globals;
    const vm_ctypes *ctypes = vm->ctypes;
    return STATE_BYTES + ((size_t)globals->string_mask + 1) * sizeof(word) + globals->scratch[1] - globals->scratch[2] +
           (ctypes ? CTYPES_BYTES + ctypes->capacity * sizeof(vm_ctype) : 0);
}

bool inspector_is_buffer(word userdata)
{
    return buffer_in(vm_object(userdata)) != NULL;
}

bool inspector_is_finalized(word userdata)
{
    return ((const vm_header *)vm_object(userdata))->colour & VM_FINALIZED;
}

uint32_t inspector_cdata_type(word cdata)
{
    return ((const vm_cdata *)vm_object(cdata))->type;
}

/* References */

/* A trace proves its own layout, as its parts must follow one another. No self-test could have one compiled. */
static bool trace_is_known(const vm_trace *trace)
{
    return trace->instructions + trace->first * sizeof(vm_instruction) == (uintptr_t)(trace + 1) &&
           trace->first <= TRACE_TRUE && trace->end > TRACE_TRUE &&
           trace->snapshots == trace->instructions + trace->end * sizeof(vm_instruction) &&
           trace->entries == trace->snapshots + (size_t)trace->snapshot_count * TRACE_SNAPSHOT_BYTES;
}

/* The compiler's own list is at no fixed place. This one has dead traces too, to which no live object leads. */
static void list_traces(inspector *vm)
{
    size_t size = (UINT16_MAX + 1) * sizeof(void *);
    if (!buffer_reserve(&vm->traces, size)) raise_no_memory(vm->L);
    const vm_trace **traces = (const vm_trace **)(void *)vm->traces.data;
    size_t count = 1;
    traces[0] = NULL;
    const vm_header *end = (const vm_header *)vm->main_thread;
    for (const vm_header *at = vm_thread_of(vm->L)->collector->newest; at && at != end; at = at->older) {
        const vm_trace *trace = (const vm_trace *)at;
        if (at->kind != KIND_TRACE || !trace_is_known(trace) || trace->number == 0) continue;
        while (count <= trace->number)
            traces[count++] = NULL;
        traces[trace->number] = trace;
    }
    vm->traces.size = count * sizeof(void *);
}

static void visit_trace(inspector *vm, uint32_t number, inspector_visitor visit, void *context)
{
    if (number == 0) return;
    if (vm->traces.size == 0) list_traces(vm);
    void **traces = (void **)(void *)vm->traces.data;
    if (number < BUFFER_COUNT(void *, &vm->traces) && traces[number])
        visit(context, word_of(traces[number]), "", number);
}

static void visit_parts_of_trace(inspector *vm, const vm_trace *trace, inspector_visitor visit, void *context)
{
    const vm_instruction *constants = (const vm_instruction *)(trace + 1);
    uint32_t count = TRACE_TRUE - trace->first;
    for (uint32_t i = 0; i < count; i++) {
        unsigned opcode = (unsigned)(constants[i].opcode - constants[count].opcode) % 32;
        const vm_header *object = opcode == CONSTANT_OBJECT ? constants[i + 1].object : NULL;
        if (object && object->kind == KIND_TRACE)
            visit_trace(vm, ((const vm_trace *)object)->number, visit, context);
        else if (object)
            visit(context, word_of(object), "", 0);
        i += WIDE_CONSTANTS >> opcode & 1;
    }
    visit_trace(vm, trace->link, visit, context);
    visit_trace(vm, trace->next_root, visit, context);
    visit_trace(vm, trace->next_side, visit, context);
    visit(context, word_of(trace->start_code), "prototype", 0);
}

void inspector_visit(inspector *vm, word object, inspector_visitor visit, void *context)
{
    if (object == WORD_NIL) {
        const vm_ctypes *ctypes = vm->ctypes;
        for (uint32_t i = 0; ctypes && i < ctypes->count; i++)
            visit(context, word_of(ctypes->types[i].name), "name of a C type", 0);
    } else if (word_is(object, KIND_PROTOTYPE)) {
        const vm_code *code = vm_object(object);
        visit(context, word_of(code->chunk_name), "chunk name", 0);
        for (ptrdiff_t i = 1; i <= (ptrdiff_t)code->object_count; i++)
            visit(context, word_of(code->constants[-i]), "constant", 0);
        visit_trace(vm, code->trace, visit, context);
    } else if (word_is(object, KIND_TRACE)) {
        visit_parts_of_trace(vm, vm_object(object), visit, context);
    } else {
        const vm_buffer *text = buffer_in(vm_object(object));
        if (text->flags & BUFFER_IS_COPY_ON_WRITE) visit(context, word_of(text->source), "contents", 0);
        visit(context, word_of(text->dictionaries[0]), "dict", 0);
        visit(context, word_of(text->dictionaries[1]), "metatables", 0);
    }
}

/* Userdata follow the main thread in the list of all objects. One that the sweep is about to free is marked finalized,
 * so the metatable of any other is still there. */
void inspector_visit_unfinalized(const inspector *vm, inspector_visitor visit, void *context)
{
    for (const vm_header *at = ((const vm_header *)vm->main_thread)->older; at; at = at->older)
        if (at->kind == KIND_USERDATA && !(at->colour & VM_FINALIZED)) visit(context, word_of(at), "", 0);
    const vm_header *last = ((const vm_collector_lists *)(vm_thread_of(vm->L)->collector + 1))->to_finalize;
    for (const vm_header *at = last ? last->older : NULL; at; at = at == last ? NULL : at->older)
        if (at->kind == KIND_USERDATA) visit(context, word_of(at), "", 0);
}

void inspector_prefetch(word soon, word later)
{
    if (later != WORD_NIL) vm_prefetch(later);
    vm_prefetch_nodes(soon);
}

/* The self-test */

static const void *string_object(lua_State *L, const char *text)
{
    lua_pushstring(L, text);
    return vm_object(vm_pop(L));
}

static bool find_globals(inspector *vm)
{
    const vm_globals *globals = vm->globals = string_object(vm->L, "");
    uintptr_t offset = (uintptr_t)globals - (uintptr_t)vm_thread_of(vm->L)->collector;
    bool is_inside = offset >= sizeof(vm_collector) + sizeof(vm_collector_lists) && offset < 256;
    if (!is_inside || globals->main_thread != vm->main_thread) return false;
    return (globals->string_mask & (globals->string_mask + 1)) == 0 && globals->scratch[2] <= globals->scratch[1];
}

static bool ctypes_are_known(const inspector *vm, const vm_ctypes *ctypes)
{
    return ctypes->collector == vm_thread_of(vm->L)->collector && ctypes->count > CTYPE_OF_INT64 &&
           ctypes->count <= ctypes->capacity && ctypes->types[CTYPE_OF_INT64].size == sizeof(int64_t);
}

/* `gcroot` is known by its first two entries. `jit_base`, which is null in a C function, confirms what stands before.
 */
static bool find_roots(inspector *vm)
{
    const void *index = string_object(vm->L, "__index"), *new_index = string_object(vm->L, "__newindex");
    const void *const *at = (const void *const *)((const vm_globals *)vm->globals + 1);
    const void *const *end = at + MOST_STATE_WORDS;
    while (at < end && (at[0] != index || at[1] != new_index))
        at++;
    const vm_roots *roots = (const vm_roots *)((const char *)at - offsetof(vm_roots, objects));
    if (at == end || ((const void *const *)roots)[-1] != NULL) return false;
    const vm_ctypes *ctypes = vm->ctypes = roots->ctypes;
    if (ctypes && !ctypes_are_known(vm, ctypes)) return false;

    vm_header *const *root = roots->objects;
    while (*root && (*root)->kind == KIND_STRING)
        root++;
    lua_pushliteral(vm->L, "");
    word metatable = lua_getmetatable(vm->L, -1) ? vm_pop(vm->L) : WORD_NIL;
    vm_pop(vm->L);
    if (word_of(root[KIND_STRING]) != metatable) return false;
    root += BASE_METATABLES;
    const vm_table *first = ctypes ? ctypes->first_table : NULL;
    vm->machine_roots[0] = word_of(root[0]);
    vm->machine_roots[1] = word_of(root[1]);
    vm->machine_roots[2] = !first ? WORD_NIL : first->metatable == first ? word_of(first) : word_of(root[2]);
    return true;
}

/* Whether the object at the top of the stack is all that was allocated since the total was `*total`. */
static bool top_size_is_known(const inspector *vm, uint64_t *total)
{
    uint64_t before = *total;
    *total = vm_thread_of(vm->L)->collector->total;
    return inspector_size(vm, *vm_top_slot(vm->L)) == *total - before;
}

static bool prototypes_are_known(lua_State *L)
{
    static const char source[] = "return 'constant'";
    if (luaL_loadstring(L, source) != 0) raise_top(L);
    const vm_code *code = vm_object(vm_prototype(*vm_top_slot(L)));
    uintptr_t offset = (uintptr_t)code->constants - (uintptr_t)code;
    return code->chunk_name == string_object(L, source) && code->object_count == 1 && code->trace == 0 &&
           offset > VM_PROTOTYPE_HEADER && offset < code->size && code->size < 2 * VM_PROTOTYPE_HEADER &&
           code->constants[-1] == string_object(L, "constant");
}

static int do_nothing(lua_State *L)
{
    (void)L;
    return 0;
}

static bool sizes_are_known(const inspector *vm)
{
    lua_State *L = vm->L;
    uint64_t total = vm_thread_of(L)->collector->total;
    lua_createtable(L, 100, 5);
    bool known = top_size_is_known(vm, &total);
    lua_pushcclosure(L, do_nothing, 1);
    known = top_size_is_known(vm, &total) && known;
    lua_newthread(L);
    known = top_size_is_known(vm, &total) && known;
    const vm_userdata *userdata = (const vm_userdata *)lua_newuserdata(L, 40) - 1;
    return known && userdata == vm_object(*vm_top_slot(L)) && top_size_is_known(vm, &total) &&
           ((const vm_header *)vm->main_thread)->older == &userdata->header && prototypes_are_known(L);
}

bool inspector_open(inspector *vm, lua_State *L)
{
    static atomic_bool has_known_sizes; /* so that later snapshots leave no garbage */
    raise_unless_stack_fits(L, LUA_MINSTACK);
    *vm = (inspector){.L = L, .main_thread = vm_main_thread(L)};
    if (!vm->main_thread || !find_globals(vm) || !find_roots(vm)) return false;
    int top = lua_gettop(L);
    if (!atomic_load(&has_known_sizes) && sizes_are_known(vm)) atomic_store(&has_known_sizes, true);
    lua_settop(L, top);
    return atomic_load(&has_known_sizes);
}

void inspector_close(inspector *vm)
{
    buffer_free(&vm->traces);
}

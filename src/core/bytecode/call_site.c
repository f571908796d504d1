/* Follows every path from the instruction, with the set of slots that still hold what they held there. A slot is live
 * if some path reads it while it is in that set. */
#include "core/bytecode/call_site.h"

#include <stdlib.h>

#include "core/bytecode/opcodes.h"

enum {
    TWO_SLOT_FRAMES = 0x08, /* of a dump: BCDUMP_F_FR2 */
    IS_VARARG = 0x02,       /* of a prototype */
    IS_IMMUTABLE = 0x4000,  /* of an upvalue: PROTO_UV_IMMUTABLE */
    LONGEST_CALL = 8        /* the instructions that are searched for a call's function */
};

/* What holds before an instruction, on one path or another. */
typedef struct flow {
    slot_set held;
    uint32_t open_below; /* the variables from this slot on have gone out of scope */
    bool is_reached, is_queued;
} flow;

typedef struct search {
    const bytecode *code;
    const bytecode_prototype *function;
    call_site *site;
    flow *flows;
    uint32_t *queue, queued;
    holdall_status status;
} search;

static bool is_between(uint32_t op, opcode_name first, opcode_name last)
{
    return op >= first && op <= last;
}

static operation operation_at(const search *state, uint32_t index)
{
    return operation_of(bytecode_instruction(state->function, index));
}

/* Ranges of slots include `first`, and exclude `end`. */
static void overwrite(flow *path, uint32_t first, uint32_t end)
{
    for (uint32_t slot = first; slot < end && slot < SITE_SLOTS; slot++)
        path->held.bits[slot / 64] &= ~(UINT64_C(1) << slot % 64);
}

static void note_held(slot_set *found, const flow *path, uint32_t first, uint32_t end)
{
    for (uint32_t slot = first; slot < end && slot < SITE_SLOTS; slot++)
        if (slot_set_has(&path->held, slot)) slot_set_add(found, slot);
}

static void go_to(search *state, uint32_t index, const flow *path)
{
    if (index >= state->function->instruction_count) {
        state->status = HOLDALL_CORRUPT;
        return;
    }
    flow *known = &state->flows[index];
    bool has_news = !known->is_reached || path->open_below > known->open_below;
    for (size_t i = 0; i < SITE_SLOTS / 64; i++) {
        has_news |= (path->held.bits[i] & ~known->held.bits[i]) != 0;
        known->held.bits[i] |= path->held.bits[i];
    }
    if (path->open_below > known->open_below) known->open_below = path->open_below;
    known->is_reached = true;
    if (!has_news || known->is_queued) return;
    known->is_queued = true;
    state->queue[state->queued++] = index;
}

/* The slots that a new closure has as upvalues, but for those whose descriptors have the flag `excluded`. */
static slot_set captures_of(const search *state, operation step, uint32_t excluded)
{
    slot_set slots = {{0}};
    const bytecode_constant *constant = bytecode_constant_at(state->code, state->function, step.d);
    if (!constant || constant->child < 0) return slots;
    const bytecode_prototype *child = BUFFER_ITEMS(bytecode_prototype, &state->code->prototypes) + constant->child;
    for (uint32_t i = 0; i < child->upvalue_count; i++)
        if ((bytecode_upvalue(child, i) & (BYTECODE_LOCAL_UPVALUE | excluded)) == BYTECODE_LOCAL_UPVALUE)
            slot_set_add(&slots, bytecode_upvalue(child, i) & 0xff);
    return slots;
}

static void note_captures(search *state, operation step, const flow *path)
{
    slot_set captured = captures_of(state, step, 0), assigned = captures_of(state, step, IS_IMMUTABLE);
    for (uint32_t slot = 0; slot < state->site->frame_size; slot++) {
        if (!slot_set_has(&captured, slot)) continue;
        if (slot != step.a) note_held(&state->site->live, path, slot, slot + 1);
        if (slot < path->open_below && slot_set_has(&assigned, slot)) slot_set_add(&state->site->recaptured, slot);
    }
}

static void note_keyed_callee(search *state, operation load, const flow *path)
{
    keyed_callees *keyed = &state->site->keyed;
    if (load.op == OP_MOV) note_held(&keyed->slots, path, load.d, load.d + 1);
    if (load.op == OP_UGET) slot_set_add(&keyed->upvalues, load.d);
    const bytecode_constant *name = bytecode_constant_at(state->code, state->function, load.d);
    if (load.op == OP_GGET && name && name->string.size == 4 && memcmp(name->string.data, "next", 4) == 0)
        keyed->has_global_next = true;
}

/* Looks for a load of the second and last argument of a call, or of the first key of `for ... in next, table, key`. */
static void note_keyed_call(search *state, uint32_t index, operation load, const flow *path)
{
    bool is_old = load.op == OP_MOV
                      ? slot_set_has(&path->held, load.d)
                      : load.op == OP_UGET || load.op == OP_GGET || is_between(load.op, OP_TGETV, OP_TGETB);
    if (!is_old || index + 1 >= state->function->instruction_count) return;
    operation call = operation_at(state, index + 1);
    bool is_call = (call.op == OP_CALL || call.op == OP_CALLT) && call.c == 3 && call.a + 3 == load.a;
    if (!is_call && !(call.op == OP_ISNEXT && call.a - 1 == load.a)) return;
    uint32_t callee = is_call ? call.a : call.a - 3, back = 1;
    while (back <= LONGEST_CALL && back <= index && operation_at(state, index - back).a != callee)
        back++;
    if (back <= LONGEST_CALL && back <= index) note_keyed_callee(state, operation_at(state, index - back), path);
}

static void note_operands(search *state, operation step, const flow *path)
{
    uint32_t op = step.op;
    bool is_binary = is_between(op, OP_ADDVV, OP_POW) || is_between(op, OP_BAND, OP_BSAR);
    bool is_store = is_between(op, OP_TSETV, OP_TSETR) && op != OP_TSETM;
    slot_set *live = &state->site->live;
    if (op <= OP_ISNEP || op == OP_ISTYPE || op == OP_ISNUM || op == OP_GSET || is_store)
        note_held(live, path, step.a, step.a + 1);
    if (is_between(op, OP_ADDVN, OP_MODNV) || is_between(op, OP_TGETV, OP_TGETR) || is_binary || is_store)
        note_held(live, path, step.b, step.b + 1);
    if (is_binary || op == OP_TGETV || op == OP_TGETR || op == OP_TSETV || op == OP_TSETR)
        note_held(live, path, step.c, step.c + 1);
    if (op <= OP_ISNEV || is_between(op, OP_ISTC, OP_ISF) || is_between(op, OP_MOV, OP_LEN) || op == OP_USETV ||
        op == OP_BNOT)
        note_held(live, path, step.d, step.d + 1);
}

static void note_reads(search *state, uint32_t index, operation step, const flow *path)
{
    call_site *site = state->site;
    note_operands(state, step, path);
    note_keyed_call(state, index, step, path);
    switch (step.op) {
    case OP_CAT: note_held(&site->live, path, step.b, step.c + 1); break;
    case OP_FNEW: note_captures(state, step, path); break;
    case OP_TGETR:
    case OP_TSETR: note_held(&site->tables, path, step.b, step.b + 1); break;
    case OP_TSETM:
        note_held(&site->live, path, step.a - 1, step.a);
        note_held(&site->tables, path, step.a - 1, step.a);
        break;
    case OP_CALLM:
    case OP_CALL:
    case OP_CALLMT:
    case OP_CALLT: /* the slot after the function is for the link to its caller, and holds no value */
        note_held(&site->live, path, step.a, step.a + 1);
        note_held(&site->live, path, step.a + 2, step.a + 1 + step.c + (step.op == OP_CALLM || step.op == OP_CALLMT));
        break;
    case OP_ITERC:
    case OP_ITERN:
    case OP_ISNEXT: note_held(&site->live, path, step.a - 3, step.a); break;
    case OP_VARG: site->reads_varargs = true; break;
    case OP_RETM: note_held(&site->live, path, step.a, step.a + step.d); break;
    case OP_RET:
    case OP_RET1: note_held(&site->live, path, step.a, step.a + step.d - 1); break;
    case OP_FORL:
        note_held(&site->counters, path, step.a, step.a + 3);
        note_held(&site->live, path, step.a, step.a + 3);
        break;
    case OP_FORI: note_held(&site->live, path, step.a, step.a + 3); break;
    default: break;
    }
}

static bool writes_operand_a(uint32_t op)
{
    return is_between(op, OP_MOV, OP_KPRI) || op == OP_UGET || is_between(op, OP_FNEW, OP_GGET) ||
           is_between(op, OP_TGETV, OP_TGETR) || is_between(op, OP_BNOT, OP_BSAR);
}

static bool calls(uint32_t op)
{
    return op == OP_CALLM || op == OP_CALL || op == OP_ITERC || op == OP_ITERN;
}

/* Applies what an instruction writes, and goes on to those that may follow it. */
static void leave(search *state, uint32_t index, operation step, flow path)
{
    uint32_t op = step.op;
    if (op == OP_CALLMT || op == OP_CALLT || is_between(op, OP_RETM, OP_RET1)) return;
    if (op <= OP_ISF) go_to(state, index + 2, &path); /* a test skips the jump after it, or else copies and takes it */
    if (writes_operand_a(op) || op == OP_ISTC || op == OP_ISFC) overwrite(&path, step.a, step.a + 1);
    if (calls(op)) overwrite(&path, step.a, SITE_SLOTS);
    if (op == OP_KNIL) overwrite(&path, step.a, step.d + 1);
    if (op == OP_VARG) overwrite(&path, step.a, step.b ? step.a + step.b - 1 : SITE_SLOTS);
    if (op == OP_FORI) overwrite(&path, step.a, step.a + 4);
    if (op == OP_FORL) overwrite(&path, step.a + 3, step.a + 4);
    if (op == OP_ITERL) overwrite(&path, step.a - 1, step.a);
    if (op == OP_UCLO && step.a < path.open_below) path.open_below = step.a;
    bool always_jumps = op == OP_JMP || op == OP_UCLO || op == OP_ISNEXT;
    bool may_jump = op == OP_FORI || op == OP_FORL || op == OP_ITERL;
    bool is_patched = is_between(op, OP_FORI, OP_JLOOP) && !may_jump && op != OP_LOOP;
    if (is_patched || op > OP_BSAR) state->status = HOLDALL_INCOMPATIBLE;
    if (always_jumps || may_jump) go_to(state, operation_target(step, index), &path);
    if (!always_jumps) go_to(state, index + 1, &path);
}

/* Returns false if the instruction calls nothing. */
static bool find_wait(operation step, call_site *site)
{
    uint32_t op = step.op;
    site->least_extent = site->most_extent = calls(op) ? step.a : site->frame_size;
    if (calls(op)) {
        site->wait = WAIT_CALL;
    } else if (op == OP_CAT) {
        site->wait = WAIT_CONCAT;
        site->least_extent = step.b;
        site->most_extent = step.c - 1;
    } else if (op <= OP_ISNEP) {
        site->wait = WAIT_TRUE;
    } else if (is_between(op, OP_UNM, OP_POW) || op == OP_GGET || is_between(op, OP_TGETV, OP_TGETB)) {
        site->wait = WAIT_VALUE;
    } else if (op == OP_GSET || is_between(op, OP_TSETV, OP_TSETB)) {
        site->wait = WAIT_ASSIGNMENT;
    } else {
        return false;
    }
    return site->least_extent <= site->most_extent && site->most_extent <= site->frame_size;
}

/* Finds the generic loops that the instruction lies in, and that will take another step. */
static void note_loops_and_captures(search *state, uint32_t instruction)
{
    call_site *site = state->site;
    for (uint32_t index = 0; index + 1 < state->function->instruction_count; index++) {
        operation step = operation_at(state, index);
        if (step.op == OP_FNEW) {
            slot_set captured = captures_of(state, step, 0);
            for (size_t i = 0; i < SITE_SLOTS / 64; i++)
                site->capturable.bits[i] |= captured.bits[i];
        }
        if ((step.op != OP_ITERC && step.op != OP_ITERN) || index < instruction) continue;
        uint32_t entry = operation_target(operation_at(state, index + 1), index + 1) - 1;
        if (entry >= instruction || !(index == instruction || slot_set_has(&site->live, step.a - 3))) continue;
        if (site->loop_count == SITE_MOST_LOOPS) state->status = HOLDALL_CORRUPT;
        /* table.foreach enters its loop unchecked, and has no iterator that a copy could replace. */
        if (step.op == OP_ITERN && operation_at(state, entry).op != OP_ISNEXT) state->status = HOLDALL_INCOMPATIBLE;
        if (state->status != HOLDALL_OK) return;
        site->loops[site->loop_count++] = (site_loop){entry, index};
        slot_set_add(&site->iterators, step.a - 3);
    }
}

static void follow_paths(search *state, uint32_t instruction)
{
    flow start = {.open_below = SITE_SLOTS};
    for (uint32_t slot = 0; slot < state->site->least_extent; slot++)
        slot_set_add(&start.held, slot);
    if (instruction == SITE_ENTRY)
        go_to(state, 0, &start);
    else
        leave(state, instruction, operation_at(state, instruction), start);
    while (state->queued > 0 && state->status == HOLDALL_OK) {
        uint32_t index = state->queue[--state->queued];
        state->flows[index].is_queued = false;
        note_reads(state, index, operation_at(state, index), &state->flows[index]);
        leave(state, index, operation_at(state, index), state->flows[index]);
    }
    note_loops_and_captures(state, instruction);
}

static holdall_status examine(const bytecode *code, uint32_t instruction, call_site *site)
{
    if (!(code->flags & TWO_SLOT_FRAMES)) return HOLDALL_INCOMPATIBLE;
    search state = {.code = code, .function = bytecode_root(code), .site = site};
    const uint8_t *header = code->dump + state.function->flags_offset;
    site->is_vararg = header[0] & IS_VARARG;
    site->parameter_count = header[1];
    site->frame_size = header[2];
    uint32_t count = state.function->instruction_count;
    if (instruction == SITE_ENTRY) {
        site->wait = WAIT_COUNT;
        site->least_extent = site->parameter_count;
    } else if (instruction >= count || !find_wait(operation_at(&state, instruction), site)) {
        return HOLDALL_CORRUPT;
    }
    state.flows = calloc(count, sizeof *state.flows);
    state.queue = calloc(count, sizeof *state.queue);
    if (state.flows && state.queue)
        follow_paths(&state, instruction);
    else
        state.status = HOLDALL_NO_MEMORY;
    free(state.flows);
    free(state.queue);
    return state.status;
}

holdall_status call_site_examine(const uint8_t *dump, size_t size, uint32_t instruction, call_site *site)
{
    memset(site, 0, sizeof *site);
    bytecode code = {0};
    holdall_status status = bytecode_parse(dump, size, &code, NULL);
    if (status == HOLDALL_OK) status = examine(&code, instruction, site);
    bytecode_free(&code);
    return status;
}

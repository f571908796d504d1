#include "core/bytecode/variable_uses.h"

#include <stdlib.h>

#include "core/bytecode/opcodes.h"

enum {
    LOOKAHEAD = 64, /* instructions between the load of a table and a store into it */
    NOT_INHERITED = BYTECODE_MAX_UPVALUES
};

/* For each upvalue of a prototype, the upvalue of the dumped function that it is, or NOT_INHERITED. */
typedef struct inheritance {
    uint8_t upvalues[BYTECODE_MAX_UPVALUES];
} inheritance;

static operation operation_at(const bytecode_prototype *prototype, uint32_t index)
{
    return operation_of(bytecode_instruction(prototype, index));
}

static bytecode_text string_at(const bytecode *code, const bytecode_prototype *prototype, uint32_t operand)
{
    const bytecode_constant *constant = bytecode_constant_at(code, prototype, operand);
    return constant ? constant->string : (bytecode_text){0};
}

/* Says what becomes of the value that the instruction at `load` puts in a register. Only a read of a field into that
 * same register proves that nothing else sees the value. */
static void classify_load(const bytecode *code, const bytecode_prototype *prototype, uint32_t load, variable_use *use)
{
    uint32_t slot = operation_at(prototype, load).a;
    use->action = USE_READS;
    for (uint32_t i = load + 1; i < prototype->instruction_count && i - load <= LOOKAHEAD; i++) {
        operation next = operation_at(prototype, i);
        if (i == load + 1 && next.op == OP_TGETS && next.a == slot && next.b == slot) {
            use->field = string_at(code, prototype, next.c);
            if (use->field.data) use->action = USE_READS_FIELD;
        } else if (next.op >= OP_TSETV && next.op <= OP_TSETB && next.b == slot) {
            use->action = USE_SETS_FIELD;
            use->field = next.op == OP_TSETS ? string_at(code, prototype, next.c) : (bytecode_text){0};
            return;
        }
        if (next.a <= slot || (next.op >= OP_TGETV && next.op <= OP_TGETR && next.b == slot)) return;
    }
}

static uint32_t inherited(const inheritance *from, uint32_t upvalue)
{
    return upvalue < BYTECODE_MAX_UPVALUES ? from->upvalues[upvalue] : NOT_INHERITED;
}

static bool scan(const bytecode *code, const bytecode_prototype *prototype, const inheritance *from, buffer *uses)
{
    for (uint32_t i = 0; i < prototype->instruction_count; i++) {
        operation now = operation_at(prototype, i);
        variable_use use = {.upvalue = NOT_INHERITED, .action = USE_ASSIGNS};
        if (now.op == OP_GGET || now.op == OP_GSET)
            use.global = string_at(code, prototype, now.d);
        else if (now.op >= OP_UGET && now.op <= OP_USETP)
            use.upvalue = inherited(from, now.op >= OP_USETV ? now.a : now.d);
        if (!use.global.data && use.upvalue == NOT_INHERITED) continue;
        if (now.op == OP_GGET || now.op == OP_UGET) classify_load(code, prototype, i, &use);
        if (!buffer_append(uses, &use, sizeof use)) return false;
    }
    return true;
}

static void pass_to_children(const bytecode *code, size_t parent, inheritance *inheritances)
{
    const bytecode_prototype *prototypes = BUFFER_ITEMS(bytecode_prototype, &code->prototypes);
    for (uint32_t i = 0; i < prototypes[parent].constant_count; i++) {
        int32_t child = bytecode_constant_at(code, &prototypes[parent], i)->child;
        for (uint32_t j = 0; child >= 0 && j < prototypes[child].upvalue_count && j < BYTECODE_MAX_UPVALUES; j++) {
            uint16_t descriptor = bytecode_upvalue(&prototypes[child], j);
            if (!(descriptor & BYTECODE_LOCAL_UPVALUE))
                inheritances[child].upvalues[j] = (uint8_t)inherited(&inheritances[parent], descriptor);
        }
    }
}

bool variable_uses_find(const bytecode *code, buffer *uses)
{
    size_t count = BUFFER_COUNT(bytecode_prototype, &code->prototypes);
    inheritance *inheritances = malloc(count * sizeof *inheritances);
    if (!inheritances) return false;
    memset(inheritances, NOT_INHERITED, count * sizeof *inheritances);
    for (uint32_t i = 0; i < bytecode_root(code)->upvalue_count && i < BYTECODE_MAX_UPVALUES; i++)
        inheritances[count - 1].upvalues[i] = (uint8_t)i;
    bool has_memory = true;
    for (size_t i = count; has_memory && i-- > 0;) {
        pass_to_children(code, i, inheritances);
        has_memory = scan(code, BUFFER_ITEMS(bytecode_prototype, &code->prototypes) + i, &inheritances[i], uses);
    }
    free(inheritances);
    return has_memory;
}

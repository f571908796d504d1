#include "core/bytecode/factory.h"

#include "core/bytecode/opcodes.h"
#include "core/error.h"

enum prototype_flag {
    HAS_CHILD = 0x01,
    NEVER_COMPILED = 0x08,
    USES_BIT_OPERATORS = 0x80
};

enum {
    MAX_SLOTS = 250,
    FLAGS_OFFSET = 4
};

holdall_status factory_write(const bytecode *code, buffer *dump, holdall_error *error)
{
    const bytecode_prototype *child = bytecode_root(code);
    size_t slots = 1, upvalues = 0;
    for (uint32_t i = 0; i < child->upvalue_count; i++) {
        uint16_t descriptor = bytecode_upvalue(child, i);
        size_t *needed = descriptor & BYTECODE_LOCAL_UPVALUE ? &slots : &upvalues;
        size_t index = descriptor & BYTECODE_LOCAL_UPVALUE ? descriptor & 0xff : descriptor;
        if (*needed <= index) *needed = index + 1;
    }
    if (slots > MAX_SLOTS || upvalues > BYTECODE_MAX_UPVALUES)
        return error_set(error, HOLDALL_CORRUPT, "damaged bytecode: an upvalue lies outside any function");

    /* Every slot is a parameter, so that it starts as nil. The last byte is the size of the debug information. */
    const uint8_t header[] = {
        HAS_CHILD | NEVER_COMPILED, (uint8_t)slots, (uint8_t)slots, (uint8_t)upvalues, 1, 0, 3, 0};
    static const uint8_t instructions[] = {OP_FNEW, 0, 0, 0, OP_UCLO, 0, 0, 0x80, OP_RET1, 0, 2, 0};
    /* The upvalues' descriptors, the one constant, which claims the child, and the end of the dump. */
    static const uint8_t zeros[2 * BYTECODE_MAX_UPVALUES + 2];
    size_t header_size = sizeof header - (code->flags & BYTECODE_STRIPPED ? 1 : 0);
    size_t length = header_size + sizeof instructions + 2 * upvalues + 1;
    const uint8_t length_bytes[] = {(uint8_t)(length | 0x80), (uint8_t)(length >> 7)};

    bool written = buffer_append(dump, code->dump, code->size - 1) &&
                   buffer_append(dump, length_bytes, sizeof length_bytes) && buffer_append(dump, header, header_size) &&
                   buffer_append(dump, instructions, sizeof instructions) &&
                   buffer_append(dump, zeros, 2 * upvalues + 2);
    return written ? HOLDALL_OK : error_no_memory(error);
}

static bool uses_bit_operators(const bytecode_prototype *prototypes, size_t count)
{
    for (size_t p = 0; p < count; p++)
        for (uint32_t i = 0; i < prototypes[p].instruction_count; i++)
            if (operation_of(bytecode_instruction(&prototypes[p], i)).op >= OP_BNOT) return true;
    return false;
}

holdall_status factory_write_portable(const bytecode *code, buffer *dump, holdall_error *error)
{
    if (!buffer_append(dump, code->dump, code->size)) return error_no_memory(error);
    const bytecode_prototype *prototypes = BUFFER_ITEMS(bytecode_prototype, &code->prototypes);
    size_t count = BUFFER_COUNT(bytecode_prototype, &code->prototypes);
    if (uses_bit_operators(prototypes, count)) return HOLDALL_OK;
    uint8_t *copy = dump->data + dump->size - code->size;
    copy[FLAGS_OFFSET] &= (uint8_t)~BYTECODE_BIT_OPERATORS;
    for (size_t p = 0; p < count; p++)
        copy[prototypes[p].flags_offset] &= (uint8_t)~USES_BIT_OPERATORS;
    return HOLDALL_OK;
}

/* Reads LuaJIT's bytecode dumps without loading them. Every read is checked, so any bytes may be given. */
#pragma once

#include <string.h>

#include "core/collections/buffer.h"
#include "holdall.h"

typedef struct bytecode_text {
    const char *data; /* not terminated; null where there is none */
    size_t size;
} bytecode_text;

/* An entry of a prototype's table of strings, template tables, FFI numbers and nested prototypes. */
typedef struct bytecode_constant {
    bytecode_text string;
    int32_t child; /* an index among the dump's prototypes, below that of its parent; else -1 */
} bytecode_constant;

typedef struct bytecode_prototype {
    size_t flags_offset;         /* in the dump */
    const uint8_t *instructions; /* 4 bytes each */
    uint32_t instruction_count;
    const uint8_t *upvalues; /* 2 bytes each */
    uint32_t upvalue_count;
    size_t first_constant; /* in `bytecode.constants` */
    uint32_t constant_count;
    uint32_t first_line;         /* 0 if stripped */
    bytecode_text upvalue_names; /* `upvalue_count` names, each ending in a zero byte; none if stripped */
    bytecode_text lines, locals; /* the rest of the debug information; likewise */
} bytecode_prototype;

/* Borrows the dump. A zeroed one is empty and valid. */
typedef struct bytecode {
    const uint8_t *dump;
    size_t size;
    uint32_t flags;
    bytecode_text source; /* the chunk name, such as "@train.lua"; none if stripped */
    buffer prototypes;    /* bytecode_prototype: children before parents, so the function itself is the last */
    buffer constants;     /* bytecode_constant */
} bytecode;

enum bytecode_flag {
    BYTECODE_BIG_ENDIAN = 0x01,
    BYTECODE_STRIPPED = 0x02,
    BYTECODE_BIT_OPERATORS = 0x10
};

enum {
    BYTECODE_MAX_UPVALUES = 255,
    BYTECODE_LOCAL_UPVALUE = 0x8000 /* the descriptor names a slot of the parent, not one of its upvalues */
};

/* HOLDALL_CORRUPT, or HOLDALL_INCOMPATIBLE for a kind of dump that this reader does not know. `code` is zeroed, or was
 * used before. The caller frees it, also after a failure. */
holdall_status bytecode_parse(const uint8_t *dump, size_t size, bytecode *code, holdall_error *error);

void bytecode_free(bytecode *code);

/* The function that was dumped. */
const bytecode_prototype *bytecode_root(const bytecode *code);

/* The constant that an instruction's operand names; null if there is none. */
const bytecode_constant *bytecode_constant_at(const bytecode *code, const bytecode_prototype *prototype,
                                              uint32_t operand);

/* These two give an empty text, or 0, where the dump does not say. Instructions count from 0. */
bytecode_text bytecode_local_name(const bytecode_prototype *prototype, uint32_t instruction, uint32_t slot);
uint32_t bytecode_line(const bytecode_prototype *prototype, uint32_t instruction);

/* From the low byte up: the opcode, A, then D, which may be split into C and B. */
static inline uint32_t bytecode_instruction(const bytecode_prototype *prototype, uint32_t index)
{
    uint32_t instruction;
    memcpy(&instruction, prototype->instructions + 4 * (size_t)index, sizeof instruction);
    return instruction;
}

static inline uint16_t bytecode_upvalue(const bytecode_prototype *prototype, uint32_t index)
{
    uint16_t descriptor;
    memcpy(&descriptor, prototype->upvalues + 2 * (size_t)index, sizeof descriptor);
    return descriptor;
}

/* The opcodes of LuaJIT 2.1 that holdall looks for, as lj_bc.h numbers them, and an instruction's operands. Others of
 * the same form lie between two that are named first and last. */
#pragma once

#include <stdint.h>

// clang-format off
typedef enum opcode_name {
    OP_ISLT = 0, OP_ISGE = 1, OP_ISNEV = 5, OP_ISEQS = 6, OP_ISNEP = 11, OP_ISTC = 12, OP_ISFC = 13, OP_IST = 14,
    OP_ISF = 15, OP_ISTYPE = 16, OP_ISNUM = 17, OP_MOV = 18, OP_UNM = 20, OP_LEN = 21, OP_ADDVN = 22, OP_MODNV = 31,
    OP_ADDVV = 32, OP_POW = 37, OP_CAT = 38, OP_KSTR = 39, OP_KPRI = 43, OP_KNIL = 44, OP_UGET = 45, OP_USETV = 46,
    OP_USETS = 47, OP_USETP = 49, OP_UCLO = 50, OP_FNEW = 51, OP_TNEW = 52, OP_GGET = 54, OP_GSET = 55, OP_TGETV = 56,
    OP_TGETS = 57, OP_TGETB = 58, OP_TGETR = 59, OP_TSETV = 60, OP_TSETS = 61, OP_TSETB = 62, OP_TSETM = 63,
    OP_TSETR = 64, OP_CALLM = 65, OP_CALL = 66, OP_CALLMT = 67, OP_CALLT = 68, OP_ITERC = 69, OP_ITERN = 70,
    OP_VARG = 71, OP_ISNEXT = 72, OP_RETM = 73, OP_RET = 74, OP_RET0 = 75, OP_RET1 = 76, OP_FORI = 77, OP_FORL = 79,
    OP_ITERL = 82, OP_LOOP = 85, OP_JLOOP = 87, OP_JMP = 88, OP_BNOT = 89, OP_BAND = 90, OP_BSAR = 95
} opcode_name;
// clang-format on

typedef struct operation {
    uint32_t op, a, b, c, d;
} operation;

static inline operation operation_of(uint32_t instruction)
{
    return (operation){instruction & 0xff, instruction >> 8 & 0xff, instruction >> 24, instruction >> 16 & 0xff,
                       instruction >> 16};
}

/* Where the jump at `index` leads. One that leads before the start gives a number beyond any end. */
static inline uint32_t operation_target(operation jump, uint32_t index)
{
    return index + 1 + jump.d - 0x8000;
}

#include "core/bytecode/bytecode.h"

#include "core/error.h"

enum constant_type {
    CONSTANT_CHILD,
    CONSTANT_TABLE,
    CONSTANT_INT64,
    CONSTANT_UINT64,
    CONSTANT_COMPLEX,
    CONSTANT_STRING /* plus the length */
};

enum template_item_type {
    ITEM_INTEGER = 3,
    ITEM_DOUBLE,
    ITEM_STRING /* plus the length */
};

/* The first failure sticks, and later reads give zeros, so that the parser reads straight. */
typedef struct scanner {
    const uint8_t *at, *end;
    holdall_status status;
    bytecode *code;
    buffer orphans; /* int32_t: the prototypes that no parent has claimed yet */
} scanner;

static void fail(scanner *scan, holdall_status status)
{
    if (scan->status == HOLDALL_OK) scan->status = status;
}

static const uint8_t *take(scanner *scan, uint64_t size)
{
    if (size > (uint64_t)(scan->end - scan->at)) fail(scan, HOLDALL_CORRUPT);
    if (scan->status != HOLDALL_OK) return NULL;
    scan->at += size;
    return scan->at - size;
}

static uint8_t take_byte(scanner *scan)
{
    const uint8_t *byte = take(scan, 1);
    return byte ? *byte : 0;
}

/* A ULEB128 of up to 5 bytes. */
static uint64_t take_number(scanner *scan)
{
    uint64_t number = 0;
    for (unsigned shift = 0; shift < 35; shift += 7) {
        uint8_t byte = take_byte(scan);
        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) return number;
    }
    fail(scan, HOLDALL_CORRUPT);
    return 0;
}

static uint32_t take_count(scanner *scan)
{
    uint64_t count = take_number(scan);
    if (count > UINT32_MAX) fail(scan, HOLDALL_CORRUPT);
    return (uint32_t)count;
}

static bytecode_text take_text(scanner *scan, uint32_t size)
{
    const char *data = (const char *)take(scan, size);
    return (bytecode_text){data, data ? size : 0};
}

static void skip_numbers(scanner *scan, int count)
{
    while (count-- > 0)
        take_number(scan);
}

static void append(scanner *scan, buffer *items, const void *item, size_t size)
{
    if (!buffer_append(items, item, size)) fail(scan, HOLDALL_NO_MEMORY);
}

static void skip_template_table(scanner *scan)
{
    uint64_t items = take_count(scan);
    items += 2 * (uint64_t)take_count(scan);
    for (; items > 0 && scan->status == HOLDALL_OK; items--) {
        uint32_t type = take_count(scan);
        if (type >= ITEM_STRING)
            take(scan, type - ITEM_STRING);
        else if (type >= ITEM_INTEGER)
            skip_numbers(scan, type == ITEM_DOUBLE ? 2 : 1);
    }
}

static int32_t claim_child(scanner *scan)
{
    if (scan->orphans.size == 0) {
        fail(scan, HOLDALL_CORRUPT);
        return -1;
    }
    scan->orphans.size -= sizeof(int32_t);
    return BUFFER_ITEMS(int32_t, &scan->orphans)[BUFFER_COUNT(int32_t, &scan->orphans)];
}

static void read_constant(scanner *scan)
{
    bytecode_constant constant = {.child = -1};
    uint32_t type = take_count(scan);
    switch (type) {
    case CONSTANT_CHILD: constant.child = claim_child(scan); break;
    case CONSTANT_TABLE: skip_template_table(scan); break;
    case CONSTANT_INT64:
    case CONSTANT_UINT64: skip_numbers(scan, 2); break;
    case CONSTANT_COMPLEX: skip_numbers(scan, 4); break;
    default: constant.string = take_text(scan, type - CONSTANT_STRING);
    }
    append(scan, &scan->code->constants, &constant, sizeof constant);
}

/* Debug information is a line for each instruction, the upvalues' names, then the locals. */
static void read_debug_information(scanner *scan, bytecode_prototype *prototype, uint32_t size, uint32_t line_count)
{
    const uint8_t *start = scan->at;
    take(scan, (uint64_t)prototype->instruction_count * (line_count < 256 ? 1 : line_count < 65536 ? 2 : 4));
    const uint8_t *names = scan->at;
    for (uint32_t left = prototype->upvalue_count; left > 0;)
        left -= take_byte(scan) == 0;
    prototype->upvalue_names = (bytecode_text){(const char *)names, (size_t)(scan->at - names)};
    if ((size_t)(scan->at - start) > size) fail(scan, HOLDALL_CORRUPT);
    prototype->lines = (bytecode_text){(const char *)start, (size_t)(names - start)};
    prototype->locals = take_text(scan, size - (uint32_t)(scan->at - start));
}

static void read_prototype(scanner *scan)
{
    bytecode *code = scan->code;
    bytecode_prototype prototype = {
        .flags_offset = (size_t)(scan->at - code->dump),
        .first_constant = BUFFER_COUNT(bytecode_constant, &code->constants),
    };
    take(scan, 3); /* flags, parameters, frame size */
    prototype.upvalue_count = take_byte(scan);
    prototype.constant_count = take_count(scan);
    uint32_t number_count = take_count(scan);
    prototype.instruction_count = take_count(scan);
    uint32_t debug_size = code->flags & BYTECODE_STRIPPED ? 0 : take_count(scan), line_count = 0;
    if (debug_size > 0) {
        prototype.first_line = take_count(scan);
        line_count = take_count(scan);
    }
    prototype.instructions = take(scan, 4 * (uint64_t)prototype.instruction_count);
    prototype.upvalues = take(scan, 2 * (uint64_t)prototype.upvalue_count);
    for (uint32_t i = 0; i < prototype.constant_count && scan->status == HOLDALL_OK; i++)
        read_constant(scan);
    for (uint32_t i = 0; i < number_count && scan->status == HOLDALL_OK; i++)
        if (take_number(scan) & 1) take_number(scan); /* the low bit says that a double's upper half follows */
    if (debug_size > 0) read_debug_information(scan, &prototype, debug_size, line_count);

    int32_t index = (int32_t)BUFFER_COUNT(bytecode_prototype, &code->prototypes);
    append(scan, &scan->orphans, &index, sizeof index);
    append(scan, &code->prototypes, &prototype, sizeof prototype);
}

static void read_header(scanner *scan)
{
    const uint8_t *signature = take(scan, 3);
    if (signature && memcmp(signature, "\033LJ", 3) != 0) fail(scan, HOLDALL_INCOMPATIBLE);
    if (take_byte(scan) != 2) fail(scan, HOLDALL_INCOMPATIBLE);
    uint32_t flags = scan->code->flags = take_count(scan);
    if (flags & BYTECODE_BIG_ENDIAN) fail(scan, HOLDALL_INCOMPATIBLE);
    if (!(flags & BYTECODE_STRIPPED)) scan->code->source = take_text(scan, take_count(scan));
}

holdall_status bytecode_parse(const uint8_t *dump, size_t size, bytecode *code, holdall_error *error)
{
    code->prototypes.size = code->constants.size = 0;
    *code = (bytecode){.dump = dump, .size = size, .prototypes = code->prototypes, .constants = code->constants};
    scanner scan = {.at = dump, .end = dump + size, .code = code};
    if (size > INT32_MAX) fail(&scan, HOLDALL_CORRUPT);
    read_header(&scan);
    while (scan.status == HOLDALL_OK && scan.end - scan.at > 1) {
        uint32_t length = take_count(&scan);
        const uint8_t *start = scan.at;
        read_prototype(&scan);
        if ((size_t)(scan.at - start) != length) fail(&scan, HOLDALL_CORRUPT);
    }
    bool is_one_function = BUFFER_COUNT(int32_t, &scan.orphans) == 1;
    if (take_byte(&scan) != 0 || !is_one_function) fail(&scan, HOLDALL_CORRUPT);
    buffer_free(&scan.orphans);
    switch (scan.status) {
    case HOLDALL_OK: return HOLDALL_OK;
    case HOLDALL_NO_MEMORY: return error_no_memory(error);
    case HOLDALL_INCOMPATIBLE: return error_set(error, scan.status, "bytecode that is not little-endian LuaJIT 2.1's");
    default: return error_set(error, scan.status, "damaged bytecode, at byte %td of a function", scan.at - dump);
    }
}

void bytecode_free(bytecode *code)
{
    buffer_free(&code->prototypes);
    buffer_free(&code->constants);
}

const bytecode_prototype *bytecode_root(const bytecode *code)
{
    return BUFFER_ITEMS(bytecode_prototype, &code->prototypes) + BUFFER_COUNT(bytecode_prototype, &code->prototypes) -
           1;
}

const bytecode_constant *bytecode_constant_at(const bytecode *code, const bytecode_prototype *prototype,
                                              uint32_t operand)
{
    if (operand >= prototype->constant_count) return NULL;
    size_t from_the_end = prototype->constant_count - 1 - operand;
    return BUFFER_ITEMS(bytecode_constant, &code->constants) + prototype->first_constant + from_the_end;
}

static scanner scan_text(bytecode_text text)
{
    const uint8_t *start = (const uint8_t *)(text.data ? text.data : "");
    return (scanner){.at = start, .end = start + text.size};
}

static bytecode_text take_name(scanner *scan)
{
    const char *start = (const char *)scan->at;
    size_t size = 0;
    while (take_byte(scan) != 0)
        size++;
    return (bytecode_text){start, size};
}

/* Each local has a name, or a byte for a hidden one; the distance from the last one's start; and its length. Positions
 * there count the function's header, which a dump leaves out. */
bytecode_text bytecode_local_name(const bytecode_prototype *prototype, uint32_t instruction, uint32_t slot)
{
    static const char *const hidden[] = {
        "", "(for index)", "(for limit)", "(for step)", "(for generator)", "(for state)", "(for control)"};
    scanner scan = scan_text(prototype->locals);
    uint64_t position = instruction + UINT64_C(1), start = 0;
    while (scan.status == HOLDALL_OK && scan.at < scan.end && *scan.at != 0) {
        const char *fixed = *scan.at < sizeof hidden / sizeof *hidden ? hidden[take_byte(&scan)] : NULL;
        bytecode_text name = fixed ? (bytecode_text){fixed, strlen(fixed)} : take_name(&scan);
        start += take_number(&scan);
        uint64_t end = start + take_number(&scan);
        if (start <= position && position < end && slot-- == 0) return name;
    }
    return (bytecode_text){0};
}

uint32_t bytecode_line(const bytecode_prototype *prototype, uint32_t instruction)
{
    if (instruction >= prototype->instruction_count || prototype->lines.size == 0) return 0;
    size_t width = prototype->lines.size / prototype->instruction_count;
    uint32_t offset = 0;
    memcpy(&offset, prototype->lines.data + instruction * width, width);
    return prototype->first_line + offset;
}

#include "core/handle/handle.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "core/error.h"

#define PREFIX "holdall@"

enum {
    PROCESS,
    SLOT,
    TOKEN,
    DESCRIPTOR, /* from here on, the shared message */
    DEVICE,
    INODE,
    FILE_SIZE,
    OFFSET,
    SIZE,
    FIELDS
};

_Static_assert(sizeof PREFIX + FIELDS * sizeof "ffffffffffffffff" <= HANDLE_TEXT_SIZE, "the longest text must fit");

/* Returns how many there are. */
static size_t list_fields(const handle *named, uint64_t fields[FIELDS])
{
    fields[PROCESS] = named->process;
    fields[SLOT] = named->key.slot;
    fields[TOKEN] = named->key.token;
    if (!named->is_shared) return DESCRIPTOR;
    fields[DESCRIPTOR] = (uint64_t)named->shared.descriptor;
    fields[DEVICE] = named->shared.device;
    fields[INODE] = named->shared.inode;
    fields[FILE_SIZE] = named->shared.file_size;
    fields[OFFSET] = named->shared.offset;
    fields[SIZE] = named->shared.size;
    return FIELDS;
}

bool handle_equals(const handle *one, const handle *other)
{
    uint64_t ones[FIELDS], others[FIELDS];
    size_t count = list_fields(one, ones);
    return list_fields(other, others) == count && memcmp(ones, others, count * sizeof *ones) == 0;
}

void handle_format(const handle *named, char text[HANDLE_TEXT_SIZE])
{
    uint64_t fields[FIELDS];
    size_t count = list_fields(named, fields), length = 0;
    memset(text, 0, HANDLE_TEXT_SIZE);
    for (size_t i = 0; i < count; i++)
        length += (size_t)snprintf(text + length, HANDLE_TEXT_SIZE - length, "%s%" PRIx64, i ? "." : PREFIX, fields[i]);
}

bool handle_is_start(const char *bytes, size_t size)
{
    return size >= strlen(PREFIX) && memcmp(bytes, PREFIX, strlen(PREFIX)) == 0;
}

/* Parses without checking. The caller formats the result again, and compares that with the bytes. */
static handle read_fields(const char *bytes, size_t size)
{
    uint64_t fields[FIELDS] = {0};
    int last = 0;
    for (size_t at = strlen(PREFIX); at < size; at++) {
        if (bytes[at] != '.')
            fields[last] = fields[last] << 4 | ((unsigned)(bytes[at] >= 'a' ? bytes[at] - 'a' + 10 : bytes[at]) & 15);
        else if (last + 1 < FIELDS)
            last++;
    }
    return (handle){
        .process = fields[PROCESS] & INT_MAX,
        .key = {fields[SLOT], fields[TOKEN]},
        .is_shared = last > TOKEN,
        .shared = {STORAGE_SHARED, (int)(fields[DESCRIPTOR] & INT_MAX), fields[DEVICE], fields[INODE],
                   fields[FILE_SIZE], fields[OFFSET], fields[SIZE], .read_only = true},
    };
}

holdall_status handle_parse(const char *bytes, size_t size, handle *named, holdall_error *error)
{
    char text[HANDLE_TEXT_SIZE];
    *named = read_fields(bytes, size < sizeof text ? size : sizeof text);
    handle_format(named, text);
    if (size == strlen(text) && memcmp(text, bytes, size) == 0) return HOLDALL_OK;
    size_t at = 0;
    while (at < size && text[at] && text[at] == bytes[at])
        at++;
    return error_set(error, HOLDALL_CORRUPT,
                     "the handle is cut short or altered, near byte %zu; pass exactly what message:handle() gave", at);
}

holdall_status handle_expired(holdall_error *error)
{
    return error_set(error, HOLDALL_EXPIRED,
                     "the handle's message is gone: it was released, collected or decoded once already, or its process "
                     "has ended; keep the message until the handle is decoded");
}

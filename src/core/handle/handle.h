/* A handle, and its text: "holdall@" and hexadecimal numbers with dots between them. Nothing here touches the system.
 */
#pragma once

#include "core/tensor/storage.h"

enum {
    HANDLE_TEXT_SIZE = 168
};

/* Where a message is in its process's table. Slots are reused, so a random token, never 0, must match too. */
typedef struct handle_key {
    uint64_t slot, token;
} handle_key;

typedef struct handle {
    uint64_t process;
    handle_key key;
    bool is_shared;
    storage_backing shared; /* its descriptor is one of that process */
} handle;

bool handle_equals(const handle *one, const handle *other);

/* Fills all of `text`, the rest with zeros. */
void handle_format(const handle *named, char text[HANDLE_TEXT_SIZE]);

/* Whether the bytes start as a handle does. */
bool handle_is_start(const char *bytes, size_t size);

/* Accepts only what handle_format writes, byte for byte. Anything else is HOLDALL_CORRUPT. */
holdall_status handle_parse(const char *bytes, size_t size, handle *named, holdall_error *error);

/* Sets HOLDALL_EXPIRED, in the words for a handle whose message is gone. */
holdall_status handle_expired(holdall_error *error);

/* Tells text from other bytes. */
#ifndef HOLDALL_CORE_UTF8_H
#define HOLDALL_CORE_UTF8_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Overlong forms, surrogates and code points past U+10FFFF are not valid. */
bool utf8_is_valid(const uint8_t *bytes, size_t size);

#endif

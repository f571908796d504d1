/* Reads the short texts in which Linux tells of its limits. */
#pragma once

#include <stdint.h>

enum {
    SYSTEM_TEXT_SIZE = 4096
};

/* Reads the start of a file, and returns what follows `label` in it, or null. */
char *system_text_after(const char *folder, const char *name, const char *label, char text[SYSTEM_TEXT_SIZE]);

uint64_t system_number_after(const char *folder, const char *name, const char *label, uint64_t otherwise);

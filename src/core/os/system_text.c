#include "core/os/system_text.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

char *system_text_after(const char *folder, const char *name, const char *label, char text[SYSTEM_TEXT_SIZE])
{
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s/%s", folder, name) >= (int)sizeof path) return NULL;
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) return NULL;
    ssize_t size = read(descriptor, text, SYSTEM_TEXT_SIZE - 1);
    (void)close(descriptor);
    if (size < 0) return NULL;
    text[size] = '\0';
    char *found = strstr(text, label);
    return found ? found + strlen(label) : NULL;
}

uint64_t system_number_after(const char *folder, const char *name, const char *label, uint64_t otherwise)
{
    char text[SYSTEM_TEXT_SIZE], *end, *start = system_text_after(folder, name, label, text);
    if (!start) return otherwise;
    uint64_t number = strtoull(start, &end, 10);
    return end == start ? otherwise : number;
}

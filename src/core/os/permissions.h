/* Who may use a file: its owner, its mode and its access control list (ACL). */
#pragma once

#include <sys/stat.h>

/* Gives a new file the permissions of the one at `path`, which `old` describes; where that fails, narrower ones. */
void permissions_inherit(int descriptor, const char *path, const struct stat *old);

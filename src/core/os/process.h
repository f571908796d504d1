/* This process: its identity, its libraries and its terminal. */
#pragma once

#include "holdall.h"

uint64_t process_id(void);

/* Changes in the child of each fork. */
unsigned process_fork_count(void);

/* Unpredictable bytes, at most 256. Returns null, or the reason for a failure. */
const char *process_random_bytes(void *bytes, size_t size);

/* The file of the library that holds `address`, or null. */
const char *process_library_path(const void *address);

/* Keeps the library that holds `address` loaded after the Lua state that loaded it is closed. */
void process_keep_library(const void *address);

/* Stores the address of a function of the global scope in the function pointer at `pointer`, and keeps its library
 * loaded. Returns false if there is none. */
bool process_find_function(const char *name, void *pointer);

/* The columns of the terminal behind a descriptor; 0 if it is no terminal. */
int process_terminal_width(int descriptor);

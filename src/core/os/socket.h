/* Local stream sockets. A call that returns false has found the other end gone. None raises SIGPIPE. */
#pragma once

#include "holdall.h"

/* Returns null, or the reason for a failure. The caller closes both, with file_close. */
const char *socket_pair(int *one, int *other);

/* Each returns a socket for the caller to close, or -1 with errno set. */
int socket_listen(const char *path);
int socket_accept(int listener);
int socket_connect(const char *path);

/* Sends all of a short head and a body, in one system call if that is short too. */
bool socket_send(int socket, const void *head, size_t head_size, const void *body, size_t body_size);

/* Waits for exactly `size` bytes. With null for `bytes`, it drops them. */
bool socket_receive(int socket, void *bytes, size_t size);

bool socket_send_descriptor(int socket, int descriptor);

/* Gives -1 if this process has no room for another descriptor. The caller closes any other. */
bool socket_receive_descriptor(int socket, int *descriptor);

/* Sends one byte unless that would have to wait. */
void socket_nudge(int socket);

/* Whether there is something to read, or the other end is gone, before `deadline` on clock_now. */
bool socket_wait(int socket, double deadline);

enum {
    SOCKET_MOST_AWAITED = 3
};

/* The same for descriptors of any kind, of which a negative one is passed over. Returns a bit for each that is ready.
 */
unsigned socket_wait_any(const int descriptors[SOCKET_MOST_AWAITED], double deadline);

/* Makes the other end read the end of the stream, whoever else has this one open; with `both_ways`, this end too. */
void socket_shut(int socket, bool both_ways);

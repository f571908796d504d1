#include "core/os/socket.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <math.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "core/os/clock.h"
#include "core/os/file.h"

#ifdef __APPLE__

/* Here no call makes a descriptor that closes on exec, so each new one goes through this. */
#define SOCK_CLOEXEC 0
#define MSG_CMSG_CLOEXEC 0
#define accept4(listener, address, size, flags) accept(listener, address, size)

static int prepared(int descriptor)
{
    if (descriptor < 0) return descriptor;
    (void)fcntl(descriptor, F_SETFD, FD_CLOEXEC);
    (void)setsockopt(descriptor, SOL_SOCKET, SO_NOSIGPIPE, &(int){1}, sizeof(int));
    return descriptor;
}

#else

static int prepared(int descriptor)
{
    return descriptor;
}

#endif

typedef union descriptor_space {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
} descriptor_space;

const char *socket_pair(int *one, int *other)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) return strerror(errno);
    *one = prepared(ends[0]);
    *other = prepared(ends[1]);
    return NULL;
}

static int open_at(const char *path, bool listens)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    errno = ENAMETOOLONG;
    if (strlen(path) >= sizeof address.sun_path) return -1;
    memcpy(address.sun_path, path, strlen(path) + 1);
    const struct sockaddr *name = (const struct sockaddr *)&address;
    int made = prepared(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
    if (made < 0) return -1;
    if (listens ? bind(made, name, sizeof address) == 0 && listen(made, SOMAXCONN) == 0
                : connect(made, name, sizeof address) == 0)
        return made;
    int code = errno;
    file_close(made);
    errno = code;
    return -1;
}

int socket_listen(const char *path)
{
    return open_at(path, true);
}

int socket_connect(const char *path)
{
    return open_at(path, false);
}

int socket_accept(int listener)
{
    return prepared(accept4(listener, NULL, NULL, SOCK_CLOEXEC));
}

bool socket_send(int socket, const void *head, size_t head_size, const void *body, size_t body_size)
{
    struct iovec parts[] = {{(void *)head, head_size}, {(void *)body, body_size}};
    while (parts[0].iov_len + parts[1].iov_len > 0) {
        struct iovec step[] = {parts[0], {parts[1].iov_base, file_step(parts[1].iov_len)}};
        ssize_t sent = sendmsg(socket, &(struct msghdr){.msg_iov = step, .msg_iovlen = 2}, MSG_NOSIGNAL);
        if (sent < 0 && errno != EINTR) return false;
        for (struct iovec *part = parts; sent > 0 && part < parts + 2; part++) {
            size_t done = (size_t)sent < part->iov_len ? (size_t)sent : part->iov_len;
            if (done > 0) *part = (struct iovec){(char *)part->iov_base + done, part->iov_len - done};
            sent -= (ssize_t)done;
        }
    }
    return true;
}

bool socket_receive(int socket, void *bytes, size_t size)
{
    char dropped[4096];
    for (size_t done = 0; done < size;) {
        size_t wanted = bytes || size - done < sizeof dropped ? size - done : sizeof dropped;
        ssize_t got = recv(socket, bytes ? (char *)bytes + done : dropped, file_step(wanted), 0);
        if (got == 0 || (got < 0 && errno != EINTR)) return false;
        if (got > 0) done += (size_t)got;
    }
    return true;
}

/* A descriptor travels with one byte. */
static struct msghdr descriptor_message(struct iovec *byte, descriptor_space *space)
{
    memset(space, 0, sizeof *space);
    return (struct msghdr){.msg_iov = byte, .msg_iovlen = 1, .msg_control = space, .msg_controllen = sizeof *space};
}

bool socket_send_descriptor(int socket, int descriptor)
{
    descriptor_space space;
    struct iovec byte = {&(char){0}, 1};
    struct msghdr message = descriptor_message(&byte, &space);
    space.header.cmsg_len = CMSG_LEN(sizeof descriptor);
    space.header.cmsg_level = SOL_SOCKET;
    space.header.cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(&space.header), &descriptor, sizeof descriptor);
    while (sendmsg(socket, &message, MSG_NOSIGNAL) != 1) {
        /* Until the receiver reads: Linux counts those in flight against ulimit -n, and macOS has no room. */
        if (errno != EINTR && errno != ETOOMANYREFS && errno != EMSGSIZE) return false;
        (void)poll(NULL, 0, 1);
    }
    return true;
}

bool socket_receive_descriptor(int socket, int *descriptor)
{
    descriptor_space space;
    struct iovec byte = {&(char){0}, 1};
    struct msghdr message = descriptor_message(&byte, &space);
    *descriptor = -1;
    for (ssize_t got; (got = recvmsg(socket, &message, MSG_CMSG_CLOEXEC)) != 1;) {
        /* With no room for the descriptor, macOS drops it and leaves the byte. */
        if (got < 0 && (errno == EMFILE || errno == EMSGSIZE)) return socket_receive(socket, NULL, 1);
        if (got == 0 || errno != EINTR) return false;
    }
    if (message.msg_controllen >= CMSG_LEN(sizeof *descriptor) && space.header.cmsg_type == SCM_RIGHTS)
        memcpy(descriptor, CMSG_DATA(&space.header), sizeof *descriptor);
    *descriptor = prepared(*descriptor);
    return true;
}

void socket_nudge(int socket)
{
#ifdef __APPLE__
    if (poll(&(struct pollfd){.fd = socket, .events = POLLOUT}, 1, 0) == 0) return; /* send ignores MSG_DONTWAIT */
#endif
    (void)send(socket, "", 1, MSG_NOSIGNAL | MSG_DONTWAIT);
}

bool socket_wait(int socket, double deadline)
{
    return socket_wait_any((int[SOCKET_MOST_AWAITED]){socket, -1, -1}, deadline) != 0;
}

unsigned socket_wait_any(const int descriptors[SOCKET_MOST_AWAITED], double deadline)
{
    struct pollfd awaited[SOCKET_MOST_AWAITED];
    for (int i = 0; i < SOCKET_MOST_AWAITED; i++)
        awaited[i] = (struct pollfd){.fd = descriptors[i], .events = POLLIN};
    for (;;) {
        double milliseconds = fmax(ceil((deadline - clock_now()) * 1e3), 0);
        int ready = poll(awaited, SOCKET_MOST_AWAITED, (int)fmin(milliseconds, INT_MAX));
        if (ready < 0 && errno == EINTR) continue;
        unsigned bits = 0;
        for (unsigned i = 0; i < SOCKET_MOST_AWAITED; i++)
            if (ready < 0 || awaited[i].revents) bits |= 1U << i;
        return bits;
    }
}

void socket_shut(int socket, bool both_ways)
{
    (void)shutdown(socket, both_ways ? SHUT_RDWR : SHUT_WR);
}

#include "core/os/socket.h"

#include <errno.h>
#include <limits.h>
#include <math.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#include "core/os/clock.h"

typedef union descriptor_space {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
} descriptor_space;

const char *socket_pair(int *one, int *other)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) return strerror(errno);
    *one = ends[0];
    *other = ends[1];
    return NULL;
}

bool socket_send(int socket, const void *head, size_t head_size, const void *body, size_t body_size)
{
    struct iovec parts[] = {{(void *)head, head_size}, {(void *)body, body_size}};
    while (parts[0].iov_len + parts[1].iov_len > 0) {
        ssize_t sent = sendmsg(socket, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, MSG_NOSIGNAL);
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
        ssize_t got = recv(socket, bytes ? (char *)bytes + done : dropped, wanted, 0);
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
        if (errno != EINTR && errno != ETOOMANYREFS) return false;
        (void)poll(NULL, 0, 1); /* those in flight count against ulimit -n, until their receivers have read them */
    }
    return true;
}

bool socket_receive_descriptor(int socket, int *descriptor)
{
    descriptor_space space;
    struct iovec byte = {&(char){0}, 1};
    struct msghdr message = descriptor_message(&byte, &space);
    *descriptor = -1;
    for (ssize_t got; (got = recvmsg(socket, &message, MSG_CMSG_CLOEXEC)) != 1;)
        if (got == 0 || errno != EINTR) return false;
    if (message.msg_controllen >= CMSG_LEN(sizeof *descriptor) && space.header.cmsg_type == SCM_RIGHTS)
        memcpy(descriptor, CMSG_DATA(&space.header), sizeof *descriptor);
    return true;
}

void socket_nudge(int socket)
{
    (void)send(socket, "", 1, MSG_NOSIGNAL | MSG_DONTWAIT);
}

bool socket_wait(int socket, double deadline)
{
    for (;;) {
        double milliseconds = fmax(ceil((deadline - clock_now()) * 1e3), 0);
        int ready = poll(&(struct pollfd){.fd = socket, .events = POLLIN}, 1, (int)fmin(milliseconds, INT_MAX));
        if (ready >= 0 || errno != EINTR) return ready != 0;
    }
}

void socket_shut(int socket, bool both_ways)
{
    (void)shutdown(socket, both_ways ? SHUT_RDWR : SHUT_WR);
}

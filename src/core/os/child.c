#include "core/os/child.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef __APPLE__
#include <crt_externs.h>
#include <libproc.h>
#define environ (*_NSGetEnviron()) /* a library has no variable of that name */
#endif

#include "core/os/file.h"
#include "core/os/socket.h"

enum {
    FIRST_SOCKET = 3,
    FIRST_UNUSED = FIRST_SOCKET + CHILD_SOCKETS
};

static const char *find_program(char path[PATH_MAX])
{
#ifdef __APPLE__
    int size = proc_pidpath(getpid(), path, PATH_MAX);
#else
    ssize_t size = readlink("/proc/self/exe", path, PATH_MAX - 1);
#endif
    path[size > 0 ? size : 0] = '\0';
    const char *name = strrchr(path, '/');
    return name && strncmp(name, "/luajit", strlen("/luajit")) == 0 && access(path, X_OK) == 0 ? path : "luajit";
}

/* Keeps from the child the descriptors that the program has opened without O_CLOEXEC, as io.open does. */
static int close_the_rest(posix_spawn_file_actions_t *actions, short *flags) // NOLINT(readability-non-const-parameter)
{
    int failure = 0;
    (void)flags;
#if defined __APPLE__
    *flags |= POSIX_SPAWN_CLOEXEC_DEFAULT;
    for (int standard = 0; standard < FIRST_SOCKET && !failure; standard++)
        if (fcntl(standard, F_GETFD) == 0) failure = posix_spawn_file_actions_addinherit_np(actions, standard);
#elif defined __GLIBC__ && __GLIBC__ * 100 + __GLIBC_MINOR__ >= 234
    failure = posix_spawn_file_actions_addclosefrom_np(actions, FIRST_UNUSED);
#else
    DIR *open = opendir("/proc/self/fd");
    for (const struct dirent *entry; open && !failure && (entry = readdir(open));) {
        int descriptor = (int)strtol(entry->d_name, NULL, 10);
        if (descriptor >= FIRST_UNUSED && fcntl(descriptor, F_GETFD) == 0)
            failure = posix_spawn_file_actions_addclose(actions, descriptor);
    }
    if (open) closedir(open);
#endif
    return failure;
}

static int spawn(const char *script, const int theirs[CHILD_SOCKETS], posix_spawn_file_actions_t *actions, int *child)
{
    int failure = 0;
    for (int i = 0; i < CHILD_SOCKETS && !failure; i++)
        failure = posix_spawn_file_actions_adddup2(actions, theirs[i], FIRST_SOCKET + i);
    short flags = POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP;
    if (!failure) failure = close_the_rest(actions, &flags);
    posix_spawnattr_t attributes;
    if (!failure) failure = posix_spawnattr_init(&attributes);
    if (failure) return failure;
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, flags);
    char path[PATH_MAX], *words[] = {(char *)find_program(path), "-e", (char *)script, NULL};
    pid_t started = 0;
    failure = posix_spawnp(&started, words[0], actions, &attributes, words, environ);
    posix_spawnattr_destroy(&attributes);
    *child = started;
    return failure;
}

/* The child's end lies above the numbers that it gets there, or one dup2 could close what the next needs. */
static const char *make_pair(int *ours, int *theirs)
{
    int low;
    const char *failure = socket_pair(ours, &low);
    if (failure) return failure;
    *theirs = fcntl(low, F_DUPFD_CLOEXEC, FIRST_UNUSED);
    failure = *theirs < 0 ? strerror(errno) : NULL;
    file_close(low);
    return failure;
}

const char *child_start(const char *script, int sockets[CHILD_SOCKETS], int *child)
{
    int theirs[CHILD_SOCKETS];
    const char *failure = NULL;
    for (int i = 0; i < CHILD_SOCKETS; i++) {
        sockets[i] = theirs[i] = -1;
        if (!failure) failure = make_pair(&sockets[i], &theirs[i]);
    }
    posix_spawn_file_actions_t actions;
    int code = failure ? 0 : posix_spawn_file_actions_init(&actions);
    if (!failure && !code) {
        code = spawn(script, theirs, &actions, child);
        posix_spawn_file_actions_destroy(&actions);
    }
    if (code) failure = code == ENOENT ? "there is no luajit on the PATH" : strerror(code);
    for (int i = 0; i < CHILD_SOCKETS; i++) {
        file_close(theirs[i]);
        if (failure) file_close(sockets[i]);
    }
    return failure;
}

/* A host that reaps every child may have freed the number for another process. */
void child_kill(int child)
{
    siginfo_t facts;
    if (waitid(P_PID, (id_t)child, &facts, WEXITED | WNOHANG | WNOWAIT) != 0) return;
    kill(-child, SIGKILL);
    kill(child, SIGKILL); /* in case that it has left its group */
}

void child_reap(int child, char *ending, size_t size)
{
    int status = 0;
    pid_t ended;
    while ((ended = waitpid(child, &status, 0)) < 0 && errno == EINTR)
        continue;
    if (ended < 0)
        (void)snprintf(ending, size, "ended");
    else if (WIFSIGNALED(status))
        (void)snprintf(ending, size, "was killed by signal %d (%s)", WTERMSIG(status), strsignal(WTERMSIG(status)));
    else
        (void)snprintf(ending, size, "exited with status %d", WEXITSTATUS(status));
}

static pid_t parent;

/* The parent learns of this process's end when the sockets close, so no fork may keep them. */
static void close_sockets(void)
{
    for (int i = FIRST_SOCKET; i < FIRST_UNUSED && parent; i++)
        file_close(i);
    parent = 0;
}

bool child_take_sockets(int sockets[CHILD_SOCKETS])
{
    for (int i = 0; i < CHILD_SOCKETS; i++) {
        struct stat facts;
        sockets[i] = FIRST_SOCKET + i;
        if (fstat(sockets[i], &facts) != 0 || !S_ISSOCK(facts.st_mode) || fcntl(sockets[i], F_SETFD, FD_CLOEXEC) != 0)
            return false;
    }
    parent = getppid();
    return pthread_atfork(NULL, NULL, close_sockets) == 0;
}

bool child_is_orphan(void)
{
    return getppid() != parent;
}

void child_end_group(void)
{
    kill(-getpid(), SIGKILL);
    _exit(1);
}

#include "core/os/permissions.h"

#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <unistd.h>

/* inherit_acl gives the new file the old one's ACL, or none: it may have got its folder's. False if that failed. */

#ifdef __APPLE__

#include <sys/acl.h>

static bool inherit_acl(int descriptor, const char *path, bool has_same_group)
{
    (void)has_same_group; /* here no entry stands for the file's own group */
    acl_t acl = acl_get_file(path, ACL_TYPE_EXTENDED);
    if (!acl && errno == ENOENT) acl = acl_init(0);
    bool is_done = (acl && acl_set_fd_np(descriptor, acl, ACL_TYPE_EXTENDED) == 0) || errno == ENOTSUP;
    if (acl) acl_free(acl);
    return is_done;
}

#else

#include <sys/xattr.h>

enum {
    LARGEST_ACL = 65536 /* XATTR_SIZE_MAX */
};

static bool inherit_acl(int descriptor, const char *path, bool has_same_group)
{
    static const char name[] = "system.posix_acl_access";
    char *acl = malloc(LARGEST_ACL);
    if (!acl) return false;
    ssize_t size = getxattr(path, name, acl, LARGEST_ACL);
    bool is_done = size >= 0          ? has_same_group && fsetxattr(descriptor, name, acl, (size_t)size, 0) == 0
                   : errno == ENODATA ? fremovexattr(descriptor, name) == 0 || errno == ENODATA
                                      : errno == ENOTSUP;
    free(acl);
    return is_done;
}

#endif

/* Only root may keep the owner, and some file systems have no modes: neither is worth losing the data for. */
void permissions_inherit(int descriptor, const char *path, const struct stat *old)
{
    mode_t mode = old->st_mode & (S_IRWXU | S_IRWXG | S_IRWXO);
    bool has_same_group =
        fchown(descriptor, old->st_uid, old->st_gid) == 0 || fchown(descriptor, (uid_t)-1, old->st_gid) == 0;
    if (!has_same_group)
        mode &= ~(mode_t)S_IRWXG | (mode & S_IRWXO) << 3; /* our own group must not gain what the old one had */
    /* With an ACL, the group's bits are its mask, and the others' may not hold for everyone. */
    if (!inherit_acl(descriptor, path, has_same_group)) mode &= S_IRWXU;
    (void)fchmod(descriptor, mode);
}

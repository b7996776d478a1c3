#include "guest-agent/managed-file.h"

#include "common/scope.h"
#include "guest-agent/path.h"
#include "proto/trust.h"

#include <err.h>
#include <fcntl.h>
#include <stdarg.h>
#include <string.h>

enum {
    /* The agent's files get this modification time, which any other write replaces. */
    MANAGED_FILE_TIME = 1,
    LARGEST_EDITED_FILE = 8 * 1024 * 1024,
};

static int open_regular(const char *path, struct stat *status)
{
    auto_fd int fd = open(path, O_RDWR | O_CREAT | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC, 0644);

    if (fd >= 0 && fstat(fd, status) == 0 && S_ISREG(status->st_mode))
        return steal_fd(&fd);
    warnx("cannot open %s as a regular file", path);
    return -1;
}

static const struct timespec own_times[] = {{.tv_nsec = UTIME_OMIT}, {.tv_sec = MANAGED_FILE_TIME}};

/* Writes in place, and allocates the space first, so that a full disk leaves either the old text or
 * the new. */
static int overwrite(int fd, const char *text, size_t length, bool own)
{
    bool resizes = lseek(fd, 0, SEEK_END) != (off_t)length;
    int result = 0;

    if ((resizes && length > 0 && fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, length) < 0) ||
        pwrite(fd, text, length, 0) < 0 || (resizes && ftruncate(fd, length) < 0))
        result = -errno;
    if (own)
        futimens(fd, own_times);
    return result;
}

static void overwrite_or_warn(int fd, const char *path, const char *text, size_t length, bool own)
{
    int result = overwrite(fd, text, length, own);

    if (result < 0)
        warnx("cannot write %s: %s", path, strerror(-result));
}

void managed_file_write(const char *path, const char *format, ...)
{
    struct stat status;
    auto_fd int fd = open_regular(path, &status);
    auto_free char *text = NULL;
    va_list arguments;

    va_start(arguments, format);
    if (fd >= 0 && vasprintf(&text, format, arguments) > 0)
        overwrite_or_warn(fd, path, text, strlen(text), true);
    va_end(arguments);
}

void managed_file_edit(const Layers *layers, const char *path, ManagedFileEditor *editor,
                       const char *argument)
{
    bool from_image = faccessat(layers->upper, path + 1, F_OK, AT_SYMLINK_NOFOLLOW) < 0;
    struct stat status;
    auto_fd int fd = open_regular(path, &status);

    if (fd < 0 || status.st_size > LARGEST_EDITED_FILE)
        return;

    auto_free char *old = calloc(1, status.st_size + 1);
    auto_free char *text = NULL;
    size_t length;
    FILE *edited =
        old && read(fd, old, status.st_size) >= 0 ? open_memstream(&text, &length) : NULL;
    if (!edited)
        return;
    editor(edited, old, argument);
    if (fclose(edited) == 0)
        overwrite_or_warn(fd, path, text, length,
                          from_image || managed_file_is_untouched(path, &status));
}

bool managed_file_is_in(int upper, const char *path)
{
    auto_free char *real = realpath(path, NULL);

    return real && faccessat(upper, real + 1, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

int managed_file_replace(int upper, const char *path, const char *data, size_t length)
{
    bool from_image = !managed_file_is_in(upper, path);
    int flags = O_WRONLY | O_CREAT | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
    auto_fd int fd = open(path, flags, 0644);
    struct stat status;

    if (fd < 0 && errno == ENOENT && (errno = -path_make_parents(path)) == 0)
        fd = open(path, flags, 0644);
    if (fd < 0 || fstat(fd, &status) < 0)
        return -errno;
    return overwrite(fd, data, length, from_image || managed_file_is_untouched(path, &status));
}

int managed_file_link(const char *path, const char *target)
{
    if (symlink(target, path) < 0)
        return errno == EEXIST ? 0 : -errno;
    utimensat(AT_FDCWD, path, own_times, AT_SYMLINK_NOFOLLOW);
    return 0;
}

static const char *const managed_paths[] = {
    HOSTNAME_FILE, MACHINE_ID_FILE, HOSTS_FILE,           RESOLVER_FILE,    PROFILE_FILE,
    TRUST_BUNDLE,  TRUST_AUTHORITY, TRUST_AUTHORITY_LINK, TRUST_JAVA_STORE, TRUST_OWN_JAVA_STORE,
    NULL,
};

bool managed_file_is_untouched(const char *path, const struct stat *status)
{
    for (size_t i = 0; status->st_mtime == MANAGED_FILE_TIME && managed_paths[i]; i++)
        if (strcmp(path, managed_paths[i]) == 0)
            return true;
    return false;
}

bool managed_file_is_beneath(const char *directory)
{
    size_t length = strlen(directory);
    struct stat status;

    for (const char *const *path = managed_paths; *path; path++)
        if (strncmp(*path, directory, length) == 0 && (*path)[length] == '/' &&
            lstat(*path, &status) == 0 && managed_file_is_untouched(*path, &status))
            return true;
    return false;
}

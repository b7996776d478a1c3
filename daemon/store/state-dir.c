#include "daemon/store/state-dir.h"

#include "daemon/store/files.h"
#include "proto/scope.h"

#include <fcntl.h>

/* Counts changes to the layout of the files. The database has migrations of its own. */
enum {
    STATE_FORMAT = 1
};

/* A POSIX lock, because the children that libvirt forks do not inherit it. */
static bool lock(const char *directory, GError **error)
{
    g_autofree char *path = files_path(directory, "lock");
    auto_fd int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    struct flock whole = {.l_type = F_WRLCK};

    if (fd < 0)
        return fail_errno(error, "cannot open %s", path);
    if (fcntl(fd, F_SETLK, &whole) < 0) {
        fcntl(fd, F_GETLK, &whole);
        return fail(error, ERROR_CONFLICT,
                    "the state directory %s is locked by another hutchd (pid %d): stop that one, "
                    "or choose another --state-dir",
                    directory, whole.l_pid);
    }
    steal_fd(&fd);
    return true;
}

static bool check_format(const char *directory, GError **error)
{
    g_autofree char *path = files_path(directory, "format");
    g_autofree char *text = NULL;
    guint64 format;

    if (!g_file_test(path, G_FILE_TEST_EXISTS)) {
        text = g_strdup_printf("%d\n", STATE_FORMAT);
        return g_file_set_contents_full(
            path, text, -1, G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE, 0644,
            error);
    }
    if (!g_file_get_contents(path, &text, NULL, error))
        return false;
    if (!g_ascii_string_to_unsigned(g_strstrip(text), 10, 1, G_MAXUINT, &format, NULL))
        return fail(error, ERROR_DAMAGED, "%s holds no format version", path);
    if (format > STATE_FORMAT)
        return fail(error, ERROR_INCOMPATIBLE,
                    "the state directory %s has format version %s, which is newer than version %d "
                    "of hutch " HUTCH_VERSION ": upgrade hutch",
                    directory, text, STATE_FORMAT);
    return true;
}

bool state_dir_claim(const char *path, GError **error)
{
    return files_make_directory(path, 0711, error) && lock(path, error) &&
           check_format(path, error);
}

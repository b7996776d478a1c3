#include "daemon/store/state-dir.h"

#include "common/files.h"
#include "common/scope.h"

#include <fcntl.h>

/* Counts changes to the layout of the files. The database has migrations of its own. */
enum {
    STATE_FORMAT = 1
};

/* The bytes of the lock file. The locks are POSIX's, which libvirt's forks do not inherit. */
enum {
    BYTE_SERVING,
    BYTE_ALIVE,
};

static struct flock on_byte(off_t byte, short type)
{
    return (struct flock){.l_type = type, .l_start = byte, .l_len = 1};
}

static bool take_locks(int fd, const char *directory, GError **error)
{
    struct flock serving = on_byte(BYTE_SERVING, F_WRLCK), alive = on_byte(BYTE_ALIVE, F_WRLCK);

    if (fcntl(fd, F_SETLK, &serving) == 0)
        return fcntl(fd, F_SETLKW, &alive) == 0 || fail_errno(error, "cannot lock %s", directory);
    fcntl(fd, F_GETLK, &serving);
    return fail(error, ERROR_CONFLICT,
                "the state directory %s is locked by another hutchd (pid %d): stop that one, or "
                "choose another --state-dir",
                directory, serving.l_pid);
}

void state_dir_announce_leaving(int lock)
{
    struct flock serving = on_byte(BYTE_SERVING, F_UNLCK);

    fcntl(lock, F_SETLK, &serving);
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

int state_dir_claim(const char *path, GError **error)
{
    g_autofree char *lock_path = files_path(path, "lock");

    if (!files_make_directory(path, 0711, error))
        return -1;

    auto_fd int lock = open(lock_path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (lock < 0) {
        fail_errno(error, "cannot open %s", lock_path);
        return -1;
    }
    return take_locks(lock, path, error) && check_format(path, error) ? steal_fd(&lock) : -1;
}

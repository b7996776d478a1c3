#include "guest-agent/replica/replica.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>

int cursor_enter(Cursor *cursor, const char *path)
{
    const char *slash = strrchr(path, '/');
    size_t length = slash ? slash - path : 0;
    struct open_how how = {
        .flags = O_RDONLY | O_DIRECTORY | O_CLOEXEC,
        .resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS,
    };

    if (!slash)
        return cursor->replica->files;
    if (cursor->fd >= 0 && strncmp(cursor->folder, path, length) == 0 && !cursor->folder[length])
        return cursor->fd;
    cursor_leave(cursor);
    *(char *)mempcpy(cursor->folder, path, length) = '\0';
    cursor->fd = syscall(SYS_openat2, cursor->replica->files, cursor->folder, &how, sizeof how);
    return cursor->fd < 0 ? -errno : cursor->fd;
}

void cursor_leave(Cursor *cursor)
{
    close_fd_at(&cursor->fd);
}

FileState file_state_at(int folder, const char *name)
{
    struct stat status;

    if (folder < 0 || fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) < 0 ||
        !(S_ISREG(status.st_mode) || S_ISDIR(status.st_mode) || S_ISLNK(status.st_mode)))
        return (FileState){0};
    return file_state_of(&status);
}

/* The kernel refuses a read lease on a file that is open for writing. If a writer opens the file
 * before the descriptor is closed, the lease's signal is SIGURG, which is ignored. */
bool is_open_for_writing(int folder, const char *name)
{
    auto_fd int fd = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

    return (fd < 0 || fcntl(fd, F_SETSIG, SIGURG) < 0 || fcntl(fd, F_SETLEASE, F_RDLCK) < 0) &&
           errno == EAGAIN;
}

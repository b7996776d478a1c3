#include "guest-agent/run-dir.h"

#include "common/scope.h"
#include "guest-agent/path.h"

#include <err.h>
#include <stdio.h>
#include <sys/stat.h>

void run_dir_restore(int root)
{
    char hidden[64];
    int prefix = snprintf(hidden, sizeof hidden, "/proc/self/fd/%d/run", root) - sizeof "run";
    auto_walk FTS *walk = path_walk(hidden, 0);

    for (const FTSENT *entry; walk && (entry = fts_read(walk));) {
        const struct stat *status = entry->fts_statp;
        const char *path = entry->fts_path + prefix;

        if (entry->fts_info == FTS_D && mkdir(path, 0700) == 0 &&
            (chown(path, status->st_uid, status->st_gid) < 0 ||
             chmod(path, status->st_mode & ALLPERMS) < 0))
            warn("cannot restore %s", path);
    }
}

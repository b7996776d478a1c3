#include "guest-agent/path.h"

#include "common/scope.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

/* Appends the parts of PATH to the absolute path from START to END, and returns the new end. */
static char *append_parts(char *start, char *end, const char *path)
{
    for (size_t length; *path; path += length + strspn(path + length, "/")) {
        length = strcspn(path, "/");
        if (length == 2 && strncmp(path, "..", 2) == 0) {
            end = memrchr(start, '/', end - start) ?: start;
        } else if (length > 1 || (length == 1 && *path != '.')) {
            *end++ = '/';
            end = mempcpy(end, path, length);
        }
    }
    return end;
}

char *path_resolve(const char *home, const char *path)
{
    char *resolved = malloc(strlen(home) + strlen(path) + 3);

    if (!resolved)
        return NULL;

    char *end = *path == '/' ? resolved : append_parts(resolved, resolved, home);
    if (path[0] == '~' && (path[1] == '/' || path[1] == '\0'))
        path++;
    end = append_parts(resolved, end, path);
    if (end == resolved)
        *end++ = '/';
    *end = '\0';
    return resolved;
}

int path_make_parents(const char *path)
{
    auto_free char *parent = strdup(path);

    if (!parent)
        return -ENOMEM;
    for (char *slash = parent; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if (mkdir(parent, 0777) < 0 && errno != EEXIST)
            return -errno;
        *slash = '/';
    }
    return 0;
}

static int by_name(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

FTS *path_walk(const char *path, int options)
{
    char *roots[] = {(char *)path, NULL};

    /* All threads share one working directory. */
    return fts_open(roots, FTS_PHYSICAL | FTS_NOCHDIR | options, by_name);
}

int path_walk_failure(const FTSENT *entry)
{
    int info = entry->fts_info;

    return info == FTS_DNR || info == FTS_ERR || info == FTS_NS ? -entry->fts_errno : 0;
}

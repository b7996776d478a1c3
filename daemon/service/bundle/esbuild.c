#include "daemon/service/bundle/esbuild.h"

#include "common/files.h"
#include "common/ids.h"
#include "common/scope.h"
#include "daemon/privsep/jails.h"

#include <poll.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define MAP_COMMENT "//# sourceMappingURL=data:application/json;base64,"

enum {
    TIMEOUT_SECONDS = 30,
    MEMORY_MB = 1024,
    MAX_LOG_BYTES = 16 * 1024,
};

static const char *const common_arguments[] = {
    "--sourcemap=inline",
    "--sources-content=false",
    "--charset=utf8",
    "--log-level=error",
    "--log-limit=5",
    "--color=false",
    "--supported:decorators=false", /* V8 lacks them */
    NULL,
};

typedef struct {
    char *id, *directory;
    int fds[3]; /* files in memory, for its standard streams */
} Run;

static void run_clear(Run *run)
{
    for (size_t i = 0; i < G_N_ELEMENTS(run->fds); i++)
        close_fd_at(&run->fds[i]);
    files_remove(run->directory);
    g_free(run->directory);
    g_free(run->id);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Run, run_clear)

static bool write_sources(const Run *run, const Sources *sources, GError **error)
{
    g_autofree char *path =
        files_path(run->directory, "%.*s", (int)strlen(ESBUILD_SOURCES) - 1, ESBUILD_SOURCES);
    auto_fd int fd = files_create(path, error);

    return fd >= 0 && sources_write_zip(sources, fd, error);
}

static bool prepare(Run *run, const EsbuildJob *job, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(run->fds); i++)
        if ((run->fds[i] = memfd_create("esbuild", MFD_CLOEXEC)) < 0)
            return fail_errno(error, "cannot make a file for esbuild");
    return files_make_directory(run->directory, 0755, error) &&
           (!job->sources || write_sources(run, job->sources, error)) &&
           (!job->input ||
            files_write_at(run->fds[STDIN_FILENO], job->input, strlen(job->input), 0, error));
}

static int start(Privileged *privileged, const Run *run, const EsbuildJob *job, GError **error)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

    g_strv_builder_addv(builder, (const char **)common_arguments);
    g_strv_builder_addv(builder, (const char **)job->arguments);

    g_auto(GStrv) arguments = g_strv_builder_end(builder);
    JailSpawn spawn = {
        .arguments = (const char *const *)arguments,
        .fds = run->fds,
        .numbers = (const int[]){STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO},
        .fd_count = G_N_ELEMENTS(run->fds),
        .memory_mb = MEMORY_MB,
    };
    return jail_start_esbuild(privileged, run->id, &spawn, error);
}

/* Returns its wait status, or -1. */
static int await_exit(int handle, int cancel_fd, GError **error)
{
    struct pollfd waits[] = {{.fd = handle, .events = POLLIN},
                             {.fd = cancel_fd, .events = POLLRDHUP}};

    TEMP_FAILURE_RETRY(poll(waits, G_N_ELEMENTS(waits), TIMEOUT_SECONDS * 1000));
    if (waits[0].revents)
        return jail_finish_esbuild(handle, error);
    jail_finish_esbuild(handle, NULL);
    if (waits[1].revents)
        fail_caller_gone(error);
    else
        fail(error, ERROR_TOO_LARGE, "bundling the program takes more than the limit of %d s",
             TIMEOUT_SECONDS);
    return -1;
}

static size_t size_of(int fd)
{
    return MAX(lseek(fd, 0, SEEK_END), 0);
}

/* The start of the file FD, as valid UTF-8. */
static char *read_text(int fd, size_t limit)
{
    size_t size = MIN(size_of(fd), limit);
    g_autofree char *text = g_malloc(size + 1);

    return g_utf8_make_valid(text, MAX(pread(fd, text, size, 0), 0));
}

static char *with_users_names(const char *text)
{
    g_auto(GStrv) parts = g_strsplit(text, ESBUILD_SOURCES, 0);

    return g_strjoinv("", parts);
}

static void append_mistake(GString *message, const GMatchInfo *match)
{
    enum {
        TEXT = 1,
        FILE_AND_LINE,
        COLUMN,
        EXCERPT
    };
    g_auto(GStrv) parts = g_match_info_fetch_all(match);

    if (message->len)
        g_string_append_c(message, '\n');
    if (g_strv_length(parts) <= EXCERPT)
        g_string_append(message, parts[TEXT]);
    else
        g_string_append_printf(message, "%s:%" G_GUINT64_FORMAT ": %s\n%s", parts[FILE_AND_LINE],
                               g_ascii_strtoull(parts[COLUMN], NULL, 10) + 1, parts[TEXT],
                               parts[EXCERPT]);
}

/* Gives each error as FILE:LINE:COLUMN: TEXT, with its line of code. esbuild counts columns from 0,
 * and adds advice about flags that the user cannot pass. */
static char *describe_mistakes(const char *log)
{
    g_autoptr(GRegex) pattern = g_regex_new(
        "^✘ \\[ERROR\\] (.*)\n(?:\n    (.*:\\d+):(\\d+):\n(.*\n.*))?", G_REGEX_MULTILINE, 0, NULL);
    g_autoptr(GString) message = g_string_new(NULL);
    g_autoptr(GMatchInfo) match = NULL;

    for (g_regex_match(pattern, log, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL))
        append_mistake(message, match);
    return with_users_names(message->str);
}

static bool explain_failure(const Run *run, int status, GError **error)
{
    g_autofree char *log = read_text(run->fds[STDERR_FILENO], MAX_LOG_BYTES);
    g_autofree char *mistakes = describe_mistakes(log);

    if (*mistakes)
        return fail(error, ERROR_NOT_RUNNABLE, "%s", mistakes);
    if (WIFSIGNALED(status) ? WTERMSIG(status) == SIGKILL
                            : strstr(log, "memory") || strstr(log, "stack overflow"))
        return fail(error, ERROR_TOO_LARGE,
                    "bundling the program takes more than the limit of %d MB of memory", MEMORY_MB);
    return fail(error, ERROR_FAILED, "esbuild failed with the wait status %d: %.*s", status,
                (int)strcspn(log, "\n"), log);
}

static char *take_output(const Run *run, char **map, GError **error)
{
    if (size_of(run->fds[STDOUT_FILENO]) > ESBUILD_MAX_OUTPUT_BYTES) {
        fail(error, ERROR_TOO_LARGE, "the bundled program is larger than the limit of %d MB",
             ESBUILD_MAX_OUTPUT_BYTES >> 20);
        return NULL;
    }

    char *code = read_text(run->fds[STDOUT_FILENO], ESBUILD_MAX_OUTPUT_BYTES);
    char *comment = g_strrstr(code, MAP_COMMENT);
    size_t length = 0;
    g_autofree char *decoded =
        comment ? (char *)g_base64_decode(comment + strlen(MAP_COMMENT), &length) : NULL;
    g_autofree char *text = g_utf8_make_valid(decoded ?: "", length);

    *map = with_users_names(text);
    if (comment)
        *comment = '\0';
    return code;
}

char *esbuild_run(Privileged *privileged, const EsbuildJob *job, char **map, GError **error)
{
    char *id = id_new();
    g_auto(Run) run = {id, files_path(jail_sources_dir(privileged), "%s", id), {-1, -1, -1}};
    int handle = prepare(&run, job, error) ? start(privileged, &run, job, error) : -1;
    int status = handle < 0 ? -1 : await_exit(handle, job->cancel_fd, error);

    if (status > 0)
        explain_failure(&run, status, error);
    return status == 0 ? take_output(&run, map, error) : NULL;
}

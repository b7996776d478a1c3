#include "cli/pull.h"

#include "cli/progress.h"
#include "common/errors.h"
#include "common/files.h"
#include "common/retry.h"
#include "common/scope.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#define PROGRAM "skopeo"

/* How skopeo reports a transient failure. Its own --retry-times does not cover status 5xx. */
#define REGISTRY_FAILED \
    "status[a-z ]*:? 5\\d\\d\\b|connection reset|(:|unexpected) EOF|(i/o|handshake) timeout"
#define REGISTRY_LIMITS "too ?many ?requests"

bool pull_is_possible(void)
{
    g_autofree char *path = g_find_program_in_path(PROGRAM);

    return path != NULL;
}

/* As in Docker, a registry on this machine needs no TLS. */
static bool is_on_loopback(const char *reference)
{
    return g_regex_match_simple("^(localhost|127(\\.\\d+){3}|\\[::1\\])(:\\d+)?/", reference, 0, 0);
}

/* skopeo refuses a reference that has both a tag and a digest, so the tag is dropped. */
static char *source_for(const char *reference)
{
    g_autoptr(GRegex) tag = g_regex_new(":[^:/@]+(?=@)", 0, 0, NULL);
    g_autofree char *plain = g_regex_replace_literal(tag, reference, -1, 0, "", 0, NULL);

    return g_strconcat("docker://", plain, NULL);
}

static void die_with_parent(G_GNUC_UNUSED void *unused)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
}

/* Without --preserve-digests, the settings that only Docker's image format has would be lost. */
static bool start(const char *reference, const char *directory, int log_fd, GPid *pid,
                  GError **error)
{
    g_autofree char *source = source_for(reference);
    g_autofree char *destination = g_strconcat("oci:", directory, ":pulled", NULL);
    const char *argv[] = {PROGRAM,
                          "--override-os=linux",
                          "--override-arch=amd64",
                          "copy",
                          "--quiet",
                          "--preserve-digests",
                          "--remove-signatures",
                          source,
                          destination,
                          is_on_loopback(reference) ? "--src-tls-verify=false" : NULL,
                          NULL};

    return g_spawn_async_with_fds(NULL, (char **)argv, NULL,
                                  G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD, die_with_parent,
                                  NULL, pid, -1, log_fd, log_fd, error);
}

static ErrorKind error_kind_of(const char *logged)
{
    GRegexCompileFlags flags = G_REGEX_CASELESS | G_REGEX_RAW;

    if (g_regex_match_simple(REGISTRY_LIMITS, logged, flags, 0))
        return ERROR_RATE_LIMITED;
    return g_regex_match_simple(REGISTRY_FAILED, logged, flags, 0) ? ERROR_UPSTREAM : ERROR_FAILED;
}

/* skopeo logs its failure as msg="...". */
static bool fail_from_log(int log_fd, GError **error)
{
    char text[4096] = "";
    ssize_t length = pread(log_fd, text, sizeof text - 1, 0);
    const char *marker = g_strrstr(g_strchomp(text), "msg=\"");
    g_autofree char *message = marker ? g_shell_unquote(marker + strlen("msg="), NULL) : NULL;

    return fail(error, error_kind_of(message ?: text), "%s",
                message
                    ?: length > 0 ? text
                                  : PROGRAM " failed");
}

static bool fetch(const Upload *upload, const char *reference, const char *directory,
                  GError **error)
{
    auto_fd int log_fd = memfd_create("complaints", MFD_CLOEXEC);
    int status = -1;
    GPid pid;

    if (!start(reference, directory, log_fd, &pid, error))
        return false;

    g_autoptr(Progress) progress = progress_start("pulling");
    auto_fd int process = pidfd_open(pid, 0);
    struct pollfd waits[] = {{upload->cancel_fd ?: -1, POLLIN, 0}, {process, POLLIN, 0}};
    if (process >= 0 && TEMP_FAILURE_RETRY(poll(waits, G_N_ELEMENTS(waits), -1)) > 0 &&
        waits[0].revents)
        kill(pid, SIGKILL);
    waitpid(pid, &status, 0);
    if (waits[0].revents)
        return fail(error, ERROR_CANCELLED, "interrupted");
    return status == 0 || fail_from_log(log_fd, error);
}

/* skopeo itself waits out status 429 as Retry-After says, and keeps the layers that it has. */
static bool fetch_with_retries(const Upload *upload, const char *reference, const char *directory,
                               GError **error)
{
    for (int attempt = 1; !fetch(upload, reference, directory, error); attempt++) {
        struct pollfd cancel = {upload->cancel_fd ?: -1, POLLIN, 0};

        if (attempt == RETRY_ATTEMPTS || !error_is(*error, ERROR_UPSTREAM))
            return false;
        g_clear_error(error);
        if (poll(&cancel, 1, retry_pause_ms(attempt)) > 0)
            return fail(error, ERROR_CANCELLED, "interrupted");
    }
    return true;
}

char *pull_image(const Upload *upload, const char *reference, GError **error)
{
    /* Images are large, and /tmp may be memory. */
    g_autofree char *directory =
        g_build_filename(g_getenv("TMPDIR") ?: "/var/tmp", "hutch-pull-XXXXXX", NULL);
    char *digest = NULL;

    if (!g_mkdtemp(directory)) {
        fail_errno(error, "cannot make %s", directory);
        return NULL;
    }
    if (fetch_with_retries(upload, reference, directory, error))
        digest = upload_directory(upload, directory, NULL, error);
    else
        fail_within(error, "cannot pull %s", reference);
    files_remove(directory);
    return digest;
}

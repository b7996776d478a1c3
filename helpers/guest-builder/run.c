/* A new layer that holds what a command changes. */
#include "guest-agent/account.h"
#include "helpers/guest-builder/container.h"
#include "helpers/guest-builder/paths.h"
#include "helpers/guest-builder/trust.h"

#include <fcntl.h>
#include <string.h>
#include <sys/wait.h>

/* Never freed, as an exec follows. */
static char **texts_of(const Job *job, const char *key)
{
    size_t count = 0;

    while (job_element(job, key, count))
        count++;

    char **texts = calloc(count + 1, sizeof *texts);
    if (!texts)
        abort();
    for (size_t i = 0; i < count; i++)
        texts[i] = (char *)job_element(job, key, i);
    return texts;
}

static int write_script(Job *job, const char *path)
{
    const char *script = message_string(job->request, "script", NULL);

    if (!script)
        return 0;
    paths_make_parents(path, 0, 0);

    auto_fd int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0755);
    if (fd < 0 || write(fd, script, strlen(script)) != (ssize_t)strlen(script))
        return job_fail(job, "cannot write %s", path);
    return 0;
}

/* Standard output is reserved for the answer. The pipe must belong to the user, or opening
 * /dev/stdout would be denied. */
static int redirect(Job *job, const Account *account)
{
    auto_fd int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);

    if (nothing < 0 || dup2(nothing, STDIN_FILENO) < 0 || dup2(STDERR_FILENO, STDOUT_FILENO) < 0 ||
        fchown(STDOUT_FILENO, account->uid, account->gid) < 0)
        return job_fail(job, "cannot redirect the command's output");
    return 0;
}

static int become(Job *job, const Account *account)
{
    const char *directory = job_text(job, "directory");
    int result = paths_make_directory(directory, account->uid, account->gid)
                     ?: (chdir(directory) < 0 ? -errno : 0) ?: account_become(account);

    return result < 0 ? fail_with(job->failure, result, "cannot start in %s", directory) : 0;
}

static int start(Job *job)
{
    char **argv = texts_of(job, "argv");
    Account account = {0};

    if (!argv[0])
        return fail(job->failure, "invalid", "the command is empty");
    if (account_find(job_text(job, "user"), &account, job->failure) < 0 ||
        write_script(job, argv[0]) < 0 || redirect(job, &account) < 0 || become(job, &account) < 0)
        return -EINVAL;

    environ = texts_of(job, "env");
    setenv("HOME", account.home, false);
    if (*job_text(job, "scratch_layer"))
        trust_set_variables();
    execvp(argv[0], argv);
    if (errno == ENOENT)
        return fail(job->failure, "invalid",
                    "the image has no program %.300s, or lacks its interpreter", argv[0]);
    return job_fail(job, "cannot run %s", argv[0]);
}

int op_run(Job *job)
{
    StepTrust trust = {.upper = -1};
    int status;

    if (trust_begin(job, &trust) < 0 || container_run(job, start, &status) < 0 ||
        trust_end(job, &trust) < 0)
        return -EINVAL;
    message_set_int(job->answer, WIFSIGNALED(status) ? "signal" : "code",
                    WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status));
    return 0;
}

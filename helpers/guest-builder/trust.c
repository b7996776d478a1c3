#include "helpers/guest-builder/trust.h"

#include "guest-agent/trust-stores.h"
#include "helpers/guest-builder/layers.h"
#include "helpers/guest-builder/paths.h"

#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/wait.h>

#define TRUST_HOME BUILDER_HOME "/trust"
#define TRUST_LAYER TRUST_HOME "/layer"

/* Changes the process's root. */
static int fill_layer(Job *job, const char *certificate)
{
    auto_free char *roots = trust_stores_read(TRUST_BUNDLE);
    auto_fd int root = layers_open(job, job->request, TRUST_LAYER);

    if (root < 0 || fchdir(root) < 0 || chroot(".") < 0)
        return job->failure->code ? -EINVAL : job_fail(job, "cannot mount the layers");
    return trust_stores_add(-1, certificate, roots ?: "", job->failure);
}

int trust_begin(Job *job, StepTrust *trust)
{
    char upper[PATH_MAX];
    int status;

    if (!getenv(TRUST_VARIABLE) || message_bool(job->request, "offline", false))
        return 0;
    snprintf(upper, sizeof upper, BUILDER_LAYERS "/%s/0", job_text(job, "layer"));
    if (!(trust->certificate = trust_stores_read(TRUST_AUTHORITY)) ||
        paths_remove(TRUST_HOME) < 0 || paths_make_directory(upper, 0, 0) < 0 ||
        (trust->upper = open(upper, O_PATH | O_CLOEXEC)) < 0)
        return job_fail(job, "cannot add hutch's certificate authority");

    pid_t pid = fork();
    if (pid == 0)
        _exit(fill_layer(job, trust->certificate) < 0);
    if (pid < 0 || waitpid(pid, &status, 0) < 0 || status != 0)
        return job->failure->code ? -EINVAL
                                  : job_fail(job, "cannot add hutch's certificate authority");
    message_set_string(job->request, "scratch_layer", TRUST_LAYER);
    return 0;
}

void trust_set_variables(void)
{
    auto_free char *java = trust_stores_java_options(getenv(JAVA_OPTIONS_VARIABLE));

    for (size_t i = 0; i < TRUST_VARIABLE_COUNT; i++)
        setenv(trust_variables[i].name, trust_variables[i].value, true);
    if (java)
        setenv(JAVA_OPTIONS_VARIABLE, java, true);
}

int trust_end(Job *job, const StepTrust *trust)
{
    return trust->certificate ? trust_stores_remove(trust->upper, trust->certificate, job->failure)
                              : 0;
}

int trust_in_guest(const char *certificate)
{
    auto_free char *roots = trust_stores_read(TRUST_ROOTS);
    Failure failure = {0};

    unlink(TRUST_ROOTS);
    if (trust_stores_add(-1, certificate, roots ?: "", &failure) < 0)
        errx(EXIT_FAILURE, "%s", failure.message);
    return EXIT_SUCCESS;
}

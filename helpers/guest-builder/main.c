/* hutch-builder: reads a request from standard input, and writes its answer to standard output. */
#include "helpers/guest-builder/job.h"
#include "helpers/guest-builder/trust.h"

#include <err.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

static const struct {
    const char *name;
    Operation *run;
} operations[] = {
    {"prepare", op_prepare}, {"extract", op_extract},     {"import", op_import},
    {"select", op_select},   {"place", op_place},         {"run", op_run},
    {"seal", op_seal},       {"directory", op_directory}, {"cache", op_cache},
};

static int perform(Job *job)
{
    for (size_t i = 0; i < sizeof operations / sizeof *operations; i++)
        if (strcmp(operations[i].name, job_text(job, "op")) == 0)
            return operations[i].run(job);
    return fail(job->failure, "unsupported", "there is no such operation");
}

int main(int count, char **arguments)
{
    if (count == 3 && strcmp(arguments[1], "trust") == 0)
        return trust_in_guest(arguments[2]);

    Job job = {
        .request = json_object_from_fd(STDIN_FILENO),
        .answer = json_object_new_object(),
        .failure =
            mmap(NULL, sizeof(Failure), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0),
    };

    if (!job.request || !job.answer || job.failure == MAP_FAILED)
        errx(EXIT_FAILURE, "cannot read the request");
    job.bytes_left = message_int(job.request, "max_bytes", 0);
    job.entries_left = message_int(job.request, "max_entries", 0);

    if (perform(&job) < 0) {
        json_object *error = message_add_object(job.answer, "error");

        message_set_string(error, "code", job.failure->code);
        message_set_string(error, "message", job.failure->message);
    }
    return puts(message_text(job.answer, NULL)) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

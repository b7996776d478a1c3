#include "cli/arguments.h"
#include "cli/complete.h"
#include "cli/display.h"
#include "cli/flag-errors.h"
#include "cli/help.h"
#include "cli/locate.h"
#include "common/errors.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

/* If one of them were closed, the next socket would take its number and be used in its place. */
static void fill_standard_descriptors(void)
{
    int fd;

    do
        fd = open("/dev/null", O_RDWR);
    while (fd >= 0 && fd <= STDERR_FILENO);
    close(fd);
}

static bool connect_client(Invocation *invocation, GError **error)
{
    json_object *options = invocation->options;

    invocation->client = locate_daemon(message_string(options, "socket", NULL), error);
    return invocation->client &&
           client_label(invocation->client, message_string(options, "task", g_getenv("HUTCH_TASK")),
                        message_string(options, "step", g_getenv("HUTCH_STEP")), error);
}

static bool perform(Invocation *invocation, GError **error)
{
    if (command_flag(invocation, "version")) {
        puts("hutch " HUTCH_VERSION);
        return true;
    }
    if (command_flag(invocation, "help") || !invocation->command) {
        help_print(invocation);
        return true;
    }
    return connect_client(invocation, error) && invocation->command->run(invocation, error);
}

static bool flush_output(GError **error)
{
    return (fflush(stdout) == 0 && !ferror(stdout)) ||
           fail_errno(error, "cannot write standard output");
}

static int run(char **words)
{
    g_auto(Invocation) invocation = {0};
    g_autoptr(GError) error = NULL;

    if (g_strcmp0(*words, "--complete") == 0) {
        complete_print(words + 1);
        return fflush(stdout) != 0;
    }
    if (arguments_parse(words, &invocation, &error) && perform(&invocation, &error) &&
        flush_output(&error))
        return invocation.exit_status;
    fflush(stdout);
    flag_errors_reword(error, invocation.command);
    display_error(error);
    return error_exit_status(error);
}

int main(int argc, char **argv)
{
    fill_standard_descriptors();
    /* exit() would tear libraries down while the stdin pump's thread may still be using them. */
    _exit(run(argv + (argc > 0)));
}

/* `hutch bench` measures the daemon's host through the API. */
#include "cli/commands/commands.h"
#include "cli/display.h"
#include "cli/measure/scenarios.h"
#include "cli/progress.h"
#include "cli/signals.h"
#include "common/errors.h"

#include <signal.h>
#include <unistd.h>

enum {
    DEFAULT_ROUNDS = 20,
    MAX_ROUNDS = 1000,
};

/* A signal ends the run between two rounds, when no request that makes a sandbox is in flight. */
typedef struct {
    sigset_t signals;
    _Atomic int received;
} Interruption;

typedef struct {
    Benchmark benchmark;
    int64_t rounds;
    Timings *timings;
    json_object *warnings;
    const Interruption *interruption;
} Run;

static void *await_signals(void *argument)
{
    Interruption *interruption = argument;
    int signal;

    sigwait(&interruption->signals, &signal);
    interruption->received = signal;
    if (signal == SIGINT)
        display_notice("ending this round, to remove its sandboxes; Ctrl-C again leaves them");
    sigwait(&interruption->signals, &signal);
    _exit(128 + signal);
}

/* The result lasts as long as the process. */
static const Interruption *watch_for_signals(void)
{
    Interruption *interruption = g_new0(Interruption, 1);

    interruption->signals = signals_terminating();
    pthread_sigmask(SIG_BLOCK, &interruption->signals, NULL);
    signal(SIGPIPE, SIG_IGN);
    g_thread_unref(g_thread_new("signals", await_signals, interruption));
    return interruption;
}

static void warn(Run *run, const char *text)
{
    json_object_array_add(run->warnings, json_object_new_string(text));
}

/* Round 0 is a warm-up, and is not counted. */
static bool perform(Run *run, const Scenario *scenario, GError **error)
{
    Benchmark *benchmark = &run->benchmark;
    g_autofree char *activity = g_strconcat("timing ", scenario->name, NULL);
    g_autoptr(Progress) progress = progress_start(activity);
    g_autofree char *sandbox = NULL;

    if (scenario->needs_sandbox &&
        !((sandbox = benchmark_create(benchmark, error)) && benchmark_await_pool(benchmark, error)))
        return false;
    for (int64_t round = 0; round <= run->rounds && !run->interruption->received; round++) {
        benchmark->timings = round > 0 ? run->timings : NULL;
        if (!scenario->round(benchmark, sandbox, error))
            return false;
    }
    return !sandbox || benchmark_remove(benchmark, sandbox, error);
}

static bool perform_all(Run *run, GError **error)
{
    for (const Scenario *scenario = scenarios; scenario->name && !run->interruption->received;
         scenario++) {
        g_autoptr(GError) cause = NULL;

        if (perform(run, scenario, &cause))
            continue;
        fail_within(&cause, "cannot time %s", scenario->name);
        if (!error_is(cause, ERROR_UNSUPPORTED)) {
            g_propagate_error(error, g_steal_pointer(&cause));
            return false;
        }
        warn(run, cause->message);
        if (!benchmark_sweep(&run->benchmark, error))
            return false;
    }
    return true;
}

static bool measure(Run *run, GError **error)
{
    g_autoptr(GError) failure = NULL;
    bool measured = perform_all(run, error);

    if (!measured && !benchmark_sweep(&run->benchmark, &failure))
        display_notice("sandboxes with the metadata hutch-bench=%s may be left: %s",
                       run->benchmark.mark, failure->message);
    return measured;
}

static json_object *describe(const Run *run, json_object *status)
{
    static const char *const conditions[] = {"version", "accelerator", "launcher", "transport",
                                             "qemu_version"};
    json_object *report = json_object_new_object();

    for (size_t i = 0; i < G_N_ELEMENTS(conditions); i++)
        message_set_string(report, conditions[i], message_string(status, conditions[i], NULL));
    message_set_string(report, "template", run->benchmark.template_name);
    json_object_object_add(report, "figures", timings_describe(run->timings));
    json_object_object_add(report, "warnings", json_object_get(run->warnings));
    return report;
}

static void print_report(json_object *report)
{
    json_object *warnings = json_object_object_get(report, "warnings");

    display_line("hutchd %s, accelerator %s, launcher %s, template %s",
                 message_string(report, "version", "-"), message_string(report, "accelerator", "-"),
                 message_string(report, "launcher", "-"), message_string(report, "template", "-"));
    timings_print(json_object_object_get(report, "figures"));
    for (size_t i = 0; i < list_length(warnings); i++)
        display_line("warning: %s", json_object_get_string(json_object_array_get_idx(warnings, i)));
}

static void run_clear(Run *run)
{
    g_free(run->benchmark.mark);
    g_free(run->benchmark.template_name);
    timings_free(run->timings);
    json_object_put(run->warnings);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Run, run_clear)

static bool bench(Invocation *invocation, GError **error)
{
    g_auto(Run) run = {
        .benchmark = {.client = invocation->client,
                      .template = message_string(invocation->options, "template", NULL),
                      .mark = g_uuid_string_random()},
        .rounds = message_int(invocation->options, "rounds", DEFAULT_ROUNDS),
        .timings = timings_new(),
        .warnings = json_object_new_array(),
    };

    if (run.rounds > MAX_ROUNDS)
        return fail(error, ERROR_INVALID, "--rounds can be %d at most", MAX_ROUNDS);

    Request request = {.route = {"status"}, .activity = "waiting for hutchd"};
    auto_json json_object *status = client_ask(invocation->client, &request, error);
    if (!status)
        return false;
    if (!g_str_equal(message_string(status, "accelerator", ""), "kvm"))
        warn(&run, "guests are emulated here, and many times slower than with KVM");
    run.interruption = watch_for_signals();
    if (!measure(&run, error))
        return false;
    if (run.interruption->received) {
        invocation->exit_status = 128 + run.interruption->received;
        return true;
    }

    auto_json json_object *report = describe(&run, status);
    (command_flag(invocation, "json") ? display_json : print_report)(report);
    return true;
}

static const Option bench_options[] = {
    {"template", 't', "NAME", read_text, "template", "of its sandboxes (default: base)"},
    {"rounds", 'n', "N", read_count, "rounds", "how often each path is timed (default: 20)"},
    {0},
};

const Command bench_commands[] = {
    {
        .name = "bench",
        .usage = "[OPTIONS]",
        .summary = "time creates, commands, pauses, forks and files on this host",
        .details = "It has two sandboxes at most, and removes them, also after Ctrl-C.",
        .options = {bench_options, listing_options},
        .run = bench,
    },
    {0},
};

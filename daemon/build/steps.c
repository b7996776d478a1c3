#include "daemon/build/steps.h"

#include "daemon/build/bases.h"
#include "daemon/build/copy.h"
#include "daemon/build/description.h"

#include <signal.h>

typedef struct {
    Build *build;
    BuilderSandbox *builder;
    Walk *walk;
    GHashTable *stages; /* a Base for each number, whose stack grows with the stage's steps */
    Base *stage;        /* the current one */
    bool cached;        /* of the last step */
} Run;

static void run_clear(Run *run)
{
    g_clear_pointer(&run->walk, walk_free);
    g_hash_table_unref(run->stages);
    builder_free(run->builder);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Run, run_clear)

void build_output_clear(BuildOutput *output)
{
    g_free(output->image_path);
    json_object_put(output->description);
}

static void stage_free(void *stage)
{
    base_clear(stage);
    g_free(stage);
}

static void begin_stage(Run *run, unsigned number)
{
    run->stage = g_new0(Base, 1);
    g_hash_table_insert(run->stages, GUINT_TO_POINTER(number), run->stage);
}

/* Fills in BASE with the files of the step's origin. BASE stays empty if the origin is the
 * context. */
static bool find_origin(Run *run, const Step *step, Base *base, GError **error)
{
    const Origin *origin = &step->origin;
    const Base *earlier = g_hash_table_lookup(run->stages, GUINT_TO_POINTER(origin->stage));
    bool is_first = step->kind == STEP_FROM && step->stage == 0;

    if (origin->kind == ORIGIN_IMAGE)
        return base_find(base, run->builder, origin->name,
                         run->build->pull || step->instruction->uncached, is_first, error);
    if (origin->kind == ORIGIN_SCRATCH)
        base->stack = layer_stack_new();
    if (origin->kind == ORIGIN_STAGE) {
        base->stack = layer_stack_copy(earlier->stack);
        base->template = earlier->template ? template_ref(earlier->template) : NULL;
    }
    return true;
}

static bool do_from(Run *run, const Step *step, GError **error)
{
    begin_stage(run, step->stage);
    if (!find_origin(run, step, run->stage, error))
        return false;
    if (run->stage->stack->layers->len > 0)
        builder_hint_layer(run->builder, run->stage->stack->layers->pdata[0]);
    run->cached = run->stage->cached;
    run->stage->stack->skips_cache = run->build->no_cache || step->instruction->uncached;

    /* There may be many stages, so none keeps a parsed document. */
    auto_json json_object *configuration = g_steal_pointer(&run->stage->configuration);
    return step->origin.kind != ORIGIN_IMAGE || walk_inherit(run->walk, configuration, error);
}

static bool do_copy(Run *run, const Step *step, GError **error)
{
    g_auto(Base) from = {0};

    return find_origin(run, step, &from, error) &&
           copy_step(run->builder, run->stage->stack, from.stack, step, &run->cached, error);
}

static bool check_exit(json_object *answer, GError **error)
{
    int code = message_int(answer, "code", 0), signal = message_int(answer, "signal", 0);

    if (signal == SIGKILL || code == 128 + SIGKILL)
        return fail(error, ERROR_INVALID,
                    "the command was killed, perhaps because it ran out of memory: see the setting "
                    "build-memory");
    if (signal)
        return fail(error, ERROR_INVALID, "the command ended with signal %d", signal);
    return code == 0 || fail(error, ERROR_INVALID, "the command ended with exit status %d", code);
}

static json_object *request_of(const Step *step)
{
    json_object *request = builder_request_new(step->kind == STEP_RUN ? "run" : "directory");

    message_set_string(request, "user", step->user);
    message_set_string(request, "directory", step->directory);
    message_set_string(request, "script", step->script);
    message_set_bool(request, "offline", step->instruction->offline);
    builder_request_set_strings(request, "argv", step->argv);
    builder_request_set_strings(request, "env", step->env);
    return request;
}

/* Runs RUN and WORKDIR, which depend only on the stage's own files. */
static bool do_run_or_workdir(Run *run, const Step *step, GError **error)
{
    LayerStack *stack = run->stage->stack;
    g_autofree char *key = cache_key("step", layer_stack_top_id(stack), step->digest, NULL);
    auto_json json_object *metadata = layer_stack_add_cached(stack, run->build, key);
    auto_json json_object *request = request_of(step);
    auto_json json_object *answer = NULL;

    return (run->cached = metadata != NULL) ||
           ((answer = layer_stack_run(stack, run->builder, request, error)) &&
            check_exit(answer, error) &&
            (metadata = layer_stack_add_built(stack, run->builder, request, key, NULL, error)));
}

static void log_step(Run *run, const char *text, unsigned number, unsigned total, unsigned line)
{
    json_object *members = json_object_new_object();

    message_set_int(members, "step", number);
    message_set_int(members, "steps", total);
    message_set_int(members, "line", line);
    build_set_line(run->build, line);
    build_log_add(run->build->log, "step", text, members);
    run->cached = false;
}

static void report_cached(const Run *run)
{
    if (run->cached)
        build_log_add(run->build->log, "cached", "cached", NULL);
}

static bool do_step(Run *run, const Step *step, GError **error)
{
    static bool (*const actions[])(Run *, const Step *, GError **) = {
        [STEP_FROM] = do_from, [STEP_RUN] = do_run_or_workdir,
        [STEP_COPY] = do_copy, [STEP_DIRECTORY] = do_run_or_workdir,
        [STEP_SETTING] = NULL,
    };
    const Instruction *instruction = step->instruction;

    log_step(run, instruction->text ?: "", step->number, step->total, instruction->line);
    if (instruction->note)
        build_log_note(run->build->log, "%s", instruction->note);
    if (instruction->uncached && run->stage && step->kind != STEP_FROM)
        run->stage->stack->skips_cache = true;
    if (!build_check(run->build, error) ||
        (actions[step->kind] && !actions[step->kind](run, step, error)))
        return fail_within(error, "%s %u", run->build->plan->unit, instruction->line);
    report_cached(run);
    return true;
}

static bool follow_plan(Run *run, GError **error)
{
    const Build *build = run->build;
    const Step *step;

    run->walk = walk_new(build->plan, build->target, (const char *const *)build->arguments, error);
    if (!run->walk)
        return false;

    g_auto(GStrv) unused = walk_unused_arguments(run->walk);
    for (char **name = unused; name && *name; name++)
        build_log_note(build->log, "no ARG declares the argument %.200s", *name);
    for (;;) {
        if (!walk_next(run->walk, &step, error) || (step && !do_step(run, step, error)))
            return false;
        if (!step)
            break;
    }
    build_set_line(run->build, 0);
    g_assert(run->stage); /* every plan has a FROM */
    run->stage->configuration = walk_configuration(run->walk);
    return true;
}

static bool import_image(Run *run, GError **error)
{
    g_autofree char *text = g_strdup_printf("import %.200s", run->build->image ?: "the image");

    log_step(run, text, 1, 1, 0);
    begin_stage(run, 0);
    if (!base_import(run->stage, run->builder, error))
        return false;
    run->cached = run->stage->cached;
    report_cached(run);
    return true;
}

static json_object *describe(const Run *run, GError **error)
{
    const Base *stage = run->stage;
    auto_json json_object *inherited = stage->template ? template_describe(stage->template) : NULL;

    return description_make(inherited, stage->configuration, run->build->description, error);
}

bool steps_run(Build *build, BuildOutput *output, GError **error)
{
    g_auto(Run) run = {
        .build = build,
        .builder = builder_new(build),
        .stages = g_hash_table_new_full(NULL, NULL, NULL, stage_free),
    };

    return (build->plan ? follow_plan : import_image)(&run, error) &&
           (output->description = describe(&run, error)) &&
           template_check_description(output->description, error) &&
           (output->image_path = layer_stack_make_image(run.stage->stack, run.builder, error));
}

#include "daemon/build/dockerfile/walk.h"

#include "common/errors.h"
#include "common/message.h"
#include "daemon/build/dockerfile/step.h"

#include <string.h>

#define NAME_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_.-"

/* An instruction, and what can be known of it before any image is. */
typedef struct {
    const Instruction *instruction;
    int stage; /* -1 before the first FROM */
    Origin origin;
} Stop;

typedef struct {
    const char *name; /* may be NULL */
    bool needed;
    Stage *stage; /* once the walk has come to it */
} Leg;

struct Walk {
    const Plan *plan;
    json_object *given;
    size_t allowance;
    Stage *outside, *current;
    Stop *stops; /* one for each instruction */
    Leg *legs;   /* one for each stage */
    unsigned stop_count, leg_count;
    unsigned next, number, total;
    Step step;
};

static bool fail_at(const Walk *walk, const Instruction *instruction, GError **error)
{
    return fail_within(error, "%s %u", walk->plan->unit, instruction->line);
}

static int find_stage(const Walk *walk, const char *name)
{
    for (unsigned i = 0; i < walk->leg_count; i++)
        if (walk->legs[i].name && g_ascii_strcasecmp(walk->legs[i].name, name) == 0)
            return i;
    return -1;
}

/* STAGE is what find_stage() made of NAME. */
static Origin origin_named(const char *name, int stage)
{
    if (stage >= 0)
        return (Origin){ORIGIN_STAGE, .stage = stage};
    if (g_str_equal(name, "scratch"))
        return (Origin){.kind = ORIGIN_SCRATCH};
    return (Origin){ORIGIN_IMAGE, .name = g_strdup(name)};
}

static bool check_platform(const Walk *walk, const Instruction *from, GError **error)
{
    static const char *const ours[] = {"", STAGE_PLATFORM, "linux/x86_64", "linux", "amd64", NULL};
    g_autofree char *platform = stage_expand(walk->outside, from, from->platform ?: "", error);

    return platform && (g_strv_contains(ours, platform) ||
                        fail(error, ERROR_UNSUPPORTED, "sandboxes are %s, not %.60s",
                             STAGE_PLATFORM, platform));
}

static bool add_stage(Walk *walk, Stop *stop, GError **error)
{
    const char *name = stop->instruction->words[1];
    g_autofree char *base =
        stage_expand(walk->outside, stop->instruction, stop->instruction->words[0], error);

    if (!base)
        return false;
    if (*base == '\0')
        return fail(error, ERROR_INVALID,
                    "the base's name is empty: FROM sees only the ARGs before the first FROM");
    if (name && (!g_ascii_isalpha(*name) || name[strspn(name, NAME_CHARACTERS)]))
        return fail(error, ERROR_INVALID,
                    "a stage's name is a letter, and then letters, digits, '_', '.' and '-'");
    if (name && find_stage(walk, name) >= 0)
        return fail(error, ERROR_INVALID, "an earlier stage is named %.60s too", name);
    stop->origin = origin_named(base, find_stage(walk, base));
    walk->legs[walk->leg_count++].name = name;
    return true;
}

static bool lay_out(Walk *walk, GError **error)
{
    for (unsigned i = 0; i < walk->stop_count; i++) {
        Stop *stop = &walk->stops[i];
        const Instruction *instruction = stop->instruction = walk->plan->instructions->pdata[i];

        if (instruction->keyword == KEYWORD_FROM
                ? !add_stage(walk, stop, error)
                : walk->leg_count == 0 && !stage_apply(walk->outside, instruction, error))
            return fail_at(walk, instruction, error);
        stop->stage = (int)walk->leg_count - 1;
    }
    return walk->leg_count > 0 || fail(error, ERROR_INVALID, "there is no FROM to build on");
}

static bool locate_source(const Walk *walk, Stop *stop, GError **error)
{
    const Instruction *copy = stop->instruction;
    guint64 number;

    if (!copy->from) {
        stop->origin = (Origin){ORIGIN_CONTEXT, .name = g_strdup(copy->context)};
        return true;
    }
    if (strchr(copy->from, '$'))
        return fail(
            error, ERROR_UNSUPPORTED,
            "--from takes no variables: add a stage, FROM ${NAME} AS source, and name that");

    g_autofree char *name = stage_expand(walk->outside, copy, copy->from, error);
    if (!name)
        return false;

    bool numbered = g_ascii_string_to_unsigned(name, 10, 0, G_MAXINT, &number, NULL);
    int stage = numbered ? (int)number : find_stage(walk, name);
    if (stage >= stop->stage || *name == '\0')
        return fail(error, ERROR_INVALID, "--from=%.60s is not a stage before this one", name);
    stop->origin = origin_named(name, stage);
    return true;
}

/* Stages draw only on earlier ones, so one pass backwards finds all that are needed. */
static bool mark_needed(Walk *walk, GError **error)
{
    for (unsigned i = walk->stop_count; i-- > 0;) {
        Stop *stop = &walk->stops[i];
        const Instruction *instruction = stop->instruction;

        if (stop->stage < 0 || !walk->legs[stop->stage].needed)
            continue;
        if (instruction->keyword == KEYWORD_FROM ? !check_platform(walk, instruction, error)
                                                 : !locate_source(walk, stop, error))
            return fail_at(walk, instruction, error);
        if (stop->origin.kind == ORIGIN_STAGE)
            walk->legs[stop->origin.stage].needed = true;
        walk->total++;
    }
    return true;
}

static bool choose_target(Walk *walk, const char *target, GError **error)
{
    int stage = target ? find_stage(walk, target) : (int)walk->leg_count - 1;

    if (stage < 0)
        return fail(error, ERROR_INVALID, "no stage is named %.60s", target);
    walk->legs[stage].needed = true;
    return true;
}

static json_object *read_arguments(const char *const *arguments)
{
    json_object *given = json_object_new_object();

    for (; arguments && *arguments; arguments++) {
        g_auto(GStrv) parts = g_strsplit(*arguments, "=", 2);

        if (parts[0] && parts[1]) {
            g_autofree char *value = g_utf8_make_valid(parts[1], -1);

            message_set_string(given, parts[0], value);
        }
    }
    return given;
}

static Walk *start(const Plan *plan, const char *target, const char *const *arguments,
                   GError **error)
{
    g_autoptr(Walk) walk = g_new(Walk, 1);

    *walk = (Walk){
        .plan = plan,
        .given = read_arguments(arguments),
        .allowance = EXPAND_ALLOWANCE,
        .stops = g_new0(Stop, plan->instructions->len),
        .legs = g_new0(Leg, plan->instructions->len),
        .stop_count = plan->instructions->len,
    };
    walk->outside = walk->current = stage_new_outside(walk->given, plan->escape, &walk->allowance);
    if (!lay_out(walk, error) || !choose_target(walk, target, error) || !mark_needed(walk, error))
        return NULL;
    return g_steal_pointer(&walk);
}

static bool mentions_variable(const Instruction *instruction)
{
    g_autofree char *words = g_strjoinv("", instruction->words);
    bool found = strchr(words, '$') || strchr(instruction->chmod ?: "", '$') ||
                 strchr(instruction->chown ?: "", '$') || strchr(instruction->checksum ?: "", '$');

    for (unsigned i = 0; i < instruction->documents->len; i++)
        found = found || strchr(((Document *)instruction->documents->pdata[i])->content, '$');
    return found;
}

/* Walks to the end with no images, so that a mistake on the last line need not wait for all the
 * work before it. Where a variable has a part in one, an image may yet set that right. */
static bool rehearse(Walk *walk, GError **error)
{
    g_autoptr(GError) mistake = NULL;
    const Step *step;

    while (walk_next(walk, &step, &mistake) && step)
        continue;
    if (!mistake || (error_is(mistake, ERROR_INVALID) && mentions_variable(walk->step.instruction)))
        return true;
    g_propagate_error(error, g_steal_pointer(&mistake));
    return false;
}

Walk *walk_new(const Plan *plan, const char *target, const char *const *arguments, GError **error)
{
    g_autoptr(Walk) rehearsal = start(plan, target, arguments, error);

    return rehearsal && rehearse(rehearsal, error) ? start(plan, target, arguments, error) : NULL;
}

void walk_free(Walk *walk)
{
    for (unsigned i = 0; i < walk->stop_count; i++) {
        g_free(walk->stops[i].origin.name);
        g_clear_pointer(&walk->legs[i].stage, stage_free);
    }
    step_clear(&walk->step);
    stage_free(walk->outside);
    json_object_put(walk->given);
    g_free(walk->stops);
    g_free(walk->legs);
    g_free(walk);
}

static bool arrive(Walk *walk, const Stop *stop, GError **error)
{
    if (stop->instruction->keyword != KEYWORD_FROM)
        return stage_apply(walk->current, stop->instruction, error);
    walk->current = walk->legs[stop->stage].stage = stage_new(walk->outside);
    return stop->origin.kind != ORIGIN_STAGE ||
           stage_continue(walk->current, walk->legs[stop->origin.stage].stage, error);
}

bool walk_next(Walk *walk, const Step **step, GError **error)
{
    *step = NULL;
    step_clear(&walk->step);
    while (walk->next < walk->stop_count) {
        const Stop *stop = &walk->stops[walk->next++];

        if (stop->stage < 0 || !walk->legs[stop->stage].needed)
            continue;
        walk->step = (Step){
            .instruction = stop->instruction,
            .number = ++walk->number,
            .total = walk->total,
            .stage = stop->stage,
            .origin = stop->origin,
        };
        if (!arrive(walk, stop, error) || !step_resolve(&walk->step, walk->current, error))
            return fail_at(walk, stop->instruction, error);
        *step = &walk->step;
        break;
    }
    return true;
}

bool walk_inherit(Walk *walk, json_object *configuration, GError **error)
{
    return stage_inherit(walk->current, configuration, error) ||
           fail_at(walk, walk->step.instruction, error);
}

json_object *walk_configuration(const Walk *walk)
{
    return stage_configuration(walk->current);
}

GStrv walk_unused_arguments(const Walk *walk)
{
    g_autoptr(GHashTable) declared = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GStrvBuilder) unused = g_strv_builder_new();

    for (unsigned i = 0; i < walk->stop_count; i++) {
        const Instruction *instruction = walk->stops[i].instruction;

        for (char **word = instruction->words; instruction->keyword == KEYWORD_ARG && *word; word++)
            g_hash_table_add(declared, g_strndup(*word, strcspn(*word, "=")));
    }
    json_object_object_foreach (walk->given, name, value) {
        (void)value;
        if (!g_hash_table_contains(declared, name) && !step_takes_undeclared(name))
            g_strv_builder_add(unused, name);
    }
    return g_strv_builder_end(unused);
}

#include "daemon/build/dockerfile/walk.h"

#include "daemon/build/dockerfile/step.h"

#define NAME_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_.-"

/* An instruction, and what is known about it before any image is loaded. */
typedef struct {
    const Instruction *instruction;
    int stage; /* -1 before the first FROM */
    Origin origin;
} PlanEntry;

typedef struct {
    const char *name; /* may be NULL */
    bool needed;
    Stage *stage; /* set once the walk reaches it */
} StageEntry;

struct Walk {
    const Plan *plan;
    json_object *given;
    size_t budget;
    Stage *global, *current;
    PlanEntry *entries; /* one for each instruction */
    StageEntry *stages; /* one for each stage */
    unsigned entry_count, stage_count;
    unsigned next, number, total;
    Step step;
};

static bool fail_at(const Walk *walk, const Instruction *instruction, GError **error)
{
    return fail_within(error, "%s %u", walk->plan->unit, instruction->line);
}

static int find_stage(const Walk *walk, const char *name)
{
    for (unsigned i = 0; i < walk->stage_count; i++)
        if (walk->stages[i].name && g_ascii_strcasecmp(walk->stages[i].name, name) == 0)
            return i;
    return -1;
}

/* STAGE is the result of find_stage() for NAME. */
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
    g_autofree char *platform = stage_expand(walk->global, from, from->platform ?: "", error);

    return platform && (g_strv_contains(ours, platform) ||
                        fail(error, ERROR_UNSUPPORTED, "sandboxes are %s, not %.60s",
                             STAGE_PLATFORM, platform));
}

static bool add_stage(Walk *walk, PlanEntry *entry, GError **error)
{
    const char *name = entry->instruction->words[1];
    g_autofree char *base =
        stage_expand(walk->global, entry->instruction, entry->instruction->words[0], error);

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
    entry->origin = origin_named(base, find_stage(walk, base));
    walk->stages[walk->stage_count++].name = name;
    return true;
}

static bool index_plan(Walk *walk, GError **error)
{
    for (unsigned i = 0; i < walk->entry_count; i++) {
        PlanEntry *entry = &walk->entries[i];
        const Instruction *instruction = entry->instruction = walk->plan->instructions->pdata[i];

        if (instruction->keyword == KEYWORD_FROM
                ? !add_stage(walk, entry, error)
                : walk->stage_count == 0 && !stage_apply(walk->global, instruction, error))
            return fail_at(walk, instruction, error);
        entry->stage = (int)walk->stage_count - 1;
    }
    return walk->stage_count > 0 || fail(error, ERROR_INVALID, "there is no FROM to build on");
}

static bool locate_source(const Walk *walk, PlanEntry *entry, GError **error)
{
    const Instruction *copy = entry->instruction;
    guint64 number;

    if (!copy->from) {
        entry->origin = (Origin){ORIGIN_CONTEXT, .name = g_strdup(copy->context)};
        return true;
    }
    if (strchr(copy->from, '$'))
        return fail(
            error, ERROR_UNSUPPORTED,
            "--from takes no variables: add a stage, FROM ${NAME} AS source, and name that");

    g_autofree char *name = stage_expand(walk->global, copy, copy->from, error);
    if (!name)
        return false;

    bool numbered = g_ascii_string_to_unsigned(name, 10, 0, G_MAXINT, &number, NULL);
    int stage = numbered ? (int)number : find_stage(walk, name);
    if (stage >= entry->stage || *name == '\0')
        return fail(error, ERROR_INVALID, "--from=%.60s is not a stage before this one", name);
    entry->origin = origin_named(name, stage);
    return true;
}

/* A stage depends only on earlier stages, so one backward pass finds all that are needed. */
static bool mark_needed(Walk *walk, GError **error)
{
    for (unsigned i = walk->entry_count; i-- > 0;) {
        PlanEntry *entry = &walk->entries[i];
        const Instruction *instruction = entry->instruction;

        if (entry->stage < 0 || !walk->stages[entry->stage].needed)
            continue;
        if (instruction->keyword == KEYWORD_FROM ? !check_platform(walk, instruction, error)
                                                 : !locate_source(walk, entry, error))
            return fail_at(walk, instruction, error);
        if (entry->origin.kind == ORIGIN_STAGE)
            walk->stages[entry->origin.stage].needed = true;
        walk->total++;
    }
    return true;
}

static bool choose_target(Walk *walk, const char *target, GError **error)
{
    int stage = target ? find_stage(walk, target) : (int)walk->stage_count - 1;

    if (stage < 0)
        return fail(error, ERROR_INVALID, "no stage is named %.60s", target);
    walk->stages[stage].needed = true;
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
        .budget = EXPAND_BUDGET,
        .entries = g_new0(PlanEntry, plan->instructions->len),
        .stages = g_new0(StageEntry, plan->instructions->len),
        .entry_count = plan->instructions->len,
    };
    walk->global = walk->current = stage_new_global(walk->given, plan->escape, &walk->budget);
    if (!index_plan(walk, error) || !choose_target(walk, target, error) ||
        !mark_needed(walk, error))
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

/* Walks the whole plan without images, so that an error on the last line is reported before any
 * work is done. An error that involves a variable is ignored, because an image may still define
 * that variable. */
static bool dry_run(Walk *walk, GError **error)
{
    g_autoptr(GError) cause = NULL;
    const Step *step;

    while (walk_next(walk, &step, &cause) && step)
        continue;
    if (!cause || (error_is(cause, ERROR_INVALID) && mentions_variable(walk->step.instruction)))
        return true;
    g_propagate_error(error, g_steal_pointer(&cause));
    return false;
}

Walk *walk_new(const Plan *plan, const char *target, const char *const *arguments, GError **error)
{
    g_autoptr(Walk) first_pass = start(plan, target, arguments, error);

    return first_pass && dry_run(first_pass, error) ? start(plan, target, arguments, error) : NULL;
}

void walk_free(Walk *walk)
{
    for (unsigned i = 0; i < walk->entry_count; i++) {
        g_free(walk->entries[i].origin.name);
        g_clear_pointer(&walk->stages[i].stage, stage_free);
    }
    step_clear(&walk->step);
    stage_free(walk->global);
    json_object_put(walk->given);
    g_free(walk->entries);
    g_free(walk->stages);
    g_free(walk);
}

static bool apply_entry(Walk *walk, const PlanEntry *entry, GError **error)
{
    if (entry->instruction->keyword != KEYWORD_FROM)
        return stage_apply(walk->current, entry->instruction, error);
    walk->current = walk->stages[entry->stage].stage = stage_new(walk->global);
    return entry->origin.kind != ORIGIN_STAGE ||
           stage_continue(walk->current, walk->stages[entry->origin.stage].stage, error);
}

bool walk_next(Walk *walk, const Step **step, GError **error)
{
    *step = NULL;
    step_clear(&walk->step);
    while (walk->next < walk->entry_count) {
        const PlanEntry *entry = &walk->entries[walk->next++];

        if (entry->stage < 0 || !walk->stages[entry->stage].needed)
            continue;
        walk->step = (Step){
            .instruction = entry->instruction,
            .number = ++walk->number,
            .total = walk->total,
            .stage = entry->stage,
            .origin = entry->origin,
        };
        if (!apply_entry(walk, entry, error) || !step_resolve(&walk->step, walk->current, error))
            return fail_at(walk, entry->instruction, error);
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

    for (unsigned i = 0; i < walk->entry_count; i++) {
        const Instruction *instruction = walk->entries[i].instruction;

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

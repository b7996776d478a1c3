#include "daemon/front/e2b/template-steps.h"

#include "common/fields.h"

#define E2B_USER "user"
#define START_AT_VARIABLE "HUTCH_START_AT"

enum {
    READY_TIMEOUT_MS = 5 * 60 * 1000
};

/* The clients take the user for granted, and images agree on no tool for adding one. */
static const char add_user[] =
    "grep -qs '^user:' /etc/passwd && exit\n"
    "set -e\n"
    "id=1000\n"
    "while grep -qs \"^[^:]*:[^:]*:$id:\" /etc/passwd /etc/group; do id=$((id + 1)); done\n"
    "mkdir -p /home/user /etc/sudoers.d\n"
    "echo \"user:x:$id:$id::/home/user:$(command -v bash || echo /bin/sh)\" >>/etc/passwd\n"
    "echo \"user:x:$id:\" >>/etc/group\n"
    "[ ! -e /etc/shadow ] || echo 'user:*:::::::' >>/etc/shadow\n"
    "[ ! -d /etc/skel ] || cp -a /etc/skel/. /home/user\n"
    "chown -R $id:$id /home/user\n"
    "echo 'user ALL=(ALL:ALL) NOPASSWD: ALL' >/etc/sudoers.d/user\n"
    "echo 'Defaults:user env_keep += \"NODE_EXTRA_CA_CERTS SSL_CERT_FILE REQUESTS_CA_BUNDLE\"' "
    ">>/etc/sudoers.d/user\n"
    "chmod 440 /etc/sudoers.d/user";

#define IN_BASH "[ -x /bin/bash ] && exec /bin/bash -c \"$0\"; exec /bin/sh -c \"$0\""

/* Until a template sets a directory, each user works at home. */
typedef struct {
    Plan *plan;
    json_object *description;
    char *user;
    bool has_directory;
} Translation;

typedef struct {
    const char *type, *files;
    json_object *arguments, *ignored;
    bool force;
} Step;

typedef bool Translator(Translation *translation, const char *const *arguments,
                        Instruction instruction, GError **error);

#define WORDS(...) ((char *[]){__VA_ARGS__, NULL})

static char *resolve(const Translation *translation, const char *path)
{
    if (translation->has_directory || g_path_is_absolute(path))
        return g_strdup(path);
    if (g_str_equal(translation->user, "root"))
        return g_strconcat("/root/", path, NULL);
    return g_strconcat("/home/", translation->user, "/", path, NULL);
}

/* A script for sh that runs the command in $0. */
static char *runner(const Translation *translation)
{
    return translation->has_directory ? IN_BASH : "cd 2>/dev/null; " IN_BASH;
}

static bool translate_run(Translation *translation, const char *const *arguments,
                          Instruction instruction, GError **error)
{
    instruction.keyword = KEYWORD_RUN;
    instruction.exec_form = true;
    instruction.user = arguments[1] && *arguments[1] ? (char *)arguments[1] : NULL;
    instruction.words = WORDS("/bin/sh", "-c", runner(translation), (char *)arguments[0]);
    return plan_add(translation->plan, &instruction, error);
}

/* The archive holds just what the client matched, so a pattern stands for all beneath its stem. */
static char *stem_of(const char *pattern)
{
    g_autofree char *plain = g_strndup(pattern, strcspn(pattern, "*?[{"));

    return g_str_equal(plain, pattern) ? NULL : g_path_get_dirname(plain);
}

static bool translate_copy(Translation *translation, const char *const *arguments,
                           Instruction instruction, GError **error)
{
    const char *owner = arguments[2] ?: "", *mode = arguments[2] ? arguments[3] ?: "" : "";
    g_autofree char *stem = stem_of(arguments[0]);
    g_autofree char *path = resolve(translation, arguments[1]);
    g_autofree char *destination = g_strconcat(path, stem ? "/" : "", NULL);

    if (!instruction.context)
        return fail(error, ERROR_INVALID, "'filesHash' is missing");
    instruction.keyword = KEYWORD_COPY;
    instruction.words = WORDS(stem ?: (char *)arguments[0], destination);
    instruction.chown = *owner ? (char *)owner : translation->user;
    instruction.chmod = *mode ? (char *)mode : NULL;
    return plan_add(translation->plan, &instruction, error);
}

/* A word in which only variables, and the escape before a dollar sign, are special. */
static char *quote(const char *value)
{
    GString *word = g_string_new("\"");

    for (const char *c = value; *c; c++) {
        if (*c == '"' || (*c == '\\' && c[1] != '$'))
            g_string_append_c(word, '\\');
        g_string_append_c(word, *c);
    }
    return g_string_free(g_string_append_c(word, '"'), FALSE);
}

static bool translate_env(Translation *translation, const char *const *arguments,
                          Instruction instruction, GError **error)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

    for (const char *const *pair = arguments; *pair; pair += 2) {
        if (!pair[1])
            return fail(error, ERROR_INVALID, "the variable %.80s has no value", pair[0]);

        g_autofree char *value = quote(pair[1]);
        g_strv_builder_add_many(builder, pair[0], value, NULL);
        if (g_str_equal(pair[0], START_AT_VARIABLE))
            message_set_string(translation->description, "start_at", pair[1]);
    }

    g_auto(GStrv) words = g_strv_builder_end(builder);
    instruction.keyword = KEYWORD_ENV;
    instruction.literal = false;
    instruction.words = words;
    return plan_add(translation->plan, &instruction, error);
}

static bool translate_workdir(Translation *translation, const char *const *arguments,
                              Instruction instruction, GError **error)
{
    g_autofree char *path = resolve(translation, arguments[0]);

    translation->has_directory = true;
    instruction.keyword = KEYWORD_WORKDIR;
    instruction.words = WORDS(path);
    return plan_add(translation->plan, &instruction, error);
}

static bool translate_user(Translation *translation, const char *const *arguments,
                           Instruction instruction, GError **error)
{
    g_free(translation->user);
    translation->user = g_strdup(arguments[0]);
    instruction.keyword = KEYWORD_USER;
    instruction.words = WORDS(translation->user);
    return plan_add(translation->plan, &instruction, error);
}

static const struct {
    const char *type;
    Translator *translate;
    unsigned needed; /* arguments, which are also those that the log shows */
} translators[] = {
    {"RUN", translate_run, 1},         {"COPY", translate_copy, 2}, {"ENV", translate_env, 1},
    {"WORKDIR", translate_workdir, 1}, {"USER", translate_user, 1},
};

static char *text_of(const char *type, const char *const *arguments, unsigned count)
{
    char *text = g_strjoin(" ", type, arguments[0], count > 1 ? arguments[1] : NULL, NULL);

    return g_strdelimit(text, "\r\n", ' ');
}

static bool translate_step(Translation *translation, json_object *step, unsigned number,
                           GError **error)
{
    static const Field fields[] = {
        {FIELD("type", TEXT, Step, type), .required = true},
        {FIELD("args", TEXTS, Step, arguments), .required = true},
        {FIELD("filesHash", TEXT, Step, files), .may_be_empty = true},
        {FIELD("force", BOOL, Step, force)},
        {FIELD("forceUpload", ANY, Step, ignored)},
        {FIELD("resolveSymlinks", ANY, Step, ignored)},
        {FIELD("gzip", ANY, Step, ignored)},
        {0},
    };
    Step asked = {0};

    if (!json_object_is_type(step, json_type_object))
        return fail(error, ERROR_INVALID, "it must be an object");
    if (!fields_read(step, fields, &asked, error))
        return false;

    g_autofree const char **arguments = fields_texts(asked.arguments);
    for (size_t i = 0; i < G_N_ELEMENTS(translators); i++) {
        if (g_ascii_strcasecmp(asked.type, translators[i].type) != 0)
            continue;
        if (json_object_array_length(asked.arguments) < translators[i].needed)
            return fail(error, ERROR_INVALID, "%s lacks an argument", translators[i].type);

        g_autofree char *text = text_of(translators[i].type, arguments, translators[i].needed);
        Instruction instruction = {.line = number,
                                   .text = text,
                                   .literal = true,
                                   .uncached = asked.force,
                                   .context = (char *)asked.files};
        return translators[i].translate(translation, arguments, instruction, error);
    }
    return fail(error, ERROR_UNSUPPORTED, "hutch knows no step of the type %.40s", asked.type);
}

static bool translate_base(Translation *translation, const TemplateDefinition *definition,
                           GError **error)
{
    const Template *template = definition->template;
    const char *base = template ? template->version ?: template->name : definition->image;
    g_autofree char *text = g_strconcat("FROM ", template ? template->name : base, NULL);
    Instruction from = {KEYWORD_FROM, .text = text, .words = WORDS((char *)base), .literal = true};
    Instruction create_user = {KEYWORD_RUN,
                               .text = "RUN (add the user " E2B_USER ")",
                               .words = WORDS("/bin/sh", "-c", (char *)add_user),
                               .literal = true,
                               .exec_form = true,
                               .offline = true,
                               .user = "root"};

    if (!plan_add(translation->plan, &from, error))
        return false;
    if (template) {
        auto_json json_object *description = template_describe(template);

        translation->user = g_strdup(message_string(description, "user", "root"));
        translation->has_directory = template->cwd != NULL;
        return true;
    }
    return plan_add(translation->plan, &create_user, error) &&
           translate_user(translation, (const char *[]){E2B_USER},
                          (Instruction){.text = "USER " E2B_USER, .literal = true}, error);
}

/* The clients' waitForPort() needs `ss`, which few images have. */
static char *without_ss(const char *command)
{
    g_auto(GStrv) parts = g_regex_split_simple(
        "^\\[ -n \"\\$\\(ss -Htuln sport = :([0-9]{1,5})\\)\" \\]$", command, 0, 0);

    if (g_strv_length(parts) < 2)
        return g_strdup(command);
    return g_strdup_printf("grep -qsE ':%04X [0-9A-F:]+ (0A|07) ' /proc/net/tcp* /proc/net/udp*",
                           (unsigned)g_ascii_strtoull(parts[1], NULL, 10));
}

static void set_command(const Translation *translation, const char *member, const char *command)
{
    json_object *argv = message_add_array(translation->description, member);

    for (char **word = WORDS("/bin/sh", "-c", runner(translation), (char *)command); *word; word++)
        json_object_array_add(argv, json_object_new_string(*word));
}

static bool translate(Translation *translation, const TemplateDefinition *definition,
                      GError **error)
{
    if (definition->steps && !json_object_is_type(definition->steps, json_type_array))
        return fail(error, ERROR_INVALID, "'steps' must be an array");
    if (!translate_base(translation, definition, error))
        return false;
    for (unsigned i = 0; definition->steps && i < json_object_array_length(definition->steps); i++)
        if (!translate_step(translation, json_object_array_get_idx(definition->steps, i), i + 1,
                            error))
            return fail_within(error, "step %u", i + 1);

    if (definition->start)
        set_command(translation, "start", definition->start);
    if (definition->ready) {
        g_autofree char *ready = without_ss(definition->ready);

        set_command(translation, "ready", ready);
        message_set_int(translation->description, "ready_timeout_ms", READY_TIMEOUT_MS);
    }
    return true;
}

Plan *template_steps_translate(const TemplateDefinition *definition, json_object *description,
                               GError **error)
{
    g_autoptr(Plan) plan = plan_new();
    Translation translation = {plan, .description = description};
    bool ok = translate(&translation, definition, error);

    g_free(translation.user);
    return ok ? g_steal_pointer(&plan) : NULL;
}

#include "daemon/build/dockerfile/step.h"

#include "daemon/build/dockerfile/words.h"

/* This path is in memory, so the script leaves nothing in the template. */
#define SCRIPT_PATH "/dev/shm/hutch-script"

/* Build arguments that reach commands without an ARG, and that are then not part of the cache
 * key. */
static const char *const proxy_arguments[] = {
    "HTTP_PROXY", "http_proxy", "HTTPS_PROXY", "https_proxy", "FTP_PROXY", "ftp_proxy",
    "NO_PROXY",   "no_proxy",   "ALL_PROXY",   "all_proxy",   NULL,
};

static GStrv list_variables(const Scope *scope)
{
    auto_json json_object *all = NULL;

    json_object_deep_copy(scope->env, &all, NULL);
    json_object_object_foreach (scope->arguments, name, value)
        if (!message_string(all, name, NULL))
            json_object_object_add(all, name, json_object_get(value));
    return words_of_variables(all);
}

static void add_proxies(Step *step, const Stage *stage)
{
    for (size_t i = 0; proxy_arguments[i]; i++) {
        const char *value = message_string(stage->given, proxy_arguments[i], NULL);

        if (value)
            step->env = g_environ_setenv(step->env, proxy_arguments[i], value, false);
    }
}

static void resolve_user_and_directory(Step *step, const Stage *stage)
{
    step->user = g_strdup(step->instruction->user ?: stage->user ?: "root");
    step->directory = g_strdup(stage->directory ?: "/");
}

static void resolve_run(Step *step, const Stage *stage)
{
    const GPtrArray *documents = step->instruction->documents;

    resolve_user_and_directory(step, stage);
    step->env = list_variables(&stage->scope);
    step->script = documents->len ? g_strdup(((Document *)documents->pdata[0])->content) : NULL;
    step->argv = step->script ? g_strdupv((char *[]){SCRIPT_PATH, NULL})
                              : stage_command(stage, step->instruction);
}

static bool is_url(const char *source)
{
    return g_str_has_prefix(source, "http://") || g_str_has_prefix(source, "https://");
}

static bool is_repository(const char *source)
{
    return g_regex_match_simple("^(git@|git://|ssh://|https?://[^#]*\\.git(#|$))", source, 0, 0);
}

static char *relative_to_root(const char *source)
{
    g_autofree char *clean = path_beneath_root(NULL, source);

    return g_strdup(clean[1] ? clean + 1 : ".");
}

static bool resolve_sources(Step *step, const Stage *stage, GError **error)
{
    g_autoptr(GStrvBuilder) sources = g_strv_builder_new();
    g_autoptr(GStrvBuilder) urls = g_strv_builder_new();

    for (char **word = step->instruction->words; word[1]; word++) {
        g_autofree char *source = stage_expand(stage, step->instruction, *word, error);
        if (!source)
            return false;
        if (step->unpack && is_repository(source))
            return fail(error, ERROR_UNSUPPORTED,
                        "ADD of a Git repository is not supported: use RUN git clone");
        if (is_url(source) && !step->unpack)
            return fail(error, ERROR_INVALID, "COPY cannot download: use ADD");

        g_autofree char *path = relative_to_root(source);
        g_strv_builder_add(is_url(source) ? urls : sources, is_url(source) ? source : path);
    }
    step->sources = g_strv_builder_end(sources);
    step->urls = g_strv_builder_end(urls);
    return true;
}

static bool resolve_documents(Step *step, const Stage *stage, GError **error)
{
    const GPtrArray *documents = step->instruction->documents;

    step->documents = g_ptr_array_new_with_free_func(document_free);
    for (unsigned i = 0; i < documents->len; i++) {
        const Document *document = documents->pdata[i];
        if (strchr(document->name, '/') || strspn(document->name, ".") == strlen(document->name))
            return fail(error, ERROR_INVALID, "'%.60s' cannot name a file", document->name);

        char *content = document->literal
                            ? g_strdup(document->content)
                            : expand_document(&stage->scope, document->content, error);
        if (!content)
            return fail_within(error, "in the here-document, whose name is not in quotes");
        g_ptr_array_add(step->documents, document_new(g_strdup(document->name), content, true));
    }
    return true;
}

static bool resolve_destination(Step *step, const Stage *stage, GError **error)
{
    GStrv words = step->instruction->words;
    unsigned last = g_strv_length(words) - 1;
    g_autofree char *written = stage_expand(stage, step->instruction, words[last], error);
    if (!written)
        return false;

    const char *name = strrchr(written, '/') ? strrchr(written, '/') + 1 : written;
    bool is_directory = *name == '\0' || g_str_equal(name, ".") || g_str_equal(name, "..");
    g_autofree char *path = path_beneath_root(stage->directory, written);
    if (!is_directory && last + step->documents->len > 1)
        return fail(error, ERROR_INVALID,
                    "with several sources, the destination %.200s must end in a slash", written);
    step->destination = g_strconcat(path, is_directory && path[1] ? "/" : "", NULL);
    return true;
}

/* Leaves *VALUE as NULL if FLAG is NULL or expands to nothing. */
static bool expand_flag(const Step *step, const Stage *stage, const char *flag, char **value,
                        GError **error)
{
    if (flag && !(*value = stage_expand(stage, step->instruction, flag, error)))
        return false;
    if (flag && **value == '\0')
        g_clear_pointer(value, g_free);
    return true;
}

static bool resolve_mode(Step *step, const Stage *stage, GError **error)
{
    g_autofree char *text = NULL;
    guint64 mode;

    if (!expand_flag(step, stage, step->instruction->chmod, &text, error))
        return false;
    if (!text)
        return true;
    if (!g_ascii_string_to_unsigned(text, 8, 0, 07777, &mode, NULL))
        return fail(error, ERROR_UNSUPPORTED, "--chmod takes an octal mode, such as 755");
    step->mode = mode;
    return true;
}

static bool resolve_checksum(Step *step, const Stage *stage, GError **error)
{
    g_autofree char *text = NULL;

    if (!expand_flag(step, stage, step->instruction->checksum, &text, error))
        return false;
    if (!text)
        return true;
    if (!g_regex_match_simple("^sha256:[0-9a-f]{64}\\z", text, G_REGEX_CASELESS, 0))
        return fail(error, ERROR_INVALID, "--checksum takes sha256: and 64 hexadecimal digits");
    if (g_strv_length(step->urls) != 1 || *step->sources || step->documents->len)
        return fail(error, ERROR_INVALID, "--checksum needs one URL as the only source");
    step->checksum = g_ascii_strdown(strchr(text, ':') + 1, -1);
    return true;
}

static bool resolve_copy(Step *step, const Stage *stage, GError **error)
{
    step->unpack = step->instruction->keyword == KEYWORD_ADD;
    return resolve_sources(step, stage, error) && resolve_documents(step, stage, error) &&
           resolve_destination(step, stage, error) && resolve_mode(step, stage, error) &&
           resolve_checksum(step, stage, error) &&
           expand_flag(step, stage, step->instruction->chown, &step->owner, error);
}

/* Every part is prefixed with its length, so that different steps never serialise to the same
 * text. */
static void write_text(GString *record, const char *text)
{
    g_string_append_printf(record, "%zd:%s", text ? (ssize_t)strlen(text) : -1, text ?: "");
}

static void write_list(GString *record, GStrv list)
{
    for (; list && *list; list++)
        write_text(record, *list);
    write_text(record, NULL);
}

/* The stage's number and the context's name are left out, because only their files matter. */
static bool compute_digest(Step *step, const Stage *stage, GError **error)
{
    const char *texts[] = {step->user,        step->directory, step->script,
                           step->destination, step->owner,     step->checksum};
    GStrv lists[] = {step->argv, step->env, step->sources, step->urls};
    g_autoptr(GString) record = g_string_new("");

    g_string_printf(record, "%d %d %d %d %d ", step->kind, step->origin.kind, step->mode,
                    step->unpack, step->instruction->offline);
    write_text(record, step->origin.kind == ORIGIN_IMAGE ? step->origin.name : NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        write_text(record, texts[i]);
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        write_list(record, lists[i]);
    for (unsigned i = 0; step->documents && i < step->documents->len; i++) {
        write_text(record, ((Document *)step->documents->pdata[i])->name);
        write_text(record, ((Document *)step->documents->pdata[i])->content);
    }
    step->digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, record->str, record->len);
    return expand_spend(&stage->scope, record->len, error);
}

bool step_resolve(Step *step, const Stage *stage, GError **error)
{
    step->mode = -1;
    switch (step->instruction->keyword) {
    case KEYWORD_FROM:
        step->kind = STEP_FROM;
        break;
    case KEYWORD_RUN:
        step->kind = STEP_RUN;
        resolve_run(step, stage);
        break;
    case KEYWORD_COPY:
    case KEYWORD_ADD:
        step->kind = STEP_COPY;
        if (!resolve_copy(step, stage, error))
            return false;
        break;
    case KEYWORD_WORKDIR:
        step->kind = STEP_DIRECTORY;
        resolve_user_and_directory(step, stage);
        break;
    default:
        step->kind = STEP_SETTING;
    }
    if (!compute_digest(step, stage, error))
        return false;
    if (step->kind == STEP_RUN)
        add_proxies(step, stage);
    return true;
}

bool step_takes_undeclared(const char *argument)
{
    return g_strv_contains(proxy_arguments, argument);
}

void step_clear(Step *step)
{
    g_free(step->digest);
    g_free(step->user);
    g_free(step->directory);
    g_strfreev(step->argv);
    g_strfreev(step->env);
    g_free(step->script);
    g_strfreev(step->sources);
    g_strfreev(step->urls);
    g_clear_pointer(&step->documents, g_ptr_array_unref);
    g_free(step->destination);
    g_free(step->owner);
    g_free(step->checksum);
    *step = (Step){0};
}

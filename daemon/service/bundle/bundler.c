#include "daemon/service/bundle/bundler.h"

#include "daemon/service/bundle/build-queue.h"
#include "daemon/service/bundle/esbuild.h"

/* How esbuild's output names a file that it has left out. */
#define SOURCE_PREFIX "./" ESBUILD_SOURCES

enum {
    MAX_BUNDLE_BYTES = ESBUILD_MAX_OUTPUT_BYTES
};

struct Bundler {
    Privileged *privileged;
    BuildQueue *queue;
};

/* It has no hooks, and only lets a session find the bundler. */
static const Service service = {0};

static const char *const bundling_arguments[] = {
    "--bundle",
    "--platform=browser",
    "--jsx=automatic",
    "--keep-names",
    "--legal-comments=none",
    "--external:node:*",
    "--external:cloudflare:*",
    ("--external:" SOURCE_PREFIX "*" WASM_EXTENSION),
    ("--loader:" BINARY_EXTENSION "=binary"),
    "--loader:.module.css=text",
    /* Otherwise esbuild fixes its value, whatever the isolate's variables say. */
    "--define:process.env.NODE_ENV=process.env.NODE_ENV",
    NULL,
};

static const char *const cell_arguments[] = {
    "--loader=ts",
    "--sourcefile=cell",
    "--tsconfig-raw={\"compilerOptions\":{\"verbatimModuleSyntax\":true}}",
    NULL,
};

void bundle_service_add(Sandboxes *sandboxes, Privileged *privileged)
{
    Bundler bundler = {privileged, build_queue_new(CLAMP(g_get_num_processors() / 2, 2, 8))};

    sandboxes_add_service(sandboxes, &service, g_memdup2(&bundler, sizeof bundler));
}

Bundler *bundler_of(const Sandboxes *sandboxes)
{
    return sandboxes_context(sandboxes, &service);
}

static bool has_match(const char *pattern, GBytes *code)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW | G_REGEX_MULTILINE, 0, NULL);
    size_t length;
    const char *text = g_bytes_get_data(code, &length);

    return g_regex_match_full(regex, text ?: "", length, 0, 0, NULL, NULL);
}

/* Within an ES module, a main file of CommonJS would not find itself in `require.main`. */
static bool stays_commonjs(const Sources *sources)
{
    const char *entry = sources_entry(sources);
    GBytes *code = sources_find(sources, entry);

    return HAS_EXTENSION(entry, ".cjs") ||
           (has_match("^[^/*\\n]{0,200}?\\brequire\\.main\\b", code) &&
            !has_match("^export\\b|\\bimport\\.meta\\b", code));
}

static GStrv arguments_for(const Sources *sources)
{
    g_autoptr(GPtrArray) list = g_ptr_array_new();
    g_autofree char *conditions = g_strjoin(",", EXPORT_CONDITIONS, NULL);

    for (const char *const *each = bundling_arguments; *each; each++)
        g_ptr_array_add(list, g_strdup(*each));
    for (const char *const *each = (const char *const[]){BUILT_IN_MODULES, NULL}; *each; each++)
        g_ptr_array_add(list, g_strconcat("--external:", *each, NULL));
    for (const char *const *each = (const char *const[]){TEXT_EXTENSIONS, NULL}; *each; each++)
        g_ptr_array_add(list, g_strdup_printf("--loader:%s=text", *each));
    g_ptr_array_add(list, g_strconcat("--conditions=", conditions, NULL));
    g_ptr_array_add(list, g_strdup(stays_commonjs(sources) ? "--format=cjs" : "--format=esm"));
    /* Without a name before it, an = in the entry would be taken for the end of one. */
    g_ptr_array_add(list, g_strconcat("out=" SOURCE_PREFIX, sources_entry(sources), NULL));
    g_ptr_array_add(list, NULL);
    return (GStrv)g_ptr_array_steal(list, NULL);
}

/* A bundle's members. Each is counted before it is added, since its JSON can be far longer than
 * its source. */
typedef struct {
    json_object *members;
    size_t bytes;
} Draft;

static void draft_clear(Draft *draft)
{
    json_object_put(draft->members);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Draft, draft_clear)

static Draft start_bundle(const Sources *sources)
{
    Draft draft = {.members = json_object_new_object()};

    message_set_int(draft.members, "format", 1);
    message_set_string(draft.members, "entry", sources_entry(sources));
    return draft;
}

static Bundle *finish_bundle(const Draft *draft)
{
    size_t length;
    const char *text = message_text(draft->members, &length);

    return g_bytes_new(text, length);
}

static bool count_bytes(Draft *draft, size_t bytes, GError **error)
{
    return (draft->bytes += bytes) <= MAX_BUNDLE_BYTES ||
           fail(error, ERROR_TOO_LARGE, "the program's bundle is larger than %d MB",
                MAX_BUNDLE_BYTES >> 20);
}

static bool add_text(Draft *draft, const char *name, const char *text, size_t length,
                     GError **error)
{
    size_t escapes = 0;

    for (size_t i = 0; i < length; i++)
        if ((guchar)text[i] < ' ' && !g_ascii_isspace(text[i]))
            escapes++;
    if (!count_bytes(draft, length + escapes * strlen("u0000"), error))
        return false;
    json_object_object_add(draft->members, name, json_object_new_string_len(text, length));
    return true;
}

static bool add_wasm(Draft *draft, const char *specifier, GBytes *module, GError **error)
{
    json_object *all = message_member(draft->members, "wasm", json_type_object)
                           ?: message_add_object(draft->members, "wasm");
    size_t length;
    const guchar *bytes = g_bytes_get_data(module, &length);

    if (json_object_object_get(all, specifier))
        return true;
    if (!count_bytes(draft, strlen(specifier) + length / 3 * 4, error))
        return false;

    g_autofree char *text = g_base64_encode(bytes, length);
    message_set_string(all, specifier, text);
    return true;
}

static bool add_imported_wasm(Draft *draft, const char *code, const Sources *sources,
                              GError **error)
{
    for (const char *at = code; (at = strstr(at, "\"" SOURCE_PREFIX));) {
        at++;

        g_autofree char *specifier = g_strndup(at, strcspn(at, "\"\n"));
        GBytes *module = sources_find(sources, specifier + strlen(SOURCE_PREFIX));
        if (module && HAS_EXTENSION(specifier, WASM_EXTENSION) &&
            !add_wasm(draft, specifier, module, error))
            return false;
    }
    return true;
}

static bool needs_esbuild(const Sources *sources)
{
    const char *entry = sources_entry(sources);
    size_t length;
    const char *code = g_bytes_get_data(sources_find(sources, entry), &length);

    return !HAS_EXTENSION(entry, WASM_EXTENSION) &&
           (sources_count(sources) > 1 || !HAS_EXTENSION(entry, JAVASCRIPT_EXTENSIONS) ||
            !g_utf8_validate_len(code, length, NULL));
}

static Bundle *bundle_as_it_is(const Sources *sources, GError **error)
{
    g_auto(Draft) draft = start_bundle(sources);
    const char *entry = sources_entry(sources);
    GBytes *file = sources_find(sources, entry);
    bool added = HAS_EXTENSION(entry, WASM_EXTENSION)
                     ? add_wasm(&draft, entry, file, error)
                     : add_text(&draft, "code", g_bytes_get_data(file, NULL) ?: "",
                                g_bytes_get_size(file), error);

    return added ? finish_bundle(&draft) : NULL;
}

/* esbuild wraps a file of CommonJS in a function that it names after the path, and stacks show
 * that. */
static char *with_plain_wrapper_names(const char *code)
{
    g_auto(GStrv) parts = g_strsplit(code, "({\n  \"" ESBUILD_SOURCES, 0);

    return g_strjoinv("({\n  \"", parts);
}

static Bundle *bundle_with_esbuild(Bundler *bundler, const Sources *sources, int cancel_fd,
                                   GError **error)
{
    g_auto(GStrv) arguments = arguments_for(sources);
    EsbuildJob job = {(const char *const *)arguments, sources, .cancel_fd = cancel_fd};
    g_autofree char *map = NULL;
    g_autofree char *code = esbuild_run(bundler->privileged, &job, &map, error);

    if (!code)
        return NULL;

    g_auto(Draft) draft = start_bundle(sources);
    g_autofree char *renamed = with_plain_wrapper_names(code);
    if (!add_text(&draft, "code", renamed, strlen(renamed), error) ||
        (*map && !add_text(&draft, "map", map, strlen(map), error)) ||
        !add_imported_wasm(&draft, code, sources, error))
        return NULL;
    return finish_bundle(&draft);
}

Bundle *bundler_build(Bundler *bundler, const char *tenant, const Sources *sources, int cancel_fd,
                      GError **error)
{
    if (!needs_esbuild(sources))
        return bundle_as_it_is(sources, error);

    g_autoptr(BuildSlot) slot = build_queue_enter(bundler->queue, tenant, cancel_fd, error);
    return slot ? bundle_with_esbuild(bundler, sources, cancel_fd, error) : NULL;
}

/* The archive is read within the slot, so that the queue bounds the memory for that as well. */
Bundle *bundler_build_archive(Bundler *bundler, const char *tenant, int archive, const char *entry,
                              int cancel_fd, GError **error)
{
    g_autoptr(BuildSlot) slot = build_queue_enter(bundler->queue, tenant, cancel_fd, error);
    g_autoptr(Sources) sources = sources_new();

    if (!slot || !sources_add_archive(sources, archive, error) ||
        !sources_set_entry(sources, entry, error))
        return NULL;
    return needs_esbuild(sources) ? bundle_with_esbuild(bundler, sources, cancel_fd, error)
                                  : bundle_as_it_is(sources, error);
}

char *bundler_strip_types(const Session *session, const char *code, char **map, GError **error)
{
    const SandboxFacts *facts = sandbox_facts(session->sandbox);
    Bundler *bundler = bundler_of(facts->owner);
    EsbuildJob job = {cell_arguments, .input = code, .cancel_fd = session->caller.cancel_fd};
    g_autoptr(BuildSlot) slot =
        build_queue_enter(bundler->queue, facts->tenant, job.cancel_fd, error);

    return slot ? esbuild_run(bundler->privileged, &job, map, error) : NULL;
}

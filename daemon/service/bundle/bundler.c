#include "daemon/service/bundle/bundler.h"

#include "daemon/service/bundle/build-queue.h"
#include "daemon/service/bundle/esbuild.h"

/* How esbuild's output names a file that it has left out. */
#define SOURCE_PREFIX "./" ESBUILD_SOURCES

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

static json_object *start_bundle(const Sources *sources)
{
    json_object *members = json_object_new_object();

    message_set_int(members, "format", 1);
    message_set_string(members, "entry", sources_entry(sources));
    return members;
}

static Bundle *finish_bundle(json_object *members)
{
    size_t length;
    const char *text = message_text(members, &length);

    return g_bytes_new(text, length);
}

static void add_wasm(json_object *members, const char *specifier, GBytes *module)
{
    json_object *all =
        message_member(members, "wasm", json_type_object) ?: message_add_object(members, "wasm");

    if (!json_object_object_get(all, specifier)) {
        g_autofree char *text =
            g_base64_encode(g_bytes_get_data(module, NULL), g_bytes_get_size(module));

        message_set_string(all, specifier, text);
    }
}

static void add_imported_wasm(json_object *members, const char *code, const Sources *sources)
{
    for (const char *at = code; (at = strstr(at, "\"" SOURCE_PREFIX));) {
        at++;

        g_autofree char *specifier = g_strndup(at, strcspn(at, "\"\n"));
        GBytes *module = sources_find(sources, specifier + strlen(SOURCE_PREFIX));
        if (module && HAS_EXTENSION(specifier, WASM_EXTENSION))
            add_wasm(members, specifier, module);
    }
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

static Bundle *bundle_as_it_is(const Sources *sources)
{
    auto_json json_object *members = start_bundle(sources);
    const char *entry = sources_entry(sources);
    GBytes *file = sources_find(sources, entry);

    if (HAS_EXTENSION(entry, WASM_EXTENSION))
        add_wasm(members, entry, file);
    else
        json_object_object_add(
            members, "code",
            json_object_new_string_len(g_bytes_get_data(file, NULL) ?: "", g_bytes_get_size(file)));
    return finish_bundle(members);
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

    auto_json json_object *members = start_bundle(sources);
    g_autofree char *renamed = with_plain_wrapper_names(code);
    message_set_string(members, "code", renamed);
    message_set_string(members, "map", *map ? map : NULL);
    add_imported_wasm(members, code, sources);
    return finish_bundle(members);
}

Bundle *bundler_build(Bundler *bundler, const char *tenant, const Sources *sources, int cancel_fd,
                      GError **error)
{
    if (!needs_esbuild(sources))
        return bundle_as_it_is(sources);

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
                                  : bundle_as_it_is(sources);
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

#include "daemon/settings.h"

#include "common/assignments.h"
#include "common/paths.h"
#include "common/quantity.h"
#include "daemon/confinement/lookup.h"
#include "daemon/runtime/host-resources.h"
#include "daemon/runtime/vm/qemu/host.h"
#include "daemon/service/network/policy.h"

#include <grp.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define SYSTEM_SETTINGS_FILE "/etc/hutch/hutchd.conf"

typedef struct Setting Setting;

typedef struct {
    const char *placeholder;
    bool is_text;
    bool (*parse)(const Setting *setting, const char *text, void *member, GError **error);
} Kind;

struct Setting {
    const char *name;
    size_t offset;
    const Kind *kind;
    const char *fallback; /* NULL: none, or see set_defaults() */
    const char *help;
    const char *choices; /* between bars */
    bool reloads;        /* at a SIGHUP */
};

static bool store_text(char **member, char *text)
{
    g_free(*member);
    *member = text;
    return true;
}

static bool parse_text(const Setting *setting, const char *text, void *member, GError **error)
{
    if (!setting->choices)
        return store_text(member, g_strdup(text));

    g_auto(GStrv) choices = g_strsplit(setting->choices, "|", -1);
    for (char **choice = choices; *choice; choice++)
        if (g_ascii_strcasecmp(*choice, text) == 0)
            return store_text(member, g_strdup(*choice));
    return fail(error, ERROR_INVALID, "'%s' is not one of %s", text, setting->choices);
}

static bool parse_path(const Setting *setting G_GNUC_UNUSED, const char *text, void *member,
                       GError **error)
{
    return *text ? store_text(member, g_strdup(text))
                 : fail(error, ERROR_INVALID, "the path is empty");
}

static bool parse_rules(const Setting *setting, const char *text, void *member, GError **error)
{
    g_autoptr(Policy) policy = policy_allowing(text, error);

    return policy && parse_text(setting, text, member, error);
}

static bool parse_count(const Setting *setting G_GNUC_UNUSED, const char *text, void *member,
                        GError **error)
{
    return g_ascii_string_to_signed(text, 10, 0, 1000 * 1000, member, NULL) ||
           fail(error, ERROR_INVALID, "'%s' is not a whole number from 0 to 1000000", text);
}

static bool parse_size(const Setting *setting G_GNUC_UNUSED, const char *text, void *member,
                       GError **error)
{
    return quantity_parse_size(text, member, error);
}

static bool parse_duration(const Setting *setting G_GNUC_UNUSED, const char *text, void *member,
                           GError **error)
{
    return quantity_parse_duration(text, member, error) &&
           (*(int64_t *)member > 0 || fail(error, ERROR_INVALID, "it must be more than 0"));
}

static const Kind text = {"TEXT", true, parse_text};
static const Kind path = {"PATH", true, parse_path};
static const Kind rules = {"RULES", true, parse_rules};
static const Kind count = {"N", false, parse_count};
static const Kind size = {"SIZE", false, parse_size};
static const Kind duration = {"DUR", false, parse_duration};

#define AT(member) offsetof(Settings, member)

static const Setting table[] = {
    {"state-dir", AT(state_dir), &path, .help = "Where sandboxes and snapshots are stored"},
    {"socket", AT(socket), &path, .help = "The management socket"},
    {"group", AT(group), &text, .help = "The group whose members may use the socket"},
    {"listen", AT(listen), &text, "", .help = "ADDRESS:PORT to serve holders of a key at"},
    {"domain", AT(domain), &text, "localhost", .help = "Sandboxes are named PORT-ID.DOMAIN"},
    {"e2b-ports", AT(e2b_ports), &text, "private",
     .help = "What E2B's getHost() URLs are unless a client says", .choices = "private|public"},
    {"tls-certificate", AT(tls_certificate), &path, .help = "Serve TLS with this PEM chain"},
    {"tls-key", AT(tls_key), &path, .help = "The certificate's private key"},
    {"expose-emulation", AT(expose_emulation), &text, "no",
     .help = "Listen beyond loopback without KVM", .choices = "no|yes"},
    {"max-connections", AT(max_connections), &count, "1024",
     .help = "Most connections at each listener"},
    {"idle-timeout", AT(idle_timeout), &duration, "2m",
     .help = "How long a connection may be idle"},
    {"secret-key", AT(secret_key), &path, .help = "The file whose key encrypts secrets"},
    {"upstream-ca", AT(upstream_ca), &path, .help = "More authorities for the hosts of secrets"},
    {"cache-dir", AT(cache_dir), &path, .help = "Where the kernel and the templates are"},
    {"launcher", AT(launcher), &text, "libvirt", .help = "What starts QEMU",
     .choices = "libvirt|direct"},
    {"libvirt-uri", AT(libvirt_uri), &text, "embedded", .help = "Or qemu:///system"},
    {"accelerator", AT(accelerator), &text, "auto", .help = "What runs the guests",
     .choices = "auto|kvm|tcg|none"},
    {"transport", AT(transport), &text, "auto", .help = "What carries the link",
     .choices = "auto|vsock|serial"},
    {"pool-size", AT(pool_size), &count, "2", .help = "Warm guests for each template and size",
     .reloads = true},
    {"pool-templates", AT(pool_templates), &text, "base", .help = "Templates that are always warm",
     .reloads = true},
    {"max-sandboxes", AT(max_sandboxes), &count, "900", .help = "Most running machines",
     .reloads = true},
    {"max-isolates", AT(max_isolates), &count, .help = "Most running isolates", .reloads = true},
    {"max-memory", AT(max_memory), &size, .help = "Most memory promised to running machines",
     .reloads = true},
    {"min-free-memory", AT(min_free_memory), &size, "256M", .help = "Admit nothing below this",
     .reloads = true},
    {"min-free-disk", AT(min_free_disk), &size, "1G", .help = "Admit nothing below this",
     .reloads = true},
    {"guest-timeout", AT(guest_timeout), &duration, "30s",
     .help = "How long a guest may be silent"},
    {"resume-drained", AT(resume_drained), &text, "yes",
     .help = "At start, resume what a drain paused", .choices = "no|yes"},
    {"log-format", AT(log_format), &text, "text", .help = "How the log's lines are written",
     .choices = "text|json", .reloads = true},
    {"log-requests", AT(log_requests), &text, "no", .help = "Log a line for each request",
     .choices = "no|yes", .reloads = true},
    {"keep-ended", AT(keep_ended), &duration, "7d", .help = "How long an end is remembered",
     .reloads = true},
    {"max-template-size", AT(max_template_size), &size, "10G",
     .help = "Most bytes in a template, an image or a context"},
    {"max-dataset-size", AT(max_dataset_size), &size, "50G", .help = "Most bytes in a dataset"},
    {"build-cache", AT(build_cache), &size, "20G", .help = "Most kept of each tenant's builds"},
    {"build-memory", AT(build_memory), &size, "2G", .help = "The memory of a builder sandbox"},
    {"build-timeout", AT(build_timeout), &duration, "2h", .help = "How long a build may take"},
    {"audit-keep", AT(audit_keep), &duration, "90d", .help = "How long audit records are kept"},
    {"audit-max-size", AT(audit_max_size), &size, "256M", .help = "Most kept of each audit trail"},
    {"prices", AT(prices), &path, .help = "A price table, for costs and budgets"},
    {"meter-interval", AT(meter_interval), &duration, "30s", .help = "How often usage is read"},
    {"keep-usage", AT(keep_usage), &duration, "400d", .help = "How long usage is remembered"},
    {"monitor-listen", AT(monitor_listen), &text, "",
     .help = "ADDRESS:PORT to serve metrics and health at, to anyone"},
    {"webhook", AT(webhook), &text, "", .help = "A URL to post events to"},
    {"webhook-secret", AT(webhook_secret), &path, .help = "A file with the key that signs them"},
    {"webhook-events", AT(webhook_events), &text, "sandbox", .help = "The types to post"},
    {"allow-private", AT(allow_private), &rules, "",
     .help = "Private ranges and hosts that sandboxes may be allowed", .reloads = true},
    {"tenant-cap", AT(tenant_cap), &rules, "internet", .help = "The most that a tenant may allow",
     .reloads = true},
    {"e2b-internet", AT(e2b_internet), &rules, "",
     .help = "What an E2B client's internet access allows", .reloads = true},
    {"proxy", AT(proxy), &text, "", .help = "http://HOST:PORT to connect sandboxes through"},
    {"proxy-resolves", AT(proxy_resolves), &text, "no",
     .help = "Leave names to the proxy, unchecked", .choices = "no|yes"},
    {"max-bandwidth", AT(max_bandwidth), &size, "0",
     .help = "Most network traffic of a sandbox in a second; 0 for any"},
};

enum {
    SETTING_COUNT = G_N_ELEMENTS(table),
    OWN_FLAGS = 5, /* those that are no setting */
};

static bool set(Settings *settings, const Setting *setting, const char *value, GError **error)
{
    g_autofree char *absolute = setting->kind == &path && *value
                                    ? g_canonicalize_filename(value, settings->working_dir)
                                    : NULL;

    return setting->kind->parse(setting, absolute ?: value, (char *)settings + setting->offset,
                                error);
}

/* An idle isolate takes about 11 MB and 7 descriptors, and a busy one more of both. */
static int64_t default_max_isolates(void)
{
    struct rlimit descriptors;

    getrlimit(RLIMIT_NOFILE, &descriptors);
    return MIN(host_memory("MemTotal") / (16 << 20), (int64_t)(descriptors.rlim_max / 12));
}

static void set_defaults(Settings *settings, bool started_by_root, const char *working_dir)
{
    const char *cache_dir = g_getenv("HUTCH_CACHE_DIR")
                                ?: paths_in_build_tree() ? DEFAULT_CACHE_DIR
                                                         : HUTCH_DATA_DIR;

    *settings = (Settings){
        .started_by_root = started_by_root,
        .working_dir = g_strdup(working_dir),
        .state_dir = started_by_root ? g_strdup(SYSTEM_STATE_DIR) : paths_default_state_dir(),
        .socket = started_by_root ? g_strdup(SYSTEM_SOCKET_PATH) : paths_default_socket(),
        .cache_dir = g_canonicalize_filename(cache_dir, working_dir),
        .group = g_strdup(started_by_root && getgrnam("hutch") ? "hutch" : ""),
        /* Guests share what they have not written, and seldom write all that they may. */
        .max_memory = 2 * host_memory("MemTotal"),
        .max_isolates = default_max_isolates(),
    };
    for (size_t i = 0; i < SETTING_COUNT; i++)
        if (table[i].fallback)
            set(settings, &table[i], table[i].fallback, NULL);
}

static const Setting *find(const char *key)
{
    g_autofree char *name = g_strdelimit(g_ascii_strdown(key, -1), "_", '-');

    for (size_t i = 0; i < SETTING_COUNT; i++)
        if (g_str_equal(table[i].name, name))
            return &table[i];
    return NULL;
}

static bool apply_lines(Settings *settings, const GPtrArray *lines, GError **error)
{
    const char *file = settings->file;

    for (guint i = 0; i < lines->len; i++) {
        const Assignment *line = lines->pdata[i];
        const Setting *setting = find(line->key);

        if (!setting)
            return fail(error, ERROR_INVALID,
                        "%s: line %u: there is no setting '%s' (hutchd --help lists them)", file,
                        line->line, line->key);
        if (!set(settings, setting, line->value, error))
            return fail_within(error, "%s: line %u: %s", file, line->line, setting->name);
    }
    return true;
}

typedef struct {
    char *values[SETTING_COUNT];
    char *file, *backup, *restore;
    GStrv install_templates;
    gboolean version;
} Flags;

static void flags_clear(Flags *flags)
{
    for (size_t i = 0; i < SETTING_COUNT; i++)
        g_free(flags->values[i]);
    g_free(flags->file);
    g_free(flags->backup);
    g_free(flags->restore);
    g_strfreev(flags->install_templates);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Flags, flags_clear)

/* Only --install-template takes any: the names of more templates. */
static bool read_arguments(Flags *flags, char **arguments, GError **error)
{
    if (!flags->install_templates)
        return !*arguments || fail(error, ERROR_INVALID, "unexpected argument '%s'", *arguments);

    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    g_strv_builder_addv(names, (const char **)flags->install_templates);
    g_strv_builder_addv(names, (const char **)arguments);
    g_strfreev(flags->install_templates);
    flags->install_templates = g_strv_builder_end(names);
    return true;
}

static bool read_flags(Flags *flags, char **argv, GError **error)
{
    g_autoptr(GOptionContext) context = g_option_context_new("- the hutch daemon");
    g_autoptr(GPtrArray) helps = g_ptr_array_new_with_free_func(g_free);
    g_auto(GStrv) rest = g_strdupv(argv);
    GOptionEntry entries[OWN_FLAGS + SETTING_COUNT + 1] = {
        {"config", 0, 0, G_OPTION_ARG_FILENAME, &flags->file, "A file of NAME = VALUE lines",
         "FILE"},
        {"backup", 0, 0, G_OPTION_ARG_FILENAME, &flags->backup,
         "Write the state directory to FILE, and exit", "FILE"},
        {"restore", 0, 0, G_OPTION_ARG_FILENAME, &flags->restore,
         "Make the state directory from FILE, and exit", "FILE"},
        {"install-template", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &flags->install_templates,
         "Build these built-in templates, and exit", "NAME..."},
        {"version", 0, 0, G_OPTION_ARG_NONE, &flags->version, "Print the version", NULL},
    };

    for (size_t i = 0; i < SETTING_COUNT; i++) {
        const Setting *setting = &table[i];
        bool shown = setting->fallback && *setting->fallback;
        char *help = g_strconcat(setting->help, shown ? " [" : NULL, setting->fallback, "]", NULL);

        g_ptr_array_add(helps, help);
        entries[OWN_FLAGS + i] = (GOptionEntry){setting->name,
                                                0,
                                                0,
                                                G_OPTION_ARG_FILENAME,
                                                &flags->values[i],
                                                help,
                                                setting->choices ?: setting->kind->placeholder};
    }
    g_option_context_add_main_entries(context, entries, NULL);
    return g_option_context_parse_strv(context, &rest, error) &&
           read_arguments(flags, rest + 1, error);
}

static bool check_together(const Settings *settings, GError **error)
{
    if (settings->backup && settings->restore)
        return fail(error, ERROR_INVALID, "give --backup or --restore, not both");
    if (settings->install_templates && (settings->backup || settings->restore))
        return fail(error, ERROR_INVALID, "give --install-template without --backup or --restore");
    if (!settings->tls_certificate != !settings->tls_key)
        return fail(error, ERROR_INVALID, "tls-certificate and tls-key go together");
    if (settings->audit_max_size < 4096)
        return fail(error, ERROR_INVALID, "audit-max-size must be at least 4K");
    return settings->max_connections > 0 ||
           fail(error, ERROR_INVALID, "max-connections cannot be 0");
}

static bool apply_flags(Settings *settings, const Flags *flags, GError **error)
{
    for (size_t i = 0; i < SETTING_COUNT; i++)
        if (flags->values[i] && !set(settings, &table[i], flags->values[i], error))
            return fail_within(error, "--%s", table[i].name);
    return check_together(settings, error);
}

/* Whoever can write it can make root open any file for hutchd. */
static bool check_protected(const char *file, GError **error)
{
    User user = user_unprivileged();
    struct stat status;

    if (stat(file, &status) < 0)
        return fail_errno(error, "cannot read %s", file);

    mode_t writers = S_IWOTH | (status.st_gid == user.gid ? S_IWGRP : 0);
    bool is_writable = S_ISREG(status.st_mode) && status.st_mode & writers;
    if (geteuid() == 0 && (is_writable || user_is_hutchd(status.st_uid)))
        return fail(error, ERROR_DENIED, "root cannot trust %s, because hutchd's user may write it",
                    file);
    return path_check_trusted(file, error);
}

/* The check comes after the reading, so that a file planted in between fails it. */
static bool read_file(Settings *settings, GError **error)
{
    g_autoptr(GPtrArray) lines = assignments_load(settings->file, error);

    return lines && check_protected(settings->file, error) && apply_lines(settings, lines, error);
}

bool settings_load(Settings *settings, char **argv, GError **error)
{
    g_autofree char *working_dir = g_get_current_dir();
    g_auto(Flags) flags = {0};

    set_defaults(settings, geteuid() == 0, working_dir);
    if (!read_flags(&flags, argv, error))
        return false;
    if (flags.version) {
        g_print("hutchd " HUTCH_VERSION "\n");
        exit(EXIT_SUCCESS);
    }

    settings->backup = g_strdup(flags.backup);
    settings->restore = g_strdup(flags.restore);
    settings->install_templates = g_strdupv(flags.install_templates);
    if (flags.file || settings->started_by_root)
        settings->file = g_canonicalize_filename(flags.file ?: SYSTEM_SETTINGS_FILE, NULL);

    bool has_file = flags.file || (settings->file && access(settings->file, F_OK) == 0);
    return (!has_file || read_file(settings, error)) && apply_flags(settings, &flags, error);
}

/* One byte more than the limit lets the parser refuse a file that is too large. */
static bool read_descriptor(Settings *settings, int file, GError **error)
{
    g_autofree char *contents = g_malloc(ASSIGNMENTS_MAX_SIZE + 1);
    ssize_t length = read(file, contents, ASSIGNMENTS_MAX_SIZE + 1);

    if (length < 0)
        return fail_errno(error, "cannot read %s", settings->file);

    g_autoptr(GPtrArray) lines = assignments_parse(contents, length, error);
    return lines ? apply_lines(settings, lines, error) : fail_within(error, "%s", settings->file);
}

bool settings_reload(Settings *settings, const Settings *first, char **argv, int file,
                     GError **error)
{
    g_auto(Flags) flags = {0};

    set_defaults(settings, first->started_by_root, first->working_dir);
    settings->file = g_strdup(first->file);
    if (!read_flags(&flags, argv, error))
        return false;
    if (file < 0 && flags.file)
        return fail(error, ERROR_NOT_FOUND, "%s is missing", settings->file);
    return (file < 0 || read_descriptor(settings, file, error)) &&
           apply_flags(settings, &flags, error);
}

const char *settings_writable_cache(const Settings *settings)
{
    return g_str_equal(settings->cache_dir, HUTCH_DATA_DIR) ? DEFAULT_CACHE_DIR
                                                            : settings->cache_dir;
}

static bool is_same(const Setting *setting, const Settings *a, const Settings *b)
{
    if (setting->kind->is_text)
        return g_strcmp0(G_STRUCT_MEMBER(char *, a, setting->offset),
                         G_STRUCT_MEMBER(char *, b, setting->offset)) == 0;
    return G_STRUCT_MEMBER(int64_t, a, setting->offset) ==
           G_STRUCT_MEMBER(int64_t, b, setting->offset);
}

char *settings_needing_restart(const Settings *before, const Settings *after)
{
    GString *names = g_string_new(NULL);

    for (const Setting *setting = table; setting < table + SETTING_COUNT; setting++)
        if (!setting->reloads && !is_same(setting, before, after))
            g_string_append_printf(names, "%s%s", names->len ? ", " : "", setting->name);
    return g_string_free(names, FALSE);
}

void settings_clear(Settings *settings)
{
    g_free(settings->working_dir);
    g_free(settings->file);
    g_free(settings->backup);
    g_free(settings->restore);
    g_strfreev(settings->install_templates);
    for (size_t i = 0; i < SETTING_COUNT; i++)
        if (table[i].kind->is_text)
            g_free(G_STRUCT_MEMBER(char *, settings, table[i].offset));
}

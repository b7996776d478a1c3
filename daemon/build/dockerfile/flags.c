#include "daemon/build/dockerfile/flags.h"

#include "daemon/build/dockerfile/words.h"

#define ON(keyword) (1U << KEYWORD_##keyword)
#define STORED(member) .offset = offsetof(Instruction, member)

/* A flag is either read by a function, or stored as it is written. */
typedef struct {
    const char *name;
    unsigned keywords;
    bool (*read)(const char *value, Instruction *instruction, GError **error);
    size_t offset;
} Flag;

/* --link only tells Docker how to cache the files, so it is checked and ignored. */
static bool read_link(const char *value, G_GNUC_UNUSED Instruction *instruction, GError **error)
{
    return !*value || !g_ascii_strcasecmp(value, "true") || !g_ascii_strcasecmp(value, "false") ||
           fail(error, ERROR_INVALID, "--link is true or false");
}

static bool read_network(const char *value, Instruction *instruction, GError **error)
{
    instruction->offline = g_ascii_strcasecmp(value, "none") == 0;
    return instruction->offline || g_ascii_strcasecmp(value, "default") == 0 ||
           fail(error, ERROR_UNSUPPORTED,
                "only --network=default and --network=none are supported");
}

/* A command must work with an empty cache mount, so it also works without the mount. */
static bool read_mount(const char *value, Instruction *instruction, GError **error)
{
    g_autofree char *lower = g_ascii_strdown(value, -1);
    g_auto(GStrv) fields = g_strsplit_set(lower, ",\"'", -1);

    if (!g_strv_contains((const char *const *)fields, "type=cache") || strstr(lower, "from="))
        return fail(error, ERROR_UNSUPPORTED,
                    "--mount is supported only with type=cache and no from=: COPY the files");
    g_free(instruction->note);
    instruction->note =
        g_strdup("no cache is mounted: what is written there stays in the template");
    return true;
}

static const Flag flags[] = {
    {"platform", ON(FROM), STORED(platform)},     {"from", ON(COPY), STORED(from)},
    {"chown", ON(COPY) | ON(ADD), STORED(chown)}, {"chmod", ON(COPY) | ON(ADD), STORED(chmod)},
    {"checksum", ON(ADD), STORED(checksum)},      {"link", ON(COPY) | ON(ADD), .read = read_link},
    {"network", ON(RUN), .read = read_network},   {"mount", ON(RUN), .read = read_mount},
};

static bool store(const Flag *flag, const char *value, Instruction *instruction, GError **error)
{
    char **member = G_STRUCT_MEMBER_P(instruction, flag->offset);

    if (*value == '\0')
        return fail(error, ERROR_INVALID, "write --%s=VALUE, with no spaces", flag->name);
    if (*member)
        return fail(error, ERROR_INVALID, "--%s is given twice", flag->name);
    *member = g_strdup(value);
    return true;
}

static bool take_flag(const char *word, Instruction *instruction, GError **error)
{
    const char *equals = strchrnul(word, '='), *value = *equals ? equals + 1 : "";
    g_autofree char *name = g_strndup(word, equals - word);
    g_autoptr(GString) known = g_string_new("");

    for (const Flag *flag = flags; flag < flags + G_N_ELEMENTS(flags); flag++) {
        if (!(flag->keywords & 1U << instruction->keyword))
            continue;
        if (g_ascii_strcasecmp(flag->name, name) == 0)
            return flag->read ? flag->read(value, instruction, error)
                              : store(flag, value, instruction, error);
        g_string_append_printf(known, " --%s", flag->name);
    }
    return fail(error, ERROR_UNSUPPORTED, "--%.60s is not supported: this instruction takes%s",
                name, known->len ? known->str : " no flags");
}

bool flags_take(const char **text, char escape, Instruction *instruction, GError **error)
{
    while (strncmp(*text, "--", 2) == 0) {
        g_autofree char *word = words_take(text, escape);

        if (g_str_equal(word, "--"))
            break;
        if (!take_flag(word + 2, instruction, error))
            return false;
    }
    return true;
}

#include "common/ids.h"

#include <uuid.h>

char *id_of_uuid(const unsigned char uuid[16])
{
    char text[UUID_STR_LEN];

    uuid_unparse_lower(uuid, text);

    GString *id = g_string_new(text);
    g_string_replace(id, "-", "", 0);
    return g_string_free(id, FALSE);
}

char *id_new(void)
{
    uuid_t uuid;

    uuid_generate_random(uuid);
    return id_of_uuid(uuid);
}

bool id_check_name(const char *what, const char *name, GError **error)
{
    if (!g_regex_match_simple("^[A-Za-z0-9][A-Za-z0-9._-]{0,62}\\z", name, G_REGEX_RAW, 0))
        return fail(
            error, ERROR_INVALID,
            "'%.80s' is not a valid %s name: use up to 63 letters, digits, '.', '_' and '-', "
            "starting with a letter or digit",
            name, what);
    if (strlen(name) == ID_LENGTH && strspn(name, "0123456789abcdef") == ID_LENGTH)
        return fail(error, ERROR_INVALID,
                    "'%s' is not a valid %s name: it could be taken for an id", name, what);
    return true;
}

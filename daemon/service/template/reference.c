#include "daemon/service/template/reference.h"

#include "common/ids.h"

const char *template_check_tag(const char *tag, GError **error)
{
    if (!g_regex_match_simple("^[A-Za-z0-9_][A-Za-z0-9._-]{0,127}\\z", tag, G_REGEX_RAW, 0)) {
        fail(error, ERROR_INVALID,
             "'%.80s' is not a valid tag: use up to 128 letters, digits, '.', '_' and '-', not "
             "starting with '.' or '-'",
             tag);
        return NULL;
    }
    return g_str_equal(tag, E2B_DEFAULT_TAG) ? DEFAULT_TAG : tag;
}

bool template_reference_parse(TemplateReference *reference, const char *text, GError **error)
{
    const char *colon = strchrnul(text, ':');
    const char *tag = NULL;

    *reference = (TemplateReference){.name = g_strndup(text, colon - text)};
    if (!id_check_name("template", reference->name, error) ||
        (*colon && !(tag = template_check_tag(colon + 1, error))))
        return false;
    reference->tag = g_strdup(tag);
    return true;
}

void template_reference_clear(TemplateReference *reference)
{
    g_free(reference->name);
    g_free(reference->tag);
}

/* What keyring.c and keyring-use.c share. */
#pragma once

#include "daemon/service/secret/grants.h"

struct SecretGrants {
    Secrets *secrets;
    char *tenant;
    json_object *names, *rules;
};

static inline const char *name_at(const SecretGrants *keyring, size_t index)
{
    return json_object_get_string(json_object_array_get_idx(keyring->names, index));
}

/* Splits a rule's text into pieces, of which every second is the name of a secret. */
static inline GStrv split_references(const char *text)
{
    return g_regex_split_simple("\\$\\{e2b\\.secrets\\.([^{}]*)\\}", text, 0, 0);
}

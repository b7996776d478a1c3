/*
 * What one sandbox has been granted: secrets by name, and header rules of its own. Its row stores
 * this as a text, which is NULL if it has neither. A SecretGrants belongs to one thread.
 *
 * Header rules are {HOST: {HEADER: TEXT}}. In a TEXT, ${e2b.secrets.NAME} stands for that secret,
 * where the secret's own policy allows it.
 */
#pragma once

#include "daemon/service/secret/secrets.h"

enum {
    GRANTS_MAX_SECRETS = 64
};

typedef struct SecretGrants SecretGrants;

SecretGrants *grants_from_text(Secrets *secrets, const char *tenant, const char *text,
                               GError **error);
void grants_free(SecretGrants *grants);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(SecretGrants, grants_free)

/* The caller frees *TEXT. */
bool grants_to_text(const SecretGrants *grants, char **text, GError **error);

/* Adds to OBJECT, as `secrets`, the names that such a text has, if any. */
void grants_describe(const char *text, json_object *object);

/* Returns the secret's row. */
SecretRow *grants_add_secret(SecretGrants *grants, const char *name, GError **error);

/* RULES, which may be NULL, replace those that it has. */
bool grants_set_header_rules(SecretGrants *grants, json_object *rules, GError **error);

/* Whether any of its secrets or rules is for DESTINATION. */
bool grants_cover(const SecretGrants *grants, const Destination *destination, bool tls);

/* Answers hutch-egress's question about a request to DESTINATION: see helpers/egress/protocol.h.
 * Emits an event like EVENT_BASE for each secret that it concerns. */
json_object *grants_answer(const SecretGrants *grants, const Destination *destination,
                           json_object *question, Event event_base);

/*
 * What one sandbox may use: secrets by name, and header rules of its own. Its row holds this as a
 * text, which is NULL for nothing. A keyring belongs to one thread.
 *
 * Header rules are {HOST: {HEADER: TEXT}}. In a TEXT, ${e2b.secrets.NAME} stands for that secret,
 * on the secret's own terms.
 */
#pragma once

#include "daemon/service/secret/secrets.h"

enum {
    GRANTS_MAX_SECRETS = 64
};

typedef struct SecretGrants SecretGrants;

SecretGrants *grants_from_text(Secrets *secrets, const char *tenant, const char *text,
                               GError **error);
void grants_free(SecretGrants *keyring);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(SecretGrants, grants_free)

/* The caller frees *TEXT. */
bool grants_to_text(const SecretGrants *keyring, char **text, GError **error);

/* Adds to OBJECT, as `secrets`, the names that such a text has, if any. */
void grants_describe(const char *text, json_object *object);

/* Returns the secret's row. */
SecretRow *grants_add_secret(SecretGrants *keyring, const char *name, GError **error);

/* RULES, which may be NULL, replace those that it has. */
bool grants_set_header_rules(SecretGrants *keyring, json_object *rules, GError **error);

/* Whether anything on it is for DESTINATION. */
bool grants_cover(const SecretGrants *keyring, const Destination *destination, bool tls);

/* Answers a question of hutch-egress's about a request to DESTINATION: see egress/notes.h. Emits an
 * event like ABOUT for each secret that it concerns. */
json_object *grants_answer(const SecretGrants *keyring, const Destination *destination,
                           json_object *question, Event about);

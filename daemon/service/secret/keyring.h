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
    KEYRING_MAX_NAMES = 64
};

typedef struct Keyring Keyring;

Keyring *keyring_from_text(Secrets *secrets, const char *tenant, const char *text, GError **error);
void keyring_free(Keyring *keyring);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Keyring, keyring_free)

/* The caller frees *TEXT. */
bool keyring_to_text(const Keyring *keyring, char **text, GError **error);

/* Adds to OBJECT, as `secrets`, the names that such a text has, if any. */
void keyring_describe(const char *text, json_object *object);

/* Returns the secret's row. */
SecretRow *keyring_add(Keyring *keyring, const char *name, GError **error);

/* RULES, which may be NULL, replace those that it has. */
bool keyring_set_rules(Keyring *keyring, json_object *rules, GError **error);

/* Whether anything on it is for DESTINATION. */
bool keyring_covers(const Keyring *keyring, const Destination *destination, bool tls);

/* Answers a question of hutch-egress's about a request to DESTINATION: see egress/notes.h. Emits an
 * event like ABOUT for each secret that it concerns. */
json_object *keyring_answer(const Keyring *keyring, const Destination *destination,
                            json_object *question, Event about);

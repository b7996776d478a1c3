/*
 * Where a secret goes, and in what form.
 *
 *   {"host": "api.example.com", "header": "Authorization: Bearer {}", "env": "EXAMPLE_KEY",
 *    "methods": ["GET"], "paths": ["/v1/models"]}
 *
 * With "basic_user", what fills the header is the base64 of USER:VALUE.
 */
#pragma once

#include "common/message.h"
#include "daemon/service/network/pattern.h"

enum {
    SECRET_MAX_BYTES = 8 * 1024
};

/* One server, or all beneath a name, at one port. */
typedef struct {
    Pattern pattern;
    bool tls;
} SecretHost;

/* HOST[:PORT] or *.NAME[:PORT]. Only http:// before it makes it clear text. */
bool secret_host_parse(const char *text, SecretHost *recipient, GError **error);
bool secret_host_matches(const SecretHost *recipient, const Destination *destination, bool tls);

/* The rule of a network policy that allows it. The caller frees it. */
char *secret_host_rule(const SecretHost *recipient);

/* Terms as a user gives them. Borrows all that it points to, and needs only the host. */
typedef struct {
    const char *host, *header, *basic_user, *env;
    json_object *methods, *paths; /* arrays of strings */
} SecretPolicySpec;

/* Checks SPEC, and returns the object above with the defaults for a secret of that NAME. */
json_object *terms_new(const char *name, const SecretPolicySpec *spec, GError **error);

bool terms_recipient(json_object *terms, SecretHost *recipient);

/* Whether the methods and paths admit the request that QUESTION describes: see egress/notes.h. */
bool terms_admit(json_object *terms, json_object *question);

/* The caller frees the results of these three: the header's name, what VALUE becomes in it, and the
 * header's whole text. */
char *terms_header_name(json_object *terms);
char *terms_encode(json_object *terms, const char *value);
char *terms_header_text(json_object *terms, const char *value);

/* Whether hutch-egress may be told to add that header. No error quotes TEXT. */
bool header_check(const char *name, const char *text, GError **error);

/* VALUE without the space around it, if a header can hold it. No error quotes it. */
char *value_clean(const char *value, GError **error);

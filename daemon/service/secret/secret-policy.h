/*
 * A secret's policy: which requests get it, and in what form. A row stores it as `terms`.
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

/* One server, or all subdomains of a name, at one port. */
typedef struct {
    Pattern pattern;
    bool tls;
} SecretHost;

/* HOST[:PORT] or *.NAME[:PORT]. It is for TLS, unless it starts with http://. */
bool secret_host_parse(const char *text, SecretHost *secret_host, GError **error);
bool secret_host_matches(const SecretHost *secret_host, const Destination *destination, bool tls);

/* The rule of a network policy that allows it. The caller frees it. */
char *secret_host_rule(const SecretHost *secret_host);

/* A policy as a user gives it. Borrows all that it points to, and needs only the host. */
typedef struct {
    const char *host, *header, *basic_user, *env;
    json_object *methods, *paths; /* arrays of strings */
} SecretPolicySpec;

/* Checks SPEC, and returns the object above with the defaults for a secret of that NAME. */
json_object *secret_policy_new(const char *name, const SecretPolicySpec *spec, GError **error);

bool secret_policy_host(json_object *policy, SecretHost *secret_host);

/* Whether the methods and paths allow the request that QUESTION describes: see
 * helpers/egress/protocol.h. */
bool secret_policy_allows(json_object *policy, json_object *question);

/* The caller frees the results of these three: the header's name, what VALUE becomes in it, and the
 * header's whole text. */
char *secret_policy_header_name(json_object *policy);
char *secret_policy_encode(json_object *policy, const char *value);
char *secret_policy_header_text(json_object *policy, const char *value);

/* Whether hutch-egress may be told to add that header. No error quotes TEXT. */
bool header_check(const char *name, const char *text, GError **error);

/* VALUE without the space around it, if a header can hold it. No error quotes it. */
char *value_clean(const char *value, GError **error);

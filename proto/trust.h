/* Where a guest keeps hutch's certificate authority, and how its programs learn of that. */
#pragma once

/* Debian's and Alpine's update-ca-certificates make the first from files such as the second. */
#define TRUST_BUNDLE "/etc/ssl/certs/ca-certificates.crt"
#define TRUST_AUTHORITY "/usr/local/share/ca-certificates/hutch.crt"

/* A JDK that apt installs later fills its key store from links such as this one. */
#define TRUST_AUTHORITY_LINK "/etc/ssl/certs/hutch.pem"

/* Debian's key store for Java, and the one that hutch makes for a guest that has no other. */
#define TRUST_JAVA_STORE "/etc/ssl/certs/java/cacerts"
#define TRUST_OWN_JAVA_STORE "/etc/ssl/hutch.jks"

/* Where hutchd puts the host's bundle, for a guest that has none. */
#define TRUST_ROOTS "/run/hutch-roots"

/* It is set in exactly those sandboxes that trust the authority. */
#define TRUST_VARIABLE "HUTCH_CA_CERT"

/* For programs that bring their own list of authorities, or look for the system's elsewhere. */
static const struct {
    const char *name, *value;
} trust_variables[] = {
    {TRUST_VARIABLE, TRUST_AUTHORITY},        {"SSL_CERT_FILE", TRUST_BUNDLE},
    {"REQUESTS_CA_BUNDLE", TRUST_BUNDLE},     {"CURL_CA_BUNDLE", TRUST_BUNDLE},
    {"GIT_SSL_CAINFO", TRUST_BUNDLE},         {"AWS_CA_BUNDLE", TRUST_BUNDLE},
    {"CARGO_HTTP_CAINFO", TRUST_BUNDLE},      {"GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", TRUST_BUNDLE},
    {"HTTPLIB2_CA_CERTS", TRUST_BUNDLE},      {"HEX_CACERTS_PATH", TRUST_BUNDLE},
    {"NODE_EXTRA_CA_CERTS", TRUST_AUTHORITY}, {"DENO_CERT", TRUST_AUTHORITY},
};

enum {
    TRUST_VARIABLE_COUNT = sizeof trust_variables / sizeof *trust_variables
};

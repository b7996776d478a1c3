#include "daemon/guest/trust.h"

#include "daemon/guest/files.h"

#include <errno.h>

/* Debian's and Alpine's update-ca-certificates make the one from files such as the other. */
#define BUNDLE "/etc/ssl/certs/ca-certificates.crt"
#define OWN_FILE "/usr/local/share/ca-certificates/hutch.crt"

enum {
    MAX_BUNDLE_BYTES = 4 * 1024 * 1024,
    /* All the work may take this many of the guest's time-outs. */
    TIMEOUTS_IN_ALL = 2,
};

static const char *const bundles[] = {
    BUNDLE, "/etc/pki/tls/certs/ca-bundle.crt", /* Fedora */
    "/etc/ssl/ca-bundle.pem",                   /* SUSE */
};

json_object *guest_trust_variables(void)
{
    static const char *const of_bundle[] = {"SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE",
                                            "GIT_SSL_CAINFO", "AWS_CA_BUNDLE"};
    json_object *variables = json_object_new_object();

    for (size_t i = 0; i < G_N_ELEMENTS(of_bundle); i++)
        message_set_string(variables, of_bundle[i], BUNDLE);
    message_set_string(variables, "NODE_EXTRA_CA_CERTS", OWN_FILE);
    return variables;
}

static FileRef as_root(const char *path)
{
    return (FileRef){path, "root", true};
}

/* The guest's time-out bounds each step, but the guest chooses how many there are. */
static bool check_time(Deadline deadline, GError **error)
{
    return deadline_remaining(deadline) > 0 || guest_fail(-ETIMEDOUT, error);
}

/* A missing file counts as empty. */
static bool append_file(Caller caller, const char *path, GString *text, Deadline deadline,
                        GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(Call) call = guest_read_file(caller, as_root(path), &cause);
    const void *data;
    gssize length;

    if (!call && !error_is(cause, ERROR_NOT_FOUND)) {
        g_propagate_error(error, g_steal_pointer(&cause));
        return false;
    }
    while (call && (length = call_read(call, &data, error)) != 0) {
        if (length < 0 || !check_time(deadline, error))
            return false;
        if (g_string_append_len(text, data, length)->len > MAX_BUNDLE_BYTES)
            return fail(error, ERROR_TOO_LARGE, "%s is too large", path);
    }
    return true;
}

static bool write_file(Caller caller, const char *path, const char *text, Deadline deadline,
                       GError **error)
{
    g_autoptr(Call) call = guest_write_file(caller, as_root(path), 0644, NULL, error);

    for (size_t at = 0, length = strlen(text); call && at < length; at += LINK_MAX_DATA)
        if (!check_time(deadline, error) ||
            !call_write(call, text + at, MIN(length - at, LINK_MAX_DATA), error))
            return false;
    return call && call_finish(call, error);
}

/* A guest without a bundle gets the host's, or the variables would leave it trusting no other. */
static bool extend_bundle(Caller caller, const char *certificate, Deadline deadline, GError **error)
{
    g_autoptr(GString) own = g_string_new("");
    g_autofree char *hosts_bundle = NULL;

    for (size_t i = 0; own->len == 0 && i < G_N_ELEMENTS(bundles); i++)
        if (!append_file(caller, bundles[i], own, deadline, error))
            return false;
    if (own->len == 0)
        g_file_get_contents(BUNDLE, &hosts_bundle, NULL, NULL);

    g_autofree char *bundle = g_strconcat(hosts_bundle ?: own->str, "\n", certificate, NULL);
    return write_file(caller, BUNDLE, bundle, deadline, error);
}

/* The small file is written last, and so shows that the work is done. */
bool guest_trust(Caller caller, const char *certificate, GError **error)
{
    Deadline deadline = deadline_after(TIMEOUTS_IN_ALL * guest_timeout(caller.guest));
    g_autoptr(GString) present = g_string_new("");

    return append_file(caller, OWN_FILE, present, deadline, error) &&
           (g_str_equal(present->str, certificate) ||
            (extend_bundle(caller, certificate, deadline, error) &&
             write_file(caller, OWN_FILE, certificate, deadline, error)));
}

#include "guest-agent/trust-stores.h"

#include "common/scope.h"
#include "guest-agent/java-store.h"
#include "guest-agent/managed-file.h"

#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <string.h>

enum {
    LARGEST_STORE = 8 * 1024 * 1024
};

static const char *const bundles[] = {
    TRUST_BUNDLE,
    "/etc/pki/tls/certs/ca-bundle.crt", /* Fedora */
    "/etc/ssl/ca-bundle.pem",           /* SUSE */
    NULL,
};

static const char *const java_stores[] = {TRUST_JAVA_STORE, "/etc/pki/java/cacerts", NULL};

static void bytes_clear(Bytes *bytes)
{
    free(bytes->data);
}

#define auto_bytes __attribute__((cleanup(bytes_clear)))

/* The data has a NUL after it. There is none unless PATH is a regular file with contents. */
static Bytes read_file(const char *path)
{
    auto_fd int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct stat status;

    if (fd < 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) || status.st_size == 0 ||
        status.st_size > LARGEST_STORE)
        return (Bytes){0};

    auto_free char *data = malloc(status.st_size + 1);
    if (!data || read(fd, data, status.st_size) != status.st_size)
        return (Bytes){0};
    data[status.st_size] = '\0';
    return (Bytes){steal(&data), status.st_size};
}

char *trust_stores_read(const char *path)
{
    return read_file(path).data;
}

static int write_file(int upper, const char *path, Bytes bytes, Failure *failure)
{
    int result = managed_file_replace(upper, path, bytes.data, bytes.length);

    return result < 0 ? fail_with(failure, result, "cannot write %s", path) : 0;
}

static int extend_bundle(int upper, const char *path, const char *old, const char *certificate,
                         Failure *failure)
{
    auto_free char *text = NULL;
    int length = asprintf(&text, "%s%s%s", old, *old && old[strlen(old) - 1] != '\n' ? "\n" : "",
                          strstr(old, certificate) ? "" : certificate);

    if (length < 0)
        return fail_with(failure, -ENOMEM, "cannot write %s", path);
    return write_file(upper, path, (Bytes){text, length}, failure);
}

/* The variables name TRUST_BUNDLE, so an image that has only another gets a copy there. */
static int add_to_bundles(int upper, const char *certificate, const char *roots, Failure *failure)
{
    auto_free char *first = NULL;
    bool has_usual = false;

    for (const char *const *path = bundles; *path; path++) {
        auto_free char *old = trust_stores_read(*path);

        if (old && !strstr(old, certificate) &&
            extend_bundle(upper, *path, old, certificate, failure) < 0)
            return -EIO;
        has_usual |= old && path == bundles;
        first = first ?: steal(&old);
    }
    if (!first && !roots)
        return fail(failure, "not_found", "the image has no bundle of certificates");
    return has_usual ? 0 : extend_bundle(upper, TRUST_BUNDLE, first ?: roots, certificate, failure);
}

static int add_to_java_store(int upper, const char *path, Bytes old, const char *certificates,
                             Failure *failure)
{
    auto_bytes Bytes new = java_store_add(old, certificates);

    return new.data ? write_file(upper, path, new, failure) : 0;
}

/* Without a store of the system's, each JDK has its own, wherever and whenever it is unpacked. */
static int add_to_java(int upper, const char *certificate, Failure *failure)
{
    bool has_systems = false;

    for (const char *const *path = java_stores; *path; path++) {
        auto_bytes Bytes old = read_file(*path);

        if (old.data && add_to_java_store(upper, *path, old, certificate, failure) < 0)
            return -EIO;
        has_systems |= old.data != NULL;
    }

    auto_free char *bundle = has_systems ? NULL : trust_stores_read(TRUST_BUNDLE);
    auto_bytes Bytes own = bundle ? read_file(TRUST_OWN_JAVA_STORE) : (Bytes){0};
    return bundle ? add_to_java_store(upper, TRUST_OWN_JAVA_STORE, own,
                                      own.data ? certificate : bundle, failure)
                  : 0;
}

static int add_authority_file(int upper, const char *certificate, Failure *failure)
{
    auto_free char *old = trust_stores_read(TRUST_AUTHORITY);

    return old && strcmp(old, certificate) == 0
               ? 0
               : extend_bundle(upper, TRUST_AUTHORITY, "", certificate, failure);
}

static int link_authority(Failure *failure)
{
    int result = managed_file_link(TRUST_AUTHORITY_LINK, TRUST_AUTHORITY);

    return result < 0 ? fail_with(failure, result, "cannot make " TRUST_AUTHORITY_LINK) : 0;
}

int trust_stores_add(int upper, const char *certificate, const char *roots, Failure *failure)
{
    return add_to_bundles(upper, certificate, roots, failure)
               ?: add_authority_file(upper, certificate, failure) ?: link_authority(failure)
               ?: add_to_java(upper, certificate, failure);
}

char *trust_stores_java_options(const char *given)
{
    char *options;

    for (const char *const *path = java_stores; *path; path++)
        if (access(*path, F_OK) == 0)
            return NULL;
    if (access(TRUST_OWN_JAVA_STORE, F_OK) < 0 || strstr(given ?: "", TRUST_OWN_JAVA_STORE) ||
        asprintf(&options, "-Djavax.net.ssl.trustStore=" TRUST_OWN_JAVA_STORE "%s%s",
                 given ? " " : "", given ?: "") < 0)
        return NULL;
    return options;
}

static Bytes bundle_without(Bytes bundle, const char *certificate)
{
    const char *found = strstr(bundle.data, certificate);
    char *text;
    int length = found ? asprintf(&text, "%.*s%s", (int)(found - bundle.data), bundle.data,
                                  found + strlen(certificate))
                       : -1;

    return length < 0 ? (Bytes){0} : (Bytes){text, length};
}

/* A store may hold it twice: as it was put there, and from TRUST_AUTHORITY. */
static int remove_from(int upper, const char *const *paths, Bytes (*without)(Bytes, const char *),
                       const char *certificate, Failure *failure)
{
    while (*paths) {
        auto_bytes Bytes old = managed_file_is_in(upper, *paths) ? read_file(*paths) : (Bytes){0};
        auto_bytes Bytes new = old.data ? without(old, certificate) : (Bytes){0};

        if (!new.data)
            paths++;
        else if (write_file(upper, *paths, new, failure) < 0)
            return -EIO;
    }
    return 0;
}

/* update-ca-certificates makes a link to the file, and a link to that link. Returns whether the
 * upper layer had any. */
static bool remove_links(int upper)
{
    glob_t links = {0};
    size_t count = 0;

    glob("/etc/ssl/certs/*", GLOB_NOSORT, NULL, &links);

    auto_free const char **leading = calloc(links.gl_pathc + 1, sizeof *leading);
    auto_free char *authority = realpath(TRUST_AUTHORITY, NULL);
    for (size_t i = 0; leading && authority && i < links.gl_pathc; i++) {
        auto_free char *target = realpath(links.gl_pathv[i], NULL);

        if (target && strcmp(target, authority) == 0 &&
            faccessat(upper, links.gl_pathv[i] + 1, F_OK, AT_SYMLINK_NOFOLLOW) == 0)
            leading[count++] = links.gl_pathv[i];
    }
    for (size_t i = 0; i < count; i++)
        unlink(leading[i]);
    globfree(&links);
    return count > 0;
}

int trust_stores_remove(int upper, const char *certificate, Failure *failure)
{
    /* The package ca-certificates makes the file's directory only if it is missing. Removing the
     * file puts that directory into the upper layer. */
    if (remove_links(upper) || managed_file_is_in(upper, TRUST_AUTHORITY))
        unlink(TRUST_AUTHORITY);
    if (managed_file_is_in(upper, TRUST_OWN_JAVA_STORE))
        unlink(TRUST_OWN_JAVA_STORE);
    return remove_from(upper, bundles, bundle_without, certificate, failure)
               ?: remove_from(upper, java_stores, java_store_remove, certificate, failure);
}

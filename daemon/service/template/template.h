/* One version of a template: an image and its description. It never changes, so any thread that
 * holds a reference may read it. A version is not collected while there is a reference to it. */
#pragma once

#include "common/ids.h"
#include "common/message.h"
#include "common/resources.h"

/* The built-in template that holds workerd and esbuild. */
#define ISOLATE_TEMPLATE "isolate"

enum {
    DEFAULT_CPUS = 2,
    MAX_CPUS = 32,
    MIN_MEMORY_MB = 128,
    DEFAULT_MEMORY_MB = 512,
    MAX_MEMORY_MB = 64 * 1024,
    MIN_DISK_MB = 64,
    DEFAULT_DISK_MB = 4 * 1024,
    MAX_DISK_MB = 256 * 1024,
    MAX_POOL_SIZE = 64,
    DEFAULT_READY_TIMEOUT_MS = 60 * 1000,
    MAX_READY_TIMEOUT_MS = 10 * 60 * 1000,
};

typedef struct {
    char *version; /* an id; NULL for a built-in template, as is `tenant` */
    char *tenant;  /* "" for the operator's own */
    char *name;
    char *image;       /* NULL if it has a `runtime`, or is not installed */
    char *description; /* the text of its template.json; see rootfs/README.md */
    int64_t created_at;
    bool is_shared; /* it is the operator's, and every tenant may use it */

    /* What the description says, or the defaults. */
    char *runtime; /* NULL for a machine. Only a built-in template can name another */
    Resources resources;
    int64_t pool_size; /* -1 sizes the pool by demand */
    char *cwd;         /* or NULL */
    bool has_start, starts_at_create;
    bool internal; /* hutch uses it for itself, and does not list it */

    char *folder; /* of its programs, if it has a `runtime`; each build has another */
    gint references;
} Template;

/* Copies the members up to `is_shared` from SOURCE, and parses the rest from the description. */
Template *template_new(const Template *source);
Template *template_ref(Template *template);
void template_unref(Template *template);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Template, template_unref)

/* Returns a newly parsed copy of the description, for the calling thread. */
json_object *template_describe(const Template *template);

/* Fails unless its sandboxes are machines. */
bool template_check_has_image(const Template *template, GError **error);

/* Whether RESOURCES are the defaults of its sandboxes. */
bool template_has_resources(const Template *template, const Resources *resources);

/* Limits the length and the parsed size of a description, or of an object that will become one.
 * WHAT names it in the error. */
bool template_check_size(json_object *object, const char *what, GError **error);

/* Checks the members of a description that hutchd uses. Other members are stored and shown
 * unchanged. */
bool template_check_description(json_object *description, GError **error);

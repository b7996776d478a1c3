/*
 * The catalogue: the built-in templates, which all may use, and each tenant's own. Any thread may
 * call.
 *
 * A tenant's template is a name with tags, each of which points at a version. An untagged version
 * is kept for as long as a snapshot needs it or something, such as a sandbox, holds a reference to
 * it.
 *
 * A SCOPE is a tenant, or NULL for the operator. A REFERENCE is NAME, NAME:TAG or a version's id.
 * The operator can reach every version by its id, but only its own templates by name. A tenant
 * finds its own, then the versions that the operator has shared, and then the built-in ones. Each
 * Template that is returned is a new reference.
 */
#pragma once

#include "daemon/service/event/events.h"
#include "daemon/service/template/template.h"
#include "daemon/store/template-rows.h"

enum {
    MAX_TAGS_PER_TENANT = 1000
};

typedef struct Templates Templates;

/* Each of these directories has a folder for each built-in template. */
typedef struct {
    const char *built[3]; /* up to a NULL. The first that has a name counts */
    const char *recipes;  /* rootfs/, which says what could be built */
} BuiltInPaths;

/* Removes the images that nothing owns. */
Templates *templates_open(const BuiltInPaths *paths, Store *store, const char *state_dir,
                          Events *events, GError **error);

/* Fails with ERROR_NOT_FOUND, whatever is wrong with REFERENCE. */
Template *templates_find(Templates *templates, const char *scope, const char *reference,
                         GError **error);

/* Returns the shared version that NAME or NAME:TAG stands for, or NULL. */
Template *templates_find_shared(Templates *templates, const char *reference);

/* Returns the template that a sandbox's or snapshot's row names, or NULL if this host lacks it. */
Template *templates_find_version(Templates *templates, const char *name, const char *version);

/* An array that holds a reference to each version, untagged ones too: first the built-in ones, and
 * then by tenant, name and age. */
GPtrArray *templates_list(Templates *templates, const char *scope);

/* The same, with the shared versions that have a tag. For a tenant it is by name, and within one
 * name the tenant's own come last. */
GPtrArray *templates_list_usable(Templates *templates, const char *scope);

/* The same for the built-in templates that this host has not built. They have no image. */
GPtrArray *templates_list_missing(Templates *templates);

/* Makes PROBLEM, unless it is NULL, the error for each of those that would run a machine, since
 * installing it would not help. Call it before any lookup. It borrows the text. */
void templates_refuse_machines(Templates *templates, const char *problem);

/* Fails if REFERENCE names one of those, and says how to install it. */
bool templates_check_installed(Templates *templates, const char *reference, GError **error);

/* An array that owns the TagRows that point at TEMPLATE. */
GPtrArray *templates_tags_of(Templates *templates, const Template *template);

/* Does images_fetch() for the template's image, which may take a minute at its first use. */
bool templates_fetch_image(const Templates *templates, const Template *template, int64_t reserve,
                           GError **error);

/* The erofs file, which must have been fetched and must not be changed. The caller frees the path.
 */
char *templates_image_path(const Templates *templates, const Template *template);
int64_t templates_image_bytes(const Templates *templates, const Template *template);

/* Returns the size of the tenant's images, counting a shared image once. */
int64_t templates_stored_bytes(Templates *templates, const char *tenant);

/* Checks that the tenant may give a template this NAME or NAME:TAG. Call it before a long build. */
bool templates_check_name(Templates *templates, const char *scope, const char *reference,
                          GError **error);

/* Checks that neither REFERENCE nor one of TAGS, which may be NULL, stands for a shared version
 * that SCOPE owns. Moving such a tag to a version that is not shared would take it from the
 * tenants. */
bool templates_check_stays_shared(Templates *templates, const char *scope, const char *reference,
                                  const char *const *tags, GError **error);

/*
 * Adds an untagged version. The file at IMAGE_PATH is linked or copied. If NAME already has a
 * version with the same file and description, returns that version.
 */
Template *templates_add(Templates *templates, const char *scope, const char *name, bool is_shared,
                        const char *image_path, json_object *description, GError **error);

/* Marks a version from templates_add() as known to start, so that it can be tagged. */
void templates_mark_verified(Templates *templates, const Template *template);

/* Checks the number and the spelling of TAGS, which may be NULL. */
bool templates_check_tags(const char *const *tags, GError **error);

/* Points TAGS at TEMPLATE atomically. BUILD, which may be NULL, is the build that sets them. */
bool templates_tag(Templates *templates, const Actor *actor, const char *scope, Template *template,
                   const char *const *tags, const char *build, GError **error);

/* Removes the tag of NAME:TAG, or all the tags of a NAME or of a version. */
bool templates_remove(Templates *templates, const Actor *actor, const char *scope,
                      const char *reference, GError **error);

/* CHANGED(context) is called after tags have changed, with no lock held. Set it before serving. */
void templates_watch(Templates *templates, void (*changed)(void *context), void *context);

/* Reads the built-in templates again; call it every few seconds. Returns NULL if they are as at the
 * last call. Otherwise returns an array of those that have been replaced or removed. */
GPtrArray *templates_refresh(Templates *templates);

/* Removes the versions and the replaced built-in templates that nothing needs, and returns them in
 * an array. */
GPtrArray *templates_collect(Templates *templates);

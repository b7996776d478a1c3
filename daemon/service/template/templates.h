/*
 * The catalogue: the built-in templates, which all may use, and each tenant's own. Any thread may
 * call.
 *
 * A tenant's template is a name with tags, each of which points at a version. A version without a
 * tag lasts for as long as a reference, such as a sandbox's, or a snapshot needs it.
 *
 * A SCOPE is a tenant, or NULL for the operator. A REFERENCE is NAME, NAME:TAG or a version's id.
 * The operator's scope has every version, but only the names of its own. Each Template that is
 * returned is a new reference.
 */
#pragma once

#include "daemon/runtime/vm/qemu/hypervisor.h"
#include "daemon/service/event/events.h"
#include "daemon/service/template/template.h"
#include "daemon/store/template-rows.h"

enum {
    MAX_TAGS_PER_TENANT = 1000
};

typedef struct Templates Templates;

/* The built-in templates are those beneath DIRECTORY. Removes the images that nothing owns. */
Templates *templates_open(const char *directory, Store *store, Hypervisor *hypervisor,
                          Events *events, GError **error);
void templates_close(Templates *templates);

/* Fails with ERROR_NOT_FOUND, whatever is wrong with REFERENCE. */
Template *templates_find(Templates *templates, const char *scope, const char *reference,
                         GError **error);

/* What a sandbox's or snapshot's row names, or NULL if this host does not have it. */
Template *templates_find_version(Templates *templates, const char *name, const char *version);

/* An array that holds a reference to each version, untagged ones too: first the built-in ones, and
 * then by tenant, name and age. */
GPtrArray *templates_list(Templates *templates, const char *scope);

/* An array that owns the TagRows that point at TEMPLATE. */
GPtrArray *templates_tags_of(Templates *templates, const Template *template);

/* The erofs file, which must not be changed. The caller frees the path. */
char *templates_image_path(const Templates *templates, const Template *template);
int64_t templates_image_bytes(const Templates *templates, const Template *template);

/* The tenant's images, each once. */
int64_t templates_stored_bytes(Templates *templates, const char *tenant);

/* Whether the tenant could give a template this NAME or NAME:TAG. Ask before a long build. */
bool templates_check_name(Templates *templates, const char *scope, const char *reference,
                          GError **error);

/*
 * Adds a version without a tag: see sandboxes_publish_template(). The file at IMAGE_PATH is linked
 * or copied. If that very file and the same description are a version of NAME already, returns it.
 */
Template *templates_add(Templates *templates, const char *scope, const char *name,
                        const char *image_path, json_object *description, GError **error);

/* Lets a version that templates_add() returned be tagged. */
void templates_mark_verified(Templates *templates, const Template *template);

/* Checks the number and the spelling of TAGS, which may be NULL. */
bool templates_check_tags(const char *const *tags, GError **error);

/* Points all of TAGS at TEMPLATE, or none. BUILD, which may be NULL, is the build that asks. */
bool templates_tag(Templates *templates, const Actor *actor, Template *template,
                   const char *const *tags, const char *build, GError **error);

/* Removes the tag of NAME:TAG, or all the tags of a NAME or of a version. */
bool templates_remove(Templates *templates, const Actor *actor, const char *scope,
                      const char *reference, GError **error);

/* CHANGED(context) is called after tags have changed, with no lock held. Set it before serving. */
void templates_watch(Templates *templates, void (*changed)(void *context), void *context);

/* Removes the versions that nothing needs, and returns an array that holds them. */
GPtrArray *templates_collect(Templates *templates);

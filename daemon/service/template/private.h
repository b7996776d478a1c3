/*
 * What the files in this directory share.
 *
 * A version's image is stored before its row, and its row before any tag. So a crash can leave only
 * an image without a row or a version without a tag, and both are collected.
 */
#pragma once

#include "daemon/service/template/reference.h"
#include "daemon/service/template/templates.h"
#include "daemon/store/images.h"

typedef struct {
    Template *template;
    GPtrArray *tags; /* of TagRow */
    bool verified;   /* known to start; after a restart, only a tag shows that */
} Version;

typedef struct BuiltInWatch BuiltInWatch;

struct Templates {
    Store *store;
    char *images_dir, *recipes_dir;
    const char *no_machines; /* why the host runs none, or NULL */
    Events *events;
    BuiltInWatch *watch;
    void (*changed)(void *context);
    void *context;

    GMutex lock;          /* held while the store changes too, so that the two agree */
    GHashTable *versions; /* by id */
    GPtrArray *built_in;  /* by name */
};

/* built-in.c */

/* NAME may be an alias. The result, or NULL, is borrowed from LIST. */
Template *built_in_find(const GPtrArray *list, const char *name);

/* Makes a template from the template.json in FOLDER. It has no image. */
Template *built_in_read(const char *folder, const char *name, GError **error);

/* For templates_open(): sets `watch` and `built_in`, and hands over an image of an earlier build.
 */
void built_in_open(Templates *templates, const char *const *directories);
void built_in_remove_later(Templates *templates, const char *image);

/* Call these without the lock. The first makes `built_in` current, and costs a stat() if it is. The
 * second moves the replaced templates that nothing holds to COLLECTED. */
void built_in_update(Templates *templates);
void built_in_collect(Templates *templates, GPtrArray *collected);

/* recipes.c: as templates_list_missing() and templates_check_installed(), with the lock held. */

GPtrArray *recipes_list_missing(const Templates *templates);
bool recipes_check_installed(const Templates *templates, const char *name, GError **error);

/* templates.c: these need the lock, and their results are borrowed. */

Version *templates_insert(Templates *templates, const VersionRow *row);
Version *templates_with_id(Templates *templates, const char *scope, const char *id);

/* Returns the Versions that belong to TENANT and have NAME. Either may be NULL to match all. The
 * caller frees the array. */
GPtrArray *templates_select(Templates *templates, const char *tenant, const char *name);

/* The same for those that are shared and have a tag. */
GPtrArray *templates_select_shared(Templates *templates, const char *name);

/* The last of VERSIONS that has TAG, or NULL. */
Template *templates_with_tag(const GPtrArray *versions, const char *tag);

/* tags.c: TAG may be NULL. */

void templates_emit(Templates *templates, const Actor *actor, const char *type,
                    const Template *template, const char *tag);

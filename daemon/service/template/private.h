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

struct Templates {
    Store *store;
    char *images_dir;
    Events *events;
    GPtrArray *built_in; /* never changes */
    void (*changed)(void *context);
    void *context;

    GMutex lock;          /* held while the store changes too, so that the two agree */
    GHashTable *versions; /* by id */
};

/* built-in.c */

GPtrArray *built_in_load(const char *directory, const char *images_dir, GError **error);

/* NAME may be an alias. The result, or NULL, is borrowed. */
Template *built_in_find(const GPtrArray *built_in, const char *name);

/* templates.c: these need the lock, and their results are borrowed. */

Version *templates_insert(Templates *templates, const VersionRow *row);
Version *templates_with_id(Templates *templates, const char *scope, const char *id);

/* Returns the Versions that belong to TENANT and have NAME. Either may be NULL to match all. The
 * caller frees the array. */
GPtrArray *templates_select(Templates *templates, const char *tenant, const char *name);

/* tags.c: TAG may be NULL. */

void templates_emit(Templates *templates, const Actor *actor, const char *type,
                    const Template *template, const char *tag);

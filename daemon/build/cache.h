/*
 * What builds keep for later ones: files, which are opaque, and small notes. Each tenant has its
 * own, so whatever a guest sends can mislead only its own tenant. The least recently used go first.
 *
 * A build takes a hard link to each file that it needs, so nothing that goes is missed. Any thread
 * may call. A TENANT of NULL or "" is the operator.
 */
#pragma once

#include "common/errors.h"
#include "common/message.h"

typedef struct Cache Cache;

Cache *cache_new(const char *directory, int64_t bytes_per_tenant);

/* A hash of the texts up to the NULL, to name a note. The caller frees it. */
char *cache_key(const char *first, ...) G_GNUC_NULL_TERMINATED;

/* Adds the file DIRECTORY/NAME under NAME, once it is on disk. */
bool cache_keep(Cache *cache, const char *tenant, const char *directory, const char *name,
                GError **error);

/* Whether there is such a file. If so, it is linked into DIRECTORY unless that is NULL. */
bool cache_take(Cache *cache, const char *tenant, const char *name, const char *directory);

bool cache_note(Cache *cache, const char *tenant, const char *key, json_object *note,
                GError **error);

/* A new object, or NULL. */
json_object *cache_recall(Cache *cache, const char *tenant, const char *key);

int64_t cache_bytes(Cache *cache, const char *tenant);
void cache_clear(Cache *cache, const char *tenant);

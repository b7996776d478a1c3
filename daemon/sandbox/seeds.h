/*
 * Seeds: the snapshots that new sandboxes grow from. A template is booted, warmed and saved once
 * for each shape. Seeds are a cache: one that is missing or unusable is made again. Any thread may
 * call.
 */
#pragma once

#include "daemon/sandbox/instance.h"
#include "daemon/template/templates.h"

typedef struct Seeds Seeds;

Seeds *seeds_new(Hypervisor *hypervisor, int64_t patience_ms, GError **error);

/* Starts a guest of that template and shape, with the identity ID. */
bool seeds_grow(Seeds *seeds, const Template *template, const Shape *shape, const char *id,
                Instance *instance, GError **error);

/* Whether SNAPSHOT is a seed. */
bool seeds_include(const char *snapshot);

/* Whether SNAPSHOT is a seed that one of the present templates would use. */
bool seeds_want(const Seeds *seeds, const Templates *templates, const char *snapshot);

/* The templates: images that sandboxes start from. Read-only once loaded, so any thread may call.
 */
#pragma once

#include "daemon/vm/hypervisor.h"

typedef struct {
    char *name;
    char *image;
    char *description; /* the text of its template.json; see rootfs/README.md */
} Template;

typedef struct Templates Templates;

/* Loads every template beneath DIRECTORY, and takes its image into the state directory. */
Templates *templates_load(const char *directory, Hypervisor *hypervisor, GError **error);

/* By name. The array and its Templates stay the catalogue's. */
const GPtrArray *templates_list(const Templates *templates);

/* NAME may be one of its aliases. */
const Template *templates_find(const Templates *templates, const char *name, GError **error);

/* Its description, parsed afresh for the calling thread. */
json_object *template_describe(const Template *template);

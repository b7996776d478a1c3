/* What a tsconfig.json says about where imports lead. */
#pragma once

#include "cli/gather/selection.h"

/* Any member may be NULL. Those that are no Places last as long as the selection. */
typedef struct {
    json_object *paths;
    Place *paths_folder; /* of the file that has `paths` */
    Place *base_url;
    const char *jsx_import_source;
} Tsconfig;

/* Selects and reads the one that applies to the files in FOLDER, and those that it extends. */
Tsconfig tsconfig_add(Selection *selection, const Place *folder);
void tsconfig_clear(Tsconfig *tsconfig);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Tsconfig, tsconfig_clear)

/* Selects the file that `paths` or `baseUrl` gives SPECIFIER. Returns whether there is one. */
bool tsconfig_add_import(const Tsconfig *tsconfig, Selection *selection, const char *specifier);

/*
 * The files that have been chosen for a program. Every one passes through selection_add(), which
 * asks the project first.
 *
 * A program has no links, so a file's name in it may differ from its path on disk: a package that
 * pnpm has linked is named as if npm had installed it.
 */
#pragma once

#include "cli/gather/project.h"
#include "common/errors.h"
#include "common/message.h"

/* A file or a folder, which need not exist. */
typedef struct {
    char *path; /* on disk, absolute */
    char *name; /* in the program: "" for its root, and beginning with ".." outside it */
} Place;

Place *place_new(const char *path, const char *name);
Place *place_join(const Place *folder, const char *relative);

/* NULL for the program's root. */
Place *place_parent(const Place *place);
void place_free(Place *place);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Place, place_free)

/* Through how many node_modules its name leads. */
unsigned place_depth(const Place *place);

typedef struct {
    const Project *project;
    GTree *files;         /* GBytes by name */
    GSequence *unscanned; /* Places of code, with real paths, by their depth */
    GHashTable *settings; /* json_objects by name */
    GHashTable *packages; /* the real path of each package's folder, by name */
    GHashTable *refused;  /* the names that the user has been told about */
    size_t bytes;
    GError *failure; /* after which nothing more is added */
} Selection;

Selection selection_new(const Project *project);
void selection_clear(Selection *selection);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Selection, selection_clear)

/* Returns whether there is such a file, even if it may not be sent. */
bool selection_add(Selection *selection, const Place *file);

/* Adds a file that the user has named, without asking the project. Its path is real. */
void selection_add_named(Selection *selection, const Place *file);

/* Adds a file of JSON, which may have comments, and returns its object, borrowed, or NULL. */
json_object *selection_add_settings(Selection *selection, const Place *file);

/* The same for the nearest file NAME in FOLDER or above it, whose folder is put in *FOUND. */
json_object *selection_add_nearest(Selection *selection, const Place *folder, const char *name,
                                   Place **found);

/* Takes the next file of code that has not been scanned, or returns NULL. */
Place *selection_next(Selection *selection);

/* The object in TEXT, which may have comments and trailing commas, or NULL. */
json_object *settings_parse(GBytes *text);

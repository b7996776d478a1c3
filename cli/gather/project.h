/*
 * The folder that a program belongs to. The program may be code that nobody has read, and the
 * daemon may be somebody else's, so this decides which files its imports can have sent.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

enum {
    MAX_SETTINGS_BYTES = 1024 * 1024
};

typedef struct {
    char *root; /* a real path */
    enum {
        ROOT_OWN,
        ROOT_PUBLIC, /* such as /tmp: only the files directly in it belong to the program */
        ROOT_HOME,   /* or a folder above it: of those, only code does */
    } kind;
} Project;

/* That of the real path DIRECTORY: the monorepo around it, or else the nearest folder with a
 * package.json or the like, or else DIRECTORY itself. */
Project project_around(const char *directory);
void project_clear(Project *project);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Project, project_clear)

/* Why the file at the real path PATH may not be sent, as the end of a sentence, or NULL. */
const char *project_objection(const Project *project, const char *path);

/* The part of PATH beneath DIRECTORY, or NULL. Both are absolute. */
const char *path_beneath(const char *directory, const char *path);

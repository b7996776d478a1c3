/* The members of a request that give a program for an isolate. */
#pragma once

#include "daemon/front/context.h"
#include "daemon/service/bundle/bundle.h"

/* It has exactly one of `code`, `files` and `archive`. */
typedef struct {
    const char *code;    /* the text of its only file */
    json_object *files;  /* by name: a text, or {"base64": TEXT} */
    const char *archive; /* the digest of a tar archive from POST /v1/archives */
    const char *entry;   /* the main file's name */
} Program;

/* The rows for a table of STRUCT, which has a Program called `program`. */
#define PROGRAM_FIELDS(struct_)                                                                  \
    {FIELD("code", TEXT, struct_, program.code)}, {FIELD("files", ANY, struct_, program.files)}, \
        {FIELD("archive", TEXT, struct_, program.archive)},                                      \
    {                                                                                            \
        FIELD("entry", TEXT, struct_, program.entry)                                             \
    }

/* Finds a request that gives none, or several. */
bool program_check(const Program *program, GError **error);

/* The name of its entry, for events. */
const char *program_name(const Program *program);

/* Bundles it for the context's scope. It fails as bundler_build() does. */
Bundle *program_bundle(Context *context, const Program *program, GError **error);

/* The bytes of a member that is a text or {"base64": TEXT}, or else NULL. */
GBytes *program_content_of(json_object *file);

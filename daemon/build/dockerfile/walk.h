/*
 * The walk through a plan. It applies every instruction that needs no guest, and hands out the
 * rest as steps with nothing left to expand. Stages that the target does not need are passed by.
 *
 *   while (walk_next(walk, &step, error) && step)
 *       do the step; after a STEP_FROM of ORIGIN_IMAGE, call walk_inherit()
 *
 * A configuration is the member "config" of an OCI image's configuration: Env, User, WorkingDir,
 * Cmd, Entrypoint, Shell, ExposedPorts and Labels. A walk belongs to one thread.
 */
#pragma once

#include "daemon/build/dockerfile/plan.h"

#include <json-c/json.h>

typedef enum {
    ORIGIN_CONTEXT, /* COPY and ADD only */
    ORIGIN_SCRATCH,
    ORIGIN_STAGE, /* one that this walk has finished */
    ORIGIN_IMAGE, /* a template, or else a registry's image */
} OriginKind;

typedef struct {
    OriginKind kind;
    unsigned stage; /* ORIGIN_STAGE */
    char *name;     /* ORIGIN_IMAGE; with ORIGIN_CONTEXT, Instruction.context */
} Origin;

typedef enum {
    STEP_FROM,      /* begins a stage with the files of `origin` */
    STEP_RUN,       /* runs `argv` */
    STEP_COPY,      /* COPY and ADD */
    STEP_DIRECTORY, /* makes `directory` and its parents where missing, owned by `user` */
    STEP_SETTING,   /* is already applied, and only to be logged */
} StepKind;

typedef struct {
    StepKind kind;
    const Instruction *instruction; /* for its line, text, note, `uncached` and `offline` */
    unsigned number, total;         /* from 1, for progress */
    unsigned stage;                 /* from 0, in the plan's order */
    /* A hash of all below. With the files before the step and those that it copies, it decides
     * the files after it. */
    char *digest;

    Origin origin;   /* FROM, COPY */
    char *user;      /* RUN, DIRECTORY: USER or USER:GROUP, by name or number; "root" by default */
    char *directory; /* RUN, DIRECTORY: absolute */

    GStrv argv;
    GStrv env;    /* NAME=VALUE: all of the command's variables, but HOME unless the plan sets it */
    char *script; /* if set, the content of an executable file at argv[0], for this step alone */

    GStrv sources;        /* patterns with * ? [ ], relative to the origin's root, without ".." */
    GStrv urls;           /* ADD: to download, never to unpack */
    GPtrArray *documents; /* of Document: files to write, of mode 644 by default */
    char *destination;    /* absolute; ends in a slash if it has to be a directory */
    char *owner;          /* as `user`; NULL is root from the context, and unchanged otherwise */
    int mode;             /* -1 leaves it */
    bool unpack;          /* ADD: a source that is a tar archive is unpacked */
    char *checksum;       /* ADD: the SHA-256 that the one URL's content must have, in hex */
} Step;

typedef struct Walk Walk;

/* TARGET names the stage to end with, NULL being the last. ARGUMENTS, which may be NULL, are
 * NAME=VALUE for ARG. PLAN must outlive the walk. Fails at once for the mistakes that no image can
 * mend, whichever step has them. */
Walk *walk_new(const Plan *plan, const char *target, const char *const *arguments, GError **error);
void walk_free(Walk *walk);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Walk, walk_free)

/* Sets *STEP, which lasts until the next call, or to NULL after the last. Errors name the line. */
bool walk_next(Walk *walk, const Step **step, GError **error);

/* Starts the current stage from its base's CONFIGURATION, which may be NULL and is not kept. */
bool walk_inherit(Walk *walk, json_object *configuration, GError **error);

/* The current stage's configuration, for the caller to put. After the last step, the target's. */
json_object *walk_configuration(const Walk *walk);

/* The names among ARGUMENTS that no ARG of the plan declares, for the caller to free. */
GStrv walk_unused_arguments(const Walk *walk);

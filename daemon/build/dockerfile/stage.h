/* What a stage's instructions have set so far: its configuration, and its build arguments. */
#pragma once

#include "daemon/build/dockerfile/expand.h"
#include "daemon/build/dockerfile/plan.h"

#define STAGE_PLATFORM "linux/amd64"

typedef struct Stage Stage;

struct Stage {
    Scope scope;
    json_object *given;   /* the build's arguments by name; borrowed */
    const Stage *outside; /* holds the ARGs before the first FROM; NULL in that one itself */
    json_object *labels, *ports;
    char *user, *directory; /* NULL until set */
    GStrv shell, cmd, entrypoint;
    bool cmd_is_own; /* rather than its base's */
};

/* The one outside all stages, which knows the platform's arguments. ALLOWANCE is a Scope's. */
Stage *stage_new_outside(json_object *given, char escape, size_t *allowance);
Stage *stage_new(const Stage *outside);
void stage_free(Stage *stage);

/* Takes over an image's configuration (walk.h), or all that an earlier stage has set. */
bool stage_inherit(Stage *stage, json_object *configuration, GError **error);
bool stage_continue(Stage *stage, const Stage *base, GError **error);

json_object *stage_configuration(const Stage *stage);

/* For every keyword but FROM, RUN, COPY and ADD. */
bool stage_apply(Stage *stage, const Instruction *instruction, GError **error);

/* Sets NAME in TABLE, which is one of the stage's, out of the allowance. */
bool stage_put(Stage *stage, json_object *table, const char *name, const char *value,
               GError **error);

/* The caller frees what the rest return. WORD is one of INSTRUCTION's. */
char *stage_expand(const Stage *stage, const Instruction *instruction, const char *word,
                   GError **error);

/* PATH, clean and absolute, from DIRECTORY or if that is NULL from the root. Whatever leads above
 * the root stops at it. */
char *path_beneath_root(const char *directory, const char *path);

/* The program and arguments that a RUN, CMD or ENTRYPOINT stands for. */
GStrv stage_command(const Stage *stage, const Instruction *instruction);

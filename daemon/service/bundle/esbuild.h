/*
 * One run of esbuild in its jail. It gets the program's files as one zip archive, into which it can
 * look as into a folder. So nothing is unpacked, and no name of a tenant's becomes a path.
 */
#pragma once

#include "daemon/privsep/privileged.h"
#include "daemon/service/bundle/sources.h"

/* Where esbuild finds the sources, from its working directory. */
#define ESBUILD_SOURCES "program.zip/"

enum {
    ESBUILD_MAX_OUTPUT_BYTES = 64 * 1024 * 1024
};

typedef struct {
    const char *const *arguments;
    const Sources *sources; /* or NULL */
    const char *input;      /* its standard input, or NULL */
    int cancel_fd;
} EsbuildJob;

/* Returns the code, and its source map in *MAP. The caller frees both. ESBUILD_SOURCES is taken
 * out of the names in the map and in an error. */
char *esbuild_run(Privileged *privileged, const EsbuildJob *job, char **map, GError **error);

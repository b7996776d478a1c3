/*
 * Finds what a file of JavaScript or TypeScript may import. It does not parse the file, since only
 * esbuild can: it finds every import, and sometimes text that only looks like one.
 */
#pragma once

#include <glib.h>

typedef enum {
    IMPORT_MODULE,
    IMPORT_REQUIRE,
    IMPORT_PATTERN, /* a relative path that is computed. Each * stands for an unknown part */
    IMPORT_JSX,     /* the package that a @jsxImportSource comment names */
} ImportKind;

typedef void ImportVisitor(const char *specifier, ImportKind kind, void *context);

void imports_scan(GBytes *code, ImportVisitor *visit, void *context);

/* xterm.js, read from where Debian's package node-xterm has it. The caller frees each result. */
#pragma once

#include "common/errors.h"

/*
 * The package has CommonJS modules, which a browser cannot load without eval(). This is one ES
 * module whose default export has each of them as a function, by its path less ".js". See
 * dashboard/commonjs.js for the other half.
 */
char *xterm_script(GError **error);

char *xterm_style(GError **error);

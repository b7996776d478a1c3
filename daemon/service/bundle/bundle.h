/*
 * A program for an isolate, with all that it imports. It never changes, so any thread that holds a
 * reference may read it. Workers store theirs, so its format is stored data.
 *
 * It is the text of a JSON object:
 *
 *   format   1
 *   entry    the name of the user's main file
 *   code     one module, ES or CommonJS. It imports only the engine's modules, and those of `wasm`
 *   map      its source map as text, without the sources' contents; absent if `code` is the entry's
 *   wasm     each Wasm module in base64, by the specifier under which `code` imports it
 *
 * A bundle whose entry is a Wasm module has no `code`.
 */
#pragma once

#include <glib.h>

typedef GBytes Bundle;

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Bundle, g_bytes_unref)

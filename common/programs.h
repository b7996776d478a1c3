/* What the client and the daemon agree on about a program for an isolate. */
#pragma once

#include "common/errors.h"

#include <string.h>

#define ISOLATE_TEMPLATE "isolate"

enum {
    PROGRAM_MAX_FILES = 20000,
    PROGRAM_MAX_BYTES = 64 * 1024 * 1024,
};

/* The kinds of file that it can import, by extension. Any of the first three can be its entry. */
#define JAVASCRIPT_EXTENSIONS ".js", ".mjs", ".cjs"
#define COMPILED_EXTENSIONS ".ts", ".mts", ".cts", ".tsx", ".jsx"
#define WASM_EXTENSION ".wasm"
#define JSON_EXTENSION ".json"
#define TEXT_EXTENSIONS ".txt", ".html", ".css", ".svg", ".md", ".csv", ".sql"
#define BINARY_EXTENSION ".bin"

/* The conditions that choose among a package's `exports`, besides import, require and default. */
#define EXPORT_CONDITIONS "workerd", "worker", "browser"

/* Node's modules that need no "node:" before them. Each name covers what lies beneath it. */
#define BUILT_IN_MODULES                                                                       \
    "assert", "async_hooks", "buffer", "child_process", "cluster", "console", "constants",     \
        "crypto", "dgram", "diagnostics_channel", "dns", "domain", "events", "fs", "http",     \
        "http2", "https", "inspector", "module", "net", "os", "path", "perf_hooks", "process", \
        "punycode", "querystring", "readline", "repl", "stream", "string_decoder", "sys",      \
        "timers", "tls", "trace_events", "tty", "url", "util", "v8", "vm", "wasi",             \
        "worker_threads", "zlib"

/* Whether the file NAME has one of the extensions that follow. */
#define HAS_EXTENSION(name, ...) \
    g_strv_contains((const char *const[]){__VA_ARGS__, NULL}, strrchr((name), '.') ?: "")

static inline bool program_check_entry(const char *name, GError **error)
{
    return HAS_EXTENSION(name, JAVASCRIPT_EXTENSIONS, COMPILED_EXTENSIONS, WASM_EXTENSION) ||
           fail(error, ERROR_INVALID,
                "an isolate cannot run %.200s: it runs .js .mjs .cjs .ts .mts .cts .tsx .jsx and "
                ".wasm files. Use a machine, such as the template base, for other languages",
                name);
}

static inline bool program_check_size(size_t files, size_t bytes, GError **error)
{
    return (files <= PROGRAM_MAX_FILES && bytes <= PROGRAM_MAX_BYTES) ||
           fail(error, ERROR_TOO_LARGE, "a program may have at most %d files, and %d MB in all",
                PROGRAM_MAX_FILES, PROGRAM_MAX_BYTES >> 20);
}

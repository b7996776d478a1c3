/*
 * An HTTP request as rules see it, and the methods and paths that they match it with.
 *
 * Servers disagree on what a path means: on upper and lower case, %2F, backslashes, empty segments
 * and ;parameters. So every path has a literal and a lenient reading. A rule that allows must match
 * in both, and a rule that denies in either.
 */
#pragma once

#include "common/errors.h"

#include <stdint.h>

enum {
    READING_LITERAL,
    READING_LENIENT,
    READING_COUNT,
};

typedef struct {
    const char *method, *path; /* the path has no query */
    bool is_ambiguous;         /* a server could take it to be for quite another path */
    bool overrides_method;     /* or to have another method */
} RequestLine;

/* PATH as it may go into events and errors: short, in ASCII, and without ;parameters, which can
 * hold a session's token as a query can. The caller frees it. */
char *request_path_for_display(const char *path);

typedef struct {
    uint32_t method;
    GStrv segments[READING_COUNT]; /* NULL if it is ambiguous */
} OutboundRequest;

OutboundRequest outbound_request_parse(RequestLine line);
void outbound_request_clear(OutboundRequest *request);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(OutboundRequest, outbound_request_clear)

typedef struct {
    uint32_t methods;
    GStrv segments[READING_COUNT]; /* with which a path must start */
} RequestPattern;

/* Whether TEXT is methods such as GET|POST, in any case. */
bool request_pattern_is_methods(const char *text);

/* METHODS or PATH is NULL for any. GET includes HEAD. PATH stands for those beneath it too, and a *
 * in it for any text within one segment. */
bool request_pattern_parse(const char *methods, const char *path, RequestPattern *pattern,
                           GError **error);
void request_pattern_clear(RequestPattern *pattern);

bool request_pattern_must_match(const RequestPattern *pattern, const OutboundRequest *request);
bool request_pattern_may_match(const RequestPattern *pattern, const OutboundRequest *request);

/* The methods for which OUTER matches every path that INNER does. */
uint32_t request_pattern_covered_methods(const RequestPattern *outer, const RequestPattern *inner);

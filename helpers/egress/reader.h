/* Reads HTTP/1 messages from a source of bytes. The only code that knows http-parser. */
#pragma once

#include "common/bytes.h"

#include <stdint.h>

typedef struct {
    GString *name, *value;
} Header;

typedef struct {
    const char *method; /* of a request */
    unsigned status;    /* of a reply */
    GString *text;      /* a request's target, or a reply's reason */
    GArray *headers;    /* of Header: each name a token, and no value with a control character */

    bool is_old; /* HTTP/1.0 */
    bool keeps_alive;
    bool wants_websocket;
    enum {
        BODY_NONE,
        BODY_COUNTED,
        BODY_CHUNKED,
        BODY_UNTIL_CLOSE,
    } body;
    uint64_t length; /* of a counted body */
} Head;

void head_free(Head *head);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Head, head_free)

/* The values of the headers of that name, joined by ", ", or NULL. The caller frees them. */
char *head_values(const Head *head, const char *name);

/* Whether HEADER has one of NAMES, which end in NULL. To many servers '_' is '-', and so it is
 * here. */
bool header_is_among(const Header *header, const char *const *names);

/* What is not HTTP fails with ERROR_INVALID. */
typedef struct Reader Reader;

Reader *reader_of_requests(ByteSource source, void *context);
Reader *reader_of_replies(ByteSource source, void *context);
void reader_free(Reader *reader);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Reader, reader_free)

/* Waits for the next bytes. Returns their count, 0 at the end, or -1. */
gssize reader_await(Reader *reader, GError **error);

/* These two take turns. ANSWERS_HEAD is for the reply to a HEAD request. */
Head *reader_head(Reader *reader, bool answers_head, GError **error);
bool reader_body(Reader *reader, ByteSink sink, void *context, GError **error);

/* How many of the bytes that the source has yielded are still to be parsed. */
size_t reader_unparsed(const Reader *reader);

/* After a switch of protocols: passes on all that is left, as it is. */
bool reader_rest(Reader *reader, ByteSink sink, void *context, GError **error);

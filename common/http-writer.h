/* Writes HTTP/1.1 messages anew, so that the next reader sees the framing that http-reader.h saw.
 */
#pragma once

#include "common/http-reader.h"

/* Appends a request's or a reply's head. The headers about one hop and about the body's framing are
 * written from HEAD's members. A body of unknown length becomes chunked. */
void http_append_head(GString *out, const HttpHead *head);

/* Appends a piece of the body that follows HEAD. A LENGTH of 0 ends the body. */
void http_append_body(GString *out, const HttpHead *head, const void *data, size_t length);

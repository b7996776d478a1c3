/*
 * An HTTP/1 reply from a server that is not trusted, read as it arrives. This is the only code that
 * knows http-parser. A reply holds its head, and one piece of its body at a time.
 */
#pragma once

#include "common/bytes.h"
#include "daemon/front/http/headers.h"

#include <stdint.h>

enum {
    REPLY_MAX_HEAD_BYTES = 32 * 1024, /* with those of the interim replies before it */
    REPLY_MAX_HEADERS = 256,
};

typedef struct {
    unsigned status; /* 101, or from 200 to 599 */
    Headers *headers;
    int64_t length; /* as announced, even where no body follows; or -1 */
} ReplyHead;

typedef struct Reply Reply;

/* Reads up to the end of the head, past any interim replies. TO_HEAD says that the request's method
 * was HEAD. What is wrong with the reply, here and later, is an ERROR_GUEST_FAILED. */
Reply *reply_open(ByteSource source, void *context, bool to_head, GError **error);
void reply_close(Reply *reply);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Reply, reply_close)

const ReplyHead *reply_head(const Reply *reply);

/* As a ByteSource, for the body without its framing. After a 101, that is all the source has left.
 */
gssize reply_read(Reply *reply, const void **data, GError **error);

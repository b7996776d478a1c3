/*
 * One request from the host, and the ways to answer it. It belongs to one thread. Sending waits for
 * as long as the host takes: the host ends a wait by closing the stream.
 */
#pragma once

#include "guest-agent/account.h"
#include "guest-agent/agent.h"
#include "guest-agent/failure.h"
#include "proto/link.h"

typedef struct {
    const Agent *agent;
    Stream *stream;
    json_object *message; /* its known members have the right types */
    Account account;      /* for an operation that takes `user` */
    char *path;           /* absolute, for an operation that takes `path` */
    bool acts_as_user;    /* its thread has that account's rights */
    Failure failure;
} Request;

/* Returns VALUE as a C string, or NULL if it is not a string or contains a zero byte. */
const char *request_text(json_object *value);

/* The member KEY as an absolute path, which the caller frees. */
int request_path(Request *request, const char *key, char **path);

/* Points DATA at the next bytes from the host, kept in RECORD. Returns their count, 0 after the
 * last, or a negative errno. */
ssize_t request_receive(Request *request, Record *record, const void **data);

/* Sends MESSAGE and releases it. */
int reply(Request *request, json_object *message);
int reply_empty(Request *request);
int reply_failure(Stream *stream, const Failure *failure);

/* An answer that is a list. Start from `auto_list List list = {.request = request}`. */
typedef struct {
    Request *request;
    json_object *items; /* not yet sent */
    size_t size;        /* of those, as text */
} List;

/* Takes ITEM, whose text is at most LIST_MAX_ITEM long. */
int list_add(List *list, json_object *item);
int list_finish(List *list);

enum {
    LIST_MAX_ITEM = LINK_MAX_MESSAGE - 64
};

static inline void list_clear(List *list)
{
    json_object_put(list->items);
}

#define auto_list __attribute__((cleanup(list_clear)))

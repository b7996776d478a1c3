/*
 * One page of a list that is ordered by time of creation. The token for the next page is the last
 * item's key in that order, so paging skips and repeats nothing while items come and go.
 */
#pragma once

#include "daemon/front/e2b/routes.h"

enum {
    PAGE_DEFAULT_ITEMS = 100
};

/* Start from PAGE_INIT, and let PAGE_FIELDS read a query into a member named `page`. */
typedef struct {
    int64_t limit;
    const char *token;
    enum {
        NEWEST_FIRST,
        OLDEST_FIRST,
    } order;
    GTree *items; /* by their keys */
} Page;

#define PAGE_INIT                   \
    {                               \
        .limit = PAGE_DEFAULT_ITEMS \
    }

#define PAGE_FIELDS(struct_)                                                   \
    {FIELD("limit", INT, struct_, page.limit), .least = 1, .most = INT32_MAX}, \
    {                                                                          \
        FIELD("nextToken", TEXT, struct_, page.token), .may_be_empty = true    \
    }

/* Checks what the query asked for. */
bool page_begin(Page *page, GError **error);

/* Takes ITEM. Items may come in any order. */
void page_offer(Page *page, int64_t created_at, const char *id, json_object *item);

/* Replies, and frees what page_begin() made. Returns true. */
bool page_reply(Page *page, Request *request);

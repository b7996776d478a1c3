/*
 * One line of a trail. It ends in `,"hash":"HEX"}`, where HEX is the SHA-256 of all that comes
 * before that comma, which includes the hash of the record before.
 */
#pragma once

#include "daemon/service/event/events.h"

enum {
    HASH_LENGTH = 64,
    RECORD_MAX_TEXT = 4096, /* a longer detail is cut */
};

/* A place in a chain. The one before the first record has the number 0, and no hash. */
typedef struct {
    int64_t seq;
    char hash[HASH_LENGTH + 1];
} ChainLink;

/* The line, with its end, that follows *LINK, which becomes its own. The caller frees it. */
char *record_make(const char *trail, const Event *event, int64_t time, ChainLink *link);

/* Whether LINE, without its end, is a record that matches its hash. */
bool record_check(const char *line, size_t length, ChainLink *own, ChainLink *previous);

bool chain_link_equal(const ChainLink *a, const ChainLink *b);

/* Of a parsed record, or 0. */
int64_t record_time(json_object *record);

/* Gives a parsed record a summary in place of its links in the chain, and returns it. */
json_object *record_as_event(json_object *record);

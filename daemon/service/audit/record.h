/*
 * A record is one line of a trail. It ends in `,"hash":"HEX"}`, where HEX is the SHA-256 of
 * everything before that comma, including the previous record's hash.
 */
#pragma once

#include "daemon/service/event/events.h"

enum {
    HASH_LENGTH = 64,
    RECORD_MAX_TEXT = 4096, /* a longer detail is cut */
};

/* A position in a chain. The position before the first record has the number 0 and no hash. */
typedef struct {
    int64_t seq;
    char hash[HASH_LENGTH + 1];
} ChainLink;

/* Formats the record that follows *LINK, with its newline, and advances *LINK to it. The caller
 * frees the line. */
char *record_make(const char *trail, const Event *event, int64_t time, ChainLink *link);

/* Whether LINE, without its newline, is a record that matches its hash. */
bool record_check(const char *line, size_t length, ChainLink *own, ChainLink *previous);

bool chain_link_equal(const ChainLink *a, const ChainLink *b);

/* Returns the time of a parsed record, or 0. */
int64_t record_time(json_object *record);

/* Replaces the chain members of a parsed record with a summary, and returns the record. */
json_object *record_as_event(json_object *record);

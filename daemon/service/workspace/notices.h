/* Collects the notices of a merge between versions until the merge is committed. */
#pragma once

#include "daemon/service/workspace/merge-versions.h"

/* It borrows `workspace` and `author`. */
typedef struct {
    Workspace *workspace;
    const Author *author;
    json_object *list;
} Notices;

Notices notices_new(Workspace *workspace, const Author *author);
void notices_clear(Notices *notices);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Notices, notices_clear)

/* A NoticeSink, whose context is the Notices. */
void notices_add(const Notice *notice, void *context);

/* Emits an event for each, and adds it to the array REPLY. */
void notices_report(const Notices *notices, json_object *reply);

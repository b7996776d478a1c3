/*
 * A build's sandbox, where hutch-builder does all that is done to files: guest-builder/README.md
 * has its operations. The sandbox is made when it is first needed, so a build that finds all in the
 * cache has none. It belongs to the build's thread.
 */
#pragma once

#include "daemon/build/private.h"
#include "helpers/guest-builder/places.h"

typedef struct Workshop Workshop;

Workshop *workshop_new(Build *build);

/* Removes the sandbox. */
void workshop_free(Workshop *workshop);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Workshop, workshop_free)

Build *workshop_build(const Workshop *workshop);

/* Says that requests may soon need LAYER. If that is large, and the sandbox is yet to be made, it
 * boots with the layer as its image, which is quicker than sending it. */
void workshop_expect(Workshop *workshop, const char *layer);

/* Writes a file in the guest: the one in the build's directory that is called NAME, or a text. */
bool workshop_send(Workshop *workshop, const char *name, const char *to, int64_t mode,
                   GError **error);
bool workshop_write(Workshop *workshop, const char *text, const char *to, GError **error);

/* Unpacks an archive of the build's into the tree of the same name, once. */
bool workshop_extract(Workshop *workshop, const char *archive, GError **error);

json_object *workshop_request(const char *op);
void workshop_set_texts(json_object *request, const char *key, char *const *texts);

/* Sends the request's `layers` where the guest lacks them, and performs it. Returns the answer,
 * which is hostile. What else the guest says goes to the log. */
json_object *workshop_do(Workshop *workshop, json_object *request, GError **error);

/* Fetches the LAYER that a request has made into the build's directory. */
bool workshop_seal(Workshop *workshop, const char *layer, GError **error);

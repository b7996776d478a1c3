/* A container image as a tree of files: an OCI layout, or what `docker save` writes. */
#pragma once

#include "helpers/guest-builder/job.h"

typedef struct {
    int tree;
    json_object *configuration;
    json_object *layers; /* an array of paths in the tree, the bottom one first */
} Layout;

void layout_clear(Layout *layout);

#define auto_layout __attribute__((cleanup(layout_clear)))

/* Reads the image in the directory LAYOUT->tree. It starts at the request's `manifest`, which is a
 * digest, if that is given. Otherwise the request's `name` chooses among several images. */
int layout_read(Job *job, Layout *layout);

/* Returns a descriptor. A file that is named by its digest is checked against that. */
int layout_open(Job *job, const Layout *layout, const char *path);

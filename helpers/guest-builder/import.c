/* Applies a container image's layers in order, to make a single layer. */
#include "helpers/guest-builder/changeset.h"
#include "helpers/guest-builder/layers.h"
#include "helpers/guest-builder/layout.h"

#include <fcntl.h>
#include <stdio.h>

static int apply_layer(Job *job, const Layout *layout, size_t index)
{
    const char *path = json_object_get_string(json_object_array_get_idx(layout->layers, index));
    auto_fd int fd = layout_open(job, layout, path ?: "of a layer");

    if (fd < 0)
        return fd;
    fprintf(stderr, "unpacking layer %zu of %zu\n", index + 1,
            json_object_array_length(layout->layers));
    return changeset_apply(job, fd);
}

int op_import(Job *job)
{
    char path[PATH_MAX];

    snprintf(path, sizeof path, BUILDER_TREES "/%s", job_text(job, "tree"));

    auto_layout Layout layout = {.tree = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC)};
    if (layout.tree < 0)
        return job_fail(job, "cannot open %s", path);

    int result = layout_read(job, &layout) ?: layers_enter_alone(job, job_text(job, "layer"));
    for (size_t i = 0; result == 0 && i < json_object_array_length(layout.layers); i++)
        result = apply_layer(job, &layout, i);
    json_object_object_add(
        job->answer, "config",
        json_object_get(message_member(layout.configuration, "config", json_type_object)));
    return result;
}

/*
 * The labels with which an image tells `hutch run FILE` how to run a file extension:
 *
 *   LABEL hutch.run.go="go run"
 *   LABEL hutch.run.r='["Rscript", "--vanilla"]'
 *
 * An empty value removes the extension.
 */
#pragma once

#include "common/errors.h"
#include "common/message.h"

/* Applies the runner labels in LABELS, which may be NULL, to FILES, the `files` member of a
 * template.json. */
bool runners_from_labels(json_object *labels, json_object *files, GError **error);

/* Checks one label as runners_from_labels() would. */
bool runners_check(const char *label, const char *value, GError **error);

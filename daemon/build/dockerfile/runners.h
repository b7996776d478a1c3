/*
 * The labels by which an image adds to the table behind `hutch run FILE`:
 *
 *   LABEL hutch.run.go="go run"
 *   LABEL hutch.run.r='["Rscript", "--vanilla"]'
 *
 * An empty value takes the extension out of the table.
 */
#pragma once

#include <glib.h>
#include <json-c/json.h>
#include <stdbool.h>

/* Applies those among LABELS, which may be NULL, to FILES, the member of a template.json. */
bool runners_from_labels(json_object *labels, json_object *files, GError **error);

/* Fails if runners_from_labels() would, for this one label. */
bool runners_check(const char *label, const char *value, GError **error);

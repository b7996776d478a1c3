/* How a call names a running command: by its pid, or by the tag that it was started with. */
#pragma once

#include "daemon/front/e2b/connect.h"

typedef struct {
    int64_t pid;
    const char *tag;
} Selector;

extern const Field selector_fields[];

#define FIELD_SELECTOR(struct_) \
    FIELD("process", OBJECT, struct_, process), .members = selector_fields, .required = true

/* Begins the session, and fills in the selector's pid. */
bool selector_resolve(Context *context, Selector *selector, GError **error);

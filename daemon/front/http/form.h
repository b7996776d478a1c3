/* A multipart/form-data body, read part by part as it arrives. */
#pragma once

#include "daemon/front/http/body.h"

typedef struct {
    /* Ends the part before, if any. FILE_NAME may be NULL. */
    bool (*begin_part)(const char *file_name, void *context, GError **error);
    ByteSink write;
    void *context;
} FormHandlers;

bool request_has_form(const Request *request);

/* Hands over the parts that are named FIELD, and skips the others. */
bool form_read(Request *request, Body *body, const char *field, const FormHandlers *handlers,
               GError **error);

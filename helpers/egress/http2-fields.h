/* Translates between HTTP/2's lists of fields and the heads that the rest of this program knows. */
#pragma once

#include "common/http-reader.h"

#include <nghttp2/nghttp2.h>

/* A list that is arriving. nghttp2 has checked each field, and at the end their combination. */
typedef struct {
    HttpHead *head;
    GString *cookies;
    size_t bytes; /* of all the stream's lists so far */
} FieldReader;

void field_reader_clear(FieldReader *reader);

/* Returns false once the stream has had too many fields, or too long ones. */
bool field_reader_add(FieldReader *reader, const char *name, const char *value);

/* Each returns the list, for the caller to free. :authority becomes a Host header. */
HttpHead *field_reader_take_head(FieldReader *reader, bool has_body, bool answers_head);
Headers *field_reader_take_trailers(FieldReader *reader);

/* Each returns an array of nghttp2_nv. SCHEME is for a request. */
GArray *fields_of_head(const HttpHead *head, const char *scheme);
GArray *fields_of_trailers(const Headers *trailers);

/* Identifiers: random, so they are unique across hosts and cannot be guessed. */
#pragma once

#include "common/errors.h"

enum {
    ID_LENGTH = 32
};

/* ID_LENGTH lower-case hexadecimal digits. The caller frees them. */
char *id_new(void);

/* Formats a UUID's 16 bytes as an id. */
char *id_of_uuid(const unsigned char uuid[16]);

/* Checks a name that a user chose. WHAT names the kind of object in the error. */
bool id_check_name(const char *what, const char *name, GError **error);

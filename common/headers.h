/* An HTTP message's headers, in their order. Names are compared without regard to case. */
#pragma once

#include "common/errors.h"

typedef struct {
    char *name, *value;
} Header;

/* An array of Header. */
typedef GArray Headers;

Headers *headers_new(void);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Headers, g_array_unref)

void headers_add(Headers *headers, const char *name, const char *value);

/* The first value of that name, or NULL. */
const char *headers_find(const Headers *headers, const char *name);

/* All the values of that name, joined by ", ", or NULL. The caller frees the result. */
char *headers_join(const Headers *headers, const char *name);

bool header_is(const Header *header, const char *name);

/* Whether the header has one of NAMES, which end in NULL. Many servers read '_' in a name as '-',
 * so this does too. */
bool header_is_among(const Header *header, const char *const *names);

/* Whether the first header of that name has WORD in its list of words between commas. */
bool headers_list(const Headers *headers, const char *name, const char *word);

/* INDEX is below the array's `len`. */
const Header *headers_at(const Headers *headers, guint index);

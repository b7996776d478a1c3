/* How users name a template: NAME[:TAG]. */
#pragma once

#include "common/errors.h"

#define DEFAULT_TAG "latest"
#define E2B_DEFAULT_TAG "default" /* an alias of DEFAULT_TAG */

typedef struct {
    char *name;
    char *tag; /* or NULL */
} TemplateReference;

/* Clear REFERENCE after a failure too. */
bool template_reference_parse(TemplateReference *reference, const char *text, GError **error);
void template_reference_clear(TemplateReference *reference);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(TemplateReference, template_reference_clear)

/* Returns the canonical spelling of TAG, borrowed, or NULL if it is not a valid tag. */
const char *template_check_tag(const char *tag, GError **error);

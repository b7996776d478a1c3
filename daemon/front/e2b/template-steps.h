/* What E2B's template builder sends, as a plan. Each step keeps its number, from 1, as its line. */
#pragma once

#include "daemon/build/dockerfile/plan.h"
#include "daemon/service/template/template.h"

/* Borrows all that it points to. */
typedef struct {
    const Template *template; /* the base, or else */
    const char *image;
    json_object *steps; /* may be NULL, as may the commands */
    const char *start, *ready;
} TemplateDefinition;

/* Adds to DESCRIPTION the members to lay over the template's. */
Plan *template_steps_translate(const TemplateDefinition *definition, json_object *description,
                               GError **error);

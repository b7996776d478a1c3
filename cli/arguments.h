/*
 * The command line. Options may stand anywhere among a command's arguments, as `--name VALUE`,
 * `--name=VALUE`, `-n VALUE` or `-nVALUE`. They cannot be shortened, so that a new option never
 * changes what an old script means.
 */
#pragma once

#include "cli/command.h"

/* WORDS come after the program's name, and must outlive INVOCATION, which starts out as zeros.
 * `hutch help X` comes back as `hutch X --help`. The command is NULL if none was named. */
bool arguments_parse(char **words, Invocation *invocation, GError **error);

void invocation_clear(Invocation *invocation);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Invocation, invocation_clear)

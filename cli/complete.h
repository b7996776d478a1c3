/* `hutch --complete WORD...`, which the shells' completions call. */
#pragma once

/* Prints, a line each, what the last of WORDS could become. It never starts a daemon. */
void complete_print(char **words);

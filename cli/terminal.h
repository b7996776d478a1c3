/* The caller's terminal, while a command on a pty uses it. */
#pragma once

#include "common/message.h"

#include <termios.h>

/* Starts out as zeros. */
typedef struct {
    bool raw;
    struct termios before;
} Terminal;

/* Hands every key to the reader of standard input, Ctrl-C too. Does nothing without a terminal. */
void terminal_make_raw(Terminal *terminal);
void terminal_restore(Terminal *terminal);

/* A new object with `rows` and `cols`, which are 24 and 80 without a terminal. */
json_object *terminal_size(void);

/* Whether FD is a terminal on which another job is in the foreground. */
bool terminal_is_background(int fd);

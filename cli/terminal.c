#include "cli/terminal.h"

#include <sys/ioctl.h>
#include <unistd.h>

void terminal_make_raw(Terminal *terminal)
{
    if (terminal->raw || tcgetattr(STDIN_FILENO, &terminal->before) < 0)
        return;

    struct termios raw = terminal->before;
    cfmakeraw(&raw);
    terminal->raw = tcsetattr(STDIN_FILENO, TCSANOW, &raw) == 0;
}

void terminal_restore(Terminal *terminal)
{
    if (terminal->raw)
        tcsetattr(STDIN_FILENO, TCSANOW, &terminal->before);
    terminal->raw = false;
}

json_object *terminal_size(void)
{
    json_object *size = json_object_new_object();
    struct winsize window = {0};

    if (ioctl(STDIN_FILENO, TIOCGWINSZ, &window) < 0)
        ioctl(STDOUT_FILENO, TIOCGWINSZ, &window);
    message_set_int(size, "rows", window.ws_row ?: 24);
    message_set_int(size, "cols", window.ws_col ?: 80);
    return size;
}

bool terminal_is_background(int fd)
{
    pid_t foreground = tcgetpgrp(fd);

    return foreground > 0 && foreground != getpgrp();
}

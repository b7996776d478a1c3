/* Tells systemd when hutchd is ready, as sd_notify(3) does. */
#pragma once

/* Connects, which may need root. Returns -1 if no service manager is waiting. */
int notify_open(void);

/* Also closes *FD, which may be -1. */
void notify_ready(int *fd);

/* /run is in memory, and so hides what an image has there. */
#pragma once

/* Makes the directories that ROOT has beneath run/ again in /run, with their owners and modes.
 * Servers such as sshd and PostgreSQL expect theirs to be there. */
void runtime_restore_directories(int root);

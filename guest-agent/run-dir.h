/* /run is a tmpfs, which hides what the image has there. */
#pragma once

/* Makes the directories that ROOT has beneath run/ again in /run, with their owners and modes.
 * Servers such as sshd and PostgreSQL expect theirs to be there. */
void run_dir_restore(int root);

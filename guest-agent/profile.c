#include "guest-agent/profile.h"

#include "guest-agent/managed-file.h"

#include <string.h>
#include <unistd.h>

#define SCRIPT_FILE "/run/hutch/profile"

/* Both lines are harmless if the file is copied out of the sandbox. */
#define FIRST_LINE "[ ! -r " SCRIPT_FILE " ] || . " SCRIPT_FILE "\n"
#define LAST_LINE "[ -z \"${hutch_names-}\" ] || hutch_restore_variables\n"

/*
 * This works in any POSIX shell, and starts no process. A variable that the profile has only added
 * to is left alone. Directories that the profile puts before the system's in PATH stay in front,
 * and its other directories go last.
 */
static const char script[] =
    "hutch_merge_path() {\n"
    "    hutch_front= hutch_back= hutch_system= hutch_is=$hutch_is:\n"
    "    while [ -n \"$hutch_is\" ]; do\n"
    "        hutch_entry=${hutch_is%%:*} hutch_is=${hutch_is#*:}\n"
    "        case $hutch_entry in\n"
    "        /bin | /sbin | /usr/bin | /usr/sbin | /usr/local/bin | /usr/local/sbin)\n"
    "            hutch_system=yes ;;\n"
    "        esac\n"
    "        case ::$hutch_was: in *:\"$hutch_entry\":*) continue ;; esac\n"
    "        if [ -n \"$hutch_system\" ]; then\n"
    "            hutch_back=$hutch_back:$hutch_entry\n"
    "        else\n"
    "            hutch_front=$hutch_front$hutch_entry:\n"
    "        fi\n"
    "    done\n"
    "    hutch_was=$hutch_front$hutch_was$hutch_back\n"
    "    unset hutch_front hutch_back hutch_system hutch_entry\n"
    "}\n"
    "\n"
    "hutch_restore_variables() {\n"
    "    for hutch_name in $hutch_names; do\n"
    "        eval \"hutch_was=\\$hutch_was_$hutch_name hutch_is=\\${$hutch_name-}\"\n"
    "        unset \"hutch_was_$hutch_name\"\n"
    "        case :$hutch_is: in *[:\\ ]\"$hutch_was\"[:\\ ]*) continue ;; esac\n"
    "        [ \"$hutch_name\" != PATH ] || hutch_merge_path\n"
    "        command export \"$hutch_name=$hutch_was\"\n"
    "    done\n"
    "    unset hutch_names hutch_name hutch_was hutch_is\n"
    "    unset -f hutch_merge_path hutch_restore_variables\n"
    "}\n"
    "\n"
    "hutch_names=\n"
    "for hutch_name in ${HUTCH_VARIABLES-}; do\n"
    "    eval \"[ -n \\\"\\${$hutch_name+set}\\\" ]\" || continue\n"
    "    eval \"hutch_was_$hutch_name=\\$$hutch_name\"\n"
    "    hutch_names=\"$hutch_names $hutch_name\"\n"
    "done\n";

static void print_profile(FILE *profile, const char *old, const char *unused)
{
    (void)unused;
    if (strstr(old, FIRST_LINE))
        fputs(old, profile);
    else
        fprintf(profile, FIRST_LINE "%s\n" LAST_LINE, old);
}

void profile_keep_variables(const Layers *layers)
{
    managed_file_write(SCRIPT_FILE, "%s", script);
    if (access(PROFILE_FILE, F_OK) == 0)
        managed_file_edit(layers, PROFILE_FILE, print_profile, NULL);
}

# shellcheck shell=bash

# list_entries FILE...: the words of list files, one a line. A # starts a comment.
list_entries() {
    awk '{ sub(/#.*/, ""); for (i = 1; i <= NF; i++) print $i }' "$@"
}

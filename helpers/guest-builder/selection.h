/*
 * A selection is what the sources of a COPY or ADD match, as a tar archive. It is made in the root
 * of the sources and placed in that of the destination. Where an entry goes depends on what it
 * was, so its name begins with one of these.
 */
#pragma once

#define SELECTED_FILE "/f"     /* a source that is a file, by its last name */
#define SELECTED_CONTENTS "/d" /* what is in a source that is a directory, or an archive */

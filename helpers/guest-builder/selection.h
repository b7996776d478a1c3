/*
 * A selection is a tar archive of what the sources of a COPY or ADD match. It is made in the
 * sources' root and unpacked in the destination's. Where an entry goes depends on the kind of its
 * source, so its name begins with one of these prefixes.
 */
#pragma once

#define SELECTED_FILE "/f"     /* a source that is a file, under its base name */
#define SELECTED_CONTENTS "/d" /* the contents of a directory or an archive */

// What kind of file a path names, and where it is.
#ifndef OFFRAMP_PROFILER_PATHS_H
#define OFFRAMP_PROFILER_PATHS_H

#include <stdbool.h>

#include "base/files.h"

bool path_is_folder(const char *path);
bool path_exists(const char *path);

// In any case of letters. `extension` has its dot.
bool path_has_extension(const char *path, const char *extension);
bool path_is_image(const char *path);
bool path_is_unreadable_image(const char *path);
// By its name, or else by the first bytes of a regular file.
bool path_is_video(const char *path);
bool path_is_yaml(const char *path);
bool path_is_xml(const char *path);

// A path that may have been written on Windows. NULL if there is no memory.
const char *path_with_slashes(Region *region, const char *written);

// A path that may have been written on another machine: the longest end of it that exists, as seen from
// `folder`. If none does, the whole of it.
OfframpStatus path_locate(Region *region, const char *folder, const char *written, const char **path);

// The last part of a path, and the length of that without its extension.
const char *path_name(const char *path);
int path_stem_length(const char *path);

#endif

// Reading folders and lists. What these return lives in the region.
#ifndef OFFRAMP_PROFILER_FILES_H
#define OFFRAMP_PROFILER_FILES_H

#include <stdbool.h>

#include "base/files.h"

typedef struct {
    const char **items;
    int count, capacity;
} Strings;

OfframpStatus strings_add(Region *region, Strings *strings, const char *text);

// Makes room for one more element in an array that lives in a region. `array` is the address of its pointer.
OfframpStatus array_make_room(Region *region, void *array, int count, int *capacity, size_t element_bytes);

bool path_is_folder(const char *path);
bool path_exists(const char *path);

// In any case of letters. `extension` has its dot.
bool path_has_extension(const char *path, const char *extension);
bool path_is_image(const char *path);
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

// Adds every file under a folder, sorted by name. Hidden files and folders are left out.
OfframpStatus list_files(Region *region, const char *folder, Strings *files);

#define FAIL_NO_IMAGES(folder) FAIL(OFFRAMP_NOT_FOUND, "%s has no JPEG, PNG, WebP or BMP files", folder)

// Adds the images under a folder, or a file whatever its name. A folder with none is an error.
OfframpStatus list_images(Region *region, const char *path, Strings *images);

// The same, but a folder with no images gives its videos.
OfframpStatus list_images_or_videos(Region *region, const char *path, Strings *inputs);

// The lines that are not blank or a "# comment", without the space around them.
OfframpStatus read_lines(Region *region, const char *path, Strings *lines);

#endif

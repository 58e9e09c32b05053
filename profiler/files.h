// Reading folders and lists. What these return lives in the region.
#ifndef OFFRAMP_PROFILER_FILES_H
#define OFFRAMP_PROFILER_FILES_H

#include "profiler/paths.h"

typedef struct {
    const char **items;
    int count, capacity;
} Strings;

OfframpStatus strings_add(Region *region, Strings *strings, const char *text);

// Makes room for one more element in an array that lives in a region. `array` is the address of its pointer.
OfframpStatus array_make_room(Region *region, void *array, int count, int *capacity, size_t element_bytes);

// Adds every file under a folder, sorted by name. Hidden files and folders are left out. It warns of images
// that cannot be read.
OfframpStatus list_files(Region *region, const char *folder, Strings *files);

#define FAIL_NO_IMAGES(folder) FAIL(OFFRAMP_NOT_FOUND, "%s has no JPEG, PNG, WebP or BMP files", folder)

// Adds the images under a folder, or a file whatever its name. A folder with none is an error.
OfframpStatus list_images(Region *region, const char *path, Strings *images);

// The same, but a folder with no images gives its videos.
OfframpStatus list_images_or_videos(Region *region, const char *path, Strings *inputs);

// The lines that are not blank or a "# comment", without the space around them.
OfframpStatus read_lines(Region *region, const char *path, Strings *lines);

#endif

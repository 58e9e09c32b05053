// Reading folders and small files. What these return lives in the region.
#ifndef OFFRAMP_PROFILER_FILES_H
#define OFFRAMP_PROFILER_FILES_H

#include <stdbool.h>

#include "base/fail.h"
#include "base/region.h"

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

// The last part of a path, and the length of that without its extension.
const char *path_name(const char *path);
int path_stem_length(const char *path);

// The folder that holds a path. NULL if there is no memory.
const char *path_parent(Region *region, const char *path);

// `path` as it is seen from `folder`. NULL if there is no memory.
const char *path_join(Region *region, const char *folder, const char *path);

// Adds every file under a folder, sorted by name. Hidden files and folders are left out.
OfframpStatus list_files(Region *region, const char *folder, Strings *files);

#define FAIL_NO_IMAGES(folder) FAIL(OFFRAMP_NOT_FOUND, "%s has no JPEG, PNG, WebP or BMP files", folder)

// Adds the images under a folder, or a file whatever its name. A folder with none is an error.
OfframpStatus list_images(Region *region, const char *path, Strings *images);

// The same, but a folder with no images gives its videos.
OfframpStatus list_images_or_videos(Region *region, const char *path, Strings *inputs);

// Reads a file or a pipe, but no more than `limit` + 1 bytes of it. A zero byte follows them. The
// failure does not name the file.
OfframpStatus read_file(Region *region, const char *path, size_t limit, char **bytes, size_t *size);

// Reads UTF-8 text, without its byte order mark.
OfframpStatus read_text(Region *region, const char *path, char **text);

// The lines that are not blank, without the space around them.
OfframpStatus read_lines(Region *region, const char *path, Strings *lines);

// Puts the file's name before the cause of a failure, and passes the status on.
static inline OfframpStatus in_file(const char *path, OfframpStatus status) {
    return status == OFFRAMP_OK ? status : FAIL(status, "%s: %s", path, offramp_error());
}

// Cuts the space off both ends, in place.
char *trim(char *text);

#endif

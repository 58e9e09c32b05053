// Reading small files. What these return lives in the region.
#ifndef OFFRAMP_BASE_FILES_H
#define OFFRAMP_BASE_FILES_H

#include "base/fail.h"
#include "base/region.h"

// The folder that holds a path. NULL if there is no memory.
const char *path_parent(Region *region, const char *path);

// `path` as it is seen from `folder`, or from the home folder if it starts with "~/". NULL if there is no
// memory.
const char *path_join(Region *region, const char *folder, const char *path);

// Reads a file or a pipe, or refuses one of over `limit` bytes. A zero byte follows them. The failure
// does not name the file.
OfframpStatus read_file(Region *region, const char *path, size_t limit, char **bytes, size_t *size);

// Reads UTF-8 text, without its byte order mark.
OfframpStatus read_text(Region *region, const char *path, char **text);

// Puts the file's name before the cause of a failure, and passes the status on.
static inline OfframpStatus in_file(const char *path, OfframpStatus status) {
    return status == OFFRAMP_OK ? status : FAIL(status, "%s: %s", path, offramp_error());
}

// Cuts the space off both ends, in place.
char *trim(char *text);

#endif

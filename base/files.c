#include "base/files.h"

#include <ctype.h>
#include <errno.h>
#include <libgen.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/numbers.h"

enum { MAX_TEXT_BYTES = 1 << 30, PIPE_FIRST_BYTES = 1 << 16 };

const char *path_parent(Region *region, const char *path) {
    char *copy = region_string(region, path);
    return copy ? dirname(copy) : NULL;
}

const char *path_join(Region *region, const char *folder, const char *path) {
    if (*path == '/')
        return region_string(region, path);
    // No shell has seen a path that is in a file.
    const char *home = getenv("HOME");
    if (home && strncmp(path, "~/", 2) == 0) {
        folder = home;
        path += 2;
    }
    const size_t size = strlen(folder) + strlen(path) + sizeof "/";
    char *joined = region_alloc(region, size, 1);
    if (joined)
        snprintf(joined, size, "%s/%s", folder, path);
    return joined;
}

static OfframpStatus refuse_size(size_t limit) {
    const int shift = limit >> 30 ? 30 : 20;
    return FAIL(OFFRAMP_TOO_LARGE, "it is larger than the limit of %zu %s", limit >> shift,
                shift == 30 ? "GiB" : "MiB");
}

static OfframpStatus read_stream(Region *region, FILE *file, size_t limit, char **bytes, size_t *size) {
    struct stat status;
    const bool sized = fstat(fileno(file), &status) == 0 && S_ISREG(status.st_mode);
    if (sized && (size_t)status.st_size > limit)
        return refuse_size(limit);
    *size = 0;
    for (size_t capacity = sized ? (size_t)status.st_size + 1 : PIPE_FIRST_BYTES;; capacity *= 2) {
        capacity = MIN(capacity, limit + 1);
        char *grown = region_alloc(region, capacity + 1, 1);
        if (!grown)
            return FAIL_NO_MEMORY();
        if (*size > 0)
            memcpy(grown, *bytes, *size);
        *bytes = grown;
        *size += fread(grown + *size, 1, capacity - *size, file);
        if (ferror(file))
            return FAIL(OFFRAMP_SYSTEM, "%s", strerror(errno));
        if (*size > limit)
            return refuse_size(limit);
        if (*size < capacity)
            return OFFRAMP_OK;
    }
}

OfframpStatus read_file(Region *region, const char *path, size_t limit, char **bytes, size_t *size) {
    FILE *file = fopen(path, "rbe");
    if (!file)
        return FAIL(OFFRAMP_NOT_FOUND, "%s", strerror(errno));
    const OfframpStatus status = read_stream(region, file, limit, bytes, size);
    fclose(file);
    return status;
}

OfframpStatus read_text(Region *region, const char *path, char **text) {
    size_t size;
    TRY(in_file(path, read_file(region, path, MAX_TEXT_BYTES, text, &size)));
    if (strlen(*text) != size)
        return FAIL(OFFRAMP_INVALID, "%s is not UTF-8 text; save it as UTF-8", path);
    if (strncmp(*text, "\xEF\xBB\xBF", 3) == 0)
        *text += 3;
    return OFFRAMP_OK;
}

char *trim(char *text) {
    while (isspace((unsigned char)*text))
        text++;
    for (char *end = text + strlen(text); end > text && isspace((unsigned char)end[-1]);)
        *--end = '\0';
    return text;
}

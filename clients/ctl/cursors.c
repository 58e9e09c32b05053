#include "clients/ctl/cursors.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fail.h"
#include "clients/ctl/memory.h"

OfframpStatus cursors_load(const char *path, json_t **cursors) {
    struct stat file;
    if (stat(path, &file) != 0 || (S_ISREG(file.st_mode) && file.st_size == 0)) {
        *cursors = must(json_object());
        return OFFRAMP_OK;
    }
    *cursors = S_ISREG(file.st_mode) ? json_load_file(path, 0, NULL) : NULL;
    bool is_sound = json_is_object(*cursors);
    const char *name;
    json_t *cursor;
    json_object_foreach(*cursors, name, cursor)
        is_sound &= json_is_string(cursor);
    return is_sound ? OFFRAMP_OK
                    : FAIL(OFFRAMP_INVALID, "%s is not a cursor file, and is left as it is", path);
}

OfframpStatus cursors_save(const char *path, const json_t *cursors) {
    char draft[PATH_MAX];
    snprintf(draft, sizeof draft, "%s.XXXXXX", path);
    const int file = mkstemp(draft);
    if (file < 0)
        return FAIL(OFFRAMP_SYSTEM, "cannot write %s: %m", path);
    const bool saved =
        json_dumpfd(cursors, file, JSON_INDENT(2)) == 0 && fsync(file) == 0 && rename(draft, path) == 0;
    const OfframpStatus status = saved ? OFFRAMP_OK : FAIL(OFFRAMP_SYSTEM, "cannot write %s: %m", path);
    close(file);
    if (!saved)
        unlink(draft);
    return status;
}

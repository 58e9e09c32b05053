#include "server/store/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fail.h"

OfframpStatus folder_claim(const char *folder, int *lock) {
    char part[PATH_MAX];
    const size_t length = strlen(folder);
    if (length == 0 || length > PATH_MAX - NAME_MAX)
        return FAIL(OFFRAMP_INVALID, "the state folder's name is empty or too long");
    for (size_t end = 1; end <= length; end++) {
        snprintf(part, sizeof part, "%.*s", (int)end, folder);
        if ((end == length || folder[end] == '/') && mkdir(part, 0700) != 0 && errno != EEXIST)
            return FAIL(OFFRAMP_SYSTEM, "cannot make the state folder %s: %m", folder);
    }
    *lock = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (*lock >= 0 && flock(*lock, LOCK_EX | LOCK_NB) == 0)
        return OFFRAMP_OK;
    if (errno == EWOULDBLOCK)
        return FAIL(OFFRAMP_BUSY, "another node is using the state folder %s; give each its own", folder);
    return FAIL(OFFRAMP_SYSTEM, "cannot use the state folder %s: %m", folder);
}

const char *folder_temporary(void) {
    const char *named = getenv("TMPDIR");
    return named && *named ? named : P_tmpdir;
}

OfframpStatus folder_new_file(const char *folder, const char *prefix, char path[PATH_MAX], int *file) {
    const char *place = folder ? folder : folder_temporary();
    snprintf(path, PATH_MAX, "%s/%s%sXXXXXX", place, folder ? "" : "offramp-", prefix);
    *file = mkostemp(path, O_CLOEXEC);
    return *file >= 0 ? OFFRAMP_OK : FAIL(OFFRAMP_SYSTEM, "cannot make a file in %s: %m", place);
}

OfframpStatus file_write(int file, const void *bytes, size_t size) {
    for (const char *at = bytes; size > 0;) {
        const ssize_t written = write(file, at, size);
        if (written < 0)
            return FAIL(OFFRAMP_SYSTEM, "cannot write to the node's disk: %m");
        at += written;
        size -= (size_t)written;
    }
    return OFFRAMP_OK;
}

// A new file's name is safe from a power cut only when its folder has been synced too.
static OfframpStatus sync_with_folder(int file, const char *folder) {
    const int parent = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    const OfframpStatus status = parent >= 0 && fsync(file) == 0 && fsync(parent) == 0
                                     ? OFFRAMP_OK
                                     : FAIL(OFFRAMP_SYSTEM, "cannot write to %s: %m", folder);
    if (parent >= 0)
        close(parent);
    return status;
}

OfframpStatus folder_save_file(const char *folder, const char *prefix, const void *bytes, size_t size,
                               char path[PATH_MAX]) {
    int file;
    TRY(folder_new_file(folder, prefix, path, &file));
    OfframpStatus status = file_write(file, bytes, size);
    if (status == OFFRAMP_OK && folder)
        status = sync_with_folder(file, folder);
    close(file);
    if (status != OFFRAMP_OK)
        unlink(path);
    return status;
}

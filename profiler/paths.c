#include "profiler/paths.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/numbers.h"

bool path_is_folder(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool path_exists(const char *path) {
    return access(path, F_OK) == 0;
}

bool path_has_extension(const char *path, const char *extension) {
    return strcasecmp(path_name(path) + path_stem_length(path), extension) == 0;
}

static bool has_any_extension(const char *path, const char *const *extensions, int count) {
    for (int i = 0; i < count; i++)
        if (path_has_extension(path, extensions[i]))
            return true;
    return false;
}

bool path_is_image(const char *path) {
    static const char *const extensions[] = {".jpg", ".jpeg", ".jfif", ".png", ".webp", ".bmp"};
    return has_any_extension(path, extensions, COUNT_OF(extensions));
}

bool path_is_unreadable_image(const char *path) {
    static const char *const extensions[] = {".heic", ".heif", ".avif", ".jxl",
                                             ".tif",  ".tiff", ".gif",  ".dng"};
    return has_any_extension(path, extensions, COUNT_OF(extensions));
}

static bool starts_as_video(const char *path) {
    struct stat status;
    FILE *file = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "rbe") : NULL;
    if (!file)
        return false;
    char head[12] = {0};
    const bool is_whole = fread(head, sizeof head, 1, file) == 1;
    fclose(file);
    // HEIF and AVIF stills have the same first box as MP4.
    const bool is_still = memcmp(head + 8, "hei", 3) == 0 || memcmp(head + 8, "avif", 4) == 0 ||
                          memcmp(head + 8, "mif1", 4) == 0;
    return is_whole && ((memcmp(head + 4, "ftyp", 4) == 0 && !is_still) || memcmp(head + 8, "AVI ", 4) == 0 ||
                        memcmp(head, "\x1A\x45\xDF\xA3", 4) == 0);
}

bool path_is_video(const char *path) {
    static const char *const extensions[] = {".mp4",  ".m4v", ".mov",  ".3gp",   ".mkv",  ".webm", ".avi",
                                             ".ts",   ".mts", ".m2ts", ".mpg",   ".mpeg", ".flv",  ".wmv",
                                             ".ogv",  ".mxf", ".dav",  ".ivf",   ".y4m",  ".h264", ".264",
                                             ".h265", ".265", ".hevc", ".mjpeg", ".mjpg"};
    return has_any_extension(path, extensions, COUNT_OF(extensions)) ||
           (!path_is_image(path) && starts_as_video(path));
}

bool path_is_yaml(const char *path) {
    return path_has_extension(path, ".yaml") || path_has_extension(path, ".yml");
}

bool path_is_xml(const char *path) {
    return path_has_extension(path, ".xml");
}

const char *path_with_slashes(Region *region, const char *written) {
    char *path = region_string(region, written);
    for (char *backslash = path; backslash && (backslash = strchr(backslash, '\\'));)
        *backslash = '/';
    return path;
}

// Windows and macOS take photo.JPG for photo.jpg. The path is changed to the one that exists.
static bool find_with_extension(char *path) {
    char *extension = (char *)path_name(path) + path_stem_length(path);
    for (int i = 0; i < 2 && !path_exists(path); i++)
        for (char *letter = extension; path_is_image(path) && *letter; letter++)
            *letter = (char)(i ? tolower : toupper)((unsigned char)*letter);
    return path_exists(path);
}

OfframpStatus path_locate(Region *region, const char *folder, const char *written, const char **path) {
    const char *whole = path_with_slashes(region, written);
    for (const char *tail = whole; tail; tail = strchr(tail, '/') ? strchr(tail, '/') + 1 : NULL) {
        char *candidate = (char *)path_join(region, folder, tail);
        if (!candidate)
            return FAIL_NO_MEMORY();
        const bool is_there = *tail && find_with_extension(candidate);
        if (is_there || tail == whole)
            *path = candidate;
        if (is_there)
            break;
    }
    return whole ? OFFRAMP_OK : FAIL_NO_MEMORY();
}

const char *path_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

int path_stem_length(const char *path) {
    const char *name = path_name(path), *dot = strrchr(name, '.');
    return (int)(dot ? (size_t)(dot - name) : strlen(name));
}

#include "profiler/files.h"

#include <ctype.h>
#include <errno.h>
#include <fts.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fail.h"
#include "base/numbers.h"

enum { FIRST_CAPACITY = 4 };

OfframpStatus array_make_room(Region *region, void *array, int count, int *capacity, size_t element_bytes) {
    if (count < *capacity)
        return OFFRAMP_OK;
    const int wanted = MAX(2 * count, FIRST_CAPACITY);
    void *old, *grown = region_alloc(region, wanted, element_bytes);
    if (!grown)
        return FAIL_NO_MEMORY();
    memcpy(&old, array, sizeof old);
    if (count > 0)
        memcpy(grown, old, count * element_bytes);
    memcpy(array, &grown, sizeof grown);
    *capacity = wanted;
    return OFFRAMP_OK;
}

OfframpStatus strings_add(Region *region, Strings *strings, const char *text) {
    TRY(array_make_room(region, &strings->items, strings->count, &strings->capacity, sizeof(char *)));
    const char *copy = region_string(region, text);
    if (!copy)
        return FAIL_NO_MEMORY();
    strings->items[strings->count++] = copy;
    return OFFRAMP_OK;
}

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

bool path_is_image(const char *path) {
    static const char *const extensions[] = {".jpg", ".jpeg", ".jfif", ".png", ".webp", ".bmp"};
    for (int i = 0; i < COUNT_OF(extensions); i++)
        if (path_has_extension(path, extensions[i]))
            return true;
    return false;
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
    for (int i = 0; i < COUNT_OF(extensions); i++)
        if (path_has_extension(path, extensions[i]))
            return true;
    return !path_is_image(path) && starts_as_video(path);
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

static int compare_names(const FTSENT **a, const FTSENT **b) {
    return strverscmp((*a)->fts_name, (*b)->fts_name);
}

// File systems and network drives keep thumbnails and deleted files under these names.
static bool is_hidden(const char *name) {
    static const char *const names[] = {"lost+found", "$RECYCLE.BIN", "System Volume Information", "@eaDir",
                                        "#recycle"};
    for (int i = 0; i < COUNT_OF(names); i++)
        if (strcasecmp(name, names[i]) == 0)
            return true;
    return name[0] == '.';
}

OfframpStatus list_files(Region *region, const char *folder, Strings *files) {
    FTS *walk = fts_open((char *const[]){(char *)folder, NULL}, FTS_LOGICAL, compare_names);
    if (!walk)
        return FAIL(OFFRAMP_SYSTEM, "cannot read %s: %s", folder, strerror(errno));
    OfframpStatus status = OFFRAMP_OK;
    for (FTSENT *entry; status == OFFRAMP_OK && (entry = fts_read(walk));) {
        if (entry->fts_level > 0 && is_hidden(entry->fts_name))
            fts_set(walk, entry, FTS_SKIP);
        // An image that is a broken link is listed, so that it is reported.
        else if (entry->fts_info == FTS_F ||
                 (entry->fts_info == FTS_SLNONE && path_is_image(entry->fts_name)))
            status = strings_add(region, files, entry->fts_path);
        else if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_NS || entry->fts_info == FTS_ERR)
            status = FAIL(OFFRAMP_SYSTEM, "cannot read %s: %s", entry->fts_path, strerror(entry->fts_errno));
    }
    fts_close(walk);
    return status;
}

static OfframpStatus list_wanted(Region *region, const char *path, bool (*wanted)(const char *path),
                                 Strings *files) {
    if (!path_is_folder(path))
        return strings_add(region, files, path);
    const int first = files->count;
    TRY(list_files(region, path, files));
    int kept = first;
    for (int i = first; i < files->count; i++)
        if (wanted(files->items[i]))
            files->items[kept++] = files->items[i];
    files->count = kept;
    return kept > first ? OFFRAMP_OK : FAIL_NO_IMAGES(path);
}

OfframpStatus list_images(Region *region, const char *path, Strings *images) {
    return list_wanted(region, path, path_is_image, images);
}

OfframpStatus list_images_or_videos(Region *region, const char *path, Strings *inputs) {
    const OfframpStatus status = list_images(region, path, inputs);
    return status == OFFRAMP_NOT_FOUND ? list_wanted(region, path, path_is_video, inputs) : status;
}

OfframpStatus read_lines(Region *region, const char *path, Strings *lines) {
    char *text;
    TRY(read_text(region, path, &text));
    for (char *line; (line = strsep(&text, "\r\n"));)
        if (*(line = trim(line)) && strncmp(line, "# ", 2) != 0)
            TRY(strings_add(region, lines, line));
    return OFFRAMP_OK;
}

#include "profiler/files.h"

#include <errno.h>
#include <fts.h>
#include <string.h>
#include <strings.h>

#include "base/fail.h"
#include "base/log.h"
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

static void warn_of_unreadable_images(const Strings *files, int first) {
    const char *example = NULL;
    int count = 0;
    for (int i = files->count - 1; i >= first; i--)
        if (path_is_unreadable_image(files->items[i])) {
            example = files->items[i];
            count++;
        }
    if (example)
        LOG_WARNING("images that are not JPEG, PNG, WebP or BMP are left out: %d, such as %s", count,
                    example);
}

OfframpStatus list_files(Region *region, const char *folder, Strings *files) {
    FTS *walk = fts_open((char *const[]){(char *)folder, NULL}, FTS_LOGICAL, compare_names);
    if (!walk)
        return FAIL(OFFRAMP_SYSTEM, "cannot read %s: %s", folder, strerror(errno));
    const int first = files->count;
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
    warn_of_unreadable_images(files, first);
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

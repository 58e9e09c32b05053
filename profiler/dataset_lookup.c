// Finds the file that a list or an annotation means. Those are often written on another machine, so a file is
// sought by its stem anywhere in the data set.
#include <ctype.h>
#include <limits.h>
#include <string.h>

#include "base/numbers.h"
#include "profiler/dataset_reader.h"

static const struct {
    bool (*is_wanted)(const char *path);
    const char *noun;
    const char *usual_folder; // VOC keeps masks under the names of its photos.
} kinds[] = {[FILE_IMAGE] = {path_is_image, "image", "/JPEGImages/"},
             [FILE_XML] = {path_is_xml, ".xml annotation", "/Annotations/"}};

enum { WEIGHT_OF_PLACE = 1 << 12, WEIGHT_OF_FOLDER = 2 };

static OfframpStatus index_files(Reader *reader, FileKind kind) {
    json_t *by_stem = reader->by_stem[kind] = json_object();
    for (int i = 0; i < reader->files.count; i++) {
        const char *path = reader->files.items[i], *stem = path_name(path);
        if (!kinds[kind].is_wanted(path))
            continue;
        const int length = path_stem_length(path);
        if (!json_object_getn(by_stem, stem, length))
            json_object_setn_new_nocheck(by_stem, stem, length, json_array());
        if (json_array_append_new(json_object_getn(by_stem, stem, length), json_integer(i)) != 0)
            return FAIL_NO_MEMORY();
    }
    return OFFRAMP_OK;
}

// As "val" is in "instances_val2017", and "cam1" is not in "cam10".
static bool has_word(const char *text, const char *word, size_t length) {
    for (const char *at = text; (at = memmem(at, strlen(at), word, length)); at++) {
        const unsigned char after = at[length], last = word[length - 1];
        if ((at == text || !isalnum((unsigned char)at[-1])) && !isalpha(after) &&
            !(isdigit(after) && isdigit(last)))
            return true;
    }
    return false;
}

// `candidate` and `near` count from the root.
static int nearness(const char *candidate, const char *written, const char *near) {
    const size_t near_folder = path_name(near) - near;
    if (strcmp(candidate, written) == 0 ||
        (strncmp(candidate, near, near_folder) == 0 && strcmp(candidate + near_folder, written) == 0))
        return INT_MAX - 1;
    int score = 0;
    for (const char *rest = candidate, *end;; rest = end + 1) {
        const char *tail = written + strlen(written) - MIN(strlen(rest), strlen(written));
        score += WEIGHT_OF_PLACE * (strcmp(tail, rest) == 0 && (tail == written || tail[-1] == '/'));
        if (!(end = strchr(rest, '/')))
            return score;
        score += WEIGHT_OF_FOLDER * (has_word(near, rest, end - rest) || has_word(written, rest, end - rest));
    }
}

OfframpStatus reader_find(Reader *reader, FileKind kind, const char *written, int stem_length,
                          const char *near, const char **path) {
    if (!reader->by_stem[kind])
        TRY(index_files(reader, kind));
    const char *stem = path_name(written), *rival = NULL;
    const json_t *candidates = json_object_getn(reader->by_stem[kind], stem, stem_length);
    if (!candidates)
        return FAIL(OFFRAMP_NOT_FOUND, "there is no %s named \"%.*s\" under %s", kinds[kind].noun,
                    stem_length, stem, reader->root);
    const size_t root_length = strlen(reader->root) + 1;
    int best = -1;
    for (size_t i = 0; i < json_array_size(candidates); i++) {
        const char *candidate = reader->files.items[json_integer_value(json_array_get(candidates, i))];
        const int score = nearness(candidate + root_length, written, near + root_length) +
                          (strstr(candidate, kinds[kind].usual_folder) != NULL);
        if (score == best)
            rival = candidate;
        if (score > best) {
            best = score;
            *path = candidate;
            rival = NULL;
        }
    }
    return rival ? FAIL(OFFRAMP_INVALID, "%s could mean %s or %s", written, *path, rival) : OFFRAMP_OK;
}

#include "profiler/yolo_description.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "proto/yaml_read.h"

enum { MAX_CLASSES = 65536, MAX_FILE_MEBIBYTES = 16 };

// The items of a list, or one scalar.
static OfframpStatus read_texts(Region *region, const json_t *value, Strings *texts) {
    if (json_string_length(value) > 0)
        return strings_add(region, texts, json_string_value(value));
    for (size_t i = 0; i < json_array_size(value); i++) {
        const char *text = json_string_value(json_array_get(value, i));
        TRY(strings_add(region, texts, text ? text : ""));
    }
    return OFFRAMP_OK;
}

static OfframpStatus read_names(Region *region, json_t *value, Strings *names) {
    const char *key;
    json_t *name;
    json_object_foreach(value, key, name) {
        const long number = *key && !key[strspn(key, "0123456789")] ? strtol(key, NULL, 10) : MAX_CLASSES;
        if (!json_is_string(name) || number >= MAX_CLASSES)
            return FAIL(OFFRAMP_INVALID, "`names` must be a list, or map class numbers to names");
        while (names->count <= number)
            TRY(strings_add(region, names, ""));
        if (!(names->items[number] = region_string(region, json_string_value(name))))
            return FAIL_NO_MEMORY();
    }
    return read_texts(region, value, names);
}

static OfframpStatus read_sources(Region *region, const json_t *yaml, const char *folder, DatasetUse use,
                                  YoloDescription *description) {
    Strings written = {0};
    for (const char *const *split = dataset_splits(use); *split && !written.count; split++)
        TRY(read_texts(region, json_object_get(yaml, description->split = *split), &written));
    const char *base = json_string_value(json_object_get(yaml, "path"));
    const char *all_images = path_join(region, folder, "images");
    for (int i = 0; i < written.count; i++) {
        const char *source = written.items[i], *whole = path_join(region, base ? base : ".", source), *found;
        if (!whole || !all_images)
            return FAIL_NO_MEMORY();
        TRY(path_locate(region, folder, whole, &found));
        char resolved[PATH_MAX];
        // What is left of "valid/images" must not stand for the images of every split.
        if (!realpath(found, resolved) || (strcmp(found, all_images) == 0 && strpbrk(source, "/\\"))) {
            description->sources.count = 0;
            description->lost_source = source;
            break;
        }
        TRY(strings_add(region, &description->sources, resolved));
    }
    return OFFRAMP_OK;
}

static OfframpStatus read_all(Region *region, const char *path, DatasetUse use,
                              YoloDescription *description) {
    json_auto_t *yaml = NULL;
    TRY(yaml_file_to_json(region, path, MAX_FILE_MEBIBYTES, &yaml));
    const char *folder = path_parent(region, path);
    if (!folder)
        return FAIL_NO_MEMORY();
    description->has_keypoints = json_object_get(yaml, "kpt_shape") != NULL;
    TRY(read_names(region, json_object_get(yaml, "names"), &description->names));
    return read_sources(region, yaml, folder, use, description);
}

OfframpStatus yolo_description_read(Region *region, const char *path, DatasetUse use,
                                    YoloDescription *description) {
    *description = (YoloDescription){0};
    return in_file(path, read_all(region, path, use, description));
}

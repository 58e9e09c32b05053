#include "cli/drawings.h"

#include <errno.h>
#include <jansson.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "engine/vision/draw.h"
#include "engine/vision/jpeg.h"

enum { KEY_BYTES = 48 };

struct Drawings {
    const char *folder;
    OfframpDecoder *decoder;
    Region pixels; // Of a video's frame.
    json_t *kept;  // The set of files that must not be written to, by device and inode.
};

// False if there is no such file.
static bool identify(const char *path, char key[KEY_BYTES]) {
    struct stat status;
    if (stat(path, &status) != 0)
        return false;
    snprintf(key, KEY_BYTES, "%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
    return true;
}

static OfframpStatus keep(Drawings *drawings, const char *path) {
    char key[KEY_BYTES];
    return identify(path, key) && json_object_set_new(drawings->kept, key, json_null()) != 0
               ? FAIL_NO_MEMORY()
               : OFFRAMP_OK;
}

static OfframpStatus make_folder(const char *folder) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/", folder);
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        if (!path_is_folder(path) && mkdir(path, 0777) != 0)
            return FAIL(OFFRAMP_SYSTEM, "cannot make the folder %s: %s", path, strerror(errno));
    }
    return *folder ? OFFRAMP_OK : FAIL(OFFRAMP_INVALID, "--draw needs the name of a folder");
}

static OfframpStatus prepare(Drawings *drawings, const Strings *inputs) {
    TRY(make_folder(drawings->folder));
    for (int i = 0; i < inputs->count; i++)
        TRY(keep(drawings, inputs->items[i]));
    return offramp_decoder_create(&drawings->decoder);
}

OfframpStatus drawings_open(const char *folder, const Strings *inputs, Drawings **drawings) {
    Drawings *opened = malloc(sizeof *opened);
    if (!opened)
        return FAIL_NO_MEMORY();
    *opened = (Drawings){folder, .kept = json_object()};
    const OfframpStatus status = prepare(opened, inputs);
    if (status != OFFRAMP_OK) {
        drawings_close(opened);
        return status;
    }
    *drawings = opened;
    return OFFRAMP_OK;
}

void drawings_close(Drawings *drawings) {
    if (!drawings)
        return;
    offramp_decoder_free(drawings->decoder);
    region_free(&drawings->pixels);
    json_decref(drawings->kept);
    free(drawings);
}

static void choose_name(const Drawings *drawings, const char *input, int frame_number, char path[PATH_MAX]) {
    char key[KEY_BYTES], number[16] = "";
    if (frame_number)
        snprintf(number, sizeof number, "-%06d", frame_number);
    const int stem = path_stem_length(input);
    snprintf(path, PATH_MAX, "%s/%.*s%s.jpg", drawings->folder, stem, path_name(input), number);
    for (int copy = 2; identify(path, key) && json_object_get(drawings->kept, key); copy++)
        snprintf(path, PATH_MAX, "%s/%.*s%s-%d.jpg", drawings->folder, stem, path_name(input), number, copy);
}

static OfframpStatus write_drawing(const char *path, const OfframpImage *image) {
    FILE *file = fopen(path, "wbe");
    if (!file)
        return FAIL(OFFRAMP_SYSTEM, "%s", strerror(errno));
    const OfframpStatus status = image_write_jpeg(image, file);
    return fclose(file) == 0 ? status : FAIL(OFFRAMP_SYSTEM, "%s", strerror(errno));
}

OfframpStatus drawings_add(Drawings *drawings, const char *input, int frame_number, const Frame *frame,
                           const PipelineAnswer *answer, const char *const *labels) {
    OfframpImage image;
    region_free(&drawings->pixels);
    TRY(in_file(input, frame_to_image(frame, 0, drawings->decoder, &drawings->pixels, &image)));
    // Nothing else reads these pixels. The best detection goes on last, so that it lies on top.
    const Canvas canvas = {(uint8_t *)image.pixels, image.width, image.height};
    for (int i = answer->count - 1; i >= 0; i--)
        draw_detection(&canvas, &answer->detections[i], labels[answer->detections[i].class_id]);
    char path[PATH_MAX];
    choose_name(drawings, input, frame_number, path);
    TRY(in_file(path, write_drawing(path, &image)));
    return keep(drawings, path);
}

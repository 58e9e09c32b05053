#include "cli/drawings.h"

#include <errno.h>
#include <jansson.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/numbers.h"
#include "engine/vision/draw.h"
#include "engine/vision/jpeg.h"

enum { KEY_BYTES = 48 };

struct Drawings {
    const char *folder;
    json_t *kept;   // The set of files that must not be written to, by device and inode.
    json_t *copies; // For each name that was taken, the number that the last drawing of that name got.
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
    return OFFRAMP_OK;
}

OfframpStatus drawings_open(const char *folder, const Strings *inputs, Drawings **drawings) {
    Drawings *opened = malloc(sizeof *opened);
    if (!opened)
        return FAIL_NO_MEMORY();
    *opened = (Drawings){folder, .kept = json_object(), .copies = json_object()};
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
    json_decref(drawings->copies);
    json_decref(drawings->kept);
    free(drawings);
}

static bool is_kept(const Drawings *drawings, const char *path) {
    char key[KEY_BYTES];
    return identify(path, key) && json_object_get(drawings->kept, key);
}

static void choose_name(Drawings *drawings, const char *input, int frame_number, char path[PATH_MAX]) {
    char name[NAME_MAX + 16], number[16] = "";
    if (frame_number)
        snprintf(number, sizeof number, "-%06d", frame_number);
    snprintf(name, sizeof name, "%.*s%s", path_stem_length(input), path_name(input), number);
    snprintf(path, PATH_MAX, "%s/%s.jpg", drawings->folder, name);
    if (!is_kept(drawings, path))
        return;
    json_int_t copy = MAX(json_integer_value(json_object_get(drawings->copies, name)), 1);
    do
        snprintf(path, PATH_MAX, "%s/%s-%lld.jpg", drawings->folder, name, ++copy);
    while (is_kept(drawings, path));
    json_object_set_new_nocheck(drawings->copies, name, json_integer(copy));
}

static OfframpStatus write_drawing(const char *path, const Drawing *drawing) {
    FILE *file = fopen(path, "wbe");
    if (!file)
        return FAIL(OFFRAMP_SYSTEM, "%s", strerror(errno));
    const bool is_whole = fwrite(drawing->bytes, 1, drawing->size, file) == drawing->size;
    return fclose(file) == 0 && is_whole ? OFFRAMP_OK : FAIL(OFFRAMP_SYSTEM, "%s", strerror(errno));
}

OfframpStatus drawings_add(Drawings *drawings, const char *input, int frame_number, const Drawing *drawing) {
    char path[PATH_MAX];
    choose_name(drawings, input, frame_number, path);
    TRY(in_file(path, write_drawing(path, drawing)));
    return keep(drawings, path);
}

static OfframpStatus draw_on(const OfframpImage *image, const PipelineAnswer *answer,
                             const char *const *labels, Drawing *drawing) {
    // Nothing else reads these pixels. The best detection goes on last, so that it lies on top.
    const Canvas canvas = {(uint8_t *)image->pixels, image->width, image->height};
    for (int i = answer->count - 1; i >= 0; i--)
        draw_detection(&canvas, &answer->detections[i], labels[answer->detections[i].class_id]);
    FILE *file = open_memstream(&drawing->bytes, &drawing->size);
    if (!file)
        return FAIL_NO_MEMORY();
    const OfframpStatus status = image_write_jpeg(image, file);
    return fclose(file) == 0 ? status : FAIL_NO_MEMORY();
}

OfframpStatus drawing_make(const Frame *frame, const PipelineAnswer *answer, const char *const *labels,
                           Drawing *drawing) {
    free(drawing->bytes);
    drawing->bytes = NULL;
    if (!drawing->decoder)
        TRY(offramp_decoder_create(&drawing->decoder));
    Region pixels = {0}; // Of a video's frame.
    OfframpImage image;
    OfframpStatus status = frame_to_image(frame, 0, drawing->decoder, &pixels, &image);
    if (status == OFFRAMP_OK)
        status = draw_on(&image, answer, labels, drawing);
    region_free(&pixels);
    return status;
}

void drawing_free(Drawing *drawing) {
    free(drawing->bytes);
    offramp_decoder_free(drawing->decoder);
}

#include "profiler/dataset.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/numbers.h"
#include "profiler/dataset_reader.h"
#include "profiler/labels.h"
#include "proto/check.h"
#include "video/clip.h"

// The folder that holds the whole data set, given one of its files.
static const char *root_above(Region *region, const char *file) {
    const char *lists = strcasestr(file, "/ImageSets/");
    if (lists) {
        char *root = region_string(region, file);
        if (root)
            root[lists - file] = '\0';
        return root;
    }
    const char *folder = path_parent(region, file);
    return folder && strcasecmp(path_name(folder), "annotations") == 0 ? path_parent(region, folder) : folder;
}

// The name goes into JSON, and a file's name need not be UTF-8.
static void name_after(Dataset *dataset, const char *path) {
    snprintf(dataset->name, sizeof dataset->name, "%.64s", path_name(path));
    if (!is_utf8(dataset->name))
        snprintf(dataset->name, sizeof dataset->name, "data");
}

static OfframpStatus locate(Reader *reader, const char *path) {
    char absolute[PATH_MAX];
    if (!realpath(path, absolute))
        return FAIL(OFFRAMP_NOT_FOUND, "%s: %s", path, strerror(errno));
    const bool folder = path_is_folder(absolute);
    if (!folder && !path_has_extension(path, ".txt") && !path_has_extension(path, ".json") &&
        !path_is_yaml(path))
        return FAIL(
            OFFRAMP_UNSUPPORTED,
            "%s is not a folder, a video, a VOC list (.txt), COCO annotations (.json) or a YOLO .yaml", path);
    const char *copy = region_string(reader->region, absolute);
    reader->file = folder ? NULL : copy;
    reader->root = folder || !copy ? copy : root_above(reader->region, copy);
    if (!reader->root)
        return FAIL_NO_MEMORY();
    name_after(reader->dataset, reader->root);
    return list_files(reader->region, reader->root, &reader->files);
}

static OfframpStatus read_plain_folder(Reader *reader) {
    Sample *sample;
    for (int i = 0; i < reader->files.count; i++)
        if (path_is_image(reader->files.items[i]))
            TRY(reader_add_sample(reader, reader->files.items[i], &sample));
    return OFFRAMP_OK;
}

// Neighbouring frames are much alike, so those that are taken are spread evenly over all the videos.
static OfframpStatus read_videos(Reader *reader, const DatasetRequest *request) {
    const Strings *files = &reader->files;
    int *counts = REGION_NEW(reader->region, int, files->count), total = 0;
    if (!counts)
        return FAIL_NO_MEMORY();
    for (int i = 0; i < files->count; i++) {
        if (path_is_video(files->items[i]))
            TRY(in_file(files->items[i], clip_count_frames(files->items[i], &counts[i])));
        counts[i] = MIN(counts[i], INT_MAX - total);
        total += counts[i];
    }
    const int wanted = MIN(request->limit > 0 ? request->limit : VIDEO_FRAMES, total);
    for (int i = 0, file = 0, before = 0; i < wanted; i++) {
        const int index = spread_index(i, wanted, total);
        while (index >= before + counts[file])
            before += counts[file++];
        Sample *sample;
        TRY(reader_add_sample(reader, files->items[file], &sample));
        sample->frame_number = index - before + 1;
    }
    return OFFRAMP_OK;
}

static OfframpStatus read_one_video(Reader *reader, const DatasetRequest *request) {
    name_after(reader->dataset, request->path);
    memset(reader->dataset->covers, true, reader->model->label_count);
    TRY(strings_add(reader->region, &reader->files, request->path));
    TRY(read_videos(reader, request));
    return reader->dataset->count ? OFFRAMP_OK : FAIL(OFFRAMP_INVALID, "%s has no frames", request->path);
}

// "train" is also a class. It is a split only where the classes' folders lie a level deeper.
static OfframpStatus select_classified(Reader *reader, Strings *images) {
    for (int i = 0; i < reader->files.count; i++) {
        const char *path = reader->files.items[i], *slash = strchr(path + strlen(reader->root) + 1, '/');
        if (path_is_image(path) && slash && strchr(slash + 1, '/'))
            return reader_select(reader, path_is_image, images);
    }
    for (int i = 0; i < reader->files.count; i++)
        if (path_is_image(reader->files.items[i]))
            TRY(strings_add(reader->region, images, reader->files.items[i]));
    return OFFRAMP_OK;
}

// An image's class is the name of its folder, and its box is all of it.
static OfframpStatus read_class_folders(Reader *reader) {
    Strings images = {0};
    TRY(select_classified(reader, &images));
    reader->dataset->relative = true;
    for (int i = 0; i < images.count; i++) {
        const char *folder = path_parent(reader->region, images.items[i]);
        if (!folder)
            return FAIL_NO_MEMORY();
        if (strcmp(folder, reader->root) == 0)
            continue;
        Truth truth = {.object = {.x_max = 1, .y_max = 1}};
        TRY(reader_class(reader, path_name(folder), &truth.object.class_id));
        if (truth.object.class_id == NO_CLASS)
            continue;
        Sample *sample;
        TRY(reader_add_sample(reader, images.items[i], &sample));
        TRY(reader_add_truth(reader, sample, truth));
    }
    return OFFRAMP_OK;
}

static OfframpStatus check_some_truth(const Reader *reader) {
    const Dataset *dataset = reader->dataset;
    for (int i = 0; i < dataset->count; i++)
        if (dataset->samples[i].truth_count > 0)
            return OFFRAMP_OK;
    if (dataset->foreign.count == 0)
        return FAIL(OFFRAMP_INVALID, "%s labels no objects; --unlabelled takes its images alone",
                    reader->root);
    if (reader->model->label_count == 0) // Only the data set's own labels are wanted.
        return OFFRAMP_OK;
    char theirs[LIST_BYTES], ours[LIST_BYTES];
    return FAIL(
        OFFRAMP_IMPOSSIBLE,
        "the data set's labels (%s) are not the model's (%s); name the model's classes with --labels, or "
        "take the images alone with --unlabelled",
        join_some(dataset->foreign.items, dataset->foreign.count, theirs),
        join_some(reader->model->labels, reader->model->label_count, ours));
}

// Leaves the data set empty if the files are in none of the formats.
static OfframpStatus read_any_format(Reader *reader) {
    static OfframpStatus (*const box_formats[])(Reader *) = {read_voc, read_coco, read_yolo};
    if (reader->model->task == OFFRAMP_CLASSIFIER)
        return read_class_folders(reader);
    Dataset *dataset = reader->dataset;
    const size_t name_length = strlen(dataset->name);
    for (int i = 0; i < COUNT_OF(box_formats) && !dataset->count; i++) {
        dataset->name[name_length] = '\0';
        TRY(box_formats[i](reader));
    }
    return OFFRAMP_OK;
}

static OfframpStatus read_samples(Reader *reader, const DatasetRequest *request) {
    Dataset *dataset = reader->dataset;
    dataset->covers = REGION_NEW(reader->region, bool, reader->model->label_count);
    if (!dataset->covers || !reader->classes)
        return FAIL_NO_MEMORY();
    if (!path_is_folder(request->path) && path_is_video(request->path))
        return read_one_video(reader, request);
    TRY(locate(reader, request->path));
    const size_t name_length = strlen(dataset->name);
    // Labels that are to be ignored still tell which images are the split's, and may be unreadable.
    const OfframpStatus status = read_any_format(reader);
    if (status != OFFRAMP_OK && (!request->unlabelled || reader->file || status == OFFRAMP_NO_MEMORY))
        return status;
    dataset->labelled = !request->unlabelled && (dataset->count > 0 || dataset->foreign.count > 0);
    if (dataset->labelled) {
        TRY(check_some_truth(reader));
    } else {
        memset(dataset->covers, true, reader->model->label_count);
        dataset->relative = dataset->unnamed = false;
        dataset->foreign.count = 0;
    }
    if (reader->file && dataset->count == 0)
        return FAIL(OFFRAMP_INVALID, "%s leads to no images%s%s", reader->file,
                    dataset->lost_source ? "; there is no " : "",
                    dataset->lost_source ? dataset->lost_source : "");
    if (status != OFFRAMP_OK || dataset->count == 0) {
        dataset->count = 0;
        dataset->name[name_length] = '\0';
        TRY(read_plain_folder(reader));
    }
    if (dataset->count == 0)
        TRY(read_videos(reader, request));
    if (dataset->count == 0)
        return FAIL_NO_IMAGES(request->path);
    if (request->limit > 0 && request->limit < dataset->count) {
        for (int i = 0; i < request->limit; i++)
            dataset->samples[i] = dataset->samples[spread_index(i, request->limit, dataset->count)];
        dataset->count = request->limit;
    }
    return OFFRAMP_OK;
}

OfframpStatus dataset_open(const DatasetRequest *request, const OfframpModelInfo *model, Dataset *dataset) {
    *dataset = (Dataset){0};
    Reader reader = {dataset, &dataset->region, model, request->use, .classes = json_object()};
    const OfframpStatus status = read_samples(&reader, request);
    json_decref(reader.classes);
    for (int i = 0; i < FILE_KIND_COUNT; i++)
        json_decref(reader.by_stem[i]);
    if (status != OFFRAMP_OK)
        dataset_free(dataset);
    return status;
}

void dataset_free(Dataset *dataset) {
    region_free(&dataset->region);
    *dataset = (Dataset){0};
}

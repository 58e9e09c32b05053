// The names of a model's classes.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/fail.h"
#include "base/numbers.h"
#include "engine/model/model.h"

enum { COCO_CLASSES = 80, COCO_IDS = 90, VOC_CLASSES = 20, MAX_CLASSES = 1 << 16 };

// COCO's categories by id. The ten with a '-' were planned but never labelled, and only torchvision counts
// them.
static const char coco[] =
    "person,bicycle,car,motorcycle,airplane,bus,train,truck,boat,traffic light,fire hydrant,-street sign,"
    "stop sign,parking meter,bench,bird,cat,dog,horse,sheep,cow,elephant,bear,zebra,giraffe,-hat,backpack,"
    "umbrella,-shoe,-eye glasses,handbag,tie,suitcase,frisbee,skis,snowboard,sports ball,kite,baseball bat,"
    "baseball glove,skateboard,surfboard,tennis racket,bottle,-plate,wine glass,cup,fork,knife,spoon,bowl,"
    "banana,apple,sandwich,orange,broccoli,carrot,hot dog,pizza,donut,cake,chair,couch,potted plant,bed,"
    "-mirror,dining table,-window,-desk,toilet,-door,tv,laptop,mouse,remote,keyboard,cell phone,microwave,"
    "oven,toaster,sink,refrigerator,-blender,book,clock,vase,scissors,teddy bear,hair drier,toothbrush,";

// In VOC's order and COCO's spellings.
static const char voc[] = "airplane,bicycle,bird,boat,bottle,bus,car,cat,chair,cow,dining table,dog,horse,"
                          "motorcycle,person,potted plant,sheep,couch,train,tv,";

static json_t *split_list(const char *list, bool keeps_gaps) {
    json_t *labels = json_array();
    for (const char *end; (end = strchr(list, ',')); list = end + 1) {
        const char *name = list + (*list == '-');
        if (name == list || keeps_gaps)
            json_array_append_new(labels, json_stringn(name, (size_t)(end - name)));
    }
    return labels;
}

// Ultralytics stores Python's text for a dictionary: {0: 'person', 1: "men's hat"}.
static json_t *parse_names(const char *text) {
    json_t *labels = json_array();
    char *name = malloc(strlen(text) + 1);
    while (name && (text = strpbrk(text, "'\""))) {
        const char quote = *text++;
        size_t length = 0;
        for (; *text && *text != quote; text++) {
            text += text[0] == '\\' && text[1];
            name[length++] = *text;
        }
        text += *text != '\0';
        if (*text != ':') // A quoted key.
            json_array_append_new(labels, json_stringn(name, length));
    }
    free(name);
    return labels;
}

// Other tools store the same as JSON, which has its own escapes, and whose keys may be sorted as text.
static json_t *read_names(const char *text) {
    json_auto_t *json = json_loads(text, 0, NULL);
    if (json_is_array(json))
        return json_incref(json);
    if (!json_object_get(json, "0"))
        return parse_names(text);
    json_t *labels = json_array();
    for (size_t i = 0; i < json_object_size(json); i++) {
        char key[24];
        snprintf(key, sizeof key, "%zu", i);
        json_array_append(labels, json_object_get(json, key));
    }
    return labels;
}

static json_t *assume_labels(OfframpModel *model) {
    const Head *head = &model->head;
    const bool is_detector = head->exits[0].level_count > 0, is_ssd = head->kind == HEAD_PRIORS;
    const bool is_coco =
        is_detector && (head->class_count == COCO_CLASSES || (is_ssd && head->class_count == COCO_IDS));
    const bool is_voc = is_ssd && head->class_count == VOC_CLASSES;
    model_assume(model, "The file does not name its %d classes, so they %s (--labels FILE names them).",
                 head->class_count,
                 is_coco  ? "are taken to be COCO's"
                 : is_voc ? "are taken to be VOC's"
                          : "go by number");
    if (is_coco || is_voc)
        return split_list(is_coco ? coco : voc, head->class_count == COCO_IDS);
    json_t *labels = json_array();
    for (int i = 0; i < head->class_count; i++)
        json_array_append_new(labels, json_sprintf("%d", i));
    return labels;
}

static json_t *find_labels(OfframpModel *model) {
    json_t *given = json_object_get(model->settings, "labels");
    if (given)
        return json_incref(given);
    const char *names = onnx_metadata(model->file, "names");
    json_t *labels = names ? read_names(names) : NULL;
    if ((int)json_array_size(labels) == model->head.class_count)
        return labels;
    json_decref(labels);
    return assume_labels(model);
}

OfframpStatus labels_choose(OfframpModel *model) {
    const int count = model->head.class_count;
    if (count == 0)
        return OFFRAMP_OK;
    if (count > MAX_CLASSES)
        return FAIL(OFFRAMP_TOO_LARGE, "its %d classes are past the limit of %d", count, MAX_CLASSES);
    errno = 0;
    model->labels = find_labels(model);
    // A list that came out short would be passed over for an assumed one.
    if (errno == ENOMEM)
        return FAIL_NO_MEMORY();
    // An SSD's list often starts with the background.
    const int given = (int)json_array_size(model->labels),
              first = model->head.kind == HEAD_PRIORS && given == count + 1;
    if (given - first != count)
        return FAIL(OFFRAMP_INVALID, "it has %d classes, but %d labels were given", count, given);
    const char **labels = REGION_NEW(&model->graph.region, const char *, count);
    if (!labels)
        return FAIL_NO_MEMORY();
    for (int i = 0; i < count; i++)
        if (!(labels[i] = json_string_value(json_array_get(model->labels, first + i))))
            return FAIL(OFFRAMP_INVALID, "label %d is not text", i + 1);
    model->info.labels = labels;
    model->info.label_count = count;
    return OFFRAMP_OK;
}

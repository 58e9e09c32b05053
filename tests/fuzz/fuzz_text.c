// The small parsers of what people type or save. The first byte chooses one.
#include <ctype.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/timestamp.h"
#include "profiler/dataset.h"
#include "profiler/labels.h"
#include "proto/check.h"
#include "server/access/networks.h"
#include "server/mqtt/address.h"
#include "server/streams/url.h"
#include "tests/fuzz/harness.h"

typedef struct {
    const uint8_t *data;
    size_t size;
    const char *text; // As far as its first NUL.
    Region region;
} Input;

static void check_timestamp(Input *input) {
    double ms, again;
    char text[TIMESTAMP_BYTES];
    // An offset can take a time out of the years that are written.
    const double year_10000_ms = 253402300800e3;
    if (!ACCEPTS(timestamp_parse(input->text, &ms)) || ms < 0 || ms >= year_10000_ms)
        return;
    timestamp_format(ms, text);
    REQUIRE(ACCEPTS(timestamp_parse(text, &again)) && again == floor(ms));
}

static void check_networks(Input *input) {
    Networks networks;
    if (!ACCEPTS(networks_parse(input->text, &networks)))
        return;
    for (int i = 0; i < networks.count; i++) {
        const struct sockaddr_in6 member = {AF_INET6, .sin6_addr = networks.prefixes[i]};
        REQUIRE(networks.bits[i] >= 0 && networks.bits[i] <= 128);
        REQUIRE(networks_contain(&networks, (const struct sockaddr *)&member));
    }
}

// Each URL is also tried as a password, behind a mark that must then be shown nowhere.
#define MARK "hush"
static char *as_password(Input *input, const char *scheme) {
    char *url = region_alloc(&input->region, strlen(input->text) + 64, 1);
    sprintf(url, "%s://user:" MARK "%s@camera/", scheme, strcasestr(input->text, MARK) ? "" : input->text);
    return url;
}

static void check_stream_url(Input *input) {
    StreamUrl url;
    if (ACCEPTS(url_read(input->text, true, &input->region, &url)))
        REQUIRE(*url.location && *url.shown && !strchr(url.shown, '\n'));
    const bool is_sound = ACCEPTS(url_read(as_password(input, "rtsp"), true, &input->region, &url));
    REQUIRE(!strstr(is_sound ? url.shown : offramp_error(), MARK));
}

static void check_broker_url(Input *input) {
    MqttAddress address;
    if (ACCEPTS(
            mqtt_address_read(&(MqttOptions){.url = input->text}, input->text, &input->region, &address))) {
        REQUIRE(*address.host && address.port >= 1 && address.port <= UINT16_MAX);
        REQUIRE(!strpbrk(address.topic, "+#") && strrchr(address.topic, '/') == strchr(address.topic, '/'));
    }
    const MqttOptions options = {as_password(input, "mqtt"), .topic = input->text};
    const bool is_sound = ACCEPTS(mqtt_address_read(&options, "node", &input->region, &address));
    REQUIRE(!strstr(is_sound ? address.shown : offramp_error(), MARK));
}

static void check_labels(Input *input) {
    Strings labels = {0};
    if (!ACCEPTS(labels_read(&input->region, scratch_file("labels", input->data, input->size), &labels)))
        return;
    REQUIRE(labels.count > 0);
    for (int i = 0; i < MIN(labels.count, 8); i++) {
        const int found = labels_find(labels.items, labels.count, labels.items[i]);
        REQUIRE(*labels.items[i] && !strchr(labels.items[i], '\n') && found >= 0 && found <= i);
    }
}

// A small data set in each format, of which the input replaces one file.
typedef struct {
    const char *file, *opened, *usual;
} Annotation;

static const Annotation annotations[] = {
    {"voc/Annotations/a.xml", "voc",
     "<annotation><object><name>cat</name><bndbox><xmin>1</xmin><ymin>1</ymin><xmax>5</xmax><ymax>5</ymax>"
     "</bndbox></object></annotation>"},
    {"voc/ImageSets/Main/test.txt", "voc", "a\n"},
    {"coco/annotations/instances.json", "coco/annotations/instances.json", "{}"},
    {"yolo/labels/val/a.txt", "yolo", "0 0.5 0.5 0.2 0.2\n"},
    {"yolo/data.yaml", "yolo/data.yaml", "val: images/val\nnames: [cat, dog]\n"},
};

static void write_usual(const Annotation *annotation) {
    scratch_file(annotation->file, annotation->usual, strlen(annotation->usual));
}

static void write_data_sets(void) {
    static bool are_written;
    for (int i = 0; !are_written && i < COUNT_OF(annotations); i++)
        write_usual(&annotations[i]);
    if (!are_written)
        are_written = scratch_file("voc/JPEGImages/a.jpg", "", 0) &&
                      scratch_file("coco/images/a.jpg", "", 0) &&
                      scratch_file("yolo/images/val/a.jpg", "", 0);
}

// A description names folders to list, and those must stay inside the scratch folder.
static bool may_lead_outside(const Input *input) {
    for (size_t i = 0; i < input->size; i++)
        if (!input->data[i] || strchr("\\~", input->data[i]) ||
            (input->data[i] == '/' && (i == 0 || !isalnum(input->data[i - 1]))))
            return true;
    return memmem(input->data, input->size, "..", 2);
}

static void check_annotation(const Input *input, const Annotation *annotation) {
    static const char *const labels[] = {"dog", "cat"};
    const OfframpModelInfo model = {OFFRAMP_DETECTOR, .labels = labels, .label_count = COUNT_OF(labels)};
    if (strstr(annotation->file, ".yaml") && may_lead_outside(input))
        return;
    write_data_sets();
    scratch_file(annotation->file, input->data, input->size);
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", scratch_folder(), annotation->opened);
    Dataset dataset;
    if (ACCEPTS(dataset_open(&(DatasetRequest){path, DATASET_TO_TEST, 0, false}, &model, &dataset)))
        REQUIRE(dataset.count > 0 && is_utf8(dataset.name));
    for (const Sample *sample = dataset.samples; sample && sample < dataset.samples + dataset.count; sample++)
        for (int i = 0; i < sample->truth_count; i++) {
            const OfframpDetection *box = &sample->truths[i].object;
            REQUIRE(box->class_id >= 0 && box->class_id < model.label_count);
            REQUIRE(isfinite(box->x_min) && isfinite(box->y_min) && isfinite(box->x_max) &&
                    isfinite(box->y_max));
            REQUIRE(box->x_min <= box->x_max && box->y_min <= box->y_max);
        }
    dataset_free(&dataset);
    write_usual(annotation);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static void (*const checks[])(Input *) = {check_timestamp, check_networks, check_stream_url,
                                              check_broker_url, check_labels};
    if (size == 0)
        return 0;
    const int choice = *data % (COUNT_OF(checks) + COUNT_OF(annotations));
    char *text = text_of(data + 1, size - 1);
    Input input = {data + 1, size - 1, text, {0}};
    if (choice < COUNT_OF(checks))
        checks[choice](&input);
    else
        check_annotation(&input, &annotations[choice - COUNT_OF(checks)]);
    region_free(&input.region);
    free(text);
    return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed) {
    return mutate_chosen(data, size, room, &seed);
}

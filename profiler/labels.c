#include "profiler/labels.h"

#include <ctype.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"

enum { KEY_BYTES = 128, SYNSET_ID_LENGTH = 9, LISTED_LABELS = 6 };

bool is_utf8(const char *text) {
    json_t *string = json_string(text);
    json_decref(string);
    return string != NULL;
}

const char *join_some(const char *const *labels, int count, char list[LIST_BYTES]) {
    int length = 0;
    list[0] = '\0';
    for (int i = 0; i < MIN(count, LISTED_LABELS); i++)
        length += snprintf(list + length, LIST_BYTES - length, "%s%.32s", i ? ", " : "", labels[i]);
    if (count > LISTED_LABELS)
        snprintf(list + length, LIST_BYTES - length, " and %d more", count - LISTED_LABELS);
    return list;
}

// What follows a line's number, or NULL if it does not start with `number`.
static const char *after_number(const char *line, int number) {
    char *end;
    if (strtol(line, &end, 10) != number || end == line)
        return NULL;
    const char *label = end + strspn(end, " \t:");
    return label > end && *label ? label : NULL;
}

OfframpStatus labels_read(Region *region, const char *path, Strings *labels) {
    TRY(read_lines(region, path, labels));
    if (labels->count == 0)
        return FAIL(OFFRAMP_INVALID, "%s has no labels", path);
    bool numbered = true;
    for (int i = 0; i < labels->count; i++) {
        if (!is_utf8(labels->items[i]))
            return FAIL(OFFRAMP_INVALID, "label %d of %s is not UTF-8; save the file as UTF-8", i + 1, path);
        numbered = numbered && after_number(labels->items[i], i);
    }
    for (int i = 0; numbered && i < labels->count; i++)
        labels->items[i] = after_number(labels->items[i], i);
    return OFFRAMP_OK;
}

static const char *comparison_key(const char *label, char key[KEY_BYTES]) {
    static const char *const voc_to_coco[][2] = {
        {"aeroplane", "airplane"}, {"motorbike", "motorcycle"}, {"sofa", "couch"}, {"tvmonitor", "tv"}};
    // ImageNet's folders are synset ids, and its label lists follow each id with names.
    const bool synset = label[0] == 'n' && strspn(label + 1, "0123456789") == SYNSET_ID_LENGTH - 1;
    int length = 0;
    for (; *label && length < (synset ? SYNSET_ID_LENGTH : KEY_BYTES - 1); label++)
        if (!isspace((unsigned char)*label) && !ispunct((unsigned char)*label))
            key[length++] = (char)tolower((unsigned char)*label);
    key[length] = '\0';
    for (int i = 0; i < COUNT_OF(voc_to_coco); i++)
        if (strcmp(key, voc_to_coco[i][0]) == 0)
            return voc_to_coco[i][1];
    return key;
}

int labels_find(const char *const *labels, int count, const char *name) {
    for (int i = 0; i < count; i++)
        if (strcmp(labels[i], name) == 0)
            return i;
    char name_buffer[KEY_BYTES], label_buffer[KEY_BYTES];
    const char *wanted = comparison_key(name, name_buffer);
    for (int i = 0; i < count; i++)
        if (strcmp(comparison_key(labels[i], label_buffer), wanted) == 0)
            return i;
    return -1;
}

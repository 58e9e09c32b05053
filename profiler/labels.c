#include "profiler/labels.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "proto/check.h"

enum { KEY_BYTES = 128, SYNSET_ID_LENGTH = 9, LISTED_LABELS = 6, MOST_LABELS = 65536 };

const char *join_some(const char *const *labels, int count, char list[LIST_BYTES]) {
    int length = 0;
    list[0] = '\0';
    for (int i = 0; i < MIN(count, LISTED_LABELS); i++)
        length += snprintf(list + length, LIST_BYTES - length, "%s%.32s", i ? ", " : "", labels[i]);
    if (count > LISTED_LABELS)
        snprintf(list + length, LIST_BYTES - length, " and %d more", count - LISTED_LABELS);
    return list;
}

// What follows a line's number, or NULL if it has none.
static const char *after_number(const char *line, long *number) {
    char *end;
    *number = isdigit((unsigned char)*line) ? strtol(line, &end, 10) : MOST_LABELS;
    if (*number >= MOST_LABELS)
        return NULL;
    const char *label = end + strspn(end, " \t:.,;)");
    const bool is_fraction = *end == '.' && isdigit((unsigned char)end[1]);
    return label > end && *label && !is_fraction ? label : NULL;
}

// Numbers rise from 0, perhaps with gaps, or count the lines from 1. "1 euro" and "2 euro" are names.
static bool is_numbered(const Strings *lines, long *first) {
    const char *before = after_number(lines->items[0], first);
    for (long i = 1, last = *first, number; before && i < lines->count; i++, last = number) {
        const char *label = after_number(lines->items[i], &number);
        if (!label || number <= last ||
            (*first == 1 && (number > last + 1 || (i == 1 && strcmp(label, before) == 0))))
            return false;
    }
    return before && *first <= 1;
}

OfframpStatus labels_read(Region *region, const char *path, Strings *labels) {
    Strings lines = {0};
    TRY(read_lines(region, path, &lines));
    if (lines.count == 0)
        return FAIL(OFFRAMP_INVALID, "%s has no labels", path);
    long first;
    const bool numbered = is_numbered(&lines, &first);
    for (int i = 0; i < lines.count; i++) {
        if (!is_utf8(lines.items[i]))
            return FAIL(OFFRAMP_INVALID, "label %d of %s is not UTF-8; save the file as UTF-8", i + 1, path);
        long number = 0;
        const char *label = numbered ? after_number(lines.items[i], &number) : lines.items[i];
        for (char unnamed[24]; numbered && labels->count < number - first;) {
            snprintf(unnamed, sizeof unnamed, "%d", labels->count);
            TRY(strings_add(region, labels, unnamed));
        }
        TRY(strings_add(region, labels, label));
    }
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

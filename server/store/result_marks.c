#include "server/store/result_marks.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/timestamp.h"

double result_unix_ms(const ApiResult *result) {
    double unix_ms = 0;
    timestamp_parse(result->received_at, &unix_ms);
    return unix_ms;
}

size_t mark_result(const ApiResult *result, Mark *marks) {
    const double unix_ms = result_unix_ms(result);
    const size_t count = result->n_detections + 1 + (result->n_detections > 0);
    for (size_t i = 0; i < count; i++) {
        const char *label = i < result->n_detections    ? result->detections[i]->label
                            : i == result->n_detections ? MARK_ANY
                                                        : MARK_SOME_LABEL;
        marks[i] = (Mark){result->source, label, 1ULL << (result->id & (BLOCK_IDS - 1)), unix_ms, unix_ms};
    }
    return count;
}

static int compare_marks(const void *left, const void *right) {
    const Mark *a = left, *b = right;
    const int order = strcmp(a->source, b->source);
    return order ? order : strcmp(a->label, b->label);
}

size_t merge_marks(Mark *marks, size_t count) {
    qsort(marks, count, sizeof *marks, compare_marks);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (kept == 0 || compare_marks(&marks[kept - 1], &marks[i]) != 0)
            marks[kept++] = marks[i];
        Mark *merged = &marks[kept - 1];
        merged->bits |= marks[i].bits;
        merged->earliest = fmin(merged->earliest, marks[i].earliest);
        merged->latest = fmax(merged->latest, marks[i].latest);
    }
    return kept;
}

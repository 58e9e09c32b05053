// The entries of the results log's index. A mark has a bit for each result of a block that matches one source
// and one label.
#ifndef OFFRAMP_SERVER_STORE_RESULT_MARKS_H
#define OFFRAMP_SERVER_STORE_RESULT_MARKS_H

#include "proto/api.h"

// Times need not rise with ids, because a clock can be set back. So each span of ids has its own range.
enum { BLOCK_IDS = 64, SPAN_IDS = 4096 };

// In `marks`, in place of a source or a label.
#define MARK_ANY ""
#define MARK_SOME_LABEL "*"

typedef struct {
    const char *source, *label;
    uint64_t bits;
    double earliest, latest;
} Mark;

double result_unix_ms(const ApiResult *result);

// Writes a result's marks, at most two more than it has detections, and returns how many that is.
size_t mark_result(const ApiResult *result, Mark *marks);

// Leaves one mark for each source and label, in their order, and returns how many that is.
size_t merge_marks(Mark *marks, size_t count);

#endif

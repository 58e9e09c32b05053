// Fills a state folder's log with made-up results, through the code that a node stores them with.
//
// Eight cameras take turns at 40 results a second from the start of 2027. The even ones see people and the
// odd ones cars, so "cam0" and "car" are each common and never meet. A "bird" is in 1 result of 100, the
// source "porch" has 1 of 50,000, and a "horse" is in 1 of 100,000.
#include <stdio.h>
#include <stdlib.h>

#include "base/fail.h"
#include "base/numbers.h"
#include "base/timestamp.h"
#include "server/store/result_file.h"

enum { BATCH = 512, MOST_DETECTIONS = 4 };
#define START_UNIX_MS 1798761600000.0
#define STEP_MS 25.0

typedef struct {
    ApiResult result;
    ApiDetection detections[MOST_DETECTIONS], *list[MOST_DETECTIONS];
    char received_at[TIMESTAMP_BYTES];
} Slot;

static char *const cameras[] = {"cam0", "cam1", "cam2", "cam3", "cam4", "cam5", "cam6", "cam7"};
static ApiBox box = OFFRAMP__V1__BOX__INIT;
static ApiCost cost = OFFRAMP__V1__COST__INIT;

static void add_detection(Slot *slot, char *label) {
    const size_t i = slot->result.n_detections++;
    slot->list[i] = &slot->detections[i];
    slot->detections[i] = (ApiDetection)OFFRAMP__V1__DETECTION__INIT;
    slot->detections[i].label = label;
    slot->detections[i].score = (float)random() / (float)RAND_MAX;
    slot->detections[i].box = &box;
}

static ApiResult *make_up(Slot *slot, int64_t id) {
    ApiResult *result = &slot->result;
    *result = (ApiResult)OFFRAMP__V1__RESULT__INIT;
    result->id = id;
    result->node = "bench";
    result->source = random() % 50000 == 0 ? "porch" : cameras[id % COUNT_OF(cameras)];
    result->model = "default";
    timestamp_format(START_UNIX_MS + (double)id * STEP_MS, result->received_at = slot->received_at);
    result->path = "exit4-336-int8";
    result->reason = "best";
    result->cost = &cost;
    result->detections = slot->list;
    for (long count = random() % 3; count > 0; count--)
        add_detection(slot, id % 2 ? "car" : "person");
    if (random() % 100 == 0)
        add_detection(slot, "bird");
    if (random() % 100000 == 0)
        add_detection(slot, "horse");
    return result;
}

static OfframpStatus fill(ResultFile *file, int64_t total) {
    static Slot slots[BATCH];
    box.x_min = 412.53F, box.y_min = 96.27F, box.x_max = 655.81F, box.y_max = 701.44F;
    cost.ms = 14.372F, cost.gmacs = 4.183F, cost.joules = 0.07186F, cost.energy_source = "estimated";
    for (int64_t id = result_file_extent(file).last_id; id < total;) {
        ApiResult *results[BATCH];
        int count = 0;
        for (; count < BATCH && id < total; count++)
            results[count] = make_up(&slots[count], ++id);
        TRY(result_file_add(file, results, count));
        result_file_checkpoint(file);
    }
    return OFFRAMP_OK;
}

int main(int argc, char **argv) {
    if (argc != 3) {
        fputs("Usage: fill_log FOLDER RESULTS\n", stderr);
        return 2;
    }
    ResultFile *file;
    OfframpStatus status = result_file_open(argv[1], false, INT64_MAX, &file);
    if (status == OFFRAMP_OK)
        status = fill(file, strtoll(argv[2], NULL, 10));
    if (status != OFFRAMP_OK)
        fprintf(stderr, "fill_log: %s\n", offramp_error());
    result_file_close(file);
    return status != OFFRAMP_OK;
}

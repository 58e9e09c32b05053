#include "clients/ctl/apply/demand.h"

#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "clients/ctl/apply/budgets.h"
#include "clients/ctl/apply/tag.h"
#include "clients/ctl/memory.h"
#include "controller/ladder.h"

// Until a camera has been seen, it is taken to cost what 720p H.264 does.
#define USUAL_DECODE_CORES 0.035
#define LEAST_MS 1e-3
#define LEAST_PART 0.1

enum { FRAMES_TO_JUDGE_BY = 50 };

// What a node's frames are like.
typedef struct {
    double gmacs_part; // Of what Z gives for a path, which is for frames of the profiled shapes.
    int long_side;     // 0 if any size may suit them.
    double decode_ms;
} Frames;

Load stream_load(double max_fps, const ApiStream *report) {
    if (report && strcmp(report->state, "ended") == 0)
        return (Load){0};
    if (!report || report->frames < FRAMES_TO_JUDGE_BY || report->camera_fps <= 0)
        return (Load){max_fps, USUAL_DECODE_CORES};
    return (Load){MIN(max_fps, report->camera_fps),
                  report->decode_cpu_seconds / (double)report->frames * report->camera_fps};
}

int stream_index(const FleetFile *file, const char *name) {
    const json_t *place = json_object_get(file->stream_places, name);
    return place ? (int)json_integer_value(place) : -1;
}

static double cpu_ms(const Demand *demand, double joules) {
    return joules / demand->watts_per_core * 1e3;
}

static void copy_tradeoffs(const ApiTradeoffs *reply, const Demand *demand, Tradeoffs *z) {
    snprintf(z->metric, sizeof z->metric, "%s", reply->metric ? reply->metric : "");
    z->count = (int)MIN(reply->n_paths, TRADEOFFS_MAX_ROWS);
    for (int i = 0; i < z->count; i++) {
        const ApiPath *path = reply->paths[i];
        TradeoffRow *row = &z->rows[i];
        *row = (TradeoffRow){.path = {.exit = path->exit, .size = path->size},
                             .gmacs = MAX(path->gmacs, 1e-9),
                             .accuracy = path->accuracy,
                             .ms = MAX(cpu_ms(demand, path->joules), LEAST_MS)};
        snprintf(row->id, sizeof row->id, "%s", path->id);
        snprintf(row->path.precision, sizeof row->path.precision, "%s", path->precision);
        // Where accuracy is unknown, the size that the node plans with is the best.
        if (reply->planned_path && strcmp(path->id, reply->planned_path) == 0)
            z->exported_size = path->size;
    }
}

// The paths that the node's own controller would choose among.
static void list_paths(const Tradeoffs *z, const ApiBudget *budget, const Frames *frames, Region *region,
                       Demand *demand) {
    Terms terms = NO_TERMS;
    terms.target_accuracy = API_GET(budget, target_accuracy, NAN);
    terms.min_accuracy = API_GET(budget, min_accuracy, NAN);
    terms.max_gmacs_per_frame = API_GET(budget, max_gmacs_per_frame, NAN);
    terms.max_joules_per_frame = API_GET(budget, max_joules_per_frame, NAN);
    if (budget->path)
        tradeoffs_find(z, budget->path, &terms.pin);
    Ranking ranking;
    Timings timings;
    Pace pace = {.drift = 1, .contention = 1};
    float gmacs[TRADEOFFS_MAX_ROWS];
    ranking_init(&ranking, z);
    timings_init(&timings, z, &pace);
    for (int row = 0; row < z->count; row++) {
        gmacs[row] = (float)(z->rows[row].gmacs * frames->gmacs_part);
        timings.ms_per_gmac[row] = z->rows[row].ms / z->rows[row].gmacs;
    }
    Ladder ladder;
    const FrameCosts frame = {.gmacs = gmacs, .long_side = frames->long_side};
    // The node refuses such a budget, and says why.
    if (ladder_build(&ranking, &timings, &terms, &frame, demand->watts_per_core, &ladder) != OFFRAMP_OK &&
        ladder_build(&ranking, &timings, &NO_TERMS, &frame, demand->watts_per_core, &ladder) != OFFRAMP_OK)
        return;
    demand->paths = NEW(region, PathCost, ladder.count);
    for (const Rung *rung = ladder.rungs + ladder.count; rung-- > ladder.rungs;)
        demand->paths[demand->path_count++] = (PathCost){rung->ms, ranking.quality[rung->row]};
}

static bool is_stream(const Site *site, const char *source) {
    const ApiStreams *list = site->streams->reply;
    for (size_t i = 0; source && i < list->n_streams; i++)
        if (strcmp(list->streams[i]->name, source) == 0)
            return true;
    return stream_index(site->round->file, source) >= 0;
}

static int compare_numbers(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double *numbers, int count) {
    qsort(numbers, (size_t)count, sizeof *numbers, compare_numbers);
    return MAX(numbers[count / 2], 0);
}

// Medians pass over a path's slow first run.
static Frames recent_requests(const Site *site, const Tradeoffs *z, const Demand *demand) {
    const ApiResults *recent = site->results->reply;
    double extra_ms[DEMAND_RESULTS], parts[DEMAND_RESULTS];
    int count = 0, long_side = 0, row;
    for (size_t i = 0; recent && i < MIN(recent->n_results, DEMAND_RESULTS); i++) {
        const ApiResult *result = recent->results[i];
        if (result->answered_by || is_stream(site, result->source) || !result->model ||
            strcmp(result->model, "default") != 0 || tradeoffs_find(z, result->path, &row) != OFFRAMP_OK)
            continue;
        long_side = MAX(long_side, MAX(result->width, result->height));
        parts[count] = result->cost->gmacs / z->rows[row].gmacs;
        extra_ms[count] = cpu_ms(demand, result->cost->joules) - z->rows[row].ms * parts[count];
        count++;
    }
    if (count <= DEMAND_RESULTS / 2)
        return (Frames){.gmacs_part = 1};
    // Its cameras' frames may be of another size.
    if (site->round->file->stream_count > 0 || ((const ApiStreams *)site->streams->reply)->n_streams > 0)
        return (Frames){.gmacs_part = 1, .decode_ms = median(extra_ms, count)};
    return (Frames){MAX(median(parts, count), LEAST_PART), long_side, median(extra_ms, count)};
}

// Refused frames count, or a node that was short of watts would seem to need few.
static double request_fps(const Site *site) {
    const ApiStatus *status = site->status->reply;
    double fps = 0;
    for (size_t i = 0; i < status->n_sources; i++)
        if (!is_stream(site, status->sources[i]->name))
            fps += status->sources[i]->usage->answered_per_second +
                   status->sources[i]->usage->dropped_per_second;
    return isnan(site->member->entry->fps) ? fps : site->member->entry->fps;
}

static void add_unmanaged_streams(const Site *site, Load *load) {
    const ApiStreams *list = site->streams->reply;
    for (size_t i = 0; i < list->n_streams; i++) {
        const ApiStream *stream = list->streams[i];
        if (tag_is_ours(stream->tag) || stream_index(site->round->file, stream->name) >= 0)
            continue;
        const Load more = stream_load(stream->max_fps, stream);
        load->fps += more.fps;
        load->decode_cores += more.decode_cores;
    }
}

bool demand_read(Site *site) {
    const ApiStatus *status = site->status->reply;
    const ApiTradeoffs *tradeoffs = site->tradeoffs->reply;
    const ApiBudget budget = wanted_budget(site);
    Demand *demand = site->demand = NEW(site->round->region, Demand, 1);
    *demand = (Demand){.metric = tradeoffs->metric,
                       .cores = MIN(status->threads, MAX(API_GET(&budget, max_cpu_cores, INFINITY), 1e-3)),
                       .watts_per_core = status->energy->watts_per_core,
                       .idle_watts = status->energy->idle_watts};
    Frames frames = {0};
    if (tradeoffs->n_paths > 0 && demand->cores > 0 && isnormal(demand->watts_per_core)) {
        Tradeoffs z = {0};
        copy_tradeoffs(tradeoffs, demand, &z);
        frames = recent_requests(site, &z, demand);
        list_paths(&z, &budget, &frames, site->round->region, demand);
    }
    if (demand->path_count == 0) {
        site->member->error = "its status or its Z gives nothing to plan with";
        return false;
    }
    demand->load.fps = request_fps(site);
    demand->load.decode_cores = demand->load.fps * frames.decode_ms * 1e-3;
    add_unmanaged_streams(site, &demand->load);
    return true;
}

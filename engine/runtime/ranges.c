// Calibration: choosing each channel's range from the frames seen, and keeping the ranges as text.
#include <jansson.h>
#include <math.h>
#include <stdlib.h>

#include "base/fail.h"
#include "base/numbers.h"
#include "engine/runtime/shared.h"

// Fewer clip on scenes unlike the calibration's, and more waste levels.
enum { HEADROOM_DEVIATIONS = 20 };

// Of one channel, over all frames.
typedef struct {
    float low, high;
    double sum_of_means, sum_of_mean_squares;
} Tally;

typedef struct {
    Tally *tallies[STAGE_COUNT];
    int channels, frames;
} ValueRange;

struct Ranges {
    const Graph *graph;
    Region region;
    ValueRange values[]; // By value index.
};

OfframpStatus ranges_create(const Network *network, Ranges **ranges) {
    *ranges = calloc(1, sizeof **ranges + (size_t)network->graph->value_count * sizeof(ValueRange));
    if (!*ranges)
        return FAIL_NO_MEMORY();
    (*ranges)->graph = network->graph;
    return OFFRAMP_OK;
}

void ranges_free(Ranges *ranges) {
    if (ranges)
        region_free(&ranges->region);
    free(ranges);
}

static bool tally_map(const Map *map, Tally *tallies) {
    // Runs of a fixed length vectorise. The map's slack covers the last one.
    enum { RUN = 16 };
    const double cells = (double)map->height * map->width;
    for (int first = 0; first < map->channels; first += RUN) {
        float low[RUN] = {0}, high[RUN] = {0}, sum[RUN] = {0}, squares[RUN] = {0};
        for (int y = 0; y < map->height; y++) {
            for (int x = 0; x < map->width; x++) {
                const float *cell = (const float *)map_cell(map, y, x) + first;
                for (int i = 0; i < RUN; i++) {
                    low[i] = MIN(cell[i], low[i]);
                    high[i] = MAX(cell[i], high[i]);
                    sum[i] += cell[i];
                    squares[i] += cell[i] * cell[i];
                }
            }
        }
        for (int i = 0; i < MIN(RUN, map->channels - first); i++) {
            if (!isfinite(squares[i]))
                return false;
            Tally *tally = &tallies[first + i];
            tally->low = MIN(tally->low, low[i]);
            tally->high = MAX(tally->high, high[i]);
            tally->sum_of_means += sum[i] / cells;
            tally->sum_of_mean_squares += squares[i] / cells;
        }
    }
    return true;
}

OfframpStatus ranges_add(Ranges *ranges, const Value *value, Stage stage, const Map *map) {
    ValueRange *range = &ranges->values[value->index];
    if (range->channels && range->channels != map->channels)
        return FAIL(OFFRAMP_UNSUPPORTED, "'%s' has no fixed channels, so it cannot be calibrated",
                    value->name);
    range->channels = map->channels;
    if (!range->tallies[stage])
        range->tallies[stage] = REGION_NEW(&ranges->region, Tally, map->channels);
    if (!range->tallies[stage])
        return FAIL_NO_MEMORY();
    if (!tally_map(map, range->tallies[stage]))
        return FAIL(OFFRAMP_INVALID, "'%s' is not finite on this frame", value->name);
    range->frames += stage == STAGE_FINAL;
    return OFFRAMP_OK;
}

// A channel that is quiet on one camera's scene is loud on others. How far it can go shows before the
// activation, in a spread that depends little on the scene. No channel gets more room than the map's widest.
static int append_channels(const ValueRange *range, json_t *numbers) {
    const Tally *seen = range->tallies[STAGE_FINAL];
    const Tally *raw = range->tallies[STAGE_RAW] ? range->tallies[STAGE_RAW] : seen;
    double lowest = 0, highest = 0;
    for (int c = 0; c < range->channels; c++) {
        lowest = fmin(lowest, seen[c].low);
        highest = fmax(highest, seen[c].high);
    }
    int failures = 0;
    for (int c = 0; c < range->channels; c++) {
        const double centre = raw[c].sum_of_means / range->frames;
        const double reach =
            HEADROOM_DEVIATIONS * sqrt(fmax(0, raw[c].sum_of_mean_squares / range->frames - centre * centre));
        const double triple[] = {CLAMP(centre - reach, lowest, seen[c].low),
                                 CLAMP(fmax(centre, 0) + reach, seen[c].high, highest),
                                 seen[c].sum_of_means / range->frames};
        for (int i = 0; i < COUNT_OF(triple); i++)
            failures |= json_array_append_new(numbers, json_real(triple[i]));
    }
    return failures;
}

// The text is a JSON object. Each value's name leads to its channels' lows, highs and means, in turn.
OfframpStatus ranges_encode(const Ranges *ranges, char **text) {
    json_t *root = json_object();
    int failures = !root;
    for (int i = 0; i < ranges->graph->value_count; i++) {
        if (!ranges->values[i].frames)
            continue;
        json_t *numbers = json_array();
        failures |= append_channels(&ranges->values[i], numbers);
        failures |= json_object_set_new(root, ranges->graph->values[i]->name, numbers);
    }
    *text = failures ? NULL : json_dumps(root, JSON_COMPACT | JSON_REAL_PRECISION(4));
    json_decref(root);
    if (!*text)
        return FAIL(OFFRAMP_INVALID, "cannot write the calibration: memory is short, or a name is not UTF-8");
    return OFFRAMP_OK;
}

static float number_at(const json_t *numbers, int channel, size_t field) {
    return (float)CLAMP(json_number_value(json_array_get(numbers, 3 * (size_t)channel + field)), -1e30, 1e30);
}

static OfframpStatus read_calibration(Network *network, const json_t *root) {
    const Graph *graph = network->graph;
    Region *region = &network->calibration_region;
    Quantization *calibration = REGION_NEW(region, Quantization, graph->value_count);
    int *channels = REGION_NEW(region, int, graph->value_count);
    if (!calibration || !channels)
        return FAIL_NO_MEMORY();
    for (int i = 0; i < graph->value_count; i++) {
        const json_t *numbers = json_object_get(root, graph->values[i]->name);
        channels[i] = (int)(json_array_size(numbers) / 3);
        if (!channels[i])
            continue;
        TRY(quantization_create(region, channels[i], &calibration[i]));
        for (int c = 0; c < channels[i]; c++)
            quantization_set(&calibration[i], c, fminf(number_at(numbers, c, 0), 0),
                             fmaxf(number_at(numbers, c, 1), 0), number_at(numbers, c, 2));
    }
    network->calibration = calibration;
    network->calibrated_channels = channels;
    return OFFRAMP_OK;
}

OfframpStatus network_calibrate(Network *network, const char *text) {
    json_error_t error;
    json_t *root = json_loads(text, 0, &error);
    if (!root)
        return FAIL(OFFRAMP_INVALID, "the model's calibration is damaged: %s", error.text);
    network->calibration = NULL;
    region_free(&network->calibration_region);
    filter_store_free(&network->stores[OFFRAMP_INT8]);
    for (int i = 0; i < network->graph->node_count; i++)
        network->nodes[i].filters[OFFRAMP_INT8] = NULL;
    const OfframpStatus status = read_calibration(network, root);
    json_decref(root);
    return status;
}

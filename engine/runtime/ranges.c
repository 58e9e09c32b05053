// Calibration: gathering each channel's range, keeping it as text, and choosing levels from it.
#include <jansson.h>
#include <math.h>
#include <stdlib.h>

#include "base/fail.h"
#include "base/numbers.h"
#include "engine/runtime/shared.h"

typedef struct {
    float low, high; // Over all frames.
    double sum_of_means;
} ChannelRange;

typedef struct {
    ChannelRange *channels;
    int channel_count, frames;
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

OfframpStatus ranges_add(Ranges *ranges, const Value *value, const Map *map) {
    enum { RUN = 16 };
    ValueRange *range = &ranges->values[value->index];
    if (!range->channels) {
        range->channels = REGION_NEW(&ranges->region, ChannelRange, map->channels);
        range->channel_count = map->channels;
    }
    if (!range->channels)
        return FAIL_NO_MEMORY();
    if (range->channel_count != map->channels)
        return FAIL(OFFRAMP_UNSUPPORTED, "'%s' has no fixed channels, so it cannot be calibrated",
                    value->name);
    // Runs of a fixed length vectorise. The map's slack covers the last one.
    for (int first = 0; first < map->channels; first += RUN) {
        float low[RUN] = {0}, high[RUN] = {0}, sum[RUN] = {0};
        for (int y = 0; y < map->height; y++) {
            for (int x = 0; x < map->width; x++) {
                const float *cell = (const float *)map_cell(map, y, x) + first;
                for (int i = 0; i < RUN; i++) {
                    low[i] = MIN(cell[i], low[i]);
                    high[i] = MAX(cell[i], high[i]);
                    sum[i] += cell[i];
                }
            }
        }
        for (int i = 0; i < MIN(RUN, map->channels - first); i++) {
            if (!isfinite(sum[i]))
                return FAIL(OFFRAMP_INVALID, "'%s' is not finite on this frame", value->name);
            ChannelRange *channel = &range->channels[first + i];
            channel->low = MIN(channel->low, low[i]);
            channel->high = MAX(channel->high, high[i]);
            channel->sum_of_means += (double)sum[i] / map->height / map->width;
        }
    }
    range->frames++;
    return OFFRAMP_OK;
}

// The text is a JSON object. Each value's name leads to its channels' lows, highs and means, in turn.
OfframpStatus ranges_encode(const Ranges *ranges, char **text) {
    json_t *root = json_object();
    int failures = !root;
    for (int i = 0; i < ranges->graph->value_count; i++) {
        const ValueRange *range = &ranges->values[i];
        if (!range->frames)
            continue;
        json_t *numbers = json_array();
        for (const ChannelRange *channel = range->channels; channel < range->channels + range->channel_count;
             channel++) {
            const double triple[] = {channel->low, channel->high, channel->sum_of_means / range->frames};
            for (int j = 0; j < COUNT_OF(triple); j++)
                failures |= json_array_append_new(numbers, json_real(triple[j]));
        }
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

// A channel that was quiet during calibration may be loud on other scenes, so each gets headroom toward
// the widest of its map. That also evens out the weights that absorb the steps.
static void choose_levels(const json_t *numbers, int channels, Quantization *quantization) {
    float lowest = 0, highest = 0;
    for (int c = 0; c < channels; c++) {
        lowest = fminf(lowest, number_at(numbers, c, 0));
        highest = fmaxf(highest, number_at(numbers, c, 1));
    }
    const float pull = getenv("XPULL") ? atof(getenv("XPULL")) : 0.25F,
                least = getenv("XLEAST") ? atof(getenv("XLEAST")) : 1.0F / 32; // TUNING
    const float gain = getenv("XGAIN") ? atof(getenv("XGAIN")) : 1;            // TUNING
    for (int c = 0; c < channels; c++) {
        const float low = fmaxf(-number_at(numbers, c, 0), -lowest * least),
                    high = fmaxf(number_at(numbers, c, 1), highest * least);
        quantization_set(quantization, c, -powf(low, 1 - pull) * powf(-lowest, pull),
                         gain * powf(high, 1 - pull) * powf(highest, pull), number_at(numbers, c, 2));
    }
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
        choose_levels(numbers, channels[i], &calibration[i]);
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
        for (int method = 0; method < METHOD_COUNT; method++)
            network->nodes[i].filters[OFFRAMP_INT8][method] = NULL;
    const OfframpStatus status = read_calibration(network, root);
    json_decref(root);
    return status;
}

// Where an exit can be added to a model: the maps at which its blocks of layers end.
#include <string.h>

#include "base/fail.h"
#include "engine/graph/infer.h"
#include "engine/model/model.h"

enum { MAX_STRIDES = 16 };

typedef struct {
    const Graph *graph;
    OpCall *calls;
    bool *is_needed;  // By value index: whether the map at hand depends on it, or is it.
    int *tap_numbers; // By value index: its place among the taps from 1, or 0.
} Search;

static bool is_map(const Value *value) {
    return value && value->producer && value->tensor.shape.rank == 4;
}

// What these layers read is in memory anyway, so one more reader changes nothing. A map that only moves
// others is left out in favour of them.
static bool can_be_tapped(const Graph *graph, const Value *map) {
    static const char *const movers[] = {"Pad", "Concat", "Resize", "Upsample", NULL};
    static const char *const readers[] = {"Conv", "Pad", "Concat", "Resize", "MaxPool", NULL};
    if (!is_map(map) || !*map->name || node_is_one_of(map->producer, movers))
        return false;
    for (int i = 0; i < graph->node_count; i++) {
        const Node *node = graph->nodes[i];
        if (node_is_one_of(node, readers))
            for (int j = 0; j < (node->layer ? 1 : node->input_count); j++)
                if (node->inputs[j] == map)
                    return true;
    }
    return false;
}

static bool needs_node(const Search *search, const Node *node) {
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i] && search->is_needed[node->outputs[i]->index])
            return true;
    return false;
}

// Marks what a map depends on, and gives the MACs of all that.
static int64_t trace_back(const Search *search, const Value *map) {
    const Graph *graph = search->graph;
    memset(search->is_needed, 0, (size_t)graph->value_count * sizeof *search->is_needed);
    search->is_needed[map->index] = true;
    int64_t macs = 0;
    for (int i = graph->node_count - 1; i >= 0; i--) {
        const Node *node = graph->nodes[i];
        if (!needs_node(search, node))
            continue;
        macs += node->op->macs ? node->op->macs(&search->calls[i]) : 0;
        for (int j = 0; j < node->input_count; j++)
            if (node->inputs[j])
                search->is_needed[node->inputs[j]->index] = true;
    }
    return macs;
}

// Inside a block, a shortcut or a second branch carries features of the same stride past the map.
static bool is_bypassed(const Search *search, const Value *map) {
    const Graph *graph = search->graph;
    for (int i = 0; i < graph->node_count; i++) {
        const Node *node = graph->nodes[i];
        if (needs_node(search, node) || node_is(node, "Shape"))
            continue;
        for (int j = 0; j < node->input_count; j++) {
            const Value *input = node->inputs[j];
            if (input != map && is_map(input) && needs_node(search, input->producer) &&
                !memcmp(&input->tensor.shape.dims[2], &map->tensor.shape.dims[2], 2 * sizeof(int64_t)))
                return true;
        }
    }
    return false;
}

static int list_sources(const Search *search, const OfframpTap *taps, int *sources) {
    int count = 0;
    for (int i = search->graph->node_count - 1; i >= 0 && count < MAX_STRIDES; i--) {
        const Value *map = search->graph->nodes[i]->outputs[0];
        const int source = map && search->is_needed[map->index] ? search->tap_numbers[map->index] - 1 : -1;
        bool is_new = source >= 0;
        for (int j = 0; is_new && j < count; j++)
            is_new = taps[sources[j]].stride != taps[source].stride;
        if (is_new)
            sources[count++] = source;
    }
    return count;
}

static OfframpStatus find_taps(Graph *graph, Region *scratch, OfframpTap *taps, int *count) {
    Search search = {graph, .is_needed = REGION_NEW(scratch, bool, graph->value_count),
                     .tap_numbers = REGION_NEW(scratch, int, graph->value_count)};
    if (!taps || !search.is_needed || !search.tap_numbers)
        return FAIL_NO_MEMORY();
    Inference inference;
    TRY(inference_run(&inference, graph, &graph->inputs[0]->tensor.shape, scratch, &search.calls));
    for (int i = 0; i < graph->node_count; i++) {
        const Value *map = graph->nodes[i]->outputs[0];
        if (!map || !can_be_tapped(graph, map))
            continue;
        const int64_t macs = trace_back(&search, map);
        if (is_bypassed(&search, map))
            continue;
        int *sources = REGION_NEW(&graph->region, int, MAX_STRIDES);
        if (!sources)
            return FAIL_NO_MEMORY();
        OfframpTap *tap = &taps[(*count)++];
        *tap =
            (OfframpTap){map->name, (int)map->tensor.shape.dims[1], map_stride(graph, map), macs, sources, 0};
        search.tap_numbers[map->index] = *count;
        tap->source_count = list_sources(&search, taps, sources);
    }
    return OFFRAMP_OK;
}

OfframpStatus offramp_model_find_taps(OfframpModel *model, const OfframpTap **taps, int *count) {
    OfframpTap *found = REGION_NEW(&model->graph.region, OfframpTap, model->graph.node_count);
    Region scratch = {0};
    *taps = found;
    *count = 0;
    const OfframpStatus status = find_taps(&model->graph, &scratch, found, count);
    region_free(&scratch);
    return status;
}

OfframpStatus taps_expose(OfframpModel *model, const OfframpModelOptions *options) {
    Head *head = &model->head;
    if (options->tap_count < 1)
        return OFFRAMP_OK;
    if (head->exit_count == NETWORK_MAX_EXITS)
        return FAIL(OFFRAMP_TOO_LARGE, "taps count as an exit, and a model may have %d at most",
                    NETWORK_MAX_EXITS);
    NetworkOutput *outputs =
        REGION_NEW(&model->graph.region, NetworkOutput, head->output_count + options->tap_count);
    if (!outputs)
        return FAIL_NO_MEMORY();
    head->outputs = memcpy(outputs, head->outputs, (size_t)head->output_count * sizeof *outputs);
    for (; model->tap_count < options->tap_count; model->tap_count++) {
        const char *name = options->taps[model->tap_count];
        Value *map = graph_find_value(&model->graph, name);
        if (!can_be_tapped(&model->graph, map))
            return FAIL(OFFRAMP_INVALID, "it has no tap named \"%s\"", name);
        outputs[head->output_count++] = (NetworkOutput){map, 1U << head->exit_count, .is_map = true};
    }
    return OFFRAMP_OK;
}

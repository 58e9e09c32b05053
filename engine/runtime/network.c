#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/fail.h"
#include "engine/graph/infer.h"
#include "engine/graph/passes.h"
#include "engine/runtime/shared.h"

// Laying out the arena takes time with the square of this.
enum { MAX_NODES = 20000 };

static OfframpStatus check_runnable(const Graph *graph) {
    if (graph->node_count > MAX_NODES)
        return FAIL(OFFRAMP_TOO_LARGE, "the graph has %d nodes, and the limit is %d", graph->node_count,
                    MAX_NODES);
    char missing[1024] = "";
    for (int i = 0; i < graph->node_count; i++) {
        char entry[128];
        snprintf(entry, sizeof entry, " %s,", graph->nodes[i]->op_type);
        if (!graph->nodes[i]->op && !strstr(missing, entry))
            snprintf(missing + strlen(missing), sizeof missing - strlen(missing), "%s", entry);
    }
    if (*missing)
        return FAIL(OFFRAMP_UNSUPPORTED, "the model needs operators that Offramp lacks:%.*s",
                    (int)strlen(missing) - 1, missing);
    for (int i = 0; i < graph->node_count; i++) {
        const Node *node = graph->nodes[i];
        if (node->failure)
            return FAIL(OFFRAMP_UNSUPPORTED, "%s node '%s': %s", node->op_type, node->name, node->failure);
    }
    return OFFRAMP_OK;
}

static OfframpStatus cut_to_outputs(Graph *graph, const NetworkSpec *spec) {
    Value **outputs = REGION_NEW(&graph->region, Value *, spec->output_count);
    if (!outputs)
        return FAIL_NO_MEMORY();
    for (int i = 0; i < spec->output_count; i++) {
        outputs[i] = spec->outputs[i].value;
        if (value_is_constant(outputs[i]) && !graph_constant(graph, outputs[i]))
            return FAIL_NO_MEMORY();
    }
    graph->outputs = outputs;
    graph->output_count = spec->output_count;
    graph_prune(graph);
    return check_runnable(graph);
}

// A graph that normalises its own input can leave that to the step that reads the pixels.
static OfframpStatus absorb_normalization(Graph *graph, NetworkSpec *spec) {
    while (graph->inputs[0]->use_count == 1 && graph->inputs[0]->consumer) {
        Node *node = graph->inputs[0]->consumer;
        Affine affine;
        TRY(node_affine(node, 1, &graph->region, &affine));
        if (!affine.input)
            break;
        NetworkSpec changed = *spec;
        for (int c = 0; c < 3; c++) {
            changed.std[c] /= affine.scale[c];
            changed.mean[c] -= affine.shift[c] * changed.std[c];
            // Padding is the pixel that normalises to zero, so there must be one.
            if (!(changed.mean[c] >= 0 && changed.mean[c] <= 255 && changed.std[c] > 0 &&
                  changed.std[c] < 1e30F))
                return OFFRAMP_OK;
        }
        *spec = changed;
        graph->inputs[0] = node->outputs[0];
        graph->inputs[0]->producer = NULL;
        graph_prune(graph);
    }
    return OFFRAMP_OK;
}

// A convolution whose output cell (x, y) needs only input cells around (x, y).
static bool can_be_lazy(const Node *node, const Value *input, const Value *output) {
    if (!node_is(node, "Conv") || node->input_count != 1 || output->use_count != 1)
        return false;
    const Window *window = &node->layer->window;
    const int64_t *in = input->tensor.shape.dims, *out = output->tensor.shape.dims;
    // One channel alone may be converted to float first, which is done for every cell.
    return window->stride[0] == 1 && window->stride[1] == 1 && in[2] == out[2] && in[3] == out[3] &&
           in[1] > 1;
}

// Works back from the outputs to find which exit, and which lazy output, needs each node.
static OfframpStatus trace_needs(Network *network) {
    Graph *graph = network->graph;
    network->value_exits = REGION_NEW(&graph->region, uint32_t, graph->value_count);
    network->nodes = REGION_NEW(&graph->region, NodeState, graph->node_count);
    int *lazy_plus_one = REGION_NEW(&graph->region, int, graph->value_count);
    if (!network->value_exits || !network->nodes || !lazy_plus_one)
        return FAIL_NO_MEMORY();
    for (int i = 0; i < network->spec.output_count; i++) {
        const NetworkOutput *output = &network->spec.outputs[i];
        network->value_exits[output->value->index] |= output->exits;
        if (output->is_lazy)
            lazy_plus_one[output->value->index] = i + 1;
    }
    for (int i = graph->node_count - 1; i >= 0; i--) {
        const Node *node = graph->nodes[i];
        NodeState *state = &network->nodes[i];
        for (int j = 0; j < node->output_count; j++)
            state->exits |= node->outputs[j] ? network->value_exits[node->outputs[j]->index] : 0;
        for (int j = 0; j < node->input_count; j++)
            if (node->inputs[j])
                network->value_exits[node->inputs[j]->index] |= state->exits;
        const Value *input = node_input(node, 0), *output = node->outputs[0];
        const bool may_be_lazy = input && output && can_be_lazy(node, input, output);
        state->lazy_output = may_be_lazy ? lazy_plus_one[output->index] - 1 : -1;
        if (state->lazy_output >= 0)
            lazy_plus_one[input->index] = state->lazy_output + 1;
    }
    return OFFRAMP_OK;
}

// Exits may apply one set of weights to different maps, and those are parameters only once.
static void find_shared_weights(Network *network) {
    Node *const *nodes = network->graph->nodes;
    for (int i = 0; i < network->graph->node_count; i++)
        for (int j = 0; nodes[i]->layer && j < i; j++)
            if (nodes[j]->layer && nodes[j]->layer->stored == nodes[i]->layer->stored)
                network->nodes[i].counted_exits |= network->nodes[j].exits;
}

static OfframpStatus prepare(Network *network) {
    Graph *graph = network->graph;
    NetworkSpec *spec = &network->spec;
    TRY(tier_select(&network->tier));
    spec->outputs =
        region_copy(&graph->region, spec->outputs, (size_t)spec->output_count * sizeof *spec->outputs);
    if (!spec->outputs)
        return FAIL_NO_MEMORY();
    TRY(cut_to_outputs(graph, spec));
    if (spec->takes_image) {
        const Tensor *input = graph->input_count == 1 ? &graph->inputs[0]->tensor : NULL;
        if (!input || !type_is_real(input->type) || input->shape.rank != 4 || input->shape.dims[0] != 1 ||
            input->shape.dims[1] != 3)
            return FAIL(OFFRAMP_UNSUPPORTED,
                        "the model must have one input, of real numbers shaped [1, 3, H, W]");
        TRY(absorb_normalization(graph, spec));
    }
    TRY(graph_fuse(graph));
    TRY(trace_needs(network));
    find_shared_weights(network);
    return graph->is_starved ? FAIL_NO_MEMORY() : OFFRAMP_OK;
}

OfframpStatus network_create(Graph *graph, const NetworkSpec *spec, Network **network) {
    Network *made = malloc(sizeof *made);
    if (!made)
        return FAIL_NO_MEMORY();
    *made = (Network){.graph = graph, .spec = *spec, .lock = PTHREAD_MUTEX_INITIALIZER};
    const OfframpStatus status = prepare(made);
    if (status == OFFRAMP_OK)
        *network = made;
    else
        network_free(made);
    return status;
}

void network_free(Network *network) {
    if (!network)
        return;
    for (int i = 0; i < OFFRAMP_PRECISION_COUNT; i++)
        filter_store_free(&network->stores[i]);
    region_free(&network->calibration_region);
    free(network);
}

bool network_supports(const Network *network, OfframpPrecision precision) {
    return network->tier->sets[precision] && (precision != OFFRAMP_INT8 || network->calibration);
}

static int64_t node_parameters(const Node *node) {
    if (node->layer)
        return (int64_t)node->layer->outputs * (layer_row_length(node->layer) + 1);
    int64_t count = 0;
    for (int i = 0; i < node->input_count; i++)
        if (value_is_constant(node->inputs[i]) && type_is_real(node->inputs[i]->tensor.type) &&
            !node_is(node, "Resize"))
            count += tensor_count(&node->inputs[i]->tensor);
    return count;
}

OfframpStatus network_cost(const Network *network, const Shape *inputs, uint32_t exits, OfframpCost *cost) {
    Region region = {0};
    Inference inference;
    OpCall *calls;
    const OfframpStatus status = inference_run(&inference, network->graph, inputs, &region, &calls);
    *cost = (OfframpCost){0};
    for (int i = 0; status == OFFRAMP_OK && i < network->graph->node_count; i++) {
        const Node *node = calls[i].node;
        if (!(network->nodes[i].exits & exits))
            continue;
        cost->macs += node->op->macs ? node->op->macs(&calls[i]) : 0;
        cost->parameters += network->nodes[i].counted_exits & exits ? 0 : node_parameters(node);
    }
    region_free(&region);
    return status;
}

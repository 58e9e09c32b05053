#include "base/fail.h"
#include "engine/graph/graph.h"

typedef struct {
    Node *node;
    int next_input;
} Visit;

static OfframpStatus sort_nodes(Graph *graph, Region *scratch) {
    Node **sorted = REGION_NEW(scratch, Node *, graph->node_count);
    Visit *stack = REGION_NEW(scratch, Visit, graph->node_count);
    bool *is_ready = REGION_NEW(scratch, bool, graph->value_count);
    if (!sorted || !stack || !is_ready)
        return FAIL_NO_MEMORY();
    int count = 0;
    for (int i = 0; i < graph->value_count; i++) {
        int depth = 0;
        if (graph->values[i]->producer && !is_ready[i])
            stack[depth++] = (Visit){graph->values[i]->producer, 0};
        while (depth > 0) {
            Visit *visit = &stack[depth - 1];
            if (visit->next_input == visit->node->input_count) {
                for (int j = 0; j < visit->node->output_count; j++)
                    if (visit->node->outputs[j])
                        is_ready[visit->node->outputs[j]->index] = true;
                sorted[count++] = visit->node;
                depth--;
                continue;
            }
            const Value *input = visit->node->inputs[visit->next_input++];
            if (!input || !input->producer || is_ready[input->index])
                continue;
            if (depth == graph->node_count)
                return FAIL(OFFRAMP_INVALID, "the graph has a cycle through \"%s\"", input->name);
            stack[depth++] = (Visit){input->producer, 0};
        }
    }
    for (int i = 0; i < count; i++)
        graph->nodes[i] = sorted[i];
    graph->node_count = count;
    return OFFRAMP_OK;
}

OfframpStatus graph_sort(Graph *graph) {
    Region scratch = {0};
    const OfframpStatus status = sort_nodes(graph, &scratch);
    region_free(&scratch);
    return status;
}

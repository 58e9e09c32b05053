#include "engine/graph/infer.h"

#include "base/fail.h"
#include "engine/kernels/kernels.h"

// A few bytes of a file can ask for a constant of any size.
#define MAX_FOLDED_BYTES ((int64_t)2 << 30)

OfframpStatus inference_start(Inference *inference, const Graph *graph, const Shape *inputs, Region *region) {
    const Tier *tier;
    TRY(tier_select(&tier));
    Tensor *tensors = REGION_NEW(region, Tensor, graph->value_count);
    if (!tensors)
        return FAIL_NO_MEMORY();
    for (int i = 0; i < graph->value_count; i++)
        if (!graph->values[i]->producer)
            tensors[i] = graph->values[i]->tensor;
    for (int i = 0; i < graph->input_count; i++) {
        Tensor *input = &tensors[graph->inputs[i]->index];
        if (inputs)
            input->shape = inputs[i];
        if (!shape_is_valid(&input->shape))
            return FAIL(OFFRAMP_TOO_LARGE, "the input '%s' is too large, or has a free dimension",
                        graph->inputs[i]->name);
    }
    *inference = (Inference){.graph = graph,
                             .region = region,
                             .rows = tier->rows,
                             .tensors = tensors,
                             .has_reference = inputs != NULL};
    return OFFRAMP_OK;
}

static OfframpStatus gather_inputs(Inference *inference, const Node *node, const Tensor **inputs) {
    if (node->input_count < node->op->required_inputs)
        return FAIL(OFFRAMP_INVALID, "it needs %d inputs", node->op->required_inputs);
    for (int i = 0; i < node->input_count; i++) {
        const Value *value = node->inputs[i];
        if (!value && i < node->op->required_inputs)
            return FAIL(OFFRAMP_INVALID, "input %d is missing", i + 1);
        if (!value)
            continue;
        inputs[i] = &inference->tensors[value->index];
        if (!type_stored_size(inputs[i]->type))
            return FAIL(OFFRAMP_UNSUPPORTED, "the input '%s' is of no type that Offramp reads", value->name);
        if (i < 32 && node->op->shape_inputs >> i & 1 && !inputs[i]->data)
            return FAIL(OFFRAMP_UNSUPPORTED, "its shape depends on the data in '%s'", value->name);
    }
    Shape numbers;
    const int frozen = inference->has_reference ? rederive_size_constant(inference, node, &numbers) : -1;
    if (frozen < 0)
        return OFFRAMP_OK;
    const Tensor thawed = {
        TYPE_INT64, {1, {numbers.rank}}, region_copy(inference->region, numbers.dims, sizeof numbers.dims)};
    inputs[frozen] = region_copy(inference->region, &thawed, sizeof thawed);
    return thawed.data && inputs[frozen] ? OFFRAMP_OK : FAIL_NO_MEMORY();
}

static OfframpStatus fold(Inference *inference, const OpCall *call) {
    const Node *node = call->node;
    if (node->op->is_view) {
        call->outputs[0].data = call->inputs[0]->data;
        return OFFRAMP_OK;
    }
    if (!node->op->run)
        return OFFRAMP_OK;
    for (int i = 0; i < node->input_count && !node->op->reads_only_shape; i++)
        if (call->inputs[i] && !call->inputs[i]->data)
            return OFFRAMP_OK;
    for (int i = 0; i < node->output_count; i++) {
        if (!node->outputs[i])
            continue;
        const size_t bytes = tensor_bytes(&call->outputs[i]);
        inference->folded_bytes += (int64_t)bytes;
        if (inference->folded_bytes > MAX_FOLDED_BYTES)
            return FAIL(OFFRAMP_TOO_LARGE, "the graph's constants take over 2 GiB");
        call->outputs[i].data = region_alloc(inference->region, bytes, 1);
        if (!call->outputs[i].data)
            return FAIL_NO_MEMORY();
    }
    node->op->run(call);
    return OFFRAMP_OK;
}

OfframpStatus inference_step(Inference *inference, const Node *node, OpCall *call) {
    if (!node->op)
        return FAIL(OFFRAMP_UNSUPPORTED, "Offramp lacks this operator");
    if (!node->output_count || !node->outputs[0])
        return FAIL(OFFRAMP_INVALID, "it has no output");
    const Tensor **inputs = REGION_NEW(inference->region, const Tensor *, node->input_count);
    Tensor *outputs = REGION_NEW(inference->region, Tensor, node->output_count);
    if (!inputs || !outputs)
        return FAIL_NO_MEMORY();
    *call = (OpCall){node, inference->graph->opset, inputs, outputs, inference->rows};
    TRY(gather_inputs(inference, node, inputs));
    TRY(node->op->infer(call));
    for (int i = 0; i < node->output_count; i++) {
        outputs[i].data = NULL;
        if (node->outputs[i] && outputs[i].type == TYPE_UNKNOWN)
            return FAIL(OFFRAMP_INVALID, "the operator has no output %d", i + 1);
        if (!shape_is_valid(&outputs[i].shape))
            return FAIL(OFFRAMP_TOO_LARGE, "its output is too large");
    }
    TRY(fold(inference, call));
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i])
            inference->tensors[node->outputs[i]->index] = outputs[i];
    return OFFRAMP_OK;
}

OfframpStatus inference_run(Inference *inference, const Graph *graph, const Shape *inputs, Region *region,
                            OpCall **calls) {
    TRY(inference_start(inference, graph, inputs, region));
    *calls = REGION_NEW(region, OpCall, graph->node_count);
    if (!*calls)
        return FAIL_NO_MEMORY();
    for (int i = 0; i < graph->node_count; i++) {
        const Node *node = graph->nodes[i];
        const OfframpStatus status = inference_step(inference, node, &(*calls)[i]);
        if (status != OFFRAMP_OK)
            return FAIL(status, "%s node '%s': %s", node->op_type, node->name, offramp_error());
    }
    return OFFRAMP_OK;
}

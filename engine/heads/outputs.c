#include "engine/heads/outputs.h"

#include "base/fail.h"

const Preprocessing imagenet_crop = {FIT_CROP, .crop = 0.875F, .mean = {123.675F, 116.28F, 103.53F},
                                     .std = {58.395F, 57.12F, 57.375F}};

OfframpStatus head_reserve(Head *head, Region *region, int exit_count, int output_count) {
    head->exit_count = exit_count;
    head->exits = REGION_NEW(region, HeadExit, exit_count);
    head->outputs = REGION_NEW(region, NetworkOutput, output_count);
    return head->exits && head->outputs ? OFFRAMP_OK : FAIL_NO_MEMORY();
}

// Exits may share an output. One that is wanted both whole and lazily is listed twice, and computed whole.
static int add_output(Head *head, NetworkOutput output) {
    int i = 0;
    while (i < head->output_count &&
           (head->outputs[i].value != output.value || head->outputs[i].is_lazy != output.is_lazy))
        i++;
    if (i == head->output_count)
        head->outputs[head->output_count++] = output;
    head->outputs[i].exits |= output.exits;
    return i;
}

Channels head_add_map(Head *head, Value *map, int exit, bool is_lazy) {
    const NetworkOutput output = {map, 1U << exit, .is_map = true, .is_lazy = is_lazy};
    return (Channels){.output = add_output(head, output), .count = map_channels(map)};
}

void head_add_logits(Head *head, Value *logits, int exit) {
    head->exits[exit].logits = add_output(head, (NetworkOutput){logits, .exits = 1U << exit});
}

#include "cli/options.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/fail.h"
#include "engine/offramp.h"

enum { MAX_THREADS = 256 };

OfframpStatus options_parse_more(const Command *command, const Option *own, int argc, char **argv,
                                 OptionReader read_more, void *context, CommonOptions *common) {
    *common = (CommonOptions){0};
    const Option shared[] = {
        {"model", "FILE", "An ONNX model, in place of the default one", .text = &common->model},
        {"labels", "FILE", "The model's class names, one a line", .text = &common->labels},
        {"channels", "rgb|bgr", "The order of colours that the model takes", .text = &common->channels},
        {"mean", "A,B,C", "Subtracted from each channel, on a scale of 0 to 255", .text = &common->mean},
        {"std", "A,B,C", "Divides each channel after that; one value serves all three", .text = &common->std},
        {"nms-iou", "X", "Of two boxes that overlap by more, drop the weaker; 1 keeps all",
         .number = &common->nms_iou, .min = 0.01, .max = 1},
        {"threads", "N", "Cores to use", .integer = &common->threads, .min = 1, .max = MAX_THREADS},
        {0},
    };
    const Synopsis synopsis = {"offramp", command->name, command->summary, command->operands};
    Option options[MAX_OPTIONS];
    bool given[MAX_OPTIONS];
    const int first = options_read(&synopsis, own, shared, argc, argv, options, given);
    common->operands = argv + first;
    common->operand_count = argc - first;
    if (command->operands && common->operand_count == 0)
        options_refuse(&synopsis, "it needs %s", command->operands);
    return read_more ? read_more(context, options, given) : OFFRAMP_OK;
}

CommonOptions options_parse(const Command *command, const Option *own, int argc, char **argv) {
    CommonOptions common;
    options_parse_more(command, own, argc, argv, NULL, NULL, &common);
    return common;
}

int options_threads(const CommonOptions *options) {
    return options->threads ? options->threads : offramp_cpu_count();
}

OfframpStatus options_numbers(const char *name, const char *text, int most, float *numbers, int *count) {
    const char *at = text;
    for (*count = 0; *count < most;) {
        char *end;
        const float number = strtof(at, &end);
        if (end == at || !isfinite(number))
            break;
        numbers[(*count)++] = number;
        at = end + strspn(end, " ");
        if (!*at)
            return OFFRAMP_OK;
        at += *at == ',';
    }
    return FAIL(OFFRAMP_INVALID, "--%s takes up to %d numbers with commas between them, not \"%s\"", name,
                most, text);
}

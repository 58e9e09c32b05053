#include "cli/options.h"

#include <assert.h>
#include <getopt.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/fail.h"
#include "base/nearest.h"
#include "base/numbers.h"
#include "engine/offramp.h"
#include "proto/yaml_read.h"

enum { MAX_OPTIONS = 48, MAX_THREADS = 256, HELP_COLUMN = 28 };
enum { FIRST_CODE = 256 }; // What getopt returns for the first option. It is past every letter.

__attribute__((format(printf, 2, 3))) static _Noreturn void refuse(const Command *command, const char *format,
                                                                   ...) {
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "offramp %s: ", command->name);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fprintf(stderr, "\n`offramp %s --help` lists the options.\n", command->name);
    exit(EXIT_USAGE);
}

static void print_help(const Command *command, const Option *options, int count) {
    printf("%s.\n\nUsage: offramp %s", command->summary, command->name);
    for (const Option *option = options; option < options + count; option++)
        if (option->required)
            printf(" --%s %s", option->name, option->value);
    printf(" [OPTION...]%s%s\n\n", command->operands ? " " : "", command->operands ? command->operands : "");
    for (const Option *option = options; option < options + count; option++) {
        const int width = printf("  --%s %s", option->name, option->value ? option->value : "");
        printf("%*s%s\n", MAX(HELP_COLUMN - width, 1), "", option->help);
    }
}

OfframpStatus option_set(const Option *option, const char *name, const char *value) {
    if (option->flag)
        return flag_from_text(value, option->flag)
                   ? OFFRAMP_OK
                   : FAIL(OFFRAMP_INVALID, "%s takes true or false, not \"%s\"", name, value);
    if (option->text) {
        *option->text = value;
        return OFFRAMP_OK;
    }
    char *end;
    const double number = strtod(value, &end);
    if (end == value || *end || !(number >= option->min && number <= option->max) ||
        (option->integer && number != floor(number)))
        return FAIL(OFFRAMP_INVALID, "%s takes a %s from %.10g to %.10g, not \"%s\"", name,
                    option->integer ? "whole number" : "number", option->min, option->max, value);
    if (option->integer)
        *option->integer = (int)number;
    else
        *option->number = number;
    return OFFRAMP_OK;
}

// What follows an equals sign is left out, because it may be a secret.
static _Noreturn void refuse_unknown(const Command *command, const Option *options, int count,
                                     char *argument) {
    argument[strcspn(argument, "=")] = '\0';
    Nearest nearest = {.typed = argument + strspn(argument, "-")};
    for (int i = 0; i < count; i++)
        nearest_consider(&nearest, options[i].name);
    refuse(command, "there is no option %s; the nearest is --%s", argument, nearest.name);
}

static void read_options(const Command *command, const Option *options, int count, int argc, char **argv,
                         bool *given) {
    struct option table[MAX_OPTIONS + 2] = {{"help", no_argument, NULL, 'h'}};
    for (int i = 0; i < count; i++)
        table[i + 1] = (struct option){options[i].name, options[i].flag ? no_argument : required_argument,
                                       NULL, FIRST_CODE + i};
    for (int code; (code = getopt_long(argc, argv, ":h", table, NULL)) != -1;) {
        if (code == 'h') {
            print_help(command, options, count);
            exit(EXIT_SUCCESS);
        }
        if (code == ':')
            refuse(command, "%s needs a value", argv[optind - 1]);
        if (code == '?' && optopt >= FIRST_CODE)
            refuse(command, "--%s takes no value", options[optopt - FIRST_CODE].name);
        if (code == '?' && optopt)
            refuse(command, "there is no option -%c", optopt);
        if (code == '?')
            refuse_unknown(command, options, count, argv[optind - 1]);
        const Option *option = &options[code - FIRST_CODE];
        if (option_set(option, option->name, option->flag ? "true" : optarg) != OFFRAMP_OK)
            refuse(command, "--%s", offramp_error());
        given[code - FIRST_CODE] = true;
    }
}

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
    };
    Option options[MAX_OPTIONS + 1] = {0};
    bool given[MAX_OPTIONS] = {0};
    int count = 0;
    for (; own[count].name; count++) {
        assert(count + COUNT_OF(shared) < MAX_OPTIONS);
        options[count] = own[count];
    }
    memcpy(options + count, shared, sizeof shared);
    read_options(command, options, count + COUNT_OF(shared), argc, argv, given);
    for (const Option *option = own; option->name; option++)
        if (option->required && !*option->text)
            refuse(command, "--%s %s is required", option->name, option->value);
    common->operands = argv + optind;
    common->operand_count = argc - optind;
    if (command->operands && common->operand_count == 0)
        refuse(command, "it needs %s", command->operands);
    if (!command->operands && common->operand_count > 0)
        refuse(command, "\"%s\" belongs to no option", common->operands[0]);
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

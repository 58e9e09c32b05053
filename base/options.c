#include "base/options.h"

#include <assert.h>
#include <getopt.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/fail.h"
#include "base/nearest.h"
#include "base/numbers.h"

enum { HELP_COLUMN = 28 };
enum { FIRST_CODE = 256 }; // What getopt returns for the first option. It is past every letter.

bool flag_from_text(const char *text, bool *flag) {
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on", "0", "1"};
    for (int i = 0; i < COUNT_OF(words); i++) {
        if (strcasecmp(text, words[i]) == 0) {
            *flag = i % 2;
            return true;
        }
    }
    return false;
}

_Noreturn void options_refuse(const Synopsis *synopsis, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "%s %s: ", synopsis->program, synopsis->command);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fprintf(stderr, "\n`%s %s --help` lists the options.\n", synopsis->program, synopsis->command);
    exit(EXIT_USAGE);
}

static void print_help(const Synopsis *synopsis, const Option *options, int count) {
    printf("%s.\n\nUsage: %s %s", synopsis->summary, synopsis->program, synopsis->command);
    for (const Option *option = options; option < options + count; option++)
        if (option->required)
            printf(" --%s %s", option->name, option->value);
    printf(" [OPTION...]%s%s\n\n", synopsis->operands ? " " : "",
           synopsis->operands ? synopsis->operands : "");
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
static _Noreturn void refuse_unknown(const Synopsis *synopsis, const Option *options, int count,
                                     char *argument) {
    argument[strcspn(argument, "=")] = '\0';
    Nearest nearest = {.typed = argument + strspn(argument, "-")};
    for (int i = 0; i < count; i++)
        nearest_consider(&nearest, options[i].name);
    options_refuse(synopsis, "there is no option %s; the nearest is --%s", argument, nearest.name);
}

static void read_flags(const Synopsis *synopsis, const Option *options, int count, int argc, char **argv,
                       bool *given) {
    struct option table[MAX_OPTIONS + 2] = {{"help", no_argument, NULL, 'h'}};
    for (int i = 0; i < count; i++)
        table[i + 1] = (struct option){options[i].name, options[i].flag ? no_argument : required_argument,
                                       NULL, FIRST_CODE + i};
    for (int code; (code = getopt_long(argc, argv, ":h", table, NULL)) != -1;) {
        if (code == 'h') {
            print_help(synopsis, options, count);
            exit(EXIT_SUCCESS);
        }
        if (code == ':')
            options_refuse(synopsis, "%s needs a value", argv[optind - 1]);
        if (code == '?' && optopt >= FIRST_CODE)
            options_refuse(synopsis, "--%s takes no value", options[optopt - FIRST_CODE].name);
        if (code == '?' && optopt)
            options_refuse(synopsis, "there is no option -%c", optopt);
        if (code == '?')
            refuse_unknown(synopsis, options, count, argv[optind - 1]);
        const Option *option = &options[code - FIRST_CODE];
        if (option_set(option, option->name, option->flag ? "true" : optarg) != OFFRAMP_OK)
            options_refuse(synopsis, "--%s", offramp_error());
        given[code - FIRST_CODE] = true;
    }
}

static int append(Option *all, int count, const Option *more) {
    for (; more->name; more++) {
        assert(count + 1 < MAX_OPTIONS);
        all[count++] = *more;
    }
    all[count] = (Option){0};
    return count;
}

int options_read(const Synopsis *synopsis, const Option *own, const Option *shared, int argc, char **argv,
                 Option all[MAX_OPTIONS], bool given[MAX_OPTIONS]) {
    memset(given, 0, MAX_OPTIONS * sizeof *given);
    read_flags(synopsis, all, append(all, append(all, 0, own), shared), argc, argv, given);
    for (const Option *option = all; option->name; option++)
        if (option->required && !*option->text)
            options_refuse(synopsis, "--%s %s is required", option->name, option->value);
    if (!synopsis->operands && optind < argc)
        options_refuse(synopsis, "\"%s\" belongs to no option", argv[optind]);
    return optind;
}

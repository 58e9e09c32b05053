#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "cli/command.h"
#include "engine/offramp.h"

static const Command *const commands[] = {&serve_command,   &detect_command, &inspect_command,
                                          &profile_command, &eval_command,   &bench_command,
                                          &pack_command,    &dataset_command};

static void print_usage(FILE *to) {
    fputs("Offramp detects objects within a budget of time or energy.\n\n"
          "Usage: offramp COMMAND [OPTION...]\n\n",
          to);
    for (int i = 0; i < COUNT_OF(commands); i++)
        fprintf(to, "  %-9s %s\n", commands[i]->name, commands[i]->summary);
    fputs("\n`offramp COMMAND --help` lists a command's options.\n", to);
}

static int run(const Command *command, int argc, char **argv) {
    const char *isa;
    if (offramp_isa(&isa) != OFFRAMP_OK || command->run(command, argc, argv) != OFFRAMP_OK) {
        fprintf(stderr, "offramp: %s\n", offramp_error());
        return EXIT_FAILURE;
    }
    if (fflush(stdout) != 0 || ferror(stdout)) {
        perror("offramp: cannot write the output");
        return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}

int main(int argc, char **argv) {
    const char *name = argc > 1 ? argv[1] : NULL;
    for (int i = 0; name && i < COUNT_OF(commands); i++)
        if (strcmp(name, commands[i]->name) == 0)
            return run(commands[i], argc - 1, argv + 1);
    if (name && strcmp(name, "--version") == 0) {
        puts("offramp " OFFRAMP_VERSION);
        return EXIT_SUCCESS;
    }
    if (name && (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 || strcmp(name, "help") == 0)) {
        print_usage(stdout);
        return EXIT_SUCCESS;
    }
    if (name)
        fprintf(stderr, "offramp: there is no command \"%s\"\n\n", name);
    print_usage(stderr);
    return EXIT_USAGE;
}

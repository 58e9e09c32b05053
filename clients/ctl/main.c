#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "base/numbers.h"
#include "clients/ctl/commands.h"
#include "clients/ctl/output.h"

static const struct {
    Command *run;
    const char *name, *summary, *operands;
} commands[] = {
    {run_status, "status", "Show how each node is doing", NULL},
    {run_apply, "apply", "Bring the nodes to the state of a fleet file", NULL},
    {run_budget, "budget", "Show or change budgets", "[FIELD=VALUE...]"},
    {run_boost, "boost", "Go to the best path for a while", NULL},
    {run_results, "results", "Print the nodes' results, merged by time", NULL},
    {run_streams, "streams", "List, set or remove cameras", "[list | set NAME FIELD=VALUE... | remove NAME]"},
    {run_models, "models", "List, upload or remove models", "[list | put NAME FILE | remove NAME]"},
    {run_keys, "keys", "List, make or revoke keys", "[list | create NAME ROLE | revoke NAME]"},
};

static void print_usage(FILE *to) {
    fputs("offrampctl steers Offramp's nodes.\n\n"
          "Usage: offrampctl COMMAND --node URL | --fleet FILE [OPTION...]\n\n",
          to);
    for (int i = 0; i < COUNT_OF(commands); i++)
        fprintf(to, "  %-9s %s\n", commands[i].name, commands[i].summary);
    fputs("\n`offrampctl COMMAND --help` lists a command's options. The exit status is 0 if all went well,\n"
          "1 if nothing did, 2 for a wrong command line, and 3 if only a part failed.\n",
          to);
}

static int run(Command *command, Session *session) {
    setlocale(LC_CTYPE, "C.UTF-8");
    // Each node takes a connection.
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    if (command(session) != OFFRAMP_OK) {
        complain("%s", offramp_error());
        session->exit_status = EXIT_FAILURE;
    } else if (fflush(stdout) != 0 || ferror(stdout)) {
        complain("cannot write the output");
        session->exit_status = EXIT_FAILURE;
    }
    session_close(session);
    return session->exit_status;
}

int main(int argc, char **argv) {
    const char *name = argc > 1 ? argv[1] : NULL;
    for (int i = 0; name && i < COUNT_OF(commands); i++)
        if (strcmp(name, commands[i].name) == 0)
            return run(commands[i].run,
                       &(Session){{"offrampctl", name, commands[i].summary, commands[i].operands},
                                  .argc = argc - 1,
                                  .argv = argv + 1});
    if (name && strcmp(name, "--version") == 0) {
        puts("offrampctl " OFFRAMP_VERSION);
        return EXIT_SUCCESS;
    }
    if (name && (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 || strcmp(name, "help") == 0)) {
        print_usage(stdout);
        return EXIT_SUCCESS;
    }
    if (name && *name == '-')
        complain("the command goes first, before any option");
    else if (name)
        complain("there is no command \"%s\"", name);
    print_usage(stderr);
    return EXIT_USAGE;
}

#include "cli/output.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "profiler/labels.h"
#include "proto/json.h"

OfframpStatus print_json(json_t *json) {
    char *text = json ? json_to_text(json) : NULL;
    json_decref(json);
    if (!text)
        return FAIL_NO_MEMORY();
    puts(text);
    free(text);
    return OFFRAMP_OK;
}

void print_tradeoffs(const Tradeoffs *z) {
    const bool known = tradeoffs_know_accuracy(z);
    printf("%-20s %8s %12s %9s\n", "path", "GMAC", "parameters", "accuracy");
    for (int i = 0; i < z->count; i++) {
        const TradeoffRow *row = &z->rows[i];
        printf("%-20s %8.3f %12lld ", row->id, row->gmacs, (long long)row->parameters);
        if (known)
            printf("%9.4f%s\n", row->accuracy, tradeoffs_on_frontier(z, i) ? " *" : "");
        else
            printf("%9s\n", "unknown");
    }
    if (known)
        printf("\nAccuracy is %s on %s.\n* No path of as few GMAC is more accurate.\n", z->metric, z->data);
}

void print_dataset_notes(const Dataset *dataset) {
    char list[LIST_BYTES];
    if (!dataset->labelled)
        fprintf(stderr, "offramp: %s has no labels, so accuracy is agreement with the best path\n",
                dataset->name);
    if (dataset->unnamed)
        fprintf(
            stderr,
            "offramp: %s has no data.yaml or classes.txt, so its class numbers are taken for the model's\n",
            dataset->name);
    if (dataset->lost_source)
        fprintf(stderr, "offramp: there is no %s, so the images of %s were chosen by their folders' names\n",
                dataset->lost_source, dataset->name);
    if (dataset->foreign.count > 0)
        fprintf(stderr, "offramp: the model lacks these labels of %s, so they are left out: %s\n",
                dataset->name, join_some(dataset->foreign.items, dataset->foreign.count, list));
}

#define ERASE_LINE "\r\x1b[K"

enum { REDRAW_MS = 200 };

static void show_advance(const char *stage, int done, int total) {
    static double started, drawn;
    const double now = clock_ms();
    if (done == 0)
        started = drawn = now;
    const bool terminal = isatty(STDERR_FILENO);
    if (done == total) {
        fprintf(stderr, "%s%s: %d frames in %.1f s\n", terminal ? ERASE_LINE : "", stage, total,
                (now - started) * 1e-3);
    } else if (terminal && now - drawn >= REDRAW_MS) {
        const int left = (int)((now - started) * 1e-3 * (total - done) / done);
        fprintf(stderr, ERASE_LINE "%s: %d of %d frames, %d:%02d to go", stage, done, total, left / 60,
                left % 60);
        drawn = now;
    }
}

static void show_skip(const char *cause) {
    fprintf(stderr, "%sofframp: leaving out %s\n", isatty(STDERR_FILENO) ? ERASE_LINE : "", cause);
}

const Progress terminal_progress = {show_advance, show_skip};

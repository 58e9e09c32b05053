#include "tests/fuzz/harness.h"

#include <float.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

void report_broken(const char *file, int line, const char *property) {
    fprintf(stderr, "%s:%d: this does not hold: %s\nThe last message: %s\n", file, line, property,
            offramp_error());
    abort();
}

bool judge(const char *file, int line, OfframpStatus status) {
    if (status != OFFRAMP_OK && !*offramp_error())
        report_broken(file, line, "a failure has a message");
    return status == OFFRAMP_OK;
}

char *text_of(const uint8_t *data, size_t size) {
    char *text = strndup((const char *)data, size);
    REQUIRE(text);
    return text;
}

// scripts/fuzz makes TMPDIR and removes it.
const char *scratch_folder(void) {
    static char folder[PATH_MAX];
    if (!*folder) {
        snprintf(folder, sizeof folder, "%s/fuzz-XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : P_tmpdir);
        REQUIRE(mkdtemp(folder));
    }
    return folder;
}

const char *scratch_file(const char *name, const void *data, size_t size) {
    static char path[PATH_MAX];
    const int start = snprintf(path, sizeof path, "%s/%s", scratch_folder(), name) - (int)strlen(name);
    for (char *slash = strchr(path + start, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    // Some file systems flush a file that is truncated and written again.
    unlink(path);
    FILE *file = fopen(path, "wbe");
    REQUIRE(file && fwrite(data, 1, size, file) == size && fclose(file) == 0);
    return path;
}

size_t pick(unsigned *seed, size_t count) {
    return (size_t)rand_r(seed) % count;
}

int64_t pick_integer(unsigned *seed) {
    if (pick(seed, 4))
        return (int64_t)pick(seed, 14) - 4;
    const uint64_t power = (uint64_t)1 << (pick(seed, 2) ? pick(seed, 64) : 31 + 32 * pick(seed, 2));
    return (int64_t)((pick(seed, 3) ? power : -power) + pick(seed, 3) - 1);
}

double pick_real(unsigned *seed) {
    static const double reals[] = {0,     0.5, 1,    1.5,  2,       1e-3,     1e-30,
                                   1e-44, 1e9, 1e19, 3e38, DBL_MAX, INFINITY, NAN};
    return reals[pick(seed, COUNT_OF(reals))] * (pick(seed, 4) ? 1 : -1);
}

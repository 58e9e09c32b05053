#include "base/nearest.h"

#include <ctype.h>
#include <string.h>

#include "base/fail.h"
#include "base/numbers.h"

enum { LONGEST = 64 };
// gRPC's status has room for this, with its context.
enum { MOST_LISTED_BYTES = 1500 };

static int folded(char letter) {
    return letter == '-' ? '_' : tolower((unsigned char)letter);
}

// Levenshtein's distance.
static int count_edits(const char *a, int a_length, const char *b, int b_length) {
    int row[LONGEST + 1];
    for (int j = 0; j <= b_length; j++)
        row[j] = j;
    for (int i = 1; i <= a_length; i++) {
        int diagonal = row[0]++;
        for (int j = 1; j <= b_length; j++) {
            const int replaced = diagonal + (folded(a[i - 1]) != folded(b[j - 1]));
            diagonal = row[j];
            row[j] = MIN(replaced, MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[b_length];
}

void nearest_consider(Nearest *nearest, const char *name) {
    const int typed_length = (int)strnlen(nearest->typed, LONGEST), length = (int)strnlen(name, LONGEST);
    const int edits = count_edits(nearest->typed, typed_length, name, length);
    // By length, so that a part of a long name leads to that name and not to some short one.
    const double distance = (double)edits / MAX(MAX(typed_length, length), 1);
    if (!nearest->name || distance < nearest->distance)
        *nearest = (Nearest){nearest->typed, name, edits, distance};
}

void fail_list_names(const char *typed, const char *const *names, int count) {
    int listed = 0;
    for (; listed < count && strlen(offramp_error()) + strlen(names[listed]) < MOST_LISTED_BYTES; listed++)
        fail_set_message("%s%s %s", offramp_error(), listed ? "," : "", names[listed]);
    if (listed == count)
        return;
    Nearest nearest = {.typed = typed};
    for (int i = 0; i < count; i++)
        nearest_consider(&nearest, names[i]);
    fail_set_message("%s and %d more; the nearest is %s", offramp_error(), count - listed, nearest.name);
}

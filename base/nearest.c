#include "base/nearest.h"

#include <ctype.h>
#include <string.h>

#include "base/numbers.h"

enum { LONGEST = 64 };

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

// Finds the name that a mistyped one was most likely meant to be.
#ifndef OFFRAMP_BASE_NEAREST_H
#define OFFRAMP_BASE_NEAREST_H

// Set `typed` and zero the rest.
typedef struct {
    const char *typed;
    const char *name; // The nearest so far.
    int edits;        // From one to the other. Case does not count, and a dash is an underscore.
    double distance;
} Nearest;

void nearest_consider(Nearest *nearest, const char *name);

// Adds the names that there are to the thread's message. If they are too many, it adds the first, and the
// nearest to what was typed.
void fail_list_names(const char *typed, const char *const *names, int count);

#endif

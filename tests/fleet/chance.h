#ifndef OFFRAMP_TESTS_FLEET_CHANCE_H
#define OFFRAMP_TESTS_FLEET_CHANCE_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

// From a generator that each test seeds with srand48.
static inline double between(double low, double high) {
    return low + (high - low) * drand48();
}

static inline int one_of(int low, int high) {
    return (int)between(low, high + 1);
}

#endif

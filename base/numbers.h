#ifndef OFFRAMP_BASE_NUMBERS_H
#define OFFRAMP_BASE_NUMBERS_H

#include <sys/param.h> // MIN and MAX

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define CLAMP(value, low, high) MIN(MAX(value, low), high)
#define DIVIDE_UP(value, step) (((value) + (step)-1) / (step))
#define ROUND_UP(value, step) (DIVIDE_UP(value, step) * (step))

#endif

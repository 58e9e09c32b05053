// The node's joules at any moment: the sensor's at each reading, and from CPU time in between.
#ifndef OFFRAMP_SERVER_NODE_ENERGY_H
#define OFFRAMP_SERVER_NODE_ENERGY_H

#include "controller/power.h"

typedef struct {
    double now, cpu_ms, joules;
} EnergyMark;

typedef struct {
    PowerModel model;
    EnergyMark read;    // The latest reading.
    EnergyMark learned; // The start of the span that the model will learn from next.
} Energy;

double energy_joules(const Energy *energy, double now, double cpu_ms);

// Takes the joules that the sensor has counted since the last reading, or NAN if it did not say.
void energy_note_reading(Energy *energy, double now, double cpu_ms, double joules);

#endif

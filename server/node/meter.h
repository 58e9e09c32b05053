// The machine's energy sensor, if it has one that can be read.
#ifndef OFFRAMP_SERVER_NODE_METER_H
#define OFFRAMP_SERVER_NODE_METER_H

#include <limits.h>
#include <stdbool.h>

#include "base/status.h"

enum { METER_MAX_CHANNELS = 16 };

typedef struct {
    const char *sysfs;     // Where to look for a sensor.
    const char *sensor;    // The file to read, "none" to estimate, or NULL to look.
    double watts_per_core; // For the estimate, and until a sensor has shown better.
} MeterOptions;

typedef struct {
    int file;
    bool counts;  // It reads microjoules so far. Otherwise it reads microwatts.
    double range; // Where the count wraps round. 0 if that is unknown.
    double last, last_at;
} MeterChannel;

typedef struct {
    const char *source;          // "rapl", "hwmon" or "estimated".
    char covers[PATH_MAX + 256]; // What its figures include, in a sentence.
    MeterChannel channels[METER_MAX_CHANNELS];
    int channel_count;
} Meter;

// It fails only if a sensor that was named cannot be read.
OfframpStatus meter_open(Meter *meter, const MeterOptions *options, double now);
void meter_close(Meter *meter);

static inline bool meter_has_sensor(const Meter *meter) {
    return meter->channel_count > 0;
}

// The joules since the last call. False if the sensor did not say, and that span is then the caller's to
// estimate.
bool meter_read(Meter *meter, double now, double *joules);

#endif

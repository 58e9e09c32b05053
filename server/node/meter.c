#include "server/node/meter.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/fail.h"
#include "base/numbers.h"

enum { VALUE_BYTES = 64 };

// These hwmon drivers measure something other than the machine or its CPU.
static const char *const peripherals[] = {"amdgpu", "radeon", "nouveau", "i915", "xe", "nvme", "sfp"};

static bool read_line(int file, char text[VALUE_BYTES]) {
    const ssize_t length = pread(file, text, VALUE_BYTES - 1, 0);
    text[MAX(length, 0)] = '\0';
    text[strcspn(text, "\n")] = '\0';
    return length > 0;
}

static double read_number(int file) {
    char text[VALUE_BYTES], *end = text;
    const double number = read_line(file, text) ? strtod(text, &end) : NAN;
    return end != text && isfinite(number) && number >= 0 ? number : NAN;
}

// Reads a file that lies beside `path`. The text is empty if there is none.
static void read_sibling(const char *path, const char *name, char text[VALUE_BYTES]) {
    const char *slash = strrchr(path, '/');
    char sibling[PATH_MAX];
    snprintf(sibling, sizeof sibling, "%.*s%s", slash ? (int)(slash + 1 - path) : 0, path, name);
    const int file = open(sibling, O_RDONLY | O_CLOEXEC);
    read_line(file, text);
    if (file >= 0)
        close(file);
}

static OfframpStatus add_channel(Meter *meter, const char *path, double now) {
    const char *name = basename(path);
    const bool is_rapl = strcmp(name, "energy_uj") == 0, counts = strncmp(name, "energy", 6) == 0;
    if (!counts && strncmp(name, "power", 5) != 0)
        return FAIL(OFFRAMP_INVALID, "%s is not a sensor such as energy_uj, energy1_input or power1_input",
                    path);
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return FAIL(OFFRAMP_SYSTEM, "cannot read %s: %s%s", path, strerror(errno),
                    is_rapl && errno == EACCES ? " (RAPL needs root)" : "");
    const double first = read_number(file);
    if (isnan(first)) {
        close(file);
        return FAIL(OFFRAMP_SYSTEM, "%s holds no number", path);
    }
    char range[VALUE_BYTES], driver[VALUE_BYTES];
    read_sibling(path, "max_energy_range_uj", range);
    read_sibling(path, "name", driver);
    meter->channels[meter->channel_count++] = (MeterChannel){file, counts, strtod(range, NULL), first, now};
    meter->source = is_rapl ? "rapl" : "hwmon";
    if (is_rapl)
        snprintf(meter->covers, sizeof meter->covers,
                 "The whole CPU package, by RAPL, with its idle power and every other process.");
    else
        snprintf(meter->covers, sizeof meter->covers,
                 "All that the hwmon sensor %s (%s) measures, with its idle power and every other process.",
                 driver, path);
    return OFFRAMP_OK;
}

// Other RAPL zones are parts of a package, or hold the packages.
static bool is_package(const char *zone) {
    return strncmp(zone, "package", 7) == 0;
}

static bool is_whole_machine(const char *driver) {
    for (int i = 0; i < COUNT_OF(peripherals); i++)
        if (strcmp(driver, peripherals[i]) == 0)
            return false;
    return true;
}

// Adds up to `most` sensors. It fails if one was there and could not be read.
static OfframpStatus add_matches(Meter *meter, const char *sysfs, const char *pattern,
                                 bool (*suits)(const char *name), int most, double now) {
    char whole[PATH_MAX], name[VALUE_BYTES];
    snprintf(whole, sizeof whole, "%s/class/%s", sysfs, pattern);
    glob_t found = {0};
    OfframpStatus status = OFFRAMP_OK;
    glob(whole, GLOB_BRACE, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc && meter->channel_count < most; i++) {
        read_sibling(found.gl_pathv[i], "name", name);
        if (suits(name) && add_channel(meter, found.gl_pathv[i], now) != OFFRAMP_OK)
            status = OFFRAMP_SYSTEM;
    }
    globfree(&found);
    return status;
}

static OfframpStatus find_sensor(Meter *meter, const char *sysfs, double now) {
    const OfframpStatus rapl =
        add_matches(meter, sysfs, "powercap/intel-rapl:*/energy_uj", is_package, METER_MAX_CHANNELS, now);
    const OfframpStatus hwmon = add_matches(
        meter, sysfs, "hwmon/*/{energy1_input,power1_input,power1_average}", is_whole_machine, 1, now);
    return rapl != OFFRAMP_OK ? rapl : hwmon;
}

OfframpStatus meter_open(Meter *meter, const MeterOptions *options, double now) {
    *meter = (Meter){.source = "estimated"};
    if (options->sensor && strcmp(options->sensor, "none") != 0)
        return add_channel(meter, options->sensor, now);
    const bool failed = !options->sensor && find_sensor(meter, options->sysfs, now) != OFFRAMP_OK;
    if (!meter_has_sensor(meter))
        snprintf(meter->covers, sizeof meter->covers,
                 "This process's CPU time at %g W for each busy core, with no idle power.%s%s",
                 options->watts_per_core, failed ? " A sensor is not used: " : "",
                 failed ? offramp_error() : "");
    return OFFRAMP_OK;
}

void meter_close(Meter *meter) {
    for (int i = 0; i < meter->channel_count; i++)
        close(meter->channels[i].file);
    meter->channel_count = 0;
}

// NAN if this reading or the last one failed, or if a count that does not wrap was reset.
static double channel_microjoules(MeterChannel *channel, double now) {
    const double last = channel->last, seconds = (now - channel->last_at) * 1e-3;
    const double value = channel->last = read_number(channel->file);
    channel->last_at = now;
    if (!channel->counts)
        return (last + value) / 2 * seconds;
    if (value >= last)
        return value - last;
    return channel->range > 0 ? value + channel->range - last : NAN;
}

bool meter_read(Meter *meter, double now, double *joules) {
    *joules = 0;
    for (int i = 0; i < meter->channel_count; i++)
        *joules += channel_microjoules(&meter->channels[i], now) * 1e-6;
    return meter_has_sensor(meter) && !isnan(*joules);
}

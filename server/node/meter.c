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

// No sensor of a node reads more. A count that implies it was reset, as it is when a machine wakes from
// sleep.
#define MOST_MICROWATTS 2000e6

// The first sensor of these hwmon drivers measures something other than the machine or its CPU: a device, or
// for the last two a single core.
static const char *const peripherals[] = {"amdgpu", "radeon", "nouveau",    "i915",   "xe",
                                          "nvme",   "sfp",    "amd_energy", "zenergy"};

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
static bool is_package(const char *path) {
    char zone[VALUE_BYTES];
    read_sibling(path, "name", zone);
    return strncmp(zone, "package", 7) == 0;
}

// On the mains, a battery's sensor reads what charges it.
static bool is_whole_machine(const char *path) {
    char driver[VALUE_BYTES], supply[VALUE_BYTES];
    read_sibling(path, "name", driver);
    read_sibling(path, "device/type", supply);
    for (int i = 0; i < COUNT_OF(peripherals); i++)
        if (strcmp(driver, peripherals[i]) == 0)
            return false;
    return strcmp(supply, "Battery") != 0;
}

// Adds up to `most` sensors. It fails if one was there and could not be read.
static OfframpStatus add_matches(Meter *meter, const char *sysfs, const char *pattern,
                                 bool (*suits)(const char *path), int most, double now) {
    char whole[PATH_MAX];
    snprintf(whole, sizeof whole, "%s/class/%s", sysfs, pattern);
    glob_t found = {0};
    OfframpStatus status = OFFRAMP_OK;
    glob(whole, GLOB_BRACE, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc && meter->channel_count < most; i++) {
        if (suits(found.gl_pathv[i]) && add_channel(meter, found.gl_pathv[i], now) != OFFRAMP_OK)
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

// NAN if this reading or the last one failed, or if it cannot be true of a machine that is running.
static double channel_microjoules(MeterChannel *channel, double now) {
    const double last = channel->last, seconds = (now - channel->last_at) * 1e-3;
    const double value = channel->last = read_number(channel->file);
    channel->last_at = now;
    const double wrapped = value < last ? channel->range : 0;
    const double used = channel->counts ? value + wrapped - last : (last + value) / 2 * seconds;
    const bool is_dead = !channel->counts && value == 0;
    return !is_dead && used >= 0 && used <= MOST_MICROWATTS * fmax(seconds, 1) ? used : NAN;
}

bool meter_read(Meter *meter, double now, double *joules) {
    *joules = 0;
    for (int i = 0; i < meter->channel_count; i++)
        *joules += channel_microjoules(&meter->channels[i], now) * 1e-6;
    return meter_has_sensor(meter) && !isnan(*joules);
}

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "engine/runtime/cpus.h"

// The first two numbers in a file. "max", which means no limit, reads as 0.
static void read_numbers(const char *folder, const char *name, long numbers[2]) {
    char path[2 * PATH_MAX], text[64] = "", *rest;
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (file) {
        if (!fgets(text, sizeof text, file))
            text[0] = '\0';
        fclose(file);
    }
    numbers[0] = strtol(text, &rest, 10);
    numbers[1] = strtol(rest, NULL, 10);
}

static long folder_quota(const char *folder) {
    long quota[2], period[2];
    read_numbers(folder, "cpu.max", quota);
    if (!quota[1]) {
        read_numbers(folder, "cpu.cfs_quota_us", quota);
        read_numbers(folder, "cpu.cfs_period_us", period);
        quota[1] = period[0];
    }
    return quota[0] > 0 && quota[1] > 0 ? DIVIDE_UP(quota[0], quota[1]) : INT_MAX;
}

// Any group from this one up to the root may set the quota.
static long lineage_quota(const char *root, const char *controller, const char *group) {
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s%s%s", root, controller, group);
    long cores = folder_quota(folder);
    for (char *slash; (slash = strrchr(folder, '/')) && slash >= folder + strlen(root);) {
        *slash = '\0';
        const long above = folder_quota(folder);
        cores = MIN(cores, above);
    }
    return cores;
}

int cpus_quota(const char *membership_path, const char *root) {
    long cores = INT_MAX;
    FILE *membership = fopen(membership_path, "re");
    if (!membership)
        return INT_MAX;
    // Lines are "0::/group" in version 2, and "4:cpu,cpuacct:/group" in version 1.
    for (char line[PATH_MAX]; fgets(line, sizeof line, membership);) {
        line[strcspn(line, "\n")] = '\0';
        const char *group = strstr(line, ":/");
        const bool is_unified = strncmp(line, "0::", 3) == 0;
        if (!group ||
            !(is_unified || strstr(line, ":cpu,") || strstr(line, ":cpu:") || strstr(line, ",cpu:")))
            continue;
        const long limit = lineage_quota(root, is_unified ? "" : "/cpu", group + 1);
        cores = MIN(cores, limit);
    }
    fclose(membership);
    return (int)cores;
}

int offramp_cpu_count(void) {
    cpu_set_t allowed;
    const int cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
    const int quota = cpus_quota("/proc/self/cgroup", "/sys/fs/cgroup");
    return MIN(cores, quota);
}

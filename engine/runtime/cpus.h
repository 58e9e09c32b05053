#ifndef OFFRAMP_ENGINE_RUNTIME_CPUS_H
#define OFFRAMP_ENGINE_RUNTIME_CPUS_H

#include "engine/offramp.h"

// The cores, rounded up, that the cgroups listed in a file like /proc/self/cgroup allow. `root` is where
// they are mounted. INT_MAX if none sets a quota.
int cpus_quota(const char *membership_path, const char *root);

#endif

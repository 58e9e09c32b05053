#include "controller/placement.h"

#include <math.h>

#include "base/numbers.h"

// A playing camera moves only from a load over the first, and to one under this part of that load.
#define BUSY_LOAD 0.5
#define MUCH_LESS 0.75
#define ANY_LESS 0.999

enum { MOST_SWEEPS = 32 };

static double cores_on(const Host *host, const Feed *camera) {
    return camera->decode_cores + camera->fps * host->frame_ms * 1e-3;
}

static double load_with(const Host *host, const Feed *camera) {
    return host_load(host) + cores_on(host, camera) / host->cores;
}

static void move(Host *hosts, Feed *camera, int to) {
    if (camera->host != NO_HOST) {
        hosts[camera->host].used_cores -= cores_on(&hosts[camera->host], camera);
        hosts[camera->host].places++;
    }
    camera->host = to;
    camera->is_new = true;
    for (int i = 0; i < camera->holder_count; i++)
        camera->is_new &= camera->holders[i] != to;
    if (to != NO_HOST) {
        hosts[to].used_cores += cores_on(&hosts[to], camera);
        hosts[to].places--;
    }
}

// Among the listed hosts, or with no list, among the first `count`.
static int emptiest_other(const Host *hosts, const int *listed, int count, const Feed *camera) {
    int best = NO_HOST;
    double least = INFINITY;
    for (int i = 0; i < count; i++) {
        const int host = listed ? listed[i] : i;
        if (host != camera->host && camera->allowed[host] && hosts[host].places > 0 &&
            load_with(&hosts[host], camera) < least) {
            best = host;
            least = load_with(&hosts[host], camera);
        }
    }
    return best;
}

static bool try_move(Host *hosts, int host_count, Feed *camera) {
    const double load = host_load(&hosts[camera->host]);
    if (!camera->is_new && load <= BUSY_LOAD)
        return false;
    const int to = emptiest_other(hosts, NULL, host_count, camera);
    if (to == NO_HOST || load_with(&hosts[to], camera) >= load * (camera->is_new ? ANY_LESS : MUCH_LESS))
        return false;
    move(hosts, camera, to);
    return true;
}

static double load_after_swap(const Host *host, const Feed *leaving, const Feed *coming) {
    return load_with(host, coming) - cores_on(host, leaving) / host->cores;
}

static bool try_swap(Host *hosts, Feed *a, Feed *b) {
    const int first = a->host, second = b->host;
    if (second == NO_HOST || first == second || !b->is_new || !a->allowed[second] || !b->allowed[first] ||
        fmax(load_after_swap(&hosts[first], a, b), load_after_swap(&hosts[second], b, a)) >=
            fmax(host_load(&hosts[first]), host_load(&hosts[second])) * ANY_LESS)
        return false;
    move(hosts, a, second);
    move(hosts, b, first);
    return true;
}

static bool improve(Host *hosts, int host_count, Feed *cameras, int camera_count) {
    bool improved = false;
    for (Feed *camera = cameras; camera < cameras + camera_count; camera++) {
        if (camera->host == NO_HOST)
            continue;
        improved |= try_move(hosts, host_count, camera);
        for (Feed *other = cameras; camera->is_new && other < camera; other++)
            improved |= try_swap(hosts, camera, other);
    }
    return improved;
}

void place_cameras(Host *hosts, int host_count, Feed *cameras, int camera_count) {
    Feed *const end = cameras + camera_count;
    // Those with the least choice go first.
    for (Feed *camera = cameras; camera < end; camera++) {
        camera->host = NO_HOST;
        if (camera->holder_count == 1)
            move(hosts, camera, emptiest_other(hosts, camera->holders, 1, camera));
    }
    for (Feed *camera = cameras; camera < end; camera++)
        if (camera->holder_count > 1)
            move(hosts, camera, emptiest_other(hosts, camera->holders, camera->holder_count, camera));
    for (Feed *camera = cameras; camera < end; camera++)
        if (camera->host == NO_HOST)
            move(hosts, camera, emptiest_other(hosts, NULL, host_count, camera));
    for (int sweep = 0; sweep < MOST_SWEEPS && improve(hosts, host_count, cameras, camera_count);)
        sweep++;
}

// Random small fleets, against the best of all placements.
#include <math.h>
#include <string.h>

#include "controller/placement.h"
#include "tests/fleet/chance.h"

enum { CASES = 2000, MOST_HOSTS = 4, MOST_CAMERAS = 7 };

typedef struct {
    Host empty[MOST_HOSTS];
    Feed cameras[MOST_CAMERAS];
    bool allowed[MOST_CAMERAS][MOST_HOSTS];
    int holders[MOST_CAMERAS][2];
    int host_count, camera_count;
} Case;

static void make_case(Case *made) {
    *made = (Case){.host_count = one_of(2, MOST_HOSTS), .camera_count = one_of(2, MOST_CAMERAS)};
    for (int i = 0; i < made->host_count; i++)
        made->empty[i] = (Host){one_of(1, 4), between(5, 20), between(0, 0.2), .places = MOST_CAMERAS};
    double fps = 30;
    for (int i = 0; i < made->camera_count; i++) {
        for (int host = 0; host < made->host_count; host++)
            made->allowed[i][host] = host < 2 || drand48() < 0.8;
        fps *= between(0.6, 1);
        made->cameras[i] = (Feed){fps, 0.035, made->allowed[i], .holders = made->holders[i]};
    }
}

static double cores_of(const Case *fleet, int camera, int host) {
    return fleet->cameras[camera].decode_cores +
           fleet->cameras[camera].fps * fleet->empty[host].frame_ms / 1000;
}

static double fullest(const Case *fleet, const double *added) {
    double most = 0;
    for (int i = 0; i < fleet->host_count; i++)
        most = fmax(most, (fleet->empty[i].used_cores + added[i]) / fleet->empty[i].cores);
    return most;
}

static double optimum(const Case *fleet, int camera, double *added) {
    if (camera == fleet->camera_count)
        return fullest(fleet, added);
    double best = INFINITY;
    for (int host = 0; host < fleet->host_count; host++) {
        const double before = added[host];
        added[host] += cores_of(fleet, camera, host);
        best = fleet->allowed[camera][host] ? fmin(best, optimum(fleet, camera + 1, added)) : best;
        added[host] = before;
    }
    return best;
}

// Returns the load of the fullest host. The cameras are then held where they were placed.
static double place(Case *fleet, int *moved) {
    Host hosts[MOST_HOSTS];
    double added[MOST_HOSTS] = {0};
    memcpy(hosts, fleet->empty, sizeof hosts);
    place_cameras(hosts, fleet->host_count, fleet->cameras, fleet->camera_count);
    *moved = 0;
    for (int i = 0; i < fleet->camera_count; i++) {
        Feed *camera = &fleet->cameras[i];
        assert_true(camera->host != NO_HOST && camera->allowed[camera->host]);
        added[camera->host] += cores_of(fleet, i, camera->host);
        *moved += camera->is_new;
        fleet->holders[i][0] = camera->host;
        camera->holder_count = 1;
    }
    return fullest(fleet, added);
}

static void it_is_near_the_optimum_and_then_stays(void **state) {
    (void)state;
    srand48(1);
    double sum = 0, worst = 0;
    for (int n = 0, moved; n < CASES; n++) {
        Case fleet;
        make_case(&fleet);
        const double ratio = place(&fleet, &moved) / optimum(&fleet, 0, (double[MOST_HOSTS]){0});
        assert_int_equal(moved, fleet.camera_count);
        sum += ratio;
        worst = fmax(worst, ratio);
        for (int i = 0; i < fleet.host_count; i++)
            fleet.empty[i].frame_ms *= between(0.9, 1.1);
        place(&fleet, &moved);
        assert_int_equal(moved, 0);
    }
    print_message("the fullest host is %.4f times the optimum's on average, and %.3f at worst\n", sum / CASES,
                  worst);
    assert_true(sum / CASES < 1.02 && worst < 2);
}

static Case two_hosts(int camera_count, double fps) {
    return (Case){.empty = {{1, 10, 0, MOST_CAMERAS}, {1, 10, 0, MOST_CAMERAS}},
                  .host_count = 2,
                  .camera_count = camera_count,
                  .cameras[0].fps = fps};
}

static void hold_all_on_the_first(Case *fleet) {
    for (int i = 0; i < fleet->camera_count; i++) {
        fleet->allowed[i][0] = fleet->allowed[i][1] = true;
        fleet->cameras[i] =
            (Feed){fleet->cameras[0].fps, 0, fleet->allowed[i], fleet->holders[i], .holder_count = 1};
    }
}

static void only_a_busy_host_gives_cameras_up(void **state) {
    (void)state;
    int moved;
    Case idle = two_hosts(4, 10), busy = two_hosts(4, 30);
    hold_all_on_the_first(&idle);
    hold_all_on_the_first(&busy);
    assert_float_equal(place(&idle, &moved), 0.4, 1e-6);
    assert_int_equal(moved, 0);
    assert_float_equal(place(&busy, &moved), 0.6, 1e-6);
    assert_int_equal(moved, 2);
}

static void of_two_copies_the_one_on_the_emptier_host_stays(void **state) {
    (void)state;
    int moved;
    Case fleet = two_hosts(2, 5);
    hold_all_on_the_first(&fleet);
    fleet.holders[0][1] = 1;
    fleet.cameras[0].holder_count = 2;
    place(&fleet, &moved);
    assert_true(moved == 0 && fleet.cameras[0].host == 1 && fleet.cameras[1].host == 0);
}

static void a_full_host_takes_no_more(void **state) {
    (void)state;
    Case fleet = two_hosts(3, 5);
    hold_all_on_the_first(&fleet);
    fleet.empty[0].places = fleet.empty[1].places = 1;
    place_cameras(fleet.empty, 2, fleet.cameras, 3);
    assert_true(fleet.cameras[0].host == 0 && fleet.cameras[1].host == 1 && fleet.cameras[2].host == NO_HOST);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_is_near_the_optimum_and_then_stays),
        cmocka_unit_test(only_a_busy_host_gives_cameras_up),
        cmocka_unit_test(of_two_copies_the_one_on_the_emptier_host_stays),
        cmocka_unit_test(a_full_host_takes_no_more),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
